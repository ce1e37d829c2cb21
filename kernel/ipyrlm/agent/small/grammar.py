"""GBNF for the queries that make sense here: real columns, and only values that were asked about.

Which query to write is left to the model: every shape is on offer for every question.
"""

import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import replace

from ipyrlm.agent.small import english
from ipyrlm.agent.small.mentions import Mentions
from ipyrlm.agent.small.query import Query, literal

_COMPARISON = '(" = " | " > " | " < " | " >= " | " <= ")'
_PARTICLES = {"in", "on", "up"}


def for_question(tables: Sequence[Mentions]) -> str:
    rules = [f"root ::= {' | '.join(f't{n}-query' for n in range(len(tables)))}"]
    for number, mentions in enumerate(tables):
        prefix = f"t{number}-"
        rules += _queries(mentions, prefix, list(mentions.names))
        rules += [f"{prefix}filter ::= {prefix}where?"]
        rules += _filters(mentions, prefix, mentions.content)
    return "\n".join(rules)


def for_other_filters(query: Query, mentions: Mentions, words: Collection[str]) -> str:
    """The same query with another WHERE, whose phrases are made of `words`."""
    root = f"root ::= {_text(query.opening)} where {_text(query.ending)}"
    return "\n".join([root, *_filters(mentions, "", words)])


def for_one_more_filter(query: Query, unused: Mentions) -> str | None:
    """The same query with a further condition, if one can be made of what it left unused."""
    # A number left over may as well be a LIMIT.
    _, *rules = _filters(replace(unused, numbers=()), "", ())
    start = query.opening + query.where + (" AND " if query.conditions else " WHERE ")
    root = f"root ::= {_text(start)} condition {_text(query.ending)}"
    return "\n".join([root, *rules]) if rules else None


def for_another_shape(
    query: Query, mentions: Mentions, keys: Sequence[str], grouped: bool = True
) -> str:
    """The same WHERE in a query about one of `keys`; with none, in any other kind of query."""
    shapes = _queries(mentions, "", keys or list(mentions.names), None if keys else query, grouped)
    return "\n".join(["root ::= query", f"filter ::= {_text(query.where)}", *shapes])


def _queries(
    mentions: Mentions,
    prefix: str,
    keys: Sequence[str],
    unlike: Query | None = None,
    grouped: bool = True,
) -> Iterator[str]:
    names = mentions.names
    # A log's numbers are mostly ids, which are not to be added up unless someone asks.
    amounts = [
        name
        for name, column in names.items()
        if (column.sort == "number" or not column.listed)
        and name != "line"
        and (column in mentions.columns.values() or not mentions.table.has_lines)
    ]
    times = [name for name, column in names.items() if column.sort == "time"]
    ordered = [*times, *amounts] + ["line"] * ("line" in names and not times)
    groups = [name for name in keys if name not in times and name != "line"]
    measures = ["count(*)", *(f"count(DISTINCT {name})" for name in groups)]
    measures += [f"{function}({name})" for function in ("sum", "avg", "median") for name in amounts]
    measures += [f"{function}({name})" for function in ("min", "max") for name in times + amounts]
    totals = [m for m in measures if len(keys) == len(names) or re.findall(r"\w+", m)[-1] in keys]
    totals = [total for total in totals if not unlike or total != unlike.select]
    counts = ["1", *(n for n in mentions.numbers if n.isdigit() and 0 < int(n) <= 100)]
    source = f"{_text(' FROM ' + mentions.table.name)} {prefix}filter"

    def ranked(by: str, tried: bool) -> str:
        was = unlike.order.rpartition(" ")[2] if unlike and tried else ""
        ways = _one_of(f" {way} LIMIT " for way in ("DESC", "ASC") if way != was)
        return f'" ORDER BY " {by} {ways} {_one_of(counts)}'

    by_measure = ranked(f"{prefix}measure", bool(unlike and unlike.group))
    by_column = ranked(_one_of(ordered), bool(unlike and not unlike.group))
    unordered = "" if unlike and not unlike.order else "?"
    shapes = [f"{_one_of(totals)} {source}"] if totals else []
    for name in keys:
        endings = [by_column] if ordered else []
        if grouped and name in groups:
            group = _text(f" GROUP BY {name}")
            endings.append(f"{group} {by_measure}")
            shapes.append(f"{_text('DISTINCT ' + name)} {source}")
            shapes.append(f"{_text(name + ', ')} {prefix}measure {source} {group} ({by_measure})?")
        ending = f" ({' | '.join(endings)}){unordered}" if endings else ""
        shapes.append(f"{_text(name)} {source}{ending}")
    yield f'{prefix}query ::= "SELECT " ({" | ".join(shapes)})'
    yield f"{prefix}measure ::= {_one_of(measures)}"


