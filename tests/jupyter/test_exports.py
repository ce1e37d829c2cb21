"""Steps that run again without their question: a child's, and those of a deleted question."""

import json
import re

import nbformat
import pytest

import driving
from driving import by_question, cell, in_turn
from ipyrlm.agent.recursion.setup_cell import opening
from ipyrlm.core.settings import Settings

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def new_kernel(tmp_path_factory, shared_kernel):
    """It has no model, and is never asked a question."""
    folder, home = tmp_path_factory.mktemp("later"), f"{shared_kernel.folder}-home"
    with driving.kernel(folder, IPYRLM_HOME=home, IPYRLM_MODEL="human") as driver:
        yield driver


@pytest.fixture
def later(new_kernel):
    new_kernel.ok("%reset -f\n__import__('ipyrlm.repl.functions').repl.functions.provide({})")
    return new_kernel


def run_child(nb, later):
    name = re.search(r"child-\S+ipynb", nb.ok("%rlm tree 0.1").everything)[0]
    cells = nbformat.read(nb.folder / name, as_version=4).cells
    return [later.ok(each.source) for each in cells if each.cell_type == "code"]


def run_step(kernel, step):
    """As JupyterLab does, with the cell's metadata."""
    content = {"code": step["source"], "silent": False}
    metadata = step["cell"]["metadata"] | {"cellId": step["cell"]["id"]}
    message = kernel.client.session.msg("execute_request", content, metadata=metadata)
    kernel.client.shell_channel.send(message)
    return kernel.finish(message["header"]["msg_id"])


def test_a_childs_notebook_has_its_runs_model_and_its_own_card(nb, later, server):
    server.respond = by_question(
        Go=[cell("FINAL(sub_RLM('Count', log.grep('ERROR')).value)")],
        Count=[cell("FINAL(sub_RLM('Sum up', f'{len(context)} errors').text)")],
    )
    answer = nb.ok("%%rlm --model deepseek/deepseek-v4-pro\nGo").answer
    server.calls.clear()
    opening, step = run_child(nb, later)
    assert "3 errors" in answer["text"]
    assert (step.stdout.strip(), server.calls) == (answer["text"], [])
    (card,) = opening.bundles("text/html")
    assert "part of app.log" in card


@pytest.mark.parametrize("data", ["'é\\r\\n' * 50_000", "list(range(150_000))"])
def test_a_childs_notebook_has_a_large_context_whole(nb, later, server, data):
    server.respond = by_question(
        Go=[cell(f"FINAL(sub_RLM('Count', {data}).value)")], Count=[cell("FINAL(len(context))")]
    )
    nb.ok("%%rlm\nGo")
    assert run_child(nb, later)[-1].stdout == "150000\n"
    assert later.value(f"context == {data}")


def test_an_address_with_a_password_is_not_written_into_a_notebook():
    assert "a.test" in opening(Settings(base_url="https://a.test/v1"), "", ())
    assert opening(Settings(base_url="https://me:secret@a.test/v1"), "", ()) == "pass"


def test_what_sub_calls_saw_includes_the_childrens_cards(nb, server):
    server.respond = by_question(
        Go=[cell("FINAL(sub_RLM('Count', log).value)")], Count=[cell("FINAL(len(context))")]
    )
    ran = nb.ok("%%rlm\nGo")
    assert f"Its sub-calls saw {nb.value('len(repr(log))'):,} more" in ran.everything


def test_the_steps_of_a_deleted_question_get_its_context(nb, later, server):
    server.respond = in_turn(cell("notes = 'other'"), cell("FINAL([context, list(contexts)])"))
    nb.ok("notes = 'some words'")
    asked = nb.ok("%%rlm @notes What?", cell_id="deleted")
    later.ok("log = rlm_open('app.log')")
    assert "no variable `notes`" in run_step(later, asked.steps[1]).notices[0]
    later.ok("notes = 'some words'")
    _, last = (run_step(later, step) for step in asked.steps)
    assert json.loads(last.stdout) == ["some words", ["notes"]]


def test_with_no_metadata_the_context_is_what_a_question_would_get_and_that_is_said(later):
    assert later.ok("log = rlm_open('app.log')").notices == []
    assert later.ok("def own(ctx): return ctx").notices == []
    ran = later.ok("print(len(context))")
    assert ran.stdout == "6\n"
    assert ran.notices[0].startswith("The context is `log`.")
    later.ok("two = log.head(2)\n%rlm context two log")
    assert later.value("[len(ctx), list(contexts)]") == [2, ["two", "log"]]
    assert "no variable `three`" in later.run("%rlm context three").error
