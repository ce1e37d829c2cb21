"""The sections of the prompt: files whose headers say when they apply, and in what order.

Those marked `always` make up the head, the fixed start of every prompt. Those marked `called` are
fetched by name. With any other condition a section goes into the conversation instead, so that the
head is the same in every mode.
"""

import tomllib
from collections.abc import Collection
from functools import cache
from importlib.resources import files
from typing import NamedTuple


class _Section(NamedTuple):
    priority: int
    when: str
    """One condition, or several with spaces between them, of which any will do."""
    text: str


@cache
def _sections() -> dict[str, _Section]:
    found = {}
    for file in (files("ipyrlm.prompt") / "sections").iterdir():
        _, header, text = file.read_text("utf-8").split("+++\n", 2)
        found[file.name.removesuffix(".md")] = _Section(**tomllib.loads(header), text=text.strip())
    return found


def section(name: str) -> str:
    return _sections()[name].text


def sections_for(conditions: Collection[str]) -> list[str]:
    ordered = sorted(_sections().values())
    return [found.text for found in ordered if not set(found.when.split()).isdisjoint(conditions)]


@cache
def head() -> str:
    return "\n\n".join(sections_for({"always"}))
