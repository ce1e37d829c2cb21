"""A running kernel with the data open in it, confined wherever that is possible."""

import os
import tempfile
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import msgspec

from ipyrlm import sandbox
from ipyrlm.core import errors
from ipyrlm.core.errors import RlmError
from ipyrlm.core.folders import scratch_folder
from ipyrlm.core.source import Card
from ipyrlm.core.text import printable
from ipyrlm.headless.data import Data
from ipyrlm.headless.kernel_client import Kernel, Message, running_kernel
from ipyrlm.headless.opening_cell import is_url
from ipyrlm.jupyter.execution import driven
from ipyrlm.rpc.link import refuse_a_second_allowance
from ipyrlm.store.driver_folder import VARIABLE, DriverFolder

OnOutput = Callable[[Message], None]


class Session:
    def __init__(self, kernel: Kernel, data: Data, folder: DriverFolder) -> None:
        self.kernel = kernel
        self.folder = folder
        self._data = data

    def open_data(self, on_output: OnOutput, *, silent: bool = False) -> dict[str, Card]:
        """Open the files as they are now. Unless `silent`, their cards are among the outputs."""
        data = self._data
        raise_if_failed(self.kernel.execute(data.opening_cell, on_output, silent=silent))
        if data.parcels:
            self.call(driven.receive, on_output, str(_parcels_file(self.folder)))
        return msgspec.convert(self.call(driven.ask_about, on_output, data.names), dict[str, Card])

    def ask(
        self, question: str, on_output: OnOutput, *, may_prompt: bool = False, keep_as: str = ""
    ) -> dict[str, Any]:
        """The answer is among the outputs. This returns the kernel's reply."""
        cell = f"%%rlm{keep_as and ' -o ' + keep_as}\n{question}"
        return self.kernel.execute(cell, on_output, may_prompt=may_prompt)

    def call(self, function: Callable[..., object], on_output: OnOutput, *arguments: Any) -> Any:
        """Call a function of `driven` in the kernel. No model is shown a silent cell."""
        results = []

        def keep_result(message: Message) -> None:
            if result := message["content"].get("data", {}).get(driven.RESULT):
                results.append(result["value"])
            else:
                on_output(message)

        module = f"__import__({driven.__name__!r}, fromlist=['call'])"
        code = f"{module}.call(get_ipython().user_ns, {function.__name__!r}, *{arguments!a})"
        raise_if_failed(self.kernel.execute(code, keep_result, silent=True))
        if not results:
            raise RlmError("The kernel gave no result.")
        return results[-1]


def why_unconfined(data: Data) -> str | None:
    return "a URL needs the network" if any(map(is_url, data.locations)) else sandbox.unavailable()


@contextmanager
def session(data: Data, settings: Mapping[str, Any], out: Path | None = None) -> Iterator[Session]:
    """`settings` overrule all others, and no cell can change them. Cells may write in `out`."""
    refuse_a_second_allowance()
    if scratch_folder():
        raise RlmError("A confined process cannot start a kernel. Use sub_RLM or %%rlm.")
    with tempfile.TemporaryDirectory(prefix="ipyrlm-", ignore_cleanup_errors=True) as path:
        folder = DriverFolder(Path(path).resolve())
        folder.fill(settings)
        _parcels_file(folder).write_bytes(msgspec.json.encode(data.parcels))
        environment = {VARIABLE: str(folder.path), sandbox.OUTPUT_FOLDER: os.fspath(out or "")}
        if why_unconfined(data):
            name, arguments = "rlm", []
        else:
            name, arguments = "rlm-confined", ["--grant", *data.grants()]
            arguments.append(str(_parcels_file(folder)))
        with running_kernel(name, arguments, environment) as kernel:
            yield Session(kernel, data, folder)


def raise_if_failed(reply: Mapping[str, Any]) -> None:
    if reply["status"] == "ok":
        return
    if reply["ename"] == "KeyboardInterrupt":
        raise KeyboardInterrupt
    raise errors.rebuilt(reply["ename"], printable(reply["evalue"]), reply.get("detail", ""))


def _parcels_file(folder: DriverFolder) -> Path:
    return folder.path / "parcels.json"
