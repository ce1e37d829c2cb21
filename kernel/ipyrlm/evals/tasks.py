"""A task file: the plan of a comparison on its first line, and a task or a recipe on each other."""

import json
import re
from pathlib import Path
from typing import Annotated, Any, Literal, TypeVar

import msgspec
from msgspec import Meta, Struct

from ipyrlm.core.errors import UsageError
from ipyrlm.core.settings import Count, Dollars, Seconds

VERSION = 1
MAX_FILE_BYTES = 16 * 2**20
MAX_TASKS = 2_000
_PLACE = re.compile(r"(.+):(\d{1,15})(?:-(\d{1,15}))?")
_NOT_BLANK = r"\S"
_FIRST_LINE = '{"version": 1, "adopt": {"min_gain": 0.1, "max_cost_ratio": 2}}'

T = TypeVar("T")
Words = Annotated[str, Meta(pattern=_NOT_BLANK)]
Expected = bool | int | float | Words | list[Words]


class Threshold(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    min_gain: Annotated[float, Meta(ge=-1, le=1)]
    """How much larger the share of right answers must be."""
    max_cost_ratio: Annotated[float, Meta(gt=0, le=1e9)]


class Plan(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """The limits are those of one trial: one strategy on one task, with its children."""

    version: int
    adopt: Threshold
    repeats: Annotated[int, Meta(ge=1, le=100)] = 3
    token_budget: Count = 200_000
    max_cost: Dollars = 0.10
    max_calls: Count = 200
    timeout: Seconds = 600.0


class Problem(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """One task. It has another name here, because an agent's `Task` is a node of a call tree."""

    question: Words
    corpus: Words | Annotated[list[Words], Meta(min_length=1)]
    answer: Expected
    id: str = ""
    kind: Words = "other"
    evidence: list[str] = []
    wrong: list[Words] = []
    tolerance: Annotated[float, Meta(ge=0)] = 0.0

    def __post_init__(self) -> None:
        for place in self.evidence:
            read_place(place)

    @property
    def schema(self) -> dict[str, Any]:
        """The form of the answer, which every strategy is told."""
        if isinstance(self.answer, list):
            return {"type": "array", "items": {"type": "string"}}
        return {"type": {bool: "boolean", str: "string"}.get(type(self.answer), "number")}


class Recipe(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    generate: Literal["needle", "aggregation", "links", "discovery"]
    seeds: Literal["development", "held-out"] = "development"
    count: Annotated[int, Meta(ge=1, le=MAX_TASKS)] = 10
    lines: Annotated[int, Meta(ge=30, le=500_000)] = 2_000


def read_place(text: str) -> tuple[str, int, int]:
    found = _PLACE.fullmatch(text.strip())
    if found is None:
        raise ValueError(f"Evidence is FILE:LINE or FILE:FIRST-LAST, not {text!r}")
    return found[1], int(found[2]), int(found[3] or found[2])


def read_tasks(path: Path) -> tuple[Plan, list[Problem | Recipe]]:
    rows = _rows(path)
    if not rows or "version" not in rows[0][1]:
        raise UsageError(f"{path} must begin with its plan, such as {_FIRST_LINE}")
    (first, plan), *others = rows
    if isinstance(plan["version"], int) and plan["version"] > VERSION:
        raise UsageError(f"{path} is for a newer ipyrlm. Upgrade to run it.")
    checked = _checked(plan, Plan, f"{path}, line {first}")
    entries: list[Problem | Recipe] = []
    for number, row in others:
        where = f"{path}, line {number}"
        if "generate" in row:
            entries.append(_checked(row, Recipe, where))
        else:
            name = row.get("id") or f"task-{len(entries) + 1}"
            named = row | {"id": str(name) if isinstance(name, int) else name}
            entries.append(_checked(named, Problem, where))
    count = sum(entry.count if isinstance(entry, Recipe) else 1 for entry in entries)
    if not 1 <= count <= MAX_TASKS:
        raise UsageError(f"{path} has {count:,} tasks. It needs from 1 to {MAX_TASKS:,}.")
    return checked, entries


def _rows(path: Path) -> list[tuple[int, dict[str, Any]]]:
    try:
        with path.open("rb") as file:
            content = file.read(MAX_FILE_BYTES + 1)
        if len(content) > MAX_FILE_BYTES:
            raise UsageError(f"{path} is over {MAX_FILE_BYTES >> 20} MiB. Is it a task file?")
        text = content.decode(json.detect_encoding(content))
    except OSError as error:
        raise UsageError(f"Cannot read {path}: {error.strerror}.") from None
    except UnicodeDecodeError:
        raise UsageError(f"{path} is not UTF-8, which JSON requires. Save it as UTF-8.") from None
    rows = []
    for number, line in enumerate(re.split(r"\r\n?|\n", text), 1):
        if not line.strip():
            continue
        try:
            row = msgspec.json.decode(line, type=dict[str, Any])
        except (msgspec.DecodeError, RecursionError) as error:
            raise UsageError(
                f"{path}, line {number}: {error}. Each line must be one whole JSON object."
            ) from None
        rows.append((number, _tidied(row)))
    return rows


def _tidied(row: dict[str, Any]) -> dict[str, Any]:
    """A table that was exported to JSON has nulls in its empty cells, and 3.0 for 3."""
    tidy: dict[str, Any] = {}
    for name, value in row.items():
        if isinstance(value, float) and value.is_integer():
            tidy[name] = int(value)
        elif value is not None:
            tidy[name] = value.strip() if isinstance(value, str) else value
    return tidy


def _checked(row: dict[str, Any], kind: type[T], where: str) -> T:
    try:
        return msgspec.convert(row, kind)
    except msgspec.ValidationError as error:
        problem = str(error).replace(f"`str` matching regex {_NOT_BLANK!r}", "some text")
        raise UsageError(f"{where}: {problem}.") from None
