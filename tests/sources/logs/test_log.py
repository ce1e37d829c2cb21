import os
import re
import signal
import threading
from datetime import UTC, datetime, timedelta
from itertools import product

import matplotlib
import polars as pl
import pytest
from msgspec.structs import replace

from ipyrlm.core import progress
from ipyrlm.core.errors import SourceError
from ipyrlm.sources import database, open_source
from ipyrlm.sources.logs.analysis import stored, template_counts
from ipyrlm.sources.logs.io import file


def test_a_view_prints_its_size_and_first_lines(log, shop):
    assert repr(log.lines(10, 11)) == f"2 lines of app.log\n10: {shop[9]}\n11: {shop[10]}"
    assert repr(log[1:]).endswith("and 123 more: slice this view, or iterate over it")


def test_positions(log, shop):
    assert (log[0], log[-1], list(log.tail(2)), list(log.tail(0))) == (
        shop[0],
        shop[-1],
        shop[-2:],
        [],
    )
    assert list(log.sample(7)) == list(log.sample(7)) != list(log.sample(7, seed=1))
    assert (len(log.sample(7)), len(log.sample(999)), len(log.head(999))) == (7, 144, 144)


def test_search_options(log):
    assert log.count("error") == 0
    assert log.count("error", ignore_case=True) == log.count(re.compile("error", re.I)) == 12
    assert log.count("send(Pay", literal=True) == 12


def test_habits_from_strings_work_or_name_the_call(log, shop):
    assert log.split("\n") == log.splitlines() == shop
    assert "send(" in log
    with pytest.raises(AttributeError, match=r"\.grep\(pattern\)"):
        log.find("x")
    with pytest.raises(TypeError, match=r"\.grep\("):
        re.findall("x", log)
    with pytest.raises(TypeError, match="sql"):
        log["level"]


@pytest.mark.parametrize(
    ("call", "advice"),
    [
        (lambda log: log.grep("a(?!b)"), "look-around.*Chain two greps"),
        (lambda log: log.grep("send("), "unclosed group.*literal=True"),
        (lambda log: log.grep(["a", "b"]), "join them with"),
        (lambda log: log.head(-1), "n must be a whole number"),
        (lambda log: log.lines(0, 5), "1 or more"),
        (lambda log: log.between("yesterday"), "not a time"),
        (lambda log: log.between("10:00", "09:00"), "Swap"),
        (lambda log: log.between(datetime(2025, 3, 3, tzinfo=UTC)), "tz="),
        (lambda log: log.grep("IOException").timeline(), r"records\(\) first"),
        (lambda log: log.timeline("1s"), "longer interval"),
        (lambda log: log.label("Which?", "ab"), "list of two or more"),
        (lambda log: log._text_(100), r"chunks\(100\)"),
        (lambda log: log.sql("SELECT severity FROM log"), r"(?s)severity.*log\(file, line, end_"),
        (lambda log: log.sql("SELECT * FROM logs"), r"The table is log\("),
        (lambda log: log.sql("SELEC 1"), "syntax error"),
        (lambda log: log.sql("SELECT message::INT FROM log"), "Could not convert"),
    ],
)
def test_a_mistake_gets_advice(log, call, advice):
    with pytest.raises(SourceError, match=advice):
        call(log)


def test_sql_has_a_row_for_each_record_of_the_view(log, shop):
    [row] = log.lines(10, 12).sql("SELECT * FROM log").rows(named=True)
    assert row == {
        "file": "app.log",
        "line": 10,
        "end_line": 12,
        "time": datetime(2025, 3, 3, 9, 9),
        "level": "ERROR",
        "component": "shop.pay",
        "message": "charge 9 failed",
        "template": "charge <*> failed",
        "text": "\n".join(shop[9:12]),
    }


def test_sql_results_have_plain_types(log):
    result = log.head(3).sql("SELECT sum(line), max(time) - min(time), 1 AS a, 2 AS a FROM log;")
    assert result.row(0) == (6, timedelta(minutes=2), 1, 2)
    assert result.dtypes[0] == pl.Int64
    assert log.head(1).sql("SELECT log FROM log").item()["component"] == "shop.web"


def test_a_result_goes_to_pandas_in_one_call(log):
    pytest.importorskip("pyarrow")
    assert log.sql("SELECT level FROM log").to_pandas()["level"].value_counts()["ERROR"] == 12


