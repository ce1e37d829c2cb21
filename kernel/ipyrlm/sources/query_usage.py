"""Which tables and columns a SQL query uses, read from the syntax tree of DuckDB's own parser.

Callers build only what a query uses. Leaving out something that it needs could give a wrong result
with no error, so every doubt is settled by including more.
"""

import json
import re
from collections.abc import Collection, Iterator
from typing import Any, NamedTuple

Node = dict[str, Any]

_CATALOG_FUNCTION = re.compile(r"(duckdb|pragma)_\w+")
_READS_NO_ROWS = re.compile(
    rf"range|generate_series|unnest|json_each|json_tree|{_CATALOG_FUNCTION.pattern}"
)
_CLOCK_OR_CHANCE = re.compile(r"random|uuid|sample|now|today|current_|local|transaction_|^ag[eo]$")


class QueryUsage(NamedTuple):
    """Names are in lower case, because SQL ignores case. None stands for all of them."""

    tables: set[str] | None
    columns: set[str] | None
    repeatable: bool
    """The result depends on neither the clock nor chance."""
    named: frozenset[str] = frozenset()
    """The columns that the query spells out, even if it uses others too."""
    spared: frozenset[str] = frozenset()
    """The tables of which it uses only those, although it has a `*` for another."""

    def of(self, table: str) -> "QueryUsage":
        return self._replace(columns=set(self.named)) if table.lower() in self.spared else self

    def uses_table(self, name: str) -> bool:
        return self.tables is None or name.lower() in self.tables

    def uses_column(self, name: str) -> bool:
        return self.columns is None or name.lower() in self.columns


_ANYTHING = QueryUsage(tables=None, columns=None, repeatable=False)


def usage_of(serialized: str, own_tables: Collection[str]) -> QueryUsage:
    """From the output of `json_serialize_sql`. `own_tables` are those that the caller defined."""
    try:
        tree = json.loads(serialized)
    except RecursionError:
        return _ANYTHING
    if tree["error"]:
        return _ANYTHING
    scoped = list(_nodes(tree))
    nodes = [node for node, _ in scoped]
    table_functions = {
        node["function"]["function_name"].lower() for node in _of_type(nodes, "TABLE_FUNCTION")
    }
    references = [names for node in nodes if (names := _dotted_name(node))]
    columns = {name for names in references for name in names}
    columns |= {name.lower() for node in nodes for name in node.get("using_columns", ())}
    # One such as query('SELECT ...') takes SQL, or a table's name, as a string.
    if not all(map(_READS_NO_ROWS.fullmatch, table_functions)):
        return _ANYTHING._replace(named=frozenset(columns))

    tables = {
        node["table_name"].lower()
        for node, ctes in scoped
        if node.get("type") == "BASE_TABLE"
        and (node["schema_name"] or node["table_name"].lower() not in ctes)
    }
    # The catalog, such as information_schema.columns, shows which columns exist.
    other_tables = tables.difference(own_tables, *(ctes for _, ctes in scoped))
    reads_catalog = bool(other_tables) or any(map(_CATALOG_FUNCTION.fullmatch, table_functions))

    # A table's name or alias by itself is the whole row, as a struct.
    last_names = {names[-1] for names in references}
    aliases = {node["alias"].lower() for node in _of_type(nodes, "BASE_TABLE")}
    uses_whole_row = bool(last_names & (tables | aliases))
    uses_all = reads_catalog or uses_whole_row or any(map(_uses_unnamed_columns, nodes))
    spared = set() if uses_all else set(own_tables) - _starred(nodes, own_tables)
    uses_all = uses_all or bool(_of_type(nodes, "STAR"))

    # The parser takes `current_date` and its like for columns.
    called = last_names | {node.get("function_name", "").lower() for node in nodes}
    samples = any(node.get("sample") for node in nodes)
    repeatable = not samples and not any(map(_CLOCK_OR_CHANCE.search, called))
    named = frozenset(columns)
    return QueryUsage(tables, None if uses_all else columns, repeatable, named, frozenset(spared))


def _starred(nodes: list[Node], own_tables: Collection[str]) -> set[str]:
    """The tables that a `*` may stand for. It is also COLUMNS(...), and a FROM with no SELECT."""
    stars = _of_type(nodes, "STAR")
    starred: set[str] = set()
    for qualifier in filter(None, {star["relation_name"].lower() for star in stars}):
        starred |= _tables_in(nodes, qualifier) or set(own_tables)
    unexplained = {id(star) for star in stars if not star["relation_name"]}
    for select in _of_type(nodes, "SELECT_NODE") if unexplained else ():
        own = {id(node) for node, _ in _nodes(select["select_list"], into_subqueries=False)}
        if own & unexplained:
            starred |= _tables_in([node for node, _ in _nodes(select["from_table"])])
            unexplained -= own
    return set(own_tables) if unexplained else starred


def _tables_in(nodes: list[Node], called: str | None = None) -> set[str]:
    return {
        node["table_name"].lower()
        for node in _of_type(nodes, "BASE_TABLE")
        if called in (None, (node["alias"] or node["table_name"]).lower())
    }


def _of_type(nodes: list[Node], kind: str) -> list[Node]:
    return [node for node in nodes if node.get("type") == kind]


def _uses_unnamed_columns(node: Node) -> bool:
    return (
        # A positional reference is like #2.
        node.get("type") == "POSITIONAL_REFERENCE"
        # A pivot groups by every column that it does not name.
        or node.get("type") == "PIVOT"
        or node.get("ref_type") == "NATURAL"
        # `FROM log AS t(a, b)` renames columns by their positions.
        or (node.get("type") == "BASE_TABLE" and bool(node["column_name_alias"]))
    )


def _dotted_name(node: Node) -> list[str]:
    """The parts of a name that may be a column's: `log.level`, also in `log.level.lower()`."""
    if "function_name" in node:
        names = node["qualified_name"]["path"][:-1]
    else:
        names = node.get("column_names", [])
    return [name.lower() for name in names]


def _nodes(tree: object, *, into_subqueries: bool = True) -> Iterator[tuple[Node, frozenset[str]]]:
    """Each object in the tree, with the names that a WITH clause around it defines."""
    pending: list[tuple[object, frozenset[str]]] = [(tree, frozenset())]
    while pending:
        value, outer = pending.pop()
        if isinstance(value, list):
            pending += [(item, outer) for item in value]
        elif isinstance(value, dict) and (into_subqueries or value.get("type") != "SELECT_NODE"):
            defined = value.get("cte_map", {}).get("map", ())
            inner = outer | {cte["key"].lower() for cte in defined}
            yield value, inner
            # In `WITH log AS (FROM log)`, the second `log` is still the table.
            pending += [(item, outer if key == "cte_map" else inner) for key, item in value.items()]
