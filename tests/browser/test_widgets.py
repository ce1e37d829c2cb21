import re
import threading

import nbformat
import pytest
from playwright.sync_api import expect

from driving import by_question, cell, in_turn, wait_until
from loopback import Send

pytestmark = pytest.mark.browser

OPEN = "log = rlm_open('app.log')"
DONE = cell("FINAL(len(log))")
LONG = cell("for n in range(1, 5001): print('row', n)")
FAMILY = {
    "Go": [cell("FINAL(sub_RLM('Count them.', log.grep('ERROR')).value)", "Delegate.")],
    "Count": [cell("n = len(context)\nn", "Measure it."), cell("FINAL(n * 111)")],
}


def panel_of(nb):
    return nb.cell(1).locator(".rlm").first


def prompt_of(nb):
    return nb.page.locator(".rlm-ask")


def button(within, name):
    return within.get_by_role("button", name=name, exact=True)


def wait_for_state(nb, state):
    expect(panel_of(nb).get_by_role("status").first).to_have_text(state)


def test_approve_steer_and_stop_in_mid_run(each_app, open_notebook, model, jupyter):
    def write(name):
        (jupyter.root / name).unlink(missing_ok=True)
        return cell(f"open({name!r}, 'w').close()")

    names = ["declined", "approved", "rest", "unasked"]
    model.respond = in_turn(*map(write, names), cell("while True: pass"))
    nb = open_notebook(OPEN, "%%rlm\nGo", "len(log)")
    nb.run(0)
    nb.run(1, wait=False)
    panel, prompt = panel_of(nb), prompt_of(nb)
    expect(prompt).to_contain_text("Run step 1?")
    panel.get_by_label("Message to the model").press_sequentially("dd, try another", delay=80)
    nb.page.keyboard.press("Enter")
    expect(panel).to_contain_text("next turn: dd, try another")
    for step, name in enumerate(["Decline", "Approve", "Approve the rest"], 1):
        expect(prompt).to_contain_text(f"Run step {step}?")
        button(prompt, name).click()
    wait_until(lambda: len(model.calls) == 5)
    button(panel, "Stop").click()
    wait_for_state(nb, "Stopped")
    assert [name for name in names if (jupyter.root / name).exists()] == names[1:]
    assert "The user says: dd, try another" in model.calls[1].prompt
    expect(panel.get_by_role("button")).to_have_count(0)
    expect(nb.page.locator(".jp-Stdin")).to_have_count(0)


def test_a_step_can_be_approved_after_a_reload(each_app, open_notebook, model):
    model.respond = in_turn(cell("len(log)"), DONE)
    nb = open_notebook(OPEN, "%%rlm --approve manual\nGo")
    nb.run_all(wait=False)
    expect(prompt_of(nb)).to_contain_text("Run step 1?")
    nb.reload()
    expect(nb.cell(2).locator(".ipyrlm-badge")).to_have_text("waiting for your approval")
    button(nb.cell(2), "Approve the rest").click()
    nb.until("panel.model.cells.get(1).executionCount === 2")
    wait_for_state(nb, "Complete")
    panel_of(nb).locator("summary[data-value='0']").click()
    expect(nb.cell(1).locator(".rlm")).to_contain_text(["Step 2"])
    assert nb.js("[1, 2, 3].every(index => panel.model.cells.get(index).trusted)")


def test_a_diff_is_approved_in_mid_cell_and_stop_writes_nothing(open_notebook, model, jupyter):
    (path := jupyter.root / "page.py").write_text("def title():\n    return '<b>one</b>'\n")
    edits = "edit_file('page.py', 'one', 'two')\nedit_file('page.py', 'two', 'three')"
    model.respond = in_turn(cell(edits))
    nb = open_notebook(OPEN, "%%rlm --allow edit\nGo")
    nb.run_all(wait=False)
    prompt = prompt_of(nb)
    expect(prompt).to_contain_text("Edit page.py?")
    expect(prompt.locator("[data-change='+']")).to_have_text("+    return '<b>two</b>'")
    assert "one" in path.read_text()
    button(prompt, "Approve").click()
    expect(prompt.locator("[data-change='+']")).to_contain_text("three")
    button(panel_of(nb), "Stop").click()
    wait_for_state(nb, "Stopped")
    assert "two" in path.read_text()
    expect(nb.page.get_by_text("1 file changed")).to_be_visible()


def test_the_panel_as_an_ordinary_widget(open_notebook, model):
    model.respond = lambda call: Send(delay=600)
    nb = open_notebook(OPEN, nbformat.v4.new_code_cell("%%rlm\nGo", id="vscode-1"))
    nb.run_all(wait=False)
    wait_for_state(nb, "Running")
    expect(nb.cell(1).locator(".jp-RenderedHTML .rlm")).to_have_count(0)
    button(panel_of(nb), "Stop").click()
    wait_for_state(nb, "Stopped")
    assert "widget-view" not in nbformat.writes(nb.save())


def test_a_childs_cells_appear_as_written_and_open_as_a_notebook(open_notebook, model, jupyter):
    gate, script = threading.Event(), by_question(**FAMILY)
    model.respond = lambda call: (len(call.messages) < 3 or gate.wait(60)) and script(call)
    (jupyter.root / "child-0.1.ipynb").unlink(missing_ok=True)
    nb = open_notebook(OPEN, "%%rlm\nGo")
    nb.run_all(wait=False)
    panel = panel_of(nb)
    expect(panel.locator(".rlm-code")).to_have_text("n = len(context)\nn")
    wait_for_state(nb, "Running")
    gate.set()
    wait_for_state(nb, "Complete")
    panel.locator("summary[data-value='0.1']").click()
    button(panel, "Open as a notebook").click()
    nb.until("panel.context?.path === 'child-0.1.ipynb'")
    nb.wait_for_kernel()
    nb.command("notebook:clear-all-cell-outputs")
    nb.run_all()
    assert [each for each in nb.cells() if each.cell_type == "code"][-1].outputs[0].text == "333\n"


