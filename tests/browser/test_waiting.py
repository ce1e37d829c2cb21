"""Whenever the kernel waits for the user there is a control on screen, on the step that waits."""

import pytest
from playwright.sync_api import expect

from driving import cell, held_at, in_turn, wait_until
from loopback import Send

pytestmark = pytest.mark.browser

OPEN = "log = rlm_open('app.log')\nruns = []"
ASK = "%%rlm --approve manual\nHow many errors?"
SCRIPT = (cell("runs += [1]\nlen(log)"), cell("FINAL(len(runs))"))


def button(within, name):
    return within.get_by_role("button", name=name, exact=True)


def reply(within, typed):
    within.get_by_label("Your reply").fill(typed)
    within.get_by_label("Your reply").press("Enter")


def wait_for_approval(nb, index):
    expect(nb.cell(index).locator(".ipyrlm-badge")).to_have_text("waiting for your approval")


@pytest.fixture
def waiting(open_notebook, model):
    model.respond = in_turn(*SCRIPT)
    nb = open_notebook(OPEN, ASK, "len(runs)")
    nb.run(0)
    nb.run(1, wait=False)
    wait_for_approval(nb, 2)
    return nb


def test_the_controls_outlast_clearing_and_running_again(each_app, waiting):
    nb = waiting
    nb.command("notebook:clear-all-cell-outputs")
    button(nb.cell(2), "Approve").click()
    wait_for_approval(nb, 3)
    nb.run(1, wait=False)
    button(nb.cell(3), "Approve").click()

    wait_for_approval(nb, 2)
    nb.run_all(wait=False)
    button(nb.cell(2), "Approve the rest").click()
    nb.until("panel.model.cells.get(0).executionCount")
    wait_for_approval(nb, 2)
    button(nb.cell(2), "Approve the rest").click()
    nb.until("[...panel.model.cells].at(-1).executionCount")
    assert nb.outline() == [OPEN, ASK, 1, 2, "answer", "len(runs)"]
    assert nb.cells()[-1].outputs[0].data["text/plain"] == "1"
    expect(nb.page.locator(".rlm-ask")).to_have_count(0)


def test_with_the_step_and_its_question_deleted_the_controls_show_the_code(waiting):
    nb = waiting
    expect(nb.cell(2).locator(".rlm-ask pre")).to_be_hidden()
    for index in (2, 1):
        nb.select(index)
        nb.command("notebook:delete-cell")
        expect(nb.cell(1).locator(".rlm-ask pre")).to_be_visible()
    expect(nb.cell(1).locator(".rlm-ask pre")).to_have_text("runs += [1]\nlen(log)")
    button(nb.cell(1), "Stop the run").click()
    nb.wait_for_kernel()
    nb.run(1)
    assert nb.cells()[1].outputs[0].data["text/plain"] == "0"


def test_a_step_that_waits_out_of_view_says_so_and_scrolls_nothing(open_notebook, model):
    model.respond, go = held_at(1, *SCRIPT)
    nb = open_notebook(OPEN, ASK, *(f"x = {n}\n" * 3 for n in range(40)))
    nb.run(0)
    nb.run(1, wait=False)
    expect(button(nb.cell(1), "Stop")).to_be_visible()
    nb.js("panel.content.scrollToItem(30, 'center')")
    nb.cell(30).locator(".cm-content").click()
    editor = nb.page.locator(".cm-focused")
    before = editor.bounding_box()["y"]
    go.set()
    reminder = button(nb.page, "Step 1 is waiting for you. Show it")
    expect(reminder).to_be_in_viewport()
    assert editor.bounding_box()["y"] == pytest.approx(before, abs=3)
    reminder.click()
    expect(button(nb.cell(2), "Approve")).to_be_in_viewport()
    expect(reminder).to_be_hidden()


def test_a_step_under_a_folded_heading_can_be_shown(waiting):
    nb = waiting
    nb.js("void panel.model.sharedModel.insertCell(1, {cell_type: 'markdown', source: '# Logs'})")
    nb.cell(1).get_by_role("heading").hover()
    nb.cell(1).locator(".jp-collapseHeadingButton").click()
    button(nb.page, "Step 1 is waiting for you. Show it").click()
    expect(button(nb.cell(3), "Approve")).to_be_in_viewport()


