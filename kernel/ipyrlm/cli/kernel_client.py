"""Drive a real kernel, as a front end would."""

import os
import sys
import tempfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from queue import Empty
from typing import Any

import zmq
from jupyter_client.kernelspec import KernelSpec, KernelSpecManager
from jupyter_client.manager import KernelManager

from ipyrlm.cli.small_commands import kernel_spec
from ipyrlm.cli.terminal import is_interactive, say
from ipyrlm.core.errors import RlmError

Message = dict[str, Any]
_END_OF_INPUT = "\x04"
"""Makes the kernel's `input` raise EOFError. An empty line would only make it ask again."""


class Kernel:
    def __init__(self, manager: KernelManager, client: Any) -> None:
        self._manager = manager
        self._client = client

    def execute(self, code: str, on_output: Callable[[Message], None]) -> dict[str, Any]:
        """Run a cell to its end. Ctrl-C interrupts it, and a second Ctrl-C gives up."""
        request = self._client.execute(code, allow_stdin=is_interactive())
        interrupted = False
        while True:
            try:
                message = self._next_message()
                if message is None or message["parent_header"].get("msg_id") != request:
                    continue
                if message["content"].get("execution_state") == "idle":
                    return self._reply_to(request)
                on_output(message)
            except KeyboardInterrupt:
                if interrupted:
                    raise
                interrupted = True
                self._manager.interrupt_kernel()

    def _next_message(self) -> Message | None:
        try:
            return dict(self._client.get_iopub_msg(timeout=0.1))
        except Empty:
            if not self._manager.is_alive():
                raise RlmError("The kernel died. It may have run out of memory.") from None
        # Prompts wait until no output is left, so that a cell is printed before its approval.
        if self._client.stdin_channel.msg_ready():
            say(self._client.get_stdin_msg()["content"]["prompt"], end="")
            self._client.input(sys.stdin.readline() or _END_OF_INPUT)
        return None

    def _reply_to(self, request: str) -> dict[str, Any]:
        while True:
            reply = self._client.get_shell_msg(timeout=10)
            if reply["parent_header"]["msg_id"] == request:
                return dict(reply["content"])


@contextmanager
def running_kernel(
    name: str, arguments: Sequence[str], environment: Mapping[str, str]
) -> Iterator[Kernel]:
    class OwnSpecs(KernelSpecManager):
        def get_kernel_spec(self, kernel_name: str) -> KernelSpec:
            return KernelSpec(**kernel_spec(kernel_name))

    manager = KernelManager(kernel_name=name, kernel_spec_manager=OwnSpecs())
    if zmq.has("curve"):
        manager.transport_encryption = "auto"
    # The current folder may be the data, so nothing is imported from it.
    environment = {**os.environ, **environment, "PYTHONSAFEPATH": "1"}
    with ExitStack() as stack:
        if sys.platform != "win32":
            manager.transport, manager.ip = "ipc", stack.enter_context(_socket_prefix())
        # What a cell writes straight to descriptor 1 goes to stderr: stdout is for the answer.
        manager.start_kernel(extra_arguments=list(arguments), env=environment, stdout=2)
        stack.callback(manager.shutdown_kernel, now=True)
        client = manager.client()
        stack.callback(client.stop_channels)
        client.start_channels(hb=False)
        try:
            client.wait_for_ready(timeout=120)
        except RuntimeError:
            raise RlmError("The kernel did not start. `ipyrlm doctor` may say why.") from None
        yield Kernel(manager, client)


@contextmanager
def _socket_prefix() -> Iterator[str]:
    """Unix sockets are used because another process could take a TCP port first."""
    if sys.platform == "linux":
        yield f"@ipyrlm-{os.urandom(16).hex()}"  # Not a file, which a confined kernel cannot make.
    else:
        with tempfile.TemporaryDirectory(prefix="ipyrlm-") as folder:
            yield f"{folder}/socket"