@pytest.mark.parametrize(("each_app", "extension"), [("notebook", True), ("lab", False)])
def test_a_handle_is_paged_and_searched_by_keyboard(each_app, open_notebook, model, extension):
    model.respond = in_turn(LONG, DONE)
    nb = open_notebook(OPEN, "%%rlm\nGo", extension=extension)
    nb.run_all()
    pager, keys = nb.page.locator(".rlm", has_text="var_handle ·"), nb.page.keyboard
    rows = pager.locator(".rlm-page code")
    button(pager, "Page and search").press("Enter")
    expect(rows.first).to_have_text("row 1")
    keys.press("PageDown")
    expect(rows.first).to_have_text("row 16")
    keys.press("End")
    expect(rows.last).to_have_text("row 5000")
    keys.press("/")
    keys.type("ROW 4321\n")
    expect(rows).to_have_text(["row 4321"])
    expect(pager.locator(".rlm-number")).to_have_text("4321")
    keys.press("Control+a")
    keys.press("Backspace")
    expect(rows).to_have_count(15)
    assert "row 4321" not in nbformat.writes(nb.save())


def test_the_panel_is_worked_by_keyboard(open_notebook, model):
    model.respond = in_turn(cell("ask_user('Which?', ['This', 'That'])\nlen(log)"), DONE)
    nb = open_notebook(OPEN, "%%rlm --approve manual\nGo")
    nb.run_all(wait=False)
    panel, prompt, keys = panel_of(nb), prompt_of(nb), nb.page.keyboard
    button(prompt, "Approve").focus()
    keys.press("Tab")
    keys.press("Tab")
    expect(button(prompt, "Approve the rest")).to_be_focused()
    keys.press("Space")
    expect(prompt).to_contain_text("Which?")
    prompt.get_by_label("Your reply").press_sequentially("a, b")
    keys.press("Enter")
    wait_for_state(nb, "Complete")
    panel.locator("summary[data-value='0']").press("ArrowRight")
    expect(panel).to_contain_text("Step 2")
    for key in ("ArrowDown", "ArrowDown", "Enter"):
        keys.press(key)
    expect(panel.locator(".rlm-new")).to_contain_text("The user says: a, b")
    keys.press("ArrowDown")
    keys.press("ArrowRight")
    expect(panel.locator(".rlm-repeated")).to_contain_text("Question: Go")
    keys.press("Escape")
    expect(nb.cell(1)).to_be_focused()


def test_views_survive_a_reload_and_read_well_on_a_fresh_kernel(open_notebook, model):
    gate, script = threading.Event(), by_question(**FAMILY)
    model.respond = lambda call: gate.wait(60) and script(call)
    nb = open_notebook(f"{OPEN}\nlog.grep('ERROR')", "%%rlm\nGo")
    nb.run_all(wait=False)
    expect(button(panel_of(nb), "Stop")).to_be_visible()
    assert "widget-view" not in nbformat.writes(nb.save())
    gate.set()
    wait_for_state(nb, "Complete")
    nb.wait_for_kernel()
    nb.save()
    nb.reload()
    expect(nb.cell(0).get_by_label("Search")).to_be_visible()

    nb.reopen_on_a_fresh_kernel()
    panel = panel_of(nb)
    expect(nb.cell(0)).to_contain_text("ERROR api: request failed")
    panel.locator("summary", has_text="Count them.").click()
    panel.locator("summary", has_text="Measure it.").click()
    expect(panel.locator("pre", has_text="Question: Count them.")).to_be_visible()
    expect(nb.page.locator(".rlm button, .rlm input")).to_have_count(0)
    expect(nb.page.get_by_text(re.compile("model not found|Loading widget"))).to_have_count(0)


def test_markup_in_a_log_stays_text(open_notebook, model, jupyter):
    odd = "<script>window.ran=1</script><img src=x onerror=window.ran=1> $x^2$"
    (jupyter.root / "odd.log").write_text(f"2026-03-01 10:00:00 ERROR db: {odd}\n" * 30)
    model.respond = by_question(
        Go=[cell("FINAL(sub_RLM('Read ' + log[0], log).text)", odd)],
        Read=[cell("print(context[0])", odd), cell("FINAL(context[0])")],
    )
    cells = ["log = rlm_open('odd.log')", "%%rlm\nGo", "log.head(20)", "%rlm vars"]
    nb = open_notebook(*cells, extension=False)
    nb.run_all()
    panel = panel_of(nb)
    for key in ("0.1", "0.1 step 2"):
        panel.locator(f"summary[data-value='{key}']").click()
    expect(panel.locator(".rlm-new")).to_contain_text(odd)
    nb.cell(2).get_by_label("Search").fill("<script>")
    nb.page.keyboard.press("Enter")
    expect(nb.cell(2).locator("mark").first).to_have_text("<script>")
    for reopened in (False, True):
        if reopened:
            nb.reopen_on_a_fresh_kernel()
        for index in range(3):
            expect(nb.cell(index).locator(".rlm").last).to_contain_text(odd)
        expect(nb.page.locator(".rlm :is(script, img, mjx-container)")).to_have_count(0)
        assert nb.page.evaluate("window.ran") is None
    assert nb.remote == []
