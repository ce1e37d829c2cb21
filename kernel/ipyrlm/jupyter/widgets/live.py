"""A view that a page can operate: the page sends actions, and is sent the view's HTML."""

import os
import threading
import time
from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any, ClassVar
from uuid import uuid4
from weakref import WeakValueDictionary

from ipyrlm.core.text import keys_in, redact
from ipyrlm.jupyter.render.bundles import Bundle, styled

KERNEL_CLASS = f"rlm-{uuid4().hex[:12]}"
"""The CSS class of this kernel's views, on a page that may hold other kernels' too."""
THREAD_PREFIX = "ipyrlm-view"
Send = Callable[[dict[str, Any]], None]


class LiveView(ABC):
    by_id: ClassVar["WeakValueDictionary[str, LiveView]"] = WeakValueDictionary()
    _recent: ClassVar["deque[LiveView]"] = deque(maxlen=100)
    sheet: ClassVar[str]
    """The name of its stylesheet."""

    def __init__(self) -> None:
        self.id = uuid4().hex[:12]
        self.made_at = time.monotonic()
        self.on_a_page = threading.Event()
        self._send: Send | None = None
        self._sending = threading.Lock()
        # A thread for each view, so that Stop never waits behind another view's search.
        self._worker = ThreadPoolExecutor(1, THREAD_PREFIX)
        self.by_id[self.id] = self

    @abstractmethod
    def html(self, *, live: bool) -> str:
        """If not `live`, this is saved with the notebook: bounded in size, and with no controls."""

    @abstractmethod
    def text(self) -> str: ...

    @abstractmethod
    def act(self, action: str, value: str) -> None: ...

    def keep_alive(self) -> None:
        """Until 100 more are kept. It then releases its data, and shows only its saved page."""
        self._recent.append(self)

    def can_be_live(self) -> bool:
        return True

    def saved_html(self) -> str:
        attributes = f'class="{KERNEL_CLASS}" data-view="{self.id}"' if self.can_be_live() else ""
        return _without_keys(styled(self.html(live=False), self.sheet, attributes))

    def bundle(self) -> Bundle:
        return {"text/html": self.saved_html(), "text/plain": _without_keys(self.text())}

    def receive(self, action: str, value: str, send: Send) -> None:
        self._send = send
        self.on_a_page.set()
        self.send(heard=True)
        self._worker.submit(self._answer, action, value)

    def redraw(self) -> None:
        if self._send is not None:
            with self._sending:
                self.send(html=_without_keys(self.html(live=True)))

    def send(self, **message: object) -> None:
        if self._send is not None:
            self._send({"view": self.id, **message})

    def _answer(self, action: str, value: str) -> None:
        try:
            self.act(action, value)
            self.redraw()
        except Exception as error:  # No cell is running to show the error, so the view does.
            self.send(error=str(error) or type(error).__name__)


def _without_keys(text: str) -> str:
    return redact(text, keys_in(os.environ))
