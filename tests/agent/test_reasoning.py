import asyncio

import pytest
from hypothesis import given
from hypothesis import strategies as st

from in_process import root_task
from ipyrlm.agent.reasoning import without_reasoning
from ipyrlm.agent.recursion.plain_calls import answer_queries
from ipyrlm.agent.replays import Replays
from ipyrlm.core.chat import Message
from ipyrlm.rpc.protocol import Query
from ipyrlm.store.reply_cache import ReplyCache
from loopback import Loopback

LOG = """10:00 model said:
<think>the user wants a refund, surely</think>refund
10:01 parser choked on a stray</think>token
"""
ASKED = [Message("user", LOG)]


@pytest.mark.parametrize(
    "reasoning",
    [
        "<think>Perhaps no.</think>",
        " \n<think>\n\n</think>\n\n",
        "<thinking>Perhaps no</thinking> ",
        "<reasoning>Perhaps no.</reasoning>\r\n",
        "<think>One.</think>\n<think>Two.</think>\n",
        '<think>A 5" pipe, perhaps </think>\n',
        "<think>It has `</think>` and a </think> in it.\n</think>\n",
        "<think>10:01 parser choked on a stray</think>token, it says.</think>",
        "Perhaps no.\n</think>\n\n",
        "Perhaps no</think>",
        "Perhaps no. </think> ",
        "A <think> tag is in the log.\n</think>\n",
        "```json\n1\n```\n</think>\n",
    ],
)
@pytest.mark.parametrize("value", ["yes", '{"tag": "</think>"}', "It has <think>a</think> in it."])
def test_reasoning_before_the_value_is_dropped(reasoning, value):
    assert without_reasoning(reasoning + value, ASKED) == value


@pytest.mark.parametrize("reply", ["<think>Perhaps no, but", "<think>No.</think>\n", "No.</think>"])
def test_reasoning_alone_leaves_nothing(reply):
    assert without_reasoning(reply, ASKED) == ""


@pytest.mark.parametrize(
    "reply",
    [
        " yes\n",
        "Line 3 has a stray </think> tag.",
        "It ends with </think>",
        "It has an unclosed <think> tag.",
        "It logged <think>hello</think> twice.",
        "The tag `</think>` and the tag '</think>'.",
        '{"line": "a \\"b\\"</think>c"}',
        "It says:\n```\nhello\n</think>\n```\nThat is all.",
        "It says:\n<think>\nhello\n</think>\nThat is all.",
        *LOG.splitlines(),
        LOG,
    ],
)
def test_a_quoted_tag_is_kept(reply):
    assert without_reasoning(reply, ASKED) == reply


def test_a_form_that_the_prompt_asks_for_is_kept():
    reply = "<reasoning>It is red.</reasoning><answer>yes</answer>"
    asked = [Message("user", "Use <reasoning> and <answer>.")]
    assert without_reasoning(f"<think>Hm.</think>{reply}", asked) == reply


@given(st.lists(st.sampled_from(["<think>", "</think>", "<thinking>", "```", '"', "\n", " ", "a"])))
def test_only_a_start_is_ever_dropped_and_nothing_more_is_left_to_drop(pieces):
    value = without_reasoning(reply := "".join(pieces), ())
    assert reply.endswith(value)
    assert without_reasoning(value, ()) == value


def test_a_plain_call_and_its_replay_give_the_value_and_reasoning_alone_is_not_recorded():
    replies = {"a": "<think>[1]?</think>[2]", "b": "<think>Let me see"}

    async def twice(server):
        cache, values = ReplyCache(), []
        for _ in range(2):
            async with root_task(server) as root:
                root.run.replays = Replays(cache, fresh=False)
                query = Query(prompts=list(replies), schema={"type": "array"})
                values.append(await answer_queries(root, query))
        return values

    with Loopback(lambda call: replies[call.prompt[0]]) as server:
        for value, failure in asyncio.run(twice(server)):
            assert (value, failure.kind) == ([2], "model")
    assert sorted(call.prompt[0] for call in server.calls) == ["a", "b", "b"]
