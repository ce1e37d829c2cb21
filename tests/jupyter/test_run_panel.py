"""What the rows of the call tree say, and its one clock."""

import re
from pathlib import Path
from types import SimpleNamespace

import pytest

from ipyrlm.agent.recursion.shares import share_of
from ipyrlm.core import events
from ipyrlm.core.answer import Answer
from ipyrlm.core.call_tree import CallTree
from ipyrlm.core.source import PLAIN_VALUE, READING_ONLY, Parcel
from ipyrlm.jupyter.widgets import run_panel
from ipyrlm.jupyter.widgets.tree_limits import differences
from ipyrlm.rpc.protocol import Child
from ipyrlm.sources import open_source
from ipyrlm.sources.strings import Text
from paging import words

LONG = "Read this part of the log with care, and say what went wrong in the service called "


def start(panel, task, question, share=""):
    panel.apply(events.TaskStarted(task=task, kind="agent", question=question, share=share))


def finish(panel, task, text):
    answer = Answer(task_id=task, status="complete", stop_reason="final", text=text)
    panel.apply(events.TaskFinished(task=task, answer=answer))


def panel_of(*children):
    panel = run_panel.RunPanel(CallTree(), run_panel.Controls(print), Path())
    start(panel, "0", "Why?")
    for number, (question, share) in enumerate(children, 1):
        start(panel, f"0.{number}", question, share)
        finish(panel, f"0.{number}", f"Found {number}.")
    return panel


def rows(panel, live=True):
    titles = re.findall(r'rlm-title">(.*?)<span class="rlm-figures', panel.html(live=live), re.S)
    return list(map(words, titles))


@pytest.mark.parametrize("live", [True, False], ids=["live", "saved"])
def test_twenty_children_show_their_question_once_and_each_its_part_and_answer(live):
    panel = panel_of(*(("What failed?", f"app.log:{n}") for n in range(1, 21)))
    assert rows(panel, live) == ["Why?", *(f"0.{n} app.log:{n} → Found {n}." for n in range(1, 21))]
    assert words(panel.html(live=live)).count("Each was asked: What failed?") == 1
    assert "0.20 What failed? · app.log:20" in panel.text()


def test_children_with_the_same_data_show_where_their_questions_differ():
    panel = panel_of((LONG + "db.", "app.log"), (LONG + "api.", "app.log"))
    assert rows(panel)[1:] == [
        "0.1 …in the service called db. → Found 1.",
        "0.2 …in the service called api. → Found 2.",
    ]
    assert "Each was given: app.log" in words(panel.html(live=True))


def test_labels_keep_a_short_start_and_cut_one_with_no_spaces():
    assert differences(["Count a", "Count b"]) == ["Count a", "Count b"]
    assert differences(["x" * 500 + "a", "x" * 500 + "b"]) == [f"…{'x' * 20}{c}" for c in "ab"]


def test_a_childs_words_stay_text():
    markup = '"><img src=x>'
    panel = panel_of((markup, markup), (markup, markup), (f"{markup}?", markup))
    finish(panel, "0.1", markup)
    assert "<img" not in panel.html(live=True)


def test_no_time_in_the_panel_counts_waiting_for_the_user(monkeypatch):
    clock = SimpleNamespace(now=100.0)
    monkeypatch.setattr(run_panel, "time", SimpleNamespace(monotonic=lambda: clock.now))
    panel = panel_of()
    model = SimpleNamespace(label="a model", human=False)
    panel.apply(events.RunStarted(model=model, limits={"timeout": 900}))
    clock.now += 2
    with panel.waiting():
        clock.now += 40
        assert re.findall(r"[\d.]+ s\b", words(panel.html(live=True))) == ["2.0 s", "2.0 s"]
    clock.now += 1
    finish(panel, "0", "Done.")
    assert re.findall(r"[\d.]+ s\b", words(panel.html(live=True))) == ["3.0 s", "3.0 s"]


def test_a_share_says_which_lines_files_or_text(tmp_path):
    def share(source):
        folder = tmp_path / f"parcel-{len(list(tmp_path.iterdir()))}"
        folder.mkdir()
        return share_of(Child(question="", parcels={"context": source._pack_(folder)}))

    (tmp_path / "logs").mkdir()
    for name in ("a.log", "b.log"):
        (tmp_path / "logs" / name).write_text("".join(f"entry {n}\n" for n in range(1, 31)))
    one = open_source(tmp_path / "logs" / "a.log", READING_ONLY)
    assert share(one[10:20]) == "a.log:11-20"
    assert share(one.grep("5")) == "3 lines of a.log:5-25"
    assert share(one.grep("nothing")) == "no lines of a.log"
    assert share(open_source(tmp_path / "logs", READING_ONLY).grep("5")) == (
        "6 lines of 2 files, from a.log"
    )
    assert share(Text("It began\nat noon. " * 99)).startswith("“It began at noon. It")
    value = Parcel(PLAIN_VALUE, {"value": [1, 2]})
    assert share_of(Child(question="", parcels={"context": value})) == "[1, 2]"
    assert share_of(Child(question="", text="Some words.")) == "“Some words.”"
