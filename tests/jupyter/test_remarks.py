"""A user reads what happened to a step, and never the advice that its model was given."""

import json
import re

import pytest

from driving import cell, in_turn
from in_process import ask
from ipyrlm.core.call_tree import CallTree
from ipyrlm.jupyter.cells.step_bundle import step_bundle
from ipyrlm.jupyter.render.bundles import STEP
from ipyrlm.jupyter.render.remarks import remark
from paging import words

DONE = cell("FINAL(len('seven..'))")
ADVICE = re.compile("Told to|Do not try|Take another|Failure of kind|Reply with|The user ")


def readable(bundle):
    return " ".join(
        [words(bundle["text/html"]), bundle["text/plain"], bundle[STEP]["cell"]["source"]]
    )


@pytest.mark.parametrize(
    ("replies", "expected"),
    [
        ([cell("missing")], ""),
        (["I think so."], ""),
        ([cell("x = (")], "SyntaxError: '(' was never closed, on line 1: x = ("),
        ([cell("exit()")], "It would exit Python."),
        ([cell("FINAL = 1")], "It would replace `FINAL`."),
        ([cell("x = 1")] * 3, "The model had sent it twice before."),
        ([cell("FINAL('')")], "Its answer was sent back: it is empty."),
        ([cell("FINAL('I will count them.')")], "Its answer was sent back: it is a plan."),
        (
            [cell("missing"), cell("FINAL('Yes.')")],
            "Its answer was sent back: it may rest on a step that failed.",
        ),
        (
            [
                cell(
                    "from ipyrlm.repl.citing import claim as c\nFINAL(1, settled={'0.9': c('So.')})"
                )
            ],
            "Its answer was sent back: it settles a point that is not open.",
        ),
    ],
)
def test_a_note_to_the_model_is_reworded_or_left_out(server, replies, expected):
    server.respond, events, tree = in_turn(*replies, DONE), [], CallTree()
    ask(server, events=events, off=())
    for event in events:
        tree.apply(event)
    step = tree.root.steps[len(replies)]
    assert step.notes
    assert remark(step) == expected
    assert not ADVICE.search(readable(step_bundle(step, "run", None)))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("typed", "expected"),
    [
        (["no"], "You declined it."),
        (["no, keep it"], "You declined it. You said: no, keep it"),
        ([], "It needs approval, and no one could be asked."),
    ],
)
@pytest.mark.parametrize("code", ["write_file('made', 'a')", "open('made', 'w')"])
def test_what_the_user_declines_has_not_failed(nb, server, code, typed, expected):
    server.respond = in_turn(cell(code), DONE)
    ran = nb.ok("%%rlm --allow edit\nGo", cell_id="q", typed=typed)
    step = ran.steps[0]
    assert step["remark"].startswith(expected)
    assert step["declined"] == code.startswith("write_file")
    assert step["outputs"] == []
    assert "rlm-failed" not in json.dumps(step["cell"])
    shown = [m["content"]["data"] for m in ran.messages if "data" in m["content"]]
    *_, last = (data for data in shown if data.get(STEP, {}).get("step") == 1)
    assert expected in readable(last)
    assert not ADVICE.search(readable(last))
    *_, panel = (data["text/html"] for data in shown if ".rlm-meters" in data.get("text/html", ""))
    assert not re.search('class="[^"]*is-(error|blocked)', panel)
    assert re.search("declined|approval", server.calls[1].prompt)
    assert not (nb.folder / "made").exists()


@pytest.mark.slow
def test_a_refusal_that_is_the_models_mistake_is_still_an_error(nb, server):
    server.respond = in_turn(cell("write_file('../outside', 'a')"), DONE)
    step = nb.ok("%%rlm --allow edit\nGo", cell_id="q").steps[0]
    assert not step["declined"]
    assert "outside the granted folders" in step["outputs"][0]["evalue"]


@pytest.mark.slow
def test_an_answer_that_is_sent_back_says_why(nb, server):
    server.respond = in_turn(
        cell("FINAL('Yes.')"),
        cell("task_list(['Count'])\nFINAL(len(log))"),
        cell("task_list({'Count': True})\nFINAL(len(log), claims=[claim('So.', cite(log, 90))])"),
        DONE,
    )
    assert [step["remark"].partition(": ")[2] for step in nb.ok("%%rlm\nGo").steps] == [
        "the model had not looked at the data.",
        "some tasks are open.",
        "some of its references are not valid.",
        "",
    ]
