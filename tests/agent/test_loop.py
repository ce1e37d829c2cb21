import pytest

from driving import by_question, cell, in_turn
from in_process import ask
from loopback import Loopback, Send

DONE = cell("FINAL(7)")


def run(*replies, **options):
    with Loopback(in_turn(*replies)) as server:
        return ask(server, **options), [call.prompt for call in server.calls]


@pytest.mark.parametrize(
    ("reply", "advice"),
    [
        (Send(text=""), "empty"),
        (Send(text="```repl\nprint(", finish="length"), "cut off"),
        (cell("print("), "SyntaxError"),
        (cell("SUBMIT(answer=1)"), "call FINAL(value)"),
        (cell("FINAL_VAR('x')"), "call FINAL(value)"),
        (cell("answer = {}\nanswer['ready'] = True"), "call FINAL(value)"),
        (cell("FINAL('')"), "is empty"),
        (cell("FINAL(None)"), "is empty"),
        (cell("FINAL(print)"), "is not data"),
        (cell("FINAL('First, I will look at the log.')"), "is a plan"),
        ("FINAL(Let me check the errors)", "is a plan"),
        (cell("FINAL(1)\n1/0"), "no answer was given"),
    ],
)
def test_a_non_answer_gets_advice_and_the_run_goes_on(reply, advice):
    answer, prompts = run(reply, DONE)
    assert advice in prompts[1]
    assert (answer.status, answer.value) == ("complete", 7)


@pytest.mark.parametrize("value", [0, False, [], "Let's Encrypt renewed it twice."])
def test_a_small_answer_is_still_an_answer(value):
    answer, _ = run(cell(f"FINAL({value!r})"))
    assert (answer.status, answer.value) == ("complete", value)


def test_a_plan_given_twice_is_not_complete():
    answer, _ = run(cell("FINAL('I will look at it.')"))
    assert (answer.status, answer.stop_reason) == ("partial", "no_answer")


def test_three_replies_with_no_code_end_the_run():
    answer, prompts = run("Hmm.")
    assert (answer.status, answer.stop_reason, answer.value) == ("blocked", "no_code", None)
    assert len(prompts) == 3


def test_running_out_of_turns_gives_a_partial_answer_that_says_why():
    look = cell("print('3 errors')")
    closing = "<think>Or four?</think>Three errors.\nOpen: their cause"
    answer, _ = run(look, look, closing, max_turns=2)
    assert (answer.status, answer.stop_reason) == ("partial", "max_turns")
    assert answer.text.startswith("Ran out of turns")
    assert answer.text.endswith("\nThree errors.")
    assert answer.unresolved == ["their cause"]


def test_a_model_that_will_not_sum_up_leaves_its_last_output():
    answer, _ = run(cell("print('3 errors')"), max_turns=2)
    assert answer.text.endswith("The last output was:\n3 errors")
    assert answer.unresolved == ["Root"]


@pytest.mark.parametrize("limit", [{"token_budget": 100}, {"max_cost": 0.0001}])
def test_a_budget_too_small_for_one_call_makes_none(limit):
    answer, prompts = run(DONE, **limit)
    assert (answer.status, answer.stop_reason, prompts) == ("partial", *limit, [])


def test_without_confinement_a_child_runs_only_listed_cells_whatever_the_approval():
    script = by_question(Root=[cell("# children Child"), DONE], Child=[cell("import socket"), DONE])
    with Loopback(script) as server:
        ask(server, confined=False, approve="auto")
    assert "did not run" in server.calls[2].prompt


def test_an_answer_ends_with_what_its_results_lacked(tmp_path):
    (tmp_path / "app.log").write_text('{"msg": "a"}\n{"msg": "b\n{"msg": "c"}\n')
    code = f"""from ipyrlm import rlm_open
FINAL(rlm_open({str(tmp_path / "app.log")!r}).sql("SELECT count(message) FROM log").item())"""
    answer, _ = run(cell(code))
    assert "About the data: 1 line could not be parsed, such as line 2 of app.log." in answer.text
