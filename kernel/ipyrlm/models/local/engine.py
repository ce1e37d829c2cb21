"""Starts llama.cpp's server in this process, on a loopback port that only we have the key to."""

import os
from pathlib import Path
from typing import Any

from ipyrlm.core.chat import Tokens
from ipyrlm.core.errors import ModelError

DEFAULT_WINDOW = 8192


def start_engine(weights: Path, window: int | None, key: str, states: Path | None) -> Any:
    """The server, which stops when the last reference to it goes."""
    # OpenMP's threads spin while they wait, which starves them all when the cores are shared.
    os.environ.setdefault("GOMP_SPINCOUNT", "1000")
    os.environ.setdefault("KMP_BLOCKTIME", "0")
    import xllamacpp  # type: ignore[import-untyped]

    params = xllamacpp.CommonParams()
    params.model.path = str(weights)
    params.hostnames, params.api_keys = ["127.0.0.1"], [key]
    params.offline, params.ui, params.verbosity, params.warmup = True, False, -1, False
    params.n_ctx, params.n_parallel = window or DEFAULT_WINDOW, 1
    # A cancellation is noticed only between batches.
    params.n_batch = params.n_ubatch = 64
    params.n_threads_http = 2
    params.cache_ram_mib = 1024
    if states:
        params.slot_save_path = f"{states}{os.sep}"
    for cpu in (params.cpuparams, params.cpuparams_batch):
        cpu.n_threads, cpu.poll = _usable_cores(), 0
    try:
        return xllamacpp.Server(params)
    except RuntimeError:
        raise ModelError(
            f"llama.cpp cannot load {weights}. If it is cut short or is no GGUF chat model, "
            "delete or replace it; if memory is short, lower `window`.",
            tokens=Tokens(),
        ) from None


def _usable_cores() -> int:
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
