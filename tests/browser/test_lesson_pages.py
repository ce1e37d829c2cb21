import shutil

import pytest
from playwright.sync_api import expect

from lesson_runner import NOTEBOOKS

pytestmark = pytest.mark.browser

LAPTOP = {"width": 1366, "height": 700}


@pytest.fixture
def lesson(open_notebook, jupyter):
    """Lesson 9, on a small screen."""
    for path in NOTEBOOKS.glob("*.py"):
        shutil.copy(path, jupyter.root)
    path = jupyter.root / "09-what-the-model-sees.ipynb"
    shutil.copy(NOTEBOOKS / path.name, path)
    nb = open_notebook(path=path)
    nb.page.set_viewport_size(LAPTOP)
    nb.wait_for_kernel()
    return nb


def index_of(nb, start):
    return next(n for n, cell in enumerate(nb.cells()) if cell.source.startswith(start))


def test_the_lines_to_paste_are_on_the_screen_with_their_box(lesson):
    nb, page = lesson, lesson.page
    page.context.grant_permissions(["clipboard-read", "clipboard-write"])
    nb.run(index_of(nb, "%rlm model"))
    question = index_of(nb, "%%rlm --model human")
    lines = nb.cells()[question].metadata.lesson.typed
    nb.select(question)
    nb.command("notebook:run-cell-and-select-next", wait=False)
    box = page.locator(".rlm-ask textarea")
    for line, shown in zip(lines, ["Question: What changed", "3005", "deploy:"], strict=True):
        expect(page.locator(".rlm-ask")).to_contain_text(shown)
        box.evaluate("box => box.scrollIntoView({block: 'center'})")
        printed = page.locator(".jp-MarkdownOutput pre", has_text=line).last
        expect(box).to_be_in_viewport(ratio=1)
        expect(printed).to_be_in_viewport(ratio=0.9)
        printed.select_text()
        page.keyboard.press("Control+c")
        box.click()
        page.keyboard.press("Control+v")
        page.keyboard.press("Enter")
    nb.wait_for_kernel()
    assert "from 50 to 5" in nb.cells()[question + 4].source


def test_a_solution_is_folded_until_it_is_opened(lesson):
    index = index_of(lesson, "<details>")
    lesson.js("panel.content.scrollToItem(arg, 'center')", index)
    solution = lesson.cell(index)
    expect(solution.locator("summary")).to_have_text("Solution")
    expect(solution.locator("details pre")).to_be_hidden()
    solution.locator("summary").click()
    expect(solution.locator("details pre")).to_be_visible()
