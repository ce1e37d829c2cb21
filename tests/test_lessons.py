import json
import os
import re

import nbformat
import pytest
from nbformat.sign import NotebookNotary

from ipyrlm.cli import main
from ipyrlm.cli.lessons import copy_lessons
from lesson_runner import LESSONS, NOTEBOOKS, RESULT, run, text_of

SHOWS = {
    "01": [r"payments is the most common .* in 141 of", r"0\.1 about: receipts", "^56 records"],
    "02": [
        "The answer: payments",
        "With the word: 0",
        r"^I gave up\. NameError(?s:.*)^Topic: Delivery",
        r"The RLM: .*'deliver': 10(?s:.*)'delivery': 10",
    ],
    "03": [
        r"'delivery': 286, 'payment': 97, 'a faulty product': 182, 'signing in': 75",
        r"160 messages: \[12, 9, 15, 14\].*\n320 messages: too long",
        r"^- delivery: about 362 \(299 to 425\)\n- a faulty.*\(92 to 192\)\n- payment.*\n- sign",
        r"^search +50 +70 +80 +80 +65 +63 +66\none call +10 +30 +38 +55 +69$",
        r"^RLM +20 +10 +20 +12 +18 +28 +24$",
    ],
    "04": [
        r"0\.3\.1 about: database connection lost",
        r"66 +the truth: +66\n.* 18 +the truth: +18\n.* 200 +the truth: 125",
        r"^\[partial\] This batch needs at least 3 model calls.* Raise it with --max-calls",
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
    "01": [r"The model: 59\nBy hand: +59"],
    "02": [r"Chunks of 5: .* in all 11\nChunks of 20: .* in all 4"],
    "03": ["^63 of 80 were right"],
    "04": [r"has a syntax error(?s:.*)^125 \+ 75"],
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
    if times == 2:  # As for a student who has a server of their own.
        monkeypatch.setenv("IPYRLM_MODEL", "vllm/theirs")
        monkeypatch.setenv("IPYRLM_BASE_URL", "http://127.0.0.1:1/v1")
    notebook, solved = run(lesson, tmp_path, small=True, times=times)
    assert "is not replayed" not in text_of(notebook.cells) + solved, "Run `make lessons`."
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
    assert set(re.findall(r"data/(\w+)", saved)) <= {str(int(lesson.name[:2]))}


def test_lesson_8_reads_the_published_comparison():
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
    assert (first.parent / "recordings" / "lesson-1.jsonl").is_file()


def test_an_earlier_releases_lessons_are_not_mixed_with_these(tmp_path, monkeypatch, capsys):
    monkeypatch.setenv("JUPYTER_DATA_DIR", str(tmp_path / "jupyter"))
    (earlier := tmp_path / "ipyrlm-lessons").mkdir()
    (earlier / "pictures.py").write_text("# With none of today's pictures.")
    for here in (tmp_path, earlier, tmp_path / "ipyrlm-lessons-2"):
        assert copy_lessons(here) == tmp_path / "ipyrlm-lessons-2" / LESSONS[0].name
        assert f"stay in {earlier}." in capsys.readouterr().out
    assert [path.name for path in earlier.iterdir()] == ["pictures.py"]
