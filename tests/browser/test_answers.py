"""How an answer and its run look, where only a browser can tell."""

import pytest
from playwright.sync_api import expect

from driving import by_question, cell, in_turn

pytestmark = pytest.mark.browser

OPEN = "log = rlm_open('app.log')"
SCROLLING = """root => [...root.querySelectorAll('*')]
    .filter(node => node.scrollHeight > node.clientHeight + 1)
    .filter(node => ['auto', 'scroll'].includes(getComputedStyle(node).overflowY))
    .map(node => node.className)"""
LOOK = "node => { const s = getComputedStyle(node); return [s.color, s.backgroundColor] }"


def test_what_the_model_saw_has_no_scroll_box_of_its_own(open_notebook, model):
    model.respond = by_question(
        Go=[cell("FINAL(sub_RLM_batched('Count them.', [log[:2], log[2:]])[1].value)")],
        Count=[cell("for n in range(90): print('row', n)"), cell("FINAL(len(context))")],
    )
    nb = open_notebook(OPEN, "%%rlm\nGo")
    nb.run_all()
    panel = nb.cell(1).locator(".rlm").first
    child = panel.locator("summary[data-value='0.2']")
    expect(child).to_contain_text("0.2 app.log:3-6 → 4")
    child.click()
    panel.locator("summary[data-value='0.2 step 2']").click()
    new = panel.locator(".rlm-new")
    expect(new).not_to_contain_text("row 45")
    new.get_by_role("button", name="more characters").click()
    expect(new).to_contain_text("row 45")
    assert panel.evaluate(SCROLLING) == ["rlm-tree"]


def test_a_declined_edit_is_not_shown_as_a_failure(open_notebook, model):
    model.respond = in_turn(cell("write_file('new.md', 'a')"), cell("FINAL(len(log))"))
    nb = open_notebook(OPEN, "%%rlm --allow edit\nGo")
    nb.run_all(wait=False)
    step = nb.cell(2)
    step.get_by_role("button", name="Decline").click()
    expect(nb.cell(4)).to_contain_text("Answer")
    expect(step.locator(".ipyrlm-badge")).to_have_text("declined")
    expect(step.locator(".ipyrlm-notes")).to_have_text("You declined it.")
    expect(step.locator(".jp-OutputArea-output")).to_have_count(0)


def test_an_answer_renders_as_its_text_and_a_forged_reference_stands_out(open_notebook, model):
    said = [r"From $1 to $2, in C:\tmp\(x\) and a_b [c]: <i> R&D &lt; ~1 ~2", "Only $3 <1 s"]
    claims = f"[claim(s, cite(log, 90), log.grep('lost')) for s in {said}]"
    text = "\n\n".join([*said, "`$a \\d $b`"])
    model.respond = in_turn(cell(f"FINAL({text!r}, claims={claims}, unresolved={said})"))
    nb = open_notebook(OPEN, "%%rlm\nGo")
    nb.run_all()
    answer = nb.cell(4).locator(".jp-MarkdownOutput")
    for words in said:
        for tag in ("p", "li", "summary"):
            expect(answer.locator(tag, has_text=words)).to_have_count(1)
    expect(answer.locator("p > code").first).to_have_text("$a \\d $b")
    expect(answer.locator("mjx-container, i, summary del")).to_have_count(0)
    forged, against = (answer.locator(f"summary {tag}").first for tag in ("strong", "b"))
    for theme in ("Dark", "Light"):
        nb.theme(theme)
        assert all(
            a != b for a, b in zip(forged.evaluate(LOOK), against.evaluate(LOOK), strict=True)
        )
