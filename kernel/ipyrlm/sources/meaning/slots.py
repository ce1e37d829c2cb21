"""The values in an example of a template, and one pattern that takes a chosen value from each.

`re` runs only our own fixed patterns here. The pattern that is built runs on Polars.
"""

import re
from collections.abc import Collection, Iterator, Sequence
from itertools import product, takewhile
from typing import NamedTuple

import polars as pl

from ipyrlm.core.errors import SourceError
from ipyrlm.core.text import one_line
from ipyrlm.sources.meaning.code import regex_for
from ipyrlm.sources.meaning.units import TIME_UNIT, UNIT, quantity_in
from ipyrlm.sources.words import STOP_WORDS

MOST_SLOTS = 60

NUMBER = r"-?\d+(?:[.,]\d+)*(?:[eE][-+]\d+)?"
# So that no number is taken from the start of 00:01 or 1m30s.
_END_OF_A_NUMBER = r"(?:[^\w.,:]|[.,:](?:\D|$)|$)"
_SEPARATORS = r"""\s=,;()\[\]{}\x22'|"""
_WORD = rf"[^{_SEPARATORS}:]*[^{_SEPARATORS}:.]"
_WITH_COLONS = rf"[^{_SEPARATORS}]*[^{_SEPARATORS}:.]"
ADDRESS = r"[0-9]+(?:\.[0-9]+){3}"
_IN_QUOTES = r"[^\x22]+"
# The shape of each kind of value, and what finds it. Of two that find one text, the first wins.
_FINDERS = (
    (NUMBER, rf"(?<![\w.])(?!-?\d+\.\d+\.\d){NUMBER}(?=(?: ?(?:{UNIT}))?{_END_OF_A_NUMBER})"),
    (_WITH_COLONS, _WITH_COLONS),
    (_WORD, _WORD),
    (ADDRESS, ADDRESS),
    (_IN_QUOTES, r'(?<=[\s=:]")[^"]+(?=")'),
    (NUMBER, rf"(?<=[A-Za-z][-_./#])\d+(?={_END_OF_A_NUMBER})"),
)
_BEFORE_A_NAME = re.compile(r"""(?:[=/]|\b(?:for|from|to|by|as|[Uu]ser|host|name) |[\s=:]["'])$""")
_IN_A_NAME = re.compile(r"(?:[A-Za-z][-_./#]-?|\d:)$")
_LETTERS = re.compile(r"[A-Za-z-]+")
_PIECE = re.compile(rf"\s+|(?P<word>{_WORD})|.", re.DOTALL)
_UNIT_AFTER = re.compile(rf" ?(?:{UNIT})(?!\w)")
_ANY_WORD = r"\S+?"
_WORDS_OF_CONTEXT = 3
_WORDS_OF_A_NAME = 2


class Slot(NamedTuple):
    start: int
    value: str
    shape: str
    """A pattern for any value of its kind."""

    def is_quantity_in(self, text: str) -> bool:
        """A number that is no part of a name, a path, an address or a time."""
        return self.shape == NUMBER and not _IN_A_NAME.search(text[: self.start][-3:])


class _Piece(NamedTuple):
    """A word, a gap or a mark."""

    start: int
    text: str
    varies: bool

    @property
    def is_fixed_word(self) -> bool:
        return not self.varies and self.text[0].isalpha()

    @property
    def pattern(self) -> str:
        if self.text.isspace():
            return r"\s+" if self.text.strip(" ") else " +"
        return _ANY_WORD if self.varies else regex_for(self.text)


