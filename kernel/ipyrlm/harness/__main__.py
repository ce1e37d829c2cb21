"""Run as `python -m ipyrlm.harness KERNEL_PID [FOLDER READABLE…]`.

A confined kernel passes the harness's working folder, and then the paths that it may read itself.
"""

import asyncio
import gc
import os
import sys
import tempfile
import threading
import time
import traceback
from contextlib import suppress
from importlib import import_module
from pathlib import Path
from typing import NoReturn

from ipyrlm.harness.scratch import tidy_all
from ipyrlm.rpc.pipe import take_over_stdio

_SECONDS_TO_WIND_UP = 0.3
_NEEDED_BY_ANY_MODEL = ("ipyrlm.models.client", "ipyrlm.models.wires.openai", "httpcore")


def main() -> NoReturn:
    _start_quickly()
    kernel_pid, *paths = sys.argv[1:]
    folder = Path(paths[0] if paths else tempfile.mkdtemp(prefix="ipyrlm-")).resolve()
    readable = [Path(path).resolve() for path in paths[1:]] if paths else None
    if sys.platform != "win32":
        threading.Thread(target=_watch, args=(int(kernel_pid), folder), daemon=True).start()
    try:
        asyncio.new_event_loop().run_until_complete(_serve(int(kernel_pid), folder, readable))
    except Exception:
        traceback.print_exc()
    _leave(folder)


def _start_quickly() -> None:
    """Make the imports cheaper, since the first question waits for them."""
    gc.set_threshold(20_000)
    # Block httpx's command line, which it does not need and which imports rich, click and Pygments.
    sys.modules["httpx._main"] = None  # type: ignore[assignment]


async def _serve(kernel_pid: int, folder: Path, readable: list[Path] | None) -> None:
    from ipyrlm.harness.server import Server

    server = Server(*take_over_stdio(), kernel_pid, folder, readable)
    for module in _NEEDED_BY_ANY_MODEL:
        import_module(module)
    gc.freeze()  # Collections need not walk the imported modules again and again.
    await server.channel.closed.wait()
    server.end()
    with suppress(TimeoutError):
        await asyncio.wait_for(server.channel.hang_up(), _SECONDS_TO_WIND_UP)


def _watch(kernel_pid: int, folder: Path) -> None:
    """Exit when the kernel dies. The pipe may not close then: a fork of the kernel can hold it."""
    while os.getppid() == kernel_pid:
        time.sleep(0.1)
    time.sleep(_SECONDS_TO_WIND_UP)
    _leave(folder)


def _leave(folder: Path) -> NoReturn:
    tidy_all(folder)
    os._exit(0)  # Not sys.exit, which would wait for llama.cpp's threads.


if __name__ == "__main__":
    main()
