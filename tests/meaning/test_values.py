import json
import re
from datetime import date

import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from choosing_model import choosing, listed_in
from in_process import Harness
from ipyrlm.core.errors import ModelError, SourceError
from ipyrlm.sources import open_source
from ipyrlm.sources.meaning.slots import Specimen, pattern_for


@pytest.fixture
def values_of(capsys):
    """The values, once the printed code has been seen to give the same frame."""

    def values_of(view, description, **options):
        frame = view.values(description, **options)
        values_of.printed = capsys.readouterr().out
        code = re.search(r"With no model: (.*)", values_of.printed)[1]
        again = eval(f"view{code}", {"view": view})
        assert (again.schema, again.rows()) == (frame.schema, frame.rows())
        assert frame.columns == ["file", "line", "time", "value"]
        return frame["value"].to_list()

    return values_of


@pytest.mark.parametrize("small", [False, True])
def test_the_value_is_taken_from_each_template_that_has_it(server, log_of, values_of, small):
    server.respond = choosing(value=r"(?:in |latency=)(\d+)(?! days)")
    harness = Harness(server, small=small)
    messages = [f"GET /orders/{n} answered 200 in {n * 7} for 10.0.0.{n}" for n in range(1, 4)]
    log = log_of([*messages, "cache hit latency=5", "key expires in 3 days", "idle"], harness)
    assert values_of(log, "latency") == [7, 14, 21, 5]
    assert "The value is 14 in 'GET /orders/2 answered 200 in 14 for" in values_of.printed
    assert "no row, for 2 of 6 records" in values_of.printed
    assert len(server.calls) == (2 if small else 1)
    assert harness.notices[0].startswith("Finding the value in 3 examples")


@pytest.mark.parametrize(
    ("written", "expected", "said"),
    [
        (["120ms", "7 ms"], [120, 7], "The unit is ms."),
        (["120ms", "1.5s", "2 min"], [120.0, 1500.0, 120000.0], "1 s is 1,000 ms"),
        (["120ms", "3 MB", "4"], ["120ms", "3 MB", "4"], "The units differ"),
        (["120ms", "9ms", "1m30s", "00:01"], [120, 9], "no row, for 2 of 4"),
        (["1,234 ms", "5 ms"], ["1,234", "5"], "'1,234' is not a plain number"),
    ],
)
def test_units_are_never_mixed(server, log_of, values_of, written, expected, said):
    server.respond = choosing(value=r"took ([\d.,:]+(?:m30s)?)")
    log = log_of([f"job took {each}" for each in written], Harness(server))
    assert values_of(log, "duration") == expected
    assert said in values_of.printed


def test_units_in_the_keys_are_not_mixed_either(server, log_of):
    server.respond = choosing(value=r"=(\d+)")
    with pytest.raises(SourceError, match=r"different units \(ms, s\)"):
        log_of(["read wait_ms=120", "slow write wait_s=2"], Harness(server)).values("delay")


@pytest.mark.parametrize(
    ("value", "expected"),
    [
        (r"for (?:invalid user )?(\w+) from", ["root", "bob"]),
        (r"for (\w+) from", ["root"]),
        (r"from /([\d.]+)", ["10.0.0.1", "10.0.0.2"]),
        (r'said "(.*)"', ["no way", "go on, then"]),
        (r"(0) out", [0, 0]),
        (r"(Refused)", ["Refused", "Refused"]),
    ],
)
def test_any_kind_of_slot_can_be_pointed_at(server, log_of, values_of, value, expected):
    server.respond = choosing(value=value)
    messages = [
        'Refused for root from /10.0.0.1:22 with 0 in, 0 out, said "no way"',
        'Refused for invalid user bob from /10.0.0.2:2222 with 5 in, 0 out, said "go on, then"',
    ]
    assert values_of(log_of(messages, Harness(server)), "that") == expected


