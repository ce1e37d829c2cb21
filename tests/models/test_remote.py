import asyncio
import dataclasses
import json
import logging
import traceback

import pytest
from hypothesis import given
from hypothesis import strategies as st

from exchanges import KEY, SCHEMA, ask, failure, refusal, request, run
from ipyrlm.core.chat import Message, Tokens
from ipyrlm.core.errors import ModelError
from ipyrlm.core.progress import Silent
from ipyrlm.models import open_model
from ipyrlm.models.error_messages import ServerError
from loopback import Loopback, Send, Usage

HOSTED = ["deepseek", "openai", "azure", "openrouter", "anthropic", "gemini", "mistral", "groq"]
WIRES = ["deepseek", "anthropic", "ollama"]


@pytest.mark.parametrize("provider", [*HOSTED, "vllm", "llamacpp", "ollama", "lmstudio"])
def test_streams_text_reasoning_and_usage_past_keep_alives(provider):
    text = "a\u2028b\x85c\r\né🙂 data: [DONE]"
    send = Send(text, reasoning="hm", usage=Usage(100, 7, 60), keep_alives=3, piece=2)
    reply, call = ask(provider, send)
    assert (reply.text, reply.reasoning, reply.finish) == (text, "hm", "stop")
    assert reply.tokens == Tokens(input=100, cached=60, output=7)
    assert call.max_tokens == 50
    header, value = ("api-key", KEY) if provider == "azure" else ("authorization", f"Bearer {KEY}")
    assert call.headers[header] == value


@pytest.mark.parametrize("provider", WIRES)
class TestEveryWire:
    def test_missing_usage_is_unknown(self, provider):
        assert ask(provider, Send(report_usage=False))[0].tokens is None

    def test_a_reply_at_the_limit_says_so(self, provider):
        assert ask(provider, "x" * 999)[0].finish == "length"

    def test_a_lone_surrogate_is_sent_as_valid_text(self, provider):
        assert ask(provider, asked=request("a\udcffb"))[1].prompt == "a?b"

    @pytest.mark.parametrize("send", [Send(cut="drop"), Send(cut="end"), Send(events=['{"a'])])
    def test_a_stream_with_no_terminator_failed_at_an_unknown_cost(self, provider, send):
        error = failure(provider, dataclasses.replace(send, report_usage=False))
        assert (error.fault, error.retryable, error.tokens) == ("cut", True, None)

    def test_an_error_inside_a_200_may_have_been_billed(self, provider):
        error = failure(provider, Send(error={"type": "overloaded_error"}, report_usage=False))
        assert (error.fault, error.retryable, error.tokens) == ("busy", True, None)

    def test_a_web_page_is_not_a_reply(self, provider):
        assert "base URL" in str(failure(provider, Send(body="<html>Sign in</html>")))

    def test_connections_are_reused(self, provider):
        async def scenario(model, server):
            await model.prepare(Silent())
            for _ in range(3):
                await asyncio.gather(*(model.complete(request(), len) for _ in range(4)))
            return server

        assert run(provider, "ok", scenario).connections <= 4

    def test_cancelling_hangs_up_and_leaves_the_model_usable(self, provider):
        async def scenario(model, server):
            task = asyncio.create_task(model.complete(request("wait"), lambda _: task.cancel()))
            with pytest.raises(asyncio.CancelledError):
                await task
            assert await asyncio.to_thread(server.calls[0].hung_up.wait, 30)
            return await model.complete(request(), len)

        reply = run(provider, lambda c: Send(cut="hang" if c.prompt == "wait" else None), scenario)
        assert reply.text == "ok"


