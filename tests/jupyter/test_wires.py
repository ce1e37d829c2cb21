"""Whole questions, through a real kernel, in each wire format."""

from itertools import count
from pathlib import Path

import pytest

import driving
from driving import cell
from ipyrlm.jupyter.render import bundles
from loopback import Send

KEY = "sk-planted-0123456789"
MODELS = {"openai": "openai/gpt-x", "anthropic": "anthropic/claude-x", "ollama": "ollama/large"}


@pytest.fixture(scope="module")
def shared_kernel(tmp_path_factory, shared_server):
    folder = tmp_path_factory.mktemp("wires")
    given = {"IPYRLM_PRICE_INPUT": "10", "IPYRLM_PRICE_OUTPUT": "20", "IPYRLM_API_KEY": KEY}
    with driving.kernel(folder, IPYRLM_BASE_URL=shared_server.url, **given) as driver:
        driver.folder = folder
        yield driver


@pytest.fixture(params=MODELS)
def ask(request, nb, server):
    def run(options=""):
        ran = nb.run(f"%%rlm --model {MODELS[request.param]} {options}\nGo")
        assert {call.wire for call in server.calls} <= {request.param}
        return ran

    return run


def test_a_refused_key_is_named_once_and_never_shown(ask, server):
    server.respond = lambda call: Send(status=401, body={"error": {"message": f"Bad key {KEY}"}})
    ran = ask()
    assert "rejected the key" in ran.error and "%rlm key" in ran.error
    assert KEY not in ran.everything
    assert len(server.calls) == 1


def test_a_stalled_stream_is_named_as_the_cause_and_its_cost_is_an_estimate(ask, server):
    server.respond = lambda call: Send("Let me", cut="hang")
    ran = ask("--timeout 0.6")
    assert ran.answer["stop_reason"] == "timeout"
    assert "which is silent" in ran.answer["text"]
    assert ran.answer["usage"]["estimated_calls"] == 1
    footer = ran.bundles(bundles.ANSWER)[-1]["footer"]
    assert "an upper estimate: 1 call reported no usage" in footer
    assert server.calls[0].hung_up.wait(10)


def test_a_wait_to_try_again_is_shown_with_its_cause(ask, server):
    replies = iter([Send(status=429, headers={"retry-after": "0.3"}), cell("FINAL(len(log))")])
    server.respond = lambda call: next(replies)
    ran = ask()
    waited, over = [wait["text"] for wait in ran.bundles(bundles.WAITING)]
    assert waited.startswith("Waiting 1 s to try again (attempt 2 of 4): ") and "429" in waited
    assert (over, ran.answer["value"], ran.answer["usage"]["estimated_calls"]) == ("", 6, 0)


def test_after_a_raised_limit_only_new_calls_are_billed(ask, server):
    serial = count(1)

    def never_the_same(call):
        if call.messages[0][0] != "system":
            return f"reply {next(serial)}"
        turn = len(call.messages) // 2
        calls = f"print(llm_query_batched(['a{turn}', 'b{turn}']))  # {next(serial)}"
        return cell(calls if turn < 9 else "FINAL(len(log))")

    def usage(ran):
        used = ran.answer["usage"]
        return used["model_calls"], used["input_tokens"], used["output_tokens"], used["cost"]

    def billed():
        cost = (server.billed.input * 10 + server.billed.output * 20) / 1e6
        return pytest.approx((len(server.calls), server.billed.input, server.billed.output, cost))

    server.respond = never_the_same
    first = ask("--max-calls 19")
    assert first.answer["stop_reason"] == "max_calls" and usage(first) == billed()

    second = ask("--max-calls 50")
    assert second.answer["status"] == "complete"
    assert tuple(map(sum, zip(usage(first), usage(second), strict=True))) == billed()
    assert [step["source"] for step in second.steps[:6]] == [step["source"] for step in first.steps]
    # Nine turns, two plain calls in eight of them, and the first run's closing call.
    assert len(server.calls) == 9 + 16 + 1

    assert usage(ask("--max-calls 50")) == (0, 0, 0, 0)


def test_a_reply_that_repeats_the_key_is_stored_without_it(nb, server):
    server.respond = lambda call: Send(f"You sent {KEY}", reasoning=KEY)
    nb.ok(f"%rlm model {MODELS['openai']}")
    assert nb.value("llm_query('Hello')") == "You sent [key removed]"
    stored = b"".join(p.read_bytes() for p in Path(f"{nb.folder}-home").rglob("*") if p.is_file())
    assert b"You sent" in stored and KEY.encode() not in stored
