import subprocess
import sys
from functools import cache

import polars as pl
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace

from ipyrlm.sources.logs.formats.detection import detect
from ipyrlm.sources.logs.formats.layout import Hints
from ipyrlm.sources.logs.formats.line_parser import format_of, parse
from sources.logs.formats.shapes import MODIFIED, SHAPES, write

STANDARD = ["time", "level", "component", "message"]
NAMES = ("log4j", "syslog", "rsyslog", "kafka", "glog", "epoch", "docker", "pino", "logfmt", "csv")


@cache
def detected(name):
    lines, _ = write(SHAPES[name])
    return detect(lines, Hints(modified=MODIFIED)), lines


@st.composite
def damaged(draw):
    """A layout, and lines of its log with pieces cut out or written over."""
    layout, lines = detected(draw(st.sampled_from(NAMES)))
    edit = st.tuples(st.integers(0, 45), st.integers(0, 3), st.text('09 :,."\\[{é\0+Z', max_size=3))
    edits = draw(st.lists(edit | st.just((0, 0, "")) | st.just((20, 999, "")), max_size=8))
    return layout, [
        line[:at] + text + line[at + cut :]
        for line, (at, cut, text) in zip(lines, edits, strict=False)
    ]


def rows(layout, lines):
    series = pl.Series(lines, dtype=pl.String)
    found = parse(layout, series, [*STANDARD, *layout.columns()])
    return found.with_columns(starts=format_of(layout, series)).rows()


@given(damaged())
def test_a_line_reads_the_same_in_any_block(log):
    layout, lines = log
    assert rows(layout, lines) == [rows(layout, [line])[0] for line in lines]


def test_shortcuts_change_nothing():
    layout, lines = detected("log4j")
    assert layout.level_windows and layout.time_at == 0
    lines = [*lines, "2024-03-14 10:00:00 DEBUG [a] b: c", "2024-03-14 10:00:00,1 FATAL x", "é"]
    assert rows(layout, lines) == rows(replace(layout, level_windows={}, time_at=None), lines)


def test_a_level_in_the_message_is_not_the_records():
    layout, _ = detected("logback")
    assert layout.usual_level
    lines = [f"2024-03-14 10:00:00.000 [{'t' * n}] WARN  a.B - [x] INFO  y" for n in range(1, 30)]
    assert set(parse(layout, pl.Series(lines), ["level"])["level"]) == {"WARN"}


PARTS = ["2024-03-14 10:00:00", "Mar 14 10:00:00", "1710410293", "INFO", "a=b", "time", '{"a":1}']


@given(
    st.lists(st.lists(st.sampled_from([*PARTS, *' [](){}|\t,;:-"\\é^'])).map("".join), max_size=4)
)
def test_any_text_gets_a_layout_that_reads_it(lines):
    assert len(rows(detect(lines, Hints()), lines)) == len(lines)


def test_only_the_wanted_columns_are_returned():
    layout, lines = detected("pino")
    assert parse(layout, pl.Series(lines), ["pid", "level"]).columns == ["pid", "level"]


def test_a_layout_is_read_without_polars():
    code = (
        "from ipyrlm.sources.logs.formats.layout import Layout\n"
        "import sys; print('polars' in sys.modules)"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "False"