def test_sql_cannot_touch_files(log, tmp_path):
    for query in (f"FROM read_text('{tmp_path}/app.log')", f"FROM glob('{tmp_path}/*')"):
        with pytest.raises(SourceError, match="cannot touch files"):
            log.sql(query)
    for query in (f"COPY log TO '{tmp_path}/out.csv'", "SET threads = 1", "SELECT 1; SELECT 2"):
        with pytest.raises(SourceError, match="one SELECT"):
            log.sql(query)


@pytest.mark.parametrize("limit", ["MAX_RESULT_ROWS", "MAX_RESULT_BYTES"])
def test_a_result_too_large_is_refused(log, monkeypatch, limit):
    monkeypatch.setattr(database, limit, 100)
    with pytest.raises(SourceError, match=r"too large.*GROUP BY"):
        log.sql("SELECT text FROM log")


def test_columns_are_parsed_once_and_only_when_used(log, tmp_path, services, monkeypatch):
    read, asked = stored.load_rows, []
    monkeypatch.setattr(stored, "load_rows", lambda *given: asked.append(given[1]) or read(*given))
    query = "SELECT count(*) FROM log WHERE level = 'WARN'"
    assert log.sql(query).item() == 54
    again = open_source(tmp_path / "app.log", services)
    assert again.sql(query.replace("WARN", "ERROR")).item() == 12
    assert asked == [["level", "time"]]


def test_a_query_can_be_interrupted(log):
    log.sql("SELECT 1")
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    threading.Timer(0.5, os.kill, (os.getpid(), signal.SIGINT)).start()
    try:
        with pytest.raises(KeyboardInterrupt):
            log.sql("SELECT count(*) FROM range(1000000000000) WHERE hash(range) = 7")
    finally:
        signal.signal(signal.SIGINT, before)
    assert log.sql("SELECT count(*) FROM log").item() == 120


def test_a_result_is_kept_unless_it_could_differ(log, monkeypatch):
    query = "SELECT count(*) FROM log"
    assert [view.sql(query).item() for view in (log, log[:3], log[:5])] == [120, 3, 5]
    assert log.sql("SELECT random()").item() != log.sql("SELECT random()").item()
    monkeypatch.setattr(database.Database, "ask", lambda *_: pytest.fail("computed again"))
    assert log[:3].sql(query).item() == 3


def test_a_view_has_the_anchor_of_its_whole(log_of, shop, tmp_path, hand_over):
    log = log_of(shop, tz="UTC")
    anchor = log.head(0)._anchor_()
    assert (anchor.files, anchor.options) == ({"app.log": str(tmp_path / "app.log")}, {"tz": "UTC"})
    assert hand_over(log)._anchor_() is None
    assert log._anchor_().revision == anchor.revision != log_of(shop[1:])._anchor_().revision


def test_between_takes_whole_records_in_any_order(log, log_of, shop):
    assert list(log.between("2025-03-03 09:09", "2025-03-03T09:11")) == shop[9:13]
    assert list(log.between("9:09", "09:11")) == shop[9:13]
    shuffled = log_of([shop[2], shop[0], shop[3], shop[1]], "b.log", tz="Europe/Paris")
    assert list(shuffled.between(end="2025-03-03T08:02Z")) == [shop[0], shop[1]]


def test_records_reach_across_a_very_long_trace(log_of, shop):
    log = log_of([*shop[:10], *["\tat deep.Call"] * 900, "\tat last.Call", *shop[12:]])
    assert list(log.grep("last").records()._ranges_()) == [("app.log", 10, 911)]


def test_templates_lead_back_to_a_line(log, shop):
    assert log.templates().row(2) == (
        *(
            "charge <*> failed",
            12,
            "ERROR",
            datetime(2025, 3, 3, 9, 9),
            datetime(2025, 3, 3, 10, 59),
        ),
        *("app.log", 10, shop[9]),
    )


def test_templates_past_the_limit_are_counted_as_other(log, monkeypatch):
    monkeypatch.setattr(template_counts, "BATCH_KEYS", 1)
    monkeypatch.setattr(template_counts, "MAX_SHAPES", 2)
    assert log.templates().select("template", "count").row(2) == (template_counts.OTHER, 12)
    assert log.sql("SELECT template FROM log WHERE line = 10").item() == template_counts.OTHER


