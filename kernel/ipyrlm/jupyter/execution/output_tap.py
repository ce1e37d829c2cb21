"""Catch the outputs of a model's cell on their way to the front end.

The cell runs under a parent id of its own, and messages with that parent are taken off the
session. Unlike swapping `sys.stdout`, this also catches logging, threads, plots and results.
"""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from ipyrlm.core.text import keys_in, redact
from ipyrlm.jupyter.cells.outputs import OUTPUT_MESSAGES, OnOutput
from ipyrlm.jupyter.render.sanitize import harmless
from ipyrlm.repl.cell_runner import Cell


@contextmanager
def tapped(shell: Any, cell: Cell, on_output: OnOutput) -> Iterator[None]:
    session, parent = shell.kernel.session, shell.get_parent()
    own_id = f"{parent['header']['msg_id']}.{shell.execution_count}"
    send, keys = session.send, keys_in(os.environ)

    def tap(stream: Any, message: Any, *arguments: Any, **options: Any) -> Any:
        whole = message
        if isinstance(message, str):
            given = dict(zip(("content", "parent"), arguments, strict=False)) | options
            header = given.get("parent") or {}
            whole = {
                "msg_type": message,
                "content": given.get("content"),
                "parent_header": header.get("header", header),
            }
        if (
            whole["msg_type"] not in OUTPUT_MESSAGES
            or whole["parent_header"].get("msg_id") != own_id
        ):
            return send(stream, message, *arguments, **options)
        content = _redacted(whole["content"], keys)
        cell.write(_as_text(whole["msg_type"], content))
        on_output(whole["msg_type"], harmless(content) if "data" in content else content)
        return None

    session.send = tap
    shell.set_parent({**parent, "header": {**parent["header"], "msg_id": own_id}})
    try:
        yield
    finally:
        try:
            sys.stdout.flush()
            sys.stderr.flush()
        finally:
            shell.set_parent(parent)
            session.send = send


def _as_text(kind: str, content: dict[str, Any]) -> str:
    if kind == "stream":
        return str(content["text"])
    if kind in ("display_data", "execute_result"):
        return f"{content['data'].get('text/plain', '(a rich output)')}\n"
    return ""


def _redacted(value: Any, keys: set[str]) -> Any:
    if isinstance(value, dict):
        return {name: _redacted(item, keys) for name, item in value.items()}
    if isinstance(value, list):
        return [_redacted(item, keys) for item in value]
    if isinstance(value, str):  # A lone surrogate, as from truncated JSON, cannot be sent.
        return redact(value, keys).encode(errors="replace").decode()
    return value
