"""Serve the calls that a cell makes, whether it runs in the kernel or in a worker."""

import json
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from ipyrlm.agent.recursion.children import spawn
from ipyrlm.agent.recursion.plain_calls import answer_queries
from ipyrlm.agent.task import Task
from ipyrlm.core.errors import Refused, SourceError, UsageError
from ipyrlm.core.events import ROOT
from ipyrlm.core.source import Anchor, Parcel
from ipyrlm.core.summary import Summarise
from ipyrlm.prompt.transcript import Transcript
from ipyrlm.rpc.protocol import OpenAddress, Query, Spawn, SubCall, as_pairs

_SESSION = "session://active/"


async def serve_cell(task: Task, body: SubCall, readable: Sequence[Path] | None) -> Any:
    """Serve plain calls, children or a verb. `readable` is what a confined REPL may read."""
    function = "sub_RLM" if isinstance(body, Spawn) else "llm_query"
    if task.persona and function not in task.persona.functions:
        raise UsageError(f"The {task.persona.name} has no {function}. Do this with code.")
    if isinstance(body, Query):
        return as_pairs(await answer_queries(task, body))
    if not isinstance(body, Spawn):
        from ipyrlm.agent.meaning.serving import serve_verb

        if isinstance(body, Summarise):
            _make_citable(task, body.anchor, readable)
        return await serve_verb(task, body)
    if readable is not None:
        children = [replace(c, parcels=_within(c.parcels, readable)) for c in body.children]
        body = replace(body, children=children)
    return as_pairs(await spawn(task, body))


async def check_address(task: Task, order: OpenAddress) -> None:
    if task.run.denies_address(order.address):
        raise Refused("A rule of the user's denies that address. Take another way.")
    for check in task.address_checks:
        await check(order.address)


def _make_citable(task: Task, anchor: Anchor | None, readable: Sequence[Path] | None) -> None:
    """The root may cite any file that its REPL may read. A child has only what it was given."""
    if task.id != ROOT or anchor is None or not anchors_within([anchor], readable):
        return
    # A frame's anchor holds its own rows, which a model's step could have made up.
    if anchor.places or not task.step:
        task.corpus = task.corpus.including(anchor)


def _within(parcels: dict[str, Parcel], readable: Sequence[Path]) -> dict[str, Parcel]:
    """Drop the paths that the parent may not read itself, so that it cannot grant them."""

    def narrowed(parcel: Parcel) -> Parcel:
        real = (Path(path).resolve() for path in parcel.paths)
        kept = tuple(str(path) for path in real if any(map(path.is_relative_to, readable)))
        anchor = next(iter(anchors_within([parcel.anchor], readable)), None)
        return replace(parcel, paths=kept, anchor=anchor)

    return {name: narrowed(parcel) for name, parcel in parcels.items()}


def anchors_within(
    anchors: Iterable[Anchor | None], readable: Sequence[Path] | None
) -> tuple[Anchor, ...]:
    """The anchors that lie in what a confined REPL was granted. The harness opens no others for it.

    The first readable path is left out: it is the scratch folder, where a cell can write anything.
    """

    def is_granted(place: str) -> bool:
        path = Path(place).resolve()
        return Path(place).is_absolute() and any(map(path.is_relative_to, (readable or [])[1:]))

    return tuple(a for a in anchors if a and (readable is None or all(map(is_granted, a.places))))


def session_objects(history: Transcript, wanted: str | None) -> dict[str, str]:
    """The text of one `session://` object or, with None, of all but the single messages."""
    messages = history.record
    summary = {"messages": len(messages), "cells": len(history.cells), "question": history.question}
    objects = {
        "system_prompt": messages[0].content if messages else "",
        "transcript": "".join(
            _json_line({"index": index, "role": message.role, "content": message.content})
            for index, message in enumerate(messages)
        ),
        "latest_user": history.question,
        "cells": "".join(f"# cell {n}\n{code}\n" for n, code in enumerate(history.cells, start=1)),
        "session": _json_line(summary),
    }
    if wanted is None:
        return {_SESSION + name: text for name, text in objects.items()}
    known = f"{', '.join(objects)} and messages/0 to messages/{len(messages) - 1}"
    objects |= {f"messages/{index}": message.content for index, message in enumerate(messages)}
    if (name := wanted.removeprefix(_SESSION)) not in objects:
        raise SourceError(f"There is no {wanted}. Under {_SESSION} there are {known}.")
    return {wanted: objects[name]}


def _json_line(entry: object) -> str:
    return json.dumps(entry, ensure_ascii=False) + "\n"