def _filters(mentions: Mentions, prefix: str, words: Collection[str]) -> Iterator[str]:
    negated = any("NOT" in (english.cue(word) or "") for word in mentions.words)
    equals = '(" = " | " != ")' if negated else '" = "'
    like = '(" LIKE " | " NOT LIKE ")' if negated else '" LIKE "'
    phrases = list(_phrases(mentions, prefix, words))
    conditions = []
    for column in dict.fromkeys(value.column for value in mentions.values):
        values = list(
            dict.fromkeys(literal(v.value) for v in mentions.values if v.column == column)
        )
        conditions.append(f"{_text(column.name)} {equals} {_one_of(values)}")
        if len(values) > 1:
            conditions.append(_text(f"{column.name} IN ({', '.join(values)})"))
    for name, column in mentions.names.items():
        named = column in mentions.columns.values() or not mentions.table.has_lines
        if column.sort == "time" and mentions.moments:
            conditions.append(_compared(name, map(literal, mentions.moments)))
        elif column.sort == "flag" and named:
            conditions.append(f'{_text(name)} " = " ("true" | "false")')
        elif mentions.numbers and named and (column.sort == "number" or not column.listed):
            conditions += [_compared(name, mentions.numbers)] * (name != "line")
        elif column.sort == "text" and phrases and not mentions.table.has_lines:
            conditions.append(f"""{_text(name)} {equals} "'" {prefix}phrase "'" """)
    if phrases and mentions.table.has_lines:
        conditions.append(f""""message" {like} "'%" {prefix}phrase "%'" """)
    if not conditions:
        yield f'{prefix}where ::= ""'
        return
    yield f'{prefix}where ::= " WHERE " {prefix}condition (" AND " {prefix}condition){{0,2}}'
    yield f"{prefix}condition ::= {' | '.join(conditions)}"
    yield from phrases


def _phrases(mentions: Mentions, prefix: str, content: Collection[str]) -> Iterator[str]:
    """A phrase is a quotation, or some of the question's words in their order."""
    words = [word for word in mentions.words if word in content or word not in mentions.content]
    levels = {value.word for value in mentions.values}
    starts = [f"{prefix}w{n}" for n, word in enumerate(words) if word in content or word == "not"]
    starts += [_text(literal(quote)[1:-1]) for quote in mentions.quotes]
    if not (content or mentions.quotes):
        return
    yield f"{prefix}phrase ::= {' | '.join(starts)}"
    weighty = [
        n for n, w in enumerate(words) if w in content or w in levels or w in mentions.columns
    ]
    for position, word in enumerate(words):
        # Small words stay only where they were: "out of memory", "logged in".
        following = {later for later in weighty if later > position}
        neighbour = words[position + 1 : position + 2]
        if neighbour and (following or neighbour[0].lower() in _PARTICLES):
            following.add(position + 1)
        if word.lower() in _PARTICLES or position in weighty:
            optional = "?"
        else:
            optional, following = "", following & {position + 1}
        rest = " | ".join(f"{prefix}w{later}" for later in sorted(following))
        yield f"{prefix}w{position} ::= {_text(literal(word)[1:-1])}" + (
            f' (" " ({rest})){optional}' if rest else ""
        )


def _compared(name: str, values: Iterable[str]) -> str:
    value = _one_of(values)
    return f'{_text(name)} ({_COMPARISON} {value} | " BETWEEN " {value} " AND " {value})'


def _one_of(texts: Iterable[str]) -> str:
    choices = list(map(_text, dict.fromkeys(texts)))
    return f"({' | '.join(choices)})" if choices else '""'


def _text(text: str) -> str:
    plain = (c if c.isprintable() and c not in '"\\' else f"\\U{ord(c):08x}" for c in text)
    return f'"{"".join(plain)}"'
