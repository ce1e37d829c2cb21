"""`sql` over several sources and frames, and with parameters."""

import json
from datetime import UTC, datetime

import numpy as np
import pandas as pd
import polars as pl
import pytest

from ipyrlm.core.errors import SourceError
from ipyrlm.sources import as_source, open_source
from ipyrlm.sources.database import connect
from ipyrlm.sources.provenance import provenance_of
from ipyrlm.sources.strings import Text


def events(offset, hour, **extra):
    return [
        json.dumps(
            {"ts": f"2026-03-14T{hour}:00:0{n}{offset}", "level": "info", "msg": f"step {n}"}
            | {"req": f"r{n}", "uid": n % 2, **extra}
        )
        for n in range(4)
    ]


@pytest.fixture
def paris(log_of):
    return log_of(events("+01:00", 12), "paris.log")


@pytest.fixture
def denver(log_of):
    return log_of(events("-07:00", "04"), "denver.log")


USERS = {"uid": [0, 1], "plan": ["free", "pro"]}
PRO = "SELECT file, line FROM log JOIN users USING (uid) WHERE plan = 'pro' ORDER BY line"


@pytest.mark.parametrize("kind", ["polars", "pandas", "csv", "view"])
def test_any_table_joins_under_its_keyword(paris, write, services, kind):
    csv = write("uid,plan\n0,free\n1,pro\n", "users.csv")
    users = {
        "polars": lambda: pl.DataFrame(USERS),
        "pandas": lambda: pd.DataFrame(USERS).set_index("uid"),
        "csv": lambda: open_source(csv, services, kind="table"),
        "view": lambda: open_source(csv, services, kind="table")[1:],
    }[kind]()
    rows = paris.sql(PRO, users=users)
    assert rows.rows() == [("paris.log", 2), ("paris.log", 4)]
    assert provenance_of(rows).view is paris


def test_a_join_sees_the_frame_as_it_is_now(paris):
    users = pd.DataFrame(USERS)
    assert len(paris.sql(PRO, users=users)) == 2
    users["plan"] = "pro"
    assert len(paris.sql(PRO, users=users)) == 4


def test_a_join_refuses_a_log_that_was_rewritten(paris, denver, write):
    query = "SELECT count(*) FROM log JOIN other USING (req)"
    assert paris.sql(query, other=denver).item() == 4
    write("", "denver.log")
    with pytest.raises(SourceError, match=r"denver\.log"):
        paris.sql(query, other=denver)


@pytest.mark.slow
def test_logs_in_different_zones_join_as_instants(paris, denver, services, capsys):
    query = "SELECT b.time FROM {} a JOIN other b USING (time) WHERE time >= '2026-03-14T11:00:03Z'"
    assert paris.sql(query.format("log"), other=denver).item() == datetime(2026, 3, 14, 12, 0, 3)
    assert denver.sql(query.format("log"), other=paris).item() == datetime(2026, 3, 14, 4, 0, 3)
    deploys = pl.DataFrame({"time": [datetime(2026, 3, 14, 11, 0, 2, tzinfo=UTC)]})
    after = "SELECT count(*) FROM data, a, b WHERE a.time = b.time AND b.time >= data.time"
    assert as_source(deploys, services).sql(after, a=paris, b=denver).item() == 2
    assert capsys.readouterr().err == ""


def test_the_gaps_of_each_source_are_told_under_its_name(paris, log_of, write, services, capsys):
    local = log_of(["2026-03-14 12:00:01 INFO a: no zone"], "local.log")
    costs = open_source(write("uid,cost\n0,N/A\n1,2\n2,3\n", "c.csv"), services, kind="table")
    query = "SELECT sum(cost) FROM log JOIN b USING (time) JOIN costs USING (uid)"
    assert paris.sql(query, b=local, costs=costs).item() == 2
    told = capsys.readouterr().err
    assert "In costs: " in told and "b does not say which zone" in told


@pytest.mark.slow
def test_a_repository_joins_from_either_side(paris, denver, write, services, tmp_path):
    write(["x = 1", "log('step 2')"], "code/a.py")
    repo = open_source(tmp_path / "code", services, kind="repo")
    query = "SELECT c.file, c.line, log.line FROM log JOIN {} c ON contains(c.text, message)"
    assert repo.sql(query.format("lines"), log=paris).rows() == [("a.py", 2, 3)]
    for code in (repo, repo.grep("log")):
        assert paris.sql(query.format("code"), code=code).rows() == [("a.py", 2, 3)]
    assert len(paris.sql(query.format("notes"), notes=Text("on step 1", "notes"))) == 1
    both = "SELECT DISTINCT b.template FROM log JOIN b USING (template)"
    assert paris.sql(both, b=denver).rows() == [("step <*>",)]


