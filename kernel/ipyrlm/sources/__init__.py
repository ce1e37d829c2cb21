"""Data that stays in variables: logs, text and tables, each lazy and able to describe itself.

Polars, DuckDB and numpy are imported only by the work that needs them, because many small
processes import this package to read a string.
"""

from ipyrlm.sources.cache import cache_paths
from ipyrlm.sources.opening import addresses_in, as_source, open_source, unpack

__all__ = ["addresses_in", "as_source", "cache_paths", "open_source", "unpack"]
