"""Needles may let too many lines through, and never too few."""

import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ipyrlm.sources.logs.search.needles import Needles

ATOMS = [*"abkS*é. ", r"\.", r"\d", r"\b", r"\<", r"\x61", "[a|]", "[]a]", "[[a]b]", "^", "(?i)"]
atoms = st.sampled_from([atom.replace("*", r"\*") for atom in ATOMS])
patterns = st.recursive(
    st.lists(atoms, max_size=3).map("".join),
    lambda inner: st.builds(
        str.format,
        st.sampled_from(["{}{}", "{}|{}", "({}){}", "{}(?:{})?", "{}a*{}", "({}){{0,2}}{}"]),
        inner,
        inner,
    ),
    max_leaves=5,
)
LETTERS = "abAkKsS*éÉ.1 |]\N{KELVIN SIGN}\N{LATIN SMALL LETTER LONG S}"
LINES = pl.Series([a + b + c for a in LETTERS for b in LETTERS for c in ["", *LETTERS]])


@settings(max_examples=200)
@given(st.sampled_from(["", "(?i)"]), patterns)
def test_every_matching_line_holds_a_needle(flags, pattern):
    if needles := Needles.of(flags + pattern):
        matching = LINES.filter(LINES.str.contains(flags + pattern))
        assert all(
            needles.offsets(f"{line}\n".encode()) for line in matching[:: len(matching) // 300 + 1]
        )
        if needles.exact:
            assert LINES.str.contains_any([t.decode() for t in needles.texts]).sum() == len(
                matching
            )


@pytest.mark.parametrize(
    ("pattern", "texts"),
    [
        (r"took \d{4} ms on db\.main", [b" ms on db.main"]),
        (r"\b(refused|reset) by", [b"refused", b"reset"]),
        ("colou?rs", [b"colo"]),
        ("(?i)TimeOut", [b"timeout"]),
        (r"error|\d+", None),
    ],
)
def test_the_longest_text_is_chosen(pattern, texts):
    assert getattr(Needles.of(pattern), "texts", None) == texts
