"""Run blocking work in a thread that the caller can stop waiting for."""

import asyncio
import os
import threading
from collections.abc import Callable
from concurrent.futures import Future
from pathlib import Path
from typing import TypeVar

T = TypeVar("T")


async def in_thread(work: Callable[[], T]) -> T:
    """Unlike an executor's thread, this one starts at once and never delays the process's exit."""
    outcome: Future[T] = Future()
    outcome.set_running_or_notify_cancel()

    def run() -> None:
        try:
            outcome.set_result(work())
        except BaseException as error:
            outcome.set_exception(error)

    threading.Thread(target=run, name="ipyrlm-model", daemon=True).start()
    return await asyncio.wrap_future(outcome)


def usable_cores() -> int:
    import psutil  # type: ignore[import-untyped,unused-ignore]

    # Two threads on one physical core only slow each other down.
    limits = [psutil.cpu_count(logical=False) or os.cpu_count() or 1]
    if hasattr(os, "sched_getaffinity"):
        limits.append(len(os.sched_getaffinity(0)))
    if (container := Path("/sys/fs/cgroup/cpu.max")).exists():
        quota, period = container.read_text().split()
        if quota != "max":
            limits.append(max(int(quota) // int(period), 1))
    return int(min(limits))
