"""`about`: turn a description into a SQL condition, and give the view of `where`."""

import re

from ipyrlm.core.matching import ANY_OUTCOME, Match, Matched
from ipyrlm.core.text import counted, one_line
from ipyrlm.sources.arguments import some_words
from ipyrlm.sources.meaning.candidates import Candidates, DistinctTexts
from ipyrlm.sources.meaning.code import python_string, sql_string
from ipyrlm.sources.meaning.log_candidates import TemplateGroups
from ipyrlm.sources.meaning.log_terms import condition_in_own_terms
from ipyrlm.sources.records import Records
from ipyrlm.sources.selecting import View, where

MAX_PRINTED_CHARS = 3_000

_QUOTED = re.compile(r"""(["'`])([^"'`]+)\1""")
_ALL_BUT = re.compile(
    r"(?:(?:everything|anything|all)(?: lines| records| rows)? (?:but|except|other than|apart from)"
    r"|(?:(?:lines|records|rows) )?(?:that are )?(?:not about|unrelated to)|except) (.+)",
    re.IGNORECASE,
)


def about(view: View, description: str, column: str | None) -> View:
    description = " ".join(some_words(description, "description").split())
    # A ranking finds what is like a description, so what is excepted is found first.
    exception = _ALL_BUT.fullmatch(description)
    condition = _condition(view, exception[1] if exception else description, column)
    if exception:
        condition = f"({condition}) IS NOT TRUE"
    found = where(view, condition)
    vars(found)["condition"] = condition
    # On standard output, so that a model whose cell called the verb reads it too.
    if not found:
        print(f"Nothing was found that is about {one_line(description, 100)!r}.")
    if len(condition) <= MAX_PRINTED_CHARS:
        print(f"With no model: .where({python_string(condition)})")
    else:
        print(
            "With no model: .where(found.condition), where `found` is this result. "
            f"That string has {counted(len(condition), 'character')}: save it to a file."
        )
    return found


def _condition(view: Records, description: str, column: str | None) -> str:
    if phrase := _QUOTED.fullmatch(description):
        text = view._as_text(view._column_to_search(column))
        return f"contains({text}, {sql_string(phrase[2])})"
    candidates: Candidates
    if column is not None or not view._has_templates:
        candidates = DistinctTexts(view, view._column_named(column))
    elif condition := condition_in_own_terms(view, description.removesuffix(ANY_OUTCOME)):
        return condition
    else:
        candidates = TemplateGroups(view, description)
    if not candidates.all:
        return "false"
    request = Match(
        question=description,
        candidates=candidates.all,
        counts=tuple(candidates.counts),
        left_out=candidates.left_out,
    )
    reply: Matched = view._services.ask(request, Matched)
    out_of = counted(len(candidates.all), candidates.noun)
    read = f"The model read {reply.read:,} of {out_of}, and chose {len(reply.chosen):,}."
    if not reply.read:
        read = f"These words are in {len(reply.chosen):,} of {out_of}."
    print(" ".join(filter(None, [read, *reply.caveats, candidates.note])))
    return candidates.condition(dict(reply.chosen)) if reply.chosen else "false"
