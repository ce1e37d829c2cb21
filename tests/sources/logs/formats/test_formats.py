import os
from datetime import datetime

import polars as pl
import pytest

from ipyrlm.core.errors import SourceError
from ipyrlm.sources import open_source
from sources.logs.formats.shapes import MODIFIED, SHAPES, write

STANDARD = ["time", "level", "component", "message"]
TRACE = [
    "java.io.IOException: ERROR at 2020-01-01 00:00:00",
    "\tat shop.cart.Basket.add(Basket.java:7)",
    "",
    "Caused by: java.net.SocketException: reset",
]


@pytest.fixture
def records(write_log, services):
    """The layout of some lines, and their rows."""

    def records(lines, **options):
        log = open_source(write_log(lines), services, **options)
        layout = log._parts[0].file.reading.layout
        names = ", ".join(f'"{name}"' for name in [*STANDARD, *layout.columns()])
        return layout, log.sql(f"SELECT {names} FROM log")

    return records


@pytest.fixture
def write_log(tmp_path):
    def write_log(lines):
        (path := tmp_path / "app.log").write_text("".join(f"{line}\n" for line in lines))
        os.utime(path, (MODIFIED.timestamp(),) * 2)
        return path

    return write_log


@pytest.mark.parametrize("name", SHAPES)
def test_each_shape_gives_its_rows(records, name):
    lines, rows = write(SHAPES[name])
    assert records(lines)[1].select(STANDARD).to_dicts() == rows


@pytest.mark.parametrize(
    "name", ["log4j", "syslog", "glog", "python basic", "cassandra", "logfmt", "csv", "openstack"]
)
def test_banners_and_stack_traces_begin_no_record(records, name):
    lines, rows = write(SHAPES[name])
    noisy = ["Shop server, nightly build", ""]
    for index, line in enumerate(lines):
        noisy += [line, *(TRACE if index % 5 == 4 else [])]
    _, found = records(noisy)
    assert found.select(STANDARD).to_dicts() == rows


@pytest.mark.parametrize("name", ["log4j", "glog", "python basic", "cassandra"])
def test_traces_may_far_outnumber_records(records, name):
    lines, rows = write(SHAPES[name], 20)
    noisy = [text for line in lines for text in (line, *TRACE[2:] * 5, *[TRACE[1]] * 40)]
    assert records(noisy)[1].select(STANDARD).to_dicts() == rows


def test_a_container_keeps_a_trace_with_its_record(records):
    inner = [*write(SHAPES["log4j"], 10)[0], *TRACE]
    _, found = records([f"2024-03-14T10:00:00.5Z stderr F {line}" for line in inner])
    assert len(found) == 10


@pytest.mark.parametrize(
    "lines",
    [
        [],
        ["one line"],
        ["It was late, and cold", "Nobody came, or wrote", "At 10:30:00 we left, at last"],
        ["Error handling is hard.", "Log everything.", "System calls fail."],
    ],
)
def test_plain_text_is_one_record_a_line(records, lines):
    layout, found = records(lines)
    assert layout.name == "plain text"
    assert found["message"].to_list() == lines
    assert found.schema["time"] == pl.Datetime("us")


def test_access_log_fields(records):
    layout, found = records(
        [
            '10.0.0.1 - kim [14/Mar/2024:10:00:00 -0700] "GET /a?q=\\"b HTTP/1.1" 200 51 "-" "x y"',
            '::1 - - [14/Mar/2024:10:00:01 -0700] "-" 408 - "-" "-"',
        ]
    )
    assert layout.zone == "-07:00"
    assert found.select("client", "method", "path", "status", "bytes", "user_agent").rows() == [
        ("10.0.0.1", "GET", '/a?q=\\"b', 200, 51, "x y"),
        ("::1", None, None, 408, None, None),
    ]
    assert found["time"][1] == datetime(2024, 3, 14, 10, 0, 1)


def test_w3c_log_fields(records):
    _, found = records(
        [
            "#Software: Some Server 1.0",
            "#Fields: date time cs-method cs-uri-stem sc-status time-taken",
            "2024-03-14 10:00:00 GET /a 200 15",
        ]
    )
    assert found.select("time", "cs_method", "sc_status", "time_taken").rows() == [
        (datetime(2024, 3, 14, 10), "GET", 200, 15)
    ]


