import asyncio

import pytest

from ipyrlm.budget.ledger import Account, Amount
from ipyrlm.budget.prices import find_price
from ipyrlm.core.answer import Usage
from ipyrlm.core.chat import ModelInfo, Tokens
from ipyrlm.core.errors import LimitReached
from ipyrlm.core.settings import Settings


def account(**limits):
    return Account.for_lifetime().for_run(Settings(**limits))


def spend(where, tokens):
    asyncio.run(where.reserve(Amount(tokens)))
    where.settle(Amount(tokens), Usage(input_tokens=tokens))


@pytest.mark.parametrize(("first_uses", "second_fits"), [(10, True), (50, False)])
def test_work_waits_for_reservations_in_flight_before_it_is_refused(first_uses, second_fits):
    async def main():
        run = account(token_budget=100)
        await run.reserve(Amount(60))
        second = asyncio.ensure_future(run.reserve(Amount(60)))
        await asyncio.sleep(0)
        assert not second.done()
        run.settle(Amount(60), Usage(input_tokens=first_uses))
        await asyncio.wait([second])
        return second.exception() is None

    assert asyncio.run(main()) == second_fits


def test_a_child_gets_a_share_and_what_it_leaves_is_its_parents():
    run = account(token_budget=1_000)
    child = run.carve(siblings=3, floor=Amount())
    with pytest.raises(LimitReached, match="child's allowance of 250 tokens"):
        spend(child, 251)
    spend(child, 100)
    spend(run, 900)
    assert run.usage.input_tokens == 1_000


def test_what_is_held_back_is_there_at_the_end():
    run = account(token_budget=1_000)
    run.hold_back(Amount(300))
    with pytest.raises(LimitReached):
        spend(run.tally(), 701)
    spend(run.tally(), 700)
    run.hold_back(Amount())
    spend(run, 300)


def test_the_lifetime_limit_spans_runs():
    lifetime, settings = Account.for_lifetime(), Settings(lifetime_cost=1.5)
    dollar = Usage(cost=1.0)
    first = lifetime.for_run(settings)
    asyncio.run(first.reserve(Amount.of(dollar)))
    first.settle(Amount.of(dollar), dollar)
    with pytest.raises(LimitReached, match="lifetime_cost"):
        asyncio.run(lifetime.for_run(settings).reserve(Amount.of(dollar)))


@pytest.mark.parametrize("name", ["deepseek/deepseek-flash", "anthropic/claude-sonnet-4-5"])
def test_a_reservation_covers_any_way_that_the_tokens_may_be_billed(name):
    price = find_price(ModelInfo(name=name, window=1, hosted=True), Settings())
    for kind in ({}, {"cached": 9_000}, {"cache_written": 10_000}):
        assert 0 < price.of(Tokens(input=10_000, output=500, **kind)) <= price.at_worst(10_000, 500)


@pytest.mark.parametrize("name", ["openai/unlisted", "azure/gpt-5", "openrouter/openrouter/auto"])
def test_an_unknown_price_is_not_zero(name):
    assert find_price(ModelInfo(name=name, window=1, hosted=True), Settings()) is None
