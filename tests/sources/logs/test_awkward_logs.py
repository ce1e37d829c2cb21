"""Logs that a line-by-line reading of the usual formats gets wrong."""

import json
from datetime import datetime

import pytest

from ipyrlm.core.errors import SourceError
from ipyrlm.sources import open_source

ROWS = "SELECT time, level, component, message FROM log"
NOON = datetime(2025, 3, 3, 12)
LOGS = {
    "auditd": (
        "type=USER_LOGIN msg=audit(1741003200.000:71): pid=4 msg='op=login res=failed'",
        (NOON, None, "USER_LOGIN", "pid=4 msg='op=login res=failed'"),
    ),
    "java.util.logging": (
        "Mar 03, 2025 12:00:00 PM shop.Pay charge\nSEVERE: no route\njava.io.IOException: x",
        (NOON, "ERROR", "shop.Pay", "no route"),
    ),
    "dotnet": ("fail: Shop.Pay[0]\n      no route", (None, "ERROR", "Shop.Pay", "no route")),
    "dotnet with times": (
        "2025-03-03 12:00:00 warn: Shop.Db[20] slow",
        (NOON, "WARN", "Shop.Db", "slow"),
    ),
    "microseconds that look like a date": (
        '{"__REALTIME_TIMESTAMP":"1741003200000000","MESSAGE":"up"}',
        (NOON, None, None, "up"),
    ),
    "cisco": ("71: *Mar  3 12:00:00.000: link up", (NOON, None, None, "link up")),
    "slog": ("time=2025-03-03T12:00:00Z level=ERROR+2 msg=down", (NOON, "ERROR", None, "down")),
    "python's NaN": (
        json.dumps({"ts": str(NOON), "loss": float("nan"), "msg": 'loss: NaN, "sadly"'}),
        (NOON, None, None, 'loss: NaN, "sadly"'),
    ),
    "colours inside docker's JSON": (
        json.dumps({"log": "\x1b[31mERROR\x1b[0m: down\n", "stream": "stderr", "time": str(NOON)}),
        (NOON, "ERROR", None, "down"),
    ),
}


@pytest.mark.usefixtures("tiny_blocks")
@pytest.mark.parametrize("name", LOGS)
def test_each_record_is_read_wherever_a_block_ends(log_of, name):
    record, row = LOGS[name]
    assert log_of([record] * 13, year=2025).sql(ROWS).rows() == [row] * 13


@pytest.mark.parametrize(
    "lines",
    [
        ["time,level,message", *[f"{NOON},INFO,up"] * 5],
        [json.dumps({"time": str(NOON), "level": "INFO", "message": "up"})] * 5,
    ],
)
def test_a_banner_above_a_structured_log_makes_no_row(log_of, lines):
    assert log_of(["Nightly export,,", *lines]).sql(ROWS).rows() == [(NOON, "INFO", None, "up")] * 5


def test_files_with_different_offsets_share_the_zone_of_the_first(write, tmp_path, services):
    write(["2025-03-03T12:00:00+01:00 INFO earlier"], "zones/a.log")
    write(["2025-03-03T11:30:00Z INFO later"], "zones/b.log")
    rows = open_source(tmp_path / "zones", services).sql("SELECT time, message FROM log").rows()
    assert rows == [(NOON, "earlier"), (NOON.replace(minute=30), "later")]


def test_the_card_says_each_thing_once(log):
    assert sum("stack trace" in note for note in log._card_().assumptions) == 1


@pytest.mark.parametrize("pattern", ["\n", r"\n", "failed\njava"])
def test_a_newline_in_a_pattern_is_refused_rather_than_never_found(log, pattern):
    with pytest.raises(SourceError, match=r"len\(log\)"):
        log.count(pattern)
