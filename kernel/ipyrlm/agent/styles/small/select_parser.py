"""The model's SELECT, split into its clauses.

Each clause stays as the model wrote it, because grammars quote it back and checks search it. That
rules out sqlglot, which respells what it prints (`!=` as `<>`) and takes 0.3 s to import.
"""

import re
from dataclasses import dataclass

LITERAL = r"'(?:[^']|'')*'"
_PHRASE = re.compile(rf"(\w+) (NOT )?I?LIKE ({LITERAL})", re.IGNORECASE)
_CLAUSES = re.compile(
    r"SELECT (?P<select>.+?) FROM (?P<table>\w+)(?: WHERE (?P<where>.+?))?"
    r"(?: GROUP BY (?P<group>.+?))?(?: ORDER BY (?P<order>.+?))?(?: LIMIT (?P<limit>\d{1,6}))?",
    re.IGNORECASE,
)
_STATEMENT = re.compile(rf"\bSELECT\s(?:{LITERAL}|(?!\n\s*\n)[^;`'])+", re.IGNORECASE)
_AND = re.compile(r"( BETWEEN \S+ AND )| AND ", re.IGNORECASE)


@dataclass(frozen=True)
class Phrase:
    """A condition of the form `column LIKE '%text%'`."""

    column: str
    text: str
    negated: bool


@dataclass(frozen=True)
class Select:
    select: str
    table: str
    conditions: tuple[str, ...] = ()
    group: str = ""
    order: str = ""
    limit: int | None = None

    @property
    def opening(self) -> str:
        return f"SELECT {self.select} FROM {self.table}"

    @property
    def where(self) -> str:
        return f" WHERE {' AND '.join(self.conditions)}" if self.conditions else ""

    @property
    def ending(self) -> str:
        clauses = {"GROUP BY": self.group, "ORDER BY": self.order, "LIMIT": self.limit}
        return "".join(f" {word} {clause}" for word, clause in clauses.items() if clause)

    @property
    def phrases(self) -> list[Phrase]:
        return [phrase for phrase in map(phrase_in, self.conditions) if phrase]

    @property
    def literals(self) -> list[str]:
        return [_unwrapped(text) for text in re.findall(LITERAL, self.where)]

    @property
    def skeleton(self) -> str:
        """The query with its strings emptied, so that their words are not taken for SQL."""
        return re.sub(LITERAL, "''", str(self))

    def __str__(self) -> str:
        return self.opening + self.where + self.ending


def parse(reply: str) -> Select | None:
    """The first SELECT in a reply, if it is a plain one over one table."""
    statement = _STATEMENT.search(reply)
    if statement is None or reply[statement.end() :].startswith("'"):
        return None
    sql = re.sub(rf"({LITERAL})|\s+", lambda match: match[1] or " ", statement[0]).strip()
    masked = _masked(sql)
    clauses = _CLAUSES.fullmatch(masked)
    if clauses is None or re.search(r"\bSELECT\b|--|/\*", masked[1:], re.IGNORECASE):
        return None
    select, table, where, group, order, limit = (
        sql[slice(*clauses.span(name))] for name in _CLAUSES.groupindex
    )
    return Select(select, table, _conditions(where), group, order, int(limit or 0) or None)


def phrase_in(condition: str) -> Phrase | None:
    match = _PHRASE.fullmatch(condition)
    return match and Phrase(match[1], _unwrapped(match[3]), bool(match[2]))


def literal(text: str) -> str:
    return "'" + text.replace("'", "''") + "'"


def unquoted(text: str) -> str:
    return text[1:-1].replace("''", "'")


def _unwrapped(text: str) -> str:
    return unquoted(text).removeprefix("%").removesuffix("%")


def _masked(sql: str) -> str:
    """With underscores in place of each string, so that all else keeps its position."""
    return re.sub(LITERAL, lambda match: "_" * len(match[0]), sql)


def _conditions(where: str) -> tuple[str, ...]:
    masked = _masked(where)
    if re.search(r" OR ", masked, re.IGNORECASE):
        return (f"({where})",)
    cuts = [match for match in _AND.finditer(masked) if not match[1]]
    starts, ends = [0, *(cut.end() for cut in cuts)], [*(cut.start() for cut in cuts), len(where)]
    return tuple(dict.fromkeys(where[a:b] for a, b in zip(starts, ends, strict=True) if a < b))
