import asyncio

import pytest

from driving import cell
from in_process import ask
from ipyrlm.agent import turn
from ipyrlm.budget import meter, waits
from ipyrlm.budget.ledger import Account
from ipyrlm.core.chat import Message, Reply, Request
from ipyrlm.core.events import Drafting
from loopback import Loopback, Send


@pytest.fixture(autouse=True)
def no_patience(monkeypatch):
    monkeypatch.setattr(meter, "PATIENCE", 1e-9)
    monkeypatch.setattr(meter, "FIRST_BACKOFF", 0)
    monkeypatch.setattr(waits, "_SECONDS_BETWEEN_LOOKS", 0.001)


def test_a_silent_model_is_shown_until_it_answers():
    shown = []

    class Silent:
        async def complete(self, request, on_text):
            while not shown:
                await asyncio.sleep(0.001)
            return Reply(text="At last")

    async def main():
        calls = meter.Meter(Silent(), None, asyncio.Semaphore(), "a/b", waits.Waits(shown.append))
        request = Request(messages=(Message("user", "Hello"),), max_output_tokens=9)
        await calls.call(
            Account.for_lifetime(), request, meter.CountedPrefix(), print, lambda _: None
        )

    asyncio.run(main())
    assert shown == ["Waiting for a/b, which is silent", ""]


def test_a_sign_of_life_ends_the_wait_and_the_longest_wait_is_the_one_shown():
    shown = []

    async def main():
        run = waits.Waits(shown.append)
        with run.waiting("for a", patience=60) as a, run.waiting("for b"):
            a.since -= 61
            await asyncio.sleep(0.01)
            assert run.blame(900) is a
            a.restart()
            await asyncio.sleep(0.01)
            assert run.blame(900) is None

    asyncio.run(main())
    assert shown == ["Waiting for b", "Waiting for a", "Waiting for b", ""]


def test_a_retry_does_not_add_to_the_draft_that_was_cut(monkeypatch):
    monkeypatch.setattr(turn, "_SECONDS_BETWEEN_DRAFTS", -1)
    replies, events = iter([Send("Look.\n```repl\nx = 1 +", cut="drop"), cell("FINAL(2)")]), []
    with Loopback(lambda call: next(replies)) as server:
        ask(server, events=events)
    drafts = [event.code for event in events if isinstance(event, Drafting)]
    assert drafts == ["x = 1 +", "FINAL(2)"]
