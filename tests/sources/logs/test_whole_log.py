"""What one sample or one file would get wrong is settled by all of the log."""

import gzip
import json
import os
import re
from datetime import UTC, datetime, timedelta

import pytest

from ipyrlm.core.errors import SourceError
from ipyrlm.sources import open_source
from ipyrlm.sources.logs.io import families, sampling

NOON = datetime(2025, 3, 3, 12)


@pytest.fixture
def small_samples(monkeypatch):
    """A compressed file's sample is then its first few lines."""
    monkeypatch.setattr(sampling, "SMALL_BYTES", 2000)


def packed(lines):
    return gzip.compress("".join(f"{line}\n" for line in lines).encode())


def event(n, **more):
    return json.dumps({"ts": str(NOON + timedelta(seconds=n)), "level": "info", "msg": "hi"} | more)


def written_on(path, *day):
    os.utime(path, (datetime(*day, tzinfo=UTC).timestamp(),) * 2)


@pytest.mark.usefixtures("small_samples")
def test_a_key_that_comes_late_is_a_column_in_every_file(write, tmp_path, services):
    write(
        packed(event(n, **{"error_code": "E42"} if n >= 200 else {}) for n in range(300)),
        "app.log.1.gz",
    )
    write([event(n, error_code="E42") for n in range(300, 310)], "app.log")
    query = "SELECT count(*) FROM log WHERE error_code = 'E42'"
    assert open_source(f"{tmp_path}/app.log*", services).sql(query).item() == 110
    older = open_source(tmp_path / "app.log.1.gz", services)
    assert "error_code" not in repr(older)
    assert older.sql(query).item() == len(older.where("error_code = 'E42'")) == 100
    assert older.sql("SELECT * FROM log")["error_code"].count() == 100
    assert len(older.extract(r"E(?P<n>\d+)", column="error_code")) == 100
    with pytest.raises(SourceError, match="eror_code"):
        older.sql("SELECT eror_code FROM log")


@pytest.mark.usefixtures("small_samples")
def test_late_keys_fill_the_standard_columns(log_of):
    later = [json.dumps({"time": 1741003200, "severity": "ERROR", "message": "down"})] * 3
    log = log_of(packed([*map(event, range(200)), *later]), "app.log.gz")
    rows = log.sql("SELECT time, level, message FROM log WHERE line > 200").rows()
    assert rows == [(NOON, "ERROR", "down")] * 3


@pytest.mark.usefixtures("small_samples")
def test_a_second_format_that_comes_late_is_read(log_of, shop):
    log = log_of(packed([*shop, event(0, level="error", status=502)]), "app.log.gz")
    assert log.sql("SELECT count(*) FROM log WHERE level = 'ERROR'").item() == 13
    assert log.sql("SELECT sum(status) FROM log").item() == 502


def test_whole_numbers_and_decimals_in_different_files_are_numbers(write, services):
    files = [write([event(n, took=took)], f"{n}.log") for n, took in enumerate([4, 0.5])]
    assert open_source(files, services).sql("SELECT sum(took) FROM log").item() == 4.5


@pytest.mark.usefixtures("small_samples")
@pytest.mark.parametrize(
    ("late", "kind", "said"),
    [
        (["N/A"], "BIGINT", "took is null for 1 value such as 'N/A'"),
        (["timeout"], "BIGINT", "took is null for 1 value such as 'timeout'"),
        (["timeout"] * 30, "VARCHAR", "took is text because of 30 values such as 'timeout'"),
    ],
)
def test_a_value_that_does_not_fit_widens_its_column_or_is_reported(
    log_of, capsys, late, kind, said
):
    log = log_of(packed(event(0, took=took) for took in [*range(300), *late]), "app.log.gz")
    for _ in ("computed", "from the cache"):
        assert log.sql("SELECT DISTINCT typeof(took) FROM log").item() == kind
        assert said in capsys.readouterr().err
    assert log.sql("SELECT count(*) FROM log").item() == 300 + len(late)
    assert capsys.readouterr().err == ""


def test_keys_named_like_our_own_or_duckdbs_are_fields(write, services):
    more = {"file_index": 9, "filename": "x", "hash": 1, "_part": 5}
    log = open_source([write([event(n, **more)], f"{n}.log") for n in range(2)], services)
    rows = log.sql("SELECT file, file_index, filename, hash, part, template FROM log").rows()
    assert rows == [(f"{n}.log", 9, "x", 1, 5, "hi") for n in range(2)]


def test_daily_files_share_one_order_of_day_and_month(write, tmp_path, services, capsys):
    for day in range(1, 32):
        write([f"{day:02}/03/2025 {hour:02}:00:00 INFO up" for hour in range(24)], f"d/{day}.log")
    log = open_source(tmp_path / "d", services)
    assert log.sql("SELECT month(time), count(*) FROM log GROUP BY 1").rows() == [(3, 744)]
    assert capsys.readouterr().err == ""


