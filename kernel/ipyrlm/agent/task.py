"""What all the tasks of one question share, and each task's way to the model."""

import asyncio
from collections.abc import Awaitable, Callable, Collection
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass, field
from itertools import count
from typing import Protocol

from msgspec.structs import replace

from ipyrlm.agent.evidence.checker import Corpus
from ipyrlm.agent.replays import Recording, Replays
from ipyrlm.budget.deadline import Deadline
from ipyrlm.budget.ledger import Account
from ipyrlm.budget.meter import Attempt, Counted, Meter
from ipyrlm.core.answer import Answer, Failure, Usage
from ipyrlm.core.cells import Persona, Question, Repl
from ipyrlm.core.chat import Message, ModelInfo, Request, with_postscript
from ipyrlm.core.errors import ModelError
from ipyrlm.core.events import Emit, ModelCalled
from ipyrlm.core.settings import Piece, Role, Settings, limits_of
from ipyrlm.core.source import Parcel
from ipyrlm.core.text import redact
from ipyrlm.effects.hooks import Hooks
from ipyrlm.prompt.masking import Masker
from ipyrlm.prompt.transcript import Transcript


class Workers(Protocol):
    def open(
        self, task: "Task", parcels: dict[str, Parcel]
    ) -> AbstractAsyncContextManager[tuple[Repl, Question]]:
        """A REPL of its own for a child, and the cards of what it holds."""


@dataclass(frozen=True, kw_only=True)
class Voice:
    """One model, as a run uses it."""

    info: ModelInfo
    meter: Meter
    max_output_tokens: int
    lanes: int
    base_url: str | None = None
    problem: ModelError | None = None
    """Why it cannot be called. Replays do without it."""


@dataclass(kw_only=True)
class Run:
    settings: Settings
    voices: dict[str, Voice]
    """By role. `root` is always there."""
    open_voice: Callable[[str], Awaitable[Voice]]
    replays: Replays
    deadline: Deadline
    emit: Emit
    workers: Workers
    masker: Masker
    keys: Collection[str] = ()
    hooks: Hooks = field(default_factory=Hooks)
    denies_address: Callable[[str], bool] = lambda address: False
    stopped: tuple[str, str] | None = None
    """The stop reason and its wording, once the run has been cut short from outside."""
    outage: ModelError | None = None
    """Kept here because a batch hands it to the cell as one item's failure."""
    _slots: dict[int, asyncio.Semaphore] = field(default_factory=dict)

    def voice(self, role: Role) -> Voice:
        return self.voices.get(role, self.voices["root"])

    def uses(self, piece: Piece) -> bool:
        return piece not in self.settings.off

    def level_slots(self, depth: int) -> asyncio.Semaphore:
        """Workers are limited level by level, so a waiting parent never starves its children."""
        return self._slots.setdefault(depth, asyncio.Semaphore(self.settings.concurrency))


@dataclass(frozen=True)
class Report:
    assignment: str
    """The same for children that were given the same question and the same data."""
    answer: Answer


@dataclass(frozen=True, eq=False)
class Batch:
    """The calls, or the children, that a cell asked for at once."""

    step: int
    items: list[tuple[int | None, Failure | None]]
    """The hash of each prompt, if the harness saw it, and why it failed, if it did."""
    refused: bool = False


