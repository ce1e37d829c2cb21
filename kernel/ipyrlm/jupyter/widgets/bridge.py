"""The widget that carries live.js to the page, and the page's actions back to their views.

It has no output of its own, so a saved notebook never refers to a widget that is gone.
"""

import time
from collections.abc import Callable
from functools import cache
from pathlib import Path
from threading import Thread
from typing import Any

import anywidget
import traitlets

from ipyrlm.jupyter.render.bundles import stylesheet
from ipyrlm.jupyter.widgets import prompt
from ipyrlm.jupyter.widgets.live import KERNEL_CLASS, LiveView

_ASKED_BY_A_NEW_PAGE = "jupyter.widget.control"
"""The comm that a page opens as it loads, to ask for the kernel's widgets."""
_PROMPTS = "ipyrlm.prompts"
"""The comm id under which the extension sends replies to prompts. It is never really opened."""
_bridges: dict[str, "Bridge"] = {}


class Bridge(anywidget.AnyWidget):
    _esm = Path(__file__).with_name("live.js").read_text(encoding="utf-8")
    kernel_class = traitlets.Unicode(KERNEL_CLASS).tag(sync=True)
    view = traitlets.Unicode().tag(sync=True)
    """If set, this widget itself shows that view, for front ends that isolate each output."""
    sheet = traitlets.Unicode().tag(sync=True)

    def __init__(self, view: LiveView | None = None) -> None:
        super().__init__(**({"view": view.id, "sheet": stylesheet(view.sheet)} if view else {}))
        self.opened_at = time.monotonic()
        _bridges[self.model_id] = self
        self.on_msg(lambda _, content, buffers: self.deliver(content))

    def deliver(self, content: dict[str, Any]) -> None:
        if view := LiveView.by_id.get(content["view"]):
            view.receive(content["action"], str(content.get("value", "")), self.send)

    def close(self) -> None:
        if self.comm is not None:
            _bridges.pop(self.model_id, None)
        super().close()


class PageConnection:
    """A kernel's one link to its pages. `connect` makes it."""

    def __init__(self, kernel: Any) -> None:
        self.on_new_page: Callable[[], None] = lambda: None
        # ipykernel 6 has no such thread: it reads the shell channel only between cells.
        self.answers_while_busy = getattr(kernel, "shell_channel_thread", None) is not None
        if self.answers_while_busy:
            _let_threads_send(kernel)
            _answer_while_busy(kernel, lambda: Thread(target=self.on_new_page, daemon=True).start())
        self.bridge = Bridge()

    def reopen(self) -> None:
        """A busy kernel cannot list its widgets for a new page, but it can open one there."""
        self.bridge.close()
        self.bridge = Bridge()


connect = cache(PageConnection)


def _let_threads_send(kernel: Any) -> None:
    """A widget's message names the current request, which ipykernel 7.0 hides from threads."""
    strict = kernel.get_parent

    def get_parent(channel: str | None = None) -> Any:
        try:
            return strict(channel)
        except LookupError:
            return {}

    kernel.get_parent = get_parent


def _answer_while_busy(kernel: Any, on_new_page: Callable[[], None]) -> None:
    """Take our messages off the shell channel, where they would queue behind the running cell."""
    session, stream, route = kernel.session, kernel.shell_stream, kernel.shell_channel_thread_main

    def is_delivered(frames: list[Any]) -> bool:
        _, parts = session.feed_identities(frames, copy=False)
        message = session.deserialize(parts, content=False, copy=False)  # Checks the signature.
        if message["msg_type"] not in ("comm_open", "comm_msg"):
            return False
        content = session.unpack(message["content"])
        if content.get("target_name") == _ASKED_BY_A_NEW_PAGE:
            on_new_page()
        bridge = _bridges.get(content["comm_id"])
        is_known = bridge is not None or content["comm_id"] == _PROMPTS
        if not is_known or content["data"].get("method") != "custom":
            return False
        session.deserialize(parts, copy=False)  # Records the signature, so a replay is refused.
        sent = content["data"]["content"]
        if bridge is None:
            prompt.deliver(sent["action"], str(sent["value"]))
        else:
            bridge.deliver(sent)
        return True

    async def receive(frames: list[Any]) -> None:
        try:
            if is_delivered(frames):
                return
        except (ValueError, KeyError, TypeError):
            pass  # The kernel reports a malformed message in its own way.
        await route(frames)

    stream.io_loop.add_callback(stream.on_recv, receive, copy=False)
