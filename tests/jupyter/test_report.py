"""The page that `ipyrlm ask --report` and `%rlm report` write."""

import pytest
from bs4 import BeautifulSoup

from command_line import ipyrlm
from driving import LOG, cell, in_turn, pointed_at
from ipyrlm.core.answer import Answer
from ipyrlm.core.call_tree import Step
from ipyrlm.jupyter.cells.report import report_page
from ipyrlm.jupyter.cells.step_bundle import step_data
from ipyrlm.jupyter.render.bundles import answer_data

MARKUP = "</pre></title><script>a()</script><img src=x.png> ![b](y.png) [c](z.html)"
RUN = (
    cell("log.templates()", "See what is said."),
    cell("misspelt", "A slip."),
    cell("log.timeline()", "Find the onset."),
    cell("FINAL('Three **errors**.', claims=[claim('They failed.', log.grep('ERROR'))])"),
)


def parsed(content):
    page = BeautifulSoup(content, "html.parser")
    assert not page.select("script, a, iframe, form, button, input, body meta, body link")
    assert all(each["src"].startswith("data:") for each in page.select("[src]"))
    assert not [name for each in page.select("*") for name in each.attrs if name.startswith("on")]
    return page


def page_of(text, *outputs):
    step = step_data(Step(1, text, f"print({text!r})", "ok", outputs=list(outputs)), "run")
    answer = Answer(task_id="0", status="partial", stop_reason="x", text=text, unresolved=[text])
    return parsed(report_page(text, [text], [step], answer_data(answer, text, "run")))


def check_the_run(path):
    page = parsed(path.read_bytes())
    assert page.h1.text == "What failed?"
    assert "app.log" in page.p.text
    assert page.select_one(".rlm-answer strong").text == "errors"
    cited = next(line for line in LOG.splitlines() if "ERROR" in line)
    assert cited in page.select_one("details[open]").text
    assert len(page.select("figure")) == len(page.select("figure img")) == 1
    assert page.figcaption.text == "Find the onset."
    assert page.figure.find_next(class_="rlm-claim"), "Long evidence would hide a plot below it."
    assert "template" in page.section.table.text
    assert "misspelt" not in page.text
    assert "Left out: 1 step" in page.footer.text


def test_text_stays_text():
    page = page_of(MARKUP, {"output_type": "stream", "name": "stdout", "text": MARKUP})
    assert not page.select("img")
    for place in ("title", "h1", "p.aside", ".rlm-answer", ".rlm-open", "section pre:last-child"):
        assert MARKUP in page.select_one(place).text
    assert "Partial answer" in page.text


def test_an_output_that_was_not_cleaned_can_neither_run_nor_fetch():
    html = f'<b onclick="a()">kept</b><meta http-equiv="refresh" content="0;x.html">{MARKUP}'
    outputs = [{"text/html": html}, {"image/png": '" onload="a()'}]
    page = page_of("", *({"output_type": "display_data", "data": data} for data in outputs))
    assert "kept" in page.text
    assert "default-src 'none'" in page.select_one("meta[http-equiv]")["content"]


@pytest.mark.slow
def test_the_command_line_writes_it(server, tmp_path, monkeypatch):
    (tmp_path / "app.log").write_text(LOG)
    monkeypatch.chdir(tmp_path)
    for name, value in pointed_at(server).items():
        monkeypatch.setenv(name, value)
    server.respond = in_turn(*RUN)
    done = ipyrlm("ask", "What failed?", "app.log", "--out", "new", "--report", "new/page.html")
    assert done.returncode == 0, done.stderr
    check_the_run(tmp_path / "new/page.html")


@pytest.mark.slow
def test_the_magic_writes_it_for_the_last_question(nb, server):
    assert "no recent answer" in nb.run("%rlm report page.html").error
    server.respond = in_turn(*RUN)
    nb.ok("%%rlm\nWhat failed?")
    nb.ok("log = None\nllm_query('A call of my own')")
    nb.ok("%rlm report '~the page.html'")
    check_the_run(nb.folder / "~the page.html")
    assert "an .html file" in nb.run("%rlm report app.log").error
