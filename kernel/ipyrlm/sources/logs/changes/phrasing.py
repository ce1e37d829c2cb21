"""A shift in words."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from ipyrlm.sources.log_schema import VARIABLE
from ipyrlm.sources.logs.changes.attributes import Attribute
from ipyrlm.sources.logs.changes.shifts import Shift
from ipyrlm.sources.logs.changes.signals import Slice

TEMPLATE_CHARS = 120
VALUE_CHARS = 60


def headline(shift: Shift, slices: Sequence[Slice] = ()) -> str:
    """Such as "status = 502 is new" or "latency_ms rose where upstream = b"."""
    signal = shift.signal
    if shift.is_of_number:
        verb = "rose" if shift.rises else "fell"
    elif shift.rises:
        verb = "rose" if shift.hits[shift.before].any() else "is new"
    else:
        verb = "fell" if shift.hits_in else "is gone"
    terms = [(signal.attribute, None if shift.is_of_number else signal.code), *slices]
    subject, *conditions = _phrases(terms)
    return f"{subject} {verb}" + (" where " + " and ".join(conditions) if conditions else "")


def figures(measure: str, before: float, after: float) -> str:
    return f"({measure}: {rounded(before, 3):,.15g} to {rounded(after, 3):,.15g})"


def rounded(number: float, digits: int) -> float:
    return float(f"{number:.{digits}g}")


def _phrases(terms: Sequence[tuple[Attribute, int | None]]) -> Iterator[str]:
    """The values in one template are written into it, so that it is quoted once."""
    by_phrase: defaultdict[tuple[bool, str], dict[int, str]] = defaultdict(dict)
    for attribute, code in terms:
        value = "number" if code is None else attribute.values[code]
        if attribute.slot:
            by_phrase[True, attribute.slot.template][attribute.slot.position] = value
        elif attribute.name == "template":
            by_phrase.setdefault((True, value), {})
        else:
            equals = "" if code is None else f" = {_cut(value, VALUE_CHARS)}"
            by_phrase.setdefault((False, attribute.name + equals), {})
    for (is_template, text), values in by_phrase.items():
        yield f'"{_filled(text, values)}"' if is_template else text


def _filled(template: str, values: dict[int, str]) -> str:
    text, *pieces = template.split(VARIABLE)
    shown = TEMPLATE_CHARS
    for position, piece in enumerate(pieces):
        if position in values:
            text += f"«{_cut(values[position], VALUE_CHARS)}»"
            shown = max(shown, len(text) + 10)
        else:
            text += VARIABLE
        text += piece
    return _cut(text, shown)


def _cut(text: str, most: int) -> str:
    return text if len(text) <= most else text[: most - 1] + "…"
