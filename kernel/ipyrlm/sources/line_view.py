"""The verbs that every view of lines has, each written once over a few primitives.

A subclass is a store: it says how its lines are kept and read. A log streams them from its files,
and a repository's view holds them in a Polars frame. Nothing here reads all the lines at once, asks
for their number or imports Polars unless the verb needs it, so a huge log stays cheap to look at.
"""

import re
from abc import abstractmethod
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import islice, pairwise
from operator import index
from typing import TYPE_CHECKING, Any, NamedTuple, Self, overload

from ipyrlm.core.errors import SourceError
from ipyrlm.core.source import Line
from ipyrlm.sources import wording
from ipyrlm.sources.arguments import whole_number
from ipyrlm.sources.lineset import LineSet
from ipyrlm.sources.record_verbs import RecordVerbs
from ipyrlm.sources.records import LINE_BITS

if TYPE_CHECKING:
    import polars as pl

    from ipyrlm.sources.database import Database

Runs = Mapping[str, Sequence[tuple[int, int]]]
"""For each file, the first and last numbers of each run of consecutive lines, in order."""


class Grep(NamedTuple):
    """What a call of `grep` asks for. The store checks the pattern when it compiles it."""

    pattern: str | re.Pattern[str]
    ignore_case: bool
    literal: bool
    around: int = 0
    invert: bool = False


class Phrases(NamedTuple):
    """The parts of error messages that a store may put in its own words."""

    subject: str = "This view"
    bad_index: str = (
        "A view is indexed by the positions of its lines, as in view[0] or view[10:20]. "
        "For a column, use frame()."
    )
    negative_step: str = "A view keeps the order of its files. Use reversed(list(view))."
    last_before_first: str = "Give the first and last numbers: {last} is before {first}."
    lines_missing: str = (
        "Lines {first} to {last} of {file} are outside this view, wholly or in part."
    )
    files_listed: int = 5


