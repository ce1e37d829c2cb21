"""An answer's evidence, in each of the forms in which it is shown."""

import re

import mistune
import pytest
from hypothesis import given
from hypothesis import strategies as st

from driving import cell, in_turn
from ipyrlm.core.answer import Answer
from ipyrlm.core.evidence import MAX_CITATIONS, MAX_CLAIMS, Claim, Evidence
from ipyrlm.jupyter.cells.cell_format import answer_cell
from ipyrlm.jupyter.cells.export import run_as_notebook
from ipyrlm.jupyter.render.bundles import ANSWER, answer_bundle
from paging import words

each_form = pytest.mark.parametrize("form", ["widget", "cell", "text"])


def lines(first, last, excerpt, problem="", document="app.log"):
    return Evidence(
        document_id=document,
        content_hash="",
        start_line=first,
        end_line=last,
        reference_ok=not problem,
        problem=problem,
        excerpt=excerpt,
    )


def claim(*evidence, statement="It failed.", code="", against=(), **more):
    sides = {"evidence": list(evidence), "counterevidence": list(against)}
    return Claim(statement=statement, made_by="0.1", cell=code, **sides, **more)


def shown(form, *claims):
    answer = Answer(task_id="0", status="complete", stop_reason="final", text="ok", claims=claims)
    bundle = answer_bundle(answer, "footer", "run")
    if form == "cell":
        return mistune.html(answer_cell(bundle[ANSWER])["source"])
    return bundle["text/html" if form == "widget" else "text/plain"]


@each_form
def test_an_answer_with_no_evidence_says_so(form):
    assert "No evidence" in shown(form)
    assert "No lines are cited" in shown(form, claim(code="n = len(log)"))
    assert "No evidence" not in shown(form, claim(lines(2, 2, "lost")))


@each_form
def test_a_valid_reference_is_not_called_support(form):
    unchecked = words(shown(form, claim(lines(2, 2, "lost"))))
    assert "app.log:2 · 1 valid reference · support not checked" in unchecked
    assert "not that they support the claim" in unchecked
    checked = words(shown(form, claim(lines(2, 2, "lost"), support="contradicted")))
    assert "1 valid reference · a second call finds it contradicted" in checked


@each_form
def test_a_bad_reference_is_named_with_its_problem(form):
    text = words(shown(form, claim(lines(2, 2, "lost"), lines(70, 90, "", "it has 6 lines"))))
    assert "1 of 2 references not valid" in text
    assert "app.log:70-90 is not valid: it has 6 lines" in text


@pytest.mark.parametrize("form", ["widget", "cell"])
def test_a_claim_opens_on_its_lines_its_counterevidence_and_its_code(form):
    made = claim(lines(9, 40, "a\n\nc"), against=[lines(3, 3, "fine")], code="n = 1", omitted=7)
    inside = words(shown(form, made).partition("</summary>")[2].partition("</details>")[0])
    assert inside == (
        "app.log 9 a 10 11 c … on to line 40 Against: app.log 3 fine "
        "and 7 more ranges, not checked Made by task 0.1, with this code n = 1"
    )


@each_form
def test_the_largest_answer_does_not_hold_the_corpus(form):
    references = [lines(1, 8, "\n".join(["§" * 240] * 8))] * MAX_CITATIONS
    assert shown(form, *[claim(*references)] * MAX_CLAIMS).count("§") <= 40_000


PIECES = ["<img src=x>", "</details>", "![a](x)", "```", "~~~", "\\", "$", "\n", "\n\n", "\r", "a"]


@given(st.lists(st.sampled_from(PIECES)).map("".join))
def test_cited_text_stays_text(text):
    cited = [lines(1, 99, text, document=text), lines(1, 9, text, f"p{text}", document=text)]
    for form in ("widget", "cell"):
        html = shown(form, claim(*cited, statement=text, code=text))
        assert re.findall(r"</?(?:img|a|details)\b", html) == ["<details", "</details"]


def test_a_real_answer_shows_its_lines_wherever_it_is(nb, server):
    server.respond = in_turn(cell("FINAL('ok', claims=[claim('It failed.', log.grep('lost'))])"))
    (answer,) = nb.ok("%%rlm -o kept\nGo", cell_id="q").bundles(ANSWER)
    exported = run_as_notebook("Go", "", [], [], answer).cells[-1].source
    (displayed,) = nb.ok("kept").bundles("text/html")
    for form in (answer["cell"]["source"], exported, displayed):
        assert "4  2026-03-01 10:00:03,000 ERROR db: connection lost" in form
