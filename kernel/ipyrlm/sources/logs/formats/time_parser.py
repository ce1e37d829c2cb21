"""Reading timestamps by arithmetic on their bytes.

One example is matched against the format's pattern, to learn where its parts are. Every text of the
same shape (digits, letters and punctuation in the same places) is then read at once, as a matrix of
bytes. On times with offsets, this is about three times as fast as Polars' own parser.
"""

import re
from collections.abc import Iterable
from datetime import date

import numpy as np
import polars as pl
from numpy.typing import NDArray

from ipyrlm.sources.logs.formats.layout import TimeFormat
from ipyrlm.sources.logs.formats.regexes import capturing, for_polars, for_python
from ipyrlm.sources.logs.formats.time_words import (
    AFTERNOON,
    MONTHS,
    SHIFTED_ZONES,
    ZONES,
    month_number,
)

NAMED_OFFSETS = ZONES | SHIFTED_ZONES

Numbers = NDArray[np.int64]
Flags = NDArray[np.bool_]

_MISSING = np.iinfo(np.int64).min
_SECOND = 1_000_000
_YEARS = 3000
_FIRST_DAYS = np.arange("0000-01", f"{_YEARS}-02", dtype="M8[M]").astype("M8[D]").astype(np.int64)
_MONTH_DAYS = np.diff(_FIRST_DAYS).astype(np.int32)
# Indexed by a month's three letters, read as a number in base 26.
_MONTH_NUMBERS = np.zeros(26**3, np.int32)
_SHORT_MONTHS = [name for name in MONTHS if len(name) == 3 and name.isascii()]
_MONTH_LETTERS = np.array([list(name.encode()) for name in _SHORT_MONTHS]) - ord("a")
_MONTH_NUMBERS[_MONTH_LETTERS @ [26**2, 26, 1]] = [MONTHS[name] for name in _SHORT_MONTHS]


def read(time_format: TimeFormat, texts: pl.Series) -> pl.Series:
    """The time at the start of each text, or null."""
    micros = np.full(len(texts), _MISSING)
    rows = _read_commonest_shape(time_format, texts, micros)
    if len(rows):
        whole = for_polars(f"^(?:{capturing(time_format.pattern)})")
        timestamps = texts.gather(rows).str.extract(whole, 0)
        rows, timestamps = rows[timestamps.is_not_null().to_numpy()], timestamps.drop_nulls()
        while len(rows):
            example = for_python(time_format.pattern).match(timestamps[0])
            assert example, "re and Polars match the same texts"
            same_shape, values = _read_same_shape(
                time_format, example, timestamps, len(timestamps[0].encode())
            )
            micros[rows[same_shape]] = values[same_shape]
            rows, timestamps = rows[~same_shape], timestamps.filter(~same_shape)
    return pl.Series(micros.view("M8[us]"))


