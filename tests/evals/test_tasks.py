import json
from pathlib import Path

import pytest

from ipyrlm.cli import main
from ipyrlm.evals import results
from ipyrlm.evals.report import report
from ipyrlm.evals.summary import scores, verdicts
from ipyrlm.evals.tasks import Problem, Recipe, read_tasks

ROOT = Path(__file__).parents[2]
SAMPLE = ROOT / "tests/samples/tasks-v1.jsonl"
PLAN = {"version": 1, "adopt": {"min_gain": 0.1, "max_cost_ratio": 2}}
TASK = {"question": "Why?", "corpus": "logs", "answer": "disk"}


def test_the_sample_task_file_opens():
    plan, (own, count, recipe) = read_tasks(SAMPLE)
    assert (plan.adopt.min_gain, plan.repeats, plan.max_cost) == (0.1, 2, 0.05)
    assert (own.id, own.question, own.wrong) == ("disk", "Où est le disque plein ?", ["db-2"])
    assert count == Problem(
        id="task-2", question="How slow?", corpus=["a.log", "b.log"], answer=2.5, tolerance=0.1
    )
    assert recipe == Recipe(generate="links", seeds="held-out", count=3, lines=200)


def test_the_sample_result_opens_and_its_figures_follow_from_its_trials():
    result = results.load(ROOT / "tests/samples/result-v1.json")
    assert verdicts(result.trials, result.plan.adopt) == result.verdicts
    assert scores(result.trials) == result.scores
    assert "scripted, not a real model" in report(result)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
@pytest.mark.parametrize("ending", ["\r\n", "\r", "  \n\n"])
def test_a_file_as_it_is_really_saved_reads_the_same(tmp_path, encoding, ending):
    path = tmp_path / "tasks.jsonl"
    path.write_bytes(ending.join(SAMPLE.read_text("utf-8").splitlines()).encode(encoding))
    assert read_tasks(path) == read_tasks(SAMPLE)


def test_rows_that_were_exported_from_a_table_read_as_they_were_meant(tmp_path):
    path = tmp_path / "tasks.jsonl"
    rows = [PLAN | {"version": 1.0}, TASK | {"id": 7.0, "kind": "logs ", "evidence": None}]
    path.write_text("\n".join(map(json.dumps, rows)))
    assert read_tasks(path)[1] == [Problem(**TASK, id="7", kind="logs")]


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ([], "must begin with its plan"),
        ([TASK], "must begin with its plan"),
        ([{"version": 1}, TASK], "line 1: Object missing required field `adopt`"),
        ([PLAN | {"version": 2}, TASK], "newer ipyrlm"),
        ([PLAN | {"adopt": {"min_gain": 10, "max_cost_ratio": 2}}, TASK], "adopt.min_gain"),
        ([PLAN], "has 0 tasks"),
        ([PLAN, b'{"question": '], "line 2"),
        ([PLAN, b'{"question": "caf\xe9"}'], "not UTF-8"),
        ([PLAN, [TASK]], "one whole JSON object"),
        ([PLAN, TASK | {"anwser": 1}], "unknown field `anwser`"),
        ([PLAN, TASK | {"answer": " "}], "Expected some text - at `$.answer`"),
        ([PLAN, TASK | {"evidence": ["app.log"]}], "FILE:LINE"),
        ([PLAN, TASK | {"evidence": ["app.log:3"]}], "app.log:3 is not in the corpus"),
        ([PLAN, TASK | {"evidence": ["other.log:1"]}], "other.log:1 is not in the corpus"),
        ([PLAN, TASK | {"corpus": "gone.log"}], "odd [name]/gone.log"),
        ([PLAN, TASK | {"corpus": "empty.log"}], "corpus is empty"),
        ([PLAN, TASK | {"corpus": "."}], "gives the answers away"),
        ([PLAN, TASK | {"corpus": "*.jsonl"}], "gives the answers away"),
        ([PLAN, TASK | {"id": 1}, TASK | {"id": "1"}], "task 1 twice"),
        ([PLAN, {"generate": "haystack"}], "haystack"),
        ([PLAN, *[{"generate": "links", "count": 1_500}] * 2], "has 3,000 tasks"),
    ],
)
def test_a_bad_task_file_is_refused_with_its_cause(tmp_path, capsys, rows, message):
    folder = tmp_path / "odd [name]"
    (folder / "logs").mkdir(parents=True)
    (folder / "logs/app.log").write_text("one\ntwo\n")
    (folder / "empty.log").touch()
    lines = (row if isinstance(row, bytes) else json.dumps(row).encode() for row in rows)
    (folder / "tasks.jsonl").write_bytes(b"\n".join(lines))
    assert main(["eval", str(folder / "tasks.jsonl"), "--model", "scripted/none.py:none"]) == 2
    assert message in capsys.readouterr().err
