import numpy as np
import pytest
from msgspec.structs import replace

from ipyrlm.core.answer import Answer, Usage
from ipyrlm.core.evidence import Claim, Evidence
from ipyrlm.evals import scoring, summary
from ipyrlm.evals.results import STRATEGIES, Trial
from ipyrlm.evals.tasks import Problem, Threshold


def problem(answer="x", **fields):
    return Problem(question="?", corpus="c", answer=answer, **fields)


def lines(first, last, file="a.log", ok=True):
    return Evidence(
        document_id=file, content_hash="", start_line=first, end_line=last, reference_ok=ok
    )


def claim(*evidence, statement="It is so", by="0", against=()):
    return Claim(
        statement=statement, made_by=by, cell="", evidence=[*evidence], counterevidence=[*against]
    )


def answer(*claims, status="complete", reason="final", value=None):
    return Answer(
        task_id="0", status=status, stop_reason=reason, text="", value=value, claims=[*claims]
    )


@pytest.mark.parametrize(
    ("task", "right", "wrong"),
    [
        (problem("db-7"), ["DB-7", "It was `db-7`."], ["db-70", "db-7-b", "db", 7, None]),
        (problem("10.0.0.1"), ["10.0.0.1:80"], ["10.0.0.12", "10.0.0.1.5"]),
        (problem("C++"), ["c++"], ["C", "C#"]),
        (problem("K1", wrong=["K2"]), ["K1"], ["K1 or K2", "K1" + " and so on" * 20]),
        (problem("disk full", wrong=["disk"]), ["Disk  full"], ["disk"]),
        (problem("approved", wrong=["not approved"]), ["Approved"], ["not approved"]),
        (problem("db-7"), ["db\N{NON-BREAKING HYPHEN}7"], ["db 7"]),
        (problem("5"), ["5", "- 5"], ["-5", "\N{MINUS SIGN}5"]),
        (problem(1), [1, 1.0], [True, "1", 1.0001, 10**400]),
        (problem(2**60 + 1), [2**60 + 1], [2**60]),
        (problem(0.3), [0.1 + 0.2], [0.31]),
        (problem(100, tolerance=2), [98, 101.5], [103]),
        (problem(False), [False], [0, None, "false"]),
        (problem(["a", "B"]), [["b", "A"]], [["a"], ["a", "b", "c"], "a B"]),
        (problem([]), [[]], [None, ["a"]]),
    ],
)
def test_what_is_right(task, right, wrong):
    assert [value for value in right + wrong if scoring.is_right(task, value)] == right


def test_misses_are_told_apart():
    endings = [
        answer(value="x", status="partial"),
        answer(value="y"),
        answer(value="y", status="partial"),
        answer(status="partial", reason="max_cost"),
        answer(status="blocked", reason="schema"),
    ]
    outcomes = [scoring.outcome(problem(), ending) for ending in endings]
    assert outcomes == ["right", "wrong", "unsure", "limit", "failed"]


def test_coverage_counts_only_references_that_are_valid_and_pointed():
    task = problem(evidence=["a.log:5", "a.log:100-110", "b.log:5", "b.log:9"])
    assert scoring.coverage(task, answer(claim(lines(4, 6), lines(110, 111), lines(5, 5)))) == 0.5
    assert scoring.coverage(task, answer(claim(lines(5, 5, ok=False), lines(1, 2_000)))) == 0
    assert scoring.coverage(problem(), answer(claim(lines(5, 5)))) is None
    dense = problem(evidence=[f"a.log:{n}" for n in range(1, 500)])
    assert scoring.coverage(dense, answer(claim(lines(1, 10)))) == 0.5
    assert scoring.coverage(dense, answer(claim(lines(1, 499)))) == 1


def test_contradictions_are_those_left_in_the_answer():
    yes = claim(statement="The route checks the tenant", by="0.1")
    no = claim(statement="The route does not check the tenant", by="0.2")
    assert scoring.contradictions(answer(yes, value=1)) == 0
    assert scoring.contradictions(answer(yes, no, claim(against=[lines(1, 1)]), value=1)) == 2


def trials(tasks, rights, costs=None, repeats=1):
    """Each strategy is right on its first so many tasks."""
    blank = {"kind": "k", "status": "complete", "stop_reason": "final", "text": ""}
    blank |= {"value": None, "coverage": None}
    counts = dict.fromkeys(["references", "invalid_references", "contradictions", "sub_calls"], 0)
    return [
        Trial(
            task=f"t{task}",
            strategy=name,
            repeat=repeat,
            outcome="right" if task < rights.get(name, 0) else "wrong",
            usage=Usage(input_tokens=100, cost=(costs or {}).get(name, 0.01)),
            seconds=1,
            **blank,
            **counts,
        )
        for task in range(tasks)
        for name in STRATEGIES
        for repeat in range(repeats)
    ]


@pytest.mark.parametrize(
    ("run", "against", "decision"),
    [
        (trials(40, {"retrieval": 15, "rlm": 35}), "retrieval", "adopt"),
        (trials(40, {"retrieval": 15, "rlm": 35}, {"rlm": 0.021}), "retrieval", "reject"),
        (trials(40, {"batches": 35, "rlm": 35}), "batches", "reject"),
        (trials(40, {"batches": 30, "rlm": 35}), "batches", "inconclusive"),
        (trials(2, {"rlm": 2}, {"batches": 0.009}, repeats=50), "batches", "inconclusive"),
    ],
)
def test_the_verdict_is_against_the_best_baseline(run, against, decision):
    verdict = summary.verdicts(run, Threshold(min_gain=0.1, max_cost_ratio=2))[0]
    assert (verdict.strategy, verdict.against, verdict.decision) == ("rlm", against, decision)


def test_a_model_with_no_price_is_judged_by_tokens():
    run = [
        replace(t, usage=Usage(input_tokens=300 if t.strategy == "rlm" else 100, cost=None))
        for t in trials(3, {})
    ]
    assert summary.verdicts(run, Threshold(min_gain=0, max_cost_ratio=2))[0].cost_ratio == 3
    assert summary.scores(run)["rlm"].cost is None


@pytest.mark.parametrize("tasks", [8, 40])
def test_the_intervals_hold_the_truth_about_as_often_as_they_say(tasks):
    random = np.random.default_rng(1)
    shares = gains = 0
    for _ in range(400):
        one, other = (1.0 * (random.random(tasks) < chance) for chance in (0.8, 0.5))
        share, gain = summary.share(one.tolist()), summary.difference((one - other).tolist())
        shares += share.low <= 0.8 <= share.high
        gains += gain.low <= 0.3 <= gain.high
    assert 0.92 < shares / 400 < 0.99
    assert 0.92 < gains / 400 < 0.99
