"""`by_time`, against sorting the records in Python."""

from datetime import date, datetime, timedelta
from random import Random

import polars as pl
import pytest

from ipyrlm.core.errors import SourceError
from ipyrlm.core.evidence import content_hash
from ipyrlm.repl.citing import claim
from ipyrlm.sources import as_source, identity, line_order, open_source, sorted_view
from ipyrlm.sources.logs import log_packing
from ipyrlm.sources.selecting import view_of

API = [
    "2026-03-14T12:00:01+01:00 INFO api: r1 received",
    "2026-03-14T12:00:02+01:00 INFO api: r2 received",
    "2026-03-14T12:00:05+01:00 ERROR api: r1 failed after 40 ms",
]
PAY = [
    "2026-03-14T11:00:03Z ERROR pay: charge refused after 7 ms",
    "java.io.IOException: no route for r1",
    "\tat shop.Pay.send(Pay.java:7)",
    "2026-03-14T11:00:00Z INFO pay: r1 written late",
]
STORY = [PAY[3], API[0], PAY[1], API[2]]


@pytest.fixture
def services_log(write, services):
    return open_source([write(API, "api.log"), write(PAY, "pay.log")], services)


def test_one_request_reads_as_one_story(services_log):
    story = services_log.grep("r1").by_time()
    assert list(story) == list(services_log.by_time().grep("r1")) == STORY
    assert repr(story).splitlines()[1:3] == [f"pay.log:4: {PAY[3]}", f"api.log:1: {API[0]}"]
    assert story[:2]._text_(999) == f"pay.log: {PAY[3]}\napi.log: {API[0]}"
    assert (story[-2], list(story[1:].grep("INFO", invert=True))) == (PAY[1], STORY[2:])
    assert list(story.records()) == [PAY[3], API[0], *PAY[:3], API[2]]


def test_frames_follow_the_order(services_log):
    merged = services_log.by_time()
    query = "SELECT line FROM log WHERE level = 'ERROR'"
    assert services_log.sql(query)["line"].to_list() == [3, 1]
    assert merged.sql(query)["line"].to_list() == [1, 3]
    assert merged.extract(r"(?P<ms>\d+) ms")["ms"].to_list() == [7, 40]
    assert list(merged.where("level = 'ERROR'")) == [*PAY[:3], API[2]]


@pytest.mark.slow
def test_a_line_with_no_time_keeps_its_place_in_a_query_and_a_file(services_log, tmp_path):
    story = services_log.grep("r1").by_time()
    assert story.sql("SELECT text FROM log")["text"].to_list() == STORY
    assert pl.read_parquet(story.write(tmp_path / "a.parquet"))["text"].to_list() == STORY
    assert story[::2].lines(1, 4, "pay.log").sql("SELECT line FROM log").rows() == [(4,), (2,)]


def test_a_stack_trace_follows_its_header_past_another_streams_lines(write, services):
    lines = [
        "web_1  | 2026-01-01 00:00:05 ERROR a: boom",
        "db_1   | 2026-01-01 00:00:01 INFO a: early",
        "db_1   | 2026-01-01 00:00:05 INFO a: at the same time",
        "web_1  | \tat a.B(B.java:1)",
        "db_1   | 2026-01-01 00:00:02 INFO a: written late",
    ]
    log = open_source(write(lines), services)
    assert list(log.by_time()) == [lines[n] for n in (1, 4, 0, 3, 2)]
    assert list(log[3:].by_time()) == [lines[4], lines[3]]


def test_a_record_that_a_rotation_cut_stays_whole(write, services):
    old = ["2026-01-01 00:00:01 INFO a: up", "2026-01-01 00:00:03 ERROR a: boom", "java.lang.X: y"]
    new = ["\tat a.B(B.java:1)", "2026-01-01 00:00:09 INFO a: later"]
    other = ["2026-01-01 00:00:05 INFO db: between"]
    files = [write(old, "app.log.1"), write(new, "app.log"), write(other, "db.log")]
    assert list(open_source(files, services).by_time()) == [*old, new[0], *other, new[1]]


def test_an_hour_that_the_clocks_repeat_is_told(write, services, capsys):
    times = ["02:50:00+02:00", "02:05:00+01:00", "03:00:00+01:00"]
    lines = [f"2026-10-25T{time} INFO api: up" for time in times]
    local, utc = (open_source(write(lines), services, tz=tz) for tz in ("Europe/Berlin", "UTC"))
    assert (list(utc.by_time()), list(local[2:].by_time())) == (lines, lines[2:])
    assert not capsys.readouterr().err
    local.by_time()
    utc.sql("SELECT count(*) FROM log JOIN other USING (time)", other=local)
    assert capsys.readouterr().err.count("Europe/Berlin went back on 2026-10-25") == 2


