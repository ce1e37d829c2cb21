"""A run's cells belong to one question in one notebook, and stay until there are better ones."""

import shutil

import pytest
from playwright.sync_api import expect

from driving import cell, held_at, in_turn, wait_until
from loopback import Send

pytestmark = pytest.mark.browser

OPEN = "log = rlm_open('app.log')\nruns = []"
ASK, REWORDED = "%%rlm\nHow many errors?", "%%rlm\nHow many are errors?"
SCRIPT = (cell("runs = [*runs, 1]\nerrors = log.count('ERROR')"), cell("FINAL(errors)"))
RUN = (1, 2, "answer")


@pytest.fixture
def answered(open_notebook, model):
    model.respond = in_turn(*SCRIPT)
    nb = open_notebook(OPEN, ASK, "len(runs)")
    nb.run_all()
    nb.wait_for_outline(OPEN, ASK, *RUN, "len(runs)")
    return nb


def ids(cells):
    return [each.id for each in cells]


def stop(nb):
    nb.cell(1).get_by_role("button", name="Stop", exact=True).click()
    nb.wait_for_kernel()


def test_an_answer_stays_until_a_new_run_has_run_a_step(answered, model):
    nb, earlier = answered, answered.cells()[2:5]
    model.respond = lambda call: Send(delay=600)
    nb.reword(1, "%%rlm --fresh --timeout 1\nHow many errors?")
    nb.run(1)
    assert nb.cells()[2:5] == earlier
    expect(nb.cell(1)).to_contain_text("the earlier cells of this question are kept")

    nb.run_all()
    assert nb.cells()[5].outputs == []  # Nor do the earlier steps run in its place.

    nb.reword(1, fresh := "%%rlm --fresh\nHow many errors?")
    nb.select(1)
    nb.command("notebook:run-all-below", wait=False)
    expect(nb.cell(1).get_by_role("status").first).to_have_text("Running")
    stop(nb)
    expect(nb.cell(1)).to_contain_text("Interrupted")
    expect(nb.cell(1)).not_to_contain_text("KeyboardInterrupt")
    assert nb.cells()[5].outputs == []  # The cells that were queued did not run.
    nb.reopen_on_a_fresh_kernel()
    assert ids(nb.cells()[2:5]) == ids(earlier)

    model.respond = in_turn(Send("Count them.\n```repl\nerrors = log.cou", delay=0.3, cut="hang"))
    nb.run(0)
    nb.run(1, wait=False)
    expect(nb.cell(2).locator(".cm-content")).to_have_text("errors = log.cou")
    stop(nb)
    expect(nb.cell(2)).to_contain_text("Not run.")
    assert ids(nb.cells()[3:6]) == ids(earlier)

    model.respond = in_turn(*SCRIPT)
    nb.run(1)
    assert nb.outline() == [OPEN, fresh, *RUN, "len(runs)"]
    assert not set(ids(nb.cells())) & set(ids(earlier))


def test_a_duplicate_on_the_same_kernel_leaves_the_original_alone(answered, open_notebook, jupyter):
    nb, before = answered, answered.save().cells
    path = nb.path.with_stem(f"{nb.path.stem}-copy")
    shutil.copy(nb.path, path)
    kernel = {"id": nb.js("panel.sessionContext.session.kernel.id")}
    session = {"path": path.name, "name": path.name, "type": "notebook", "kernel": kernel}
    jupyter.api.post("sessions", json=session).raise_for_status()
    copy = open_notebook(path=path)
    assert copy.js("panel.sessionContext.session.kernel.id") == kernel["id"]
    copy.reword(1, REWORDED)
    copy.run(1)
    assert copy.outline() == [OPEN, REWORDED, *RUN, "len(runs)"]
    assert not set(ids(copy.cells()[2:5])) & set(ids(before))

    nb.page.bring_to_front()
    nb.run(2)  # Its question has not been asked again, so the step is not skipped.
    nb.run(5)
    assert nb.cells()[5].outputs[0].data["text/plain"] == "3"
    assert [(c.id, c.source) for c in nb.cells()] == [(c.id, c.source) for c in before]
    nb.reload()
    nb.run(5)
    assert [(c.id, c.source) for c in nb.cells()] == [(c.id, c.source) for c in before]


