"""What each provider really sends, in its own words and shapes."""

import asyncio
import json

import pytest

from exchanges import SCHEMA, ask, failure, metered, refusal, request, run, stream
from ipyrlm.budget.ledger import Account
from ipyrlm.budget.meter import CountedPrefix, Meter
from ipyrlm.core.chat import Message, Tokens
from ipyrlm.core.errors import ModelError
from loopback import Send

CLAUDE_MUST_THINK = (
    '"thinking.type.disabled" is not supported for this model. Use "thinking.type.adaptive" and '
    '"output_config.effort" to control thinking behavior.'
)
GPT_MUST_THINK = (
    "Unsupported value: 'reasoning_effort' does not support 'none' with this model. "
    "Supported values are: 'low', 'medium', 'high', and 'xhigh'."
)
LOW = {"reasoning_effort": "low"}
TURNS = (Message("system", "s"), "a", Message("assistant", "b"), "c")


def gemini(message):
    error = {"code": 400, "message": message, "status": "INVALID_ARGUMENT"}
    return Send(status=400, body=[{"error": error}])


UNEXPLAINED = gemini("Request contains an invalid argument.")


def mistral(message, status=400):
    return Send(status=status, body={"object": "error", "message": message, "param": None})


def not_permitted(field):
    detail = {
        "type": "extra_forbidden",
        "loc": ["body", field],
        "msg": "Extra inputs are not permitted",
    }
    return mistral({"detail": [detail]}, 422)


def through_openrouter(message):
    raw = json.dumps({"error": {"type": "invalid_request_error", "message": message}})
    return refusal(400, "Provider returned error", code=400, metadata={"raw": raw})


def refusing(**refusals):
    """A server that refuses each request that has one of these words."""
    return lambda call: next(
        (send for word, send in refusals.items() if f'"{word}"'.encode() in call.raw), "ok"
    )


@pytest.mark.parametrize(
    ("provider", "send", "fault", "said"),
    [
        (
            "openrouter",
            through_openrouter("prompt is too long: 250000 tokens > 200000 maximum"),
            "overflow",
            "250000 tokens",
        ),
        (
            "gemini",
            gemini(
                "The input token count (34000) exceeds the maximum number of tokens allowed "
                "(32768)."
            ),
            "overflow",
            "(34000)",
        ),
        (
            "gemini",
            gemini("API key not valid. Please pass a valid API key."),
            "key",
            "rejected the key",
        ),
        (
            "openai",
            refusal(
                404,
                "This model is only supported in v1/responses and not in v1/chat/completions.",
                type="invalid_request_error",
                param="model",
            ),
            "unknown_model",
            "Use another model",
        ),
        (
            "openai",
            refusal(
                429,
                "Request too large for gpt-5.1 in organization org-x on tokens per min "
                "(TPM): Limit 30000, Requested 34738.",
                code="rate_limit_exceeded",
            ),
            "overflow",
            "Limit 30000",
        ),
        (
            "anthropic",
            refusal(
                400,
                "You have reached your specified API usage limits. You will regain access "
                "on 2026-11-01 at 00:00 UTC.",
                type="invalid_request_error",
            ),
            "credit",
            "spend limit",
        ),
        (
            "anthropic",
            refusal(400, "You have reached your specified workspace API usage limits."),
            "credit",
            "spend limit",
        ),
        (
            "lmstudio",
            Send(
                status=400,
                body={
                    "error": "The number of tokens to keep from the initial prompt is greater than "
                    "the context length."
                },
            ),
            "overflow",
            "too long",
        ),
    ],
)
def test_an_error_that_waiting_cannot_mend_is_named_and_not_retried(provider, send, fault, said):
    error = failure(provider, send)
    assert (error.fault, error.retryable, error.tokens) == (fault, False, Tokens())
    assert said in str(error)


@pytest.mark.parametrize(
    ("provider", "send", "lowest"),
    [
        ("openai", refusal(400, GPT_MUST_THINK, param="reasoning_effort"), LOW),
        ("groq", refusal(400, "`reasoning_effort` must be one of `low`, `medium`, or `high`"), LOW),
        ("gemini", gemini("The model does not support setting thinking_budget to 0."), LOW),
        ("gemini", gemini("Thinking level MINIMAL is not supported for this model."), LOW),
        (
            "openrouter",
            refusal(400, "Reasoning is mandatory for this endpoint and cannot be disabled."),
            {"reasoning": {"effort": "low"}},
        ),
        (
            "anthropic",
            refusal(400, CLAUDE_MUST_THINK),
            {
                "thinking": {"type": "adaptive"},
                "output_config": {
                    "effort": "low",
                    "format": {"type": "json_schema", "schema": SCHEMA},
                },
            },
        ),
    ],
)
def test_a_model_that_must_think_gets_the_lowest_effort_and_keeps_its_schema(
    provider, send, lowest
):
    asked = request(schema=SCHEMA)
    (_, retry, later), _ = metered(provider, refusing(none=send, disabled=send), asked, asked)
    assert retry == later
    assert lowest.items() <= retry.items()
    assert "json_schema" in str(retry)