def test_a_citation_quotes_a_file_in_its_own_order(services_log):
    merged = services_log.by_time()
    assert merged._read_("pay.log", 1, 4) == PAY
    cited = [citation.content_hash for citation in claim("It failed.", merged).evidence]
    assert cited == list(map(content_hash, [PAY[3:], API[:2], PAY[:3], API[2:]]))
    # The verbs about meaning pair such a view's lines with rows that are sorted by place.
    places = pl.DataFrame({"_place": [1, 2**40 + 4], "_last": [1, 4]})
    assert list(view_of(merged, [places])) == [API[0], PAY[3]]


@pytest.mark.parametrize("copy_bytes", [0, 2**20])
def test_a_child_gets_the_order(services_log, hand_over, monkeypatch, copy_bytes, tmp_path_factory):
    monkeypatch.setattr(log_packing, "MAX_COPY_BYTES", copy_bytes)
    plain = services_log.grep("r1")
    child = hand_over(hand_over(plain.by_time()))
    assert list(child) == STORY and list(child.grep("INFO", invert=True)) == STORY[2:]
    assert child._card_().preview[0] == f"pay.log: {PAY[3]}"
    parcels = (view._pack_(tmp_path_factory.mktemp("p")) for view in (plain, plain.by_time()))
    assert len(set(map(identity, parcels))) == 2


def test_lines_with_no_time(services_log, write, log_of, services, capsys):
    paths = [write(["just", "words"], "notes.log"), write(["== starting ==", *API], "b.log")]
    assert list(open_source(paths, services).by_time()) == ["== starting ==", *API, "just", "words"]
    assert "No time was found in 2 of 5 records" in capsys.readouterr().err
    with pytest.raises(SourceError, match="No time was found"):
        log_of(["just", "words"]).by_time()
    nothing = services_log.grep("absent").by_time()
    assert (list(nothing), nothing.chunks(9), len(nothing.frame())) == ([], [], 0)


@pytest.mark.slow
@pytest.mark.usefixtures("tiny_blocks")
@pytest.mark.parametrize("seed", range(6))
def test_every_view_of_it_is_as_a_sorted_list_would_be(write, services, monkeypatch, seed):
    monkeypatch.setattr(line_order, "BATCH", 7)
    monkeypatch.setattr(line_order, "MAX_HELD_BYTES", 64)
    monkeypatch.setattr(sorted_view, "BATCH_BYTES", 500)
    random, records, paths = Random(seed), [], []
    for name in ("c.log", "a.log", "b.log"):
        lines = []
        for _ in range(random.randint(5, 15)):
            time = datetime(2026, 3, 14) + timedelta(seconds=random.randrange(20))
            texts = [f"{time} INFO app: word {random.choice('xy')}"]
            texts += [f"\tat a.B.{random.choice('xy')}(B.java:1)"] * random.choice([0, 0, 1, 3])
            records.append((time, [(name, n, t) for n, t in enumerate(texts, len(lines) + 1)]))
            lines += texts
        paths.append(write(lines, name))
    rows = [row for _, own in sorted(records, key=lambda record: record[0]) for row in own]
    view = open_source(paths, services).by_time()

    chunks = view.chunks(300)
    assert [row for chunk in chunks for row in chunk.frame().rows()] == rows
    assert all(chunk._text_(300) and "INFO" in chunk[0] for chunk in chunks)
    for _ in range(4):
        assert view.frame().rows() == rows and list(view) == [text for *_, text in rows]
        runs = [(file, n) for file, first, last in view._ranges_() for n in range(first, last + 1)]
        assert runs == [row[:2] for row in rows]
        assert [(n.file, n.number, n.text) for n in view._page_(3, 9)] == rows[3:12]
        if random.random() < 0.4:
            view, rows = view.grep("x", invert=True), [row for row in rows if "x" not in row[2]]
        else:
            key = slice(random.randrange(4), random.choice([None, -2, 99]), random.choice([1, 2]))
            view, rows = view[key], rows[key]


@pytest.mark.slow
def test_a_table_is_sorted_by_its_first_column_of_times(services, hand_over):
    days = [date(2026, 3, 9), None, date(2026, 3, 1), date(2026, 3, 5)]
    frame = pl.DataFrame({"id": ["a1", "b2", "c3", "d4"], "day": days, "unix": [4, 3, 2, 1]})
    table = as_source(frame, services).by_time()
    for view in (table, hand_over(table)):
        assert view.frame()["line"].to_list() == [3, 4, 1, 2]
        assert view.head(2)["id"].to_list() == ["c3", "d4"]
        assert view[1:].where("unix != 3")._text_(99).split() == [
            "id,day,unix",
            "d4,2026-03-05,1",
            "a1,2026-03-09,4",
        ]
    assert '"c3"' in table[0] and table.extract(r"(?P<n>\d)")["n"].to_list() == [3, 4, 1, 2]
    assert table.by_time("UNIX").frame()["line"].to_list() == [4, 3, 2, 1]
    with pytest.raises(SourceError, match=r"no column of times.*id, unix"):
        as_source(frame.drop("day"), services).by_time()
