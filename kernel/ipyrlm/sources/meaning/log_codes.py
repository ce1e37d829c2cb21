"""The numbers in a log's messages that are codes, such as a status: they take only a few values.

A template hides every number, but the 200 and the 500 are different events.
"""

from collections import defaultdict
from typing import NamedTuple

from ipyrlm.sources.database import Database
from ipyrlm.sources.log_schema import KEY_CHARS
from ipyrlm.sources.meaning.code import is_among, sql_string

SAMPLE = 20_000
FEW_VALUES = 8
FEW_MIXES = 16
LEAST_REPEATS = 5
"""How often a code's values recur on average. In a handful of records, anything has few values."""

_NUMBERS = rf"regexp_extract_all(left(message, {KEY_CHARS}), '[\w.]*\d\w*')"


class Codes(NamedTuple):
    places: dict[str, list[int]]
    """For each template that has codes, their places among a message's numbers, from 1."""

    @property
    def sql(self) -> str:
        """The list of a record's codes, from its `template` and `message`."""
        alike: defaultdict[str, list[str]] = defaultdict(list)
        for template, places in self.places.items():
            alike[str(places)].append(template)
        cases = "".join(
            f"WHEN {is_among('template', templates)} THEN list_select({_NUMBERS}, {places}) "
            for places, templates in alike.items()
        )
        return f"CASE {cases} END" if cases else "NULL::VARCHAR[]"

    def tests(self, template: str, values: list[str | None] | None) -> list[str]:
        """The conditions that a record of this template meets if `sql` gives these values."""
        return [
            f"{_NUMBERS}[{place}] " + ("IS NULL" if value is None else f"= {sql_string(value)}")
            for place, value in zip(self.places.get(template, ()), values or (), strict=False)
        ]


def codes_in(database: Database) -> Codes:
    """Judged from a sample of `_records`. So a number that seems constant counts: it may not be."""
    found = database.fetch(
        rf"""SELECT template, place, count(DISTINCT number) AS different FROM (
                SELECT template, unnest(numbers) AS number, generate_subscripts(numbers, 1) AS place
                FROM (SELECT template, {_NUMBERS} AS numbers FROM (
                    SELECT template, left(message, {KEY_CHARS}) AS message FROM _records
                    WHERE hash(_place) % (SELECT 1 + count(*) // {SAMPLE} FROM _records) = 0)))
            GROUP BY ALL HAVING bool_and(regexp_full_match(number, '\d+'))
                AND different <= least({FEW_VALUES}, count(*) / {LEAST_REPEATS})
            ORDER BY template, different, place"""
    )
    places: defaultdict[str, list[int]] = defaultdict(list)
    mixes: dict[str, int] = {}
    for template, place, different in found.drop_nulls().iter_rows():
        mixes[template] = mixes.get(template, 1) * different
        if mixes[template] <= FEW_MIXES:
            places[template].append(place)
    return Codes(dict(places))
