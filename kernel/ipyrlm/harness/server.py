"""Serve one kernel: its questions, the calls that its cells make, and its commands."""

from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from itertools import starmap
from pathlib import Path
from typing import IO, TYPE_CHECKING

from ipyrlm.agent.task import Task
from ipyrlm.core.answer import Answer, Failure
from ipyrlm.core.cells import STOPPED, Final
from ipyrlm.core.effects import Effect
from ipyrlm.core.errors import Refused, RlmError, UsageError
from ipyrlm.core.events import Notice, TaskStarted
from ipyrlm.core.folders import WORKING_FILES
from ipyrlm.core.source import Anchor
from ipyrlm.effects.undo.snapshots import FileCopies
from ipyrlm.harness.cell_calls import anchors_within, check_address, serve_cell, session_objects
from ipyrlm.harness.command_handlers import Commands
from ipyrlm.harness.kernel_repl import KernelRepl
from ipyrlm.harness.questions import answer_question
from ipyrlm.harness.runs import LiveRun
from ipyrlm.harness.scratch import KERNEL, SavedFiles
from ipyrlm.harness.state import State
from ipyrlm.harness.workers import WorkerPool
from ipyrlm.rpc.channel import Channel
from ipyrlm.rpc.protocol import (
    Ask,
    AskSpawnInfo,
    Body,
    Confirm,
    FindUses,
    NextCell,
    OpenAddress,
    Query,
    ReadSession,
    RunCommand,
    Spawn,
    SpawnInfo,
    Steer,
    Stop,
    SubCall,
    Surroundings,
)

if TYPE_CHECKING:
    from ipyrlm.harness.effect_service import Effects


class Server:
    def __init__(
        self,
        reader: IO[bytes],
        writer: IO[bytes],
        kernel_pid: int,
        folder: Path,
        readable: Sequence[Path] | None,
    ) -> None:
        self._kernel_pid = kernel_pid
        self._state = State(readable)
        self._workers = WorkerPool(folder)
        self._kernel_scratch = folder / KERNEL / WORKING_FILES
        self._kernel_scratch.mkdir(parents=True, exist_ok=True)
        self._saved = SavedFiles(folder, self._say)
        self._question: LiveRun | None = None
        self._is_in_a_questions_cell = False
        self._effects: Effects | None = None
        self._copies = FileCopies(folder / "copies")
        self._steering: list[str] = []
        if driver := self._state.driver:
            driver.report_spent(None)
        self.channel = Channel(reader, writer, self._handle, self._state.models.keys)

    async def _handle(self, body: Body) -> object:
        question = self._question
        match body:
            case _ if isinstance(body, SubCall):
                return await self._sub_call(body)
            case _ if isinstance(body, Effect):
                if not (question and (effects := self._effects)):
                    raise Refused(f"{body.function} works only in a question that grants it.")
                return await question.on_behalf(lambda _: effects.do(body))
            case OpenAddress() if question:
                await question.on_behalf(lambda root: check_address(root, body))
            case FindUses() if self._may_read(body.root):
                return await self._state.code_checks.uses(body, self._state.resolve().settings)
            case AskSpawnInfo():
                root = question and question.root
                depth = root.depth if root else self._state.resolve().settings.depth
                return SpawnInfo(depth, str(self._kernel_scratch))
            case ReadSession():
                return session_objects(self._state.conversation.history, body.name)
            case NextCell():
                self._is_in_a_questions_cell = False
                self._state.asked_in_this_cell.clear()
            case Stop() if question:
                question.stop("interrupted", "Interrupted.")
            case Steer() if question:
                self._steering.append(body.text)
            case Surroundings() if not self._state.confined:
                self._state.folder, self._state.environment = Path(body.folder), body.environment
            case Ask() | RunCommand() if question:
                raise UsageError("A question is being answered: this must wait until it ends.")
            case Ask() | RunCommand() if self._state.driver and _sets_anything(body):
                raise UsageError("This kernel's settings are fixed, and it has no %rlm commands.")
            case Ask():
                return await self._ask(body)
            case RunCommand():
                commands = Commands(self._state, self._confirm, self._say)
                return await commands.run(body.word, body.arguments)
        return None

    async def _sub_call(self, body: SubCall) -> object:
        if self._question:
            readable = self._state.readable
            return await self._question.on_behalf(lambda root: serve_cell(root, body, readable))
        if self._is_in_a_questions_cell:
            raise RlmError("The run has ended.")
        return await self._new_run().carry_out(None, partial(self._users_own_call, body))

    def _new_run(self) -> LiveRun:
        person = partial(self.channel.call, returns=str | None)
        return LiveRun(self._state, self._workers, self.channel.pipe.tell, person)

    async def _ask(self, ask: Ask) -> Answer:
        self._question = live = self._new_run()
        self._is_in_a_questions_cell = True
        self._steering.clear()
        try:
            return await live.carry_out(ask.options, partial(self._answer, ask, live))
        finally:
            self._question = None
            self._saved.report_new_ones()

    async def _answer(self, ask: Ask, live: LiveRun, root: Task) -> Answer:
        repl = KernelRepl(self.channel, self._kernel_pid, root, self._state.readable)
        if root.run.settings.allow:
            from ipyrlm.harness.effect_service import Effects

            self._effects = Effects(self._state, ask, root, repl, self._copies)
            repl.folder, live.clean_up = self._effects.folder, self._effects.close
        try:
            return await answer_question(self._state, ask, live, root, repl, self._steering)
        finally:
            self._effects = None

    def end(self) -> None:
        if driver := self._state.driver:
            driver.report_spent(self._state.lifetime.dollars_committed)
        if self._state.conversation:
            with suppress(RlmError, OSError):
                self._state.hooks(self._say).fire_and_leave("conversation_end")

    def _may_read(self, root: str) -> bool:
        return bool(
            anchors_within([Anchor(kind="repo", revision="", root=root)], self._state.readable)
        )

    def _say(self, text: str) -> None:
        self.channel.pipe.tell(Notice(text=text))

    async def _users_own_call(self, body: SubCall, root: Task) -> object:
        root.run.emit(TaskStarted(task=root.id, kind="user", question=f"Your call to {body.verb}"))
        final = STOPPED
        try:
            results = await serve_cell(root, body, self._state.readable)
            final = Final(value=None, text="")
            batch = results if isinstance(body, Query | Spawn) else []
            if len(batch) > 1 and (reasons := list(filter(None, starmap(_why_failed, batch)))):
                self._say(f"{len(reasons):,} of {len(batch):,} calls failed. {reasons[0]}")
            return results
        finally:
            root.finish(final)
            if isinstance(body, Spawn):
                self._saved.report_new_ones()

    async def _confirm(self, question: Confirm) -> bool:
        return bool(await self.channel.call(question, bool))


def _sets_anything(body: Ask | RunCommand) -> bool:
    return isinstance(body, RunCommand) or bool(body.options)


def _why_failed(result: object, failure: Failure | None) -> str:
    if failure is not None:
        return failure.reason
    return result.text if isinstance(result, Answer) and result.status == "blocked" else ""
