"""The model's steps as real cells, in JupyterLab and in Notebook 7."""

import os
from pathlib import Path

import nbformat
import pytest
from nbclient import NotebookClient
from playwright.sync_api import expect

from driving import cell, held_at, in_turn, pointed_at
from ipyrlm.jupyter.render.bundles import ANSWER, STEP
from loopback import Send

pytestmark = pytest.mark.browser
in_each_app = pytest.mark.usefixtures("each_app")

OPEN = "log = rlm_open('app.log')\nruns = []"
ASK = "%%rlm\nHow many errors?"
COUNT = "runs = [*runs, 1]\nerrors = log.count('ERROR')\nerrors"
FAIL = "1 / 0"
FINISH = "FINAL(f'**{errors}** errors', status='partial', unresolved=['Why?'])"
SCRIPT = (cell(COUNT, "Count the errors."), cell(FAIL), cell(FINISH))
SAMPLE = Path(__file__).parents[1] / "samples" / "notebook-v1.ipynb"


def outline(cells):
    """Each of the model's cells as its step, and each of the user's as its source."""
    return [c.metadata.get("ipyrlm", {}).get("step", c.source) for c in cells]


def shown(code_cell):
    return "".join(
        "".join(o.get("text") or o.get("ename") or o.data["text/plain"]) for o in code_cell.outputs
    )


def inline_parts(question):
    return [o for o in question.outputs if {STEP, ANSWER} & o.get("data", {}).keys()]


def wait_for_answer(nb):
    nb.until("[...panel.model.cells].some(c => c.getMetadata('ipyrlm')?.step === 'answer')")
    nb.wait_for_kernel()


def type_at_the_end(nb, index, text):
    nb.cell(index).locator(".cm-content").click()
    nb.page.keyboard.press("Control+End")
    nb.page.keyboard.type(text)


def run_with_nbclient(notebook, nb, model):
    environment = os.environ | pointed_at(model)
    client = NotebookClient(notebook, resources={"metadata": {"path": str(nb.path.parent)}})
    return client.execute(env=environment)


@in_each_app
def test_steps_are_cells_that_can_be_edited_run_folded_and_deleted(open_notebook, model):
    model.respond = in_turn(*SCRIPT)
    nb = open_notebook(OPEN, ASK, "len(runs)")
    nb.run_all()
    _, question, count, failed, _, answer, last = cells = nb.cells()
    assert outline(cells) == [OPEN, ASK, 1, 2, 3, "answer", "len(runs)"]
    assert [c.get("execution_count") for c in cells] == [1, 2, 3, 4, 5, None, 6]
    assert (count.cell_type, count.source, shown(count)) == ("code", COUNT, "3")
    assert (shown(failed), shown(last)) == ("ZeroDivisionError", "1")
    assert inline_parts(question) == []
    expect(nb.cell(2).locator(".ipyrlm-header")).to_contain_text("Model’s step 1Count the errors.")
    expect(nb.cell(3).locator(".ipyrlm-badge")).to_have_text("failed")
    assert answer.cell_type == "markdown"
    expect(nb.cell(5).locator("strong")).to_have_text(["Answer (partial)", "3", "Still open"])
    expect(nb.cell(5).locator("small")).to_contain_text("3 model calls")

    nb.run(2)
    nb.run(6)
    assert shown(nb.cells()[6]) == "2"

    fold = nb.cell(3).get_by_role("button", name="step 2")
    fold.press("Enter")
    expect(fold).to_have_attribute("aria-expanded", "false")
    expect(nb.cell(3).locator(".jp-OutputArea")).to_be_hidden()
    fold.press("Space")
    expect(nb.cell(3).locator(".cm-content")).to_be_visible()

    type_at_the_end(nb, 2, " * 2")
    nb.page.keyboard.press("Control+Enter")
    expect(nb.cell(2).locator(".jp-OutputArea-output")).to_have_text("6")
    expect(nb.cell(2).locator(".ipyrlm-badge")).to_have_text("edited by you")
    nb.select(3)
    nb.command("notebook:delete-cell")
    assert outline(nb.cells()) == [OPEN, ASK, 1, 3, "answer", "len(runs)"]

    nb.run(1)
    cells = nb.save().cells
    assert outline(cells) == [OPEN, ASK, 1, 2, 3, "answer", 1, "len(runs)"]
    assert (cells[2].source, cells[6].source) == (COUNT, COUNT + " * 2")
    assert ["skip-execution" in cells[i].metadata.tags for i in (2, 6)] == [True, False]


def test_a_step_shows_while_it_is_written_and_an_unfinished_one_cannot_run(open_notebook, model):
    model.respond = in_turn(Send("Count them.\n```repl\nerrors = log.cou", delay=0.3, cut="hang"))
    nb = open_notebook(OPEN, ASK)
    nb.run_all(wait=False)
    expect(nb.cell(2).locator(".cm-content")).to_have_text("errors = log.cou")
    expect(nb.cell(2).locator(".ipyrlm-header")).to_contain_text("writingCount them.")
    draft = nb.cells()[2]
    assert draft.metadata.editable is False
    assert "skip-execution" in draft.metadata.tags
    nb.command("notebook:interrupt-kernel")
    wait_for_answer(nb)
    assert [c.cell_type for c in nb.cells()] == ["code", "code", "markdown", "markdown"]
    expect(nb.cell(2)).to_contain_text("Not run.")