def test_a_tables_line_does_not_hide_that_of_a_log(log_of, services):
    log = log_of([*events("Z", 11) * 5, *events("Z", 12, rare=7)[:1]])
    users = as_source(pl.DataFrame(USERS), services)
    assert log.sql("SELECT line FROM log JOIN u USING (uid) WHERE rare = 7", u=users).item() == 21
    assert log.sql("SELECT u.line FROM log JOIN u USING (uid) WHERE rare = 7", u=users).item() == 1


@pytest.mark.parametrize(
    ("query", "is_whole"),
    [
        ("SELECT log.time, u.* FROM log JOIN users u USING (uid)", False),
        ("SELECT time FROM log WHERE uid IN (FROM users)", False),
        ("WITH few AS (SELECT uid FROM log) FROM few JOIN users USING (uid)", False),
        ("SELECT * FROM log JOIN users USING (uid)", True),
        ("SELECT users.* FROM log AS users", True),
        ("SELECT (SELECT max(l.*) FROM users) FROM log l", True),
        ("SELECT 1 FROM log, users WHERE COLUMNS('^u') = 1", True),
        ("SELECT details.* FROM log", True),
    ],
)
def test_a_star_for_another_table_does_not_parse_all_of_a_log(query, is_whole):
    with connect() as database:
        assert (database.usage(query, ["log", "users"]).of("log").columns is None) == is_whole


def test_a_parameter_is_a_value_and_never_sql(paris):
    count = "SELECT count(*) FROM log WHERE req = ?"
    assert [paris.sql(count, [req]).item() for req in ("r1", "r9", "' OR ''='")] == [1, 0, 0]


@pytest.mark.slow
@pytest.mark.parametrize(
    "uids", [[1], (1,), {1}, pl.Series([1]), pd.Series([1]), np.array([1]), [np.int64(1)]]
)
def test_a_parameter_may_be_any_list(paris, uids):
    query = "SELECT count(*) FROM log WHERE uid IN $Uids AND time > '2026-03-14T11:00:02Z'"
    assert paris.sql(query, {"Uids": uids}).item() == 1
    assert len(paris.where("uid IN ?", [uids])) == 2


@pytest.mark.slow
@pytest.mark.parametrize(
    "instant",
    [
        "2026-03-14T11:00:02Z",
        "2026-03-14 04:00:02-07:00",
        datetime(2026, 3, 14, 11, 0, 2, tzinfo=UTC),
        datetime(2026, 3, 14, 12, 0, 2),
        np.datetime64("2026-03-14T12:00:02", "ns"),
    ],
)
def test_a_parameter_with_an_offset_is_an_instant(paris, instant):
    query = """SELECT ? AS é, ?, count(*) FROM log WHERE time>=? AND time >= ?::TIMESTAMP
        AND time < '2026-03-14T11:00:03Z' AND message != ? LIMIT ?"""
    text = "2026-03-14T11:00Z"
    assert paris.sql(query, [text, None, instant, instant, "é'", 5]).rows() == [(text, None, 1)]
    assert len(paris.where("time >= $t AND $t <= time", {"t": instant})) == 2


@pytest.mark.parametrize(
    ("query", "arguments", "advice"),
    [
        ("SELECT ?, ?", {"params": [1]}, "has 2 by position, and params has 1"),
        ("SELECT '$a'", {"params": {"a": 1}}, r"has no parameters, and params has \$a"),
        ("SELECT ?", {"params": "a"}, "params is a list"),
        ("SELECT ?", {"params": [object()]}, "object"),
        ("SELECT $req", {"req": "r1"}, r"params=\{'req'"),
        ("FROM log", {"LOG": pl.DataFrame(USERS)}, "another keyword"),
        ("SELECT plna FROM u", {"u": pl.DataFrame(USERS)}, r"tables are log\(.*u\(.*uid, plan\)"),
        ("FROM log, read_text(?)", {"params": [__file__]}, "cannot touch files"),
        (f"FROM log, u, read_text('{__file__}')", {"u": pl.DataFrame(USERS)}, "cannot touch files"),
    ],
    ids=range(9),
)
def test_a_mistake_gets_advice(paris, query, arguments, advice):
    with pytest.raises(SourceError, match=advice):
        paris.sql(query, **arguments)