def test_no_temperature_goes_with_the_lowest_effort():
    server = refusing(none=refusal(400, GPT_MUST_THINK))
    bodies, _ = metered("openai", server, request(temperature=0))
    assert [body.get("temperature") for body in bodies] == [0, None]


@pytest.mark.parametrize(
    ("name", "level", "sent"),
    [
        ("ollama/gpt-oss:20b", "off", ["low"]),
        ("ollama/gpt-oss:20b", "high", ["high"]),
        ("ollama/qwen3", "off", [False]),
        ("ollama/qwen3", "medium", ["medium", True]),
    ],
)
def test_ollama_gets_a_named_level_where_it_takes_one(name, level, sent):
    no = Send(status=400, body={"error": 'think value "medium" is not supported for this model'})
    bodies, _ = metered(name, refusing(medium=no), request(thinking=level))
    assert [body["think"] for body in bodies] == sent


def test_a_schema_that_is_rejected_upstream_is_dropped_and_nothing_else():
    no = through_openrouter("Invalid schema for response_format 'reply': 'reasoning' is required")
    other = request(schema={"type": "array"})
    bodies, _ = metered("openrouter", refusing(object=no), request(schema=SCHEMA), other)
    assert ["response_format" in body for body in bodies] == [True, False, True]
    assert all(body["reasoning"] == {"effort": "none"} for body in bodies)


def test_mistral_behind_another_name_gets_a_cap_that_it_knows_within_one_call():
    server = refusing(
        max_completion_tokens=not_permitted("max_completion_tokens"),
        stream_options=not_permitted("stream_options"),
        reasoning_effort=mistral("reasoning_effort is not enabled for this model"),
    )
    bodies, account = metered("openai", server, max_calls=1)
    assert bodies[-1].keys() == {"model", "stream", "messages", "max_tokens"}
    assert (len(bodies), bodies[-1]["max_tokens"], account.usage.model_calls) == (5, 50, 1)


@pytest.mark.parametrize(
    "said",
    ["max_completion_tokens is too large: 50", "reasoning schema temperature stream_options"],
)
def test_a_server_that_refuses_everything_ends_in_its_error(said):
    caps = []

    def refuse(call):
        caps.append(call.json.get("max_completion_tokens"))
        return refusal(400, said)

    with pytest.raises(ModelError, match=said):
        metered("openai", refuse, request(schema=SCHEMA, temperature=0))
    assert set(caps) == {50}
    assert len(caps) <= 13


@pytest.mark.parametrize(
    ("refused", "kept"),
    [
        (["response_format"], ("none", False)),
        (["none"], ("low", True)),
        (["reasoning_effort"], (None, True)),
        (["none", "response_format"], ("low", False)),
    ],
)
def test_an_unexplained_refusal_costs_only_the_option_at_fault(refused, kept):
    asked = request(schema=SCHEMA)
    bodies, _ = metered("gemini", refusing(**dict.fromkeys(refused, UNEXPLAINED)), asked, asked)
    assert bodies[-2] == bodies[-1]
    assert (bodies[-1].get("reasoning_effort"), "response_format" in bodies[-1]) == kept


def test_nothing_is_remembered_from_a_request_that_never_succeeded():
    async def scenario(model, server):
        meter, account = Meter(model, None, asyncio.Semaphore()), Account.for_lifetime()
        with pytest.raises(ModelError, match="invalid argument"):
            await meter.call(account, request("bad", schema=SCHEMA), CountedPrefix(), len, repr)
        await model.complete(request(schema=SCHEMA), len)
        return server.calls[-1].json

    body = run("gemini", refusing(bad=UNEXPLAINED), scenario)
    assert (body["reasoning_effort"], "response_format" in body) == ("none", True)


