"""Repositories: the files of one commit or of a working tree, read without running git.

A `Tree` lists files and reads their bytes. A `Corpus` holds them as text, in cached shards.
`Repo` and `View` are selections from a corpus.
"""
