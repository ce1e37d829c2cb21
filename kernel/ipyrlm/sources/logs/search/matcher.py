"""Finding lines. Patterns run on Polars' engine, whose time is linear whatever a model writes."""

import re
from array import array
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from itertools import accumulate, chain, compress, repeat

import stringzilla
from msgspec import Struct
from msgspec.structs import replace

from ipyrlm.core.progress import progress
from ipyrlm.sources.lineset import LineSet
from ipyrlm.sources.logs.io.blocks import Block, split_lines
from ipyrlm.sources.logs.io.file import BLOCK_BYTES, SMALL_BYTES
from ipyrlm.sources.logs.io.parts import Part
from ipyrlm.sources.logs.search.needles import Needles
from ipyrlm.sources.patterns import check_syntax, unchecked_regex

COMMON = 1 / 100
"""If more of the lines hold a needle, it pays to try an inexact pattern on whole pages first."""
CROWDED = 1 / 8
"""If more of the lines hold a needle, it is faster to try the pattern on every line."""
MAX_BYTES_WITHOUT_POLARS = 16 * 2**20
"""In an excerpt of up to this size, finding a word on every line beats importing Polars."""
MANY_FILES = 8
NEEDS_ONE_LINE = re.compile(r"\\[Az]|\(\?[a-zA-Z]*[-R]")
"""With these anchors or flags, a pattern that matches a line may fail on the text around it."""


class Search(Struct, frozen=True):
    regex: str
    needles: Needles | None

    @staticmethod
    def of(pattern: "str | re.Pattern[str]", ignore_case: bool, literal: bool) -> "Search":
        regex = unchecked_regex(pattern, ignore_case, literal)
        needles = Needles.of(regex)
        if not (needles and needles.exact):
            check_syntax(regex, pattern)
        return Search(regex, needles)

    def lines_in_each(self, parts: Sequence[Part]) -> list[LineSet]:
        """Many small files are searched together, since a call to Polars costs as much as one."""
        is_small = [part.file.origin.size <= SMALL_BYTES and not part.file.copied for part in parts]
        if sum(is_small) < MANY_FILES or parts[0].client:
            return list(map(self.lines_in, parts))
        found = [
            LineSet() if small else self.lines_in(part)
            for part, small in zip(parts, is_small, strict=True)
        ]
        waiting: list[tuple[int, Block, bytes]] = []
        size = 0
        with progress(parts[0].file.reporter, "Searching files", len(parts)) as advance:
            for position in compress(range(len(parts)), is_small):
                part = parts[position]
                for block in part.file.blocks(part.chosen):
                    data = b"".join(block.wanted_bytes())
                    if not self.needles or self.needles.count(data):
                        waiting.append((position, block, data))
                        size += len(data)
                part.file.verify()
                if size >= BLOCK_BYTES:
                    self._add_matches(waiting, found)
                    waiting, size = [], 0
                advance(position)
            self._add_matches(waiting, found)
        return found

    def _add_matches(self, blocks: list[tuple[int, Block, bytes]], found: list[LineSet]) -> None:
        matches = split_lines(data for _, _, data in blocks).str.contains(self.regex).to_numpy()
        for position, block, _ in blocks:
            own, matches = matches[: len(block)], matches[len(block) :]
            found[position] |= block.wanted().take(array("Q", own.nonzero()[0].tobytes()))

    def lines_in(self, part: Part) -> LineSet:
        # Only a child has an excerpt, and only a child has not imported Polars to make a card.
        file = part.file
        small = file.excerpt is not None and file.index.offsets[-1] <= MAX_BYTES_WITHOUT_POLARS
        return LineSet.join(part.scan("Searching", partial(self._in_block, small)))

    def _in_block(self, small_excerpt: bool, block: Block) -> LineSet:
        needles, rest = self.needles, block.read()
        first = next(rest)
        pages: Iterable[bytes] = chain([first], rest)
        share = needles.count(first) / len(block.pages[0].stored) if needles else 1
        if share > COMMON and not (needles and needles.exact):
            block, pages = self._pages_that_match(block, list(pages))
            if not pages:
                return LineSet()
        if needles and (share <= CROWDED or (needles.exact and small_excerpt)):
            return self._by_needles(needles, block, pages)
        return block.where(block.series(pages).str.contains(self.regex))

    def _pages_that_match(self, block: Block, pages: list[bytes]) -> tuple[Block, list[bytes]]:
        """Splitting lines costs more than searching, so each page is first searched whole."""
        import polars as pl

        if NEEDS_ONE_LINE.search(self.regex):
            return block, pages
        try:
            texts = pl.Series(pages, dtype=pl.Binary).cast(pl.String)
        except pl.exceptions.PolarsError:
            texts = pl.Series([page.decode(errors="replace") for page in pages])
        hits = texts.str.contains(f"(?m){self.regex}").to_list()
        return replace(block, pages=list(compress(block.pages, hits))), list(compress(pages, hits))

    def _by_needles(self, needles: Needles, block: Block, pages: Iterable[bytes]) -> LineSet:
        """Find the lines that hold a needle, and try the pattern on those alone."""
        found, lines = [], []
        for page, data in zip(block.pages, pages, strict=True):
            if offsets := needles.offsets(data):
                *positions, total = _newlines_before(data, [*offsets, len(data)])
                block.check_line_count(len(page.stored), total)
                offset_by_position = dict(zip(positions, offsets, strict=True))
                found.append((page, list(offset_by_position)))
                if not needles.exact:
                    lines += [_line_at(data, offset) for offset in offset_by_position.values()]
        matches = (
            iter(split_lines(lines).str.contains(self.regex).to_list()) if lines else repeat(True)
        )
        return LineSet.join(
            page.stored.take(compress(positions, matches)) & page.wanted
            for page, positions in found
        )


def _newlines_before(page: bytes, ascending: list[int]) -> Iterator[int]:
    count = stringzilla.Str(page).count
    return accumulate(map(count, repeat(b"\n"), [0, *ascending], ascending))


def _line_at(page: bytes, offset: int) -> bytes:
    return page[page.rfind(b"\n", 0, offset) + 1 : page.index(b"\n", offset) + 1]
