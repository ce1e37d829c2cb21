"""Tables, JSON and collected logs, as programs, clouds and spreadsheets write them."""

import json
from datetime import datetime

import pytest

from ipyrlm.core.errors import SourceError

NOON = datetime(2025, 3, 3, 12)
ISO, MILLIS = "2025-03-03T12:00:00Z", 1741003200000
ROWS = "SELECT time, level, message FROM log"


@pytest.mark.usefixtures("tiny_blocks")
def test_a_cell_may_hold_lines_that_look_like_rows(log_of, hand_over):
    body = f'first\n\n{NOON},api,"",but\nlast'
    log = log_of(["time,service,body,plan", *[f'{NOON},web,"{body}",pro'] * 20], "a.csv")
    query = "SELECT service, component, body, plan, count(*) FROM log GROUP BY ALL"
    row = ("web", "web", body.replace('""', '"'), "pro")
    assert log.sql(query).rows() == [(*row, 20)]
    assert hand_over(log.lines(4).records()).sql(query).rows() == [(*row, 1)]
    assert all(len(chunk) % 4 == 0 for chunk in log.chunks(200)[1:])


def test_a_quotation_mark_left_open_costs_one_row_and_is_reported(log_of, capsys):
    rows = [f'{NOON},"cut short', *[f'{NOON},"whole",1'] * 5]
    assert log_of(["time,message,n", *rows], "a.csv").sql("SELECT sum(n) FROM log").item() == 5
    assert "1 line could not be parsed, such as line 2 of a.csv" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("delimiter", "cells", "total"),
    [
        (",", ["1", "N/A", "2"], 3),
        (",", ["1.5", "NaN", "2"], 3.5),
        (";", ["1,5", "1.000,25", "2"], 1003.75),
        (",", ['"1,500"', '"1,000,000.5"', "2"], 1_001_502.5),
        (";", ["1 500,5", "2\xa0000", "2"], 3502.5),
    ],
)
def test_numbers_as_spreadsheets_write_them(log_of, delimiter, cells, total):
    lines = [delimiter.join(row) for row in [("time", "n"), *((str(NOON), n) for n in cells)]]
    assert log_of(lines, "a.csv").sql("SELECT sum(n) FROM log").item() == total


def test_a_w3c_log_may_name_new_fields(log_of):
    lines = ["#Fields: date time s-port sc-status", f"{NOON} 443 200"]
    lines += ["#Software: IIS", "#Fields: date time sc-status s-port took", f"{NOON} 500 443 9"]
    log, query = log_of(lines), "SELECT time, sc_status, took FROM log"
    assert log.sql(query).rows() == [(NOON, 200, None), (NOON, 500, 9)]
    assert log.tail(1).sql(query).rows() == [(NOON, 500, 9)]


def test_w3c_rows_with_tabs_or_with_the_date_in_a_directive(log_of):
    tabbed = ["#Fields: date time sc-status", "2025-03-03\t12:00:00\t503"]
    assert log_of(tabbed).sql("SELECT time, sc_status FROM log").rows() == [(NOON, 503)]
    days = [
        x
        for day in (3, 4)
        for x in (f"#Date: 2025-03-0{day} 00:00:00", "#Fields: time n", "12:00:00 1")
    ]
    assert log_of(days).sql("SELECT time FROM log").rows() == [(NOON,), (NOON.replace(day=4),)]


RECORDS = {
    "windows error": (
        {
            "Id": 7,
            "Level": 2,
            "ProviderName": "a",
            "TimeCreated": f"/Date({MILLIS})/",
            "Message": "m",
        },
        "ERROR",
    ),
    "windows information": (
        {"Level": 4, "LogName": "a", "TimeCreated": ISO, "Message": "m"},
        "INFO",
    ),
    "python's numbers": ({"time": ISO, "level": 30, "lineno": 7, "message": "m"}, "WARN"),
    "gelf": ({"timestamp": MILLIS / 1000, "level": 3, "short_message": "m"}, "ERROR"),
    "google's numbers": (
        {"timestamp": ISO, "severity": 400, "insertId": "a", "message": "m"},
        "WARN",
    ),
    "android": ({"time": ISO, "priority": 6, "tag": "a", "message": "m"}, "ERROR"),
    "a time that is not the record's": (
        {"expires_at": "2030-01-01T00:00:00Z", "logged_at": ISO, "msg": "m"},
        None,
    ),
    "datadog": ({"date": ISO, "status": "warn", "message": "m"}, "WARN"),
    "slog": ({"time": ISO, "level": "DEBUG-4", "msg": "m"}, "DEBUG"),
    "gcloud": ({"timestamp": ISO, "severity": "ERROR", "jsonPayload": {"message": "m"}}, "ERROR"),
    "typed body": (
        {"timeUnixNano": f"{MILLIS}000000", "severityNumber": 17, "body": {"stringValue": "m"}},
        "ERROR",
    ),
    "journald's bytes": (
        {"__REALTIME_TIMESTAMP": f"{MILLIS}000", "PRIORITY": "3", "MESSAGE": [109]},
        "ERROR",
    ),
    "half an emoji": ({"time": ISO, "level": "error", "msg": "m", "name": "\ud83d"}, "ERROR"),
    "cloudwatch": ({"timestamp": MILLIS, "message": "[ERROR] m", "ingestionTime": MILLIS}, "ERROR"),
    "date and time apart": ({"date": "2025-03-03", "time": "12:00:00", "msg": "m"}, None),
}