def test_a_question_in_the_notebooks_console_stays_there(open_notebook, model):
    model.respond = in_turn(*SCRIPT)
    nb = open_notebook(OPEN)
    nb.run(0)
    nb.js("void (window.notebook = panel)")
    nb.command("notebook:create-console", activate=True)
    console = nb.page.locator(".jp-CodeConsole")
    expect(console).to_contain_text("IPython")
    console.locator(".jp-CodeConsole-promptCell .cm-content").fill(ASK)
    nb.page.keyboard.press("Shift+Enter")
    expect(console).to_contain_text("2 model calls")
    assert nb.js("window.notebook.model.cells.length") == 1


def test_a_question_that_is_pasted_with_its_cells_still_replaces_them(answered):
    nb = answered

    def paste_at_the_end(first, how):
        nb.select(first)
        nb.js("panel.content.extendContiguousSelectionTo(arg)", first + len(RUN))
        nb.command(f"notebook:{how}-cell")
        nb.select(len(nb.cells()) - 1)
        nb.command("notebook:paste-cell-below")
        nb.run_all()

    paste_at_the_end(1, "cut")
    assert nb.outline() == [OPEN, "len(runs)", ASK, *RUN]
    paste_at_the_end(2, "copy")
    assert nb.outline() == [OPEN, "len(runs)", ASK, *RUN, ASK, *RUN]
    nb.run(1)
    assert nb.cells()[1].outputs[0].data["text/plain"] == "2"


def test_so_does_one_that_is_split_and_so_has_a_new_id(answered):
    nb = answered
    nb.cell(1).locator(".cm-content").click()
    nb.page.keyboard.press("Control+End")
    nb.command("notebook:split-cell-at-cursor")
    nb.run(1)
    assert nb.outline() == [OPEN, ASK, *RUN, "", "len(runs)"]


def test_the_answer_to_a_question_deleted_in_mid_run_joins_its_steps(open_notebook, model):
    model.respond, go = held_at(2, *SCRIPT)
    nb = open_notebook(OPEN, ASK, "len(runs)")
    nb.run(0)
    nb.run(1, wait=False)
    wait_until(lambda: len(model.calls) == 2)
    nb.wait_for_outline(OPEN, ASK, 1, "len(runs)")
    nb.select(1)
    nb.command("notebook:delete-cell")
    go.set()
    nb.wait_for_outline(OPEN, *RUN, "len(runs)")


def test_runs_that_were_never_saved_are_there_on_return(answered, model, jupyter):
    nb, saved = answered, answered.save().cells
    nb.reword(1, REWORDED)
    nb.run(1)
    model.calls.clear()
    model.respond, go = held_at(1, *SCRIPT)
    added = "%%rlm\nAnd now?"
    nb.js("void panel.model.sharedModel.addCell({cell_type: 'code', source: arg})", added)
    nb.run(6, wait=False)
    wait_until(lambda: model.calls)
    come_back = nb.leave()
    go.set()
    jupyter.wait_for_kernel()
    come_back()
    nb.wait_for_outline(OPEN, REWORDED, *RUN, "len(runs)", added, *RUN)
    assert not set(ids(nb.cells()[2:5])) & set(ids(saved))


def test_a_wording_that_was_saved_in_mid_run_is_kept(open_notebook, model):
    model.respond, go = held_at(1, *SCRIPT)
    nb = open_notebook(OPEN, ASK)
    nb.run_all(wait=False)
    wait_until(lambda: model.calls)
    nb.reword(1, REWORDED)
    nb.save()
    nb.reload()
    go.set()
    nb.wait_for_outline(OPEN, REWORDED, *RUN)
