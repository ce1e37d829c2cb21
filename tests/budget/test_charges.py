"""What is settled is no less than the provider charges, and what is reserved covers that."""

import asyncio

import pytest

import in_process
from driving import cell
from exchanges import ask, failure, metered, request, run, stream
from ipyrlm.agent.replays import Replays
from ipyrlm.agent.role_calls import consult
from ipyrlm.budget.prices import find_price
from ipyrlm.core.chat import Message, ModelInfo, Tokens
from ipyrlm.core.errors import LimitReached
from ipyrlm.core.progress import Silent
from ipyrlm.core.settings import Settings
from ipyrlm.store.reply_cache import ReplyCache, fingerprint
from loopback import Loopback, Send, Usage

SONNET = "openrouter/anthropic/claude-sonnet-4.6"
COUNTS = {"prompt_tokens": 1_000, "completion_tokens": 10}
LISTED = (1_000 * 3 + 10 * 15) / 1e6
OVERLOADED = {"type": "overloaded_error", "message": "Overloaded"}
UPSTREAM = {"cost_details": {"upstream_inference_cost": 0.88}}


def price_of(name, **settings):
    return find_price(ModelInfo(name=name, window=1, hosted=True), Settings(**settings))


@pytest.mark.parametrize(
    ("said", "cost"),
    [
        ({"cost": 0, "is_byok": True, **UPSTREAM}, 0.88),
        ({"cost": 0.044, "is_byok": True, **UPSTREAM}, 0.924),
        ({"cost": 0.88, "is_byok": False, **UPSTREAM}, 0.88),
        ({"cost": 0.0001, "is_byok": True}, LISTED),
        ({"cost": 0}, LISTED),
        ({"cost": {"total_cost": 0.5}}, 0.5),
    ],
)
def test_a_call_settles_at_its_whole_cost(said, cost):
    _, account = metered(SONNET, stream(usage=COUNTS | said))
    assert account.usage.cost == pytest.approx(cost)


@pytest.mark.parametrize("name", [SONNET, "openrouter/openrouter/free"])
def test_the_limit_holds_on_a_server_that_is_dearer_than_the_list(name):
    paid = []

    def dear(call):
        paid.append(0.3)
        upstream = {"upstream_inference_cost": 0.3}
        return stream(usage=COUNTS | {"cost": 0, "is_byok": True, "cost_details": upstream})

    with pytest.raises(LimitReached, match="--max-cost"):
        metered(name, dear, *[request("x" * 1_000)] * 9)
    assert 0.3 < sum(paid) <= Settings().max_cost


def test_a_dearer_tier_is_settled_and_reserved_for():
    price = price_of("openai/gpt-5")
    usual = price.at_worst(1_000, 10)
    tokens = ask("openai", stream(usage=COUNTS, service_tier="priority"))[0].tokens
    price.learn(tokens)
    assert price.of(tokens) == pytest.approx(2 * (1_000 * 1.25 + 10 * 10) / 1e6)
    assert price.at_worst(1_000, 10) == pytest.approx(2 * usual)


@pytest.mark.parametrize(
    ("name", "said", "markup"),
    [
        (SONNET, {"cost": 0.06}, 1),
        (SONNET, {"cost": 0.18}, 3),
        ("openai/gpt-5", {"service_tier": "priority"}, 2),
    ],
)
def test_a_cached_call_is_compared_with_its_uncached_price(name, said, markup):
    price = price_of(name)
    usual = price.at_worst(1_000, 10)
    price.learn(Tokens(input=20_000, cached=19_900, **said))
    assert price.at_worst(1_000, 10) == pytest.approx(markup * usual)


@pytest.mark.parametrize(
    "said",
    [
        {"completion_tokens": 12, "total_tokens": 109},
        {"total_tokens": 109},
        {"completion_tokens": 12, "completion_tokens_details": {"reasoning_tokens": 62}},
        {
            "completion_tokens": 74,
            "total_tokens": 109,
            "completion_tokens_details": {"reasoning_tokens": 62},
        },
    ],
)
def test_thinking_is_counted_once_wherever_it_is_reported(said):
    reply, _ = ask("gemini", stream(usage={"prompt_tokens": 35} | said))
    assert reply.tokens == Tokens(input=35, output=74)


@pytest.mark.parametrize(
    ("how", "output"),
    [
        ({"text": "", "error": OVERLOADED}, 1),
        ({"text": "four", "error": OVERLOADED}, 5),
        ({"reasoning": "a summary", "error": OVERLOADED}, 50),
        ({"cut": "drop"}, 50),
    ],
)
def test_a_broken_reply_costs_its_reported_input_and_the_most_it_can_have_written(how, output):
    error = failure("anthropic", Send(usage=Usage(900, 2, cached=800), **how))
    assert error.tokens == Tokens(input=900, cached=800, output=output, estimated=True)


def test_such_a_cost_is_marked_as_an_estimate(monkeypatch):
    monkeypatch.setattr("ipyrlm.budget.meter.FIRST_BACKOFF", 0)
    replies = iter([Send("", usage=Usage(9, 1), error=OVERLOADED), Send(usage=Usage(9, 1))])
    usage = metered("anthropic", lambda call: next(replies))[1].usage
    assert (usage.input_tokens, usage.estimated_calls) == (18, 1)


