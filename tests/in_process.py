"""A run with no processes: the real agent, ledger and model client, and a REPL made of `exec`."""

import asyncio
import builtins
import dataclasses
import re
import zlib
from contextlib import asynccontextmanager

import msgspec
import numpy as np
from msgspec.structs import replace

from ipyrlm.agent.assemble import solve
from ipyrlm.agent.interfaces import User
from ipyrlm.agent.model_calls import MeteredModel
from ipyrlm.agent.recursion.children import spawn
from ipyrlm.agent.recursion.plain_calls import answer_queries
from ipyrlm.agent.replays import Replays
from ipyrlm.agent.task import Run, Task
from ipyrlm.budget.deadline import Deadline
from ipyrlm.budget.ledger import Account
from ipyrlm.budget.meter import Meter
from ipyrlm.budget.prices import find_price
from ipyrlm.core.cells import Question, ReplContents
from ipyrlm.core.events import ROOT, Notice, TaskStarted
from ipyrlm.core.progress import Silent
from ipyrlm.core.settings import Settings
from ipyrlm.core.source import Services
from ipyrlm.harness.cell_calls import serve_cell
from ipyrlm.models import open_model
from ipyrlm.prompt.masking import Masker
from ipyrlm.repl.cell_runner import Cell
from ipyrlm.repl.functions import FINAL
from ipyrlm.rpc.protocol import Body, Child, Query, Spawn


class ExecRepl:
    """Cells may also be `queries PROMPT…` or `children QUESTION…`."""

    def __init__(self, task, confined):
        self.task, self.confined = task, confined
        self.namespace = {"__builtins__": vars(builtins) | {"FINAL": FINAL}}

    async def run(self, code, step):
        words, error = code.removeprefix("# ").split(), None
        if words[0] == "queries":
            await answer_queries(self.task, Query(prompts=words[1:]))
        elif words[0] == "children":
            await spawn(self.task, Spawn(children=[Child(question=word) for word in words[1:]]))
        with Cell(code, self.task.output_chars) as cell:
            self.namespace["__builtins__"]["print"] = lambda *values: print(*values, file=cell)
            try:
                exec(code, self.namespace)
            except Exception as raised:
                error = raised
        return cell.result(self.namespace, error)


class ExecWorkers:
    def __init__(self, confined):
        self.confined = confined

    @asynccontextmanager
    async def open(self, task, parcels):
        yield ExecRepl(task, self.confined), ReplContents()


@asynccontextmanager
async def root_task(server, events=None, model="deepseek/deepseek-flash", confined=True, **given):
    settings = Settings(**given)
    client = open_model(model, base_url=server.url, window=settings.window)
    info = await client.prepare(Silent())
    metered = MeteredModel(
        info=info,
        meter=Meter(client, find_price(info, settings), asyncio.Semaphore(settings.concurrency)),
        max_output_tokens=min(settings.max_output_tokens, info.window // 8),
        lanes=settings.concurrency,
    )
    run = Run(
        settings=settings,
        models={"root": metered},
        open_model=None,
        masker=Masker([]),
        replays=Replays(None, fresh=True),
        deadline=Deadline(settings.timeout, lambda: None),
        emit=(events if events is not None else []).append,
        workers=ExecWorkers(confined),
    )
    try:
        yield Task(run, ROOT, Account.for_lifetime().for_run(settings), settings.depth, metered)
    finally:
        await client.close()


async def answer_with(root, question="Root"):
    root.run.emit(TaskStarted(task=ROOT, kind="agent", question=question))
    return root.finish(await solve(root, ExecRepl(root, True), Question(text=question), User()))


def ask(server, **options):
    async def main():
        async with root_task(server, **options) as root:
            return await answer_with(root)

    return asyncio.run(main())


class Harness:
    """Serves the verbs of sources in this process. Each call is a run, as the user's own is.

        harness = Harness(server, max_calls=5)
        log = open_source(path, harness.services)

    `changes` are made to each run, such as `embed` or `replays`.
    """

    def __init__(self, server, small=False, changes=None, **settings):
        self.services = Services(self._ask, Silent())
        self.events, self.root = [], None
        self._server, self._small, self._settings = server, small, settings
        self._changes = {"embed": word_vectors} | (changes or {})

    @property
    def notices(self):
        return [event.text for event in self.events if isinstance(event, Notice)]

    def _ask(self, request, returns):
        async def main():
            async with root_task(self._server, self.events, **self._settings) as self.root:
                run = self.root.run
                vars(run).update(self._changes)
                info = replace(self.root.model.info, profile="small" if self._small else "capable")
                run.models["root"] = dataclasses.replace(self.root.model, info=info)
                return await serve_cell(self.root, over_the_pipe(request, Body), None)

        return over_the_pipe(asyncio.run(main()), returns)


def over_the_pipe(value, kind):
    return msgspec.json.decode(msgspec.json.encode(value), type=kind)


async def word_vectors(texts, reporter):
    """In place of the embedding model, which would be downloaded: texts are near if words are."""
    vectors = np.zeros((len(texts), 256), np.float32)
    for vector, text in zip(vectors, texts, strict=True):
        for word in re.findall(r"\w+", text.lower()) or [""]:
            vector[zlib.crc32(word.encode()) % len(vector)] += 1
    return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)
