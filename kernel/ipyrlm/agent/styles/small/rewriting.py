"""From the short query that the model wrote to the DuckDB query that it meant."""

import re
from dataclasses import dataclass, replace

from ipyrlm.agent.styles.small import english
from ipyrlm.agent.styles.small.flat_table import FlatColumn
from ipyrlm.agent.styles.small.mentions import MOMENT, Mentions
from ipyrlm.agent.styles.small.select_parser import (
    LITERAL,
    Phrase,
    Select,
    literal,
    phrase_in,
    unquoted,
)

MOST_ROWS = 50
TIES_SHOWN = 4
_MEASURE = re.compile(r"(count|sum|avg|median|min|max)\((?:DISTINCT )?(\w+|\*)\)", re.IGNORECASE)
_COMPARISON = re.compile(r"(\w+) (=|!=|[<>]=?|BETWEEN) (.+)", re.IGNORECASE)
_NAME = re.compile(rf"{LITERAL}|\b[A-Za-z_]\w*\b(?!\()")


_EQUALITY = re.compile(rf"(file|defines|kind) = ({LITERAL})", re.IGNORECASE)


@dataclass(frozen=True)
class Rewritten:
    clauses: list[str]
    scalar: bool
    """Whether the result is a single value."""
    filters: list[str]
    """The conditions other than phrases."""
    notes: list[str]
    most_rows: int


