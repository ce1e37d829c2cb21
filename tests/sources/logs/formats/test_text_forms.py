"""Times and levels as particular programs and locales write them."""

from datetime import datetime

import polars as pl
import pytest

from ipyrlm.sources.logs.formats import time_parser, time_patterns
from ipyrlm.sources.logs.formats.layout import TimeFormat

NO_BREAK, NARROW = "\xa0", "\u202f"


def rows(log, columns):
    return [tuple(row) for row in log.sql(f"SELECT {columns} FROM log ORDER BY line").rows()]


def times(log):
    return [time for (time,) in rows(log, "CAST(time AS VARCHAR)")]


@pytest.mark.parametrize(
    "stamp",
    [
        "juin 17 21:15:00",
        "17 cze 21:15:00",
        "kesä 17 21:15:00",
        "čen 17 21:15:00",
        "Haz 17 21:15:00",
        "mar. 17 juin 2025 21:15:00",
        "Di 17. Jun 21:15:00 CST 2025",
        "Dienstag, 17. Juni 2025 um 21:15:00",
        "terça-feira, 17 de junho de 2025 às 21:15:00",
        "Вт 17 июн 2025 21:15:00",
        "2025. jún. 17. 21:15:00",
        "17. 6. 2025 21:15:00",
        " 6月 17 21:15:00",
        "六月 17, 2025 9:15:00 下午",
        "2025年06月17日 21:15:00",
        "2025年6月17日 星期二 21时15分00秒",
        "2025. 6. 17. 오후 9:15:00",
        "6/17/25 21:15",
        "Jun 17, 2025 9:15 PM",
        f"Jun 17, 2025, 9:15:00{NARROW}PM",
        "6/17/2025 9:15:00 p.m.",
        f"17/6/2025, 9:15:00 p.{NO_BREAK}m.",
        "17 Jun 21:15:00.000",
        "2025-06-17-21.15.00.000000+120",
    ],
)
def test_one_moment_in_many_forms(log_of, stamp):
    log = log_of([f"{stamp} ERROR till closed"] * 3, year=2025)
    assert rows(log, "CAST(time AS VARCHAR), level") == [("2025-06-17 21:15:00", "ERROR")] * 3


def test_months_that_begin_alike(log_of):
    names = {"mars": 3, "août": 8, "déc.": 12, "juin": 6, "juil.": 7, "marras": 11, "čec": 7}
    log = log_of([f"17 {name} 2025 09:15:00 ready" for name in names])
    assert rows(log, "month(time)") == [(month,) for month in names.values()]


@pytest.mark.parametrize("date", ["มิ.ย. 17", "kol 17", "17 Meitheamh 2025", "17/6/2025 idag"])
def test_a_date_that_cannot_be_read_gives_no_time(log_of, date):
    log = log_of([f"{date} 09:15:0{n} ERROR till closed" for n in range(5)])
    assert rows(log, "time, level") == [(None, "ERROR")] * 5
    assert "no known form" in repr(log)


def test_a_numbered_worker_is_no_date(log_of):
    assert None not in times(log_of([f"worker 12 09:15:0{n} ready" for n in range(5)]))


@pytest.mark.parametrize(
    "zone",
    [" GMT+02:00", " GMT+0200", " UTC+2", "UTC+2", " +0200 CEST", " +02", "+02:00[Europe/Paris]"],
)
def test_zones(log_of, zone):
    log = log_of([f"2025-06-17 09:15:00{zone} WARN slow"] * 3, tz="UTC")
    assert set(rows(log, "CAST(time AS VARCHAR), level, component, message")) == {
        ("2025-06-17 07:15:00", "WARN", None, "slow")
    }


def test_shifted_zones_of_one_shape_differ(log_of):
    log = log_of([f"2025-06-17 09:15:00 UTC+{hours} ready" for hours in (1, 2, "5:30")], tz="UTC")
    assert [time[11:16] for time in times(log)] == ["08:15", "07:15", "03:45"]


def test_seconds_may_be_left_out_when_zero(log_of):
    log = log_of([f"2025-06-17T09:{clock} INFO ready" for clock in ("14:59", "15", "15:01")])
    assert [time[14:] for time in times(log)] == ["14:59", "15:00", "15:01"]


