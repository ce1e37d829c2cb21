"""The kinds of query that a small model may write, apart from their WHERE."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import product

from ipyrlm.agent.styles.small.mentions import Mentions
from ipyrlm.agent.styles.small.select_parser import Query

WAYS = ("DESC", "ASC")


@dataclass(frozen=True)
class Parts:
    groups: list[str]
    measures: list[str]
    orders: list[str]
    limits: list[int]


def parts_for(mentions: Mentions) -> Parts:
    names, table = mentions.names, mentions.table
    # A log's numbers are mostly ids, which are not to be added up unless someone asks.
    amounts = [
        name
        for name, column in names.items()
        if (column.sort == "number" or not column.listed)
        and name != "line"
        and (column in mentions.columns.values() or not table.has_lines)
    ]
    times = [name for name, column in names.items() if column.sort == "time"]
    groups = [name for name in names if name not in times and name != "line"]
    measures = ["count(*)", *(f"count(DISTINCT {name})" for name in groups)]
    measures += [f"{function}({name})" for function in ("sum", "avg", "median") for name in amounts]
    measures += [f"{function}({name})" for function in ("min", "max") for name in times + amounts]
    return Parts(
        groups=groups,
        measures=measures,
        orders=[*times, *amounts] + ["line"] * ("line" in names and not (times or table.is_code)),
        limits=[1, *(int(n) for n in mentions.numbers if n.isdigit() and 0 < int(n) <= 100)],
    )


def with_the_same_filter(query: Query, mentions: Mentions) -> Iterator[Query]:
    """Every kind of query over the same rows, measuring only what has already come up."""
    parts = parts_for(mentions)
    in_play = {"*", *re.findall(r"\w+", query.skeleton)} | {
        name
        for name, column in mentions.names.items()
        if column.sort == "time" or column in mentions.columns.values()
    }
    measures = [m for m in parts.measures if re.findall(r"[\w*]+", m)[-1] in in_play]
    orders = [name for name in parts.orders if name in in_play or name == "line"]

    def shaped(select: str, group: str = "", order: str = "", limit: int | None = None) -> Query:
        return Query(select, query.table, query.conditions, group, order, limit)

    yield from map(shaped, [*measures, *mentions.names])
    for name, by, way, limit in product(mentions.names, orders, WAYS, parts.limits):
        yield shaped(name, "", f"{by} {way}", limit)
    for name, measure in product(parts.groups, measures):
        yield shaped(f"{name}, {measure}", name)
        for way, limit in product(WAYS, parts.limits):
            yield shaped(name, name, f"{measure} {way}", limit)
