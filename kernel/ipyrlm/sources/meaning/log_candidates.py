"""A log's records in groups, each so alike that one example can stand for it.

A template is too coarse for that: it may hide `result=failed`, the status 500, or the exception on
a later line. So it is split by level, by its codes, by its wordings and fields' values if they are
few, and by which of the description's own words its records hold. The condition keeps the splits
that mattered.
"""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import polars as pl

from ipyrlm.core.matching import COMPARISON, Candidate
from ipyrlm.core.text import counted, one_line
from ipyrlm.sources.database import Database, quoted
from ipyrlm.sources.log_schema import COLUMNS, KEY, KEY_CHARS, OTHER, VARIABLE
from ipyrlm.sources.meaning.candidates import MAX_CANDIDATES, Candidates
from ipyrlm.sources.meaning.code import is_among, regex_for, sql_string
from ipyrlm.sources.meaning.log_codes import Codes, codes_in
from ipyrlm.sources.records import Records
from ipyrlm.sources.selecting import view_of
from ipyrlm.sources.words import stems, telling_words

FEW_WORDINGS = 16
FEW_ENDINGS = 200
FEW_MIXES = 40
"""Of the values of the fields that split a template."""
SAMPLE = 2_000
MOST_WORDS = 8
MOST_CONTEXTS = 8
EXAMPLE_CHARS = 400

# The start of each later line that is not indented: in a stack trace, the exceptions' names.
_ENDING = r"array_to_string(regexp_extract_all(text, '\n([^\s\d][^\n\d:]{0,99})', 1), '; ')"
_FACETS = f"SELECT *, if(contains(text, chr(10)), {_ENDING}, '') AS _ending FROM _records"
_MASKED = r"(?:[\w.:/+-]*\d[\w.:/+-]*|<\*>)"
_ORIGIN = re.compile(r"pid|tid|thread|host(name)?|protocol|user_agent|field_\d+")
"""Fields that tell where a record came from, and not what happened."""

Group = dict[str, Any]


class TemplateGroups(Candidates):
    noun = "message shape"

    def __init__(self, log: Records, description: str) -> None:
        self._fields = _telling_fields(log)
        with log._records(["template", KEY, "level", "message", "text", *self._fields]) as database:
            self._codes = codes_in(database)
            self._marks = list(dict.fromkeys(_marks(database, description)))
            groups = _groups(database, self._marks, self._fields, self._codes)
            if len(groups) > MAX_CANDIDATES:
                raise self.too_many()
            if ungrouped := groups.filter(template=OTHER)["count"].sum():
                self.left_out = (
                    f"The model did not judge {counted(int(ungrouped), 'record')} with no "
                    "template, as there are too many. Narrow the log with where() or grep() first."
                )
            groups = groups.filter(pl.col("template") != OTHER)
            database.register("_places", groups.select(pl.col("places").explode()))
            shown = database.fetch(
                "SELECT _place, _last FROM _records WHERE _place IN (FROM _places)"
            )
        texts = _examples(view_of(log, [shown]), self._marks, self._fields)
        examples = dict(zip(shown["_place"].sort(), texts, strict=True))
        self._groups = groups.to_dicts()
        self.all = [_candidate(group, examples) for group in self._groups]
        self.counts = groups["count"].to_list()
        if wide := list(dict.fromkeys(each.template for each in self.all if each.others)):
            self.note = (
                f"Examples stood for all in {counted(len(wide), 'template')} whose words vary, "
                f"such as {one_line(wide[0], 60)!r}. If those words matter, pass column='message'."
            )

    def condition(self, chosen: Mapping[int, str]) -> str:
        # By template, and by the pattern that the model gave or None, the tests that each passes.
        tests: defaultdict[str, defaultdict[str | None, list[list[str]]]]
        tests = defaultdict(lambda: defaultdict(list))
        wanted = {self._groups[position]["template"] for position in chosen}
        for position, group in enumerate(self._groups):
            if group["template"] in wanted:
                tests[group["template"]][chosen.get(position)].append(self._tests(group))
        templates: defaultdict[tuple[str, ...], dict[str, None]] = defaultdict(dict)
        for template, by_pattern in tests.items():
            for pattern in by_pattern.keys() - {None}:
                others = [set(t) for p, own in by_pattern.items() if p != pattern for t in own]
                narrowing = [_holds(pattern)] if pattern else []
                for own in by_pattern[pattern]:
                    templates[(*_fewest(own, others), *narrowing)][template] = None
        rules = [" AND ".join([is_among("template", templates[r]), *r]) for r in sorted(templates)]
        return " OR ".join(rules)

    def _tests(self, group: Group) -> list[str]:
        """What this group's records pass, from the hardest for a person to read to the easiest."""
        tests = []
        if group["ending"] is not None:
            tests.append(is_among(f"coalesce({_ENDING}, '')", [group["ending"]]))
        if group["wording"] is not None:
            tests.append(_worded(group["wording"]))
        tests += self._codes.tests(group["template"], group["codes"])
        for name, value in zip(self._fields, group["fields"] or (), strict=False):
            text = _as_text(name)
            tests.append(f"{text} IS NULL" if value is None else is_among(text, [value]))
        held = dict(zip(self._marks, group["marks"], strict=True))
        tests += [f"NOT {_holds(mark)}" for mark in held if not held[mark]]
        tests.append(is_among("level", [group["level"]]) if group["level"] else "level IS NULL")
        return tests + [_holds(mark) for mark in held if held[mark]]


