"""Cards, questions and outputs, put into words for a model."""

import json
import re
from collections.abc import Iterable

from ipyrlm.core.cells import Question, Variable
from ipyrlm.core.effects import functions_of
from ipyrlm.core.text import clip, inert, one_line, quoted
from ipyrlm.prompt.section_files import section, sections_for

_GRANTED = "Granted for this question:"
_STAND_IN = re.compile(r"(?<![\w.])(?:log|repo|table)(?=\.\w+\(|\[)|(?<=len\()log(?=\))")
_CARDS_SHOWN = 6
_VARIABLES_SHOWN = 40
_USER_CELLS_SHOWN = 8


def describe_context(question: Question, already_said: str) -> list[str]:
    """The guide to each kind of source, then the cards; neither is repeated unless it changed."""
    shown = list(question.cards.items())[:_CARDS_SHOWN]
    guides = guides_to(question)
    guides += question.guidance
    if question.memories:
        guides.append(section("memory") + "\n" + quoted("\n".join(question.memories), "memory"))
    cards = [f"`{name}`:\n{quoted(card.describe(), 'card')}" for name, card in shown]
    parts = [part for part in guides + cards if part not in already_said]
    if names := list(question.cards):
        listed = ", ".join(f"`{name}`" for name in names)
        alias = "" if names[0] == "context" else f" `context` is `{names[0]}`."
        parts.append(f"The question is about {listed}.{alias}")
    if question.output_folder:
        parts.append(f"Save any file that the user wants in the folder {question.output_folder}")
    if functions := functions_of(question.granted):
        parts.append(f"{_GRANTED} {', '.join(functions)}. The user may be asked to approve a call.")
    elif _GRANTED in already_said:
        parts.append(f"{_GRANTED} nothing. You can only read.")
    return parts


def guides_to(question: Question) -> list[str]:
    """How to use each kind of source that is shown, and each function that is granted."""
    cards = list(question.cards.values())[:_CARDS_SHOWN]
    ours = sections_for({*question.conditions, *question.granted, *(card.kind for card in cards)})
    plugins = dict.fromkeys(card.guide for card in cards if card.guide)
    return [*(with_real_names(guide, question) for guide in ours), *plugins]


def with_real_names(guide: str, question: Question) -> str:
    """A model copies from a guide, so `log.grep(…)` must name the variable that holds the log."""
    frames = {variable.name for variable in question.variables if variable.columns}
    names: dict[str, str] = {}
    for name, card in question.cards.items():
        if card.kind not in names or name == card.kind:
            names[card.kind] = f"rlm_open({name})" if name in frames else name
    return _STAND_IN.sub(lambda found: names.get(found[0], found[0]), guide)


def describe_notebook(question: Question) -> list[str]:
    parts = []
    if question.user_cells:
        recent = question.user_cells[-_USER_CELLS_SHOWN:]
        cells = "\n\n".join(clip(cell, 400) for cell in recent)
        parts.append(f"Since the last question the user ran:\n{quoted(cells, 'user cells')}")
    if question.gone:
        gone = one_line(", ".join(question.gone), 600)
        parts.append(
            f"The kernel was restarted. These variables are gone, as are all handles: {gone}"
        )
    others = [v for v in question.variables if v.name not in question.cards]
    if listed := describe_variables(others):
        parts.append(f"Other live variables: {listed}")
    return parts


def describe_variables(variables: Iterable[Variable]) -> str:
    public = [variable for variable in variables if not variable.name.startswith("_")]
    described = [f"{v.name} ({one_line(v.summary, 160)})" for v in public[-_VARIABLES_SHOWN:]]
    if len(public) > _VARIABLES_SHOWN:
        described.append(f"and {len(public) - _VARIABLES_SHOWN} older ones")
    return inert(", ".join(described))


def describe_task(question: Question) -> list[str]:
    parts = [f"Question: {question.text}"]
    if question.direction:
        parts.append(question.direction)
    if question.expect:
        parts.append(f"What you are expected to learn: {question.expect}")
    if question.stop_when:
        parts.append(f"Stop when: {question.stop_when}")
    if question.schema is not None:
        schema = json.dumps(question.schema, ensure_ascii=False)
        parts.append(f"Give `FINAL` a Python value that fits this JSON Schema: {schema}")
    return parts
