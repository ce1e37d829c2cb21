"""Naming the fields of an inferred header after the values that they hold."""

import re
from collections.abc import Callable, Mapping, Sequence

from ipyrlm.sources.logs.formats.regexes import capturing, groups

# What the values of a field may look like.
_THREAD = re.compile(r"(?i)^main$|thread|pool|worker|exec-|process|[# ]\d+$")
_NAME = re.compile(r"[A-Za-z_][\w$./:<>-]*")
_ID = re.compile(r"\d{3}|\d.*\d.*\d|-\d+$")
_HAS_DOTS = re.compile(r"[A-Za-z](?:\.|::)[A-Za-z]")


def name_fields(pieces: Sequence[str], values: Mapping[str, list[str]]) -> list[str]:
    """The pieces, with a column's name in place of each temporary name such as `field_3`."""
    order = groups("".join(pieces))
    fields = [group for group in order if group[-1].isdigit() and values.get(group)]
    names = {group: group for group in order if not group[-1].isdigit()}
    if "component" not in names:
        scores = {field: _component_score(field, values[field], order) for field in fields}
        if scores and max(scores.values()) > 0:
            names[max(scores, key=scores.__getitem__)] = "component"
    unknown = 0
    for field in fields:
        if field not in names:
            guesses = _likely_names(field, values[field], after_time=_follows(order, field, "time"))
            name = next((guess for guess in guesses if guess not in names.values()), None)
            unknown += name is None
            names[field] = name or f"field_{unknown}"
    return [
        re.sub(r"(?<=\(\?P<)\w+", lambda group: names[group[0]], capturing(piece, names))
        for piece in pieces
    ]


def may_be_components(threads: list[str]) -> bool:
    """Whether only an occasional `main` made these names pass for those of threads."""
    others = [value for value in threads if value != "main"]
    is_occasional = len(threads) > len(others) > 0.9 * len(threads)
    return is_occasional and _component_score("field", others, ["field"]) > 0


def _component_score(field: str, values: list[str], order: list[str]) -> float:
    """How likely the field is to be the component; 0 if it cannot be."""
    if field.startswith("logger"):
        return 10
    name_like = _share_passing(
        values, lambda value: _NAME.fullmatch(value) and not _ID.search(value)
    )
    dotted = _share_passing(values, _HAS_DOTS.search)
    if not field.startswith("field") or name_like < 0.7:
        return 0
    if dotted < 0.5 and _are_threads(values):
        return 0
    beside_level = "level" in order and abs(order.index(field) - order.index("level")) == 1
    class_like = dotted > 0.5 and _follows(order, field, "time")
    signs = ((class_like, 2), (len(set(values)) > 1, 1), (beside_level, 0.5))
    return 1 + sum(weight for holds, weight in signs if holds)


def _likely_names(field: str, values: list[str], after_time: bool) -> tuple[str, ...]:
    if field.startswith("pid"):
        return ("pid",)
    if after_time and all(value.isdigit() and len(value) < 8 for value in values):
        return ("pid", "tid")
    if field.startswith("thread") or _are_threads(values):
        return ("thread",)
    return ()


def _are_threads(values: list[str]) -> bool:
    return "main" in values or _share_passing(values, _THREAD.search) > 0.5


def _follows(order: list[str], field: str, other: str) -> bool:
    return other not in order or order.index(field) > order.index(other)


def _share_passing(values: list[str], test: Callable[[str], object]) -> float:
    return sum(bool(test(value)) for value in values) / len(values)
