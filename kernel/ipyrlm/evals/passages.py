"""A corpus as the baselines have it: passages of numbered lines, and a BM25 index of them."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby

import numpy as np

from ipyrlm.core.errors import UsageError
from ipyrlm.core.source import Line, Source
from ipyrlm.core.text import quoted
from ipyrlm.sources.words import WordIndex

MAX_CORPUS_BYTES = 64 * 2**20
_LINES_IN_A_PASSAGE = {"log": 4, "repo": 20}
_LONGEST_LINE = 2_000
_LONGEST_PASSAGE = 1_200


class Passage:
    __slots__ = ("file", "first", "last", "size", "text")

    def __init__(self, lines: Sequence[Line]) -> None:
        self.file, self.first, self.last = lines[0].file, lines[0].number, lines[-1].number
        self.text = "\n".join(f"{line.number}: {line.text[:_LONGEST_LINE]}" for line in lines)
        self.size = len(self.text.encode()) + 1


class PassageIndex:
    def __init__(self, source: Source) -> None:
        card = source._card_()
        self.passages = list(_passages(_lines(source), _LINES_IN_A_PASSAGE[card.kind]))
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


def fitting(passages: Iterable[Passage], room: int) -> list[Passage]:
    """The first of them, as many as can be shown in `room` bytes."""
    taken: list[Passage] = []
    files: set[str] = set()
    for passage in passages:
        room -= passage.size if passage.file in files else size_of([passage])
        if room < 0:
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
