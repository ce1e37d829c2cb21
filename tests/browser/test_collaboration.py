"""With jupyter-collaboration, pages share one document, and only one of them may write to it."""

import pytest
from playwright.sync_api import expect

from driving import cell, in_turn

pytestmark = pytest.mark.browser

OPEN = "log = rlm_open('app.log')"
ASK = "%%rlm --approve manual\nHow many errors?"
COUNT, FINISH = "errors = log.count('ERROR')\nerrors", "FINAL(errors)"


@pytest.fixture
def collaborative():
    return True


def press(nb, name):
    nb.page.bring_to_front()
    nb.page.get_by_role("button", name=name, exact=True).click()


def check(nb):
    nb.page.bring_to_front()
    nb.wait_for_outline(OPEN, ASK, 1, 2, "answer")
    nb.until("panel.model.cells.get(1).executionCount")
    cells = nb.cells()
    assert [each.source for each in cells[2:4]] == [COUNT, FINISH]
    assert [output.data["text/plain"] for output in cells[2].outputs] == ["3"]
    assert len(cells[1].outputs) == 1


def test_each_cell_is_written_once_whoever_asks_approves_or_leaves(open_notebook, model):
    model.respond = in_turn(cell(COUNT), cell(FINISH))
    first = open_notebook(OPEN, ASK)
    assert first.js("panel.model.collaborative")
    second = open_notebook(path=first.path)
    second.run_all(wait=False)
    press(first, "Approve the rest")
    check(first)
    check(second)

    earlier = second.cells()[2].id
    second.run(1, wait=False)
    press(second, "Approve")
    expect(second.cell(3).locator(".ipyrlm-badge")).to_have_text("waiting for your approval")
    third = open_notebook(path=first.path)
    second.leave()
    press(third, "Approve")
    check(first)
    check(third)
    assert first.cells()[2].id != earlier
