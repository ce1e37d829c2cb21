import nbformat
import pytest
from playwright.sync_api import expect

pytestmark = pytest.mark.browser

ODD = "<img src=x onerror=window.ran=1> $x^2$"
OPEN = "log = rlm_open('hour.log')"


@pytest.fixture(autouse=True)
def an_hour(jupyter):
    kinds = [f"INFO api: served {'slowly ' * 60}needle", f"ERROR db: {ODD}"]
    lines = (f"2026-03-01 10:{n:02}:00 {kinds[n >= 40]}\n" for n in range(60))
    (jupyter.root / "hour.log").write_text("".join(lines))


def drag(nb, first, last):
    bars, mouse = nb.cell(1).locator("[data-drag] i"), nb.page.mouse
    bars.nth(first).hover()
    mouse.down()
    bars.nth(last).hover(force=True)
    mouse.up()


def test_a_table_sorts_opens_a_row_and_reads_well_with_no_kernel(each_app, open_notebook):
    nb = open_notebook(OPEN, "log.templates()")
    nb.run_all()
    table, keys = nb.cell(1).locator(".rlm"), nb.page.keyboard
    rows, numbers = table.locator(".rlm-frame > tbody"), table.locator(".rlm-number")
    table.get_by_role("button", name="level").click()
    expect(rows.first).to_contain_text(ODD)
    rows.first.locator(".is-number").first.click()
    expect(numbers.first).to_have_text("41")
    table.get_by_role("group", name="Lines").press("End")
    expect(numbers.last).to_have_text("60")
    table.get_by_label("Open row 2").press("ArrowDown")
    keys.press("ArrowRight")
    expect(numbers.first).to_have_text("1")
    table.get_by_label("Search").fill("needle")
    keys.press("Enter")
    expect(table.locator("mark").first).to_be_in_viewport(ratio=1)

    nb.reopen_on_a_fresh_kernel()
    expect(rows.last).to_contain_text(ODD)
    expect(table.locator("button, input, mjx-container")).to_have_count(0)
    assert table.locator("img").evaluate_all("all => all.map(img => img.width)") == [90, 90]
    assert nb.page.evaluate("window.ran") is None and nb.remote == []


def test_a_drag_on_the_timeline_writes_a_cell(each_app, open_notebook):
    drawing = "counts = log.timeline('1m')"
    call = 'log.between("2026-03-01 10:{}:00", "2026-03-01 10:{}:00")'.format
    nb = open_notebook(OPEN, drawing, "len(log)")
    nb.run_all()
    drag(nb, 10, 19)
    nb.wait_for_outline(OPEN, drawing, call(10, 20), "len(log)")
    drag(nb, 44, 40)
    nb.wait_for_outline(OPEN, drawing, call(40, 45), "len(log)")
    expect(nb.cell(2).locator(".cm-content")).to_be_focused()
    nb.page.keyboard.press("Shift+Enter")
    expect(nb.cell(2)).to_contain_text("A view of hour.log 5 lines")
    drag(nb, 20, 29)
    nb.wait_for_outline(OPEN, drawing, call(20, 30), call(40, 45), "len(log)")
    assert "data-drag>" not in nbformat.writes(nb.save())


def test_a_timelines_counts_are_folded_only_under_their_chart(open_notebook):
    nb = open_notebook(OPEN, "log.timeline('1m')", "log.timeline('1m', draw=False)")
    nb.run_all()
    folded, alone = (nb.cell(index).get_by_role("button", name="level") for index in (1, 2))
    expect(alone).to_be_visible()
    expect(nb.cell(1).locator(".rlm-frame").first).to_be_hidden()
    nb.cell(1).get_by_text("The counts").click()
    folded.click()
    expect(nb.cell(1).locator(".rlm-frame > tbody").first).to_contain_text("ERROR")


def test_a_wide_table_keeps_a_date_on_one_line(open_notebook):
    nb = open_notebook(OPEN, "log.sql('SELECT time, text, text, text, text FROM log LIMIT 2')")
    nb.run_all()
    lines = """cell => { const date = new Range(), text = cell.firstChild;
        date.setStart(text, 0); date.setEnd(text, 10); return date.getClientRects().length }"""
    expect(nb.cell(1).get_by_role("button", name="time")).to_be_visible()
    assert nb.cell(1).locator("td.is-time").first.evaluate(lines) == 1


def test_a_question_is_not_coloured_as_python(open_notebook):
    nb = open_notebook("%%rlm\nif not 1", "if not 1")
    question, code = (nb.cell(index).locator(".cm-line span") for index in (0, 1))
    expect(code).not_to_have_count(0)
    expect(question).to_have_count(0)
    nb.reword(0, "if not 1")
    nb.reword(1, "%%rlm\nif not 1")
    expect(question).not_to_have_count(0)
    expect(code).to_have_count(0)
