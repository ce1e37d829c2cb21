"""Telling what the cells of an inferred header are, from the values they hold."""

import re
from collections.abc import Callable, Mapping, Sequence

from ipyrlm.sources.logs.formats.regexes import capturing, groups

_THREAD = re.compile(r"(?i)^main$|thread|pool|worker|exec-|process|[# ]\d+$")
_NAME = re.compile(r"[A-Za-z_][\w$./:<>-]*")
_ID = re.compile(r"\d{3}|\d.*\d.*\d|-\d+$")
_DOTTED = re.compile(r"[A-Za-z](?:\.|::)[A-Za-z]")


def name_cells(pieces: Sequence[str], values: Mapping[str, list[str]]) -> list[str]:
    """The pieces, with a column's name in place of each group's working name."""
    order = groups("".join(pieces))
    cells = [group for group in order if group[-1].isdigit() and values.get(group)]
    names = {group: group for group in order if not group[-1].isdigit()}
    if "component" not in names:
        scores = {cell: _as_component(cell, values[cell], order) for cell in cells}
        if scores and max(scores.values()) > 0:
            names[max(scores, key=scores.__getitem__)] = "component"
    unknown = 0
    for cell in cells:
        if cell not in names:
            guesses = _guesses(cell, values[cell], after_time=_follows(order, cell, "time"))
            name = next((guess for guess in guesses if guess not in names.values()), None)
            unknown += name is None
            names[cell] = name or f"field_{unknown}"
    return [
        re.sub(r"(?<=\(\?P<)\w+", lambda group: names[group[0]], capturing(piece, names))
        for piece in pieces
    ]


def _as_component(cell: str, values: list[str], order: list[str]) -> float:
    if cell.startswith("named"):
        return 10
    named = _share(values, lambda value: _NAME.fullmatch(value) and not _ID.search(value))
    dotted = _share(values, _DOTTED.search)
    if not cell.startswith("cell") or named < 0.7:
        return 0
    if dotted < 0.5 and _are_threads(values):
        return 0
    beside_level = "level" in order and abs(order.index(cell) - order.index("level")) == 1
    class_like = dotted > 0.5 and _follows(order, cell, "time")
    return 1 + 2 * class_like + (len(set(values)) > 1) + beside_level / 2


def _guesses(cell: str, values: list[str], after_time: bool) -> tuple[str, ...]:
    if cell.startswith("pid"):
        return ("pid",)
    if after_time and all(value.isdigit() and len(value) < 8 for value in values):
        return ("pid", "tid")
    if cell.startswith("thread") or _are_threads(values):
        return ("thread",)
    return ()


def _are_threads(values: list[str]) -> bool:
    return "main" in values or _share(values, _THREAD.search) > 0.5


def _follows(order: list[str], cell: str, other: str) -> bool:
    return other not in order or order.index(cell) > order.index(other)


def _share(values: list[str], test: Callable[[str], object]) -> float:
    return sum(bool(test(value)) for value in values) / len(values)
