"""An answer's evidence, in each of the forms in which it is shown."""

import re

import mistune
import pytest
from hypothesis import given
from hypothesis import strategies as st

from driving import cell, in_turn
from ipyrlm.core.answer import Answer
from ipyrlm.core.evidence import MAX_CITATIONS, MAX_CLAIMS, Claim, Evidence
from ipyrlm.core.text import fair_share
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


def claim(*evidence, statement="It failed.", code="", against=(), made_by="0", **more):
    sides = {"evidence": list(evidence), "counterevidence": list(against)}
    return Claim(statement=statement, made_by=made_by, cell=code, **sides, **more)


def shown(form, *claims, text="ok"):
    answer = Answer(task_id="0", status="complete", stop_reason="final", text=text, claims=claims)
    bundle = answer_bundle(answer, "footer", "run")
    if form == "cell":
        return mistune.html(answer_cell(bundle[ANSWER])["source"])
    return bundle["text/html" if form == "widget" else "text/plain"]


@each_form
def test_an_answer_with_no_evidence_says_so(form):
    assert "This answer cites no lines." in shown(form)
    assert "cites no lines" not in shown(form, claim(lines(2, 2, "lost")))


@each_form
@pytest.mark.parametrize("text", ["0.075", "0.075\n\nAbout the data: 2 lines have no time."])
def test_a_computed_answer_offers_its_code_and_no_warning(form, text):
    seen = words(shown(form, claim(statement="0.075", code="FINAL(a / b)"), text=text))
    assert not re.search("cite|Evidence|check", seen)
    assert ("How it was computed FINAL(a / b)" in seen) == (form != "text")


@each_form
def test_a_statement_that_was_only_typed_is_not_called_computed(form):
    code = "FINAL('It ' 'failed.', claims=[claim('It ' 'failed.'), claim(f'{n} did.')])"
    typed, computed = claim(code=code), claim(statement="3 did.", code=code)
    assert re.search(r"It failed\. ?(· )?cites no lines", words(shown(form, typed, computed)))
    assert re.search(r"3 did\. ?(· )?computed", words(shown(form, typed, computed)))
    assert "computed" not in words(shown(form, typed, text="It failed."))


@each_form
def test_a_claim_that_repeats_the_answer_keeps_its_words_among_others(form):
    same, other = claim(lines(2, 2, "lost")), claim(lines(3, 3, "slow"), statement="It slowed.")
    assert "The lines that it rests on" in shown(form, same, text="It failed.")
    assert "rests on" not in shown(form, same, other, text="It failed.")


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
    assert re.search("✗ (Not valid )?app.log:70-90( is not valid)?: it has 6 lines", text)
    assert "app.log:2 · ✗ 1 of 2" in text


@each_form
def test_a_forged_reference_is_not_called_counterevidence_or_unchecked(form):
    text = words(shown(form, claim(against=[lines(70, 90, "", "it has 6 lines")])))
    assert "✗ 1 of 1 reference not valid" in text
    assert not re.search("counterevidence|Against|support", text)


def test_a_forged_reference_and_counterevidence_are_marked_differently():
    made = claim(lines(70, 90, "", "it has 6 lines"), against=[lines(3, 3, "fine")])
    assert "<strong>✗ 1 of 2 references not valid</strong>" in shown("cell", made)
    assert "<b>has counterevidence</b>" in shown("cell", made)


@pytest.mark.parametrize("form", ["widget", "cell"])
def test_a_claim_opens_on_its_lines_and_its_counterevidence(form):
    made = claim(lines(9, 40, "a\n\nc"), against=[lines(3, 3, "fine")], code="n = 1", omitted=7)
    inside = words(shown(form, made).partition("</summary>")[2].partition("</details>")[0])
    assert inside == (
        "app.log 9 a 10 11 c … and 29 more lines, to line 40 Against: app.log 3 fine "
        "The claim cites 7 more ranges, not shown or checked."
    )


@pytest.mark.parametrize("form", ["widget", "cell"])
def test_each_code_is_shown_once(form):
    cited = lines(2, 2, "lost")
    claims = [claim(cited, code=f"{name} = 1", made_by="0.1") for name in "aaba"]
    text = words(shown(form, *claims))
    assert "The code behind claims 1-2, 4 a = 1 The code behind claim 3 b = 1" in text
    assert (text.count("= 1"), text.count("from child 0.1")) == (2, 4)
    assert "The code behind these claims a = 1" in words(shown(form, *claims[:2]))


@each_form
def test_short_references_leave_their_room_to_a_long_one(form):
    long = lines(1, 300, "\n".join(f"entry {n} {'x' * 90}" for n in range(1, 301)))
    text = shown(form, claim(long), *[claim(lines(2, 2, "lost"))] * 40)
    assert ("entry 300" in text) == (form != "text")


@given(st.lists(st.integers(0, 500)), st.integers(0, 2_000))
def test_fair_shares_fill_the_room_and_no_more(sizes, room):
    taken = sum(min(size, fair_share(sizes, room)) for size in sizes)
    assert min(room - len(sizes), sum(sizes)) <= taken <= room


@pytest.mark.slow
def test_a_claim_quotes_all_its_lines_whole_while_there_is_room(nb, server):
    text = "".join(f"entry {n} {'x' * 300} end\n" for n in range(1, 1_001))
    (nb.folder / "wide.log").write_text(text)
    nb.ok("wide = rlm_open('wide.log')")

    def quoted(view):
        server.respond = in_turn(cell(f"FINAL('ok', claims=[claim('So.', {view})])"))
        (answer,) = nb.ok("%%rlm --fresh @wide Go", cell_id="q").bundles(ANSWER)
        return answer["cell"]["source"]

    assert quoted("wide.head(60)").count("x end") == 60
    most = quoted("wide.lines(1, 1000)")
    assert 100 < (count := most.count("x end")) < 130
    assert f"… and {1_000 - count} more lines, to line 1000" in most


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
        assert re.findall(r"</?(?:img|a|details)\b", html) == ["<details", "</details"] * (
            1 + bool(text)
        )


def test_a_real_answer_shows_its_lines_wherever_it_is(nb, server):
    server.respond = in_turn(cell("FINAL('ok', claims=[claim('It failed.', log.grep('lost'))])"))
    (answer,) = nb.ok("%%rlm -o kept\nGo", cell_id="q").bundles(ANSWER)
    exported = run_as_notebook("Go", "", [], [], answer).cells[-1].source
    (displayed,) = nb.ok("kept").bundles("text/html")
    for form in (answer["cell"]["source"], exported, displayed):
        assert "4  2026-03-01 10:00:03,000 ERROR db: connection lost" in form
