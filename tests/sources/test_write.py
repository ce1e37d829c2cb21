import csv
import json
from datetime import datetime

import polars as pl
import pytest

from ipyrlm.core.errors import SourceError
from ipyrlm.sources import as_source, open_source, writing
from ipyrlm.sources.database import Database
from ipyrlm.sources.logs.analysis import log_sql

READERS = {
    "a.parquet": pl.read_parquet,
    "a.CSV": pl.read_csv,
    "a.tsv": lambda path: pl.read_csv(path, separator="\t"),
    "a.jsonl": pl.read_ndjson,
}


@pytest.fixture
def out(tmp_path_factory):
    return tmp_path_factory.mktemp("o'ut [1]")


@pytest.mark.slow
@pytest.mark.parametrize("name", READERS)
def test_the_file_has_the_rows_of_select_star(log, out, name, monkeypatch):
    monkeypatch.setattr(log_sql, "MAX_SORTED_RECORDS", 0)
    view = log.grep("order 1", invert=True)
    assert view.write(out / name) == out / name
    written = READERS[name]((out / name).read_bytes())
    if name != "a.parquet":
        written = written.with_columns(pl.col("time").str.to_datetime(time_unit="us"))
    assert written.rows() == view.sql("FROM log ORDER BY line").rows()
    assert [path.name for path in out.iterdir()] == [name]


def test_a_view_by_time_is_written_in_that_order(log_of, out):
    log = log_of(["2026-03-14 10:00:02 INFO a: late", "2026-03-14 10:00:01 INFO a: early"])
    path = log.by_time().write(out / "a.csv", columns=["MESSAGE", "line"])
    assert path.read_text() == '"message",line\n"early",2\n"late",1\n'
    assert log.grep("absent").write(path, columns=["time"]).read_text() == "time\n"


@pytest.mark.slow
def test_records_too_long_for_the_usual_memory_are_written(log_of, out, monkeypatch):
    monkeypatch.setattr(writing, "MEMORY", 8)
    log = log_of([f"2026-03-14 10:00:00 INFO a: {letter * 2**22}" for letter in "xyz"])
    written = pl.read_parquet(log.write(out / "a.parquet").read_bytes())
    assert written["text"].to_list() == list(log)


def test_text_stays_text_in_a_spreadsheet(services, out):
    formulas = ["=1+1", "+1", "-1+1", "@SUM(A1)", "\t=1", "\r=1", " =1", "\n=1", "-\n=1"]
    others = ["-", "-1.5", "a;=1", 'é,"b"\n=1', ""]
    texts = pl.Series(formulas + others)
    frame = pl.DataFrame({"=name": texts, "kind": texts.cast(pl.Categorical), "n": -1e-9})
    table = as_source(frame, services)
    with table.write(out / "a.csv").open(newline="", encoding="utf-8") as file:
        header, *rows = csv.reader(file)
    assert header == ["'=name", "kind", "n"]
    assert rows == [[text, text, "-1e-09"] for text in [*(f"'{f}" for f in formulas), *others]]
    assert pl.read_ndjson(table.write(out / "a.jsonl").read_bytes())["=name"].equals(texts)


def test_a_table_and_code_are_written_under_their_own_columns(write, services, tmp_path, out):
    frame = pl.DataFrame({"at": [datetime(2026, 3, 14)] * 2, "x": [1.5, float("nan")]})
    lines = as_source(frame, services)[1:].write(out / "a.jsonl").read_text().splitlines()
    assert list(map(json.loads, lines)) == [{"at": "2026-03-14 00:00:00", "x": None}]
    write(["a,b", "1,2"], "code/data.csv")
    view = open_source(tmp_path / "code", services, kind="repo").grep("1")
    assert view.write(out / "a.csv").read_text() == '"file",line,"text"\n"data.csv",2,"1,2"\n'
    with pytest.raises(SourceError, match="one of this source's files"):
        view.write(tmp_path / "code/data.csv")


@pytest.mark.parametrize("kind", ["log", "table"])
def test_no_name_for_a_source_file_is_written_over(write, services, out, kind):
    first, second = (write("id,n\n1,2\n", name) for name in ("a.csv", "b.csv"))
    (out / "soft.csv").symlink_to(second)
    (out / "hard.csv").hardlink_to(second)
    view = open_source([first, second], services, kind=kind)[:1]
    for path in (first, second, out / "soft.csv", out / "hard.csv"):
        with pytest.raises(SourceError, match="one of this source's files"):
            view.write(path)
    assert first.read_text() == second.read_text() == "id,n\n1,2\n"


def test_an_earlier_file_is_replaced_only_by_a_whole_one(log, out, monkeypatch):
    def interrupted(database, query, path, options):
        path.write_text("half")
        raise KeyboardInterrupt

    (path := out / "a.csv").write_text("earlier")
    path.chmod(0o600)
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Database, "write", interrupted)
        log.write(path, columns=["line"])
    assert [each.read_text() for each in out.iterdir()] == ["earlier"]
    assert log.head(1).write(path, columns=["line"]).read_text() == "line\n1\n"
    assert path.stat().st_mode & 0o777 == 0o600


def test_a_tilde_is_the_home_folder_or_else_part_of_the_name(log, services, out, monkeypatch):
    monkeypatch.setenv("HOME", str(out))
    monkeypatch.chdir(out)
    assert log.write("~/a.csv", columns=["line"]) == out / "a.csv"
    assert log.write("~draft.csv", columns=["line"]).read_text() == (out / "a.csv").read_text()
    assert open_source("~dra*.csv", services)._files() == ["~draft.csv"]


def test_a_read_only_file_is_kept(log, out, monkeypatch):
    (path := out / "a.csv").write_text("earlier")
    monkeypatch.setattr(writing.os, "access", lambda *_: False)  # Root may write to any file.
    with pytest.raises(SourceError, match="read-only"):
        log.write(path)
    assert path.read_text() == "earlier"


@pytest.mark.parametrize(
    ("name", "columns", "advice"),
    [
        ("a.xlsx", None, r"end in one of \.parquet"),
        ("s3://bucket/a.csv", None, "on this machine"),
        (None, None, "path of a file"),
        ("absent/a.csv", None, r"Cannot write absent/a\.csv: No such"),
        ("a.csv", "time", "list of names"),
        ("a.csv", ["tiem"], r"The table is log\("),
    ],
)
def test_a_mistake_gets_advice_and_leaves_no_file(log, out, monkeypatch, name, columns, advice):
    monkeypatch.chdir(out)
    with pytest.raises(SourceError, match=advice):
        log.write(name, columns=columns)
    assert not list(out.iterdir())