def test_another_format_can_show_the_order_of_day_and_month(write, services):
    files = [
        write(["04/03/2025 10:00:00 INFO up"], "web.log"),
        write(["time,level", "25/03/2025 10:00,INFO"], "db.csv"),
    ]
    assert open_source(files, services).sql("SELECT DISTINCT month(time) FROM log").item() == 3


@pytest.mark.usefixtures("small_samples")
def test_a_date_past_the_sample_settles_the_order_for_a_view_too(log_of):
    days = ["04"] * 300 + ["13"]
    log = log_of(packed(f"{day}/03/2025 10:00:00 INFO up" for day in days), "app.log.gz")
    assert log.head(1).sql("SELECT time FROM log").item() == datetime(2025, 3, 4, 10)


def test_dayfirst_settles_what_the_dates_leave_open(log_of, capsys, hand_over):
    lines, query = ["04/03/2025 10:00:00 INFO up"], "SELECT month(time) FROM log"
    assert log_of(lines).sql(query).item() == 4
    assert "Pass dayfirst=" in capsys.readouterr().err
    log = log_of(lines, dayfirst=True)
    assert log.sql(query).item() == hand_over(log).sql(query).item() == 3
    assert (log._anchor_().options, capsys.readouterr().err) == ({"dayfirst": True}, "")
    with pytest.raises(SourceError, match="dayfirst=False makes dates such as 25/03 impossible"):
        log_of(["25/03/2025 10:00:00 INFO up"], dayfirst=False)


@pytest.mark.parametrize("options", [{"year": 2024}, {}])
def test_rotated_files_pass_the_new_year_together(write, tmp_path, services, options):
    for name, day in [("syslog.2", "Dec 20"), ("syslog.1", "Jan  3"), ("syslog", "Jan 10")]:
        written_on(write([f"{day} 10:00:00 box cron[1]: up"], f"d/{name}"), 2025, 12, 25)
    rows = open_source(tmp_path / "d", services, **options).sql("SELECT file, year(time) FROM log")
    assert rows.rows() == [("syslog.2", 2024), ("syslog.1", 2025), ("syslog", 2025)]


def test_an_archive_of_several_years_keeps_them_apart(write, tmp_path, services):
    for year in (2022, 2023, 2024):
        written_on(
            write(["Mar  3 10:00:00 box cron[1]: up"], f"d/syslog.{2025 - year}"), year, 3, 4
        )
    years = open_source(tmp_path / "d", services).sql("SELECT year(time) FROM log")
    assert years.to_series().to_list() == [2022, 2023, 2024]


def test_times_with_no_date_pass_midnight_in_views_and_across_files(write, tmp_path, services):
    clocks = {
        "app.log.1": ["22:00:00", "00:00:01", "23:59:59", "09:00:00", "23:00:00"],
        "app.log": ["01:00:00"],
    }
    for name, times in clocks.items():
        written_on(write([f"{time} INFO at {time}" for time in times], f"d/{name}"), 2025, 3, 10)
    log = open_source(tmp_path / "d", services)
    days = log.sql("SELECT day(time) FROM log").to_series().to_list()
    assert days == [8, 9, 8, 9, 9, 10]
    assert log.grep("09:00").sql("SELECT day(time) FROM log").item() == 9


@pytest.mark.parametrize("offset", ["+01:00", "-03:30"])
@pytest.mark.parametrize(
    "instant",
    [
        "TIMESTAMPTZ '2026-03-14 11:00:00+00'",
        "'2026-03-14T11:00:00Z'",
        "'2026-03-14T13:00+02:00'",
        "TIMESTAMP '2026-03-14 11:00:00Z'",
        "'2026-03-14T11:00:00Z'::TIMESTAMP",
        "CAST('2026-03-14T11:00:00Z' AS TIMESTAMP)",
        "('2026-03-14T11:00:00Z')::TIMESTAMP",
        "'2026-03-14 07:00:00 America/New_York'",
        "to_timestamp(1773486000)",
    ],
)
def test_an_instant_in_sql_is_compared_as_one(log_of, offset, instant):
    zone = datetime.fromisoformat(f"2026-01-01T00:00{offset}").tzinfo
    times = [datetime(2026, 3, 14, hour, tzinfo=UTC).astimezone(zone) for hour in range(24)]
    log = log_of([f"{time.isoformat()} INFO é" for time in times])
    first = log.sql(f"SELECT min(time) FROM log WHERE message = 'é' AND time >= {instant}").item()
    assert first == times[11].replace(tzinfo=None)
    assert len(log.where(f"time >= {instant}")) == len(log.between("2026-03-14T11:00Z")) == 13