def _fewest(tests: list[str], others: Sequence[set[str]]) -> list[str]:
    """Leave out each test in turn, unless one of the other groups would then pass the rest."""
    for test in tests:
        rest = [each for each in tests if each != test]
        if not any(other.issuperset(rest) for other in others):
            tests = rest
    return tests


def _holds(pattern: str) -> str:
    return f"regexp_matches(text, {sql_string(pattern)})"


def _worded(key: str) -> str:
    """A key is made from only the start of a message's first line."""
    pattern = "^" + _MASKED.join(map(regex_for, key.split(VARIABLE))) + r"($|\n)"
    return f"regexp_matches(left(message, {KEY_CHARS}), {sql_string(pattern)})"


def _marks(database: Database, description: str) -> Iterator[str]:
    """A pattern for each telling word of the description."""
    telling = dict.fromkeys(telling_words(COMPARISON.sub("", description)))
    # Names and numbers come first, because they are what templates hide.
    for word in sorted(telling, key=str.isalpha)[:MOST_WORDS]:
        if word.isascii() and word.isdecimal():
            yield from _in_contexts(database, word)
        # To DuckDB, only ASCII letters make a word.
        yield rf"(?i)\b{regex_for(word)}\b" if word.isascii() else f"(?i){regex_for(word)}"
        if word.isascii() and word.isalpha():
            [stem] = stems([word])
            # A stem may end in a letter that some forms lack, as "retri" and "close" do.
            root = re.sub("(?<=...)[ie]$", "", stem)
            root = root if word.startswith(root) else word
            # A long word is also found within a name, as "timeout" is in ReadTimeoutError.
            yield f"(?i){root}" if len(root) > 4 else rf"(?i)\b{root}"


def _in_contexts(database: Database, number: str) -> Iterator[str]:
    """The number after each word that it often follows: 500 may be a status, or a duration."""
    before = rf"([A-Za-z]+(?:[^A-Za-z\n]*[^\w\n.])?){number}\b"
    contexts = database.fetch(
        rf"""SELECT regexp_replace(context, '\d+', '0', 'g') AS masked FROM (
                SELECT unnest(regexp_extract_all(text, '{before}', 1)) AS context FROM _records
                WHERE contains(text, '{number}'))
            GROUP BY ALL ORDER BY count(*) DESC, masked LIMIT {MOST_CONTEXTS}"""
    )
    for context in contexts["masked"]:
        yield regex_for(context).replace("0", r"\d+") + rf"{number}\b"