@pytest.mark.parametrize("name", RECORDS)
def test_each_systems_json(log_of, name):
    record, level = RECORDS[name]
    assert log_of([json.dumps(record)] * 3).sql(ROWS).rows() == [(NOON, level, "m")] * 3


def test_levels_on_an_unknown_scale_are_null_and_that_is_said(log_of, capsys):
    log = log_of([json.dumps({"ts": ISO, "level": n, "msg": "m"}) for n in (1, 2, 3)])
    assert log.sql("SELECT count(level), sum(level_2) FROM log").row(0) == (0, 6)
    assert "numbers (1, 2, 3) on a scale" in capsys.readouterr().err
    assert "The column level_2 has them" in repr(log)


def test_a_key_that_fills_a_standard_column_keeps_its_own_name(log_of):
    log = log_of([json.dumps({"ts": ISO, "service": "web", "body": "m", "n": 1})])
    assert log.sql("SELECT service, body FROM log").rows() == [("web", "m")]
    assert log.sql("FROM log").columns[9:] == ["n"]


@pytest.mark.parametrize("ending", [",}", "},"])
def test_a_stray_comma_costs_nothing(log_of, ending):
    line = f'{{"time": "{ISO}", "level": "warn", "msg": "m"{ending}'
    assert log_of([line] * 2).sql(ROWS).rows() == [(NOON, "WARN", "m")] * 2


def test_an_indented_document_keeps_its_line_numbers(log_of):
    text = json.dumps([{"ts": ISO, "msg": "m", "tags": [{"a": 1}]}] * 2, indent=2)
    log = log_of(text, "a.json")
    assert log.sql("SELECT line, end_line FROM log").rows() == [(2, 10), (11, 19)]
    assert list(log) == text.split("\n")


def test_records_that_share_a_line_are_each_given_one(log_of, hand_over):
    def record(number):
        return {
            "timeUnixNano": f"{MILLIS}000000",
            "severityNumber": number,
            "body": {"stringValue": "m"},
            "attributes": [{"key": "http.status", "value": {"intValue": "502"}}],
        }

    service = {"attributes": [{"key": "service.name", "value": {"stringValue": "till"}}]}
    scopes = [{"logRecords": [record(9), record(17)]}]
    lines = [json.dumps({"resourceLogs": [{"resource": service, "scopeLogs": scopes}]})] * 2
    errors = hand_over(log_of(lines).where("level = 'ERROR'"))
    rows = errors.sql("SELECT line, component, attributes_http_status FROM log").rows()
    assert rows == [(2, "till", 502), (4, "till", 502)]
    assert list(log_of(lines, format="plain")) == lines


def test_a_document_that_is_cut_short_is_refused(log_of):
    with pytest.raises(SourceError, match=r"cut short.*format='plain'"):
        len(log_of(json.dumps([{"msg": "m"}] * 9)[:-20]))


@pytest.mark.parametrize("indent", [None, 2])
def test_records_that_hold_a_list_are_no_documents(log_of, indent):
    order = json.dumps({"items": [{"sku": 1}, {"sku": 2}], "total": 10}, indent=indent)
    assert log_of([order] * 3).sql("SELECT count(*), sum(total) FROM log").row(0) == (3, 30)


def test_a_document_with_no_records_has_no_rows(log_of):
    assert log_of('{"Records":[]}').sql("FROM log").is_empty()


def test_json_that_a_record_announces_is_part_of_it(log_of):
    body = json.dumps({"level": "error", "time": "2020-01-01T00:00:00Z", "msg": "x"})
    log = log_of([f"{NOON} ERROR upstream said:", body, f"{NOON} INFO on"] * 3)
    assert log.sql("SELECT count(*), min(time) FROM log").row(0) == (6, NOON)


@pytest.mark.parametrize(
    "prefix",
    ["[api] ", "api.log:", "0|api  | ", f"{ISO} app[api.1]: ", f"{ISO} ecs/api/1 ", "api-0 api "],
)
def test_a_name_before_each_line_of_json(log_of, prefix):
    line = prefix + json.dumps({"level": 50, "time": MILLIS, "msg": "m"})
    assert log_of([line] * 3).sql(ROWS).rows() == [(NOON, "ERROR", "m")] * 3


