"""What a question is about, as its card tells it: which words name its columns and values."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from operator import eq, ge, le
from pathlib import PurePosixPath

from ipyrlm.core.cells import Variable
from ipyrlm.core.source import Card
from ipyrlm.sources.database import quoted
from ipyrlm.sources.meaning.units import UNIT, unit_of_column
from ipyrlm.sources.own_words import without_plural
from ipyrlm.sources.words import parts, stems, telling_words

_PERIODS = {
    "minute": "%Y-%m-%d %H:%M",
    "hour": "%Y-%m-%d %H:00",
    "day": "%Y-%m-%d",
    "month": "%Y-%m",
    "year": "%Y",
}
_OTHER_NAMES = {
    "component": r"component|logger|class|module|program|process|daemon|service|tag|app\w*",
    "template": r"(?:\w+ )?(?:message|template|line|event|entry|error|warning)(?: type| kind)?",
}
_SPELT_OUT = {"pid": "(?:pid|process(?: id)?)", "tid": "(?:tid|thread(?: id)?)"}
_NUMBER = re.compile(r"U?\w*INT(EGER)?|FLOAT|DOUBLE|DECIMAL.*")
_COUNTED = re.compile(r"\b(?:many|of|most|fewest|count|the) ([a-z]+s)\b", re.IGNORECASE)
_FEW_LINES_BYTES = 10_000
_WORDS_IN_PROSE = 4


@dataclass(frozen=True)
class Field:
    name: str
    sql: str
    is_number: bool = False
    is_time: bool = False
    is_flag: bool = False

    @property
    def unit(self) -> str | None:
        return unit_of_column(self.name)


@dataclass(frozen=True)
class Subject:
    variable: str
    card: Card
    described: Variable | None
    question: str
    derives_columns: bool

    @property
    def is_known(self) -> bool:
        is_a_string = self.card.kind == "text" and "type" not in self.card.facts
        return is_a_string or self.card.kind in ("log", "table", "repo")

    @property
    def is_log(self) -> bool:
        return self.card.kind == "log"

    @property
    def table(self) -> str:
        """What SQL calls it."""
        return "log" if self.is_log else "data"

    @property
    def noun(self) -> str:
        return {"log": "record", "table": "row"}.get(self.card.kind, "line")

    @property
    def opened(self) -> str:
        """Python for it as a source."""
        if self.card.kind == "text":
            return f'rlm_open(pl.Series("text", {self.variable}.splitlines(), str).to_frame())'
        is_source = self.described is not None and self.described.origin.startswith("ipyrlm.")
        is_frame = self.card.kind == "table" and not is_source
        return f"rlm_open({self.variable})" if is_frame else self.variable

    @cached_property
    def has_prose(self) -> bool:
        """Whether it is a table with a column of sentences."""
        names = [column.name for column in self.card.columns]
        if (name := self.card.facts.get("text column")) not in names:
            return False
        at = names.index(str(name))
        return any(len(row[at].split()) >= _WORDS_IN_PROSE for row in self.card.head if row[at:])

    @cached_property
    def time(self) -> Field | None:
        return next((field for field in self._fields if field.is_time), None)

    def time_named_in(self, text: str) -> Field | None:
        """Of several columns of times, the one that the text names, or else the first."""
        return next((field for field in self.fields_in(text).values() if field.is_time), self.time)

    def fields_in(self, text: str) -> dict[str, Field]:
        """By each word that names one."""
        found = {}
        for word in filter(telling_words, re.findall(r"\w+", text)):
            # "Orders" are not the column `ordered`.
            field = self.field(word)
            if field and field in self._fields and not (field.is_time and word.endswith("s")):
                found[word] = field
        return found

    def says_nothing(self, word: str) -> bool:
        """Whether every record is one of these, as every line of a web server's is a request."""
        if self.is_log:
            is_a_servers = {"path", "status"} <= {field.name for field in self._fields}
            return is_a_servers and word.lower() in ("request", "requests", "traffic")
        if self.card.kind != "table":
            return False
        # A column's name is no condition. The noun that is counted is what a row is.
        counted = _COUNTED.search(self.question)
        is_counted = stems([word.lower()]) == stems([counted[1]] if counted else [])
        return bool(self.field(word)) or is_counted or self.is_called(word)

    def is_called(self, word: str) -> bool:
        """The "tickets" of tickets.csv are its rows, and not its column `ticket_id`."""
        return stems([word.lower()])[0] in stems([*parts(self.card.title.lower()), self.variable])

    @property
    def is_named(self) -> bool:
        names = "|".join(map(re.escape, {self.variable, self.card.title} - {"log", "table", ""}))
        return bool(names and re.search(rf"(?<![\w.])(?:{names})(?!\w)", self.question))

    def field(self, description: str) -> Field | None:
        """The column that a value's description names, so that no model need look for it."""
        wanted = _words(description)
        for fits in (eq, le, ge):
            found = [f for f in self._fields if wanted and fits(wanted, _words(f.name) or {""})]
            # In a log, "error level" is a column but "file size" is not.
            if len(found) == 1 and (fits is not ge or not self.is_log):
                return found[0]
        return self._derived(without_plural(re.sub(" names?$", "", description.lower())))

    def values_in(self, text: str) -> dict[str, tuple[Field, str]]:
        """By the text's own words for it, each value that the card lists, with its column."""
        found: dict[str, tuple[Field, str]] = {}
        for field in (field for field in self._fields if field.is_number):
            name = _SPELT_OUT.get(field.name, re.escape(field.name))
            after = rf"{name}(?: code)?(?: of| is| ?=+)? ?(\d+)(?![\w.,:]?\d)"
            named = rf"(?<![\w.:-])(?:{after}|(\d+) {name}\b)"
            found |= {m[0]: (field, m[1] or m[2]) for m in re.finditer(named, text, re.IGNORECASE)}
        mentioned = self.fields_in(text).values()
        # Two columns may list one value. It is that of the column which is named.
        in_turn = sorted(self._values, key=lambda each: (-len(each[1]), each[0] not in mentioned))
        for field, value, pattern in in_turn:
            if match := re.search(rf"(?<![\w.-])(?:{pattern})(?![\w-])", text, re.IGNORECASE):
                found[match[0]] = field, value
                text = text.replace(match[0], "|")
        return found

    def in_several_columns(self, value: str) -> list[Field]:
        fields = [field for field, own, _ in self._values if own == value and not field.is_flag]
        return fields if fields[1:] else []

    def _derived(self, name: str) -> Field | None:
        if self.time and name in _PERIODS and self.derives_columns:
            return Field(name, f"strftime({self.time.sql}, '{_PERIODS[name]}')")
        for column, others in _OTHER_NAMES.items() if self.is_log else ():
            present = column == "template" or any(f.name == column for f in self._fields)
            if present and re.fullmatch(others if self.derives_columns else column, name):
                return Field(column, column)
        return None

    @cached_property
    def _fields(self) -> list[Field]:
        card = self.card
        absent = set[str]()
        if self.is_log:
            common = any(column.common for column in card.columns if column.name == "component")
            present = {
                "time": card.timeline,
                "level": card.levels,
                # In a few lines, components may be there without any of them being common.
                "component": common or card.size_bytes < _FEW_LINES_BYTES,
                "file": "files" in card.facts,
            }
            absent = {"line", "end_line", "template", "text", "message"}
            absent |= {name for name in present if not present[name]}
        return [
            Field(
                column.name,
                quoted(column.name),
                is_number=bool(_NUMBER.fullmatch(column.type)),
                is_flag=column.type == "BOOLEAN",
                is_time=column.type.startswith(("TIMESTAMP", "DATE")),
            )
            for column in card.columns
            if column.name not in absent
        ]

    @cached_property
    def _values(self) -> list[tuple[Field, str, str]]:
        """A log's other values may be words of its messages too, so `about` looks for those."""
        common = {column.name: column.common for column in self.card.columns}
        found = []
        for field in self._fields:
            if field.is_flag:
                found.append((field, "true", re.sub("^(?:is|has)_", "", re.escape(field.name))))
            elif not self.is_log and not field.is_number:
                for value in common[field.name]:
                    # A value such as "A" or "no" is also a little word, unless its column is named.
                    lead = "" if telling_words(value) else f"{re.escape(field.name)} (?:is |=+ )?"
                    found.append((field, value, f"{lead}{re.escape(value)}s?"))
            elif field.name == "file":
                for file in self.card.facts["files"].partition(": ")[2].split(", "):
                    stem = PurePosixPath(file).name.partition(".")[0]
                    names = [file, stem] if self._is_an_origin(stem) else [file]
                    found.append((field, file, "|".join(map(re.escape, names))))
            elif field.name == "component":
                for value in common[field.name]:
                    noun = f"(?: (?:{_OTHER_NAMES['component']})){'?' * self._is_an_origin(value)}"
                    found.append((field, value, re.escape(value) + noun))
        return found

    def _is_an_origin(self, name: str) -> bool:
        """Whether the question takes this for where records come from, not for a word in them."""
        lead = rf"\b(?:from|in|on|by|did|does|than) (?:the )?{re.escape(name)}(?![\w.-]*\w)"
        return bool(re.search(lead, self.question, re.IGNORECASE))


def code_of(subjects: Sequence[Subject]) -> Subject | None:
    """If the first is a log: the repository of the program that wrote it."""
    first, *others = subjects
    repositories = (other for other in others if other.card.kind == "repo")
    return next(repositories, None) if first.is_log else None


@lru_cache(maxsize=4_096)
def _words(name: str) -> frozenset[str]:
    """`latency_ms` and "the latency" have the same."""
    words = [word for word in parts(name) if not re.fullmatch(UNIT, word)] or [name]
    words += re.findall(r"\d+|[^\x00-\x7f]+", name)
    return frozenset(stems(telling_words(" ".join(words)) or [name.lower()]))