def test_the_cursor_stays_in_an_empty_cell_that_the_user_chose(open_notebook, model):
    model.respond, go = held_at(1, cell("input('Which?')"))
    nb = open_notebook("", "%%rlm --approve auto\nGo")
    nb.run(1, wait=False)
    nb.cell(0).locator(".cm-content").click()
    go.set()
    expect(nb.cell(2).get_by_label("Your reply")).to_be_in_viewport()
    nb.page.keyboard.type("x = 1")
    assert nb.cells()[0].source == "x = 1"


def test_a_second_view_of_the_notebook_has_the_controls_too(waiting):
    nb = waiting
    nb.js("void (window.first = panel)")
    nb.command("docmanager:clone")
    expect(nb.page.locator(".rlm-ask")).to_have_count(2)
    nb.js("window.first.close()")
    expect(nb.page.locator(".rlm-ask")).to_have_count(1)
    button(nb.page, "Approve the rest").click()
    nb.wait_for_outline(OPEN, ASK, 1, 2, "answer", "len(runs)")


def test_a_waiting_step_that_is_run_by_hand_and_then_approved_runs_once(waiting):
    nb = waiting
    nb.cell(2).locator(".jp-InputPrompt").click()
    nb.page.keyboard.press("Shift+Enter")
    button(nb.page, "Approve the rest").click()
    nb.wait_for_outline(OPEN, ASK, 1, 2, "answer", "len(runs)")
    nb.run(5)
    step, last = nb.cells()[2], nb.cells()[5]
    assert [output.get("text") or output.data["text/plain"] for output in step.outputs] == ["6"]
    assert (step.execution_count, last.outputs[0].data["text/plain"]) == (3, "1")


def test_typed_words_decide_or_are_asked_for_again(open_notebook, model, jupyter):
    (path := jupyter.root / "word.txt").write_text("one\n")
    edit = "edit_file('word.txt', 'one', input('Which word?'))"
    model.respond = in_turn(cell("len(log)"), cell(edit), cell("FINAL('ok')"))
    nb = open_notebook(OPEN, "%%rlm --approve manual --allow edit\nGo")
    nb.run_all(wait=False)
    reply(nb.cell(2), "sure")
    expect(nb.cell(2)).to_contain_text("“sure” was not understood")
    nb.page.keyboard.type("No, it is too slow\n")
    reply(nb.cell(3), "approve")
    assert "The user says: No, it is too slow" in model.calls[1].prompt
    expect(nb.cell(3).locator(".rlm-ask")).to_contain_text("Which word?")
    reply(nb.cell(3), "two")
    expect(nb.cell(3).locator(".rlm-ask")).to_contain_text("Edit word.txt?")
    reply(nb.cell(3), "YES")
    wait_for_approval(nb, 4)
    assert path.read_text() == "two\n"


def test_a_restart_leaves_no_controls_and_no_panel_that_looks_alive(waiting):
    nb = waiting
    nb.save()
    nb.js("panel.sessionContext.restartKernel()")
    for _ in ("at once", "and from a file that was saved in mid-run"):
        expect(nb.cell(1)).to_contain_text("The kernel stopped before this run ended.")
        expect(nb.page.locator(".rlm-ask, .rlm-head .rlm-dot")).to_have_count(0)
        nb.reload()


def test_without_the_extension_the_panel_asks_and_notices_a_restart(open_notebook, model):
    model.respond = in_turn(SCRIPT[0], Send(delay=600))
    nb = open_notebook(OPEN, ASK, extension=False)
    nb.run_all(wait=False)
    reply(nb.cell(1), "yes")
    wait_until(lambda: len(model.calls) == 2)
    nb.js("panel.sessionContext.restartKernel()")
    expect(nb.cell(1).get_by_role("status")).to_have_text("No contact with the kernel")
    expect(nb.cell(1).locator(".rlm button")).to_have_count(0)
