import csv

import pytest
from playwright.sync_api import expect

from labelling_model import items_in, knowing

pytestmark = pytest.mark.browser

TICKETS = ["My card is lost", "The <b>cash</b> machine ate my card", "Where is my transfer?"]
ESTIMATE = "rlm_open('few.csv', kind='table').estimate('What is it about?', ['cards', 'other'])"


def test_a_correction_becomes_an_example_and_changes_the_counts(open_notebook, model, jupyter):
    with (jupyter.root / "few.csv").open("w", newline="") as file:
        csv.writer(file).writerows([["body"], *([text] for text in TICKETS * 5)])
    model.respond = knowing(lambda text: "cards" if "card" in text else "other")
    nb = open_notebook(ESTIMATE, "1 + 1")
    nb.run_all()
    review = nb.cell(0).locator(".rlm", has=nb.page.locator(".rlm-counts"))
    expect(review.locator(".rlm-counts tr").nth(1)).to_have_text("cards 10 10 10")
    review.get_by_label(f"Label of: {TICKETS[1]}").select_option(label="other")
    expect(review.get_by_role("status")).to_contain_text("1 correction")
    review.get_by_role("button", name="Run again").click()
    expect(review.locator(".rlm-counts tr").nth(1)).to_have_text("other 10 10 10")
    expect(review).to_contain_text(f"examples={{'{TICKETS[1]}': 'other'}}")
    assert TICKETS[1] in model.calls[-1].prompt
    assert TICKETS[1] not in items_in(model.calls[-1]).values()
    assert "Labelling" not in nb.cell(1).inner_text()
