"""`ipyrlm doctor --call`: one tiny real call, and a report of what it showed."""

import asyncio
import json
import os
from typing import Any

from msgspec import UNSET

from ipyrlm import models
from ipyrlm.agent.model_calls import MeteredModel
from ipyrlm.agent.reasoning import without_reasoning
from ipyrlm.agent.schemas import read_json
from ipyrlm.budget.ledger import Account, Amount
from ipyrlm.budget.meter import CallAttempt, CountedPrefix, Meter
from ipyrlm.core.answer import Usage
from ipyrlm.core.chat import Exchange, Message, Reply, Request
from ipyrlm.core.errors import LimitReached, ModelError, UsageError
from ipyrlm.harness.model_choice import Choice, ModelChooser, model_name, most_output, needs_a_price
from ipyrlm.headless.stderr import ProgressPrinter, say
from ipyrlm.store.reply_cache import ReplyCache
from ipyrlm.store.settings_layers import Resolved

_MESSAGES = (
    Message("system", "This is a test of the connection. Be brief."),
    Message("user", "Reply with only a JSON object of one field, which names a bird."),
)
# The prompt gives neither the field nor its value, so a reply fits only if the server used this.
_SCHEMA: dict[str, Any] = {
    "type": "object",
    "properties": {"seen": {"type": "string", "enum": ["grey heron"]}},
    "required": ["seen"],
    "additionalProperties": False,
}
_REPLY_TOKENS = 40
_PATIENCE = 30.0
"""In seconds, for a hosted model. A server of one's own may first have to load its model."""


async def trial_call(resolved: Resolved) -> dict[str, str]:
    """What the call showed, by topic. A "problem" says why questions would fail."""
    if model_name(resolved.settings) == models.HUMAN:
        raise UsageError("`--call` tests a model, and `human` is you. Name another with --model.")
    choice = await ModelChooser(ReplyCache()).prepare(resolved, os.environ, ProgressPrinter())
    attempts: list[CallAttempt] = []
    pieces: list[str] = []
    try:
        reply, cap = await _call(choice, resolved, attempts, pieces)
    finally:
        await choice.model.close()
    text = without_reasoning(reply.text, _MESSAGES).strip()
    facts = {
        "reply": f"in {attempts[-1].seconds:.1f} s, at attempt {len(attempts)}",
        "window": f"{choice.info.window:,} tokens, as listed, set or assumed (not tested)",
        "streaming": _streaming(pieces),
        "usage": _usage(reply),
        "price": _price(choice, reply, sum((attempt.usage for attempt in attempts), Usage())),
    }
    if reply.exchange is not UNSET:
        facts["schema"] = _schema(reply.exchange, text)
        facts["caching"] = _caching(reply.exchange, reply)
        facts["thinking"] = _thinking(reply.exchange, reply)
    if not text or reply.finish == "refused":
        how = {"length": "used all its output on thinking", "refused": "refused to reply"}
        facts["problem"] = f"The model {how.get(reply.finish, 'replied with nothing')}."
    elif reply.tokens and reply.tokens.output > cap:
        facts["problem"] = (
            f"The server counted {reply.tokens.output:,} tokens of output where {cap:,} were "
            "allowed, so limits cannot hold. If it takes its cap under another name, set "
            "`output_field` in an entry for the provider."
        )
    elif choice.price is None and needs_a_price(resolved):
        facts["problem"] = (
            "Questions are refused until you set price_input and price_output (USD per million "
            "tokens), or a token_budget."
        )
    elif limit := await _limit_below_one_step(choice, resolved):
        facts["problem"] = f"No question could take its first step. {limit}"
    return facts


async def _limit_below_one_step(choice: Choice, resolved: Resolved) -> LimitReached | None:
    """A step reserves its whole output. Its input depends on the question, so it is left out."""
    if choice.info.small:  # Its steps have lower caps of their own.
        return None
    meter = Meter(choice.model, choice.price, asyncio.Semaphore())
    step = meter.at_worst(0, most_output(resolved.settings, choice.info))
    account = Account.for_lifetime().for_run(resolved.settings, takes_options=False)
    try:
        await account.reserve(Amount.of(step))
    except LimitReached as limit:
        return limit
    return None


