"""Choosing lines by position or by number, across the parts of a log."""

from bisect import bisect_left
from collections.abc import Sequence
from operator import index

from ipyrlm.core.errors import SourceError
from ipyrlm.sources.lineset import LineSet
from ipyrlm.sources.logs.io.parts import Part


def whole_number(value: int, name: str, least: int = 0) -> int:
    try:
        if index(value) >= least:
            return index(value)
    except TypeError:
        pass
    raise SourceError(f"{name} must be a whole number, {least} or more, not {value!r}.")


def span(parts: Sequence[Part], start: int, stop: int) -> list[Part]:
    """The lines from position `start` up to `stop`. No file is read further than need be."""
    chosen = []
    for part in parts:
        if stop <= 0:
            break
        if part.chosen is None and (stop <= len(part.file.head) or stop <= len(part)):
            chosen.append(part.only(LineSet.span(max(start, 0) + 1, stop + 1)))
            break
        chosen.append(part.only(part.lines.slice(start, stop)))
        start, stop = start - len(part), stop - len(part)
    return chosen


def at_positions(parts: Sequence[Part], ascending: Sequence[int]) -> list[Part]:
    chosen, passed = [], 0
    for part in parts:
        own = ascending[bisect_left(ascending, passed) : bisect_left(ascending, passed + len(part))]
        chosen.append(part.only(part.lines.take(position - passed for position in own)))
        passed += len(part)
    return chosen


def indexed(parts: Sequence[Part], key: int | slice) -> list[Part]:
    """What Python's indexing would choose from a list of the lines."""
    try:
        if isinstance(key, slice):
            start, stop = index(key.start or 0), key.stop
            if key.step is None and stop is not None and min(start, index(stop)) >= 0:
                return span(parts, start, index(stop))
            positions = range(sum(map(len, parts)))[key]
        else:
            position = range(sum(map(len, parts)))[key]
            positions = range(position, position + 1)
    except TypeError:
        raise TypeError(
            "A log is indexed by the positions of its lines, as in log[0] or log[10:20]. "
            "For a column, use sql('SELECT level FROM log')."
        ) from None
    except IndexError:
        raise IndexError(
            f"There is no position {key} among {sum(map(len, parts)):,} lines."
        ) from None
    if positions.step < 0:
        raise SourceError("A view keeps the order of its file. Use reversed(list(view)).")
    if positions.step > 1:
        return at_positions(parts, positions)
    return span(parts, positions.start, positions.stop)


def numbered(parts: Sequence[Part], first: int, last: int, file: str | None) -> list[Part]:
    first, last = whole_number(first, "first", 1), whole_number(last, "last", 1)
    if last < first:
        raise SourceError(f"lines takes the first and last numbers, and {last} is before {first}.")
    if file is None:
        named = [part for part in parts if part.chosen is None or part.chosen] or parts[:1]
    else:
        named = [part for part in parts if part.file.name == file]
    if len(named) != 1:
        names = ", ".join(repr(part.file.name) for part in parts[:10])
        cause = (
            "Each file has its own line numbers" if file is None else f"There is no {file!r} here"
        )
        more = ", …" if len(parts) > 10 else ""
        raise SourceError(f"{cause}. `file` must be one of {names}{more}.")
    [part] = named
    if part.chosen is None:
        return span(named, first - 1, last)
    return [part.only(part.chosen.within(first, last + 1))]


def in_ranges(parts: Sequence[Part], ranges: Sequence[tuple[str, int, int]]) -> list[Part]:
    spans: dict[str, list[LineSet]] = {part.file.name: [] for part in parts}
    stops = {part.file.name: part.lines.stop for part in parts}
    try:
        for name, first, last in sorted(ranges):
            after = spans[name][-1].stop if spans[name] else 1
            if span := LineSet.span(max(first, after), min(last + 1, stops[name])):
                spans[name].append(span)
    except (KeyError, TypeError, ValueError):
        names = ", ".join(map(repr, list(spans)[:10]))
        raise SourceError(f"Each range is (file, first, last), with file one of {names}.") from None
    return [part.only(LineSet.join(spans[part.file.name]) & part.lines) for part in parts]
