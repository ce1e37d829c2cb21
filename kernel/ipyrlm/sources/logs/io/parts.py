"""A part of a log: some lines of one file, and the loop that maps a function over them."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cache
from itertools import chain
from typing import Any, TypeVar

from ipyrlm.core.progress import progress
from ipyrlm.core.source import Line
from ipyrlm.sources.lineset import LineSet
from ipyrlm.sources.logs.io.blocks import Block
from ipyrlm.sources.logs.io.file import LogFile

T = TypeVar("T")
U = TypeVar("U")


@dataclass(frozen=True)
class Part:
    file: LogFile
    chosen: LineSet | None = None
    """None for the whole file, which need not have been indexed yet."""
    client: Any = None
    """A Dask client, to run scans on."""

    @property
    def lines(self) -> LineSet:
        return self.file.lines if self.chosen is None else self.chosen

    def only(self, lines: LineSet) -> "Part":
        return replace(self, chosen=lines)

    def __len__(self) -> int:
        if self.chosen is None and self.file.excerpt is None:
            return self.file.index.firsts[-1] - 1
        return len(self.lines)

    def size(self) -> int:
        """The bytes in these lines, supposing that those of a page are alike in length."""
        pages = self.file.pages(self.chosen)
        return sum(page.size * len(page.wanted) // len(page.stored) for page in pages)

    def read(self) -> Iterator[Line]:
        file = self.file
        if self.chosen is not None and self.chosen.stop <= len(file.head) + 1:
            file.verify()
            yield from (Line(file.name, number, file.head[number - 1]) for number in self.chosen)
            return
        for block in file.blocks(self.chosen):
            lines = block.lines()
            file.verify()
            numbers = chain.from_iterable(page.wanted for page in block.pages)
            for number, text in zip(numbers, lines, strict=True):
                yield Line(file.name, number, text)

    def scan(
        self, verb: str, work: Callable[[Block], T], blocks: Iterable[Block] | None = None
    ) -> Iterator[T]:
        """The result of `work` on each block, in order. `verb` labels the progress bar."""
        file = self.file
        results = mapped(self.client, work, blocks or file.blocks(self.chosen))
        with progress(file.reporter, f"{verb} {file.name}", file.index.offsets[-1]) as advance:
            for block, result in results:
                advance(block.pages[-1].offset)
                yield result
        file.verify()


def mapped(client: Any, work: Callable[[U], T], inputs: Iterable[U]) -> Iterator[tuple[U, T]]:
    """Each input with the result of `work` on it, in order, from a Dask cluster if there is one."""
    _keep_freed_memory()
    return _on_cluster(client, work, inputs) if client else ((each, work(each)) for each in inputs)


@cache
def _keep_freed_memory() -> None:
    """Make malloc reuse memory. Page faults would cost five times as much as reading a block.

    glibc keeps freed memory up to twice the largest allocation it has seen freed, if that is
    under 32 MiB. These bytes are never touched, so they cost nothing. Other allocators ignore this.
    """
    bytes(31 * 2**20)


def _on_cluster(client: Any, work: Callable[[U], T], inputs: Iterable[U]) -> Iterator[tuple[U, T]]:
    # Enough tasks to keep every thread busy, and few enough that results cannot pile up.
    window = 2 * max(sum(client.nthreads().values()), 1)
    running: deque[tuple[U, Any]] = deque()
    try:
        for each in inputs:
            running.append((each, client.submit(work, each, pure=False)))
            if len(running) > window:
                oldest, future = running.popleft()
                yield oldest, future.result()
        while running:
            oldest, future = running.popleft()
            yield oldest, future.result()
    finally:
        client.cancel([future for _, future in running])
