import pytest
from playwright.sync_api import expect

pytestmark = pytest.mark.browser


def test_a_person_plays_the_model_and_can_stop_at_the_prompt(open_notebook):
    notebook = open_notebook("log = rlm_open('app.log')", "%%rlm --model human\nHow many errors?")
    page = notebook.page
    # JupyterLab keeps an answered prompt, unseen, for half a second.
    prompt = page.locator(".jp-OutputArea-child:not(.jp-OutputArea-stdin-hiding) .jp-Stdin-input")
    notebook.run_all(wait=False)
    for shown, typed in [
        ("Question: How many errors?", "n = log.count('ERROR'); llm_query(f'Is {n} many?')"),
        ("Is 3 many?", "Hardly"),
        ("'Hardly'", "FINAL(n)"),
    ]:
        expect(notebook.cell(1).locator("pre:visible").filter(has_text=shown).last).to_be_visible()
        prompt.fill(typed)
        prompt.press("Enter")
    expect(notebook.cell(4)).to_contain_text("Answer")
    assert notebook.cells()[3].source == "FINAL(n)"

    notebook.run(1, wait=False)
    expect(prompt).to_be_visible()
    page.get_by_role("button", name="Stop", exact=True).click()
    expect(notebook.cell(1)).to_contain_text("KeyboardInterrupt")