@pytest.mark.parametrize(
    ("send", "fault", "retryable"),
    [
        (refusal(400), "invalid", False),
        (refusal(422), "invalid", False),
        (refusal(401), "key", False),
        (refusal(403), "key", False),
        (refusal(402, "Insufficient Balance"), "credit", False),
        (refusal(402, headers={"retry-after": "1"}), "busy", True),
        (refusal(429), "busy", True),
        (refusal(429, headers={"x-should-retry": "false"}), "busy", False),
        (refusal(429, type="insufficient_quota"), "credit", False),
        (refusal(429, details={"error_code": "enforced_spend_limit_reached"}), "credit", False),
        (refusal(400, "Model Not Exist"), "unknown_model", False),
        (refusal(404, code="DeploymentNotFound"), "unknown_model", False),
        (refusal(404, "model: m", type="not_found_error"), "unknown_model", False),
        (Send(status=404, body={"error": "model 'm' not found"}), "unknown_model", False),
        (Send(status=404, body="404 page not found"), "unreachable", False),
        (refusal(400, type="exceed_context_size_error"), "overflow", False),
        (Send(status=400, body={"message": "maximum context length is 9"}), "overflow", False),
        (refusal(413), "overflow", False),
        (refusal(400, code="content_filter"), "refused", False),
        (refusal(403, "Your input was flagged"), "refused", False),
        (refusal(503), "busy", True),
        (refusal(529, type="overloaded_error"), "busy", True),
    ],
)
def test_a_request_turned_away_is_classified_and_unbilled(send, fault, retryable):
    error = failure("openai", send)
    assert (error.fault, error.retryable, error.tokens) == (fault, retryable, Tokens())


@pytest.mark.parametrize("status", [408, 500, 502, 504])
def test_a_crash_or_timeout_may_have_been_billed(status):
    error = failure("openai", Send(status=status, body="<html>\nBad gateway"))
    assert (error.retryable, error.tokens) == (True, None)


def test_an_error_as_the_whole_body_of_a_200():
    assert failure("openrouter", refusal(200, code=402)).fault == "credit"


@pytest.mark.parametrize("reason", ["insufficient_system_resource", "aborted", "error"])
def test_an_interrupted_generation_fails_with_its_usage(reason):
    error = failure("deepseek", Send(finish=reason, usage=Usage(9, 2)))
    assert (error.fault, error.tokens) == ("cut", Tokens(input=9, output=2))


@pytest.mark.parametrize(
    ("headers", "seconds"),
    [
        ({"retry-after": "3", "retry-after-ms": "250"}, 0.25),
        ({"retry-after": "3"}, 3),
        ({"retry-after": "Wed, 21 Oct 2015 07:28:00 GMT"}, 0),
        ({"retry-after": "nan"}, None),
        ({}, None),
    ],
)
def test_retry_after(headers, seconds):
    assert failure("openai", refusal(429, headers=headers)).retry_after == seconds


JSON = st.recursive(
    st.none() | st.integers() | st.text(),
    lambda inner: (
        st.lists(inner)
        | st.dictionaries(st.sampled_from(["error", "message", "code", "type", "choices"]), inner)
    ),
    max_leaves=6,
)


@given(JSON.map(json.dumps) | st.text())
def test_any_error_body_after_some_output_is_read_as_a_failure_of_unknown_cost(body):
    error = ServerError.parse(200, body, {})
    assert 400 <= error.status < 600
    assert not error.unbilled(began=True)


@pytest.mark.parametrize("echo", [KEY, f"'{KEY[:14]}...'", f"sk-t****{KEY[-4:]}"])
def test_an_echoed_key_is_never_shown(echo, caplog):
    caplog.set_level(logging.DEBUG)
    error = failure("openai", refusal(401, f"Bad key {echo}"))
    shown = "".join(traceback.format_exception(error)) + caplog.text
    assert "Bad key [key]" in shown
    assert echo not in shown


def test_a_custom_url_with_no_key_gets_no_header_and_explains_a_401():
    assert "authorization" not in ask("deepseek", key=None)[1].headers
    assert "send_key_to_base_url = true" in str(failure("deepseek", refusal(401), key=None))


def test_a_redirect_is_not_followed():
    with Loopback() as other:
        error = failure("openai", Send(status=307, headers={"location": other.url}))
    assert "redirects" in str(error)
    assert other.connections == 0


def test_a_dead_server_names_its_address_and_how_to_start_it():
    with Loopback() as server:
        model = open_model("ollama/m", base_url=server.url)
    with pytest.raises(ModelError, match=f"{server.url}.*ollama serve") as caught:
        asyncio.run(model.prepare(Silent()))
    assert (caught.value.fault, caught.value.tokens) == ("unreachable", Tokens())


