import asyncio

import pytest

from ipyrlm.core.chat import Message, Request, Tokens
from ipyrlm.core.errors import ModelError
from ipyrlm.core.progress import Silent
from ipyrlm.models import open_model

SCRIPT = """
def echo(messages): return messages[-1].content
async def later(messages): return "later"
def broken(messages): return next(iter(()))
def silent(messages): pass
echo.small = True
"""


@pytest.fixture
def script(tmp_path):
    (tmp_path / "script.py").write_text(SCRIPT)
    return lambda function: open_model(f"scripted/{tmp_path}/script.py:{function}")


def ask(model, text="hi"):
    request = Request(messages=(Message("user", text),), max_output_tokens=5)
    return asyncio.run(model.complete(request, len))


def test_is_labelled_and_may_be_small_or_async(script):
    info = asyncio.run(script("echo").prepare(Silent()))
    assert (info.scripted, info.small, info.window) == (True, True, 128_000)
    assert ask(script("later")).text == "later"


def test_counts_a_shared_prefix_as_cached_and_keeps_to_the_output_limit(script):
    model = script("echo")
    assert ask(model, "a" * 40 + "b" * 40).tokens == Tokens(input=20, output=5)
    reply = ask(model, "a" * 40 + "c" * 40)
    assert (reply.tokens.cached, reply.finish, reply.text) == (10, "length", "a" * 20)


@pytest.mark.parametrize(
    ("function", "cause"),
    [("broken", "StopIteration"), ("silent", "NoneType"), ("absent", "no function absent")],
)
def test_a_faulty_script_is_named(script, function, cause):
    with pytest.raises(ModelError, match=cause):
        ask(script(function))