@pytest.mark.parametrize(("provider", "sent"), [("mistral", [0]), ("openai", [0, None])])
def test_mistral_wants_top_p_with_a_temperature_of_zero(provider, sent):
    def server(call):
        greedy = call.json.get("temperature") == 0 and call.json.get("top_p") != 1
        return mistral("top_p must be 1 when using greedy sampling.") if greedy else "ok"

    (*bodies, usual), _ = metered(provider, server, request(temperature=0), request())
    assert [body.get("temperature") for body in bodies] == sent
    assert "top_p" not in usual


def test_a_refusal_inside_a_stream_is_free_only_if_nothing_can_have_been_written():
    no = through_openrouter("output_config.format.schema: 'additionalProperties' must be false")
    server = refusing(response_format=Send(keep_alives=1, events=[no.body]))
    name, asked = "openrouter/anthropic/claude-sonnet-4.6", request(schema=SCHEMA)
    assert metered(name, server, asked)[1].usage == metered(name, "ok", asked)[1].usage
    for delta in ({"content": "{"}, {"reasoning": "hm"}):
        assert failure(name, Send(events=[{"choices": [{"delta": delta}]}, no.body])).tokens is None
    filtered = through_openrouter("Output blocked by content_filter")
    assert failure(name, Send(events=[filtered.body])).tokens is None


@pytest.mark.parametrize("in_stream", [False, True])
@pytest.mark.parametrize(
    ("code", "said"),
    [
        ("json_validate_failed", "Generated JSON does not match the expected schema."),
        ("tool_use_failed", "Tool choice is none, but model called a tool"),
    ],
)
def test_groqs_bad_generation_is_charged_and_asked_for_again(monkeypatch, code, said, in_stream):
    monkeypatch.setattr("ipyrlm.budget.meter.FIRST_BACKOFF", 0)
    no = refusal(400, said, type="invalid_request_error", code=code)
    sends = iter([Send(events=[no.body]) if in_stream else no, "ok"])
    (first, second), account = metered("groq", lambda call: next(sends), request(schema=SCHEMA))
    assert first == second
    assert (account.usage.model_calls, account.usage.estimated_calls) == (2, 1)


def test_geminis_finish_reasons_carry_a_detail():
    assert ask("gemini", stream(finish="content_filter: PROHIBITED_CONTENT"))[0].finish == "refused"
    malformed = stream(finish="function_call_filter: MALFORMED_FUNCTION_CALL")
    assert failure("gemini", malformed).retryable


def test_mistrals_content_may_be_a_list():
    thought = {"type": "thinking", "thinking": [{"type": "text", "text": "hm"}]}
    parts = [thought, {"type": "text", "text": "o"}]
    reply, _ = ask("mistral", stream({"content": parts}, {"content": "k"}, finish="model_length"))
    assert (reply.text, reply.reasoning, reply.finish) == ("ok", "hm", "length")


def test_groq_reports_under_its_own_name():
    usage = {"prompt_tokens": 9, "completion_tokens": 2, "total_tokens": 11}
    assert ask("groq", stream(x_groq={"usage": usage}))[0].tokens == Tokens(input=9, output=2)
    assert "over_capacity" in str(failure("groq", stream(x_groq={"error": "over_capacity"})))


def marked(body, mark):
    contents = [message["content"] for message in body["messages"]]
    return [
        b["text"] for blocks in contents if isinstance(blocks, list) for b in blocks if mark in b
    ]


@pytest.mark.parametrize(
    ("name", "mark"),
    [
        ("openrouter/anthropic/claude-sonnet-5.6", "cache_control"),
        ("openrouter/openai/gpt-6-sol", "cache_control"),
        ("openai/gpt-5.6-luna", "prompt_cache_breakpoint"),
    ],
)
def test_cache_marks_on_openais_wire(name, mark):
    bodies, _ = metered(
        name, "ok", request(*TURNS), request("shared own", shared_chars=6), request()
    )
    assert [marked(body, mark) for body in bodies] == [["s", "c"], ["shared"], []]


@pytest.mark.parametrize(
    "name", ["openai/gpt-5.5", "openrouter/google/gemini-3.5-flash", "deepseek"]
)
def test_other_models_get_plain_text(name):
    body = ask(name, asked=request(*TURNS))[1].json
    assert [message["content"] for message in body["messages"]] == ["s", "a", "b", "c"]


def test_refused_cache_marks_are_left_out():
    no = refusal(400, "prompt_cache_breakpoint is not supported on this model")
    bodies, _ = metered("azure/gpt-6-mine", refusing(prompt_cache_breakpoint=no), request(*TURNS))
    assert [marked(body, "prompt_cache_breakpoint") for body in bodies] == [["s", "c"], []]
