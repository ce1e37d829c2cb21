import pytest

from driving import cell, in_turn
from in_process import ask
from loopback import Loopback

DONE = cell("FINAL(len('seven..'))")


def run(*replies, **options):
    with Loopback(in_turn(*replies)) as server:
        return ask(server, off=(), **options), [call.prompt for call in server.calls]


def test_a_third_sighting_is_not_run_and_insisting_blocks():
    answer, prompts = run(
        cell("print(1)"), cell("print( 1 )  # again"), cell("x = 2"), cell("print(1)")
    )
    assert "third time" in prompts[4]
    assert (answer.status, answer.stop_reason) == ("blocked", "repeating")
    assert answer.usage.tool_calls == 3


def test_a_cell_from_over_twenty_turns_ago_is_forgotten():
    filler = [cell(f"x = {n}") for n in range(19)]
    answer, _ = run(cell("print(1)"), cell("print(1)"), *filler, cell("print(1)"), DONE)
    assert answer.usage.tool_calls == 23


@pytest.mark.parametrize(
    ("code", "kind"),
    [
        ("raise PermissionError('no')", "permission"),
        ("{}['x']", "not found"),
        ("raise ValueError('Parser Error: near x')", "syntax"),
        ("len(1, 2)", "wrong name or signature"),
        ("missing", "wrong name or signature"),
        ("raise ValueError('HTTP 429')", "rate limit"),
        ("raise TimeoutError", "timeout"),
        ("import no_such_package", "missing package"),
        ("raise ImportError('Missing optional dependency tabulate')", "missing package"),
        ("from json import no_such_name", "wrong name or signature"),
        ("from ipyrlm import LimitReached\nraise LimitReached('Reached 429 calls')", "budget"),
        ("{}['Timeout 429']", "not found"),
        ("rate_limit", "wrong name or signature"),
        ("raise ValueError('Binder Error: WHERE text = timed out')", "wrong name or signature"),
    ],
)
def test_an_error_is_classified(code, kind):
    _, prompts = run(cell(code), DONE)
    assert f"kind '{kind}', try 1 of 3" in prompts[1]


def test_an_error_gets_three_tries():
    answer, prompts = run(*(cell(f"missing + {n}") for n in range(9)))
    assert "Do not try this again" in prompts[3]
    assert (answer.status, len(prompts)) == ("blocked", 4)


def test_an_answer_typed_after_a_failure_goes_back_once():
    answer, prompts = run(cell("1 / 0"), cell("FINAL('Probably 3.')"))
    assert "your last cell failed" in prompts[2]
    assert (answer.value, len(prompts)) == ("Probably 3.", 3)


def test_but_not_after_a_refusal():
    refusal = "from ipyrlm.core.errors import Refused\nraise Refused('The user declined that.')"
    assert len(run(cell(refusal), cell("FINAL('It was declined.')"))[1]) == 2


def test_reminders_have_caps():
    _, prompts = run(*(cell(f"print({n})") for n in range(39)), DONE, max_turns=40)
    assert sum("exploring" in prompt for prompt in prompts) == 2
    assert sum("Finish soon" in prompt for prompt in prompts) == 1


def test_each_piece_can_be_switched_off():
    with Loopback(in_turn(*[cell("missing")] * 5, DONE)) as server:
        answer = ask(server, off=("repeats", "advice", "reminders"))
    assert answer.usage.tool_calls == 6
    assert not [call for call in server.calls if "try 1 of 3" in call.prompt]


@pytest.mark.parametrize(("level", "side_calls"), [("low", 1), ("medium", 2), ("high", 4)])
def test_thinking_comes_before_acting_and_only_appends(level, side_calls):
    cells = iter([cell("x = 1"), DONE])

    def respond(call):
        if "Before the next cell" in call.prompt:
            return "A thought."
        return "A doubt." if "critic." in call.prompt else next(cells)

    with Loopback(respond) as server:
        answer = ask(server, think_first=level)
    assert answer.usage.model_calls == 2 + side_calls
    last = server.calls[-1].messages
    assert ("assistant", "A thought.") in last
    assert any("A doubt." in text for _, text in last) == (level == "high")
    first = server.calls[2 if level == "high" else 1].messages
    assert last[: len(first)] == first
