"""Random trees of agents, with failures, retries and cancellation, against the server's count."""

import asyncio
import random
from contextlib import suppress

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from driving import cell, wait_until
from in_process import answer_with, root_task
from ipyrlm.budget import meter
from ipyrlm.core.call_tree import CallTree
from ipyrlm.core.errors import ModelError
from loopback import Loopback, Send, Usage

PRICE = {"price_input": 3.0, "price_cached": 0.3, "price_output": 15.0}
MODELS = ["deepseek/deepseek-flash", "anthropic/claude-sonnet-4-5", "ollama/any"]


def random_model(seed, loses_usage, on_call):
    def respond(call):
        on_call()
        chance = random.Random(f"{seed} {call.raw} {len(server.calls) if server else 0}")
        names = " ".join(f"q{chance.random()}" for _ in range(chance.randint(1, 4)))
        code = chance.choice([f"# children {names}"] * 2 + [f"# queries {names}", "FINAL(1)"])
        # Anything up to the worst that a real tokeniser can do: a token for each byte.
        size = sum(len(text.encode()) for _, text in call.messages)
        used = size // bytes_per_token
        usage = Usage(used, chance.randint(1, call.max_tokens), chance.randint(0, used))
        troubles = [{}] * 6 + [{"status": 429}, {"status": 503}]
        if loses_usage:
            troubles += [{"cut": "drop"}, {"report_usage": False}]
        return Send(cell(code), usage=usage, delay=chance.random() / 500, **chance.choice(troubles))

    server, bytes_per_token = None, random.Random(seed).choice([1, 4])
    server = Loopback(respond)
    return server


@settings(max_examples=60)
@given(
    seed=st.integers(0, 10**6),
    model=st.sampled_from(MODELS),
    loses_usage=st.booleans(),
    cancel_at=st.none() | st.integers(1, 20),
    limits=st.fixed_dictionaries(
        {
            "token_budget": st.integers(1, 30).map(lambda n: n * 7_000),
            "max_cost": st.integers(1, 30).map(lambda n: n / 40),
            "max_calls": st.integers(1, 12).map(lambda n: n * 4),
            "max_tool_calls": st.integers(1, 40),
            "concurrency": st.integers(1, 6),
            "depth": st.integers(0, 3),
            "max_output_tokens": st.sampled_from([400, 2_000]),
        }
    ),
)
def test_the_server_never_counts_more_than_a_limit(seed, model, loses_usage, cancel_at, limits):
    events, loop = [], asyncio.new_event_loop()

    def on_call():
        if len(server.calls) == cancel_at:
            loop.call_soon_threadsafe(running[0].cancel)

    async def main():
        async with root_task(server, events, model, **limits, **PRICE) as root:
            running.append(asyncio.ensure_future(answer_with(root)))
            with suppress(asyncio.CancelledError, ModelError):
                await running[0]
            return root.account.usage

    running = []
    with pytest.MonkeyPatch.context() as patch, random_model(seed, loses_usage, on_call) as server:
        patch.setattr(meter, "FIRST_BACKOFF", 0.001)
        ours = loop.run_until_complete(main())
        wait_until(lambda: server.active == 0)
    loop.close()

    billed = server.billed
    cost = ((billed.input - billed.cached) * 3 + billed.cached * 0.3 + billed.output * 15) / 1e6
    assert billed.total <= ours.input_tokens + ours.output_tokens <= limits["token_budget"]
    assert cost - 1e-7 <= ours.cost <= limits["max_cost"]
    assert len(server.calls) <= ours.model_calls <= limits["max_calls"]
    assert ours.tool_calls <= limits["max_tool_calls"]
    assert server.peak <= limits["concurrency"]
    if not loses_usage and not running[0].cancelled():
        assert Usage(ours.input_tokens, ours.output_tokens, ours.cached_tokens) == billed
        assert (ours.model_calls, ours.cost) == (len(server.calls), pytest.approx(cost, abs=1e-7))

    tree = CallTree()
    for event in events:
        tree.apply(event)
    assert sum(node.own.input_tokens for node in tree.in_order()) == ours.input_tokens
    assert max(task.count(".") for task in tree.nodes) <= limits["depth"] + 1
