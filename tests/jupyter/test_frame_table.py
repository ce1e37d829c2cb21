import re
from base64 import b64decode
from datetime import date, time, timedelta
from decimal import Decimal
from html import unescape

import polars as pl
import pytest
from hypothesis import given, settings
from polars.testing.parametric import dataframes

from ipyrlm import rlm_open
from ipyrlm.jupyter.render.frame_cells import as_polars
from ipyrlm.jupyter.widgets.frame_table import FrameTable
from ipyrlm.sources import provenance
from ipyrlm.sources.row_lines import RowLines
from ipyrlm.sources.time_chart import COLOUR_OF_NONE, LEVEL_COLOURS
from paging import words

LINES = [
    f"2026-03-01 10:{n:02}:00 "
    + (f"INFO api: served {n}" if n < 40 else f"ERROR db: it's {n} down")
    for n in range(60)
]


@pytest.fixture
def log(tmp_path):
    (tmp_path / "app.log").write_text("\n".join(LINES))
    return rlm_open(tmp_path / "app.log")


@pytest.fixture
def recent(monkeypatch):
    results = []
    monkeypatch.setattr(provenance, "listeners", [lambda result: results.insert(0, result)])
    return results


def table_of(frame, *actions, recent=(), opened=()):
    table = FrameTable(frame, RowLines(frame, recent, opened))
    for action in actions:
        table.act(*action)
    return table


def cells(table, live=True):
    found = re.findall(
        r'<td class="is-(?:number|time|level|word|text|long)"[^>]*>(.*?)</td>',
        table.html(live=live),
        re.S,
    )
    return [unescape(re.sub("<[^>]*>", "", cell)).strip() for cell in found]


def gutter(table):
    return [int(n) for n in re.findall(r'"rlm-number">(\d+)', table.html(live=True))]


def sparklines(table):
    """For each row, the bars that each colour fills."""
    pictures = map(b64decode, re.findall(r'base64,([^"]+)', table.html(live=False)))
    paths = (re.findall(r'fill="(#\w+)" d="([^"]+)', svg.decode()) for svg in pictures)
    return [{fill: [int(n) for n in re.findall(r"M(\d+)", d)] for fill, d in own} for own in paths]


def test_paging_searching_and_sorting_work_together():
    frame = pl.DataFrame({"n": [None, *range(1, 100)]})
    assert cells(table_of(frame, ("turn", "on")))[0] == "15"
    assert cells(table_of(frame, ("turn", "last"), ("turn", "on")))[-1] == "99"
    sort, search = ("sort", "0"), ("search", "7")
    assert cells(table_of(frame, sort, search))[:3] == ["97", "87", "79"]
    assert cells(table_of(frame, sort, sort))[:2] == ["1", "2"]
    assert cells(table_of(frame, sort, sort, sort))[:2] == ["null", "1"]
    assert "No row holds" in table_of(frame, ("search", "(")).html(live=True)


def test_levels_sort_by_how_bad_they_are():
    frame = pl.DataFrame({"level": ["WARN", "INFO", "FATAL", "ERROR"]})
    assert cells(table_of(frame, ("sort", "0"))) == ["FATAL", "ERROR", "WARN", "INFO"]


def test_values_read_as_people_write_them():
    far = pl.Series([253_402_300_800_000_000]).cast(pl.Datetime("us"))
    values = [
        2 / 3,
        1.5e-9,
        2**62,
        Decimal("1.10"),
        date(2026, 3, 1),
        time(9, 5),
        timedelta(hours=25),
    ]
    frame = pl.DataFrame({str(n): [value] for n, value in enumerate(values)})
    frame = frame.with_columns(far=far, nested=pl.Series([{"on": [date(2026, 3, 1)]}]))
    assert cells(table_of(frame)) == [
        *("0.666667", "1.5e-09", "4611686018427387904", "1.10", "2026-03-01", "09:05:00", "1d 1h"),
        *("+10000-01-01 00:00:00", "{'on': ['2026-03-01']}"),
    ]


@pytest.mark.slow
@settings(max_examples=150, derandomize=True, deadline=None)
@given(dataframes(min_cols=1, max_cols=3, max_size=4))
def test_a_frame_of_any_types_is_shown_sorted_and_searched(frame):
    table = table_of(frame)
    shown = cells(table)
    assert len(shown) == frame.height * frame.width and shown == cells(table, live=False)
    for column in re.findall(r'"sort" data-value="(\d+)', table.html(live=True)):
        table.act("sort", column)
        assert sorted(cells(table)) == sorted(shown)
    table.act("search", "1")
    assert set(cells(table)) <= set(shown)


def test_markup_in_names_and_values_stays_text():
    odd = '"><script>x</script>'
    frame = pl.DataFrame({odd: [odd], "template": [odd], "example": [odd]})
    table = table_of(frame, ("search", odd))
    for live in (True, False):
        html = table.html(live=live)
        assert "<script" not in html and words(html).count(odd) == 4


def test_a_long_value_is_whole_once_its_row_is_open():
    frame = pl.DataFrame({"text": ["x" * 5_000]})
    assert cells(table_of(frame)) == ["x" * 400 + "… (5,000 characters)"]
    assert cells(table_of(frame, ("open", "0"))) == ["x" * 5_000]


