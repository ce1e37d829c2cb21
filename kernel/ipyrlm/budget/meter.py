"""The only way to call a model. Each attempt reserves its worst cost, then pays its real one."""

import asyncio
import math
import random
import time
from collections.abc import Awaitable, Callable
from dataclasses import dataclass

from msgspec.structs import replace

from ipyrlm.budget.ledger import Account, Amount
from ipyrlm.budget.prices import Price
from ipyrlm.budget.waits import PATIENCE, Waits
from ipyrlm.core.answer import Usage
from ipyrlm.core.chat import Message, Model, Reply, Request, Tokens
from ipyrlm.core.errors import ModelError, OptionRefused

ATTEMPTS = 4
FIRST_BACKOFF = 0.5
_MOST_FALLBACKS = 12
_LONGEST_BACKOFF = 60.0
_TOKENS_AROUND_A_MESSAGE = 16
_TOKENS_AROUND_A_REQUEST = 256
"""Room for a chat template's own preamble."""


@dataclass(frozen=True)
class CountedPrefix:
    """The leading messages of a request, whose tokens the provider has already counted."""

    messages: int = 0
    tokens: int = 0


@dataclass(frozen=True)
class CallAttempt:
    usage: Usage
    seconds: float
    reply: Reply | None
    error: str


def most_input_tokens(messages: tuple[Message, ...], counted: CountedPrefix) -> int:
    """An upper bound, since a token covers at least one byte with any tokeniser."""
    uncounted = messages[counted.messages :]
    size = sum(len(m.content.encode(errors="replace")) for m in uncounted)
    framing = _TOKENS_AROUND_A_MESSAGE * len(uncounted) + _TOKENS_AROUND_A_REQUEST
    return counted.tokens + size + framing


class Meter:
    def __init__(
        self,
        model: Model,
        price: Price | None,
        slots: asyncio.Semaphore,
        name: str = "the model",
        waits: Waits | None = None,
        load: Callable[[], Awaitable[None]] | None = None,
    ) -> None:
        """`load` readies a model that was left unloaded. A refused call never comes to that."""
        self._load = load
        self._model = model
        self._price = price
        self._slots = slots
        self._name = name
        self._waits = waits or Waits()

    @property
    def bills(self) -> bool:
        """Whether calls are known to cost money."""
        return bool(self.at_worst(1, 1).cost)

    def at_worst(self, input_tokens: int, output_tokens: int) -> Usage:
        """The usage of one call at the highest price that it could have."""
        cost = self._price.at_worst(input_tokens, output_tokens) if self._price else None
        return Usage(
            input_tokens=input_tokens, output_tokens=output_tokens, model_calls=1, cost=cost
        )

    def at_best(self, input_tokens: int, cached_tokens: int) -> Usage:
        """The usage of one call whose reply is a single token."""
        return self._priced(Tokens(input=input_tokens, cached=cached_tokens, output=1))

    def usage_of(self, request: Request, counted: CountedPrefix, tokens: Tokens | None) -> Usage:
        """The usage to charge for an attempt. With no `tokens` reported, it is the worst case."""
        if tokens is not None:
            return self._priced(tokens)
        # Some providers add the schema to the prompt, and bill for it.
        input_tokens = most_input_tokens(request.messages, counted) + len(str(request.schema or ""))
        return replace(self.at_worst(input_tokens, request.max_output_tokens), estimated_calls=1)

    async def call(
        self,
        account: Account,
        request: Request,
        counted: CountedPrefix,
        on_text: Callable[[str], None],
        on_attempt: Callable[[CallAttempt], None],
    ) -> Reply:
        """Get a reply, and retry failures that may be temporary. `on_attempt` gets each attempt."""
        attempt, fallbacks = 1, 0
        while True:
            try:
                async with self._slots:
                    worst = self.usage_of(request, counted, None)
                    return await self._attempt(account, request, worst, on_text, on_attempt)
            except OptionRefused as error:
                if fallbacks == _MOST_FALLBACKS:
                    raise ModelError(str(error), tokens=error.tokens) from None
                request, fallbacks = error.retry, fallbacks + 1
            except ModelError as error:
                if not error.retryable or attempt == ATTEMPTS:
                    raise
                await self._back_off(attempt, error)
                attempt += 1

    async def _back_off(self, attempt: int, error: ModelError) -> None:
        backoff = FIRST_BACKOFF * 2 ** (attempt - 1) * random.uniform(0.5, 1)
        seconds = min(backoff if error.retry_after is None else error.retry_after, _LONGEST_BACKOFF)
        cause = str(error).rpartition(". ")[0] or str(error)  # Its last sentence is advice.
        again = f"to try again (attempt {attempt + 1} of {ATTEMPTS})"
        with self._waits.waiting(f"{math.ceil(seconds)} s {again}: {cause}"):
            await asyncio.sleep(seconds)

    async def _attempt(
        self,
        account: Account,
        request: Request,
        worst: Usage,
        on_text: Callable[[str], None],
        on_attempt: Callable[[CallAttempt], None],
    ) -> Reply:
        reserved = Amount.of(worst)
        await account.reserve(reserved)
        started, reply, tokens, problem = time.monotonic(), None, None, "cancelled"
        only_learnt = False
        try:
            reply = await self._complete(request, on_text)
            tokens, problem = reply.tokens, ""
            return reply
        except ModelError as error:
            tokens, problem = error.tokens, str(error)
            only_learnt = isinstance(error, OptionRefused) and tokens == Tokens()
            raise
        finally:
            usage = worst if tokens is None else self._priced(tokens)
            if only_learnt:  # Finding out what a model accepts must not use up `max_calls`.
                usage = Usage()
            if tokens and self._price:
                self._price.learn(tokens)
            account.settle(reserved, usage)
            on_attempt(CallAttempt(usage, time.monotonic() - started, reply, problem))

    async def _complete(self, request: Request, on_text: Callable[[str], None]) -> Reply:
        """Make the request, and tell the user if the model stays silent for long."""

        def on_progress(text: str) -> None:
            silence.restart()
            on_text(text)

        if self._load is not None:
            await self._load()
        with self._waits.waiting(f"for {self._name}, which is silent", PATIENCE) as silence:
            return await self._model.complete(request, on_progress)

    def _priced(self, tokens: Tokens) -> Usage:
        return Usage(
            input_tokens=tokens.input,
            cached_tokens=tokens.cached,
            output_tokens=tokens.output,
            model_calls=1,
            estimated_calls=int(tokens.estimated),
            cost=self._price.of(tokens) if self._price else tokens.cost,
        )
