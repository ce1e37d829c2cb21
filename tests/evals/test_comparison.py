"""Whole comparisons, against a model on the loopback server."""

import asyncio
import json
import os
import re
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from driving import LOG, by_question, cell, pointed_at, wait_until
from ipyrlm import sandbox
from ipyrlm.budget import meter
from ipyrlm.budget.deadline import Deadline
from ipyrlm.cli import main
from ipyrlm.core.errors import ModelError
from ipyrlm.evals import plot, results
from ipyrlm.evals.prepared_task import Corpora, PreparedTask
from ipyrlm.evals.room import likely_tokens
from ipyrlm.evals.tasks import read_tasks
from ipyrlm.evals.trials import Harness
from ipyrlm.headless.opening_cell import likeliest_kind
from ipyrlm.store.reply_cache import replies_folder
from loopback import Loopback, Send, Usage

PLAN = {"version": 1, "adopt": {"min_gain": 0.1, "max_cost_ratio": 2}, "repeats": 1}
TASK = {"question": "Count the errors.", "corpus": "app.log", "answer": 3}
EVIDENCE = {"evidence": ["app.log:2", "app.log:4-5"]}
COUNT = cell("hits = log.grep('ERROR')\nFINAL(len(hits), claims=[claim('Errors', hits)])")
COMMAND = ["eval", "tasks.jsonl", "--out", "out", "--yes"]
RESULT = Path("out/result.json")


def as_json(call, **fields):
    """A baseline's reply, with the fields that it was asked for."""
    blank = {"reasoning": "", "notes": "", "search": "", "answer": 0, "lines": [], "against": []}
    asked = call.messages[0][1].partition("<data")[0]
    return json.dumps({k: v for k, v in (blank | fields).items() if f'"{k}": ' in asked})


def counter(call):
    """A faultless model: it counts the errors that it is shown, and adds up its notes."""
    if call.messages[0][0] == "system":
        return COUNT
    shown = "\n".join(text for role, text in call.messages if role == "user")
    lines = [int(n) for n in re.findall(r"(\d+): .* ERROR", shown)]
    total = sum(map(int, re.findall(r"Found (\d+)", shown))) or len(lines)
    cited = [f"app.log:{line}" for line in lines[:20]]
    return as_json(call, notes=f"Found {total}", answer=total, lines=cited)


@pytest.fixture
def server(tmp_path, monkeypatch):
    (tmp_path / "app.log").write_text(LOG)
    monkeypatch.chdir(tmp_path)
    write(TASK | EVIDENCE)
    with Loopback(counter) as server:
        for name, value in pointed_at(server).items():
            monkeypatch.setenv(name, value)
        yield server


@pytest.fixture
def run(server, tmp_path):
    """One trial alone."""

    async def run(strategy, task, plan):
        write(task, **plan)
        plan, (problem,) = read_tasks(Path("tasks.jsonl"))
        harness = Harness(plan, {}, tmp_path)
        corpus = Corpora(Path("tasks.jsonl"), RESULT, likeliest_kind).open(problem)
        (tmp_path / "packed").mkdir()
        window = harness.settings.window or 128_000
        prepared = PreparedTask.of(problem, *corpus, tmp_path / "packed", window)
        return await harness.run(strategy, prepared, 1)

    return lambda strategy, task=TASK, **plan: asyncio.run(run(strategy, task, plan))


@pytest.fixture
def calls_take(server, monkeypatch):
    """Replaces the clock that baselines read. The run's own timer is left as it is."""

    def calls_take(seconds, of):
        left = property(lambda _: of - seconds * len(server.calls))
        monkeypatch.setattr(Deadline, "remaining", left)

    return calls_take


def write(*tasks, **plan):
    Path("tasks.jsonl").write_text("\n".join(map(json.dumps, [PLAN | plan, *tasks])))


