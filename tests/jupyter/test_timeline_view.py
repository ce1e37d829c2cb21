from datetime import datetime, timedelta

import pytest

from driving import LOG
from ipyrlm import rlm_open
from ipyrlm.core.errors import UsageError
from ipyrlm.jupyter.widgets.timeline import Timeline
from ipyrlm.sources.time_chart import TimeChart
from paging import words

START, SECOND = datetime(2026, 3, 1, 10), timedelta(seconds=1)
CHART = TimeChart.of("host", SECOND, [(START + n * SECOND, f"<b>{n % 2}", n) for n in range(1, 6)])
RANGE = '.between("2026-03-01 10:00:02", "2026-03-01 10:00:04")'


@pytest.fixture
def log(tmp_path):
    (tmp_path / "app.log").write_text(LOG)
    return rlm_open(tmp_path / "app.log")


def dragged(view, cell, **named):
    timeline = Timeline(CHART, view, cell, lambda: named)
    timeline.act("choose", "1 2")
    return words(timeline.html(live=True))


def test_a_drag_names_the_log_as_the_user_would(log):
    view = log[1:]
    assert f"5 records: errors{RANGE}" in dragged(view, "", log=log, errors=view)
    assert f": log[1:]{RANGE}" in dragged(view, "n = log[1:].timeline(by='host')", log=log)
    assert f": log{RANGE}" in dragged(view, "for n in (1, 2): log[n:].timeline()", log=log)
    with pytest.raises(UsageError, match="No variable holds this log"):
        dragged(view, "gone.timeline()")


def test_a_hidden_value_leaves_the_scale_and_is_back_in_the_saved_chart(log):
    timeline = Timeline(CHART, log, "", dict)
    timeline.act("toggle", "0")
    assert "From 0 to 4 " in words(timeline.html(live=True))
    saved = words(timeline.html(live=False))
    assert "From 0 to 6 " in saved and saved.endswith("■ <b>1 9 ■ <b>0 6")