def test_json_fields_are_typed_and_never_collide(records):
    line = '{"msg":"a","File":"x","line":3,"http":{"ok":true,"ms":1.5},"A":1,"a":"007","tags":[1]}'
    layout, found = records([line])
    assert layout.columns() == {
        "File_2": "VARCHAR", "line_2": "BIGINT", "http_ok": "BOOLEAN", "http_ms": "DOUBLE",
        "A": "BIGINT", "a_2": "VARCHAR", "tags": "VARCHAR",
    }  # fmt: skip
    assert found.row(0) == (None, None, None, "a", "x", 3, True, 1.5, 1, "007", "[1]")


def test_a_broken_json_line_is_a_record_of_its_own(records, capsys):
    lines, _ = write(SHAPES["pino"], 5)
    broken = lines[2][:-9]
    _, found = records([*lines, broken, *lines])
    assert found.row(5) == (None, None, None, broken, None)
    assert "1 line could not be parsed, such as line 6" in capsys.readouterr().err


def test_logfmt_keys_inside_quotes_are_text(records):
    _, found = records(['msg="a level=error \\"b\\"" level=info n=1 id=007'] * 2)
    assert found.row(0) == (None, "INFO", None, 'a level=error "b"', 1, "007")


def test_csv_cells_may_hold_commas_quotes_and_lines(records):
    _, found = records(
        [
            "time,level,message,code",
            '2024-03-14 10:00:00,info,"a, ""b""",1',
            '2024-03-14 10:00:01,error,"first line',
            'second line",2',
            "2024-03-14 10:00:02,info,,3",
        ]
    )
    assert found["message"].to_list()[:2] == ['a, "b"', "first line\nsecond line"]
    assert found["code"].to_list() == [1, 2, 3]


def test_json_after_a_header_becomes_columns(records):
    _, found = records(
        [f'Mar 14 10:00:00 h app[1]: {{"level":"warn","msg":"a","n":{n}}}' for n in (1, 2)]
    )
    assert found.select("level", "component", "message", "n").row(1) == ("WARN", "app", "a", 2)


def test_own_pattern_overrides_detection(records):
    pattern = r"^(?P<Line>\d+)~(?P<level>\w+)~(?P<time>[^~]+)~(?P<message>.*)"
    _, found = records(["7~warning~14/03/2024 10:00:00~a", " more"], format=pattern)
    assert found.rows() == [(datetime(2024, 3, 14, 10), "WARN", None, "a", 7)]


@pytest.mark.parametrize(
    ("format", "name"),
    [
        ("jsonl", "pino"),
        ("syslog", "rfc5424"),
        ("syslog", "syslog"),
        ("CSV", "csv"),
        ("klog", "glog"),
    ],
)
def test_formats_by_name(records, format, name):
    lines, rows = write(SHAPES[name])
    assert records(lines, format=format)[1].select(STANDARD).to_dicts() == rows


@pytest.mark.parametrize(
    ("options", "advice"),
    [
        ({"format": "sislog"}, "known format.*syslog"),
        ({"format": r"(\d+) (.*)"}, "named groups"),
        ({"format": "(?P<time>a"}, "unclosed group"),
        ({"format": "(?P<time>a)(?=b)"}, "look-around"),
        ({"format": "(?P<time>nothing)"}, "fits none"),
        ({"format": "json"}, "fits none"),
        ({"format": "glog"}, "fits none"),
        ({"tz": "Europe/Pariss"}, "Europe/Paris'"),
        ({"tz": ""}, "not a time zone"),
        ({"year": 24}, "year=2024"),
        ({"year": "2024"}, "year=2024"),
        ({"dayfirst": "yes"}, "neither True"),
    ],
)
def test_bad_options_say_what_to_do(records, options, advice):
    with pytest.raises(SourceError, match=advice):
        records(write(SHAPES["log4j"])[0], **options)


def test_levels_of_a_logs_own_making_are_still_header(records):
    words = ["LOG", "ERROR", "STATEMENT", "DETAIL"] * 3
    _, found = records([f"2024-03-14 10:00:00 UTC [7] {word}:  a b" for word in words])
    assert found["level"].to_list() == ["INFO", "ERROR", None, None] * 3
    assert set(found["message"]) == {"a b"}


def test_the_start_of_a_repeated_message_is_not_a_header(records):
    _, found = records([f"2024-03-14 10:00:0{n} Connection refused: port {n}" for n in range(9)])
    assert found["message"][0] == "Connection refused: port 0"


def test_a_rare_json_key_is_a_column(records):
    lines = ['{"msg":"a","ms":1}'] * 2000
    lines[1001] = '{"msg":"b","ms":1.5,"cause":"disk"}'
    assert records(lines)[0].columns() == {"ms": "DOUBLE", "cause": "VARCHAR"}
