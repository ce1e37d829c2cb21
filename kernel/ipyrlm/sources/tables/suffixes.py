"""What a file's name says about the table in it."""

from pathlib import PurePath

from ipyrlm.sources.compression import without_compression

PARQUET = (".parquet", ".pq")
DELIMITED = (".csv", ".tsv")
JSON = (".json", ".jsonl", ".ndjson")
TABLES = (*PARQUET, *DELIMITED, *JSON)


def suffix_of(name: str) -> str:
    """In lower case, and under any compression."""
    return PurePath(without_compression(name.lower())).suffix
