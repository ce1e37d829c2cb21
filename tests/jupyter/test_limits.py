"""A limit or a failure is never hidden, from the model or from the user."""

import re

import pytest

from driving import by_question, cell, in_turn
from loopback import Send, Usage

THIRTY = "replies = llm_query_batched([f'item {n}' for n in range(30)])"
COUNT = "FINAL(sum(map(bool, replies)))"


def root(*cells, otherwise=lambda call: "ok"):
    """The root writes these cells, and `otherwise` answers its plain calls."""
    turn = in_turn(*map(cell, cells))
    return lambda call: turn(call) if call.messages[0][0] == "system" else otherwise(call)


def told(server):
    return [call.prompt for call in server.calls if call.messages[0][0] == "system"]


def refusing(*prompts):
    return lambda call: Send(status=400) if call.prompt in prompts else "ok"


def test_the_model_is_told_its_limits_and_what_is_left(nb, server):
    server.respond = root(THIRTY, COUNT)
    nb.ok("%%rlm --max-calls 100 --max-cost 0.5 --token-budget 900000 --timeout 77\nGo")
    first, second = told(server)
    assert "24 of 25 turns, 98 of 100 model calls, $0.5000 of $0.5000, 900,000 of 900,000" in first
    assert "77 s" in first
    assert "23 of 25 turns, 67 of 100 model calls" in second
    sent, again = server.calls[0].messages, server.calls[-1].messages
    assert again[: len(sent)] == sent


def test_what_is_sent_after_a_replay_is_what_would_have_been_sent_without_one(nb, server):
    script = root(THIRTY, "1", COUNT)
    server.respond = lambda call: Send(status=400) if len(call.messages) == 6 else script(call)
    assert nb.run("%%rlm\nGo").error
    failed, server.respond = server.calls[-1], script
    server.calls.clear()
    assert nb.ok("%%rlm\nGo").answer["value"] == 30
    assert server.bodies == [failed.raw]


def test_calls_that_a_limit_refused_are_counted_and_make_the_answer_partial(nb, server):
    def costly(call):
        return Send(usage=Usage(10, 4_000))

    server.respond = root(THIRTY, COUNT, otherwise=costly)
    answer = nb.ok("%%rlm --token-budget 64000\nGo").answer
    failed = 30 - (len(server.calls) - len(told(server)))
    assert 0 < failed < 30
    assert (answer["status"], answer["stop_reason"]) == ("partial", "token_budget")
    counted = f"{failed} of 30 calls failed in step 1."
    assert any(counted in line and "--token-budget" in line for line in answer["unresolved"])
    assert f"{counted} The limit token_budget was reached." in str(server.calls[-1].messages)


@pytest.mark.parametrize(
    "calling",
    [
        THIRTY,
        "replies = []\nfor n in range(30):\n    try:\n"
        "        replies.append(llm_query(f'item {n}'))\n    except Exception:\n        pass",
    ],
)
def test_failures_make_the_answer_partial_however_they_were_ignored(nb, server, calling):
    server.respond = root(calling, COUNT, otherwise=refusing("item 3", "item 4"))
    answer = nb.ok("%%rlm\nGo").answer
    assert (answer["value"], answer["status"]) == (28, "partial")
    assert answer["stop_reason"] == "failed_calls"
    assert answer["unresolved"][0].startswith("2 of 30 calls failed in step 1. ")
    assert "2 of 30 calls failed in step 1." in told(server)[1]


def test_an_item_that_never_left_the_cell_counts_too(nb, server):
    server.respond = root("FINAL(len(sub_RLM_batched('Go on', ['short', 'x' * 300_000])))")
    answer = nb.ok("%%rlm --depth 0\nGo").answer
    assert answer["status"] == "partial" and "1 call failed in step 1" in answer["unresolved"][0]


def test_failures_that_were_made_up_for_leave_the_answer_complete(nb, server):
    refused = ["item 3"]

    def once(call):
        return Send(status=400) if call.prompt in refused and not refused.clear() else "ok"

    server.respond = root(THIRTY, "replies[3] = llm_query('item 3')", COUNT, otherwise=once)
    answer = nb.ok("%%rlm\nGo").answer
    assert (answer["value"], answer["status"], answer["unresolved"]) == (30, "complete", [])

    settle = "FINAL(30, settled={'step 1': claim('Item 3 is an error.', log.lines(2, 2))})"
    server.respond = root(THIRTY, settle, otherwise=refusing("item 3"))
    answer = nb.ok("%%rlm --fresh\nGo").answer
    assert (answer["status"], answer["unresolved"]) == ("complete", [])
    assert answer["claims"][0]["statement"] == (
        "Item 3 is an error. [Settles that 1 of 30 calls failed in step 1.]"
    )

    server.respond = root("llm_query('item 3')", "FINAL(len(log))", otherwise=refusing("item 3"))
    assert nb.ok("%%rlm --fresh\nGo").answer["status"] == "complete"


