"""What the lines of a log mean: pure functions over Polars series, with no file I/O.

`detect` reads a sample once and returns a `Layout`. Everything else depends only on that layout and
on the lines it is given, so blocks can be parsed in any order and in any process.
"""