@pytest.mark.parametrize("space", [NO_BREAK, NARROW])
@pytest.mark.parametrize(
    "shape",
    [
        "2025-06-17{0}09:15:00 ERROR a",
        "2025-06-17 09:15:00{0}ERROR a",
        "Jun 17{0}09:15:00{0}ERROR a",
        "2025/06/17{0}09:15:00{0}[error] 7#0: a",
    ],
)
def test_a_no_break_space_in_a_few_lines(log_of, shape, space):
    lines = [shape.format(" ")] * 30_000
    lines[17_001] = lines[23_456] = shape.format(space)
    log = log_of(lines, year=2025)
    assert rows(log, "CAST(time AS VARCHAR), level") == [("2025-06-17 09:15:00", "ERROR")] * 30_000


@pytest.mark.parametrize("text", ["/Date(1750151700000)/", "/Date(1750151700000+0200)/"])
def test_dotnet_dates(text):
    [pattern] = [p for p in time_patterns.PATTERNS if time_patterns.match(p, text)]
    found = time_parser.read(TimeFormat(pattern), pl.Series([text]))
    assert found.to_list() == [datetime(2025, 6, 17, 9, 15)]


@pytest.mark.parametrize(
    "prefix",
    [
        "{t}.250 UTC [7] ",
        "{t}.250 UTC [7] {user}",
        "{t} CST [7]: [3-1] user=kim,db=shop ",
        "{t} UTC:10.0.0.8(5432):kim@shop:[7]:",
        "{t} UTC ",
        "[7] {t} UTC {user}",
    ],
)
def test_postgres_remarks_outnumber_its_levels(log_of, prefix):
    words = ["ERROR", "DETAIL", "HINT", "CONTEXT", *["STATEMENT"] * 6, "LOG"] * 3
    lines = [
        prefix.format(t="2025-06-17 09:15:00", user="kim@shop " * (n % 2)) + f"{word}:  ERROR:  a"
        for n, word in enumerate(words)
    ]
    expected = [({"ERROR": "ERROR", "LOG": "INFO"}.get(word), "ERROR:  a") for word in words]
    assert rows(log_of(lines), "level, message") == expected


def test_a_time_at_the_end_leaves_the_line_as_its_message(log_of):
    line = "WARN the till in the shop on the corner was left open at 2025-06-17 09:15:00"
    assert set(rows(log_of([line] * 3), "CAST(time AS VARCHAR), level, message")) == {
        ("2025-06-17 09:15:00", "WARN", line)
    }


@pytest.mark.parametrize(
    "line",
    [
        "h2 2025-06-17T09:15:00.000000Z app/shop/1a 10.0.0.8:41 - -1 -1 -1 503 - 30 91 "
        '"GET /a HTTP/2.0" "curl/8" - - arn "Root=1"',
        "2025-06-17T09:15:00.000000Z shop 10.0.0.8:41 10.0.1.2:80 0.001 0.2 0.001 503 503 0 91 "
        '"GET /a HTTP/1.1" "curl/8" - -',
        "7a9f shop [17/Jun/2025:09:15:00 +0000] 10.0.0.8 - 3E57 REST.GET.OBJECT a "
        '"GET /a HTTP/1.1" 503 SlowDown 91 - 7 - "-" "curl/8" - x',
        "[pid: 4|app: 0|req: 1/1] 10.0.0.8 () {42 vars in 810 bytes} [Tue Jun 17 09:15:00 2025] "
        "GET /a => generated 91 bytes in 4 msecs (HTTP/1.1 503) 2 headers in 71 bytes",
    ],
    ids=["alb", "classic elb", "s3", "uwsgi"],
)
def test_requests(log_of, line):
    assert rows(log_of([line]), "CAST(time AS VARCHAR), client, method, path, status, bytes") == [
        ("2025-06-17 09:15:00", "10.0.0.8", "GET", "/a", 503, 91)
    ]


def test_java_logging_since_java_20(log_of):
    log = log_of([f"Jun 17, 2025 9:15:00{NARROW}PM shop.Till close", "SEVERE: jammed"] * 3)
    assert rows(log, "hour(time), level, message") == [(21, "ERROR", "jammed")] * 3
