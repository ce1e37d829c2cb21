"""The kernel's side of the model's cells: what is stored in them, and when they must not run."""

import time
from html.parser import HTMLParser
from pathlib import Path

import mistune
import nbformat
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from driving import cell, in_turn
from ipyrlm.jupyter.cells.cell_format import FORMAT, answer_cell
from ipyrlm.jupyter.cells.export import run_as_notebook
from ipyrlm.jupyter.render.bundles import ANSWER, STEP
from ipyrlm.jupyter.render.safe_markdown import formatted, literal
from ipyrlm.jupyter.render.sanitize import harmless

ASK = "%%rlm\nGo."
SCRIPT = in_turn(cell("runs = [*runs, 1]"), cell("open('made', 'w')"), cell("FINAL('ok')"))
SAMPLE = Path(__file__).parents[1] / "samples" / "notebook-v1.ipynb"


def send(nb, code, metadata, silent=False):
    content = {"code": code, "silent": silent, "allow_stdin": False}
    message = nb.client.session.msg("execute_request", content, metadata=metadata)
    nb.client.shell_channel.send(message)
    return nb.finish(message["header"]["msg_id"])


def run_in_lab(nb, step, *, code=None, cell_id=None, **changes):
    mark = step["cell"]["metadata"]["ipyrlm"] | {"question": "q"} | changes
    return send(nb, code or step["source"], {"cellId": cell_id or mark["id"], "ipyrlm": mark})


@pytest.fixture
def asked(nb, server):
    server.respond = SCRIPT
    nb.ok("runs = []")
    return nb.ok(ASK, cell_id="q")


def test_a_step_runs_again_until_its_question_has_new_steps(nb, asked):
    step = asked.steps[0]
    run_in_lab(nb, step)
    assert nb.run("%%rlm --depth 9 Go.", cell_id="q").reply["status"] == "error"
    nb.ok(ASK, cell_id="another")
    run_in_lab(nb, step)
    assert nb.value("len(runs)") == 4

    count = nb.ok(ASK, cell_id="q").steps[-1]["execution_count"]
    skipped = run_in_lab(nb, step)
    assert skipped.reply["status"] == "ok"
    assert "asked again" in skipped.stdout
    assert nb.ok("None").reply["execution_count"] == count + 1
    assert nb.value("len(runs)") == 5


def test_an_edited_step_and_a_copy_are_the_users_own(nb, asked):
    nb.ok(ASK, cell_id="q")
    run_in_lab(nb, asked.steps[0], code="runs += [2]")
    run_in_lab(nb, asked.steps[0], cell_id="copy")
    assert nb.value("runs") == [1, 1, 2, 1]


def test_a_step_is_guarded_at_every_moment_until_it_is_approved(nb, asked):
    states = [s for s in asked.bundles(STEP) if s["step"] == 2]
    assert states[-1]["cell"]["cell_type"] == "markdown"
    assert len(states) > 1
    for state in states[:-1]:
        assert "skip-execution" in state["cell"]["metadata"]["tags"]
        assert "never approved" in run_in_lab(nb, state).stdout
    assert not (nb.folder / "made").exists()


def test_a_page_is_told_of_the_runs_that_its_file_lacks(nb, asked):
    def missed(saved_at, *unfinished):
        request = {"ipyrlm": {"saved_at": saved_at, "unfinished": unfinished}}
        question = {"id": "q", "source": ASK, "origin": None}
        recaps = send(nb, "", request, silent=True).reply["ipyrlm"]
        return [recap for recap in recaps if recap["question"] == question]

    (recap,) = missed(0)
    assert recap["parts"] == asked.steps + asked.bundles(ANSWER)
    assert recap["execution_count"] == asked.reply["execution_count"]
    assert missed(time.time() + 60) == []
    assert missed(time.time() + 60, recap["run"]) == [recap]


def test_an_export_has_the_format_of_the_sample(asked):
    notebook = run_as_notebook("Go.", "", [], asked.steps, asked.bundles(ANSWER)[0])
    nbformat.validate(notebook)
    sample = nbformat.read(SAMPLE, as_version=4)
    for index in (2, 5):
        mark, stored = notebook.cells[index].metadata.ipyrlm, sample.cells[index].metadata.ipyrlm
        assert mark.version == stored.version == FORMAT
        assert mark.keys() - {"context"} == stored.keys() - {"question"}


def test_only_the_users_own_call_has_a_status_line(nb, server, asked):
    assert "1 model call" in nb.ok("llm_query('a')").everything
    assert " status" not in "".join(
        m["content"].get("transient", {}).get("display_id", "") for m in asked.messages
    )


def test_a_failed_step_shows_its_own_frames_only(nb, server):
    server.respond = in_turn(cell("log.frame()['host']"), cell("FINAL('ok')"))
    traceback = "\n".join(nb.ok(ASK).steps[0]["outputs"][0]["traceback"])
    assert "In[" in traceback
    assert "not found" in traceback
    assert "polars" not in traceback


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.attributes, self.text = set(), set(), ""
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.attributes |= {name for name, _ in attributes}

    def handle_data(self, data):
        self.text += data


PIECES = ["<b>", "<img src=x>", "![a](x)", "[a]: x", "![a]", "`", "```", "~~~", "\\", "$", "|", "a"]
markup = st.lists(st.sampled_from([*PIECES, "\n", "\n\n", "\r", "    ", "- ", "> ", "&lt;"]))


@given(markup.map("".join))
@example("- ```\n<img src=x>\n```")
@example("| a |\n|---|\n| `a | <b>` |")
@example("\\`<b>` ``<b>`")
@example("```mermaid\ngraph\n```")
def test_a_models_markdown_holds_no_html_link_or_image(text):
    for source in (formatted(text), literal(text)):
        html = mistune.html(source)
        assert not Page(html).tags & {"b", "img", "a"}
        assert "language-mermaid" not in html


def test_an_answer_keeps_its_words_and_its_formatting():
    text = "# Cause\nA `Map<K>` in C:\\tmp\n*twice*\n```\na < b\n```\n| n |\n|---|\n| $1 |"
    page = Page(mistune.html(formatted(text)))
    assert {"strong", "code", "br", "em", "pre", "td"} <= page.tags
    assert "h1" not in page.tags
    assert " ".join(page.text.split()) == "Cause A Map<K> in C:\\tmp twice a < b n $1"


def test_an_answer_that_is_data_is_shown_as_it_is():
    answer = {"task_id": "0", "status": "complete", "stop_reason": "final", "text": '["*a*", "b"]'}
    source = answer_cell({"answer": answer, "footer": "", "run": "r"})["source"]
    assert '["*a*", "b"]' in Page(mistune.html(source)).text


def test_a_models_output_keeps_only_what_cannot_run_or_fetch():
    table = '<table class="dataframe" background=x><td style="a" colspan=2>1<img src=x></table>'
    data = {
        "text/plain": "1",
        "text/html": f"<style>a {{}}</style><script>a()</script>{table}",
        "text/latex": "$a$",
        "application/javascript": "a()",
        "application/vnd.jupyter.widget-view+json": {},
        "image/png": b"png",
    }
    kept = harmless({"data": data, "metadata": {"isolated": True}})
    assert (kept["data"].keys(), kept["metadata"]) == ({"text/plain", "text/html", "image/png"}, {})
    page = Page(kept["data"]["text/html"])
    assert (page.tags, page.text) == ({"div", "table", "tbody", "tr", "td"}, "1")
    assert page.attributes == {"class", "colspan"}
