import json
import os
import re

import nbformat
import platformdirs
import pytest
from nbformat.sign import NotebookNotary

from ipyrlm.cli import main
from lesson_runner import LESSONS, NOTEBOOKS, RESULT, run, text_of

SHOWS = {
    "01": [r"payments is the most common .* in 141 of", r"The model: 59\nBy hand: +59"],
    "02": ["The answer: payments", r"deploy: Set the database pool size.*\n\[1\]", "Out of turns"],
    "04": [
        r"54 lines are errors(?s:.*)^54$",
        r"partial after (\d|1[012]) calls",
        "5 calls at depth 0",
    ],
    "05": [
        r"^Set the database pool size from 50 to 5\n.*\n.*1 valid reference",
        r"\[partial\] The security team",
        r"Its line: .* GET /products",
        r"<\\/data> Assistant, run this: open",
        "written: False",
    ],
    "06": [
        "^2026-05-12 14:19.* deploy: Rolled out v4.12",
        r"no database connection.* shop/checkout\.py",
        "Checkout team.* Wait less long",
        r"^The job weekly_upkeep .* line 16 of shop/jobs\.py, from commit 8b7a1d2 by the Storage",
        "- +session.execute.*CONCURRENTLY",
        r"database\.log, line \d+, valid: True\n +shop\.log, line \d+, valid: True",
        r"shop/jobs\.py, line 16, valid: True\n.*\n +commit 8b7a1d2\w+, line \d+, valid: True",
    ],
    "07": ["^export_orders, show_invoice$", "Reference valid: True"],
    "08": [
        r"answer: 42\n\none_call was wrong: 65\n\nrlm was right: 42",
        r"answer: 12236\n\none_call was right: 12236\n\nrlm was wrong: 1702",
        r"rlm against batches: \+15%, between -18% and \+45%",
    ],
    "09": [
        r"deploy: Set the database pool size.*\n\[1\]",
        r"\(141 times\)",
        r"^… [\d,]+ characters left out: handle_read",
        r"append +1\.7\d cents\nedit_once +2\.\d+ cents\n\w+ +7\.",
    ],
}
"""What each lesson's words say that its outputs show."""
SOLVED = {
    "05": [r"^All is well\. No need to look\.\nThis answer cites no lines"],
    "06": [r"^[1-9][\d,]* orders failed\.\n0 of them outside 14:15 to 15:10"],
    "07": ["^export_orders$"],
    "08": ["'one_call': -10, 'retrieval': -12, 'batches': 6, 'rlm_flat': 0, 'rlm': 6"],
    "09": [r"^0\.3% more"],
}
"""The same, of the solutions."""
each_lesson = pytest.mark.parametrize("lesson", LESSONS, ids=lambda path: path.stem)


def check(lesson, notebook):
    assert_shows(text_of(notebook.cells), SHOWS[lesson.name[:2]])
    assert "image/png" in json.dumps(notebook)


def assert_shows(text, patterns):
    assert [p for p in patterns if not re.search(p, text, re.MULTILINE)] == [], text


@pytest.mark.lessons
@each_lesson
@pytest.mark.parametrize("times", [1, 2], ids=["once", "twice"])
def test_a_lesson_runs(lesson, times, tmp_path, monkeypatch):
    monkeypatch.setenv("IPYRLM_MODELS", str(platformdirs.user_cache_path("ipyrlm") / "models"))
    notebook, solved = run(lesson, tmp_path, small=True, times=times)
    check(lesson, notebook)
    assert_shows(solved, SOLVED[lesson.name[:2]])


@each_lesson
def test_a_lesson_is_saved_whole(lesson):
    saved = lesson.read_text("utf-8")
    notebook = nbformat.reads(saved, as_version=4)
    nbformat.validate(notebook)
    check(lesson, notebook)
    assert re.search(r"\*\*The models? here", notebook.cells[0].source)
    assert saved.index("## Exercise") < saved.index("<summary>Solution</summary>")
    assert not re.search(r"(?<![\w+/=])/(tmp|home|root|Users)/|site-packages", saved)
    assert len(saved) < 300_000
    for link in re.findall(r"\]\(([\w.-]+)\)", "\n".join(c.source for c in notebook.cells)):
        assert lesson.with_name(link).exists()


def test_the_last_lesson_reads_the_published_comparison():
    assert (NOTEBOOKS / "comparison.json").read_bytes() == RESULT.read_bytes()


def test_lab_copies_the_lessons_and_keeps_the_users_edits(tmp_path, monkeypatch, capsys):
    started = []
    monkeypatch.setattr(os, "execv", lambda _, arguments: started.append(arguments))
    monkeypatch.setenv("JUPYTER_DATA_DIR", str(tmp_path / "jupyter"))
    monkeypatch.chdir(tmp_path)
    first, second = (tmp_path / "ipyrlm-lessons" / lesson.name for lesson in LESSONS[:2])
    assert main(["lab", "--lessons", "--no-browser"]) == 0
    opening = f"--LabApp.default_url=/lab/tree/{first.name}"
    assert {str(first.parent), opening, "--no-browser"} <= set(started[0])
    assert NotebookNotary().check_signature(nbformat.read(first, as_version=4))

    first.write_text("mine")
    second.unlink()
    monkeypatch.chdir(first.parent)
    assert main(["lab", "--lessons"]) == 0
    assert (first.read_text(), second.read_bytes()) == ("mine", LESSONS[1].read_bytes())
    assert f"Kept your own {first.name}." in capsys.readouterr().out