def test_a_set_price_has_the_surcharge_for_cache_writes():
    price = price_of("azure/mine", price_input=4, price_output=0)
    assert price.of(Tokens(input=1_000_000, cache_written=1_000_000)) == 5
    assert price.at_worst(1_000_000, 0) >= 5


def test_a_long_prompt_is_reserved_at_its_own_rate():
    price, long = price_of("openai/gpt-6-sol"), Tokens(input=300_000, cache_written=300_000)
    assert price.at_worst(300_000, 0) >= price.of(long) == pytest.approx(0.3 * 5)


def test_the_server_that_is_called_sets_the_price():
    name, tokens = "openai/gpt-oss-120b", Tokens(input=1_000, output=1_000)
    at_groq = price_of(f"openai/{name}", base_url="https://api.groq.com/openai/v1").of(tokens)
    assert at_groq == price_of(f"groq/{name}").of(tokens) > price_of(name).of(tokens)


@pytest.mark.parametrize(
    "url",
    ["https://x.openai.azure.com/openai/v1", "https://x.azure-api.net", "https://x.modal.run"],
)
def test_a_gateway_with_no_listing_has_the_named_providers_price(url):
    assert price_of("openai/gpt-5", base_url=url).of(Tokens(output=1_000)) == 0.01
    assert price_of("azure/gpt-5", base_url=url) is None


def test_another_form_of_a_name_has_its_price_unless_it_can_cost_more():
    tokens = Tokens(input=1_000, output=10)
    assert price_of("gemini/models/gemini-2.5-flash").of(tokens) == pytest.approx(0.000325)
    assert price_of(f"{SONNET}:floor").of(tokens) == pytest.approx(LISTED)
    assert price_of(f"{SONNET}:nitro") is price_of(f"{SONNET}:online") is None


def test_only_openrouters_free_models_are_free():
    assert price_of("openrouter/someone/new:free").at_worst(1_000, 1_000) == 0
    assert price_of("openrouter/openrouter/free").at_worst(1_000, 1_000) == 0
    assert price_of("openai/new:free") is None


@pytest.mark.parametrize(
    ("name", "window"),
    [
        ("anthropic/claude-opus-5-6", 1_000_000),
        ("openai/gpt-6-sol", 1_050_000),
        ("openai/gpt-4", 8_192),
        ("deepseek/deepseek-flash", 1_000_000),
        ("gemini/gemini-3.5-flash", 1_000_000),
        ("gemini/gemini-2.5-pro", 1_000_000),
        ("mistral/mistral-small-2603", 262_144),
        ("groq/openai/gpt-oss-20b", 131_072),
        (SONNET, 1_000_000),
    ],
)
def test_windows_and_prices_come_from_the_list(name, window):
    assert run(name, "ok", lambda model, _: model.prepare(Silent())).window == window
    assert price_of(name).at_worst(1, 1) > 0


@pytest.mark.parametrize("model", ["anthropic/claude-fable-5-1", "openai/gpt-6-astra"])
def test_the_default_budget_lets_the_dearest_flagships_work(model):
    replies = iter([cell("print(1)"), cell("print(2)"), cell("FINAL('done')")])
    with Loopback(lambda call: next(replies)) as server:
        assert in_process.ask(server, model=model).status == "complete"


def thought(model, cache=None, **settings):
    """Ask for a thought of 500 tokens. Returns it, and the caps that were sent."""

    async def main():
        async with in_process.root_task(server, model=model, **settings) as root:
            root.run.replays = Replays(cache, fresh=False)
            return await consult(root, "thinker", (Message("user", "Think."),), 500)

    with Loopback() as server:
        return asyncio.run(main()), [call.max_tokens for call in server.calls]


@pytest.mark.parametrize(
    ("model", "settings", "caps"),
    [
        ("openai/gpt-6-astra", {}, [2_100]),
        ("openai/gpt-6-astra", {"max_output_tokens": 1_000}, [1_000]),
        ("deepseek/deepseek-flash", {}, [500]),
        ("deepseek/deepseek-flash", {"thinking": "low"}, [2_100]),
    ],
)
def test_a_short_reply_gets_room_to_think_up_to_the_setting(model, settings, caps):
    assert thought(model, **settings)[1] == caps


def test_that_room_is_reserved():
    with pytest.raises(LimitReached):
        thought("openai/gpt-6-astra", max_cost=0.1)  # 2,100 tokens at $50 a million.


def test_the_closing_call_has_its_room_to_think_held_back():
    def reply(call):
        closing = "Reached the limit" in call.prompt
        return Send("Found one." if closing else cell("print(1)"), usage=Usage(9, 2_000))

    # Each call takes $0.20, so a second step would leave too little for the closing call.
    limits = {"price_input": 0, "price_output": 100, "max_output_tokens": 2_000, "max_cost": 0.5}
    with Loopback(reply) as server:
        answer = in_process.ask(server, model="openai/gpt-5", **limits)
    assert (answer.stop_reason, len(server.calls)) == ("max_cost", 2)
    assert answer.text.endswith("Found one.")


def test_a_reply_that_the_last_release_recorded_still_replays():
    cache, name = ReplyCache(), "openai/gpt-6-astra"
    asked = {"messages": [{"role": "user", "content": "Think."}], "max_output_tokens": 500}
    tokens = {"input": 3, "cached": 0, "cache_written": 0, "output": 1, "cost": None}
    cache.put(f"{fingerprint(name, None, asked)}-1", {"text": "As before.", "tokens": tokens})
    assert thought(name, cache) == ("As before.", [])
