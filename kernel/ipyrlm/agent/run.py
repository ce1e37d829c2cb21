"""What all the tasks of one question share, and each task's way to the model."""

import asyncio
from collections import Counter
from collections.abc import Callable, Collection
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
from ipyrlm.core.cells import Question, Repl
from ipyrlm.core.chat import Message, ModelInfo, Reply, Request
from ipyrlm.core.errors import ModelError
from ipyrlm.core.events import Emit, ModelCalled
from ipyrlm.core.protocol import Cargo
from ipyrlm.core.settings import Settings
from ipyrlm.core.text import redact
from ipyrlm.prompt.masking import Masker
from ipyrlm.prompt.transcript import Transcript
from ipyrlm.store.replies import ReplyCache, fingerprint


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

    def __init__(self, cache: ReplyCache | None, scope: object, fresh: bool) -> None:
        self._cache = cache
        self._scope = scope
        self._fresh = fresh
        self._asked: Counter[str] = Counter()
        self._from_this_run: set[str] = set()

    def next_cell(self) -> None:
        self._asked.clear()

    def key(self, request: Request) -> str:
        digest = fingerprint(self._scope, replace(request, shared_chars=0))
        self._asked[digest] += 1
        return f"{digest}-{self._asked[digest]}"

    def get(self, key: str) -> Reply | None:
        if self._cache is None or (self._fresh and key not in self._from_this_run):
            return None
        return self._cache.get(key, Reply)

    def put(self, key: str, reply: Reply) -> None:
        if self._cache is not None:
            self._cache.put(key, reply)
            self._from_this_run.add(key)


@dataclass(kw_only=True)
class Run:
    settings: Settings
    model: ModelInfo
    meter: Meter
    replays: Replays
    deadline: Deadline
    emit: Emit
    workers: Workers
    model_problem: ModelError | None = None
    """Why the model cannot be called. Replays do without it."""
    keys: Collection[str] = ()
    masker: Masker | None = None
    stopped: tuple[str, str] | None = None
    """The stop reason and its wording, once the run has been cut short from outside."""
    _slots: dict[int, asyncio.Semaphore] = field(default_factory=dict)

    def fit_to_send(self, text: str) -> str:
        text = redact(text, self.keys)
        return self.masker.mask(text) if self.masker else text

    def level_slots(self, depth: int) -> asyncio.Semaphore:
        """Workers are limited level by level, so a waiting parent never starves its children."""
        return self._slots.setdefault(depth, asyncio.Semaphore(self.lanes))

    @property
    def max_output_tokens(self) -> int:
        return min(self.settings.max_output_tokens, self.model.window // 4)

    @property
    def lanes(self) -> int:
        return min(self.settings.concurrency, self.model.parallel or self.settings.concurrency)


@dataclass(frozen=True)
class Report:
    assignment: str
    """The same for children that were given the same question and the same data."""
    answer: Answer


class Task:
    """One node of the call tree."""

    def __init__(self, run: Run, id: str, account: Account, depth: int) -> None:
        self.run = run
        self.id = id
        self.account = account
        self.depth = depth
        self.history = Transcript()
        self.corpus = Corpus()
        self.reports: list[Report] = []
        self.step = 0
        self.replayed = False
        self.shared_chars = 0
        self.answered = asyncio.Event()
        """Set by the first sign of a reply, after which the provider has the prompt cached."""
        self._last: tuple[Message, ...] = ()
        self._counted: tuple[tuple[Message, ...], int] = ((), 0)
        self._children = count(1)

    def child(self, account: Account) -> "Task":
        return Task(self.run, f"{self.id}.{next(self._children)}", account, max(self.depth - 1, 0))

    def request(self, messages: tuple[Message, ...]) -> Request:
        run = self.run
        return Request(
            messages=tuple(Message(m.role, run.fit_to_send(m.content)) for m in messages),
            max_output_tokens=run.max_output_tokens,
            thinking=run.settings.thinking,
            shared_chars=self.shared_chars,
        )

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

        key = self.run.replays.key(request)
        reply = self.run.replays.get(key)
        self.replayed = reply is not None
        if reply is not None:
            self._record(request, Attempt(Usage(), 0.0, reply, ""), replayed=True)
        elif self.run.model_problem is not None:
            raise self.run.model_problem
        else:
            reply = await self.run.meter.call(
                self.account,
                request,
                self.counted(request.messages),
                heard,
                lambda attempt: self._record(request, attempt),
            )
            self.run.replays.put(key, reply)
        if reply.tokens is not None and reply.tokens.input:
            self._counted = (request.messages, reply.tokens.input)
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
