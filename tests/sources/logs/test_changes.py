import json
import random
from datetime import datetime, timedelta

import polars as pl
import pytest

from ipyrlm.core.errors import SourceError
from ipyrlm.sources.logs.changes import sample

START = datetime(2026, 3, 14, 9)
RECORDS = 1500
ONSET = 900
STRONG = 10


def at(second):
    return START + timedelta(seconds=second)


def requests(incident=lambda record, chance: None, until=RECORDS):
    """A request each second. `incident` edits those from `ONSET` on, and may drop one."""
    chance = random.Random(1)
    for second in range(RECORDS):
        record = {
            "time": at(second).isoformat(),
            "level": "INFO",
            "message": "cache warmed" if second % 10 == 0 else "request served",
            "route": chance.choice(["/cart", "/checkout", "/search", "/login"]),
            "upstream": chance.choice("abc"),
            "status": 200,
            "ms": round(chance.lognormvariate(4, 0.4)),
            "offset": 1000 + 7 * second,
        }
        if ONSET <= second < until:
            record = incident(record, chance) or record
        if record["message"]:
            yield json.dumps(record)


def checkouts_fail(record, _):
    return record | {"status": 502} if record["route"] == "/checkout" else None


def one_upstream_slows(record, _):
    return record | {"ms": record["ms"] * 5} if record["upstream"] == "b" else None


def all_slow(record, _):
    return record | {"ms": record["ms"] * 3}


def pool_runs_out(record, chance):
    if chance.random() < 0.2:
        return record | {"level": "ERROR", "message": "no connection is left in the pool"}
    return None


def warming_stops(record, _):
    return record | {"message": ""} if record["message"] == "cache warmed" else None


@pytest.mark.slow
@pytest.mark.parametrize(
    ("incident", "what", "shown"),
    [
        (checkouts_fail, "status = 502 is new where route = /checkout (% of records", "502"),
        (one_upstream_slows, "ms rose where upstream = b (median", '"b"'),
        (all_slow, "ms rose (median", '"ms": 237'),
        (pool_runs_out, '"no connection is left in the pool" is new (records a minute', "pool"),
        (warming_stops, '"cache warmed" is gone (records a minute', "warmed"),
    ],
)
def test_an_incident_is_one_strong_row_with_its_onset_and_a_line(log_of, incident, what, shown):
    log = log_of(list(requests(incident)))
    changes = log.changes()
    assert changes.columns == ["time", "what", "before", "after", "score", "file", "line"]
    strong = changes.filter(pl.col("score") >= STRONG)
    ((said, before, after),) = strong.select("what", "before", "after").rows()
    assert said == f"{what}: {before:g} to {after:g})"
    assert abs(strong["time"][0] - at(ONSET)) <= timedelta(seconds=20)
    assert shown in log.lines(strong)[0]


def test_an_incident_that_passes_has_its_end_and_the_figures_within_its_slice(log_of):
    log = log_of(list(requests(checkouts_fail, until=1100)))
    row = log.changes().row(0, named=True)
    last = log.sql("SELECT max(time) FROM log WHERE status = 502").item()
    assert row["what"].startswith(f"status = 502 is new where route = /checkout, until {last:%T}")
    assert (row["before"], row["after"]) == (0, 100)


def test_a_steady_log_with_a_counter_has_nothing_strong(log_of):
    assert not (log_of(list(requests())).changes()["score"] >= STRONG).any()


@pytest.mark.slow
def test_a_number_in_a_message_is_followed_across_its_units(log_of):
    took = [f"{40 + n % 21}ms" if n < ONSET else f"1.{n % 3}s" for n in range(RECORDS)]
    log = log_of([f"{at(n)} INFO db: query took {each}" for n, each in enumerate(took)])
    assert log.changes().select("time", "what", "before", "after").row(0) == (
        at(ONSET),
        '"query took «number»" rose (median in ms: 50 to 1,100)',
        50,
        1100,
    )


@pytest.mark.slow
def test_a_change_in_the_number_of_all_records_is_found(log_of):
    seconds = [*range(0, 600, 1), *range(600, 1200, 10)]
    row = log_of([f"{at(n)} INFO web: served" for n in seconds]).changes().row(0, named=True)
    assert row["what"].startswith("The number of all records fell (records a minute: ")
    assert abs(row["time"] - at(600)) <= timedelta(seconds=15)
    assert (row["before"], row["after"]) == pytest.approx((60, 6), rel=0.05)


@pytest.mark.slow
def test_a_large_log_is_sampled_and_says_so_but_keeps_its_rare_messages(
    log_of, monkeypatch, capsys
):
    monkeypatch.setattr(sample, "MAX_RECORDS", 900)
    lines = list(requests(pool_runs_out))
    row = log_of(lines).changes().row(0, named=True)
    failures = [number for number, line in enumerate(lines, 1) if "pool" in line]
    assert row["line"] == failures[0]
    assert row["after"] == pytest.approx(len(failures) / 10, rel=0.03)
    assert "The figures of changes() are estimates" in capsys.readouterr().err


@pytest.mark.slow
def test_records_out_of_order_and_a_wild_time_do_not_move_the_onset(log_of, capsys):
    lines = list(requests(checkouts_fail))
    expected = log_of(lines).changes().select("time", "what").row(0)
    random.Random(2).shuffle(lines)
    wild = json.dumps(json.loads(lines[0]) | {"time": "1970-01-01T00:00:00"})
    assert log_of([*lines, wild], "b.log").changes().select("time", "what").row(0) == expected
    assert "left out 1 record" in capsys.readouterr().err


@pytest.mark.slow
def test_a_long_silence_does_not_crowd_the_rest_into_one_bucket(log_of):
    old = [line.replace("2026-03", "2025-03") for line in list(requests())[:200]]
    changes = log_of([*old, *requests(checkouts_fail)]).changes()
    assert changes["what"][0].startswith("status = 502 is new where route = /checkout")


@pytest.mark.parametrize("records", [0, 1, 12])
def test_too_few_records_give_no_rows_and_say_why(log, records, capsys):
    changes = log[:records].changes()
    assert changes.shape == (0, 7)
    assert "too few records" in capsys.readouterr().err


def test_a_log_with_no_times_is_told_to_use_diff(log_of):
    with pytest.raises(SourceError, match=r"needs times.*diff"):
        log_of(["INFO served"] * 50).changes()


def test_diff_has_a_row_for_a_field(log_of):
    lines = list(requests(checkouts_fail))[ONSET - 100 : ONSET + 100]
    log, checkouts = log_of(lines), sum("502," in line for line in lines)
    (row,) = log[100:].diff(log[:100]).rows(named=True)
    assert row["template"] == "status = 502 is new where route = /checkout (% of records: 0 to 100)"
    assert (row["change"], row["count"], row["baseline_count"]) == ("field", checkouts, 0)
    assert row["example"] == lines[row["line"] - 1]
    assert '"status": 502' in row["example"]


@pytest.mark.slow
def test_diff_has_a_row_for_a_number_and_none_for_a_counter(log_of):
    lines = list(requests(one_upstream_slows))
    now, before = log_of(lines[ONSET:], "now.log"), log_of(lines[:ONSET], "before.log")
    (row,) = now.diff(before).rows(named=True)
    assert row["template"].startswith("ms rose where upstream = b (median: ")
    assert (row["change"], row["file"]) == ("number", "now.log")
    assert row["ratio"] == pytest.approx(5, rel=0.15)
    assert before.diff(now)["template"][0].startswith("ms fell where upstream = b")