async def _call(
    choice: Choice, resolved: Resolved, attempts: list[CallAttempt], pieces: list[str]
) -> tuple[Reply, int]:
    """The reply, and the cap on output that it was asked to keep."""
    if choice.problem:
        raise choice.problem
    settings, info = resolved.settings, choice.info
    meter = Meter(choice.model, choice.price, asyncio.Semaphore())
    model = MeteredModel(
        info=info, meter=meter, max_output_tokens=most_output(settings, info), lanes=1
    )
    request = Request(
        messages=_MESSAGES,
        max_output_tokens=model.output_cap(_REPLY_TOKENS, settings.thinking),
        thinking=settings.thinking,
        temperature=0,
        schema=_SCHEMA,
    )

    def attempted(attempt: CallAttempt) -> None:
        attempts.append(attempt)
        if attempt.error:
            pieces.clear()

    account = Account.for_lifetime().for_run(settings, takes_options=False)
    seconds = min(settings.timeout, _PATIENCE) if info.hosted else settings.timeout
    try:
        async with asyncio.timeout(seconds):
            reply = await meter.call(account, request, CountedPrefix(), pieces.append, attempted)
    except TimeoutError:
        errors = [attempt.error for attempt in attempts if attempt.error != "cancelled"]
        why = errors[-1] if errors else "Check its server and any proxy, or try again later."
        raise ModelError(f"{info.name} gave no whole reply in {seconds:g} s. {why}") from None
    for number, attempt in enumerate(attempts[:-1], 1):
        say(f"Attempt {number}: {attempt.error.rpartition('. ')[0]}.")  # The rest is advice.
    return reply, request.max_output_tokens


def _streaming(pieces: list[str]) -> str:
    count = len(list(filter(None, pieces)))
    return (
        f"yes, in {count} pieces" if count > 1 else f"not shown: the text came in {count} piece(s)"
    )


def _usage(reply: Reply) -> str:
    if reply.tokens is None:
        return "not reported, so each call counts as the most that it could have used"
    return f"{reply.tokens.input:,} tokens in, {reply.tokens.output:,} out"


def _price(choice: Choice, reply: Reply, usage: Usage) -> str:
    reported = reply.tokens.cost if reply.tokens else None
    if choice.price is None:
        said = "" if reported is None else f", though this call was reported as ${reported:.6f}"
        return f"unknown{said}, so no money limit can be kept"
    if not usage.cost:
        return "counted as free"
    source = "as the provider reports" if reported else "by the listed or set price"
    return f"{'at most ' if usage.estimated_calls else ''}${usage.cost:.6f}, {source}"


def _schema(exchange: Exchange, text: str) -> str:
    if exchange.json is None:
        return "refused, so replies are only checked here"
    if exchange.json == "object":
        was = "was JSON" if read_json(text, {})[1] is None else "was not JSON"
        return f"only JSON mode is asked for, and the reply {was}"
    if read_json(text, _SCHEMA)[1] is None:
        return "followed"
    return "accepted but not followed, so replies are only checked here"


def _caching(exchange: Exchange, reply: Reply) -> str:
    marks = "marks accepted" if exchange.cache_marks else "no marks sent"
    if reply.tokens and reply.tokens.cached:
        return f"{marks}; {reply.tokens.cached:,} tokens were read from the cache"
    counts = "cached tokens are reported" if exchange.cache_counted else "no count of cached tokens"
    return f"{marks}; {counts}; a call this small cannot show a hit"


def _thinking(exchange: Exchange, reply: Reply) -> str:
    sent = f"{json.dumps(exchange.thinking)} accepted" if exchange.thinking else "no level sent"
    return f"{sent}; {'some' if reply.reasoning else 'no'} reasoning was shown"
