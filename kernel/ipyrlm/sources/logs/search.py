"""Finding lines. Patterns run on Polars' engine, whose time is linear whatever a model writes."""

import re
import sys
from functools import partial
from itertools import accumulate, compress, islice
from typing import TYPE_CHECKING

from msgspec import Struct
from msgspec.structs import replace

from ipyrlm.core.errors import SourceError
from ipyrlm.core.text import one_line
from ipyrlm.sources.logs.blocks import Block
from ipyrlm.sources.logs.file import SMALL_BYTES
from ipyrlm.sources.logs.lineset import LineSet
from ipyrlm.sources.logs.parts import Part

if TYPE_CHECKING:
    import polars as pl

FEW_IN_A_PAGE = 150

_SPECIAL = re.compile(r"[\\.+*?()|\[\]{}^$]")
# With these, a pattern that matches a line may fail on the page that holds it.
_NEEDS_ONE_LINE = re.compile(r"\\[Az]|\(\?[a-zA-Z]*[-R]")
_MAY_CROSS_LINES = re.compile(r"\[[:^]|\\[sWDPpnxuU]|\(\?[a-zA-Z]*[sx]")
_FLAGS = {re.IGNORECASE: "i", re.VERBOSE: "x"}


class Search(Struct, frozen=True):
    regex: str
    word: str | None
    """The text to find, if the pattern means no more than that."""

    @staticmethod
    def of(pattern: "str | re.Pattern[str]", ignore_case: bool, literal: bool) -> "Search":
        flags = "i" if ignore_case else ""
        if isinstance(pattern, re.Pattern):
            letters = (letter for flag, letter in _FLAGS.items() if pattern.flags & flag)
            pattern, flags = pattern.pattern, "".join(sorted({*flags, *letters}))
        if not isinstance(pattern, str):
            raise SourceError(
                f"A pattern is a string, not {type(pattern).__name__}. For any of several words, "
                "join them with |, as in 'timeout|refused'."
            )
        if pattern == r"\n" or ("\n" in pattern and "x" not in flags and "(?x" not in pattern):
            raise SourceError(
                "A pattern is matched within one line, so it cannot hold a newline. len(log) "
                "counts lines, and the column text in sql() holds whole records."
            )
        plain = not flags and (literal or not _SPECIAL.search(pattern))
        regex = _SPECIAL.sub(r"\\\g<0>", pattern) if literal else pattern
        search = Search(f"(?{flags}){regex}" if flags else regex, pattern if plain else None)
        if not plain:
            _check(search.regex, pattern)
        return search

    def lines_in(self, part: Part) -> LineSet:
        # On a small file, importing Polars would take far longer than the search.
        light = "polars" not in sys.modules and part.file.index.offsets[-1] <= 8 * SMALL_BYTES
        if self.word is not None and light:
            return LineSet.join(part.scan("Searching", partial(_holding, self.word)))
        return LineSet.join(part.scan("Searching", partial(_matching, self.regex)))


def _holding(word: str, block: Block) -> LineSet:
    return block.pick(bytes(word in line for line in block.lines()))


def _matching(regex: str, block: Block) -> LineSet:
    import polars as pl

    pages = list(block.read())
    if not _NEEDS_ONE_LINE.search(regex):
        # Splitting lines costs more than searching, so only pages with a match are split.
        try:
            texts = pl.Series(pages, dtype=pl.Binary).cast(pl.String)
        except pl.exceptions.PolarsError:
            texts = pl.Series([page.decode(errors="replace") for page in pages])
        hits = texts.str.contains(f"(?m){regex}")
        if not hits.any():
            return LineSet()
        pages = list(compress(pages, hits))
        block = replace(block, pages=list(compress(block.pages, hits)))
        if (found := _few_matching(regex, block, texts.filter(hits))) is not None:
            return found
    return block.where(block.series(pages).str.contains(regex))


def _few_matching(regex: str, block: Block, texts: "pl.Series") -> LineSet | None:
    """Cut pages at their matches, not at every line, and count the newlines in between.

    None if that would be slower, or if a match took in a newline.
    """
    import polars as pl

    to_line_end = f"(?m)(?:{regex}).*"
    if (
        _MAY_CROSS_LINES.search(regex)
        or texts[:1].str.count_matches(to_line_end)[0] > FEW_IN_A_PAGE
    ):
        return None
    pieces = pl.select(pl.lit(texts).str.split(to_line_end, literal=False)).to_series()
    newlines = iter(pieces.explode().str.count_matches("\n").to_list())
    found = []
    for page, count in zip(block.pages, pieces.list.len(), strict=True):
        *positions, total = accumulate(islice(newlines, count))
        if total != len(page.stored):
            return None
        flags = bytearray(total + 1)
        for position in positions:
            flags[position] = 1
        found.append(page.stored.pick(bytes(flags[:total])) & page.wanted)
    return LineSet.join(found)


def _check(regex: str, pattern: str) -> None:
    import polars as pl

    try:
        pl.Series([""]).str.contains(regex)
    except pl.exceptions.PolarsError as error:
        cause = re.search(r"^error: (.*)", str(error), re.MULTILINE)
        reason = cause[1] if cause else one_line(str(error), 200)
        if "look-around" in reason or "backreference" in reason:
            advice = "Chain two greps, or filter with NOT LIKE or NOT regexp_matches in sql()."
        else:
            advice = "To search for the text as it stands, pass literal=True."
        raise SourceError(
            f"Cannot search for {one_line(pattern, 100)!r}: {reason}. {advice}"
        ) from None
