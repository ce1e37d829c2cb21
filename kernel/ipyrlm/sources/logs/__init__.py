"""Logs of any size, read in blocks.

A `Log` is a list of parts, each a `LogFile` and a `LineSet` of its line numbers. All work is a pure
function of one `Block`, mapped over the blocks that hold a part's lines, here or on a cluster.
"""
