"""A query must give the same result from only the columns that it uses as from all of them."""

import pytest

from ipyrlm.sources.database import connect


def usage(query):
    with connect() as database:
        return database.usage(query, ["log", "files", "lines"])


@pytest.mark.parametrize(
    "query",
    [
        "FROM log",
        "TABLE log",
        "FROM log SELECT LEVEL",
        "SELECT * EXCLUDE (text) FROM log",
        "SELECT l.* FROM log l",
        "SELECT COLUMNS('^l') FROM log",
        "SELECT max(COLUMNS(lambda c: c LIKE '%e')) FROM log",
        "SELECT Log FROM log",
        "SELECT to_json(l) FROM log AS l",
        "SELECT log.to_json() FROM log",
        "SELECT log['component'] FROM log",
        "SELECT message.upper(), log.component.upper() FROM log",
        "SELECT #5 FROM log",
        "SELECT e FROM log AS t(a, b, c, d, e)",
        "SELECT count(*) FROM log a JOIN log b USING (Level)",
        "SELECT count(*) FROM log NATURAL JOIN (SELECT 'ERROR' AS \"level\")",
        "SELECT ERROR FROM log PIVOT (count(*) FOR level IN ('ERROR'))",
        "PIVOT log ON level IN ('ERROR') USING count(*) GROUP BY component",
        "SELECT v FROM log UNPIVOT (v FOR k IN ('level', message))",
        "SELECT 'x' AS level FROM log WHERE level = 'ERROR'",
        "SELECT [line + x FOR x IN [1]], rank() OVER (ORDER BY time) FROM log",
        "SELECT (SELECT count(*) FROM log WHERE template = o.template) FROM log o",
        "WITH log AS (SELECT component FROM log) SELECT count(DISTINCT component) FROM log",
        "SELECT count(DISTINCT level) FROM query('FROM log')",
        "SELECT column_name FROM (DESCRIBE log)",
        "SELECT column_name FROM information_schema.columns WHERE table_name = 'log'",
        "SELECT name FROM pragma_table_info('log')",
        "SELECT " + " || ".join(["level"] * 400) + " AS levels FROM log",
    ],
    ids=lambda query: query[:60],
)
def test_leaving_out_unused_columns_changes_no_result(log, query):
    view = log.head(24)
    with connect() as database:
        database.register("log", view.sql("SELECT * FROM log"))
        expected = database.ask(query, "log")
    result = view.sql(query)
    assert result.columns == expected.columns
    assert sorted(map(repr, result.rows())) == sorted(map(repr, expected.rows()))


@pytest.mark.parametrize(
    ("query", "columns"),
    [
        ("SELECT count(*) FROM log", set()),
        ("SELECT 1 AS text FROM log WHERE message LIKE '%template%' -- time", {"message"}),
        ('FROM log, range(3) SELECT "User Id"', {"user id"}),
        (
            "WITH RECURSIVE t(n) AS (SELECT line FROM log UNION SELECT n FROM t) SELECT 1",
            {"line", "n"},
        ),
    ],
)
def test_only_names_of_columns_count(query, columns):
    assert usage(query).columns == columns


@pytest.mark.parametrize(
    ("query", "tables"),
    [
        ("SELECT lines FROM Files WHERE file LIKE '%symbols%'", {"files"}),
        ("SELECT (SELECT count(*) FROM lines) FROM files", {"files", "lines"}),
        ("WITH lines AS (FROM files) FROM lines", {"files"}),
        ("WITH lines AS (FROM lines) FROM lines", {"lines"}),
        ("WITH lines AS (SELECT 1) FROM main.lines", {"lines"}),
        ("FROM (WITH lines AS (SELECT 1) FROM lines), lines", {"lines"}),
        ("SUMMARIZE lines", {"lines"}),
        ("PRAGMA table_info('lines')", None),
        ("FROM query_table('li' || 'nes')", None),
    ],
)
def test_tables(query, tables):
    assert usage(query).tables == tables


@pytest.mark.parametrize(
    ("query", "repeatable"),
    [
        ("SELECT rank() OVER (ORDER BY line) FROM log WHERE text LIKE '%unknown localhost%'", True),
        ("SELECT RANDOM()", False),
        ("SELECT current_date", False),
        ("SELECT localtimestamp", False),
        ("SELECT time.age() FROM log", False),
        ("SELECT line FROM log WHERE time > now() - INTERVAL 1 HOUR", False),
        ("SELECT line FROM log USING SAMPLE 5", False),
        ("SELECT line FROM log TABLESAMPLE 5", False),
        ("FROM query('SELECT random()')", False),
    ],
)
def test_a_query_of_the_clock_or_chance_is_not_repeatable(query, repeatable):
    assert usage(query).repeatable == repeatable