class Rewriter:
    """`forgiving` overlooks plurals and case. `loose` finds words in any form and order."""

    def __init__(self, mentions: Mentions, *, forgiving: bool, loose: bool) -> None:
        self._mentions = mentions
        self._table = mentions.table
        self._names = mentions.table.columns | mentions.names
        self._forgiving, self._loose = forgiving, loose
        self._notes: dict[str, None] = {}

    def rewrite(self, query: Select) -> Rewritten:
        counted = query.group and "count(" in query.order and query.limit == 1
        if counted and self._forgiving and not self._mentions.asks_for_a_ranking:
            self._note("Every group is shown, since the question does not ask for the first.")
            query = replace(query, order=query.order.replace(" ASC", " DESC"), limit=None)
        conditions = [self._condition(condition) for condition in query.conditions]
        filters = [
            new for old, new in zip(query.conditions, conditions, strict=True) if not phrase_in(old)
        ]
        scalar = bool(_MEASURE.fullmatch(query.select)) and not query.group
        key = self._names.get((query.group or query.select.removeprefix("DISTINCT ")).lower())
        ending: list[str]
        if scalar:
            select, ending = self._expression(query.select), []
        elif key and (query.group or query.select.startswith("DISTINCT ")):
            select, ending = self._grouped(query, key, conditions)
        else:
            select, ending = self._rows(query, key, conditions)
        where = [f"{'  AND' if n else 'WHERE'} {part}" for n, part in enumerate(conditions)]
        clauses = [f"SELECT {select}", f"FROM {self._source()}", *where, *ending]
        most = query.limit + TIES_SHOWN if query.limit else MOST_ROWS
        return Rewritten(clauses, scalar, filters, list(self._notes), most)

    def _source(self) -> str:
        return self._table.real_name

    def _unit(self) -> str:
        return "lines" if self._table.has_lines else "rows"

    def _locating_columns(self) -> list[str]:
        """What to show with each row, so that it can be found and cited."""
        return sorted({"file", "line"} & {*self._names}) if self._table.has_lines else []

    def _grouped(
        self, query: Select, key: FlatColumn, conditions: list[str]
    ) -> tuple[str, list[str]]:
        if key.name == "message" and self._table.card.kind == "log":
            key = FlatColumn("template", "template")
            shown = "if(count(*) = 1, min(message), template) AS pattern"
            self._note("Messages are grouped by their template.")
        else:
            shown = self._selected(key)
            self._expression(query.group or query.select.removeprefix("DISTINCT "))
        found = _MEASURE.search(query.order) or _MEASURE.search(query.select)
        measure, label = self._expression(found[0] if found else "count(*)"), self._unit()
        if found and found[2] != "*":
            label = f"{'distinct' if 'DISTINCT' in found[0] else found[1].lower()}_{found[2]}"
        name = key.name if key.derived else key.sql
        conditions.append(f"{name} IS NOT NULL")
        direction = "DESC" if not query.order or "DESC" in query.order.upper() else "ASC"
        ending = [f"GROUP BY {name}"]
        if query.limit:
            ending.append(f"QUALIFY rank() OVER (ORDER BY {measure} {direction}) <= {query.limit}")
        limit = query.limit + TIES_SHOWN if query.limit else MOST_ROWS
        ending.append(f"ORDER BY 2 {direction}, 1 LIMIT {limit}")
        return f'{shown}, {measure} AS "{label}"', ending

    def _rows(
        self, query: Select, key: FlatColumn | None, conditions: list[str]
    ) -> tuple[str, list[str]]:
        select = self._selected(key) if key else self._expression(query.select)
        if key:
            select = ", ".join(dict.fromkeys([select, *self._locating_columns()]))
        if key and key.derived:
            conditions.append(f"{key.name} IS NOT NULL")
        ending = [f"GROUP BY {self._expression(query.group)}"] if query.group else []
        order = [self._expression(query.order)] if query.order else []
        if key and self._table.has_lines and not query.order.startswith("line"):
            if self._table.is_code:
                order.append("file")
            order.append("line DESC" if "DESC" in query.order.upper() else "line")
        if order:
            ending.append(f"ORDER BY {', '.join(order)}")
        return select, [*ending, f"LIMIT {query.limit or MOST_ROWS}"]

    def _selected(self, column: FlatColumn) -> str:
        return f"{column.sql} AS {column.name}" if column.derived else column.sql

    def _expression(self, sql: str) -> str:
        def real(match: re.Match[str]) -> str:
            column = self._names.get(match[0].lower())
            if column is None:
                return match[0]
            if column.name != match[0].lower():
                self._note(f"`{match[0]}` is taken to mean `{column.name}`.")
            if column.derived:
                self._note(f"`{column.name}` is worked out from each row.")
            counted = re.search(r"(sum|avg|median|min|max)\($", sql[: match.start()], re.IGNORECASE)
            return _numeric(column) if counted else column.sql

        return _NAME.sub(real, sql)

    def _condition(self, condition: str) -> str:
        if (phrase := phrase_in(condition)) and (column := self._names.get(phrase.column.lower())):
            found = self._search(column, phrase)
            return f"NOT ({found})" if phrase.negated else found
        compared = _COMPARISON.fullmatch(condition)
        column = compared and self._names.get(compared[1].lower())
        if not compared or not column:
            return self._expression(condition)
        operator, value = compared[2], compared[3]
        if column.sort == "time" and (moment := MOMENT.search(value)):
            return _time_condition(column, operator, value, moment[0])
        if not re.fullmatch(LITERAL, value):
            return f"{_numeric(column)} {operator} {self._expression(value)}"
        text = unquoted(value)
        if operator == "=" and self._loose and self._table.has_lines:
            return f"({column.sql} = {value} OR {_contains('text', text)})"
        if operator == "=" and self._loose:
            return self._search(column, Phrase(column.name, text, False))
        unknown = column.sort == "text" and column.name != "level" and text not in column.values
        if self._forgiving and unknown:
            return f"lower({column.sql}::VARCHAR) {operator} {literal(text.lower())}"
        return self._expression(condition)

    def _search(self, column: FlatColumn, phrase: Phrase) -> str:
        text, target = phrase.text, column.sql
        if text in self._mentions.quotes or not self._forgiving:
            return _contains(target, text)
        if text.isdigit() and target == "text" and self._table.card.kind == "log":
            target = "message"  # Any short number turns up in timestamps.
        words = [word for word in text.replace("%", " ").split() if not english.is_filler(word)]
        if self._loose and words:
            self._note("The words are looked for in any form and order.")
            return " AND ".join(_matches(target, english.forms(word)) for word in words)
        if text[:1].isdigit() or text[-1:].isdigit():
            return _matches(target, english.whole(text))
        *leading, last = map(english.singular, text.split(" "))
        if leading == text.split(" ")[:-1]:
            return _contains(target, " ".join([*leading, last]))
        return _matches(target, r"\w* ".join(map(re.escape, [*leading, last])))

    def _note(self, note: str) -> None:
        self._notes[note] = None