class Task:
    """One node of the call tree."""

    def __init__(self, run: Run, id: str, account: Account, depth: int, voice: Voice) -> None:
        self.run = run
        self.id = id
        self.account = account
        self.depth = depth
        self.voice = voice
        self.persona: Persona | None = None
        self.granted: tuple[str, ...] = ()
        """The functions that it has beyond everyone's."""
        self.announced = False
        """Its answer has been through the hooks."""
        self.chars_per_token = 3.0
        self.history = Transcript()
        self.corpus = Corpus()
        self.reports: list[Report] = []
        """In the order that the children were asked, which a replay repeats."""
        self.batches: list[Batch] = []
        self.address_checks: list[Callable[[str], Awaitable[None]]] = []
        """Each must pass before the running cell opens an address."""
        self.step = 0
        self.steps_that_changed_files: set[int] = set()
        self.last_reply = Recording(text="")
        self.replayed = False
        self.shared_chars = 0
        self.answered = asyncio.Event()
        """Set by the first sign of a reply, after which the provider has the prompt cached."""
        self._last: tuple[Message, ...] = ()
        self._counted: tuple[tuple[Message, ...], int] = ((), 0)
        self._children = count(1)

    def child(self, account: Account, voice: Voice) -> "Task":
        id = f"{self.id}.{next(self._children)}"
        return Task(self.run, id, account, max(self.depth - 1, 0), voice)

    def request(self, messages: tuple[Message, ...]) -> Request:
        return Request(
            messages=tuple(Message(m.role, self._fit_to_send(m.content)) for m in messages),
            max_output_tokens=self.voice.max_output_tokens,
            thinking=self.run.settings.thinking,
            shared_chars=self.shared_chars,
        )

    def _fit_to_send(self, text: str) -> str:
        text = redact(text, self.run.keys)
        return self.run.masker.mask(text) if self.voice.info.hosted else text

    def counted(self, messages: tuple[Message, ...]) -> Counted:
        prefix, tokens = self._counted
        return Counted(len(prefix), tokens) if messages[: len(prefix)] == prefix else Counted()

    async def complete(
        self,
        request: Request,
        on_text: Callable[[str], None] = lambda text: None,
        *,
        on_attempt: Callable[[], None] = lambda: None,
        postscript: str = "",
    ) -> Recording:
        """`postscript` ends the last message, unless a replay has one of its own to repeat."""
        replays = self.run.replays
        key = replays.key(self.voice, request)
        reply = replays.get(key)
        self.replayed = reply is not None
        if postscript := self._fit_to_send(postscript) if reply is None else reply.postscript:
            request = replace(request, messages=with_postscript(request.messages, postscript))
        if reply is None:
            reply = await self._call(request, on_text, on_attempt, postscript)
            # An agent goes on from an empty reply. A plain call fails, and is worth trying again.
            if reply.text.strip() or self.history.messages:
                replays.put(key, reply)
        else:
            if replays.counts(key):
                counted = self.counted(request.messages)
                self.account.count_replayed(
                    self.voice.meter.usage_of(request, counted, reply.tokens)
                )
            replays.mark_seen(key)
            self._record(request, Attempt(Usage(), 0.0, reply, ""), replayed=True)
        self.last_reply = reply
        if reply.tokens is not None and reply.tokens.input:
            self._counted = (request.messages, reply.tokens.input)
            ratio = sum(len(m.content) for m in request.messages) / reply.tokens.input
            self.chars_per_token = min(max(ratio, 1.0), 5.0)
        self.answered.set()
        return replace(reply, key=key or "")

    async def _call(
        self,
        request: Request,
        on_text: Callable[[str], None],
        on_attempt: Callable[[], None],
        postscript: str,
    ) -> Recording:
        def heard(text: str) -> None:
            self.answered.set()
            on_text(text)

        def attempted(attempt: Attempt) -> None:
            self._record(request, attempt)
            on_attempt()

        if self.voice.problem is not None:
            raise self.voice.problem
        try:
            counted = self.counted(request.messages)
            reply = await self.voice.meter.call(self.account, request, counted, heard, attempted)
        except ModelError as error:
            if error.is_outage:
                self.run.outage = error
            raise
        return Recording(
            text=redact(reply.text, self.run.keys),
            reasoning=redact(reply.reasoning, self.run.keys),
            finish=reply.finish,
            tokens=reply.tokens,
            postscript=postscript,
            limits=limits_of(self.run.settings) if postscript else {},
        )

    def _record(self, request: Request, attempt: Attempt, replayed: bool = False) -> None:
        pairs = enumerate(zip(self._last, request.messages, strict=False))
        shorter = min(len(self._last), len(request.messages))
        kept = next((index for index, (old, new) in pairs if old != new), shorter)
        self._last = request.messages
        self.run.emit(
            ModelCalled(
                task=self.id,
                step=self.step,
                kept=kept,
                added=request.messages[kept:],
                reply=attempt.reply.text if attempt.reply else "",
                error=attempt.error,
                usage=attempt.usage,
                replayed=replayed,
                seconds=round(attempt.seconds, 3),
            )
        )
