"""Choose again the lines that were counted. They are given only if they come to the same number."""

import re
from typing import Any

from ipyrlm.core.source import Source

MAX_LINES_OF_CODE = 1_000_000
_PLAIN_COUNT = re.compile(
    r"\s*SELECT\s+count\s*\(\s*[*1]?\s*\)(?:\s+(?:AS\s+)?\w+)?"
    r"\s+FROM\s+(?P<table>\w+)(?:\s+WHERE\b(?P<condition>.*?))?[\s;]*",
    re.IGNORECASE | re.DOTALL,
)
_STRING = re.compile(r"'[^']*'")
_SUBQUERY = re.compile(r"\bSELECT\b|\(\s*FROM\b", re.IGNORECASE)
_PLACES_IN_CODE = {"lines": "file, line", "log": "file, line", "symbols": "file, line, end_line"}


def is_ours(value: object) -> bool:
    """Whether it is a log, a table or code. A plug-in's methods may do anything."""
    from ipyrlm.sources.line_view import LineView

    return isinstance(value, LineView) or _is_code(value)


def can_hold(source: Source, lines: int) -> bool:
    """A view of code holds its lines' text, which counting them did not need room for."""
    return lines <= MAX_LINES_OF_CODE or not _is_code(source)


def if_as_long(view: Any, number: int) -> Source | None:
    return view if len(view) == number else None


def is_repeatable(condition: str, params: object = None) -> bool:
    """Whether a SQL condition chooses the same records each time. A subquery may break a tie."""
    from ipyrlm.sources.database import connect

    if _SUBQUERY.search(_STRING.sub("", condition)):
        return False
    with connect() as database:
        # A clause after the condition, such as GROUP BY, does not parse in the brackets.
        return database.usage(f"SELECT 1 WHERE ({condition}\n)", []).repeatable


def counted_by(source: Any, query: str, number: int) -> Source | None:
    """The lines behind `SELECT count(*) FROM table WHERE …`. Any other query has none."""
    if not (plain := _PLAIN_COUNT.fullmatch(query)) or not can_hold(source, number):
        return None
    table, condition = plain["table"].lower(), plain["condition"]
    if condition and not is_repeatable(condition):
        return None
    if _is_code(source):
        if table not in _PLACES_IN_CODE:
            return None
        where = f"WHERE ({condition}\n)" if condition else ""
        rows = source.sql(f"SELECT {_PLACES_IN_CODE[table]} FROM {table} {where}")
        return source.lines(rows) if len(rows) == number else None
    if table != source._table:
        return None
    view = source.where(condition) if condition else source
    # A log's record may have several lines.
    same = len(view) == number or view.sql(f"SELECT count(*) FROM {table}").item() == number
    return view if same else None


def _is_code(value: object) -> bool:
    from ipyrlm.sources.repos.code import Code

    return isinstance(value, Code)
