"""Every source, as the one flat table that a small model is told about.

A new kind of card joins by adding a function to `_BY_KIND`.
"""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Literal

from ipyrlm.agent.styles.small.english import is_filler, look_up
from ipyrlm.core import source
from ipyrlm.core.cells import Variable
from ipyrlm.core.source import Card

Sort = Literal["text", "number", "time", "flag"]

_NUMBER = re.compile(r"U?\w*INT(EGER)?|FLOAT|DOUBLE|DECIMAL.*")
_SLOT = re.compile(r"\b([A-Za-z][A-Za-z_]{2,})( ?=|:? )<\*>")
_NOT_FIELDS = {"end_line", "template", "text", "message", "line"}
_FEW_LINES_BYTES = 10_000
_COLUMNS_LISTED = 24
PERIODS = {"minute": "%Y-%m-%d %H:%M", "hour": "%Y-%m-%d %H:00", "day": "%Y-%m-%d"}
_KINDS = ("class", "enum", "function", "interface", "macro", "method", "struct", "variable")
_IP = r"nullif(regexp_extract(text, '\b\d{1,3}(\.\d{1,3}){3}\b'), '')"
# Either SQL reserves these, or the model's own query uses them.
_KEYWORDS = re.compile(
    r"all|and|any|array|as|asc|at|avg|between|both|by|case|cast|check|collate|column|constraint"
    r"|count|create|cross|default|desc|describe|distinct|do|else|end|except|false|fetch|for|foreign"
    r"|from|full|group|having|i?like|in|inner|intersect|into|is|join|lambda|lateral|leading|left"
    r"|limit|max|median|min|natural|not|null|offset|on|only|or|order|outer|pivot|primary|qualify"
    r"|references|returning|right|select|show|some|sum|table|then|to|true|union|unique|using|when"
    r"|where|window|with"
)


@dataclass(frozen=True)
class FlatColumn:
    name: str
    """A plain identifier, whatever the real name holds."""
    sql: str
    sort: Sort = "text"
    values: tuple[str, ...] = ()
    derived: bool = False
    """Computed from each row, and not a column of the real table."""
    guessed: bool = False
    """Read from the word that follows its name in a message, so it may miss some."""
    listed: bool = True
    """Whether the model is always told of it, and not only when the question names it."""
    takes_words: bool = False
    """Its values are too many to know, so a query may compare it with any word of the question."""
    implies: str = ""
    """A column that need not be named in a query that has this one."""


@dataclass(frozen=True)
class FlatTable:
    variable: str
    card: Card
    opened: str
    """Python for the object that has `.sql`."""
    real_name: str
    columns: dict[str, FlatColumn]
    imports: str = ""

    @property
    def has_lines(self) -> bool:
        return self.card.kind != "table"

    @property
    def is_code(self) -> bool:
        return self.card.kind == "repo"

    @property
    def name(self) -> str:
        return "data" if self.variable == "table" else identifier(self.variable)


def table_of(name: str, card: Card, variable: Variable | None, derive: bool) -> FlatTable | None:
    """None if a small model cannot query this kind of thing."""
    make = _BY_KIND.get(card.kind)
    return make(name, card, variable, derive) if make else None


def identifier(name: str) -> str:
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", "_", name)
    plain = re.sub(r"[^a-z0-9]+", "_", spaced.lower()).strip("_")[:40] or "unnamed"
    if _KEYWORDS.fullmatch(plain):
        return f"{plain}_"
    return f"c{plain}" if plain[0].isdigit() else plain


def _log(name: str, card: Card, variable: Variable | None, derive: bool) -> FlatTable:
    present = {
        "time": bool(card.timeline),
        "level": bool(card.levels),
        # In a few lines, components may be there without any of them being common.
        "component": card.size_bytes < _FEW_LINES_BYTES
        or any(column.common for column in card.columns if column.name == "component"),
        "file": "files" in card.facts,
    }
    fields = [c for c in card.columns if c.name not in _NOT_FIELDS and present.get(c.name, True)]
    columns = [
        *_from_card_columns(fields),
        FlatColumn("message", "text"),
        FlatColumn("line", "line", listed=False),
    ]
    if derive:
        columns.append(FlatColumn("ip", _IP, derived=True))
        if present["time"]:
            columns += [
                FlatColumn(period, f"strftime(time, '{form}')", derived=True)
                for period, form in PERIODS.items()
            ]
        columns += _from_templates(card)
    return FlatTable(name, card, name, "log", _by_name(columns))


