"""What a file's name says about the table in it."""

import re
from pathlib import PurePath

PARQUET = (".parquet", ".pq")
DELIMITED = (".csv", ".tsv")
JSON = (".json", ".jsonl", ".ndjson")
TABLES = (*PARQUET, *DELIMITED, *JSON)


def suffix_of(name: str) -> str:
    """In lower case, and under any compression."""
    return PurePath(re.sub(r"\.(gz|zst|bz2|xz)$", "", name.lower())).suffix