def _telling_fields(log: Records) -> list[str]:
    """The fields that have few values in a sample, such as a status or an outcome."""
    fields = [
        name for name in log._columns() if name not in COLUMNS and not _ORIGIN.fullmatch(name)
    ]
    if not fields:
        return []
    with log._records(["template"]) as database:
        sample = database.fetch(
            f"SELECT _place, _last FROM _records ORDER BY hash(_place) LIMIT {SAMPLE}"
        )
    with view_of(log, [sample])._records(fields) as database:
        found = database.fetch(f"SELECT {', '.join(map(_as_text, fields))} FROM _records")
    found.columns, telling = fields, list[str]()
    for name in sorted(fields, key=lambda name: found[name].n_unique()):
        few = found[name].n_unique() <= FEW_WORDINGS
        if few and found.select(*map(found.get_column, [*telling, name])).n_unique() <= FEW_MIXES:
            telling.append(name)
    return telling


def _as_text(field: str) -> str:
    return f"{quoted(field)}::VARCHAR"


def _groups(
    database: Database, marks: Sequence[str], fields: Sequence[str], codes: Codes
) -> pl.DataFrame:
    """Each group's facets, its `count`, and the `places` of its examples."""
    values = f"[{', '.join(map(_as_text, fields))}]::VARCHAR[]"
    database.keep(
        "_variety",
        f"""SELECT template, count(DISTINCT hash({KEY})) <= {FEW_WORDINGS} AS few_wordings,
            count(DISTINCT hash(_ending)) <= {FEW_ENDINGS} AS few_endings,
            count(DISTINCT hash({values})) <= {2 * FEW_MIXES} AS few_mixes
            FROM ({_FACETS}) GROUP BY template""",
    )
    held = ", ".join(map(_holds, marks))
    return database.fetch(
        f"""SELECT template, level, if(few_wordings, coalesce({KEY}, ''), NULL) AS wording,
            if(few_endings, coalesce(_ending, ''), NULL) AS ending, [{held}]::BOOLEAN[] AS marks,
            if(few_mixes, {values}, NULL) AS fields, {codes.sql} AS codes, count(*) AS count,
            if(bool_and(few_wordings AND few_endings AND few_mixes), [min(_place)],
                [min(_place), arg_min(_place, hash(_place)), max(_place)]) AS places
            FROM ({_FACETS}) JOIN _variety USING (template)
            GROUP BY 1, 2, 3, 4, 5, 6, 7 ORDER BY 8 DESC, 9 LIMIT {MAX_CANDIDATES + 1}"""
    )


def _examples(few: Records, marks: Sequence[str], fields: Sequence[str]) -> list[str]:
    """Each record in short, with the surroundings of each mark that this would not show."""
    missed = "".join(
        f""", if(regexp_matches(shown || ending, {sql_string(mark)}), '',
            regexp_extract(text, {sql_string(f".{{0,80}}(?:{mark}).{{0,80}}")}))"""
        for mark in marks
    )
    named = "".join(f", {sql_string(f'{name}=')} || left({_as_text(name)}, 60)" for name in fields)
    with few._records(["level", "component", "message", "text", *fields]) as database:
        found = database.fetch(
            f"""SELECT [shown, ending {missed}] FROM (
                    SELECT _place, text, left(_ending, {EXAMPLE_CHARS}) AS ending,
                    concat_ws(' ', level, component || ':', left(message, {EXAMPLE_CHARS}) {named})
                        AS shown
                    FROM ({_FACETS})) ORDER BY _place"""
        )
    return [" … ".join(filter(None, dict.fromkeys(own))) for (own,) in found.rows()]


def _candidate(group: Group, examples: Mapping[int, str]) -> Candidate:
    text, *others = dict.fromkeys(examples[place] for place in group["places"])
    return Candidate(text, group["template"] or VARIABLE, tuple(others))
