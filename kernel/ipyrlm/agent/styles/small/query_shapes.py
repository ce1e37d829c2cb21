"""The kinds of query that a small model may write, apart from their WHERE."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import product

from ipyrlm.agent.styles.small.mentions import Mentions
from ipyrlm.agent.styles.small.select_parser import Select

DIRECTIONS = ("DESC", "ASC")


@dataclass(frozen=True)
class QueryChoices:
    """What may stand in each clause."""

    groups: list[str]
    measures: list[str]
    orders: list[str]
    limits: list[int]


def choices_for(mentions: Mentions) -> QueryChoices:
    names, table = mentions.names, mentions.table
    # A log's numbers are mostly ids, which are added up only if the question names them.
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
    orders = [*times, *amounts]
    if "line" in names and not (times or table.is_code):
        orders.append("line")
    return QueryChoices(
        groups=groups,
        measures=measures,
        orders=orders,
        limits=[1, *(int(n) for n in mentions.numbers if n.isdigit() and 0 < int(n) <= 100)],
    )


def with_the_same_filter(query: Select, mentions: Mentions) -> Iterator[Select]:
    """Every kind of query over the same rows, measuring only columns that are already in use."""
    choices = choices_for(mentions)
    in_play = {"*", *re.findall(r"\w+", query.skeleton)} | {
        name
        for name, column in mentions.names.items()
        if column.sort == "time" or column in mentions.columns.values()
    }
    measures = [m for m in choices.measures if re.findall(r"[\w*]+", m)[-1] in in_play]
    orders = [name for name in choices.orders if name in in_play or name == "line"]

    def shaped(select: str, group: str = "", order: str = "", limit: int | None = None) -> Select:
        return Select(select, query.table, query.conditions, group, order, limit)

    yield from map(shaped, [*measures, *mentions.names])
    for name, by, direction, limit in product(mentions.names, orders, DIRECTIONS, choices.limits):
        yield shaped(name, "", f"{by} {direction}", limit)
    for name, measure in product(choices.groups, measures):
        yield shaped(f"{name}, {measure}", name)
        for direction, limit in product(DIRECTIONS, choices.limits):
            yield shaped(name, name, f"{measure} {direction}", limit)
