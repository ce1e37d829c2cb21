"""Cards, questions and outputs, put into words for a model."""

import json
from collections.abc import Iterable
from functools import cache
from importlib.resources import files

from ipyrlm.core.cells import Question, Variable
from ipyrlm.core.text import clip, inert, one_line, quoted

_CARDS_SHOWN = 6
_VARIABLES_SHOWN = 40
_USER_CELLS_SHOWN = 8


@cache
def section(name: str) -> str:
    return (files("ipyrlm.prompt") / "sections" / f"{name}.md").read_text("utf-8").strip()


def describe_context(question: Question, already_said: str) -> list[str]:
    """The guide to each kind of source, then the cards; neither is repeated unless it changed."""
    shown = list(question.cards.items())[:_CARDS_SHOWN]
    guides = [section(k) for k in ("log", "repo", "table") if any(c.kind == k for _, c in shown)]
    cards = [f"`{name}`:\n{quoted(card.describe(), 'card')}" for name, card in shown]
    parts = [part for part in guides + cards if part not in already_said]
    if names := list(question.cards):
        listed = ", ".join(f"`{name}`" for name in names)
        alias = "" if names[0] == "context" else f" `context` is `{names[0]}`."
        parts.append(f"The question is about {listed}.{alias}")
    return parts


def describe_notebook(question: Question) -> list[str]:
    parts = []
    if question.memories:
        parts += [section("memory"), quoted("\n".join(question.memories), "memory")]
    if question.user_cells:
        recent = question.user_cells[-_USER_CELLS_SHOWN:]
        cells = "\n\n".join(clip(cell, 400) for cell in recent)
        parts.append(f"Since the last question the user ran:\n{quoted(cells, 'user cells')}")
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
    if question.expect:
        parts.append(f"What you are expected to learn: {question.expect}")
    if question.stop_when:
        parts.append(f"Stop when: {question.stop_when}")
    if question.schema is not None:
        schema = json.dumps(question.schema, ensure_ascii=False)
        parts.append(f"Give `FINAL` a Python value that fits this JSON Schema: {schema}")
    return parts
