"""The `session://` objects: an agent's own conversation, as text that it can open like a log."""

import json

from ipyrlm.core.errors import SourceError
from ipyrlm.prompt.transcript import Transcript

PREFIX = "session://active/"


def session_objects(history: Transcript, wanted: str | None) -> dict[str, str]:
    """The text of the object that is wanted or, with None, of all but the single messages."""
    messages = history.record
    summary = {"messages": len(messages), "cells": len(history.cells), "question": history.question}
    objects = {
        "system_prompt": messages[0].content if messages else "",
        "transcript": "".join(
            _line({"index": index, "role": message.role, "content": message.content})
            for index, message in enumerate(messages)
        ),
        "latest_user": history.question,
        "cells": "".join(f"# cell {n}\n{code}\n" for n, code in enumerate(history.cells, start=1)),
        "session": _line(summary),
    }
    if wanted is None:
        return {PREFIX + name: text for name, text in objects.items()}
    known = f"{', '.join(objects)} and messages/0 to messages/{len(messages) - 1}"
    objects |= {f"messages/{index}": message.content for index, message in enumerate(messages)}
    if (name := wanted.removeprefix(PREFIX)) not in objects:
        raise SourceError(f"There is no {wanted}. Under {PREFIX} there are {known}.")
    return {wanted: objects[name]}


def _line(entry: object) -> str:
    return json.dumps(entry, ensure_ascii=False) + "\n"
