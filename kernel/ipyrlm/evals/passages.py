"""A corpus as the baselines have it: passages of numbered lines, and a BM25 index of them."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby

import numpy as np

from ipyrlm.core.errors import UsageError
from ipyrlm.core.source import Line, Source
from ipyrlm.core.text import quoted
from ipyrlm.evals.room import likely_tokens
from ipyrlm.sources.words import WordIndex

MAX_CORPUS_BYTES = 64 * 2**20
_LINES_IN_A_PASSAGE = {"log": 4, "repo": 20, "table": 1}
_ROOMY_WINDOW = 8_192
"""In a smaller one passages shrink, or the neighbours of a few hits would fill it."""
_LONGEST_LINE = 2_000
_LONGEST_PASSAGE = 1_200


class Passage:
    __slots__ = ("file", "first", "last", "size", "text", "tokens")

    def __init__(self, lines: Sequence[Line]) -> None:
        self.file, self.first, self.last = lines[0].file, lines[0].number, lines[-1].number
        self.text = "\n".join(f"{line.number}: {line.text[:_LONGEST_LINE]}" for line in lines)
        self.size = len(self.text.encode()) + 1
        self.tokens = likely_tokens(self.text) + 1


class PassageIndex:
    def __init__(self, source: Source, window: int) -> None:
        most = _LINES_IN_A_PASSAGE[source._card_().kind] * min(window / _ROOMY_WINDOW, 1)
        self.passages = list(_passages(_lines(source), max(int(most), 1)))
        self.size = size_of(self.passages)
        self.files = list(dict.fromkeys(passage.file for passage in self.passages))
        self.highest_line = max((passage.last for passage in self.passages), default=1)
        self._places = {passage: place for place, passage in enumerate(self.passages)}
        self._index = WordIndex(f"{passage.file} {passage.text}" for passage in self.passages)

    def search(self, query: str) -> list[Passage]:
        """The passages that share a word with the query, best first."""
        scores = self._index.scores(query)
        best = np.argsort(-scores, kind="stable")[: np.count_nonzero(scores)]
        return [self.passages[place] for place in best]

    def ranked(self, query: str) -> list[Passage]:
        """All of them, best first."""
        return list(dict.fromkeys([*self.search(query), *self.passages]))

    def show(self, passages: Iterable[Passage]) -> str:
        """In the order of the corpus, under the name of each file."""
        ordered = sorted(passages, key=self._places.__getitem__)
        files = (
            "\n".join([_heading(file), *(passage.text for passage in own)])
            for file, own in groupby(ordered, key=lambda passage: passage.file)
        )
        return quoted("\n".join(files), "corpus")


def size_of(passages: Sequence[Passage]) -> int:
    """In bytes, when they are shown."""
    headings = {_heading(passage.file) for passage in passages}
    return sum(passage.size for passage in passages) + sum(len(h.encode()) + 1 for h in headings)


def fitting(passages: Iterable[Passage], room: int, tokens: float) -> list[Passage]:
    """The first of them, as many as can be shown in `room` bytes and in so many tokens."""
    taken: list[Passage] = []
    files: set[str] = set()
    for passage in passages:
        is_first = passage.file not in files
        room -= size_of([passage]) if is_first else passage.size
        tokens -= passage.tokens + (likely_tokens(_heading(passage.file)) + 1 if is_first else 0)
        if room < 0 or tokens < 0:
            break
        taken.append(passage)
        files.add(passage.file)
    return taken


def _heading(file: str) -> str:
    return f"File {file}"


def _lines(source: Source) -> Iterator[Line]:
    start = size = 0
    while page := source._page_(start, 50_000):
        start += len(page)
        size += sum(len(line.text) + 1 for line in page)
        if size > MAX_CORPUS_BYTES:
            raise too_large()
        yield from page


def too_large() -> UsageError:
    return UsageError(
        f"The corpus is over {MAX_CORPUS_BYTES >> 20} MiB, which is the most that the baselines "
        "index. Compare on a part of it."
    )


def _passages(lines: Iterable[Line], most: int) -> Iterator[Passage]:
    held: list[Line] = []
    for line in lines:
        size = sum(len(other.text) for other in (*held, line))
        if held and (len(held) == most or line.file != held[0].file or size > _LONGEST_PASSAGE):
            yield Passage(held)
            held = []
        held.append(line)
    if held:
        yield Passage(held)
