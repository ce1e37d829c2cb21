"""Drive a real kernel, as a front end would.

jupyter_client runs in an event loop on a thread of its own, so the caller may be inside another.
"""

import json
import os
import sys
import tempfile
from collections.abc import AsyncIterator, Callable, Iterator, Mapping, Sequence
from contextlib import AsyncExitStack, asynccontextmanager, contextmanager, suppress
from importlib.resources import files
from queue import Empty, SimpleQueue
from typing import Any

import zmq
from anyio.from_thread import BlockingPortal, start_blocking_portal
from jupyter_client.kernelspec import KernelSpec, KernelSpecManager
from jupyter_client.manager import AsyncKernelManager

from ipyrlm.core.errors import RlmError
from ipyrlm.headless.stderr import say
from ipyrlm.jupyter import encryption
from ipyrlm.rpc.pipe import POLL_SECONDS, take

Message = dict[str, Any]
_END_OF_INPUT = "\x04"
"""Makes the kernel's `input` raise EOFError. An empty line would only make it ask again."""


class KernelDied(RlmError):
    pass


class Kernel:
    def __init__(self, portal: BlockingPortal, manager: Any, client: Any) -> None:
        self._portal = portal
        self._manager = manager
        self._client = client
        self._was_interrupted = False

    def execute(
        self,
        code: str,
        on_output: Callable[[Message], None],
        *,
        may_prompt: bool = False,
        silent: bool = False,
    ) -> dict[str, Any]:
        """Run a cell to its end. Ctrl-C interrupts it, and a second Ctrl-C gives up."""
        messages: SimpleQueue[Message | None] = SimpleQueue()
        request = {"code": code, "silent": silent, "allow_stdin": may_prompt}
        self._was_interrupted = False
        reply = self._portal.start_task_soon(self._relay, request, messages.put)
        reply.add_done_callback(lambda _: messages.put(None))
        try:
            while True:
                try:
                    if (message := take(messages)) is None:
                        return dict(reply.result())
                    if message["msg_type"] == "input_request":
                        self._prompt(message["content"]["prompt"])
                    else:
                        on_output(message)
                except KeyboardInterrupt:
                    if self._was_interrupted:
                        raise
                    self.interrupt()
        finally:
            reply.cancel()

    def interrupt(self) -> None:
        """Any thread may call this, and `kill`."""
        self._was_interrupted = True
        self._portal.call(self._manager.interrupt_kernel)

    def kill(self) -> None:
        self._portal.call(self._manager.provisioner.kill)

    def _prompt(self, text: str) -> None:
        say(text, end="")
        self._portal.call(self._client.input, sys.stdin.readline() or _END_OF_INPUT)

    async def _relay(self, request: Message, put: Callable[[Message], None]) -> dict[str, Any]:
        client = self._client
        sent = client.execute(**request, stop_on_error=False)
        while True:
            try:
                message = await client.get_iopub_msg(timeout=POLL_SECONDS)
            except Empty:
                if not await self._manager.is_alive():
                    raise KernelDied("The kernel died. It may have run out of memory.") from None
                # Prompts wait until no output is left, so that a cell is printed before its own.
                with suppress(Empty):
                    put(await client.get_stdin_msg(timeout=0))
                continue
            if message["parent_header"].get("msg_id") == sent:
                if message["content"].get("execution_state") == "idle":
                    break
                put(message)
        # An interrupt that comes as a cell begins or ends may leave it with no reply.
        with suppress(Empty):
            while True:
                reply = await client.get_shell_msg(timeout=2 if self._was_interrupted else 30)
                if reply["parent_header"]["msg_id"] == sent:
                    return dict(reply["content"])
        return {"status": "error", "ename": "KeyboardInterrupt"}


def kernel_spec(name: str) -> dict[str, Any]:
    """The shipped spec, with our own interpreter in place of the Jupyter server's `python`."""
    shipped = files("ipyrlm.jupyter") / "specs" / name / "kernel.json"
    spec: dict[str, Any] = json.loads(shipped.read_text("utf-8"))
    spec["argv"][0] = sys.executable
    if not encryption.is_supported():
        del spec["metadata"]["supported_encryption"]
    return spec


@contextmanager
def running_kernel(
    name: str, arguments: Sequence[str], environment: Mapping[str, str]
) -> Iterator[Kernel]:
    with (
        start_blocking_portal() as portal,
        portal.wrap_async_context_manager(_started(name, arguments, environment)) as started,
    ):
        yield Kernel(portal, *started)


@asynccontextmanager
async def _started(
    name: str, arguments: Sequence[str], environment: Mapping[str, str]
) -> AsyncIterator[tuple[Any, Any]]:
    class OwnSpecs(KernelSpecManager):
        def get_kernel_spec(self, kernel_name: str) -> KernelSpec:
            return KernelSpec(**kernel_spec(kernel_name))

    manager = AsyncKernelManager(kernel_name=name, kernel_spec_manager=OwnSpecs())
    if zmq.has("curve"):
        manager.transport_encryption = "auto"
    # The current folder may be the data, so nothing is imported from it.
    environment = {**os.environ, **environment, "PYTHONSAFEPATH": "1"}
    async with AsyncExitStack() as stack:
        if sys.platform != "win32":
            manager.transport, manager.ip = "ipc", stack.enter_context(_socket_prefix())
        # What a cell writes straight to descriptor 1 goes to stderr: stdout is for the answer.
        await manager.start_kernel(extra_arguments=list(arguments), env=environment, stdout=2)
        stack.push_async_callback(manager.shutdown_kernel, now=True)
        client = manager.client()
        stack.callback(client.stop_channels)
        client.start_channels(hb=False)
        try:
            await client.wait_for_ready(timeout=120)
        except RuntimeError:
            raise RlmError("The kernel did not start. `ipyrlm doctor` may say why.") from None
        yield manager, client


@contextmanager
def _socket_prefix() -> Iterator[str]:
    """Unix sockets are used because another process could take a TCP port first."""
    if sys.platform == "linux":
        yield f"@ipyrlm-{os.urandom(16).hex()}"  # Not a file, which a confined kernel cannot make.
    else:
        with tempfile.TemporaryDirectory(prefix="ipyrlm-") as folder:
            yield f"{folder}/socket"
