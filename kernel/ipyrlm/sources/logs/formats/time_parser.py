"""Reading timestamps by arithmetic on their bytes.

One text is matched against the clock's pattern, to learn where its parts are. Every text with
digits, letters and punctuation in the same places is then read at once, as a matrix of bytes.
"""

import re
from collections.abc import Iterable

import numpy as np
import polars as pl
from numpy.typing import NDArray

from ipyrlm.sources.logs.formats.layout import Clock
from ipyrlm.sources.logs.formats.regexes import capturing, for_polars, for_python

MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
# Abbreviations with several meanings (CST, IST, BST) are left out, and such times read as written.
NAMED_OFFSETS = {
    "UTC": "+0000", "GMT": "+0000", "Z": "+0000", "WET": "+0000", "WEST": "+0100", "CET": "+0100",
    "CEST": "+0200", "EET": "+0200", "EEST": "+0300", "MSK": "+0300", "JST": "+0900",
    "KST": "+0900", "AEST": "+1000", "AEDT": "+1100", "EST": "-0500", "EDT": "-0400",
    "MST": "-0700", "MDT": "-0600", "PST": "-0800", "PDT": "-0700",
}  # fmt: skip

Numbers = NDArray[np.int64]
Flags = NDArray[np.bool_]

_MISSING = np.iinfo(np.int64).min
_SECOND = 1_000_000
_YEARS = 3000
_FIRST_DAYS = np.arange("0000-01", f"{_YEARS}-02", dtype="M8[M]").astype("M8[D]").astype(np.int64)
_MONTH_DAYS = np.diff(_FIRST_DAYS).astype(np.int32)
# Indexed by a month's three letters, read as a number in base 26.
_MONTH_NUMBERS = np.zeros(26**3, np.int32)
_MONTH_NUMBERS[(np.array([list(name.encode()) for name in MONTHS]) - 97) @ [676, 26, 1]] = range(
    1, 13
)


def read(clock: Clock, texts: pl.Series) -> pl.Series:
    """The time at the start of each text, or null."""
    micros = np.full(len(texts), _MISSING)
    rows = _read_in_place(clock, texts, micros)
    if len(rows):
        whole = for_polars(f"^(?:{capturing(clock.pattern)})")
        stamps = texts.gather(rows).str.extract(whole, 0)
        rows, stamps = rows[stamps.is_not_null().to_numpy()], stamps.drop_nulls()
        while len(rows):
            model = for_python(clock.pattern).match(stamps[0])
            assert model, "both engines read the pattern alike"
            alike, values = _read_alike(clock, model, stamps, len(stamps[0]))
            micros[rows[alike]] = values[alike]
            rows, stamps = rows[~alike], stamps.filter(~alike)
    return pl.Series(micros.view("M8[us]"))