def test_a_time_that_is_compared_as_text_stays_text(log_of):
    log = log_of([event(0, ts="2026-03-14T12:00:00+01:00", due="2026-03-14T11:00:00Z")])
    assert len(log.where("due = '2026-03-14T11:00:00Z' AND time = '2026-03-14T11:00:00Z'")) == 1


def test_logs_in_two_zones_join_by_their_instants(log_of, capsys):
    paris = log_of(["2026-03-14T12:00:00+01:00 INFO a"], "paris.log")
    london = log_of(["2026-03-14T11:00:00Z INFO b"], "london.log")
    frames = [log.sql("SELECT time::TIMESTAMPTZ AS at FROM log") for log in (paris, london)]
    assert len(frames[0].join(frames[1], on="at")) == 1
    assert [log.sql("SELECT time FROM log").item().hour for log in (paris, london)] == [12, 11]
    assert "select time::TIMESTAMPTZ" in capsys.readouterr().err


def test_an_instant_beside_times_with_no_zone_is_a_doubt(log, capsys):
    log.where("time >= '2025-03-03T10:00:00Z'")
    assert "Open it with tz=" in capsys.readouterr().err


def test_like_names_do_not_give_unlike_files_one_format(write, tmp_path, services):
    write([f"{NOON} INFO sold {n}" for n in range(20)], "d/app1.log")
    write([f"{NOON} WARN [main] shop.Pay: slow {n}" for n in range(20)], "d/app2.log")
    write([f"{NOON} [main] ERROR lost {n}" for n in range(20)], "d/app3.log")
    write(["time,level,n", f"{NOON},INFO,1"], "d/rows1.csv")
    write(["time,n,level", f"{NOON},2,INFO"], "d/rows2.csv")
    log = open_source(tmp_path / "d", services)
    firsts = log.sql("SELECT level, message FROM log WHERE line = 1 ORDER BY file").rows()
    assert firsts == [("INFO", "sold 0"), ("WARN", "slow 0"), ("ERROR", "lost 0")]
    assert log.sql("SELECT sum(n) FROM log").item() == 3


def test_a_component_called_main_does_not_hide_a_files_components(write, tmp_path, services):
    usual = [f"{NOON} INFO [{name}] served {n}" for n in range(20) for name in ("rpc", "mesh")]
    write([f"{NOON} INFO [main] ready", *usual], "d/gateway.log")
    write(usual, "d/pricing.log")
    log = open_source(tmp_path / "d", services)
    assert len(log.where("component = 'rpc'")) == 40


def test_the_format_of_like_files_is_detected_once(write, tmp_path, services, monkeypatch, shop):
    detect, calls = families.detect, []
    monkeypatch.setattr(families, "detect", lambda *given: calls.append(1) or detect(*given))
    for n in range(40):
        write(shop[3 * n : 3 * n + 3] * 4, f"d/pod-{n}.log")
    assert (
        open_source(tmp_path / "d", services).sql("SELECT count(DISTINCT time) FROM log").item()
        == 100
    )
    assert len(calls) == 1


def test_a_link_to_a_file_does_not_count_it_twice(write, tmp_path, services, shop):
    (tmp_path / "d").mkdir()
    (tmp_path / "d/current.log").symlink_to(write(shop, "d/monday.log"))
    files = open_source(tmp_path / "d", services).sql("SELECT file, count(*) FROM log GROUP BY 1")
    assert files.rows() == [("monday.log", 120)]


def test_a_trace_that_a_rotation_cuts_stays_whole_in_a_view(
    write, tmp_path, services, shop, hand_over
):
    write(shop[:11], "d/app.log.1")
    write(shop[11:], "d/app.log")
    errors = open_source(tmp_path / "d", services).where("level = 'ERROR'")
    for view in (errors, hand_over(errors)):
        assert view.sql("SELECT count(*) FROM log WHERE text LIKE '%failed%Pay.java%'").item() == 12


def test_two_clocks_that_write_by_turns_do_not_make_days(log_of):
    log = log_of(["14:00:00 INFO here", "09:00:00 INFO there"] * 20)
    assert log.sql("SELECT count(DISTINCT time::DATE) FROM log").item() == 1


def test_a_long_preamble_in_a_large_file_costs_no_record(log_of, shop):
    log = log_of([*["setting = " + "x" * 60] * 1200, *shop * 300])
    assert log.sql("SELECT count(*), min(line) FROM log").row(0) == (120 * 300, 1201)


def test_many_small_files_are_searched_as_each_would_be(write, tmp_path, services, shop):
    for n in range(12):
        write(shop[12 * n : 12 * n + 12], f"d/{n}.log")
    log = open_source(tmp_path / "d", services)
    for view, lines in ((log, shop), (log[::2], shop[::2])):
        for pattern in ("charge 9", r"\d ms$", "^", "nowhere"):
            assert list(view.grep(pattern)) == [line for line in lines if re.search(pattern, line)]
