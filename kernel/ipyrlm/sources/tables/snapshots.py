"""A frame has no file, so the harness checks its rows against a copy that came with the question.

The copy is in the anchor itself. No cell can reach it there, even in a confined kernel.
"""

import io
from base64 import b64decode, b64encode

import polars as pl

from ipyrlm.core.errors import SourceError
from ipyrlm.core.source import Anchor, Source
from ipyrlm.sources.strings import Text
from ipyrlm.sources.tables.frame_rows import FrameRows

MAX_BYTES = 32 * 2**20
"""Of the rows as JSON, before they are compressed. Each question waits for its copy."""


def fits(rows: FrameRows) -> bool:
    names = sum(len(name) + 6 for name in rows.columns)
    return bool(names) and len(rows.held) * (rows.row_bytes + names) <= MAX_BYTES


def anchor(rows: FrameRows) -> Anchor | None:
    if not fits(rows):
        return None
    copy = io.BytesIO()
    rows.lines(rows.held).select("text").write_parquet(copy, statistics=False)
    texts = {rows.names[0]: b64encode(copy.getvalue()).decode()}
    return Anchor(kind="table", revision=rows.revision, texts=texts)


def reopen(anchor: Anchor, document: str) -> Source:
    try:
        lines = pl.read_parquet(b64decode(anchor.texts[document]))["text"]
        return Text(lines.str.join("\n").item(), document)
    except (ValueError, pl.exceptions.PolarsError):
        raise SourceError("the copy of this frame cannot be read") from None
