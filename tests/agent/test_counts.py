"""A count cites the lines that were counted, or none."""

import builtins
import gc
import weakref

import pytest

from driving import LOG
from ipyrlm.repl import functions
from ipyrlm.repl.assignments import assignments
from ipyrlm.repl.cell_runner import Cell

DB = [("app.log", 2, 2), ("app.log", 4, 4)]
TRACE = "2026-03-01 10:00:06,000 FATAL api: crashed\n  at main\n"


@pytest.fixture
def names(tmp_path):
    (tmp_path / "app.log").write_text(LOG + TRACE)
    (tmp_path / "users.csv").write_text("name,plan\nann,pro\nbob,free\ncy,pro\n")
    (tmp_path / "many.log").write_text("hit\nmiss\n" * 25)
    (tmp_path / "code").mkdir()
    (tmp_path / "code/a.py").write_text("x = 1\ndef f():\n    return 2  # TODO\n")
    files = {"log": "app.log", "many": "many.log", "repo": "code"}
    assignments.clear()
    opened = {name: functions.rlm_open(tmp_path / file) for name, file in files.items()}
    opened["table"] = functions.rlm_open(tmp_path / "users.csv", kind="table")
    return opened | {"__builtins__": vars(builtins) | {"FINAL": functions.FINAL}}


def run(names, *cells):
    for code in cells:
        error = None
        with Cell(code) as cell:
            try:
                exec(code, names)
            except ZeroDivisionError as raised:
                error = raised
        final = cell.result(names, error).final
    return final


def cited(final):
    return [(c.document_id, c.start_line, c.end_line) for a in final.assertions for c in a.evidence]


def count(source, rest):
    return f'{source}.sql("SELECT count(*) FROM {rest}").item()'


@pytest.mark.parametrize(
    ("expression", "lines"),
    [
        ("log.count('ERROR db')", DB),
        ("log.count('error DB', ignore_case=True)", DB),
        ("log.count('2026.*ERROR db')", DB),
        ("len(log.grep('ERROR')[:2])", DB),
        ("log.grep('ERROR').count('db')", DB),
        ("len(log)", [("app.log", 1, 8)]),
        (count("log", "log WHERE message = 'connection lost';"), DB),
        (count("log", "log WHERE level = 'FATAL'"), [("app.log", 7, 8)]),
        ("int(log.grep('ERROR db').sql('select count(1) as n from log')[0, 0])", DB),
        ("table.count('free')", [("users.csv", 2, 2)]),
        ("len(table.where(\"name > 'b'\"))", [("users.csv", 2, 3)]),
        (count("table", "data WHERE plan = 'pro'"), [("users.csv", 1, 1), ("users.csv", 3, 3)]),
        ("repo.count('TODO', '*.py')", [("a.py", 3, 3)]),
        ("len(repo.grep('TODO'))", [("a.py", 3, 3)]),
        (count("repo", "lines WHERE text LIKE 'x%'"), [("a.py", 1, 1)]),
        (count("repo", "symbols WHERE name = 'f'"), [("a.py", 2, 3)]),
    ],
)
def test_a_count_cites_its_lines(names, expression, lines):
    assert cited(run(names, f"FINAL({expression})")) == lines
    assert cited(run(names, f"n = {expression}", "print(n)", "FINAL(n)")) == lines


def test_ranges_past_the_first_twenty_are_omitted(names):
    (made,) = run(names, "FINAL(many.count('hit'))").assertions
    assert (made.statement, len(made.evidence), made.omitted) == ("25", 20, 5)


@pytest.mark.parametrize(
    "cells",
    [
        ["n = log.count('ERROR db')\nother = log.count('INFO')\nFINAL(n)"],
        ["n = log.count('INFO')", "n = log.count('ERROR db')", "m = n\nif m:\n    FINAL(m)"],
        ["word = 'db'", "FINAL(log.count(f'ERROR {word}'))"],
        ["hits = log.grep('ERROR db')", "n = len(hits)", "1 / 0", "FINAL(n)"],
    ],
)
def test_of_equal_counts_the_one_that_was_given_is_cited(names, cells):
    assert cited(run(names, *cells)) == DB


@pytest.mark.parametrize(
    "cells",
    [
        ["log.count('INFO')\nFINAL(1 + 1)"],
        ["FINAL(log.count('ERROR') - 1)"],
        ["FINAL(log.count('nothing'))"],
        ["FINAL('banana'.count('n'))"],
        ["n = log.count('INFO')", "n = 2", "FINAL(n)"],
        ["n = log.count('INFO')", "for n in [2]: pass", "FINAL(n)"],
        ["n = log.count('INFO')", "for n in [2]: FINAL(n)"],
        ["n = log.count('INFO')", "from os import SEEK_END as n", "FINAL(n)"],
        ["def f():\n    global n\n    n = 2", "n = log.count('INFO')", "f()", "FINAL(n)"],
        ["n = 2", "1 / 0\nn = log.count('INFO')", "FINAL(n)"],
        ["v = log.grep('INFO')\nn = len(v)", "v = log.grep('ERROR db')", "FINAL(n)"],
        ["w = 'INFO'\nn = log.count(w)\nw = 'ERROR db'\nFINAL(n)"],
        ["v = log.grep('INFO')", "def f(v):\n    FINAL(len(v))\nf('ab')"],
        ["n = log.count('INFO')", "log.refresh()", "FINAL(n)"],
        ["len = lambda view: 2", "FINAL(len(log.grep('INFO')))"],
        ["if 0: FINAL(log.count('INFO'))\nFINAL(2)"],
        ["FINAL(len(log.where('random() < 2')))"],
        ["FINAL(log.sql('SELECT count(DISTINCT line) FROM log').item())"],
        ["FINAL(" + count("log", "log WHERE line IN (SELECT line FROM log LIMIT 2)") + ")"],
        ["FINAL(" + count("log", "log WHERE line = 1 GROUP BY level") + ")"],
        ["FINAL(" + count("repo", "files") + ")"],
    ],
)
def test_in_doubt_nothing_is_cited(names, cells):
    assert cited(run(names, *cells)) == []


def test_a_counted_view_is_not_kept_alive(names):
    run(names, "view = log.grep('INFO')\nn = len(view)")
    view = weakref.ref(names.pop("view"))
    gc.collect()
    assert view() is None
    assert cited(run(names, "FINAL(n)")) == []
