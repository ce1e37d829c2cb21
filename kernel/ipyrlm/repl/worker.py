"""A child's REPL: a process that confines itself before it reads anything else."""

import builtins
import faulthandler
import json
import os
import sys
from pathlib import Path
from typing import Any

import msgspec

from ipyrlm import sandbox
from ipyrlm.core.cells import CellResult, ReplContents
from ipyrlm.repl import contexts, functions
from ipyrlm.repl.namespace import describe_namespace
from ipyrlm.repl.plain_cells import run_plain_cell
from ipyrlm.rpc.link import link
from ipyrlm.rpc.pipe import Frame, take, take_over_stdio
from ipyrlm.rpc.protocol import Load, RunCell
from ipyrlm.sources import unpack
from ipyrlm.sources.registry import plugin_code


class WorkerRepl:
    def __init__(self, load: Load) -> None:
        parts = {name: unpack(part, functions.services()) for name, part in load.parcels.items()}
        functions.provide(parts)
        vars(builtins)["display"] = print
        self._globals: dict[str, Any] = {"__name__": "__main__", **parts}
        cards = {name: contexts.card_of(part, functions.services()) for name, part in parts.items()}
        self.contents = ReplContents(cards, describe_namespace(self._globals))

    def run(self, order: RunCell) -> CellResult:
        return run_plain_cell(order.code, self._globals, order.output_chars)


def _confine(load: Load) -> None:
    scratch = Path.cwd()
    sandbox.limit_resources(load.memory_bytes)
    if load.confine:
        parcels = load.parcels.values()
        data = [Path(path) for parcel in parcels for path in parcel.paths]
        sandbox.restrict_files([*data, *plugin_code(parcel.kind for parcel in parcels)], scratch)
        sandbox.restrict_calls()
        sandbox.self_test(scratch, Path(load.forbidden))


def serve(parent_pid: int) -> None:
    sandbox.die_with_parent(parent_pid)
    faulthandler.enable()  # The harness reads the cause of a crash from stderr.
    reader, writer = take_over_stdio()
    first = msgspec.convert(json.loads(reader.readline()), Frame)
    load = msgspec.convert(first.body, Load)
    _confine(load)  # Before the pipe's threads start, since Landlock spares existing threads.
    link.adopt(reader, writer, on_close=lambda: os._exit(0))
    repl = WorkerRepl(load)
    link.pipe.reply(first.call or 0, repl.contents)
    while True:
        frame = take(link.calls)
        link.pipe.reply(frame.call or 0, repl.run(msgspec.convert(frame.body, RunCell)))


if __name__ == "__main__":
    serve(int(sys.argv[1]))
