"""GBNF grammars that hold the model to real columns, and to values that the question mentions.

Which query to write is left to the model: every shape is on offer for every question.
"""

from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import replace

from ipyrlm.agent.styles.small import english
from ipyrlm.agent.styles.small.flat_table import FlatColumn
from ipyrlm.agent.styles.small.mentions import Mentions
from ipyrlm.agent.styles.small.query_shapes import DIRECTIONS, choices_for
from ipyrlm.agent.styles.small.select_parser import Select, literal

_COMPARISON = '(" = " | " > " | " < " | " >= " | " <= ")'
_PARTICLES = {"in", "on", "up"}


def for_question(tables: Sequence[Mentions]) -> str:
    rules = [f"root ::= {' | '.join(f't{n}-query' for n in range(len(tables)))}"]
    for number, mentions in enumerate(tables):
        prefix = f"t{number}-"
        rules += _queries(mentions, prefix)
        rules += [f"{prefix}filter ::= {prefix}where?"]
        rules += _filters(mentions, prefix, mentions.content)
    return "\n".join(rules)


def for_other_filters(query: Select, mentions: Mentions, words: Collection[str]) -> str:
    """The same query with another WHERE, whose phrases are made of `words`."""
    root = f"root ::= {_text(query.opening)} where {_text(query.ending)}"
    return "\n".join([root, *_filters(mentions, "", words)])


def for_one_more_filter(query: Select, unused: Mentions) -> str | None:
    """The same query with a further condition, if one can be made of what it left unused."""
    # A number left over may as well be a LIMIT.
    _, *rules = _filters(replace(unused, numbers=()), "", ())
    start = query.opening + query.where + (" AND " if query.conditions else " WHERE ")
    root = f"root ::= {_text(start)} condition {_text(query.ending)}"
    return "\n".join([root, *rules]) if rules else None


def for_another_search(query: Select, mentions: Mentions, column: FlatColumn) -> str:
    """The same query of a repository, looking among definitions and not text, or the reverse."""
    kept = (f"{c} AND " for c in query.conditions if not c.startswith(("message", "defines")))
    start = _text(f"{query.opening} WHERE {''.join(kept)}")
    form = "defines = {}" if column.name == "defines" else "message LIKE {}"
    sought = (*mentions.content, *mentions.quotes)
    texts = sought if column.name == "defines" else (f"%{word}%" for word in sought)
    conditions = _one_of(form.format(literal(text)) for text in texts)
    return f"root ::= {start} {conditions} {_text(query.ending)}"


def for_any_of(queries: Iterable[Select]) -> str:
    return f"root ::= {_one_of(map(str, queries))}"


def _queries(mentions: Mentions, prefix: str) -> Iterator[str]:
    choices = choices_for(mentions)
    source = f"{_text(' FROM ' + mentions.table.name)} {prefix}filter"

    def ranked(by: str) -> str:
        directions = _one_of(f" {direction} LIMIT " for direction in DIRECTIONS)
        return f'" ORDER BY " {by} {directions} {_one_of(map(str, choices.limits))}'

    by_measure = ranked(f"{prefix}measure")
    shapes = [f"{_one_of(choices.measures)} {source}"]
    for name in mentions.names:
        endings = [ranked(_one_of(choices.orders))] if choices.orders else []
        if name in choices.groups:
            group = _text(f" GROUP BY {name}")
            endings.append(f"{group} {by_measure}")
            shapes.append(f"{_text('DISTINCT ' + name)} {source}")
            shapes.append(f"{_text(name + ', ')} {prefix}measure {source} {group} ({by_measure})?")
        ending = f" ({' | '.join(endings)})?" if endings else ""
        shapes.append(f"{_text(name)} {source}{ending}")
    yield f'{prefix}query ::= "SELECT " ({" | ".join(shapes)})'
    yield f"{prefix}measure ::= {_one_of(choices.measures)}"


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
        elif column.takes_words:
            conditions += _named(name, column, mentions, words)
        elif column.sort == "flag" and column in mentions.columns.values():
            conditions.append(f'{_text(name)} " = " ("true" | "false")')
        elif mentions.numbers and named and (column.sort == "number" or not column.listed):
            if name != "line":
                conditions.append(_compared(name, mentions.numbers))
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


def _named(name: str, column: FlatColumn, mentions: Mentions, words: Collection[str]) -> list[str]:
    choices = [*words, *mentions.quotes]
    # A function may be called `find` or `count`, which are otherwise filler words.
    if not mentions.content and column.name == "defines" and column in mentions.columns.values():
        taken = {*mentions.columns, *mentions.literals}
        choices += [word for word in mentions.words[1:] if word not in taken]
    offered = choices and name == column.name
    return [f'{_text(name)} " = " {_one_of(map(literal, choices))}'] if offered else []


def _phrases(mentions: Mentions, prefix: str, content: Collection[str]) -> Iterator[str]:
    """A phrase is a quotation, or some of the question's words in their order."""
    words = [word for word in mentions.words if word in content or word not in mentions.content]
    words = [word for word in words if not english.ranks(word)]
    levels = {value.word for value in mentions.values}
    starts = [f"{prefix}w{n}" for n, word in enumerate(words) if word in content or word == "not"]
    starts += [_text(literal(quote)[1:-1]) for quote in mentions.quotes]
    if not (content or mentions.quotes):
        return
    yield f"{prefix}phrase ::= {' | '.join(starts)}"
    meaningful = [
        n for n, w in enumerate(words) if w in content or w in levels or w in mentions.columns
    ]
    for position, word in enumerate(words):
        # A filler word is kept only beside its own neighbours: "out of memory", "logged in".
        following = {later for later in meaningful if later > position}
        neighbour = words[position + 1 : position + 2]
        if neighbour and (following or neighbour[0].lower() in _PARTICLES):
            following.add(position + 1)
        if word.lower() in _PARTICLES or position in meaningful:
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
