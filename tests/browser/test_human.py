import pytest
from playwright.sync_api import expect

pytestmark = pytest.mark.browser

OPEN, ASK = "log = rlm_open('app.log')", "%%rlm --model human\nHow many errors?"
COUNT = "n = log.count('ERROR')\nllm_query(f'Is {n} many?')"


def box_of(nb):
    return nb.page.locator(".jp-Stdin-input, .rlm-ask textarea")


def play(nb, shown, typed):
    expect(nb.page.locator(".rlm-ask pre:visible", has_text=shown)).to_be_visible()
    box_of(nb).fill(typed)
    box_of(nb).press("Enter")


def test_a_person_plays_the_model_across_a_reload(open_notebook):
    nb = open_notebook(OPEN, ASK)
    nb.run_all(wait=False)
    expect(box_of(nb)).to_be_visible()
    nb.reload()
    expect(box_of(nb)).to_be_visible()
    play(nb, "Question: How many errors?", COUNT)
    play(nb, "Is 3 many?", "Hardly")
    expect(nb.cell(2).locator(".rlm-ask")).to_contain_text("'Hardly'")
    nb.page.keyboard.type("FINAL(n)\n")
    nb.wait_for_outline(OPEN, ASK, 1, 2, "answer")
    assert [each.source for each in nb.cells()[2:4]] == [COUNT, "FINAL(n)"]
    expect(nb.cell(1)).to_contain_text("Is 3 many?")


@pytest.mark.parametrize("extension", [True, False], ids=["cells", "inline"])
def test_stop_at_the_prompt_leaves_no_box_and_blocks_no_cell(open_notebook, extension):
    nb = open_notebook(OPEN, ASK, "len(log)", extension=extension)
    nb.run_all(wait=False)
    expect(box_of(nb)).to_be_visible()
    nb.page.get_by_role("button", name="Stop", exact=True).click()
    nb.wait_for_kernel()
    expect(box_of(nb)).to_have_count(0)
    assert nb.cells()[-1].outputs == []
    nb.run(len(nb.cells()) - 1)
    assert nb.cells()[-1].outputs[0].data["text/plain"] == "6"


def test_a_call_of_the_users_own_waits_on_its_cell(open_notebook):
    nb = open_notebook("%rlm model human\nllm_query('Red or blue?')", "1")
    nb.run(0, wait=False)
    expect(nb.cell(0).locator(".rlm-ask")).to_be_visible()
    play(nb, "Red or blue?", "Blue")
    expect(nb.cell(0)).to_contain_text("'Blue'")
