"""Calls and one-way messages in both directions over one pipe, as lines of JSON.

Threads of its own do the reading and the writing, so an interrupt can never tear a line.
"""

import json
import os
import threading
from collections.abc import Callable, Collection
from contextlib import AbstractContextManager, nullcontext, suppress
from itertools import count
from queue import Empty, SimpleQueue
from typing import IO, Any, TypeVar

import msgspec

from ipyrlm.core import errors
from ipyrlm.core.errors import RlmError
from ipyrlm.core.text import redact

Item = TypeVar("Item")
MAX_LINE_BYTES = 256 << 20
POLL_SECONDS = 0.1
"""The longest single wait, because on some systems an interrupt cannot end a wait."""


class Frame(msgspec.Struct, frozen=True, omit_defaults=True):
    """One line on the pipe: a message, a call, a reply, or the cancellation of a call."""

    body: Any = None
    call: int | None = None
    """Set when the sender waits for a reply."""
    reply_to: int | None = None
    cancel: int | None = None
    error: tuple[str, str, str] | None = None
    """The class's name, its message, and its second argument if it has one."""

    def result(self, kind: Any) -> Any:
        if self.error is None:
            return msgspec.convert(self.body, kind)
        name, message, detail = self.error
        raise PipeClosed(message) if name == "PipeClosed" else errors.rebuilt(name, message, detail)


class PipeClosed(RlmError):
    pass


class Pipe:
    """The reading thread calls `on_frame` with each frame that is no reply, and last `on_close`."""

    def __init__(
        self,
        reader: IO[bytes],
        writer: IO[bytes],
        on_frame: Callable[[Frame], object],
        on_close: Callable[[], object],
        keys: Collection[str] = (),
    ) -> None:
        self.closed = False
        self.owed: set[int] = set()
        """Calls received and not yet replied to."""
        self._keys = keys
        self._ids = count(1)
        self._waiting: dict[int, Callable[[Frame], object]] = {}
        self._outbox: SimpleQueue[bytes | None] = SimpleQueue()
        threading.Thread(target=self._write, args=(writer,), daemon=True).start()
        threading.Thread(target=self._read, args=(reader, on_frame, on_close), daemon=True).start()

    def tell(self, body: object) -> None:
        self._send(Frame(body))

    def start_call(self, body: object, on_reply: Callable[[Frame], object]) -> int:
        call = next(self._ids)
        self._waiting[call] = on_reply
        self._send(Frame(body, call=call))
        if self.closed:
            self._fail_waiting()
        return call

    def call(
        self,
        body: object,
        returns: Any,
        meanwhile: Callable[[], object] | None = None,
        while_sending: Callable[[], AbstractContextManager[None]] = nullcontext,
    ) -> Any:
        """Wait for the reply. An interrupt meanwhile cancels the work on the other side."""
        replies: SimpleQueue[Frame] = SimpleQueue()
        with while_sending():
            call = self.start_call(body, replies.put)
        try:
            return take(replies, meanwhile).result(returns)
        finally:
            self.cancel(call)

    def cancel(self, call: int) -> None:
        if self._waiting.pop(call, None):
            self._send(Frame(cancel=call))

    def reply(self, call: int, value: object) -> None:
        self._send(Frame(value, reply_to=call))

    def fail(self, call: int, error: BaseException) -> None:
        name = type(error).__name__
        message = str(error) if isinstance(error, RlmError) else f"{name}: {error}"
        self._send(Frame(reply_to=call, error=(name, message, errors.detail_of(error))))

    def _send(self, frame: Frame) -> None:
        text = redact(json.dumps(msgspec.to_builtins(frame), ensure_ascii=False), self._keys)
        line = text.encode(errors="replace") + b"\n"
        if len(line) > MAX_LINE_BYTES:
            raise errors.UsageError(
                f"That is {len(line) >> 20} MiB in one call, and the most is "
                f"{MAX_LINE_BYTES >> 20} MiB. Send it in smaller batches."
            )
        self._outbox.put(line)
        self.owed.discard(frame.reply_to or 0)

    def _write(self, writer: IO[bytes]) -> None:
        with suppress(OSError), writer:
            while line := self._outbox.get():
                writer.write(line)
                if self._outbox.empty():
                    writer.flush()

    def _read(
        self, reader: IO[bytes], on_frame: Callable[[Frame], object], on_close: Callable[[], object]
    ) -> None:
        try:
            # The other side may run a model's code. If it sends nonsense, the pipe is closed.
            with suppress(OSError, ValueError, RecursionError, msgspec.MsgspecError), reader:
                while line := reader.readline(MAX_LINE_BYTES):
                    frame = msgspec.convert(json.loads(line), Frame)
                    if frame.call is not None:
                        self.owed.add(frame.call)
                    if frame.reply_to is None:
                        on_frame(frame)
                    elif on_reply := self._waiting.pop(frame.reply_to, None):
                        on_reply(frame)
        finally:
            self.closed = True
            self._outbox.put(None)
            self._fail_waiting()
            on_close()

    def _fail_waiting(self) -> None:
        message = "The ipyrlm harness has stopped. Ask again to start a new one."
        for call in list(self._waiting):
            if on_reply := self._waiting.pop(call, None):
                on_reply(Frame(reply_to=call, error=("PipeClosed", message, "")))


def take(queue: "SimpleQueue[Item]", meanwhile: Callable[[], object] | None = None) -> Item:
    """Wait for the next item in a way that can be interrupted, calling `meanwhile` as it waits."""
    while True:
        with suppress(Empty):
            return queue.get(timeout=POLL_SECONDS)
        if meanwhile:
            meanwhile()


def take_over_stdio() -> tuple[IO[bytes], IO[bytes]]:
    """Move the pipe off descriptors 0 and 1, where any stray print would corrupt it."""
    reader, writer = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    nothing = os.open(os.devnull, os.O_RDWR)
    os.dup2(nothing, 0)
    os.dup2(nothing, 1)
    os.close(nothing)
    return reader, writer
