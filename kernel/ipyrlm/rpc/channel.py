"""The harness's end of a pipe, for asyncio: calls are awaited, and each one received is a task."""

import asyncio
import logging
from collections.abc import Awaitable, Callable, Collection
from contextlib import suppress
from typing import IO, Any

import msgspec

from ipyrlm.core.errors import RlmError
from ipyrlm.rpc.pipe import Frame, Pipe
from ipyrlm.rpc.protocol import Body


class Channel:
    def __init__(
        self,
        reader: IO[bytes],
        writer: IO[bytes],
        handle: Callable[[Body], Awaitable[object]],
        keys: Collection[str],
    ) -> None:
        self._loop = asyncio.get_running_loop()
        self._handle = handle
        self._serving: dict[asyncio.Task[None], int | None] = {}
        self._listening = True
        self.closed = asyncio.Event()
        self.pipe = Pipe(
            reader,
            writer,
            lambda frame: self._soon(self._receive, frame),
            lambda: self._soon(self.closed.set),
            keys,
        )

    @property
    def busy(self) -> bool:
        return bool(self._serving)

    async def call(self, body: object, returns: Any) -> Any:
        reply: asyncio.Future[Frame] = self._loop.create_future()

        def deliver(frame: Frame) -> None:
            if not reply.done():
                reply.set_result(frame)

        self.pipe.start_call(body, lambda frame: self._soon(deliver, frame))
        return (await reply).result(returns)

    async def hang_up(self) -> None:
        """Cancel the calls being served, and take no more."""
        self._listening = False
        await cancel_and_wait(list(self._serving))

    def _soon(self, function: Callable[..., object], *arguments: object) -> None:
        with suppress(RuntimeError):  # The loop has closed.
            self._loop.call_soon_threadsafe(function, *arguments)

    def _receive(self, frame: Frame) -> None:
        if not self._listening:
            return
        if frame.cancel is None:
            task = self._loop.create_task(self._serve(frame))
            self._serving[task] = frame.call
            task.add_done_callback(self._serving.pop)
            return
        for task, call in self._serving.items():
            if call == frame.cancel:
                task.cancel()

    async def _serve(self, frame: Frame) -> None:
        try:
            value = await self._handle(msgspec.convert(frame.body, Body))
            if frame.call is not None:
                self.pipe.reply(frame.call, value)
        except (Exception, asyncio.CancelledError) as error:
            if isinstance(error, asyncio.CancelledError):
                error = RlmError("The call was cancelled.")
            elif not isinstance(error, RlmError | msgspec.ValidationError):
                logging.getLogger("ipyrlm").exception("The harness could not serve a call")
            if frame.call is not None:
                self.pipe.fail(frame.call, error)


async def cancel_and_wait(tasks: "Collection[asyncio.Task[Any]]") -> None:
    for task in tasks:
        task.cancel()
    if tasks:
        await asyncio.wait(tasks)
