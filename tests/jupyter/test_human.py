import time

import pytest

from driving import wait_until
from ipyrlm.jupyter.interaction.human_model import read_cell

pytestmark = pytest.mark.slow

ASK = "%%rlm --model human\nHow many errors?"
COUNT, FINISH = "n = log.count('ERROR'); n", "FINAL(n)"


def block(code):
    return f"```repl\n{code}\n```"


@pytest.mark.parametrize(
    ("typed", "reply"),
    [
        (["  len(log)"], block("len(log)")),
        (["for x in y:", "    print(x)", ""], block("for x in y:\n    print(x)")),
        (["f(1,", "2)"], block("f(1,\n2)")),
        (["```", "a = 1", "", "b = 2", "```"], "```\na = 1\n\nb = 2\n```"),
        (["```", "a = 1", "", "", ""], "```\na = 1"),
        (["len(log))", "len(log)"], block("len(log)")),
        (["I found two errors", ""], "I found two errors"),
        (["f(1,", "", ""], "f(1,"),
        ([""], ""),
    ],
)
def test_typed_lines_become_a_reply(typed, reply):
    lines = iter(typed)
    assert read_cell(lambda prompt: next(lines)) == reply
    assert list(lines) == []


def test_the_person_is_shown_what_a_model_is_sent(nb, server):
    replies = iter([block(COUNT), block(FINISH)])
    server.respond = lambda call: next(replies)
    nb.ok("%%rlm\nHow many errors?")
    sent = server.calls[-1].messages
    nb.ok("%reset -f\n%rlm reset\n%rlm clear\nlog = rlm_open('app.log')")

    ran = nb.ok(ASK, typed=[COUNT, FINISH])
    first, second = (text for text in ran.notices if "── user ──" in text)
    system, (opening, output) = sent[0][1], (call.news for call in server.calls)
    left = "\n\nLeft after this reply"  # Its figures differ, since a person costs nothing.
    assert first.startswith(f"── system ──\n{system}\n\n── user ──\n{opening}{left}")
    seen = "Messages that you have already seen: 3. Then:"
    assert second.startswith(f"{seen}\n\n── user ──\n{output}{left}")
    assert (ran.answer["value"], len(server.calls)) == (3, 2)


def test_it_is_labelled_free_and_never_replayed(nb):
    nb.ok("%env IPYRLM_PRICE_INPUT=5\n%env IPYRLM_PRICE_OUTPUT=5")
    try:
        nb.ok(ASK, typed=["FINAL(len(log))"], cell_id="q")
        again = nb.ok(ASK, typed=["FINAL(log.count('ERROR'))"], cell_id="q")
    finally:
        nb.ok("%env IPYRLM_PRICE_INPUT=\n%env IPYRLM_PRICE_OUTPUT=")
    assert (again.answer["value"], again.answer["usage"]["cost"]) == (3, 0)
    assert "human (a person, not a model)" in again.everything


def test_thinking_does_not_count_toward_the_deadline(nb):
    request = nb.start("%%rlm --model human --timeout 2\nHow many?", stdin=True)
    wait_until(nb.client.stdin_channel.msg_ready)
    time.sleep(2.2)
    assert nb.finish(request, ["FINAL(len(log))"]).answer["status"] == "complete"


def test_the_person_also_answers_for_plain_calls_and_children(nb):
    code = "FINAL([*llm_query_batched(['Red?', 'Blue?']), sub_RLM('Lines?', log.head(2)).value])"
    ran = nb.ok(ASK, typed=[code, "yes", "not at all", "FINAL(len(context))"])
    assert ran.answer["value"] == ["yes", "not at all", 2]
    assert [p["prompt"] for p in ran.prompts] == ["cell> ", "reply> ", "reply> ", "cell> "]
    assert "── user ──\nBlue?" in ran.notices
    assert "".join(ran.notices).count("── system ──") == 1


@pytest.mark.parametrize("typed", [[], ["llm_query_batched(['a', 'b'])"]])
def test_an_interrupt_at_the_prompt_ends_the_run(nb, typed):
    request = nb.start(ASK, stdin=True)
    for line in typed:
        nb.client.get_stdin_msg(timeout=60)
        nb.client.input(line)
    nb.client.get_stdin_msg(timeout=60)
    nb.manager.interrupt_kernel()
    assert nb.finish(request).answer["stop_reason"] == "interrupted"
    assert nb.ok(ASK, typed=["FINAL(len(log))"]).answer["value"] == 6


def test_with_no_one_to_ask_it_says_so(nb):
    assert "there is no one to ask" in nb.run(ASK).error
