"""`values`: turn a description into a pattern, and give the frame of `extract`."""

import re
from collections.abc import Collection, Iterator

import polars as pl

from ipyrlm.core.errors import SourceError
from ipyrlm.core.matching import PointAtValue, Pointed
from ipyrlm.core.text import counted, one_line
from ipyrlm.sources.arguments import some_words
from ipyrlm.sources.database import quoted
from ipyrlm.sources.extracting import WHOLE, extract, matches, not_numbers, time_column, typed_frame
from ipyrlm.sources.meaning.code import python_string, sql_string
from ipyrlm.sources.meaning.slots import NUMBER, Pattern, pattern_for
from ipyrlm.sources.meaning.specimens import Offer, offers, own_fields
from ipyrlm.sources.meaning.units import TIME_UNIT, UNIT, factors, unit_at_the_end, unit_of_column
from ipyrlm.sources.records import Records
from ipyrlm.sources.words import STOP_WORDS, parts, stems

EXAMPLES_PRINTED = 3

_ANY_TEXT = Pattern("(?s)", ".+", "")


def values(
    view: Records, description: str, column: str | None, numeric: bool, unit: str | None
) -> pl.DataFrame:
    description = " ".join(some_words(description, "description").split())
    fields = own_fields(view) if column is None else [view._column_named(column)]
    found: Pattern | str | None = _field_named(description, fields)
    # A field that only the log's other statements have leaves the value to be found in the text.
    if not isinstance(found, str) or (view._has_templates and not _has_any(view, found)):
        found, named_unit = _pointed_at(view, description, column, fields, numeric or bool(unit))
    if isinstance(found, str):
        frame, code, own_unit = _taken(view, _whole_field(view, found), found)
        named_unit = unit_of_column(found)
    else:
        frame, code, own_unit = _taken(view, found, view._column_named(column))
    if numeric or unit:
        query = _with_unit(frame, own_unit or named_unit, unit)
        frame, code = frame.sql(query), f"{code}.sql({python_string(query)})"
    # On standard output, so that a model whose cell called the verb reads it too.
    _say_what_has_no_value(view, frame)
    print(f"With no model: {code}")
    return frame


def _with_unit(frame: pl.DataFrame, own: str | None, wanted: str | None) -> str:
    """A query that adds `unit`, and converts to the wanted one if it can."""
    if len(frame) and not frame["value"].dtype.is_numeric():
        odd = one_line(str(next(iter(not_numbers(frame["value"].cast(pl.String))), "")), 60)
        raise SourceError(f"These values are not all numbers: one is {odd!r}.")
    value = "value"
    if own and wanted and (scale := factors([own, wanted])):
        if scale[own] != scale[wanted]:
            value = f"value::DOUBLE * {scale[own]!r} / {scale[wanted]!r} AS value"
        own = wanted
    kept = ", ".join(frame.drop("value").columns)
    return f"SELECT {kept}, {value}, {sql_string(own) if own else 'NULL::TEXT'} AS unit FROM self"


def _field_named(description: str, fields: Collection[str]) -> str | None:
    """The field with just these words. Failing that, "latency" also names `latency_ms`."""

    def words(text: str) -> list[str]:
        found = [*map(str.lower, parts(text)), *re.findall(r"\d+|[^\x00-\x7f]+", text)]
        return sorted(stems(word for word in found if word not in STOP_WORDS))

    wanted = words(description)
    for named in (
        [field for field in fields if field.lower() == description.lower()],
        [field for field in fields if wanted and words(field) == wanted],
        [f for f in fields if wanted and words(re.sub(f"[_ ](?:{UNIT})$", "", f)) == wanted],
    ):
        if len(named) == 1:
            return named[0]
    return None


def _has_any(view: Records, field: str) -> bool:
    with view._records([field]) as database:
        return bool(database.fetch(f"SELECT count({quoted(field)}) FROM _records").item())


def _whole_field(view: Records, field: str) -> Pattern:
    """For a number and its unit, if that is what most of the field's texts are."""
    if view._columns_for([field])[field] == "VARCHAR":
        quantity = Pattern("^", NUMBER, "$")
        first = next(matches(view, WHOLE, field))["value"]
        if 2 * first.str.contains(quantity.written(f" ?(?:{UNIT})")).sum() > len(first):
            return quantity
    return _ANY_TEXT


