"""Put requests to a provider's client, with a loopback server in the provider's place."""

import asyncio

import pytest

from ipyrlm.budget.ledger import Account
from ipyrlm.budget.meter import CountedPrefix, Meter
from ipyrlm.budget.prices import find_price
from ipyrlm.core.chat import Message, Request
from ipyrlm.core.errors import ModelError
from ipyrlm.core.progress import Silent
from ipyrlm.core.settings import Settings
from ipyrlm.models import open_model
from loopback import Loopback, Send

KEY = "sk-test-0123456789abcdefWXYZ"
SCHEMA = {"type": "object"}


def request(*texts, **options):
    messages = [text if isinstance(text, Message) else Message("user", text) for text in texts]
    return Request(
        messages=tuple(messages) or (Message("user", "hi"),), max_output_tokens=50, **options
    )


def run(provider, send, scenario, pages=None, **options):
    async def main(server):
        name = provider if "/" in provider else f"{provider}/m"
        model = open_model(name, base_url=server.url, **{"key": KEY} | options)
        try:
            return await scenario(model, server)
        finally:
            await model.close()

    with Loopback(send if callable(send) else lambda call: send, pages) as server:
        return asyncio.run(main(server))


def ask(provider, send="ok", asked=None, **options):
    async def scenario(model, server):
        streamed = []
        reply = await model.complete(asked or request(), streamed.append)
        assert "".join(streamed) == reply.text
        return reply, server.calls[0]

    return run(provider, send, scenario, **options)


def failure(provider, send, **options):
    with pytest.raises(ModelError) as caught:
        ask(provider, send, **options)
    assert "\n" not in str(caught.value)
    return caught.value


def refusal(status, message="no", headers=None, **fields):
    return Send(
        status=status, body={"error": {"message": message, **fields}}, headers=headers or {}
    )


def metered(name, send, *requests, **given):
    """Make the calls as a run would. Returns the bodies that were sent, and the run's account."""
    settings = Settings(**given)

    async def scenario(model, server):
        price = find_price(await model.prepare(Silent()), settings)
        meter = Meter(model, price, asyncio.Semaphore())
        account = Account.for_lifetime().for_run(settings)
        for asked in requests or [request()]:
            await meter.call(account, asked, CountedPrefix(), len, lambda attempt: None)
        return [call.json for call in server.calls], account

    return run(name, send, scenario)


def stream(*deltas, finish="stop", **last):
    """A reply on OpenAI's wire. `last` are more fields of its last chunk."""
    chunks = [{"choices": [{"delta": delta}]} for delta in deltas or [{"content": "ok"}]]
    return Send(events=[*chunks, {"choices": [{"finish_reason": finish}], **last}, "[DONE]"])