@in_each_app
def test_running_everything_again_runs_each_step_once(open_notebook, model):
    model.respond = in_turn(*SCRIPT)
    nb = open_notebook("log = rlm_open('app.log')", "runs = []", ASK, "len(runs)")
    whole = ["log = rlm_open('app.log')", "runs = []", ASK, 1, 2, 3, "answer", "len(runs)"]

    def check(cells):
        assert outline(cells) == whole
        assert [shown(cells[i]) for i in (3, 4, 7)] == ["3", "ZeroDivisionError", "1"]
        assert inline_parts(cells[2]) == []

    for _ in range(2):
        nb.run_all()
        check(nb.cells())
    nb.reopen_on_a_fresh_kernel()
    check(nb.cells())
    expect(nb.cell(3).locator(".ipyrlm-reason")).to_have_text("Count the errors.")
    nb.run_all()
    saved = nb.save()
    check(saved.cells)
    nbformat.validate(saved)

    executed = run_with_nbclient(saved, nb, model)
    assert shown(executed.cells[-1]) == "1"
    assert len(inline_parts(executed.cells[2])) == 4
    nb.js("panel.sessionContext.shutdown()")
    nbformat.write(executed, nb.path)
    nb.reload()
    nb.until("panel.model.cells.get(3).id !== arg", saved.cells[3].id)
    check(nb.cells())


def test_a_later_failure_in_a_second_run_all_leaves_no_cell_busy(open_notebook, model):
    model.respond = in_turn(*SCRIPT)
    nb = open_notebook(OPEN, ASK, "raise ValueError", "'never'")
    for _ in range(2):
        nb.run_all()
        nb.wait_for_kernel()
    assert outline(nb.cells()) == [OPEN, ASK, 1, 2, 3, "answer", "raise ValueError", "'never'"]
    expect(nb.page.locator(".jp-InputPrompt", has_text="*")).to_have_count(0)


def test_a_declined_step_runs_only_once_the_user_takes_it_over(open_notebook, model, jupyter):
    made, write = jupyter.root / "made", "open('made', 'w').close()"
    made.unlink(missing_ok=True)
    model.respond = in_turn(cell(write), cell("FINAL(len(log))"))
    nb = open_notebook(OPEN, ASK)
    nb.run_all(wait=False)
    expect(nb.cell(2).locator(".ipyrlm-badge")).to_have_text("waiting for your approval")
    waiting = nb.save()
    nb.cell(2).get_by_role("button", name="Decline").click()
    wait_for_answer(nb)
    nb.select(1)
    nb.command("notebook:delete-cell")
    nb.run_all()
    declined = nb.save()
    assert "skip-execution" not in declined.cells[2].metadata.tags  # Its question is gone.
    del waiting.cells[1]
    for notebook in (waiting, declined):
        run_with_nbclient(notebook, nb, model)
    assert not made.exists()

    nb.cell(1).get_by_role("button", name="Make it a code cell").press("Enter")
    assert outline(nb.cells()) == [OPEN, write, 2, "answer"]
    nb.run(1)
    assert made.exists()


@pytest.mark.parametrize(("each_app", "saved"), [("lab", True), ("notebook", False)])
def test_a_reload_in_mid_run_loses_nothing(each_app, open_notebook, model, saved):
    model.respond, go = held_at(3, *SCRIPT)
    nb = open_notebook(OPEN)
    nb.js("void panel.model.sharedModel.addCell({cell_type: 'code', source: arg})", ASK)
    nb.run_all(wait=False)
    expect(nb.cell(3).locator(".ipyrlm-badge")).to_have_text("failed")
    if saved:
        nb.select(3)
        nb.command("notebook:delete-cell")
        nb.save()
    nb.reload()
    go.set()
    nb.until("panel.model.cells.get(1)?.executionCount === 2")
    cells = nb.cells()
    assert outline(cells) == [OPEN, ASK, 1, *([] if saved else [2]), 3, "answer"]
    assert shown(cells[2]) == "3"
    assert inline_parts(cells[1]) == []


def test_a_run_that_ends_while_the_page_is_away_is_there_on_return(open_notebook, model, jupyter):
    model.respond, go = held_at(2, *SCRIPT)
    nb = open_notebook(OPEN, ASK)
    nb.run_all(wait=False)
    expect(nb.cell(2).locator(".jp-OutputArea-output")).to_have_text("3")
    come_back = nb.leave()
    go.set()
    jupyter.wait_for_kernel()
    come_back()
    nb.until("panel?.model?.cells.length === 6")
    assert outline(nb.cells()) == [OPEN, ASK, 1, 2, 3, "answer"]


