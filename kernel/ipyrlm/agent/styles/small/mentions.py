"""What a question's words could stand for in one table: columns, values, or text to look for."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise

from ipyrlm.agent.styles.small import english
from ipyrlm.agent.styles.small.flat_table import FlatColumn, FlatTable, identifier
from ipyrlm.sources.repos.syntax.languages import language_of

MOMENT = re.compile(r"\d{4}-\d\d-\d\d(?:[ T]\d\d:\d\d(?::\d\d)?)?|\d\d?:\d\d(?::\d\d)?")
_NUMBER = re.compile(r"(?<![\w.:-])-?\d+(?:,\d{3})*(?:\.\d+)?(?![\w:-]|\.\d)")
_MOST_WORDS = 40
_NAMES = {"ips": "ip", "severities": "severity"}


@dataclass(frozen=True)
class Value:
    column: FlatColumn
    value: str
    word: str


@dataclass(frozen=True)
class Mentions:
    table: FlatTable
    words: tuple[str, ...]
    quotes: tuple[str, ...]
    columns: dict[str, FlatColumn]
    """By the word that names each."""
    values: tuple[Value, ...]
    numbers: tuple[str, ...]
    moments: tuple[str, ...]
    content: tuple[str, ...]
    """The words that could pick out rows by their text."""

    @property
    def names(self) -> dict[str, FlatColumn]:
        """Every name by which a query may call a column."""
        own = {name: c for name, c in self.table.columns.items() if c.listed or name == "line"}
        own |= {column.name: column for column in self.columns.values()}
        return {_as_name(w): c for w, c in self.columns.items()} | own

    @property
    def literals(self) -> list[str]:
        """What the question gives that a query could compare with, in the question's words."""
        return [*(value.word for value in self.values), *self.quotes, *self.moments, *self.numbers]

    def describe(self) -> str:
        """The table as the model is told of it, with a synonym in place of its column."""
        shown = {name: name for name, column in self.table.columns.items() if column.listed}
        for word, column in self.columns.items():
            is_synonym = english.look_up(word, "synonyms") and word.lower() not in column.name
            shown[column.name] = _as_name(word) if is_synonym else column.name
        return f"Table {self.table.name}({', '.join(shown.values())})"

    @property
    def asks_for_a_ranking(self) -> bool:
        return any(map(english.ranks, self.words))

    @property
    def names_the_table(self) -> bool:
        return any(_is_table_name(word, self.table) for word in self.words)


def find_mentions(question: str, table: FlatTable, synonyms: bool) -> Mentions:
    untimed = MOMENT.sub(" ", question)
    words, quotes = english.split(untimed if _has_time(table) else question)
    words = [part for word in words[:_MOST_WORDS] for part in _unhyphenated(word)]
    quotes = english.split(question)[1]
    values = tuple(_values(question, words, table))
    columns = {word: column for word in words if (column := _column(word, table, synonyms))}
    if "file" in table.columns and (word := _asking_for_files(words)):
        columns[word] = table.columns["file"]
    if "level" in table.columns and (word := _asking_for_levels(words)):
        columns[word] = table.columns["level"]
    spelled = [
        str(english.listed("numbers").index(word.lower()))
        for word in words
        if word.lower() in english.listed("numbers")
    ]
    exact = {value.word for value in values if value.column.name == "level" or table.is_code}
    about_the_file = {b for a, b in pairwise(words) if a == "log" and b in english.listed("edges")}
    content = [
        word
        for word in words
        if not (english.is_filler(word) or english.cue(word) or word in exact | about_the_file)
        and not (word in columns and columns[word].listed)
        and word.lower() not in english.listed("numbers")
        and not _is_table_name(word, table)
    ]
    return Mentions(
        table=table,
        words=tuple(words),
        quotes=tuple(quotes),
        columns=columns,
        values=values,
        numbers=(*(number.replace(",", "") for number in _NUMBER.findall(untimed)), *spelled),
        moments=tuple(MOMENT.findall(question)) if _has_time(table) else (),
        content=tuple(dict.fromkeys(content)),
    )


def _as_name(word: str) -> str:
    return _NAMES.get(word.lower()) or identifier(english.singular(word.lower()))


def _asking_for_files(words: list[str]) -> str | None:
    """The word "file" or "files", unless it only says where to look, as in "across all files"."""
    for position, word in enumerate(words):
        before = {other.lower() for other in words[max(position - 2, 0) : position]}
        if word.lower() in ("file", "files") and not before & {*english.listed("places")}:
            return word
    return None


def _asking_for_levels(words: list[str]) -> str | None:
    """The word for "level", unless it only goes with a level's name, as in "at debug level"."""
    if any(english.look_up(word, "levels") for word in words):
        return None
    return next((word for word in words if word.lower() in english.listed("level")), None)


def _has_time(table: FlatTable) -> bool:
    return any(column.sort == "time" for column in table.columns.values())


def _unhyphenated(word: str) -> list[str]:
    """`error-level` is two words, and `read-only` one."""
    first, _, rest = word.partition("-")
    splits = rest and (english.look_up(first, "levels") or english.cue(first))
    return [first, rest] if splits else [word]


def _is_table_name(word: str, table: FlatTable) -> bool:
    if table.is_code and word.lower() in english.listed("code"):
        return True
    title = table.card.title if table.card.kind == "log" else ""
    parts = re.findall(r"[a-z]{3,}", f"{table.variable} {title}".lower())
    names = {*parts, table.variable.lower(), title.lower()} - {"log", "context"}
    return word.lower() in names or english.singular(word.lower()) in map(english.singular, names)


def _column(word: str, table: FlatTable, synonyms: bool) -> FlatColumn | None:
    if table.has_lines and english.is_filler(word):
        return None
    lower = _as_name(word).rstrip("_")
    columns = table.columns.values()
    found = [column for column in columns if english.singular(column.name.rstrip("_")) == lower]
    if synonyms and not (english.is_filler(word) or english.cue(word)):
        found += [
            column
            for column in columns
            if not column.derived
            and english.stem(word) in map(english.stem, column.name.split("_"))
        ]
        meaning = english.look_up(word, "synonyms")
        others = [name for name, key in english.meanings("synonyms").items() if key == meaning]
        akin = (table.columns.get(name) for name in [meaning or "", *others])
        found += [column for column in akin if column and column.listed]
    return min(found, key=lambda column: column.guessed, default=None)


def _values(question: str, words: list[str], table: FlatTable) -> Iterator[Value]:
    for column in table.columns.values():
        if column.name == "level" and table.card.kind == "log":
            for word in [*words, *english.split(question)[1]]:
                if level := english.look_up(word, "levels"):
                    yield Value(column, level, word)
        elif column.name == "file" and table.is_code:
            paths = (word for word in words if "/" in word or ("." in word and language_of(word)))
            yield from (Value(column, path, path) for path in paths)
        elif column.sort == "text":
            for value in filter(str.isprintable, column.values):
                # A value such as GET or A is also a word that any question might use.
                flags = re.NOFLAG if english.is_filler(value) else re.IGNORECASE
                alone = rf"(?<![\w./]){re.escape(value)}(e?s)?(?!\w|[./]\w)"
                found = re.search(alone, question, flags)
                if found and value.strip() and not value.isdigit():
                    yield Value(column, value, found[0])