def test_free_text_is_grouped_alike_in_one_batch_or_many(log_of, monkeypatch):
    names = ["".join(letters) for letters in product("ghjklmnpq", repeat=3)]
    lines = [f"INFO session 7 opened for {name}" for name in names]
    lines += [f"INFO session {name} opened for kim" for name in ("west", "east")]
    lines += ["INFO session 7 closed for kim"]
    whole = log_of(lines).templates().select("template", "count").rows()
    assert (whole[0], len(whole)) == (("session <*> opened for <*>", 729), 4)
    monkeypatch.setattr(template_counts, "BATCH_KEYS", 150)
    assert log_of(lines).templates().select("template", "count").rows() == whole


def test_timeline_counts_and_draws(log):
    matplotlib.use("agg")
    import matplotlib.pyplot as plt

    counts = log.timeline("1h")
    assert counts.select(pl.col("time").dt.hour(), "level", "count", "line").rows() == [
        (9, "ERROR", 6, 10),
        (9, "INFO", 54, 1),
        (10, "ERROR", 6, 82),
        (10, "WARN", 54, 73),
    ]
    assert sorted(bar.get_height() for bar in plt.gca().patches) == [6, 6, 54, 54]
    plt.close()


def test_diff_names_what_is_new_gone_or_more_frequent(log_of, shop):
    burst = [f"2025-03-03 10:59:{n:02} ERROR shop.pay: charge {n} failed" for n in range(30)]
    log = log_of([*shop, *burst])
    changes = log.between("10:00").diff(log.between(end="10:00"))
    assert changes.select("change", "count", "baseline_count", "line").rows() == [
        ("new", 54, 0, 73),
        ("more", 36, 6, 82),
        ("gone", 0, 54, 1),
    ]


def test_the_card_of_a_small_log_is_exact(log, tmp_path):
    card = log._card_()
    assert not card.sampled
    assert card.facts["size"].endswith("144 lines, 120 records")
    assert card.facts["time span"] == "2025-03-03 09:00:00 to 2025-03-03 10:59:00"
    assert card.levels == {"INFO": 54, "WARN": 54, "ERROR": 12}
    assert card.templates["charge <*> failed"] == 12
    assert sum(sum(bucket.counts.values()) for bucket in card.timeline) == 120
    assert {c.name: c.common for c in card.columns}["component"] == (
        "shop.db",
        "shop.web",
        "shop.pay",
    )
    assert str(tmp_path) not in repr(card)


def test_the_card_of_a_large_log_is_sampled_without_a_scan(log_of, shop, monkeypatch):
    monkeypatch.setattr(file, "build_index", lambda *_: pytest.fail("the file was scanned"))
    log = log_of([*shop * 400, "2025-03-09 00:00:00 INFO shop.web: the end"])
    card = log._card_()
    assert card.sampled
    assert re.search("about 5[78],000 lines", card.facts["size"])
    assert card.facts["time span in the sample"].endswith("2025-03-09 00:00:00")
    assert list(log.head(2)) == shop[:2]


def test_a_long_query_shows_progress_and_stops_with_it(write, shop, services, monkeypatch):
    class Reporter(progress.Silent):
        def progress(self, label, done, total):
            if label == "Querying" and done < total:
                raise KeyboardInterrupt

    log = open_source(write(shop), replace(services, reporter=Reporter()))
    monkeypatch.setattr(progress, "QUIET_SECONDS", 0)
    with pytest.raises(KeyboardInterrupt):
        log.sql("SELECT sum(hash(line + range)) FROM log, range(1000000000000)")


@pytest.mark.usefixtures("tiny_blocks")
def test_progress_shows_only_for_slow_scans_and_survives_an_interrupt(
    write, shop, services, monkeypatch, home
):
    class Reporter(progress.Silent):
        def progress(self, label, done, total):
            seen.append(done == total)
            if len(seen) == 3:
                raise KeyboardInterrupt

    seen = []
    log = open_source(write(shop), replace(services, reporter=Reporter()))
    monkeypatch.setattr(progress, "QUIET_SECONDS", 1000)
    assert (log.count("ERROR"), seen) == (12, [])
    monkeypatch.setattr(progress, "QUIET_SECONDS", 0)
    with pytest.raises(KeyboardInterrupt):
        log.sql("SELECT count(*) FROM log")
    assert seen == [False, False, False]
    assert not list(home.rglob("draft-*"))
    assert log.sql("SELECT count(*) FROM log").item() == 120
