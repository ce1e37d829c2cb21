"""Short, readable forms of numbers. The templates use these as filters."""

from ipyrlm.core.answer import Usage, dollars
from ipyrlm.core.text import counted, one_line, printable
from ipyrlm.sources.wording import size

_TIME_UNITS = ((86_400, "d", 3_600, "h"), (3_600, "h", 60, "min"), (60, "min", 1, "s"))


def short(count: float) -> str:
    for unit, scale in (("M", 1e6), ("k", 1e3)):
        if count >= scale * 0.9995:
            return f"{count / scale:.3g}{unit}" if count < 999 * scale else f"{count / scale:,.0f}M"
    return f"{count:.0f}"


def duration(seconds: float) -> str:
    if seconds < 60:
        return f"{seconds:.1f} s" if seconds < 10 else f"{seconds:.0f} s"
    scale, unit, smaller, lesser = next(units for units in _TIME_UNITS if seconds >= units[0])
    whole, rest = divmod(round(seconds / smaller), scale // smaller)
    return f"{whole:,} {unit} {rest} {lesser}" if rest else f"{whole:,} {unit}"


def share(part: float, whole: float) -> str:
    percent = 100 * part / whole if whole else 0
    if 0 < percent < 1:
        return f"{float(f'{percent:.2g}'):.12f}".rstrip("0") + "%"
    return f"{min(percent, 100):.0f}%"


def price(cost: float | None) -> str:
    if cost is None:
        return "–"
    return "<$0.0001" if 0 < cost < 0.00005 else dollars(cost)


def tokens(usage: Usage) -> int:
    return usage.input_tokens + usage.output_tokens


def commas(count: int) -> str:
    return f"{count:,}"


_NUMBERS = (short, duration, share, tokens, commas, price, size, counted)
FILTERS = {function.__name__: function for function in (*_NUMBERS, one_line, printable)}