@pytest.mark.parametrize(
    ("provider", "asked", "expected"),
    [
        ("deepseek", request(temperature=0), {"thinking": {"type": "disabled"}, "temperature": 0}),
        ("deepseek", request("JSON", schema=SCHEMA), {"response_format": {"type": "json_object"}}),
        ("deepseek", request(schema=SCHEMA), {"response_format": None}),
        ("openai", request(), {"max_tokens": None, "stream_options": {"include_usage": True}}),
        ("openai", request(thinking="low", temperature=0), {"temperature": None}),
        ("openai", request(grammar="g"), {"grammar": None}),
        (
            "llamacpp",
            request(grammar="g", schema=SCHEMA),
            {"grammar": "g", "response_format": None},
        ),
        ("anthropic", request(temperature=0), {"temperature": None}),
        ("ollama", request(schema=SCHEMA), {"truncate": False, "shift": False, "format": SCHEMA}),
        ("ollama", request(), {"options": {"num_ctx": 16384, "num_predict": 50}, "think": False}),
    ],
)
def test_quirks(provider, asked, expected):
    body = ask(provider, asked=asked)[1].json
    assert {name: body.get(name) for name in expected} == expected


def test_deepseek_usage_and_a_tool_call_in_pieces():
    def call(**function):
        return {"choices": [{"delta": {"tool_calls": [{"index": 0, "function": function}]}}]}

    usage = {"prompt_tokens": 9, "completion_tokens": 2, "prompt_cache_hit_tokens": 5}
    end = {"choices": [{"finish_reason": "tool_calls"}], "usage": usage}
    events = [call(name="run", arguments='{"a"'), call(arguments=": 1}"), end, "[DONE]"]
    reply, _ = ask("deepseek", Send(events=events, cut="hang"))
    assert reply.text == '<tool_call>{"name": "run", "arguments": {"a": 1}}</tool_call>'
    assert reply.tokens == Tokens(input=9, cached=5, output=2)


@pytest.mark.parametrize(
    ("asked", "marked"),
    [
        (request("one-off"), []),
        (request("shared own", shared_chars=6), ["shared"]),
        (request("a", Message("assistant", ""), "b"), ["b"]),
        (request(Message("system", "s"), "shared own", shared_chars=7), ["s", "shared"]),
    ],
)
def test_anthropic_cache_breakpoints(asked, marked):
    body = ask("anthropic", asked=asked)[1].json
    blocks = body.get("system", []) + [b for turn in body["messages"] for b in turn["content"]]
    assert [block["text"] for block in blocks if "cache_control" in block] == marked
    assert all(block["text"].strip() for block in blocks)


def test_self_hosted_servers_are_asked_about_their_model():
    about = {"general.architecture": "x", "x.context_length": 2048, "general.parameter_count": 10}
    pages = {
        "/props": {"total_slots": 3, "default_generation_settings": {"n_ctx": 999}},
        "/v1/models": {
            "data": [{"id": "m", "max_model_len": 777, "meta": {"n_params": 8 * 10**9}}]
        },
        "/api/v0/models": {
            "data": [{"id": "m", "max_context_length": 9999, "loaded_context_length": 555}]
        },
        "/api/show": {"model_info": about},
    }

    def facts(provider, **options):
        info = run(provider, "ok", lambda model, _: model.prepare(Silent()), pages, **options)
        return info.window, info.small, info.parallel, info.hosted

    assert facts("llamacpp") == (999, False, 3, False)
    assert facts("vllm") == (777, False, None, False)
    assert facts("lmstudio") == (555, False, None, False)
    assert facts("ollama") == (2048, True, None, False)
    assert facts("deepseek", window=5) == (5, False, None, True)


def test_llamacpp_gets_a_new_connection_for_each_request():
    async def scenario(model, server):
        await model.prepare(Silent())
        before = server.connections
        for _ in range(3):
            await model.complete(request(), len)
        return server.connections - before

    assert run("llamacpp", "ok", scenario) == 3