def test_the_users_own_batch_says_how_many_failed(nb, server):
    server.respond = refusing("item 3")
    assert nb.ok(THIRTY).notices[0].startswith("1 of 30 calls failed. ")


@pytest.mark.parametrize(
    ("options", "batch", "needs"),
    [
        ("", "llm_query_batched(map(str, range(6000)))", "6,000 model calls"),
        ("", "sub_RLM_batched('Why?', list(map(str, range(600))))", "600 model calls"),
        ("--depth 0", "sub_RLM_batched('Why?', list(map(str, range(600))))", "600 model calls"),
        (
            "--token-budget 90000",
            "llm_query_batched(str(n) * 50_000 for n in range(10))",
            "100,010 tokens",
        ),
    ],
)
def test_a_batch_that_cannot_fit_is_refused_whole_and_the_run_goes_on(
    nb, server, options, batch, needs
):
    server.respond = root(batch, "FINAL(len(log))")
    ran = nb.ok(f"%%rlm {options}\nGo")
    assert (ran.answer["status"], len(server.calls)) == ("complete", 2)
    assert f"needs at least {needs}" in told(server)[1]
    assert "Raise it" not in told(server)[1]
    assert "497 of 500 model calls" in told(server)[1]
    assert re.search(r"more than is left \([\d,]+ of the limit of [\d,]+ ", ran.everything)


@pytest.mark.parametrize(
    "call", ["llm_query_batched(batch)", "sub_RLM_batched(batch, 'x')"], ids=["calls", "children"]
)
@pytest.mark.parametrize("handler", ["raise", "continue"])
def test_a_refused_batch_among_others_makes_the_answer_partial(nb, server, call, handler):
    loop = (
        "replies = []\nfor batch in ['a', 'b'], list(map(str, range(600))):\n"
        f"    try:\n        replies += {call}\n    except Exception:\n        {handler}"
    )
    server.respond = root(loop, COUNT)
    answer = nb.ok("%%rlm --depth 0\nGo").answer
    assert (answer["value"], answer["status"], answer["stop_reason"]) == (2, "partial", "max_calls")
    assert answer["unresolved"][0].startswith("600 of 602 calls failed in step 1.")


def test_an_error_after_a_batch_that_failed_does_not_excuse_it(nb, server):
    server.respond = root(
        f"{THIRTY}\nreplies[0].strip()", COUNT, otherwise=lambda call: Send(status=400)
    )
    assert nb.ok("%%rlm\nGo").answer["status"] == "partial"
    assert "30 of 30 calls failed in step 1." in told(server)[1]


def test_a_prompt_whose_reply_was_cut_off_gets_a_new_one_and_both_are_replayed(nb, server):
    replies = [Send("o", finish="length"), "ok"]
    once = "replies = llm_query_batched(['item'])"
    server.respond = root(once, f"{once} ", COUNT, otherwise=lambda call: replies.pop(0))
    for _ in ("paid for", "replayed"):
        answer = nb.ok("%%rlm\nGo").answer
        assert (answer["value"], answer["status"], len(server.calls)) == (1, "complete", 5)


CHILDREN = "replies = sub_RLM_batched('Count', [str(n) for n in range(6)])"


def test_children_that_a_limit_stopped_are_counted(nb, server):
    server.respond = by_question(
        Go=[cell(CHILDREN), cell(COUNT)], Count=[cell(f"print({n})") for n in range(9)]
    )
    nb.ok("%rlm config max_turns 3")
    answer = nb.ok("%%rlm\nGo").answer
    nb.ok("%rlm config max_turns 25")
    assert answer["unresolved"][0].startswith("A limit stopped 6 of 6 children. Ran out of turns")
    assert "6 of 6 children left something open: 0.1 (max_turns)" in server.calls[-1].prompt

    server.respond = lambda call: "Hello."
    assert nb.ok(CHILDREN.replace("Count", "Chat")).notices[0].startswith("6 of 6 calls failed. ")