class Specimen(NamedTuple):
    """One record's text, standing for all of its template."""

    text: str
    template: str
    names: Collection[str] = ()
    """Fixed words of the template that are values too."""

    def slots(self) -> list[Slot]:
        """What may be a value, in order. A number within a name or a path is a slot too."""
        fixed, found = self._fixed_words(), dict[tuple[int, str], Slot]()
        for shape, finder in _FINDERS:
            for match in re.finditer(finder, self.text):
                start, value = match.start(), match[0]
                quantity = re.fullmatch(rf"({NUMBER})(?:{UNIT})", value)
                if quantity and (start, quantity[1]) in found:  # The 120 stands for 120ms.
                    continue
                # A name is fixed in the template if these records happen to have only one.
                varies = value in self.names or not fixed.issuperset(re.findall(_WORD, value))
                if varies or self._may_be_a_name(start, value):
                    found.setdefault((start, value), Slot(start, value, shape))
        return sorted(found.values())[:MOST_SLOTS]

    def word(self, word: str) -> Slot | None:
        """The first place where the text has this word."""
        found = (match for match in re.finditer(_WORD, self.text) if match[0] == word)
        return next((Slot(match.start(), word, _WORD) for match in found), None)

    def beside(self, slot: Slot) -> str:
        """The fixed words that name a slot: those just before it, and after a number its unit."""
        pieces = [piece for piece in self._pieces() if not piece.text.isspace()]
        end = slot.start + len(slot.value)
        before = [p for p in reversed(pieces) if p.start + len(p.text) <= slot.start]
        words = _naming(before)
        # In "30 files in 5 s", the files are the first number's.
        if words[1:] and re.search(
            rf"(?<!\S)\d+ {re.escape(words[-1])} \D*$", self.text[: slot.start]
        ):
            words.pop()
        words = words[:_WORDS_OF_A_NAME][::-1]
        if slot.shape == NUMBER:
            # A template may take a unit for a part of the value.
            after = [
                p._replace(varies=not _LETTERS.fullmatch(p.text)) for p in pieces if p.start >= end
            ]
            words += _naming(after)[: _WORDS_OF_A_NAME + 1]
            unit = _UNIT_AFTER.match(self.text, end)
            quantity = unit and quantity_in(unit[0].strip())
            words += [quantity, *["time"] * (quantity == "duration")] if quantity else []
        return " ".join(words)

    def before(self, slot: Slot, *, from_the_start: bool) -> str:
        """A pattern for what precedes a slot, from the nearest fixed words or from the start."""
        pattern, words = "", 0
        for piece in reversed([p for p in self._pieces() if p.start < slot.start]):
            if piece.start + len(piece.text) > slot.start:  # The slot is within this word.
                pattern = re.sub(
                    "[0-9]+", r"\\d+", regex_for(piece.text[: slot.start - piece.start])
                )
            elif words and not from_the_start and (piece.varies or words >= _WORDS_OF_CONTEXT):
                return rf"\b{pattern}" if pattern[0].isalnum() else pattern
            else:
                # A key, as in user=, is context enough.
                words += piece.is_fixed_word * (_WORDS_OF_CONTEXT if pattern[:1] == "=" else 1)
                pattern = piece.pattern + pattern
        return f"^{pattern}"

    def after(self, slot: Slot) -> str:
        """A pattern for what follows a slot and its unit, up to the next fixed word."""
        end, pattern = slot.start + len(slot.value), ""
        if slot.shape == NUMBER and (unit := _UNIT_AFTER.match(self.text, end)):
            end = unit.end()
        for piece in (p for p in self._pieces() if p.start + len(p.text) > end):
            pattern += piece.pattern if piece.start >= end else _ANY_WORD
            if piece.is_fixed_word:
                return pattern
        return f"{pattern}$"

    def _may_be_a_name(self, start: int, word: str) -> bool:
        if re.search(r"\d|[a-z]-[a-z]", word):
            return True
        if self.text[:start].endswith(": "):
            return word.lower() not in STOP_WORDS
        return bool(_BEFORE_A_NAME.search(self.text, max(start - 10, 0), start))

    def _pieces(self) -> Iterator[_Piece]:
        fixed = self._fixed_words()
        for match in _PIECE.finditer(self.text):
            yield _Piece(match.start(), match[0], bool(match["word"]) and match[0] not in fixed)

    def _fixed_words(self) -> set[str]:
        return set(re.findall(_WORD, self.template))


def _naming(pieces: Sequence[_Piece]) -> list[str]:
    """The words as far as the next value, or the end of the clause."""
    clause = takewhile(lambda piece: not piece.varies and piece.text not in ",;.", pieces)
    return [piece.text for piece in clause if piece.is_fixed_word]


class Pattern(NamedTuple):
    before: str
    value: str
    after: str

    def written(self, unit: str = "", *, unit_is_in_value: bool = False) -> str:
        """`unit` is the pattern of what may follow a number."""
        value = (
            f"(?P<value>{self.value}{unit})"
            if unit_is_in_value
            else f"(?P<value>{self.value}){unit}"
        )
        return self.before + value + (self.after or _END_OF_A_NUMBER * (self.value == NUMBER))

    def with_any_unit(self) -> str:
        """Its group `more` has the rest of a duration in several parts, such as 2 min 30 s."""
        unit = rf"(?: ?(?P<unit>{UNIT})(?P<more>,? {NUMBER} ?(?:{TIME_UNIT}))?)?"
        return self.written(unit * (self.value == NUMBER))


def pattern_for(pointed: Sequence[tuple[Specimen, Slot | None]]) -> Pattern:
    """The simplest pattern that finds each slot, and nothing in a specimen that has none."""
    chosen = [(specimen, slot) for specimen, slot in pointed if slot]
    shapes = {slot.shape for _, slot in chosen}
    if len(shapes) > 1:
        shapes = {_WORD if shape in (NUMBER, ADDRESS) else shape for shape in shapes}
    afters = _any_of({specimen.after(slot) for specimen, slot in chosen})
    for from_the_start, after in product((False, True), ("", afters)):
        befores = {s.before(slot, from_the_start=from_the_start) for s, slot in chosen}
        pattern = Pattern(_any_of(befores), _any_of(shapes), after)
        if not (wrong := next(_misread(pattern, pointed), "")):
            return pattern
    raise SourceError(
        f"No one pattern takes the value from all these records, such as {one_line(wrong, 200)!r}. "
        "Narrow the view with about(), or use extract()."
    )


def _misread(pattern: Pattern, pointed: Sequence[tuple[Specimen, Slot | None]]) -> Iterator[str]:
    probe = pattern._replace(before=rf"(?m)\A(?P<lead>(?s:.*?){pattern.before})").with_any_unit()
    found = pl.Series([specimen.text for specimen, _ in pointed]).str.extract_groups(probe)
    for (specimen, slot), groups in zip(pointed, found, strict=True):
        lead, value = groups and groups["lead"], groups and groups["value"]
        if slot is None:
            right = value is None
        else:
            right = lead == specimen.text[: slot.start] and value.startswith(slot.value)
        if not right:
            yield specimen.text


def _any_of(patterns: Collection[str]) -> str:
    """The longest first, because of two that match at one place the first is taken."""
    listed = "|".join(sorted(patterns, key=lambda pattern: (-len(pattern), pattern)))
    return f"(?:{listed})" if len(patterns) > 1 else listed