@pytest.mark.usefixtures("tiny_blocks")
def test_a_view_has_all_of_a_record_that_another_stream_interrupts(log_of, hand_over):
    line = json.dumps({"level": "error", "msg": "m", "n": 5})
    lines = [f"{ISO} stdout P {line[:20]}", f"{ISO} stderr F noise", f"{ISO} stdout F {line[20:]}"]
    log = log_of(lines * 9)
    errors, query = (
        log.where("level = 'ERROR'"),
        "SELECT level, count(*), sum(n) FROM log GROUP BY 1",
    )
    for view in (errors, hand_over(errors), log.grep("stdout P").records()):
        assert (len(view), view.sql(query).rows()) == (18, [("ERROR", 9, 45)])
    assert len(log.between()) == 27
    assert log.grep("stdout F").sql("SELECT count(*) FROM log").item() == 9


def test_a_line_from_inside_a_cell_has_no_cells(log_of):
    log = log_of(["time,message,n", f'{NOON},"lost', 'retry, later",2'], "a.csv")
    assert log.grep("retry").sql("SELECT message, n FROM log").rows() == [('retry, later",2', None)]


@pytest.mark.parametrize(
    "text",
    [
        'Level,Date and Time,Source,n\nError,3/3/2025 12:00:00 PM,Disk,2,"a ""b"",\nc"\n',
        f'time,level,message,n\r{NOON},error,"a ""b"",\nc",2\r',
        f'time,level,message,n\n{NOON},error,"a \\"b\\", c",2\n',
    ],
)
def test_odd_dialects_of_csv(log_of, text):
    rows = log_of(text, "a.csv").sql(
        "SELECT time, level, replace(message, chr(10), ' '), n FROM log"
    )
    assert rows.rows() == [(NOON, "ERROR", 'a "b", c', 2)]


def test_older_slow_queries_give_their_time_only_when_it_is_new(log_of):
    query = [
        "# User@Host: till[till] @ box []",
        f"SET timestamp={MILLIS // 1000 - 7200};",
        "SELECT 1;",
    ]
    rows = log_of(["# Time: 250303 12:00:00", *query, *query]).sql(ROWS).rows()
    assert rows == [(NOON, None, "SELECT 1;")] * 2


def test_an_empty_object_with_a_comma_is_a_record(log_of):
    assert log_of(['{"msg": "m"}'] * 4 + ["{},"]).sql("SELECT count(*) FROM log").item() == 5


def test_two_formats_in_one_file(log_of):
    access = '10.0.0.1 - - [03/Mar/2025:12:00:00 +0000] "GET / HTTP/1.1" 502 5'
    error = "2025/03/03 12:00:00 [error] 7#8: *9 no upstream"
    log = log_of([access] * 30 + [error, access])
    assert log.sql(
        "SELECT time, level, status, count(*) FROM log GROUP BY ALL ORDER BY 4"
    ).rows() == [
        (NOON, "ERROR", None, 1),
        (NOON, None, 502, 31),
    ]
    assert log._card_().facts["format"] == "access and nginx-error"


def test_the_services_of_compose_each_have_their_format(log_of):
    lines = ["Attaching to web-1, db-1", "web-1  | Serving", "web-1  | ERROR: no reader"]
    lines += [f"db-1   | {NOON} WARN slow"] * 3
    assert log_of(lines).sql("SELECT service, time, level, message FROM log LIMIT 3").rows() == [
        ("web-1", None, None, "Serving"),
        ("web-1", None, "ERROR", "ERROR: no reader"),
        ("db-1", NOON, "WARN", "slow"),
    ]


def test_a_time_on_a_line_of_its_own(log_of):
    slow = [f"# Time: {ISO}", "# User@Host: till[till] @ box []  Id: 9"]
    slow += [
        "# Query_time: 1.5  Lock_time: 0.1 Rows_sent: 3  Rows_examined: 90",
        "SET timestamp=1;",
        "SELECT 1;",
    ]
    rows = log_of(slow * 2).sql("SELECT time, query_time, message FROM log").rows()
    assert rows == [(NOON, 1.5, "SELECT 1;")] * 2
    alerts = log_of([ISO, "ORA-01555: snapshot too old"] * 3, "alert.log")
    assert alerts.sql(ROWS).rows() == [(NOON, None, "ORA-01555: snapshot too old")] * 3


@pytest.mark.parametrize(
    "verb",
    [
        lambda log: log.sql("SELECT count(*) FROM log"),
        lambda log: log.where("level = 'INFO'"),
        lambda log: log.extract("(?P<m>m)"),
        lambda log: log.templates(),
        lambda log: log.timeline(draw=False),
        lambda log: log.between("2025-01-01"),
        lambda log: log.diff(log.head(1)),
    ],
)
def test_each_result_says_once_how_many_lines_could_not_be_parsed(log_of, capsys, verb):
    line = json.dumps({"time": ISO, "level": "info", "msg": "m"})
    log = log_of([line, line[:-5], line, line[:9], line])
    for _ in range(2):
        verb(log)
        assert capsys.readouterr().err.count("2 lines could not be parsed, such as line 2 of") == 1


