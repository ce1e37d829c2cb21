import re
from datetime import datetime
from decimal import Decimal

import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ipyrlm.core.errors import SourceError
from ipyrlm.core.progress import Silent
from ipyrlm.core.source import Services
from ipyrlm.sources import extracting, open_source


@pytest.fixture
def log_of(tmp_path):
    def log_of(**files):
        for name, messages in files.items():
            lines = (f"2026-03-01 10:00:00,000 INFO shop: {message}\n" for message in messages)
            (tmp_path / f"{name}.log").write_text("".join(lines))
        return open_source(tmp_path / "*.log", Services(None, Silent()))

    return log_of


def test_a_row_for_each_record_that_matches(log_of):
    log = log_of(app=["bob took 12 ms", "idle", "eve took 7 ms\n\tat Cart.java:3", "al took 9 ms"])
    frame = log.extract(r"(INFO) \w+: (?P<who>\w+) took (?P<ms>\d+) ms$(?:\n\tat (?P<at>\w+))?")
    assert frame.columns == ["file", "line", "time", "who", "ms", "at"]
    assert frame.drop("time").rows() == [
        ("app.log", 1, "bob", 12, None),
        ("app.log", 3, "eve", 7, "Cart"),
        ("app.log", 5, "al", 9, None),
    ]
    assert frame["time"][0] == datetime(2026, 3, 1, 10)
    first_word = re.compile(r"^(?P<who>B\w+)", re.IGNORECASE)
    assert log.extract(first_word, column="MESSAGE")["who"].to_list() == ["bob"]
    assert log.grep("eve").extract(r"(?P<ms>\d+) ms")["line"].to_list() == [3]
    for nothing in (log.extract("(?P<x>absent)"), log.head(0).extract("(?P<x>.)")):
        assert (nothing.columns, len(nothing)) == (["file", "line", "time", "x"], 0)


@pytest.mark.parametrize(
    ("last", "kind", "ends"),
    [
        ("-3", pl.Int64, [0, -3]),
        ("1.50", pl.Float64, [0.0, 1.5]),
        ("007", pl.String, ["0", "007"]),
    ],
)
def test_the_last_batch_has_its_say_in_the_type(log_of, monkeypatch, last, kind, ends):
    monkeypatch.setattr(extracting, "BATCH_BYTES", 1)
    numbers = [f"n={n}" for n in range(300)]
    frame = log_of(a=numbers, b=[*numbers, f"n={last}"]).extract(r"n=(?P<n>\S+)")
    assert (frame["n"].dtype, frame["n"].gather([0, -1]).to_list()) == (kind, ends)
    assert frame["file"].to_list() == ["a.log"] * 300 + ["b.log"] * 301
    assert frame["line"].to_list() == [*range(1, 301), *range(1, 302)]


def test_what_a_float_would_change_stays_text():
    texts = [
        "007",
        "1,234",
        "+1",
        "12e4",
        "nan",
        "inf",
        "1.0e999",
        "1_0",
        "-",
        "9" * 20,
        "1" + "0" * 19,
    ]
    numbers = ["0", "-1.50", ".5", "1e-05", "1.5E3", "0.30000000000000004", None]
    assert extracting.not_numbers(pl.Series(texts + numbers)).to_list() == texts


@settings(max_examples=60, deadline=None)
@given(st.lists(st.from_regex(r"[-+]?[0-9]{1,20}(\.[0-9]{1,20})?(e-?[0-9]{1,3})?", fullmatch=True)))
def test_typing_never_changes_a_value(texts):
    for text in set(texts) - set(extracting.not_numbers(pl.Series(texts, dtype=pl.String))):
        assert Decimal(repr(float(text))) == Decimal(text)


@pytest.mark.parametrize(
    ("pattern", "message"),
    [
        (r"took (\d+)", "needs a named group"),
        ("took", "needs a named group"),
        ("(?P<a>", "unclosed group. extract takes a pattern"),
        (r"(?<=x)(?P<a>\d)", "look-around"),
        (r"(?P<line>\d+)", "its own column 'line'"),
        (7, "A pattern is a string"),
    ],
)
def test_a_bad_pattern_is_explained(log_of, pattern, message):
    with pytest.raises(SourceError, match=message):
        log_of(app=["took 1"]).extract(pattern)


def test_a_result_too_large_to_hold_is_refused(log_of, monkeypatch):
    monkeypatch.setattr(extracting, "MAX_BYTES", 1_000)
    with pytest.raises(SourceError, match="too large to hold"):
        log_of(app=["some words"] * 50).extract("(?P<all>.+)")