def _pointed_at(
    view: Records, description: str, column: str | None, fields: list[str], numeric: bool
) -> tuple[Pattern | str, str | None]:
    """The pattern or the field that gives what the model points at, and any unit in its key."""
    column = view._column_named(column)
    offered, templates = offers(view, column, [field for field in fields if field != column])
    offered = [offer.of_numbers() for offer in offered] if numeric else offered
    asked = [offer for offer in offered if offer.choices]
    reply = Pointed([], "")
    if asked:
        templates -= len(offered) - len(asked)
        examples = [offer.example for offer in asked]
        names = [offer.names for offer in asked]
        request = PointAtValue(
            question=description, examples=examples, names=names, templates=templates
        )
        reply = view._services.ask(request, Pointed)
    answers = [(asked[position], choice) for position, choice in reply.choices]
    if reply.problem:
        print(reply.problem)
    if not (chosen := [(offer, choice) for offer, choice in answers if choice is not None]):
        if not offered:
            return _ANY_TEXT, None
        raise SourceError(
            f"No value of {one_line(description, 100)!r} was found in these records. "
            "Describe it in other words, or use extract()."
        )
    if field := _field_chosen(chosen):
        return field, None
    _say_what_was_chosen(chosen)
    pointed = [(offer.specimen, offer.slot(choice)) for offer, choice in answers]
    pointed += [(offer.specimen, None) for offer in offered if not offer.choices]
    units = {unit_at_the_end(specimen.text[: slot.start]) for specimen, slot in pointed if slot}
    if len(named := sorted(filter(None, units))) > 1:
        raise SourceError(
            f"These values are in different units ({', '.join(named)}). Narrow the view to one."
        )
    return pattern_for(pointed), next(iter(named), None)


def _field_chosen(chosen: list[tuple[Offer, str]]) -> str | None:
    """None stands for the text. One pattern reads one column, so all must be in the same."""
    meant = [offer.choices.get(choice) for offer, choice in chosen]
    fields = list(dict.fromkeys(each if isinstance(each, str) else None for each in meant))
    # A value may be both in the text and in a field, and the model may point at either.
    for field in filter(None, fields):
        if all(field in offer.choices.values() for offer, _ in chosen):
            return field
    if fields != [None]:
        places = ", ".join("the text" if field is None else repr(field) for field in fields)
        raise SourceError(f"These values are in different places ({places}). Narrow the view.")
    return None


def _say_what_was_chosen(chosen: list[tuple[Offer, str]]) -> None:
    for offer, choice in chosen[:EXAMPLES_PRINTED]:
        print(f"The value is {choice} in {one_line(offer.specimen.text, 120)!r}.")
    if more := len(chosen[EXAMPLES_PRINTED:]):
        print(f"It is also in {counted(more, 'other template')}.")


def _taken(view: Records, pattern: Pattern, column: str) -> tuple[pl.DataFrame, str, str | None]:
    """The frame, the code that gives it, and the unit that follows the values."""

    def code(regex: str) -> str:
        return f".extract({python_string(regex)}, column={column!r})"

    if pattern.value != NUMBER:
        return extract(view, pattern.written(), column), code(pattern.written()), None
    seen: set[str | None] = set()

    def noting_units() -> Iterator[pl.DataFrame]:
        for batch in matches(view, pattern.with_any_unit(), column):
            seen.update(batch["unit"].unique())
            _refuse_several_parts(batch)
            yield batch.drop("unit", "more")

    frame = typed_frame(view, noting_units())
    units = sorted(filter(None, seen), key=lambda unit: (-len(unit), unit))
    if frame["value"].dtype == pl.String:
        print(f"The values are text, as {not_numbers(frame['value'])[0]!r} is not a plain number.")
    if len(seen) <= 1:
        if units:
            print(f"The unit is {units[0]}.")
        regex = pattern.written("".join(f" ?{unit}" for unit in units))
        return frame, code(regex), next(iter(units), None)
    listed = "|".join(units)
    if None in seen or frame["value"].dtype == pl.String or not (scale := factors(units)):
        print(
            f"The units differ ({', '.join(units + ['none'] * (None in seen))}), so each is kept."
        )
        regex = pattern.written(f"(?: ?(?:{listed}))?", unit_is_in_value=True)
        return extract(view, regex, column), code(regex), None
    base = min(scale, key=scale.__getitem__)
    rates = "".join(f"; 1 {u} is {rate:,.0f} {base}" for u, rate in scale.items() if rate != 1)
    print(f"The unit is {base}{rates}.")
    cases = " ".join(f"WHEN {sql_string(unit)} THEN {rate!r}" for unit, rate in scale.items())
    kept = ", ".join(["file", "line", *time_column(view)])
    query = f"SELECT {kept}, value::DOUBLE * CASE unit {cases} END AS value FROM self"
    regex = pattern.written(f" ?(?P<unit>{listed})")
    return (
        extract(view, regex, column).sql(query),
        f"{code(regex)}.sql({python_string(query)})",
        base,
    )


def _refuse_several_parts(batch: pl.DataFrame) -> None:
    in_parts = batch.drop_nulls("more").filter(pl.col("unit").str.contains(f"^(?:{TIME_UNIT})$"))
    for value, unit, more in in_parts.select("value", "unit", "more").head(1).rows():
        raise SourceError(
            f"Some values have several parts, such as '{value} {unit}{more}'. Use extract(), with "
            "a group for each part."
        )


def _say_what_has_no_value(view: Records, frame: pl.DataFrame) -> None:
    with view._records([]) as database:
        records = database.fetch("SELECT count(*) FROM _records").item()
    if missing := records - len(frame):
        print(f"No value, and so no row, for {missing:,} of {counted(records, 'record')}.")