def test_a_header_in_no_known_format_is_reported(log_of, shop, capsys):
    log_of([*shop[:5], "09:04:30 stray", *shop[5:]]).sql("SELECT count(*) FROM log")
    assert "1 line could not be parsed, such as line 6" in capsys.readouterr().err


def test_trouble_above_the_first_record_is_a_row_and_a_banner_is_reported(log_of, shop, capsys):
    query = "SELECT count(*) FROM log WHERE text LIKE '%reader%'"
    assert log_of(["ERROR: no reader", *shop]).sql(query).item() == 1
    assert log_of(["The reader, 2.1", *shop], "b.log").sql(query).item() == 0
    assert "leaves out 1 line above the first record of b.log" in capsys.readouterr().err


def test_a_stream_with_no_year_takes_that_of_one_with_whole_dates(log_of):
    lines = ["web-1  | 2019-03-03 12:00:00 INFO up", "api-1  | I0303 12:00:00.000000  7 a.go:1] up"]
    assert log_of(lines * 3).sql("SELECT DISTINCT time FROM log").item() == NOON.replace(year=2019)


def test_other_columns_tell_what_a_point_marks(log_of, capsys):
    log = log_of(["time;bytes;took", f"{NOON};15.465;0,5", f"{NOON};2;1"], "a.csv")
    assert log.sql("SELECT sum(bytes) FROM log").item() == 15_467
    assert "a comma is taken to mark decimals" in capsys.readouterr().err


def test_merged_cells_above_the_names_and_totals_below_are_no_rows(log_of):
    log = log_of(
        ["When,Details,", "time,message,n", f"{NOON},a,1", f"{NOON},b,2", "Total,,3"], "a.csv"
    )
    assert log.sql("SELECT count(*), sum(n) FROM log").row(0) == (2, 3)
    assert "row of totals" in repr(log)


def test_ordering_numbers_that_are_strings_is_warned_of(log_of, capsys):
    log = log_of([json.dumps({"msg": "m", "took": took}) for took in ("9", "10")])
    log.sql("SELECT took, max(took::INT) FROM log GROUP BY 1")
    assert capsys.readouterr().err == ""
    assert log.sql("SELECT max(took) FROM log").item() == "9"
    assert "took is text" in capsys.readouterr().err


def test_json_that_is_years_older_than_the_record_above_is_part_of_it(log_of):
    body = json.dumps({"level": "error", "time": "2020-01-01T00:00:00Z", "msg": "x"})
    log = log_of([f"{NOON} ERROR refused", body, f"{NOON} INFO on"] * 3)
    assert log.sql("SELECT count(*), min(time) FROM log").row(0) == (6, NOON)


def test_a_quiet_service_keeps_its_own_format(log_of):
    lines = [
        *[f"web-1  | {NOON} INFO ok"] * 30,
        *[f"db-1   | {NOON}.000 UTC [1] ERROR:  deadlock"] * 5,
    ]
    rows = log_of(lines).sql("SELECT message FROM log WHERE level = 'ERROR'").rows()
    assert rows == [("deadlock",)] * 5


@pytest.mark.parametrize(
    "lines",
    [
        [f"MainThread | {NOON},123 | INFO | shop.db | up"] * 4,
        ["# Sizes", "name | value", "--- | ---", "small | one", "small | two"],
        [f"{NOON} INFO dump", "id,created,name", f"1,{NOON},a", f"2,{NOON},b", f"{NOON} INFO on"],
    ],
)
def test_bars_and_commas_alone_make_no_wrapper_and_no_table(log_of, lines):
    assert log_of(lines)._card_().facts["format"] in ("timestamped text", "plain text")


def test_addresses_and_telephone_numbers_are_text(log_of, capsys):
    log = log_of(["time,phone,client", f"{NOON},612 345 100,192.168.100.101"], "a.csv")
    assert log.sql("SELECT time, phone, client FROM log").row(0) == (
        NOON,
        "612 345 100",
        "192.168.100.101",
    )
    assert capsys.readouterr().err == ""


def test_w3c_times_pass_midnight_below_their_directive(log_of):
    lines = ["#Date: 03-Mar-2025 23:00:00", "#Fields: time n", "23:50:00 1", "00:10:00 1"]
    lines += ["#Date: 09-Mar-2025 00:00:00", "#Fields: time n", "00:05:00 1"]
    assert log_of(lines).sql("SELECT day(time) FROM log").to_series().to_list() == [3, 4, 9]