def _read_in_place(clock: Clock, texts: pl.Series, micros: Numbers) -> NDArray[np.intp]:
    """Read the commonest shape with no search for its end, and return the rows that remain."""
    heads = texts.gather_every(len(texts) // 7 + 1).drop_nulls().str.head(80)
    if model := usual_stamp(clock, heads):
        width = min(model.end() + 1, len(model.string))
        alike, values = _read_alike(clock, model, texts.str.head(model.end() + 1), width)
        np.copyto(micros, values, where=alike)
        return np.flatnonzero(~alike)
    return np.arange(len(texts))


def usual_stamp(clock: Clock, texts: Iterable[str]) -> re.Match[str] | None:
    """One of middling length, if its shape and the character after it show where it ends."""
    models = [model for text in texts if (model := for_python(clock.pattern).match(text))]
    middle = sorted(models, key=lambda model: model.end())[len(models) // 2 :][:1]
    return next(filter(_ends_for_sure, middle), None)


def _ends_for_sure(model: re.Match[str]) -> bool:
    """Whether any stamp of this shape, followed by the same character, ends where this one does."""
    head = model.string[: model.end() + 1]
    if len(head) == model.end():
        return True
    tails = ("0", "00:00", "+0000", "AM", "UTC")
    longer = (model.re.match(head + tail) for tail in tails)
    return head.isascii() and all(stamp and stamp.end() == model.end() for stamp in longer)


def _read_alike(
    clock: Clock, model: re.Match[str], texts: pl.Series, width: int
) -> tuple[Flags, Numbers]:
    """Which texts have the model's shape and this width, and the time of those that do."""
    fits = (texts.str.len_bytes() == width).fill_null(False)
    if not fits.all():
        texts = texts.zip_with(fits, pl.Series(["\0" * width]))
    matrix = texts.cast(pl.Binary).bin.reinterpret(dtype=pl.Array(pl.UInt8, width)).to_numpy()
    return read_columns(clock, model, np.ascontiguousarray(matrix.T))


def read_columns(
    clock: Clock, model: re.Match[str], columns: NDArray[np.uint8]
) -> tuple[Flags, Numbers]:
    """The same for texts given as bytes, with the i-th of every text in `columns[i]`."""
    # Digits and names may vary. So may the sign of an offset, but that makes another shape.
    low = np.frombuffer(model.string[: len(columns)].encode(), np.uint8).copy()
    spread = np.zeros_like(low)
    for at, character in enumerate(model[0]):
        if character.isdigit():
            low[at], spread[at] = ord("0"), 9
        elif character.isalpha() and at < _end_of_names(model):
            low[at], spread[at] = ord("A" if character.isupper() else "a"), 25
    columns = columns - low[:, None]
    alike = np.asarray((columns <= spread[:, None]).all(axis=0))
    return alike, _Stamps(model, columns).micros(clock)


def _end_of_names(model: re.Match[str]) -> int:
    return model.start("H") if "b" in model.re.groupindex else 0


class _Stamps:
    """Stamps of one shape. `columns[i]` holds the value of each one's i-th digit or letter."""

    def __init__(self, model: re.Match[str], columns: NDArray[np.uint8]) -> None:
        self.model = model
        self.columns = columns
        self.parts = {name: text for name, text in model.groupdict().items() if text}

    def micros(self, clock: Clock) -> Numbers:
        if "epoch" in self.parts:
            start, end = self.model.span("epoch")
            cut = start + (10 if self.parts["epoch"][0] == "1" else 9)
            seconds = self._digits(start, cut - 5).astype(np.int64) * 10**5
            seconds += self._digits(cut - 5, cut)
            fraction = self._fraction(cut, end) if end > cut else self._subsecond()
            return _from_utc(seconds * _SECOND + fraction, clock.zone)
        days, real = self._days(clock)
        hour, minute, second = self._number("H"), self._number("M"), self._number("S")
        real &= (hour < 24) & (minute < 60) & (second <= 60)
        if "p" in self.parts:
            hour = hour % 12 + (12 if self.parts["p"].upper() == "PM" else 0)
        seconds = days * 86400 + (hour * 3600 + minute * 60 + second)
        micros = seconds * _SECOND + self._subsecond()
        if "z" in self.parts:
            micros = _from_utc(micros - self._offset() * 60 * _SECOND, clock.zone)
        micros[~real] = _MISSING
        return micros

    def _days(self, clock: Clock) -> tuple[Numbers, Flags]:
        if "d" not in self.parts:
            month, day = (self._number("") + part for part in clock.pivot)
        else:
            month = self._month_by_name() if "b" in self.parts else self._number("m")
            day = self._number("d")
        if "Y" in self.parts:
            year = self._number("Y")
        elif "y" in self.parts:
            year = (self._number("y") + 31) % 100 + 1969
        else:
            early = month * 32 + day < clock.pivot[0] * 32 + clock.pivot[1]
            year = early.astype(np.int32) + clock.year
        index = (year * 12 + month - 1).astype(np.intp)
        real = (month >= 1) & (month <= 12) & (year >= 1000) & (year < _YEARS)
        real &= (day >= 1) & (day <= _MONTH_DAYS.take(index, mode="clip"))
        return _FIRST_DAYS.take(index, mode="clip") + (day - 1), real

    def _month_by_name(self) -> NDArray[np.int32]:
        start = self.model.start("b")
        return _MONTH_NUMBERS.take(self._digits(start, start + 3, base=26), mode="clip")

    def _subsecond(self) -> NDArray[np.int32]:
        if "f" in self.parts:
            return self._fraction(*self.model.span("f"))
        return self._number("ms") * 1000

    def _fraction(self, start: int, end: int) -> NDArray[np.int32]:
        end = min(end, start + 6)
        return self._digits(start, end) * np.int32(10 ** (6 - (end - start)))

    def _offset(self) -> Numbers:
        """Minutes east of UTC."""
        written = self.parts["z"].strip()
        if written in NAMED_OFFSETS:
            return np.array([_minutes(NAMED_OFFSETS[written])])
        end = self.model.end("z")
        start = end - len(written) + 1
        minutes = self._digits(start, start + 2) * 60 + self._digits(max(start + 2, end - 2), end)
        return minutes.astype(np.int64) * (-1 if written[0] == "-" else 1)

    def _number(self, part: str) -> NDArray[np.int32]:
        return self._digits(*self.model.span(part)) if part in self.parts else self._digits(0, 0)

    def _digits(self, start: int, end: int, base: int = 10) -> NDArray[np.int32]:
        if start == end:
            return np.zeros(self.columns.shape[1], np.int32)
        number: NDArray[np.int32] = self.columns[start].astype(np.int32)
        for column in self.columns[start + 1 : end]:
            number *= base
            number += column
        return number


def _from_utc(micros: Numbers, zone: str | None) -> Numbers:
    if zone is None or zone == "UTC":
        return micros
    if zone[0] in "+-":
        return micros + _minutes(zone) * 60 * _SECOND
    times = pl.Series(micros).cast(pl.Datetime("us", "UTC")).dt.convert_time_zone(zone)
    return times.dt.replace_time_zone(None).to_physical().to_numpy(writable=True)


def _minutes(offset: str) -> int:
    return int(offset[:3]) * 60 + int(offset[0] + offset[-2:])