def test_the_saved_table_is_bounded_and_has_no_controls():
    frame = pl.DataFrame({"n": range(100_000)})
    table = table_of(frame, ("sort", "0"))
    frame[0, "n"] = -1
    assert cells(table, live=False) == [str(n) for n in range(200)]
    assert "The first 200 of 100,000" in (html := table.html(live=False))
    assert "<button" not in html and "<input" not in html
    wide = pl.DataFrame({str(n): ["x" * 500] * 10 for n in range(120)})
    html = table_of(wide).html(live=False)
    assert len(html) < 120_000 and "the first 100 of 120 columns" in html


@pytest.mark.slow
def test_a_template_has_a_sparkline_and_opens_on_its_records(log, recent):
    assert sparklines(table_of(log.templates())) == [
        {LEVEL_COLOURS["INFO"]: list(range(20))},
        {LEVEL_COLOURS["ERROR"]: list(range(20, 30))},
    ]
    counted = log.sql("SELECT template, count(*) AS n FROM log GROUP BY 1 ORDER BY n")
    for frame in (log.templates().reverse(), counted):
        table = table_of(frame, ("open", "0"), recent=recent)
        assert gutter(table) == list(range(41, 56))
    table.act("lines turn", "last")
    assert gutter(table)[-1] == 60
    some = log.sql("SELECT template, count(*) FROM log WHERE line % 2 = 0 GROUP BY 1")
    assert sparklines(table_of(some)) == []


@pytest.mark.slow
def test_a_diff_opens_a_new_template_in_the_window_and_a_gone_one_in_the_baseline(log, recent):
    changes = log[45:].by_time().diff(log[10:20]).filter(pl.col("change").is_in(["new", "gone"]))
    new, gone = sparklines(table_of(changes, recent=recent))
    assert (list(new), list(gone)) == ([LEVEL_COLOURS["ERROR"]], [COLOUR_OF_NONE])
    assert gutter(table_of(changes, ("open", "0"), recent=recent)) == list(range(46, 61))
    assert gutter(table_of(changes, ("open", "1"), recent=recent)) == list(range(11, 21))


@pytest.mark.slow
def test_a_diffs_row_about_a_field_opens_on_its_line(tmp_path):
    line = '{{"time": "2026-03-01T10:{:02}:{:02}", "msg": "served", "status": {}}}\n'.format
    text = "".join(line(*divmod(n, 60), 200 if n < 300 else 502) for n in range(600))
    (tmp_path / "web.log").write_text(text)
    log = rlm_open(tmp_path / "web.log")
    changes = log[300:].diff(log[:300])
    html = table_of(changes, ("open", "0")).html(live=True)
    assert changes["change"][0] == "field" and "<img" not in html
    assert f'aria-current="true"><td class="rlm-number">{changes["line"][0]}<' in html


@pytest.mark.slow
def test_a_row_opens_among_the_lines_that_its_view_left_out(log):
    table = table_of(log.grep("ERROR").sql("SELECT file, line FROM log ORDER BY 2"), ("open", "0"))
    assert gutter(table) == list(range(38, 53))
    assert re.search(r'aria-current="true"><td class="rlm-number">41<', table.html(live=True))


@pytest.mark.slow
def test_a_row_is_never_opened_in_the_wrong_source(log, tmp_path):
    (tmp_path / "other").mkdir()
    (tmp_path / "other" / "app.log").write_text("other\n")
    (tmp_path / "other" / "t.csv").write_text("a\n1\n2\n")
    opened = [log, rlm_open(tmp_path / "other" / "app.log")]
    opened += [rlm_open(tmp_path / "other" / "t.csv", kind="table")]
    rows = pl.DataFrame({"file": ["app.log", "app.log", "t.csv", "none"], "line": [1, 99, 2, 1]})

    def opening(row, *sources):
        return words(table_of(rows, ("open", str(row)), opened=sources).html(live=True))

    assert "Several sources have a file called app.log" in opening(0, *opened)
    assert "app.log has no line 99" in opening(1, *opened)
    assert '2{"a":2}' in opening(2, *opened)
    assert "1other" in opening(0, rlm_open(tmp_path / "other", kind="repo"))
    assert "Open row 4" not in table_of(rows, opened=opened).html(live=True)


@pytest.mark.slow
def test_templates_are_still_shown_once_their_log_is_gone(log, tmp_path):
    templates = log.templates()
    (tmp_path / "app.log").unlink()
    html = table_of(templates, ("open", "0")).html(live=True)
    assert "served" in html and re.search(r'rlm-problem">[^<]*app\.log', html)


@pytest.mark.slow
def test_a_pandas_frame_keeps_its_index_and_its_mixed_columns():
    import pandas as pd

    frame = pd.DataFrame([[1, "x"], [None, 2]], ["p", "q"], ["a", "a"])
    assert as_polars(frame).rows(named=True) == [
        {"index": "p", "a": 1.0, "a_1": "x"},
        {"index": "q", "a": None, "a_1": "2"},
    ]
