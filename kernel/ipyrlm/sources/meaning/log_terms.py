"""Descriptions that need no model, because they only name a log's levels, components or words.

Every word must be accounted for. One more, such as "not" or "database", and a model is asked.
"""

import re

from ipyrlm.core.text import counted
from ipyrlm.sources.log_schema import LEVELS, VARIABLE
from ipyrlm.sources.meaning.code import is_among, regex_for, sql_string
from ipyrlm.sources.records import Records
from ipyrlm.sources.words import RECORD_NOUNS

_LEVELS = {level.lower(): level for level in LEVELS} | {"warning": "WARN", "critical": "FATAL"}
LEVEL_WORD = rf"(?:{'|'.join(_LEVELS)})s?"
_RECORDS = rf"(?:log )?(?:{RECORD_NOUNS})"
_ALL = r"(?:all )?(?:the |an? )?"
_LEVELS_AND_ORIGIN = re.compile(
    rf"{_ALL}(?P<levels>{LEVEL_WORD}(?:(?:,|,? and|,? or) {LEVEL_WORD})*\b)?(?:[ -]level)? ?"
    rf"(?:{_RECORDS}|everything)? ?(?:(?:from|in|by) (?:the )?(?P<origin>\S+))?",
    re.IGNORECASE,
)
_AT_LEVEL = re.compile(rf"{_ALL}(?:{_RECORDS} )?(?:at |of |with )?level (\w+)", re.IGNORECASE)
_INITIALS = {level[0]: level for level in LEVELS} | {"V": "TRACE"}
_NAME = re.compile(rf"{_ALL}(\S+)(?: {_RECORDS})?", re.IGNORECASE)
_IDENTIFIER = re.compile(r"\w+(?:[._][\w-]+)+|[A-Za-z][a-z]+(?:[A-Z][a-z]+){2,}")


def condition_in_own_terms(log: Records, description: str) -> str | None:
    return _levels_and_component(log, description) or _own_words(log, description)


def _levels_and_component(log: Records, description: str) -> str | None:
    if at_level := _AT_LEVEL.fullmatch(description):
        description = _INITIALS.get(at_level[1], at_level[1]) + " lines"
    named, alone = _LEVELS_AND_ORIGIN.fullmatch(description), _NAME.fullmatch(description)
    if named and (named["levels"] or named["origin"]):
        conditions = [_from(log, named["origin"])] if named["origin"] else []
        if named["levels"] and None not in conditions:
            conditions.insert(0, _at_levels(log, named["levels"]))
        return None if None in conditions else " AND ".join(filter(None, conditions))
    # A plain word, such as "payment", may be a component and also what other components write of.
    return _from(log, alone[1]) if alone and _IDENTIFIER.fullmatch(alone[1]) else None


def _at_levels(log: Records, words: str) -> str | None:
    named = {_LEVELS[word.removesuffix("s")] for word in re.findall(LEVEL_WORD, words.lower())}
    with log._records(["level"]) as database:
        counts = dict(database.fetch("SELECT level, count(*) FROM _records GROUP BY ALL").rows())
    unknown = counts.pop(None, 0)
    if unknown >= sum(counts.values()):
        return None
    if unknown:
        print(f"This leaves out {counted(unknown, 'record')} with no level.")
    if "ERROR" in named and "FATAL" in counts.keys() - named:
        print(f"This leaves out {counted(counts['FATAL'], 'FATAL record')}.")
    return is_among("level", sorted(named, key=LEVELS.index))


def _from(log: Records, name: str) -> str | None:
    """A component may be named by its end, as `Pool` is for `shop.db.Pool`."""
    name = sql_string(f".{name.lower()}")
    with log._records(["component"]) as database:
        found = database.fetch(
            f"""SELECT DISTINCT component FROM _records
                WHERE ends_with('.' || lower(component), {name}) ORDER BY 1 LIMIT 2"""
        )
    return is_among("component", found["component"]) if len(found) == 1 else None


def _own_words(log: Records, description: str) -> str | None:
    """An identifier that the log has, or a template word for word."""
    if _IDENTIFIER.fullmatch(description):
        whole = rf"\b{regex_for(description)}\b"
        condition, column = f"regexp_matches(text, {sql_string(whole)})", "text"
    elif VARIABLE in description:
        condition, column = is_among("template", [description]), "template"
    else:
        return None
    with log._records([column]) as database:
        found = database.fetch(f"SELECT 1 FROM _records WHERE {condition} LIMIT 1")
    return condition if len(found) else None