def _numeric(column: FlatColumn) -> str:
    return (
        f"try_cast({column.sql} AS DOUBLE)" if column.derived and not column.listed else column.sql
    )


def _time_condition(column: FlatColumn, operator: str, value: str, moment: str) -> str:
    """A date is compared with the date, and a time of day with the time of day."""
    value = re.sub(r"'(\d:)", r"'0\1", value)
    if operator == "=":
        start = value if "-" in moment else f"' {value[1:]}"
        return f"contains({column.sql}::VARCHAR, {start})"
    if "-" not in moment:
        return f"{column.sql}::TIME {operator} {value}"
    cast = "" if ":" in moment else "::DATE"
    return f"{column.sql}{cast} {operator} {value}"


def _contains(column: str, text: str) -> str:
    if re.search(r"[%_\\]", text):
        return f"contains(lower({column}), {literal(text.lower())})"
    return f"{column} ILIKE {literal(f'%{text}%')}"


def _matches(column: str, pattern: str) -> str:
    if pattern.isalpha():
        return _contains(column, pattern)
    return f"regexp_matches({column}, {literal(pattern)}, 'i')"


class RepositoryRewriter(Rewriter):
    """The model sees a repository as one table, but it really has three."""

    _reads: set[str]

    def rewrite(self, query: Select) -> Rewritten:
        words = re.findall(r"\w+", query.skeleton.lower())
        self._reads = {self._names[word].sql for word in words if word in self._names}
        if query.select == "file" and not query.group and self._real_table() == "files":
            query = replace(query, group="file")
        return super().rewrite(query)

    def _real_table(self) -> str:
        """The cheapest table that has the columns. Only `files` lists empty and binary files."""
        if self._reads & {"name", "kind"}:
            return "symbols"
        return "lines" if self._reads & {"text", "line"} else "files"

    def _source(self) -> str:
        table = self._real_table()
        joins = {
            "lines USING (file, line)": table == "symbols" and "text" in self._reads,
            "files USING (file)": table != "files" and "language" in self._reads,
        }
        return " JOIN ".join([table, *(join for join, needed in joins.items() if needed)])

    def _unit(self) -> str:
        return "definitions" if self._real_table() == "symbols" else "lines"

    def _locating_columns(self) -> list[str]:
        shown = {"symbols": ["file", "line", "kind"], "lines": ["file", "line"], "files": []}
        return shown[self._real_table()]

    def _expression(self, sql: str) -> str:
        if sql.lower() == "count(*)" and self._real_table() == "files":
            return "sum(lines)::BIGINT"
        return super()._expression(sql)

    def _condition(self, condition: str) -> str:
        match = _EQUALITY.fullmatch(condition)
        if match is None:
            return super()._condition(condition)
        column, text = match[1].lower(), unquoted(match[2])
        if column == "file":
            self._note(f"`{text}` may be a file, a folder or a suffix.")
            part = re.escape(text.strip("/.*"))
            return f"regexp_matches(file, {literal(f'(^|[/.]){part}($|/)')}, 'i')"
        if column == "kind":
            if text != "function":
                return condition
            self._note("Methods count as functions.")
            return "kind IN ('function', 'method')"
        name = "concat_ws('.', parent, name)" if "." in text else "name"
        text = text.removesuffix("()")
        if self._loose:
            return f"lower({name}) = {literal(text.lower())}"
        return f"{name} = {literal(text)}"