def _read_commonest_shape(
    time_format: TimeFormat, texts: pl.Series, micros: Numbers
) -> NDArray[np.intp]:
    """Fill `micros` for the commonest shape, with no regex. Returns the rows that remain."""
    heads = texts.gather_every(len(texts) // 7 + 1).drop_nulls().str.head(80)
    if example := typical_timestamp(time_format, heads):
        width = len(example.string[: example.end() + 1].encode())
        same_shape, values = _read_same_shape(
            time_format, example, texts.str.head(example.end() + 1), width
        )
        np.copyto(micros, values, where=same_shape)
        return np.flatnonzero(~same_shape)
    return np.arange(len(texts))


def typical_timestamp(time_format: TimeFormat, texts: Iterable[str]) -> re.Match[str] | None:
    """The timestamp of median length, if its shape and the next character show where it ends."""
    examples = [
        example for text in texts if (example := for_python(time_format.pattern).match(text))
    ]
    middle = sorted(examples, key=lambda example: example.end())[len(examples) // 2 :][:1]
    return next(filter(_has_fixed_end, middle), None)


def _has_fixed_end(example: re.Match[str]) -> bool:
    """Whether every timestamp of this shape, before the same character, ends at the same place."""
    head = example.string[: example.end() + 1]
    if len(head) == example.end():
        return True
    tails = ("0", "00:00", "+0000", "AM", "UTC")
    longer = (example.re.match(head + tail) for tail in tails)
    return head.isascii() and all(
        timestamp and timestamp.end() == example.end() for timestamp in longer
    )


def _read_same_shape(
    time_format: TimeFormat, example: re.Match[str], texts: pl.Series, width: int
) -> tuple[Flags, Numbers]:
    """Which texts have the example's shape and this width, and the time of those that do."""
    fits = (texts.str.len_bytes() == width).fill_null(False)
    if not fits.all():
        texts = texts.zip_with(fits, pl.Series(["\0" * width]))
    matrix = texts.cast(pl.Binary).bin.reinterpret(dtype=pl.Array(pl.UInt8, width)).to_numpy()
    return read_columns(time_format, example, np.ascontiguousarray(matrix.T))


def read_columns(
    time_format: TimeFormat, example: re.Match[str], columns: NDArray[np.uint8]
) -> tuple[Flags, Numbers]:
    """Which texts have the example's shape, and their times. `columns[i]` has each one's byte i."""
    written = example.string.encode()[: len(columns)]
    spans = _byte_spans(example)
    low = np.frombuffer(written, np.uint8).copy()
    spread = np.zeros_like(low)
    # Digits and the names of days and months may vary. The sign of an offset may not, nor UTC+2.
    names = {at for part in "ab" for at in range(*spans.get(part, (0, 0)))}
    named_zone = "z" in spans and example["z"].strip() in NAMED_OFFSETS
    fixed = range(*spans["z"]) if named_zone else range(0)
    for at in range(len(example[0].encode())):
        byte = written[at : at + 1]
        if byte.isdigit() and at not in fixed:
            low[at], spread[at] = ord("0"), 9
        elif byte.isalpha() and at in names:
            low[at], spread[at] = ord("A" if byte.isupper() else "a"), 25
        elif not byte.isascii() and at in names:
            low[at], spread[at] = 128, 127
    columns = columns - low[:, None]
    same_shape = np.asarray((columns <= spread[:, None]).all(axis=0))
    return same_shape, _Timestamps(example, columns, low).micros(time_format)


def _byte_spans(example: re.Match[str]) -> dict[str, tuple[int, int]]:
    """Where each part of the example is, once it is encoded."""
    spans = {}
    for name, text in example.groupdict().items():
        if text:
            start = len(example.string[: example.start(name)].encode())
            spans[name] = (start, start + len(text.encode()))
    return spans


class _Timestamps:
    """Timestamps of one shape. `columns[i]` has each one's byte i, less `low[i]`."""

    def __init__(
        self, example: re.Match[str], columns: NDArray[np.uint8], low: NDArray[np.uint8]
    ) -> None:
        self.columns = columns
        self.low = low
        self.spans = _byte_spans(example)
        self.parts = {name: text for name, text in example.groupdict().items() if text}

    def micros(self, time_format: TimeFormat) -> Numbers:
        if "epoch" in self.parts:
            start, end = self.spans["epoch"]
            cut = start + (10 if self.parts["epoch"][0] == "1" else 9)
            seconds = self._digits(start, cut - 5).astype(np.int64) * 10**5
            seconds += self._digits(cut - 5, cut)
            fraction = self._fraction(cut, end) if end > cut else self._subsecond()
            return _from_utc(seconds * _SECOND + fraction, time_format.zone)
        days, valid = self._days(time_format)
        hour, minute, second = self._number("H"), self._number("M"), self._number("S")
        valid &= (hour < 24) & (minute < 60) & (second <= 60)
        if half := self.parts.get("p") or self.parts.get("p_first"):
            # Some programs write 13:00 PM, and a few 13:00 AM.
            hour = np.where(hour > 12, hour, hour % 12 + 12 * half.startswith(AFTERNOON))
        seconds = days * 86400 + (hour * 3600 + minute * 60 + second)
        micros = seconds * _SECOND + self._subsecond()
        if "z" in self.parts:
            micros = _from_utc(micros - self._offset() * 60 * _SECOND, time_format.zone)
        micros[~valid] = _MISSING
        return micros

    def _days(self, time_format: TimeFormat) -> tuple[Numbers, Flags]:
        """The days since 1970, and which dates are valid."""
        first = time_format.calendar.first_day if time_format.calendar else date.min
        if "d" not in self.parts:
            month, day = self._zeros() + first.month, self._zeros() + first.day
        else:
            month = self._month_by_name() if "b" in self.parts else self._number("m")
            day = self._number("d")
        if "Y" in self.parts:
            year = self._number("Y")
        elif "y" in self.parts:
            year = (self._number("y") + 31) % 100 + 1969
        else:
            early = month * 32 + day < first.month * 32 + first.day
            year = early.astype(np.int32) + first.year
        index = (year * 12 + month - 1).astype(np.intp)
        valid = (month >= 1) & (month <= 12) & (year >= 1000) & (year < _YEARS)
        valid &= (day >= 1) & (day <= _MONTH_DAYS.take(index, mode="clip"))
        return _FIRST_DAYS.take(index, mode="clip") + (day - 1), valid

    def _month_by_name(self) -> NDArray[np.int32]:
        start, end = self.spans["b"]
        if end - start == 3 and self.parts["b"].isascii():
            return _MONTH_NUMBERS.take(self._digits(start, end, base=26), mode="clip")
        letters = np.ascontiguousarray(self.columns[start:end].T + self.low[start:end])
        names = pl.Series(letters.view(f"S{end - start}").ravel())
        months = {name: month_number(name.decode(errors="replace")) for name in names.unique()}
        return names.replace_strict(months, return_dtype=pl.Int32).to_numpy()

    def _subsecond(self) -> NDArray[np.int32]:
        if "f" in self.parts:
            return self._fraction(*self.spans["f"])
        return self._number("ms") * 1000

    def _fraction(self, start: int, end: int) -> NDArray[np.int32]:
        end = min(end, start + 6)
        return self._digits(start, end) * np.int32(10 ** (6 - (end - start)))

    def _offset(self) -> Numbers:
        """Minutes east of UTC."""
        written = self.parts["z"].strip()
        if written in NAMED_OFFSETS:
            return np.array([_minutes(NAMED_OFFSETS[written])])
        end = self.spans["z"][1]
        start = end - len(written) + 1
        minutes = self._digits(start, start + 2) * 60 + self._digits(max(start + 2, end - 2), end)
        return minutes.astype(np.int64) * (-1 if written[0] == "-" else 1)

    def _number(self, part: str) -> NDArray[np.int32]:
        return self._digits(*self.spans[part]) if part in self.parts else self._zeros()

    def _zeros(self) -> NDArray[np.int32]:
        return np.zeros(self.columns.shape[1], np.int32)

    def _digits(self, start: int, end: int, base: int = 10) -> NDArray[np.int32]:
        if start == end:
            return self._zeros()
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
