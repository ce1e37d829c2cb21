import pandas as pd
import polars as pl
import pytest

from ipyrlm.core.errors import SourceError
from ipyrlm.sources import database, open_source

LOG = """\
2026-03-01 10:00:00,000 INFO api: started
2026-03-01 10:00:01,000 ERROR db: connection 17 lost
  at Pool.get
2026-03-01 10:00:02,000 WARN api: slow
2026-03-01 10:00:03,000 ERROR db: connection 18 lost
"""


@pytest.fixture
def log(tmp_path, services):
    for name in ("a.log", "b.log"):
        (tmp_path / name).write_text(LOG)
    return open_source([tmp_path / "a.log", tmp_path / "b.log"], services)


def test_where_keeps_whole_records_in_every_file(log, monkeypatch):
    monkeypatch.setattr(database, "BATCH_ROWS", 3)
    runs = [(name, *run) for name in ("a.log", "b.log") for run in [(2, 3), (5, 5)]]
    assert list(log.where("level = 'ERROR' -- and no others")._ranges_()) == runs
    assert list(log.where("template = 'connection <*> lost'")._ranges_()) == runs
    last = log.where("file = 'b.log' AND time = (SELECT max(time) FROM log)")
    assert list(last._ranges_()) == [("b.log", 5, 5)]
    assert len(log.head(3).where("component = 'db'")) == 2
    assert len(log.where("false").where("true")) == 0


@pytest.mark.parametrize(
    ("condition", "advice"),
    [
        ("levle = 'ERROR'", "The table is log"),
        ("true) UNION SELECT (1", "one SQL condition"),
        ("", "one SQL condition"),
        (None, "one SQL condition"),
    ],
)
def test_a_bad_condition_gets_advice(log, condition, advice):
    with pytest.raises(SourceError, match=advice):
        log.where(condition)


def test_where_on_a_view_of_a_repository(tmp_path, services):
    (tmp_path / "a.py").write_text("x = 1\ny = 22\n")
    (tmp_path / "b.py").write_text("z = 333\n")
    view = open_source(tmp_path, services, kind="repo").grep("=").where("length(text) > 5")
    assert list(view._ranges_()) == [("a.py", 2, 2), ("b.py", 1, 1)]


@pytest.mark.parametrize("frame", [pl.DataFrame, pd.DataFrame])
def test_the_lines_behind_rows(log, frame):
    rows = {"file": ["b.log", "a.log", "a.log", "c.log", None], "line": [2, 3, 99, 1, None]}
    assert list(log.lines(frame(rows))._ranges_()) == [("a.log", 3, 3), ("b.log", 2, 3)]
    assert not log.lines(frame({"file": [], "line": []}))
    assert list(log.head(5).lines(frame({"line": [4, -1, 2**50]}))._ranges_()) == [("a.log", 4, 4)]
    with pytest.raises(SourceError, match="need the columns `file` and `line`"):
        log.lines(frame({"line": [1]}))
    with pytest.raises(SourceError, match="numbers of lines"):
        log.lines(frame({"file": ["a.log"], "line": ["one"]}))


def test_rows_that_name_other_files_are_told_of(log, capsys):
    assert not log.lines(pl.DataFrame({"file": ["a.log"], "line": [99]}))
    assert not capsys.readouterr().err
    assert not log.lines(pl.DataFrame({"file": ["web1/a.log"], "line": [1]}))
    assert "such as 'web1/a.log', and it has 'a.log', 'b.log'." in capsys.readouterr().err


def test_the_code_behind_the_rows_of_a_pandas_frame(tmp_path, services):
    (tmp_path / "a.py").write_text("x = 1\ny = 2\nz = 3\n")
    repo = open_source(tmp_path, services, kind="repo")
    rows = pd.DataFrame({"file": ["a.py", None], "line": [2, None], "end_line": [3, None]})
    assert list(repo.lines(rows)) == list(repo.grep("=").lines(rows)) == ["y = 2", "z = 3"]
