"""One example of each template of a column's texts, with the values that a model may point at."""

import re
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import polars as pl

from ipyrlm.core.matching import Example
from ipyrlm.core.text import one_line
from ipyrlm.sources.database import literal, quoted
from ipyrlm.sources.log_schema import COLUMNS, KEY, OTHER, VARIABLE
from ipyrlm.sources.meaning.siblings import differing_words
from ipyrlm.sources.meaning.slots import ADDRESS, NUMBER, Slot, Specimen
from ipyrlm.sources.meaning.units import UNIT
from ipyrlm.sources.records import Records
from ipyrlm.sources.selecting import view_of

MOST_KEYS = 20_000
MOST_OFFERS = 300
MOST_FIELDS = 60
EXAMPLE_CHARS = 1_000
FIELD_CHARS = 60
FEW_KEYS = 12

_WORD = re.compile(r"\w+")


class Offer(NamedTuple):
    specimen: Specimen
    shown: str
    choices: dict[str, Slot | str]
    """What each choice stands for: a slot of the text, or the name of another column."""

    @property
    def example(self) -> Example:
        return Example(self.shown, list(self.choices))

    @property
    def names(self) -> list[str]:
        """For each choice, the words that say what it is."""
        return [
            (self.specimen.beside(meant) if isinstance(meant, Slot) else meant)
            + " IP address" * bool(re.fullmatch(rf"{ADDRESS}(?: \(.*)?", choice))
            for choice, meant in self.choices.items()
        ]

    def of_numbers(self) -> "Offer":
        def is_number(choice: str, meant: Slot | str) -> bool:
            if isinstance(meant, Slot):
                return meant.is_quantity_in(self.specimen.text)
            return bool(re.fullmatch(rf"{NUMBER} ?(?:{UNIT})?(?: \(.*)?", choice))

        return self._replace(choices={c: m for c, m in self.choices.items() if is_number(c, m)})

    def slot(self, choice: str | None) -> Slot | None:
        meant = choice and self.choices.get(choice, self.specimen.word(choice))
        return meant if isinstance(meant, Slot) else None


def own_fields(view: Records) -> list[str]:
    """The columns that come from the data. "file" in a description is not the log's own name."""
    if not view._has_templates:
        return list(view._result_columns())
    return ["level", "component", *(name for name in view._columns() if name not in COLUMNS)]


def offers(view: Records, column: str, fields: Sequence[str]) -> tuple[list[Offer], int]:
    """For the commonest templates first, and how many templates there are."""
    keys = _keys(view, column)
    if keys.is_empty():
        return [], 0
    templates = (
        keys.group_by("template")
        .agg(pl.col("count").sum(), pl.col("_text", "_place", "_last").first())
        .sort("count", "_place", descending=[True, False])
    )
    shown = templates.head(MOST_OFFERS)
    others = _fields_at(
        view, shown, [f for f in fields if f not in COLUMNS or not view._has_templates]
    )
    own = shown["template"].to_list()
    specimens = map(Specimen, shown["_text"], own, differing_words(own))
    found = list(map(_offer, specimens, (others[place] for place in shown["_place"])))
    return found, len(templates)


def _keys(view: Records, column: str) -> pl.DataFrame:
    """The commonest texts but for their numbers, each with its `template` and an example."""
    text = f"left({quoted(column)}::VARCHAR, {EXAMPLE_CHARS})"
    if known := view._has_templates and column == view._text_column():
        key, columns = KEY, [column, KEY, "template"]
        template = f"if(template = {literal(OTHER)}, {KEY}, template)"
    else:
        key = template = rf"regexp_replace({text}, '\w*\d\w*', '{VARIABLE}', 'g')"
        columns = [column]
    with view._records(columns) as database:
        # The longest is the example, since its values are the least likely to be equal.
        database.keep(
            "_keys",
            rf"""SELECT any_value({template}) AS template, count(*) AS count,
                -max((strlen({text}), -_place))[2] AS _place
                FROM _records WHERE regexp_matches({text}, '\S')
                GROUP BY hash({key}) ORDER BY count DESC, 3 LIMIT {MOST_KEYS}""",
        )
        keys = database.fetch(
            f"""SELECT _keys.*, _last, {text} AS _text FROM _keys JOIN _records USING (_place)
                ORDER BY _keys.count DESC, _place"""
        )
    return keys if known or len(keys) <= FEW_KEYS else _without_rare_words(keys)


def _without_rare_words(keys: pl.DataFrame) -> pl.DataFrame:
    """Among very many texts, a word that few have is taken for a value, such as a name."""
    words = [_WORD.findall(template) for template in keys["template"]]
    having = Counter(word for own in words for word in set(own))

    def hidden(word: re.Match[str]) -> str:
        return word[0] if having[word[0]] * FEW_KEYS > len(keys) else VARIABLE

    return keys.with_columns(template=pl.Series([_WORD.sub(hidden, t) for t in keys["template"]]))


def _fields_at(view: Records, at: pl.DataFrame, fields: Sequence[str]) -> dict[int, dict[str, str]]:
    """For the records at these places, the fields that are not null."""
    if not (fields := fields[:MOST_FIELDS]):
        return {place: {} for place in at["_place"]}
    listed = ", ".join(f"left({quoted(name)}::VARCHAR, {FIELD_CHARS})" for name in fields)
    # A view of those few, so that the fields of the others are not parsed.
    with view_of(view, [at.select("_place", "_last")])._records(fields) as database:
        rows = database.fetch(f"SELECT [{listed}] FROM _records ORDER BY _place").to_series()
    return {
        place: {name: text for name, text in zip(fields, row, strict=True) if text}
        for place, row in zip(at["_place"].sort(), rows, strict=True)
    }


def _offer(specimen: Specimen, fields: dict[str, str]) -> Offer:
    """A value that is there twice is told from its twin by the words around it."""
    slots, text = specimen.slots(), specimen.text
    times = Counter([*(slot.value for slot in slots), *fields.values()])
    choices: dict[str, Slot | str] = {}
    for slot in slots:
        choice = slot.value
        if times[choice] > 1:
            before = re.split(r"(?=(?<!\S)\S)", text[: slot.start])[-1]
            after = re.match(r"\S*(?:\s+\S+){0,2}", text[slot.start + len(choice) :])
            choice += f" (in: {before}[{choice}]{after and after[0]})"
        choices.setdefault(one_line(choice, 200), slot)
    for name, value in fields.items():
        choices.setdefault(one_line(value if times[value] == 1 else f"{value} ({name})", 200), name)
    listed = " ".join(f"{name}={value}" for name, value in fields.items())
    return Offer(specimen, f"{text} | {listed}" if fields else text, choices)
