"""Calling a model: replay a recorded reply or pay for a new one, and journal every attempt."""

import asyncio
from collections.abc import Callable, Collection
from dataclasses import dataclass

from msgspec.structs import replace

from ipyrlm.agent.reasoning import without_reasoning
from ipyrlm.agent.replays import Recording, Replays
from ipyrlm.budget.ledger import Account
from ipyrlm.budget.meter import CallAttempt, CountedPrefix, Meter
from ipyrlm.core.answer import Usage
from ipyrlm.core.chat import Message, ModelInfo, Request, Thinking, with_postscript
from ipyrlm.core.errors import ModelError
from ipyrlm.core.events import Emit, ModelCalled
from ipyrlm.core.settings import Settings, limits_of
from ipyrlm.core.text import redact
from ipyrlm.prompt.masking import Masker
from ipyrlm.store.reply_cache import fingerprint

_THINKING_TOKENS = 1_600


@dataclass(frozen=True, kw_only=True)
class MeteredModel:
    """A model, behind the meter that charges its calls to a run."""

    info: ModelInfo
    meter: Meter
    max_output_tokens: int
    lanes: int
    """How many items of a batch may run at once."""
    base_url: str | None = None
    problem: ModelError | None = None
    """Why it cannot be called, if so. Its recorded replies can still be replayed."""

    def digest(self, request: Request) -> str | None:
        """What a reply to this request is recorded under, or None if it is not recorded."""
        if self.info.scripted or self.info.human:  # Both are free, and may change their minds.
            return None
        return fingerprint(self.info.name, self.base_url, replace(request, shared_chars=0))

    def output_cap(self, reply_tokens: int, thinking: Thinking) -> int:
        """The cap to send for a short reply. Thinking counts toward it, and could use it all."""
        if thinking == "off" and (self.info.small or not self.info.thinks_unasked):
            return reply_tokens
        return max(min(reply_tokens + _THINKING_TOKENS, self.max_output_tokens), reply_tokens)


@dataclass(kw_only=True)
class CallContext:
    """What all the model calls of one run share."""

    settings: Settings
    replays: Replays
    emit: Emit
    masker: Masker
    keys: Collection[str] = ()
    """API keys, which are cut out of every request and reply."""
    outage: ModelError | None = None
    """The last failure that was not the request's fault. A batch would hide it in one item."""