def test_children_whose_first_requests_cannot_fit_are_refused_unless_they_have_run(nb, server):
    server.respond = by_question(Go=[cell(CHILDREN), cell(COUNT)], Count=[cell("FINAL(len(ctx))")])
    nb.ok("%%rlm\nGo")
    server.calls.clear()
    assert nb.ok("%%rlm --max-calls 5 --max-cost 0\nGo").answer["value"] == 6
    assert server.calls == []

    many = CHILDREN.replace("6", "200")
    server.respond = by_question(Go=[cell(many), cell("FINAL(len(log))")])
    nb.ok("%%rlm --fresh --token-budget 90000\nGo")
    assert re.search(r"needs at least [\d,]+ tokens", server.calls[1].prompt)


def test_a_batch_that_was_paid_for_is_never_refused(nb, server):
    server.respond = root(THIRTY, COUNT)
    nb.ok("%%rlm\nGo")
    server.calls.clear()
    assert nb.ok("%%rlm --max-calls 5 --max-cost 0\nGo").answer["value"] == 30
    assert server.calls == []


def test_raising_a_limit_pays_only_for_what_is_new_even_after_a_refused_batch(nb, server):
    steps = [f"print({n})" for n in range(14)]
    server.respond = root("llm_query_batched(map(str, range(99)))", *steps, "FINAL(len(log))")
    first = nb.ok("%%rlm --max-calls 12\nGo").answer
    assert first["stop_reason"] == "max_calls" and "run the same cell again" in first["text"]
    assert sum("Finish soon" in said for said in told(server)) == 1

    server.calls.clear()
    assert nb.ok("%%rlm --max-calls 12\nGo").answer["text"] == first["text"]
    assert server.calls == []

    assert nb.ok("%%rlm --max-calls 40\nGo").answer["status"] == "complete"
    assert len(server.calls) == 16 - 11
    assert "Your limits have been raised." in told(server)[0]
    assert "27 of 40 model calls" in told(server)[0]


def test_an_answer_given_up_under_a_limit_is_reopened_once_that_is_raised(nb, server):
    server.respond = root("FINAL(len(log) - 1, status='partial')", "FINAL(len(log))")
    for options, value, calls in [("", 5, 1), ("", 5, 1), ("--max-cost 2", 6, 2)]:
        assert nb.ok(f"%%rlm {options}\nGo").answer["value"] == value
        assert len(server.calls) == calls


def test_a_blocked_child_shows_why(nb, server):
    server.respond = by_question(Go=[cell("FINAL(sub_RLM('Chat').status)")], Chat=["Hello."])
    panel = [html for html in nb.ok("%%rlm\nGo").bundles("text/html") if "rlm-tree" in html][-1]
    assert re.search(r"<b>Answer</b> \[blocked\] The model replied 3 times", panel)


def test_a_figure_summed_from_children_keeps_their_citations(nb, server):
    halves = "[log.lines(1, 3), log.lines(4, 6)]"
    server.respond = by_question(
        Go=[cell(f"FINAL(sum(a.value for a in sub_RLM_batched('Count', {halves})))")],
        Count=[cell("hits = ctx.grep('ERROR')\nFINAL(len(hits), claims=claim('Errors.', hits))")],
    )
    answer = nb.ok("%%rlm\nGo").answer
    cited = [(e["start_line"], e["end_line"]) for c in answer["claims"] for e in c["evidence"]]
    assert (answer["value"], cited) == (3, [(2, 2), (4, 5)])


@pytest.mark.parametrize("name", ["0.1", "Did it recover?"])
def test_a_parent_settles_what_a_child_left_open_by_name(nb, server, name):
    def settling(name):
        evidence = "claim('It reconnected.', log.grep('reconnected'))"
        return cell(f"FINAL('It did.', settled={{{name!r}: {evidence}}})")

    server.respond = by_question(
        Go=[cell("a = sub_RLM('Look', log.head(4))"), settling("0.7"), settling(name)],
        Look=[cell("FINAL(len(ctx), status='partial', unresolved=['Did it recover?'])")],
    )
    answer = nb.ok("%%rlm\nGo").answer
    assert 'settled={"0.1": claim(statement, evidence)}' in told(server)[2]
    assert "Nothing named '0.7' is open" in told(server)[3]
    assert (answer["status"], answer["unresolved"]) == ("complete", [])
    assert answer["claims"][0]["statement"] == (
        "It reconnected. [Settles what child 0.1 left open (Did it recover?).]"
    )
    assert answer["claims"][0]["evidence"][0]["start_line"] == 6
