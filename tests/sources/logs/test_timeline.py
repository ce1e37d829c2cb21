from datetime import datetime, timedelta

import polars as pl
import pytest

from ipyrlm.core.errors import SourceError
from ipyrlm.sources.logs.analysis import timeline
from ipyrlm.sources.time_chart import COLOURS, LEVEL_COLOURS, OTHERS, TimeChart

NOON, MINUTE = datetime(2026, 3, 14, 12), timedelta(minutes=1)
REQUESTS = [
    f'{{"time": "2026-03-14T12:0{minute}:00", "msg": "served", "status": {status}}}'
    for minute, status in [(0, 200), (0, 200), (0, 502), (2, 502), (2, 404), (2, 502)]
]


def counted(frame, by):
    return frame.select(pl.col("time").dt.minute(), by, "count", "line").rows()


@pytest.mark.slow
def test_a_timeline_is_split_by_any_column(log_of):
    log = log_of(REQUESTS)
    counts = log.timeline("1m", by="Status", draw=False)
    assert counts.columns == ["time", "status", "count", "file", "line"]
    assert counted(counts, "status") == [
        (0, 200, 2, 1),
        (0, 502, 1, 3),
        (2, 404, 1, 5),
        (2, 502, 2, 4),
    ]
    assert log.timeline(by="file", draw=False).columns == ["time", "file", "count", "line"]
    with pytest.raises(SourceError, match=r"no column 'code'\. The columns are .*status"):
        log.timeline(by="code")


def test_the_rarest_of_many_values_are_counted_together(log_of, monkeypatch, capsys):
    monkeypatch.setattr(timeline, "MAX_VALUES", 2)
    counts = log_of(REQUESTS).timeline("1m", by="status", draw=False)
    assert counted(counts, "status")[2:] == [(2, OTHERS, 1, 5), (2, "502", 2, 4)]
    assert "status has over 2 values" in capsys.readouterr().err


def test_levels_keep_their_colours_and_the_worst_is_on_the_axis():
    rows = [(NOON, "INFO", 9), (NOON, None, 1), (NOON + 2 * MINUTE, "ERROR", 2)]
    error, info, unnamed = TimeChart.of("level", MINUTE, rows).series
    assert error == ("ERROR", LEVEL_COLOURS["ERROR"], [0, 0, 2])
    assert info == ("INFO", LEVEL_COLOURS["INFO"], [9, 0, 0])
    assert (unnamed.name, unnamed.counts) == ("no level", [1, 0, 0])


def test_a_chart_loses_no_count_when_it_has_too_many_values():
    rows = [(NOON + n * MINUTE, f"host{n}", n + 1) for n in range(11)]
    chart = TimeChart.of("host", MINUTE, rows)
    assert chart.totals == list(range(1, 12))
    assert [each.name for each in chart.series[:: len(COLOURS)]] == ["host10", OTHERS]


def test_a_status_is_coloured_as_its_level_and_the_worst_is_on_the_axis():
    rows = [(NOON, 200, 900), (NOON, 304, 50), (NOON, 404, 9), (NOON, 502, 3), (NOON, 500, 1)]
    colours = {each.name: each.colour for each in TimeChart.of("status", MINUTE, rows).series}
    assert list(colours) == ["502", "500", "404", "200", "304"]
    assert [colours[name] for name in ("502", "404", "200")] == [
        LEVEL_COLOURS[level] for level in ("ERROR", "WARN", "INFO")
    ]
    assert len(set(colours.values())) == len(rows)
    assert TimeChart.of("port", MINUTE, rows).series[0].name == "200"