class Caller:
    """Makes one task's calls to its model."""

    def __init__(
        self, context: CallContext, task_id: str, account: Account, model: MeteredModel
    ) -> None:
        self.model = model
        self.shared_chars = 0
        """How many leading characters the next request shares with the others of its batch."""
        self.chars_per_token = 3.0
        self.last_reply = Recording(text="")
        self.last_was_replayed = False
        self.answered = asyncio.Event()
        """Set at the first sign of a reply, by when the provider has cached the prompt."""
        self._context = context
        self._task_id = task_id
        self._account = account
        self._last_journalled: tuple[Message, ...] = ()
        self._last_counted: tuple[tuple[Message, ...], int] = ((), 0)

    def request(self, messages: tuple[Message, ...]) -> Request:
        return Request(
            messages=tuple(Message(m.role, self._without_secrets(m.content)) for m in messages),
            max_output_tokens=self.model.max_output_tokens,
            thinking=self._context.settings.thinking,
            shared_chars=self.shared_chars,
        )

    async def complete(
        self,
        request: Request,
        on_text: Callable[[str], None] = lambda text: None,
        *,
        on_attempt: Callable[[], None] = lambda: None,
        step: int = 0,
        postscript: str = "",
        sampling: bool = True,
    ) -> Recording:
        """Get a reply. `step` is an agent's current step, or 0 for a plain call.

        `postscript` is added to the last message. A replay repeats its recorded one instead.
        A plain call's reply comes without its reasoning, which the journal keeps.
        """
        replays = self._context.replays
        key = replays.key(self.model.digest(request), sampling)
        reply = replays.get(key)
        self.last_was_replayed = replayed = reply is not None
        postscript = self._without_secrets(postscript) if reply is None else reply.postscript
        if postscript:
            request = replace(request, messages=with_postscript(request.messages, postscript))
        # Only now, so that a reply is recorded under the cap that its caller asked for.
        cap = self.model.output_cap(request.max_output_tokens, request.thinking)
        request = replace(request, max_output_tokens=cap)
        if reply is None:
            reply = await self._call(request, on_text, on_attempt, step, postscript)
        else:
            self._replay(request, reply, key, step)
        text = reply.text if step else without_reasoning(reply.text, request.messages)
        # An agent goes on from an empty reply. A plain call fails, and is worth trying again.
        if not replayed and (text.strip() or step):
            replays.put(key, reply)
        self._remember(request, reply)
        self.answered.set()
        return replace(reply, text=text, key=key or "")

    def would_replay(self, request: Request) -> bool:
        """Whether `complete` without `sampling` would find a recorded reply."""
        replays = self._context.replays
        return replays.get(replays.key(self.model.digest(request), sampling=False)) is not None

    def counted(self, messages: tuple[Message, ...]) -> CountedPrefix:
        """The prefix of these messages whose tokens the provider has already counted."""
        prefix, tokens = self._last_counted
        return (
            CountedPrefix(len(prefix), tokens)
            if messages[: len(prefix)] == prefix
            else CountedPrefix()
        )

    async def _call(
        self,
        request: Request,
        on_text: Callable[[str], None],
        on_attempt: Callable[[], None],
        step: int,
        postscript: str,
    ) -> Recording:
        def heard(text: str) -> None:
            self.answered.set()
            on_text(text)

        def attempted(attempt: CallAttempt) -> None:
            self._journal(request, attempt, step)
            on_attempt()

        context, model = self._context, self.model
        if model.problem is not None:
            raise model.problem
        try:
            counted = self.counted(request.messages)
            reply = await model.meter.call(self._account, request, counted, heard, attempted)
        except ModelError as error:
            if error.is_outage:
                context.outage = error
            raise
        return Recording(
            text=redact(reply.text, context.keys),
            reasoning=redact(reply.reasoning, context.keys),
            finish=reply.finish,
            tokens=reply.tokens,
            postscript=postscript,
            limits=limits_of(context.settings) if postscript else {},
        )

    def _replay(self, request: Request, reply: Recording, key: str | None, step: int) -> None:
        replays = self._context.replays
        if replays.counts_toward_limits(key):
            usage = self.model.meter.usage_of(request, self.counted(request.messages), reply.tokens)
            self._account.count_replayed(usage)
        replays.mark_seen(key)
        self._journal(request, CallAttempt(Usage(), 0.0, reply, ""), step, replayed=True)

    def _remember(self, request: Request, reply: Recording) -> None:
        self.last_reply = reply
        if reply.tokens is not None and reply.tokens.input:
            self._last_counted = (request.messages, reply.tokens.input)
            ratio = sum(len(m.content) for m in request.messages) / reply.tokens.input
            self.chars_per_token = min(max(ratio, 1.0), 5.0)

    def _journal(
        self, request: Request, attempt: CallAttempt, step: int, replayed: bool = False
    ) -> None:
        """Only the messages that differ from the previous request's are written out."""
        previous, messages = self._last_journalled, request.messages
        shorter = min(len(previous), len(messages))
        kept = next((n for n in range(shorter) if previous[n] != messages[n]), shorter)
        self._last_journalled = messages
        self._context.emit(
            ModelCalled(
                task=self._task_id,
                step=step,
                kept=kept,
                added=messages[kept:],
                reply=attempt.reply.text if attempt.reply else "",
                error=attempt.error,
                usage=attempt.usage,
                replayed=replayed,
                seconds=round(attempt.seconds, 3),
            )
        )

    def _without_secrets(self, text: str) -> str:
        text = redact(text, self._context.keys)
        return self._context.masker.mask(text) if self.model.info.hosted else text