def long_log(lines):
    rows = (
        f"10:00:00 {'INFO' if n % 7 else 'ERROR'} api: event {n}\n" for n in range(1, lines + 1)
    )
    Path("app.log").write_text("".join(rows))
    return TASK | {"answer": lines // 7}


def test_a_whole_comparison(server, capsys):
    write(TASK | EVIDENCE | {"kind": "$a|b$"}, repeats=2)
    assert main(COMMAND) == 0
    out, err = capsys.readouterr()
    result = results.load(RESULT)
    assert [(t.outcome, t.coverage, t.invalid_references) for t in result.trials] == [
        ("right", 1, 0)
    ] * 10
    assert [t.strategy for t in result.trials[::5]] == ["one_call", "retrieval"]
    assert (
        sum(t.usage.input_tokens + t.usage.output_tokens for t in result.trials)
        == server.billed.total
    )
    assert all(trial.usage.model_calls and trial.usage.cost for trial in result.trials)
    assert not any(b"FINAL" in file.read_bytes() for file in replies_folder().iterdir())
    assert err.index("At the very most: $1.00, 2,000,000 tokens") < err.index("10/10")
    assert r"$a\|b$" in out
    assert "made no sub-calls" in out
    assert Path("out/result.png").read_bytes().startswith(b"\x89PNG")

    server.calls.clear()
    assert main(COMMAND[:-1]) == 0
    assert (capsys.readouterr().out, server.calls) == (out, [])


def test_nothing_is_spent_without_consent(server, capsys):
    assert main(COMMAND[:-1]) == 2
    assert "At the very most: $0.5000" in capsys.readouterr().err
    assert server.calls == []


def test_an_outage_is_not_scored_and_the_run_resumes(server, capsys, monkeypatch):
    monkeypatch.setattr(meter, "FIRST_BACKOFF", 0)
    monkeypatch.setattr(plot, "draw", lambda *_: None)
    down = Send(status=503, body={"error": {"message": "busy"}})
    server.respond = lambda call: down if '"notes"' in call.prompt else counter(call)
    assert main(COMMAND) == 1
    assert "The same command resumes" in capsys.readouterr().err
    kept = results.load(RESULT).trials
    assert [trial.strategy for trial in kept] == ["one_call", "retrieval"]

    write(TASK | EVIDENCE, adopt={"min_gain": -0.5, "max_cost_ratio": 2})
    assert main(COMMAND) == 2
    write(TASK | EVIDENCE)
    Path("app.log").write_text(LOG + LOG)
    assert main(COMMAND) == 2
    assert capsys.readouterr().err.count("is from another plan") == 2

    Path("app.log").write_text(LOG)
    server.respond = counter
    assert main(COMMAND) == 0
    assert "3 trials to run, after 2 already done" in capsys.readouterr().err
    trials = results.load(RESULT).trials
    assert (trials[:2], [trial.outcome for trial in trials]) == (kept, ["right"] * 5)


def test_an_outage_in_a_sub_call_is_not_the_rlms_miss(server, run, monkeypatch):
    monkeypatch.setattr(meter, "FIRST_BACKOFF", 0)
    down = Send(status=503, body={"error": {"message": "busy"}})
    delegate = cell("llm_query_batched(['One', 'Two'])\nFINAL(0)")
    server.respond = lambda call: delegate if "Count the" in call.prompt else down
    with pytest.raises(ModelError, match="busy"):
        run("rlm")


@pytest.mark.parametrize("setting", ["PRICE_INPUT", "CONCURRENCY", "MAX_TOOL_CALLS"])
def test_a_resume_under_other_settings_is_refused(server, monkeypatch, capsys, setting):
    monkeypatch.setattr(meter, "FIRST_BACKOFF", 0)
    monkeypatch.setenv("IPYRLM_PRICE_INPUT", "1")
    monkeypatch.setenv("IPYRLM_PRICE_OUTPUT", "1")
    server.respond = lambda call: Send(status=503) if server.calls[1:] else counter(call)
    assert main(COMMAND) == 1
    monkeypatch.setenv(f"IPYRLM_{setting}", "7")
    assert main(COMMAND) == 2
    assert "is from another plan" in capsys.readouterr().err


def test_out_must_be_a_folder(server, capsys):
    Path("out").write_text("mine")
    assert main(COMMAND) == 2
    assert "out is a file" in capsys.readouterr().err


@pytest.mark.slow
def test_ctrl_c_keeps_what_had_finished_and_a_second_run_is_kept_out(server, capfd):
    server.respond = lambda c: Send(delay=600) if c.messages[0][0] == "system" else counter(c)
    command = [sys.executable, "-m", "ipyrlm", *COMMAND]
    with subprocess.Popen(command, start_new_session=True) as running:
        try:
            wait_until(lambda: any(call.messages[0][0] == "system" for call in server.calls), 90)
            assert main(COMMAND) == 2
        finally:
            os.killpg(running.pid, signal.SIGINT)
    assert running.returncode == 130
    said = capfd.readouterr().err
    assert "Another comparison is running" in said
    assert "Traceback" not in said
    assert [trial.outcome for trial in results.load(RESULT).trials] == ["right"] * 3


@pytest.mark.parametrize("strategy", results.STRATEGIES)
def test_no_strategy_outspends_the_budget(server, run, strategy):
    spend = cell("llm_query_batched(['\\n'.join(part) for part in log.chunks(4000)])")
    greedy = {"search": "event", "answer": 1}
    server.respond = lambda c: spend if c.messages[0][0] == "system" else as_json(c, **greedy)
    trial = run(strategy, long_log(10_000), token_budget=40_000)
    assert 0 < trial.usage.input_tokens + trial.usage.output_tokens == server.billed.total <= 40_000


@pytest.mark.parametrize("strategy", ["batches", "rlm"])
def test_the_deadline_is_an_outcome_and_not_an_error(server, run, strategy):
    server.respond = lambda call: Send(delay=600)
    assert run(strategy, timeout=0.2).outcome == "limit"


def test_one_call_shows_the_best_passages_and_fewer_after_an_overflow(server, run, monkeypatch):
    monkeypatch.setenv("IPYRLM_WINDOW", "4000")
    error = {"message": "This model's maximum context length is 4000 tokens."}
    too_long = Send(status=400, body={"error": error})
    server.respond = lambda call: too_long if len(call.prompt) > 4_500 else counter(call)
    run("one_call", long_log(5_000) | {"question": "What was event 4321?"})
    assert len(server.calls) > 1
    assert 3_000 < len(server.calls[-1].prompt) <= 4_500
    assert "\n4321: 10:00:00 INFO api: event 4321\n" in server.calls[-1].prompt


@pytest.mark.parametrize(
    ("strategy", "least"), [("one_call", 1_200), ("retrieval", 450), ("batches", 800)]
)
def test_a_small_window_is_used_and_not_overrun(server, run, monkeypatch, strategy, least):
    def sent(call):
        return sum(likely_tokens(text) for _, text in call.messages)

    monkeypatch.setenv("IPYRLM_WINDOW", "2048")
    server.respond = lambda call: Send(as_json(call, search="event"), usage=Usage(sent(call), 20))
    run(strategy, long_log(300) | {"question": "Which api event failed?"})
    assert sent(server.calls[0]) > least
    assert all(sent(call) + call.max_tokens <= 2_048 for call in server.calls)
    assert len({call.messages[0][1].partition("<data")[0] for call in server.calls}) <= 2


def test_retrieval_stops_searching_before_the_deadline(server, run, calls_take):
    calls_take(35, of=90)
    server.respond = lambda call: as_json(call, search="event", answer=len(server.calls))
    trial = run("retrieval", long_log(2_000))
    assert (trial.status, trial.value, len(server.calls)) == ("complete", 2, 2)


def test_batches_stop_reading_while_there_is_time_to_answer(server, run, calls_take, monkeypatch):
    monkeypatch.setenv("IPYRLM_WINDOW", "6000")
    monkeypatch.setenv("IPYRLM_CONCURRENCY", "1")
    calls_take(25, of=90)
    trial = run("batches", long_log(2_000))
    assert (trial.stop_reason, trial.value > 0, len(server.calls)) == ("unread", True, 3)


@pytest.mark.parametrize("seconds_left", [0.5, 1.05])
def test_a_repair_that_runs_out_of_time_does_not_lose_the_answer(
    server, run, calls_take, seconds_left
):
    calls_take(90 - seconds_left, of=90)
    server.respond = lambda call: (
        Send(delay=600) if call.messages[1:] else as_json(call, answer=3, lines=["app.log:99"])
    )
    trial = run("one_call")
    assert (trial.outcome, trial.invalid_references) == ("right", 1)


@pytest.mark.parametrize("strategy", results.STRATEGIES)
def test_a_csv_is_a_table_whose_rows_are_cited(server, run, strategy):
    Path("tickets.csv").write_text('id,plan,body\n1,free,"Two\nlines"\n2,pro,Lost card\n')
    query = cell(
        "rows = table.where(\"plan = 'pro'\")\nFINAL(len(rows), claims=[claim('Pro', rows)])"
    )
    cited = ["tickets.csv:2"]
    server.respond = lambda c: (
        query if c.messages[0][0] == "system" else as_json(c, answer=1, lines=cited)
    )
    asked = {"question": "How many are pro?", "corpus": "tickets.csv", "answer": 1}
    trial = run(strategy, asked | {"evidence": cited})
    assert (trial.outcome, trial.coverage, trial.invalid_references) == ("right", 1, 0)
    assert "rlm" in strategy or any('\n2: {"id":2,"plan":"pro"' in c.prompt for c in server.calls)


def test_retrieval_follows_a_link_through_a_repository(server, run):
    Path("src").mkdir()
    Path("src/routes.py").write_text("def export_report():\n    return guardAccess()\n")
    Path("src/policy.py").write_text("\n" * 50 + "def guardAccess():\n    return 'owner'\n")
    cited = ["policy.py:50-52"]
    server.respond = lambda call: (
        as_json(call, answer="owner", lines=cited)
        if "52:     return 'owner'" in call.prompt
        else as_json(call, answer="?", search="guard")
    )
    asked = {"question": "Who may get reports?", "corpus": "src", "answer": "owner"}
    trial = run("retrieval", asked | {"evidence": ["policy.py:51-52"]})
    assert (trial.outcome, trial.coverage, trial.usage.model_calls) == ("right", 1, 2)


def test_batches_read_every_line_once_and_condense_their_notes(server, run, monkeypatch):
    monkeypatch.setenv("IPYRLM_WINDOW", "6000")
    trial = run("batches", long_log(2_000))
    assert trial.outcome == "right"
    assert any("write one note for all" in call.prompt for call in server.calls)


def test_notes_that_cannot_be_condensed_are_kept(server, run, monkeypatch):
    monkeypatch.setenv("IPYRLM_WINDOW", "6000")
    server.respond = lambda c: "No." if "one note for all" in c.messages[0][1] else counter(c)
    trial = run("batches", long_log(2_000))
    assert (trial.status, trial.value > 0) == ("complete", True)


def test_batches_that_run_out_of_budget_still_answer_from_the_best_parts(server, run):
    task = long_log(10_000) | {"question": "What was event 9999?"}
    trial = run("batches", task, token_budget=30_000)
    assert (trial.outcome, trial.stop_reason) == ("limit", "unread")
    assert trial.value > 0
    assert any("event 9999\n" in call.prompt for call in server.calls)


@pytest.mark.parametrize("strategy", ["one_call", "rlm"])
def test_a_bad_reference_goes_back_once_and_then_counts(server, run, strategy):
    forged = cell("FINAL(3, claims=[claim('x', [cite('app.log', 2), cite('app.log', 99)])])")
    cited = [f"app.log:{line}" for line in (2, 99)]
    server.respond = lambda c: forged if strategy == "rlm" else as_json(c, answer=3, lines=cited)
    trial = run(strategy, TASK | EVIDENCE)
    assert (trial.references, trial.invalid_references, trial.coverage) == (2, 1, 0.5)
    assert (trial.status, trial.usage.model_calls) == ("partial", 2)


@pytest.mark.parametrize("strategy", ["one_call", "retrieval"])
def test_a_repair_that_overflows_does_not_lose_the_answer(server, run, strategy):
    too_long = Send(status=400, body={"error": {"message": "maximum context length exceeded"}})
    server.respond = lambda call: (
        too_long if call.messages[1:] else as_json(call, answer=3, lines=["app.log:99"])
    )
    trial = run(strategy)
    assert (trial.outcome, trial.invalid_references) == ("right", 1)


def test_notes_that_are_malformed_are_not_a_limit(server, run):
    server.respond = lambda call: "Some." if '"notes": ' in call.messages[0][1] else as_json(call)
    assert run("batches").outcome == "unsure"


def test_whatever_a_baseline_cites_is_checked(server, run):
    odd = ["line 2", "app.log:0", "app.log:5-2", "app.log:1-999999999", "../tasks.jsonl:1"]
    server.respond = lambda call: as_json(call, answer=3, lines=odd, against=["app.log:6"])
    trial = run("retrieval")
    assert (trial.references, trial.invalid_references, trial.contradictions) == (6, 5, 1)


def test_a_baseline_that_never_sends_json_fails(server, run):
    server.respond = lambda call: "Three, I think."
    trial = run("one_call")
    assert (trial.outcome, trial.usage.model_calls) == ("failed", 2)


@pytest.mark.parametrize(("strategy", "value", "sub_calls"), [("rlm", 3, 1), ("rlm_flat", -1, 0)])
def test_only_the_full_rlm_has_sub_calls(server, run, strategy, value, sub_calls):
    delegate = cell("a = sub_RLM('Part of it', log.tail(5))\nFINAL(a.value, claims=a.claims)")
    part = COUNT.replace("log.", "context.")
    server.respond = by_question(Count=[delegate, cell("FINAL(-len(contexts))")], Part=[part])
    trial = run(strategy, TASK | EVIDENCE)
    assert (trial.value, trial.sub_calls, trial.coverage) == (value, sub_calls, sub_calls)
    assert trial.usage.model_calls == len(server.calls) == 2


@pytest.mark.skipif(bool(sandbox.unavailable()), reason="no confinement on this machine")
def test_the_models_code_cannot_read_the_answers(server, run, tmp_path, monkeypatch):
    monkeypatch.setenv("IPYRLM_APPROVE", "auto")
    peek = cell(f"FINAL(len(open({str(tmp_path / 'tasks.jsonl')!r}).read()))")
    server.respond = by_question(Count=[peek, cell("FINAL(-1)")])
    trial = run("rlm")
    assert trial.value == -1
    assert "PermissionError" in server.calls[1].prompt
