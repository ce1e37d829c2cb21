"""What all the tasks of one question share, and each task's way to the model."""

import asyncio
from collections import Counter
from collections.abc import Awaitable, Callable, Collection
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass, field
from itertools import count
from typing import Protocol

from msgspec.structs import replace

from ipyrlm.agent.corpus import Corpus
from ipyrlm.budget.deadline import Deadline
from ipyrlm.budget.ledger import Account
from ipyrlm.budget.meter import Attempt, Counted, Meter
from ipyrlm.core.answer import Answer, Usage
from ipyrlm.core.cells import Persona, Question, Repl
from ipyrlm.core.chat import Message, ModelInfo, Reply, Request
from ipyrlm.core.errors import ModelError
from ipyrlm.core.events import Emit, ModelCalled
from ipyrlm.core.protocol import Cargo
from ipyrlm.core.settings import Piece, Role, Settings
from ipyrlm.core.text import redact
from ipyrlm.prompt.masking import Masker
from ipyrlm.prompt.transcript import Transcript
from ipyrlm.store.replies import ReplyCache, fingerprint
from ipyrlm.tools.hooks import Hooks


class Workers(Protocol):
    def open(
        self, task: "Task", cargo: dict[str, Cargo]
    ) -> AbstractAsyncContextManager[tuple[Repl, Question]]:
        """A REPL of its own for a child, and the cards of what it holds."""


class Replays:
    """The reply cache, as one run sees it.

    Identical requests within a cell are a vote, so each gets a reply of its own. The count starts
    again with every root cell, so a cell that failed after paying for replies gets them back.
    """

    def __init__(
        self, cache: ReplyCache | None, fresh: bool, asked: Counter[str] | None = None
    ) -> None:
        self._cache = cache
        self._fresh = fresh
        self._asked = Counter[str]() if asked is None else asked
        self._from_this_run: set[str] = set()

    def next_cell(self) -> None:
        self._asked.clear()

    def key(self, voice: "Voice", request: Request) -> str | None:
        if voice.info.scripted or voice.info.human:  # Both are free, and may change their minds.
            return None
        digest = fingerprint(voice.info.name, voice.base_url, replace(request, shared_chars=0))
        self._asked[digest] += 1
        return f"{digest}-{self._asked[digest]}"

    def get(self, key: str | None) -> Reply | None:
        if not (self._cache and key) or (self._fresh and key not in self._from_this_run):
            return None
        return self._cache.get(key, Reply)

    def put(self, key: str | None, reply: Reply) -> None:
        if self._cache and key:
            self._cache.put(key, reply)
            self._from_this_run.add(key)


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
        self.step = 0
        self.steps_that_changed_files: set[int] = set()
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
        self, request: Request, on_text: Callable[[str], None] | None = None
    ) -> Reply:
        def heard(text: str) -> None:
            self.answered.set()
            if on_text:
                on_text(text)

        key = self.run.replays.key(self.voice, request)
        reply = self.run.replays.get(key)
        self.replayed = reply is not None
        if reply is not None:
            self._record(request, Attempt(Usage(), 0.0, reply, ""), replayed=True)
        elif self.voice.problem is not None:
            raise self.voice.problem
        else:
            try:
                reply = await self.voice.meter.call(
                    self.account,
                    request,
                    self.counted(request.messages),
                    heard,
                    lambda attempt: self._record(request, attempt),
                )
            except ModelError as error:
                if error.is_outage:
                    self.run.outage = error
                raise
            # An agent goes on from an empty reply. A plain call fails, and is worth trying again.
            if reply.text.strip() or self.history.messages:
                self.run.replays.put(key, reply)
        if reply.tokens is not None and reply.tokens.input:
            self._counted = (request.messages, reply.tokens.input)
            ratio = sum(len(m.content) for m in request.messages) / reply.tokens.input
            self.chars_per_token = min(max(ratio, 1.0), 5.0)
        self.answered.set()
        return reply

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
