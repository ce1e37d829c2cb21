"""`ipyrlm doctor --call`."""

import pytest

from exchanges import KEY, refusal, stream
from ipyrlm.cli import main
from loopback import Loopback, Send, Usage

FITS = '{"seen": "grey heron"}'


@pytest.fixture
def doctor(monkeypatch, capsys, tmp_path):
    monkeypatch.chdir(tmp_path)

    def run(model, *replies, **settings):
        """Its exit code, its report by topic, what it said on stderr, and the calls."""
        sends = iter(replies)
        with Loopback(lambda call: next(sends, replies[-1])) as server:
            for name, value in {"base_url": server.url, "api_key": KEY, **settings}.items():
                monkeypatch.setenv(f"IPYRLM_{name.upper()}", str(value))
            code = main(["doctor", "--call", "--model", model])
        out, err = capsys.readouterr()
        assert KEY not in out + err
        return code, dict(line.split(maxsplit=1) for line in out.splitlines()), err, server.calls

    return run


@pytest.mark.parametrize(
    ("model", "price", "schema", "caching"),
    [
        ("openai/gpt-6-sol", "$0.000112, by the listed", "followed", "marks accepted"),
        ("anthropic/claude-sonnet-5-6", "$0.000112, by the listed", "followed", "marks accepted"),
        ("deepseek/deepseek-flash", "$0.0000", "only JSON mode", "no marks sent"),
        ("ollama/m", "counted as free", "followed", "no marks sent"),
    ],
)
def test_a_provider_that_works(doctor, model, price, schema, caching):
    code, shown, _, calls = doctor(model, Send(FITS, piece=8, usage=Usage(26, 6)))
    assert (code, len(calls)) == (0, 1)
    assert (shown["streaming"], shown["usage"]) == ("yes, in 3 pieces", "26 tokens in, 6 out")
    assert shown["price"].startswith(price)
    assert shown["schema"].startswith(schema)
    assert shown["caching"].startswith(f"{caching}; cached tokens are reported; a call this small")
    assert "heron" not in str(calls[0].messages)


def test_it_claims_nothing_that_it_did_not_see_and_never_replays(doctor):
    assert doctor("openai/gpt-5", FITS)[1]["schema"] == "followed"
    code, shown, _, _ = doctor("openai/gpt-5", stream({"content": '{"bird": "owl"}'}))
    assert code == 0
    assert shown["streaming"].startswith("not shown")
    assert shown["usage"].startswith("not reported")
    assert shown["price"].startswith("at most $")
    assert shown["schema"].startswith("accepted but not followed")
    assert "no count of cached tokens" in shown["caching"]


def test_it_says_what_was_refused(doctor):
    refusals = [
        refusal(400, f"{name} is not supported")
        for name in ("response_format", "prompt_cache_breakpoint")
    ]
    code, shown, err, _ = doctor("openai/gpt-6-sol", *refusals, FITS)
    assert code == 0
    assert shown["schema"].startswith("refused")
    assert shown["caching"].startswith("no marks")
    assert "prompt_cache_breakpoint is not supported" in err


@pytest.mark.parametrize(
    ("model", "send", "settings", "cause", "calls"),
    [
        ("openai/gpt-5", refusal(401, f"Bad key {KEY}"), {}, "rejected the key", 1),
        ("openai/gpt-5", refusal(429, type="insufficient_quota"), {}, "out of credit", 1),
        ("openai/gpt-5", Send("", reasoning="hm", finish="length"), {}, "on thinking", 1),
        ("openai/gpt-5", FITS, {"max_cost": 0}, "Reached the limit of $0.00", 0),
        ("openai/gpt-5", Send(FITS, usage=Usage(30, 9_000)), {}, "limits cannot hold", 1),
        ("anthropic/claude-opus-5", FITS, {"max_cost": 0.05}, "its first step", 1),
        ("openai/unlisted", FITS, {"max_cost": 1}, "Questions are refused until", 1),
    ],
)
def test_a_failure_has_its_cause_and_exits_1(doctor, model, send, settings, cause, calls):
    code, shown, err, made = doctor(model, send, **settings)
    assert (code, len(made)) == (1, calls)
    assert cause in err + shown.get("problem", "")


def test_it_sends_a_temperature_as_real_calls_do(doctor):
    assert doctor("mistral/mistral-small-latest", FITS)[3][0].json["temperature"] == 0


def test_a_silent_server_is_given_up_on(doctor):
    code, _, err, _ = doctor("openai/gpt-5", Send(delay=600), timeout=0.05)
    assert code == 1
    assert "no whole reply in 0.05 s" in err