def test_a_restart_in_mid_step_leaves_an_ordinary_cell(open_notebook, model):
    model.respond = in_turn(cell("while True: pass"))
    nb = open_notebook(OPEN, ASK)
    nb.run_all(wait=False)
    expect(nb.cell(2).locator(".ipyrlm-badge")).to_have_text("running")
    nb.js("panel.sessionContext.restartKernel()")
    expect(nb.cell(2).locator(".ipyrlm-badge")).to_have_text("interrupted")
    assert "editable" not in nb.cells()[2].metadata


def test_the_cursor_and_the_scroll_position_stay_put(open_notebook, model):
    model.respond, go = held_at(1, *SCRIPT)
    nb = open_notebook(OPEN, ASK, *(f"x = {n}\n" * 3 for n in range(40)))
    nb.run(0)
    nb.run(1, wait=False)
    nb.js("panel.content.scrollToItem(30, 'center')")
    type_at_the_end(nb, 30, "mine")
    editor = nb.page.locator(".cm-focused")
    before = editor.bounding_box()["y"]
    go.set()
    wait_for_answer(nb)
    nb.page.keyboard.type(" alone")
    assert nb.cells()[34].source.endswith("mine alone")
    assert editor.bounding_box()["y"] == pytest.approx(before, abs=3)


def test_a_copy_of_a_step_is_the_users_own(open_notebook, model):
    model.respond = in_turn(*SCRIPT)
    nb = open_notebook(OPEN, ASK, "len(runs)")
    nb.run_all()
    nb.select(2)
    nb.command("notebook:duplicate-below")
    nb.run_all()
    cells = nb.cells()
    assert outline(cells) == [OPEN, ASK, 1, 2, 3, "answer", COUNT, "len(runs)"]
    assert (cells[6].metadata.tags, shown(cells[7])) == ([], "2")


@pytest.mark.parametrize("extension", [True, False], ids=["cells", "inline"])
def test_text_from_a_log_or_a_model_stays_text(open_notebook, model, jupyter, extension):
    image = f"{model.url}/pixel"  # On our own server, so that nothing can leave if this fails.
    markup = f"<script>window.ran = 1</script><img src='{image}' onerror='window.ran = 1'>"
    (jupyter.root / "odd.log").write_text(f"2026-03-01 10:00:00 ERROR {markup} ![]({image})\n")
    display = (
        "from IPython.display import HTML, SVG, Javascript, Markdown, display\n"
        "line = list(log)[0]\nprint(line)\n"
        "display(HTML(line), Markdown(line), Javascript('window.ran = 1'))\n"
        f"""display(SVG('<svg onload="window.ran = 1"><image href="{image}"/></svg>'))\n"""
        "log.frame()"
    )
    table = "f'{line}\\n\\nIt costs $1 or $2.\\n\\n| a | b |\\n|---|---|\\n| 1 | *2* |'"
    model.respond = in_turn(cell(display, markup), cell(f"FINAL({table}, unresolved=[line])"))
    nb = open_notebook(
        "log = rlm_open('odd.log')", "%%rlm --approve auto\nWhat?", extension=extension
    )
    fetched = []
    nb.page.on("request", lambda request: fetched.append(request.url))
    nb.run_all()
    for _ in ("live", "saved"):
        notebook = nb.page.locator(".jp-Notebook")
        expect(notebook.locator("table.dataframe, td:has-text('odd.log')").last).to_be_visible()
        expect(notebook.get_by_text("It costs $1 or $2.").last).to_be_visible()
        assert len(nb.cells()) == (5 if extension else 2)
        if extension:
            expect(nb.cell(4)).to_contain_text(f"{markup} ![]({image})")
            expect(nb.cell(4).locator("td em")).to_have_text("2")
        else:
            expect(nb.cell(1)).to_contain_text("Step 2")
        assert nb.js("window.ran") is None
        nb.save()
        nb.reload()
    assert image not in fetched
    assert nb.remote == []


@in_each_app
def test_a_citation_opens_on_its_lines_with_or_without_a_kernel(open_notebook, model):
    claims = "[claim('It cost $1, then $2.', log.grep('lost'))]"
    model.respond = in_turn(cell(f"FINAL('The database.', claims={claims})"))
    nb = open_notebook(OPEN, ASK)
    nb.run_all()
    assert inline_parts(nb.cells()[1]) == []
    summary = nb.cell(3).locator("summary").first
    line = nb.cell(3).locator("pre", has_text="10:00:03")
    expect(summary).to_contain_text("It cost $1, then $2.app.log:2, 4 · 2 valid references")
    expect(line).to_be_hidden()
    summary.press("Enter")
    expect(line).to_be_visible()
    nb.js("panel.sessionContext.shutdown()")
    summary.dblclick()
    summary.click()
    expect(line).to_be_hidden()
    expect(summary).to_be_visible()


def test_a_notebook_saved_in_the_first_format_still_works(open_notebook, model):
    model.respond = in_turn(*SCRIPT)
    nb = open_notebook(*nbformat.read(SAMPLE, as_version=4).cells)
    expect(nb.cell(2).locator(".ipyrlm-reason")).to_have_text("Count the errors.")
    nb.run_all()
    cells = nb.cells()
    assert outline(cells) == [OPEN, ASK, 1, 2, 3, "answer", 3, "len(runs)"]
    assert shown(cells[-1]) == "1"