class LineView(RecordVerbs):
    """Lines in order, each with the name of its file and its original number, counted from 1.

    A view behaves like a read-only list of strings: it has `len(view)`, iteration, `view[0]` and
    `view[10:20]`. Methods that choose lines return another view, so calls chain. A view can be
    cited as evidence, given to `llm_query`, or handed to a child agent.
    """

    _is_view_ = True
    _phrases = Phrases()

    def head(self, n: int = 10) -> Self:
        """A view of the first `n` lines, or of all if there are fewer."""
        return self._slice(0, whole_number(n, "n"))

    def tail(self, n: int = 10) -> Self:
        """A view of the last `n` lines, or of all if there are fewer."""
        return self[max(len(self) - whole_number(n, "n"), 0) :]

    def sample(self, n: int = 10, *, seed: int = 0) -> Self:
        """A view of `n` random lines, in their order. The same `seed` gives the same lines."""
        from random import Random

        positions = Random(seed).sample(range(len(self)), min(whole_number(n, "n"), len(self)))
        return self._take(sorted(positions))

    def lines(self, first: Any, last: int | None = None, file: str | None = None) -> Self:
        """A view of the lines numbered `first` to `last`, inclusive, or of line `first` alone.

        The numbers are those of the original file, so give `file` if there are several files.
        Numbers that are not in this view are left out.

        To read the lines behind a result, pass its frame, as in `log.lines(log.changes())`. Any
        Polars or pandas frame with `file` and `line` will do. If a row's line starts a record, you
        get the whole record. You can also pass a list of `(file, first, last)`.
        """
        if hasattr(first, "columns"):
            from ipyrlm.sources.selecting import view_of_rows

            return view_of_rows(self, first)
        if isinstance(first, list):
            return self._within(self._checked_runs(first))
        first = whole_number(first, "first", 1)
        last = first if last is None else whole_number(last, "last", 1)
        if last < first:
            raise SourceError(self._phrases.last_before_first.format(first=first, last=last))
        files = self._files_with_lines() if file is None else [self._file_named(file)]
        if len(files) > 1:
            raise self._wrong_file("Each file has its own line numbers")
        return self._within({name: [(first, last)] for name in files})

    def grep(
        self,
        pattern: str | re.Pattern[str],
        *,
        ignore_case: bool = False,
        literal: bool = False,
        around: int = 0,
        invert: bool = False,
    ) -> Self:
        """A view of the lines that match a regular expression.

        A pattern matches within one line. It has [Rust's
        syntax](https://docs.rs/regex/latest/regex/#syntax), which is close to Python's. It has no
        look-around and no backreferences, so a search always takes linear time.

        With `literal=True` the pattern is plain text. `around` adds that many lines before and
        after each match, if they are in this view. `invert=True` gives the lines that do not match.
        """
        around = whole_number(around, "around")
        return self._grep(Grep(pattern, ignore_case, literal, around, invert))

    def count(
        self,
        pattern: str | re.Pattern[str],
        *,
        ignore_case: bool = False,
        literal: bool = False,
        invert: bool = False,
    ) -> int:
        """The number of lines that `grep` finds with the same arguments."""
        return len(self._grep(Grep(pattern, ignore_case, literal, invert=invert)))

    def chunks(self, max_chars: int) -> list[Self]:
        """Cut this into a list of views, each small enough to show a model in `max_chars`.

        A line is never cut, and neither is a log's record. One that is longer than `max_chars`
        becomes a chunk by itself.
        """
        return list(self._chunks(whole_number(max_chars, "max_chars", 1)))

    def frame(self) -> "pl.DataFrame":
        """The lines as a Polars frame of `file`, `line` and `text`."""
        import polars as pl

        self._must_fit("frame()")
        empty = pl.DataFrame(schema={"file": pl.String, "line": pl.Int64, "text": pl.String})
        return self._as_result(pl.concat([empty, *self._frames()]))

    def splitlines(self) -> list[str]:
        """The lines as a list of strings. If they are too large for a list, iterate instead."""
        self._must_fit("a list")
        return list(self)

    def __contains__(self, text: str) -> bool:
        """Whether any line contains this text."""
        return self.count(text, literal=True) > 0

    @overload
    def __getitem__(self, key: int) -> str: ...
    @overload
    def __getitem__(self, key: slice) -> Self: ...
    def __getitem__(self, key: int | slice) -> str | Self:
        """The line at a position, or a view of a slice. Positions start at 0, as in a list."""
        try:
            positions = self._positions(key)
        except TypeError:
            raise TypeError(self._phrases.bad_index) from None
        except IndexError:
            raise IndexError(f"There is no position {key} among {len(self):,} lines.") from None
        if positions.step < 0:
            raise SourceError(self._phrases.negative_step)
        if positions.step > 1:
            return self._take(positions)
        view = self._slice(positions.start, positions.stop)
        return view if isinstance(key, slice) else next(iter(view))

    def _text_(self, max_chars: int) -> str:
        shown = (
            self._heading(file, first) + text if number == first else text
            for file, first, texts in self._text_runs()
            for number, text in enumerate(texts, first)
        )
        advice = f"Narrow it with grep(), cut it with chunks({max_chars}), or use sub_RLM."
        return wording.joined_within(shown, max_chars, self._phrases.subject, advice)

    def _page_(self, start: int, count: int) -> list[Line]:
        return [
            Line(file, number, text)
            for file, first, texts in self._slice(start, start + count)._text_runs()
            for number, text in enumerate(texts, first)
        ]

    def _read_(self, document: str, first: int, last: int) -> list[str]:
        lines = list(self.lines(first, last, document))
        if len(lines) != last + 1 - first:
            missing = self._phrases.lines_missing
            raise SourceError(missing.format(file=document, first=first, last=last))
        return lines

    # The primitives, which every store supplies. Their arguments have been checked.

    @abstractmethod
    def __len__(self) -> int:
        """The number of lines."""

    @abstractmethod
    def __iter__(self) -> Iterator[str]:
        """The text of each line, without its newline."""

    @abstractmethod
    def _ranges_(self) -> Iterator[tuple[str, int, int]]:
        """The file and the first and last numbers of each run of consecutive lines, in order."""

    @abstractmethod
    def _frames(self) -> "Iterator[pl.DataFrame]":
        """The lines in order, as frames of `file`, `line` and `text` that each fit in memory."""

    @abstractmethod
    def _slice(self, start: int, stop: int) -> Self:
        """The lines at positions `start` up to `stop`. Either may be past the end."""

    @abstractmethod
    def _take(self, positions: Sequence[int]) -> Self:
        """The lines at these positions, which ascend and all exist."""

    @abstractmethod
    def _within(self, runs: Runs) -> Self:
        """The lines whose numbers are in these runs."""

    @abstractmethod
    def _grep(self, grep: Grep) -> Self:
        """The lines that match, with their neighbours."""

    # Defaults, which a store may replace.

    def _columns(self) -> Mapping[str, str]:
        return {"file": "VARCHAR", "line": "BIGINT", "text": "VARCHAR"}

    @contextmanager
    def _records(self, columns: Collection[str]) -> Iterator["Database"]:
        """Each line is a record."""
        import polars as pl

        from ipyrlm.sources.database import connect

        file = pl.col("file").cast(pl.Enum(self._files())).to_physical().cast(pl.Int64)
        place, last = file * 2**LINE_BITS + pl.col("line"), pl.col("line")
        with connect() as database:
            database.register("_records", self.frame().with_columns(_place=place, _last=last))
            yield database

    def _keeping(self, lines: Mapping[str, LineSet]) -> Self:
        return self._within(
            {file: [(run.start, run.stop - 1) for run in own.runs()] for file, own in lines.items()}
        )

    def _heading(self, file: str, number: int) -> str:
        """What a model is shown above a run of lines that starts here, with its newline."""
        return ""

    def _chunks(self, max_chars: int) -> Iterator[Self]:
        starts, room, position = [], 0, 0
        for file, first, texts in self._text_runs():
            room -= len(self._heading(file, first))
            for number, text in enumerate(texts, first):
                room -= len(text) + 1
                if room < 0:
                    starts.append(position)
                    room = max_chars - len(self._heading(file, number)) - len(text)
                position += 1
        return (self._slice(start, stop) for start, stop in pairwise([*starts, position]))

    def _must_fit(self, holder: str) -> None:
        """Raise if the lines are too large to be copied into `holder`, such as "a list"."""

    def _as_result(self, frame: "pl.DataFrame") -> "pl.DataFrame":
        """A frame as a verb returns it to the user."""
        return frame

    def _files_with_lines(self) -> Sequence[str]:
        return self._files()

    def _file_named(self, file: str) -> str:
        """The file that the user means by this name."""
        if file not in self._files():
            raise self._wrong_file(f"There is no {file!r} here")
        return file

    # Helpers of the verbs.

    def _positions(self, key: int | slice) -> range:
        if not isinstance(key, slice):
            position = range(len(self))[key]
            return range(position, position + 1)
        # Counting a log's lines reads all of it, which `log[10:20]` does not need.
        if key.step is None and key.stop is not None:
            positions = range(0 if key.start is None else key.start, key.stop)
            if positions.start >= 0 and positions.stop >= 0:
                return positions
        return range(len(self))[key]

    def _text_runs(self) -> Iterator[tuple[str, int, Iterator[str]]]:
        """Each run's file, first number and texts. Read all its texts before taking the next."""
        texts = iter(self)
        for file, first, last in self._ranges_():
            yield file, first, islice(texts, last + 1 - first)

    def _checked_runs(self, ranges: list[Any]) -> Runs:
        """A user's list of (file, first, last) as runs, with an entry for every file."""
        no_runs: dict[str, Sequence[tuple[int, int]]] = dict.fromkeys(self._files(), ())
        try:
            runs = merged((file, max(index(first), 1), index(last)) for file, first, last in ranges)
            if all(file in no_runs for file, _, _ in ranges):
                return {**no_runs, **runs}
        except (TypeError, ValueError):
            pass
        names = ", ".join(map(repr, self._files()[: self._phrases.files_listed]))
        raise SourceError(f"Each range is (file, first, last), with file one of {names}.")

    def _wrong_file(self, cause: str) -> SourceError:
        files, listed = self._files(), self._phrases.files_listed
        names = ", ".join(map(repr, files[:listed])) + (", …" if len(files) > listed else "")
        return SourceError(f"{cause}. `file` must be one of {names}.")


def merged(ranges: Iterable[tuple[str, int, int]]) -> Runs:
    """Sort ranges of (file, first, last), join those that touch, and drop those that are empty."""
    runs: dict[str, list[tuple[int, int]]] = {}
    for file, first, last in sorted(ranges):
        if first > last:
            continue
        own = runs.setdefault(file, [])
        if own and first <= own[-1][1] + 1:
            own[-1] = own[-1][0], max(own[-1][1], last)
        else:
            own.append((first, last))
    return runs