def _frame(name: str, card: Card, variable: Variable | None, derive: bool) -> FlatTable:
    is_source = variable is not None and variable.origin.startswith("ipyrlm.")
    columns = list(_from_card_columns(card.columns))
    time = next((column for column in columns if column.sort == "time"), None)
    if derive and time:
        columns += [
            FlatColumn(period, f"strftime({time.sql}, '{form}')", derived=True, listed=False)
            for period, form in (PERIODS | {"month": "%Y-%m", "year": "%Y"}).items()
        ]
    return FlatTable(
        name, card, name if is_source else f"rlm_open({name})", "data", _by_name(columns)
    )


def _text(name: str, card: Card, variable: Variable | None, derive: bool) -> FlatTable | None:
    if "type" in card.facts:  # Some other Python value, such as a list.
        return None
    lines = f'pl.Series("text", {name}.splitlines(), pl.String).to_frame()'
    columns = [FlatColumn("message", "text"), FlatColumn("line", "line")]
    opened = f'rlm_open({lines}.with_row_index("line", 1))'
    return FlatTable(name, card, opened, "data", _by_name(columns), "import polars as pl")


def _repo(name: str, card: Card, variable: Variable | None, derive: bool) -> FlatTable:
    """One row for each line of each file, with what the line defines."""
    languages = re.findall(r"([^\s,]+) \d[\d,]*(?:, |$)", card.facts.get("languages", ""))
    columns = [
        FlatColumn("file", "file", takes_words=True),
        FlatColumn("language", "language", values=tuple(languages)),
        FlatColumn("kind", "kind", values=_KINDS, implies="defines"),
        FlatColumn("defines", "name", takes_words=True),
        FlatColumn("message", "text"),
        FlatColumn("line", "line", listed=False),
    ]
    return FlatTable(name, card, name, "lines", _by_name(columns))


_BY_KIND: dict[str, Callable[[str, Card, Variable | None, bool], FlatTable | None]] = {
    "log": _log,
    "repo": _repo,
    "table": _frame,
    "text": _text,
}


def _from_card_columns(
    columns: "list[source.Column] | tuple[source.Column, ...]",
) -> Iterator[FlatColumn]:
    taken: set[str] = set()
    for position, column in enumerate(columns):
        name = identifier(column.name)
        name = f"{name}_{position + 1}" if name in taken else name
        taken.add(name)
        sql = name if name == column.name else '"' + column.name.replace('"', '""') + '"'
        yield FlatColumn(
            name, sql, _sort(column.type), column.common, listed=position < _COLUMNS_LISTED
        )


def _sort(kind: str) -> Sort:
    if kind == "BOOLEAN":
        return "flag"
    if kind.startswith(("TIMESTAMP", "DATE")):
        return "time"
    return "number" if _NUMBER.fullmatch(kind) else "text"


def _from_templates(card: Card) -> Iterator[FlatColumn]:
    """`user=<*>` or `port <*>` in a frequent pattern makes a column of that name."""
    slots = [slot for template in card.templates for slot in _SLOT.findall(template)]
    for word, joint in sorted(slots, key=lambda slot: "=" in slot[1]):
        if not (is_filler(word) or look_up(word, "levels")):
            joints = "|".join(sorted({other for name, other in slots if name == word}))
            sql = rf"nullif(regexp_extract(message, '\b{word}(?:{joints})([^\s,;]+)', 1), '')"
            yield FlatColumn(
                identifier(word), sql, derived=True, guessed="=" not in joint, listed=False
            )


def _by_name(columns: list[FlatColumn]) -> dict[str, FlatColumn]:
    named: dict[str, FlatColumn] = {}
    for column in columns:
        named.setdefault(column.name, column)
    return named
