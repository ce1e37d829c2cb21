"""What the passes of a survey share."""

from collections.abc import Callable
from contextlib import suppress
from typing import TypeVar

import msgspec
import polars as pl

from ipyrlm.core.errors import SourceError
from ipyrlm.sources.cache import code_digest, digest
from ipyrlm.sources.logs.formats.layout import Layout
from ipyrlm.sources.logs.formats.line_parser import format_of, parse
from ipyrlm.sources.logs.io.blocks import Block
from ipyrlm.sources.logs.io.file import SMALL_BYTES, LogFile

T = TypeVar("T")


def remembered(file: LogFile, about: object, kind: type[T], find: Callable[[], T]) -> T:
    if file.origin.size <= SMALL_BYTES:
        return find()
    name = f"survey-{digest(code_digest(), file.encoding, kind, msgspec.json.encode(about))}"
    if entry := file.cache.find(name):
        return msgspec.json.decode(entry.read_bytes(), type=kind)
    found = find()
    with suppress(SourceError):
        file.cache.entry(name, lambda draft: draft.write_bytes(msgspec.json.encode(found)))
    return found


def times_in(layout: Layout, block: Block) -> pl.DataFrame:
    lines = block.frame()
    lines = lines.filter(pl.Series(format_of(layout, lines["text"]) >= 0))
    return lines.hstack(parse(layout, lines["text"], ["time"]))