def test_fields_and_escaped_messages_of_a_json_log(server, tmp_path, values_of):
    records = [
        {"time": f"2026-03-01T10:00:0{n}Z", "level": "info", "msg": f'user "é{n}"\tsent'}
        | {"latency_ms": 10 + n, "wait": ["1.5s", "20ms"][n % 2]}
        for n in range(4)
    ]
    records.append({"time": "2026-03-01T10:00:09Z", "level": "info", "msg": "waited 8 turns"})
    (tmp_path / "app.log").write_text("".join(json.dumps(each) + "\n" for each in records))
    log = open_source(tmp_path / "app.log", Harness(server).services)
    assert values_of(log, "the latency") == [10, 11, 12, 13]
    assert values_of(log, "wait") == [1500, 20, 1500, 20]
    assert server.calls == []
    server.respond = choosing(value=r"waited (\d+)")
    assert values_of(log.grep("turns"), "wait") == [8]
    server.respond = choosing(value=r"latency_ms=(\d+)")
    assert values_of(log, "response time") == [10, 11, 12, 13]
    server.respond = choosing(value=r'user "(\w+)"')
    assert values_of(log, "sender") == ["é0", "é1", "é2", "é3"]


def test_no_value_is_an_error_and_no_records_are_an_empty_frame(server, log_of, values_of):
    log = log_of(["job 1 took 5 ms"], Harness(server))
    assert values_of(log.head(0), "weight") == []
    server.respond = choosing(value="(kg)")
    with pytest.raises(SourceError, match="No value of 'weight' was found"):
        log.values("weight")
    server.respond = lambda call: '{"values": [{"id": 1, "choice": "77"}]}'
    with pytest.raises(ModelError, match="'77' is not a choice of item 1"):
        log.values("weight")


@settings(max_examples=40, deadline=None)
@given(
    st.lists(st.sampled_from([*" =:.,/-()\"'\\$\n", "ab", "for", "é", "1", "20", "ms"])), st.data()
)
def test_the_pattern_for_a_slot_takes_that_slot_or_is_refused(pieces, data):
    specimen = Specimen("".join(pieces), template="for")
    if slots := specimen.slots():
        slot = data.draw(st.sampled_from(slots))
        try:
            pattern = pattern_for([(specimen, slot)])
        except SourceError:
            return
        found = pl.Series([specimen.text]).str.extract_groups(f"(?m){pattern.with_any_unit()}")
        assert found[0]["value"] == slot.value


def test_a_tables_columns_keep_their_types_and_its_texts_are_read(server, tmp_path, values_of):
    names = [first + second for first in "ghijkl" for second in "mnopq"]
    notes = [f"{name} was refunded {n}.50 EUR for order {900 + n}" for n, name in enumerate(names)]
    table = pl.DataFrame({"time": range(30), "paid_on": date(2026, 3, 1), "note": notes})
    table.write_parquet(tmp_path / "refunds.parquet")
    table = open_source(tmp_path / "refunds.parquet", Harness(server).services)
    assert values_of(table, "paid on") == [date(2026, 3, 1)] * 30
    server.respond = choosing(value=r"(\S+) EUR")
    assert values_of(table, "amount") == [n + 0.5 for n in range(30)]
    assert [len(listed_in(call)) for call in server.calls] == [1]


def test_a_value_is_never_cut_short(server, log_of, values_of):
    server.respond = choosing(value=r"(?:from|took) (\S+)")
    hosts = ["192.168.100.200", "fe80::1", "2001:db8::7"]
    log = log_of([f"connection from {host} accepted" for host in hosts], Harness(server))
    assert values_of(log, "address") == hosts
    log = log_of(["backup took 2 min 30 s", "backup took 45 s"], Harness(server))
    with pytest.raises(SourceError, match="several parts, such as '2 min 30 s'"):
        log.values("duration")


def test_values_in_two_fields_are_refused(server, tmp_path):
    server.respond = choosing(value=r"(?:elapsed|duration)=(\d+)")
    records = [{"msg": "read done", "elapsed": 5}, {"msg": "job has ended", "duration": 7}]
    lines = (json.dumps({"ts": "2026-03-01T10:00:00Z", **each}) for each in records)
    (tmp_path / "a.jsonl").write_text("\n".join(lines))
    with pytest.raises(SourceError, match=r"different places \('elapsed', 'duration'\)"):
        open_source(tmp_path / "a.jsonl", Harness(server).services).values("time taken")
