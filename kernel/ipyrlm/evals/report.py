"""A finished comparison in words, as Markdown that also reads well in a terminal."""

from collections.abc import Callable, Sequence

from ipyrlm.core.answer import dollars
from ipyrlm.core.chat import ModelInfo
from ipyrlm.core.text import counted, one_line
from ipyrlm.evals.results import Estimate, Outcome, Result, StrategyScore, Verdict


def report(result: Result) -> str:
    scores = result.scores
    kinds = dict.fromkeys(task.kind for task in result.tasks)
    quality = [
        [
            name,
            _span(s.correct, _percent),
            _span(s.coverage, _percent),
            _invalid(s),
            f"{s.contradictions:,}",
        ]
        for name, s in scores.items()
    ]
    price = [
        [
            name,
            _span(s.tokens, "{:,.0f}".format),
            _cost(s),
            _span(s.seconds, "{:,.1f}".format),
            f"{s.sub_calls:,}",
        ]
        for name, s in scores.items()
    ]
    by_kind = [
        [name, *(_outcomes(s.outcomes[kind]) for kind in kinds)] for name, s in scores.items()
    ]
    return "\n\n".join(
        [
            f"{title(result)}. Means for a trial, with 95% intervals.",
            _table(
                ["", "Right", "Evidence covered", "Invalid references", "Contradictions"], quality
            ),
            _table(["", "Tokens", "Cost", "Seconds", "Sub-calls in all"], price),
            _table(["", *kinds], by_kind),
            threshold(result),
            "\n".join(f"- {_comparison(verdict)}" for verdict in result.verdicts),
            verdict_in_words(result),
        ]
    )


def title(result: Result) -> str:
    model = ModelInfo(name=result.model, window=0, scripted=result.scripted).label
    return (
        f"{model}: {counted(len(result.tasks), 'task')}, {counted(result.plan.repeats, 'repeat')}"
    )


def threshold(result: Result) -> str:
    adopt = result.plan.adopt
    return (
        f"Threshold: a gain of at least {_points(adopt.min_gain)} points, "
        f"at no more than {adopt.max_cost_ratio:g}× the cost."
    )


def verdict_in_words(result: Result) -> str:
    verdict = result.verdicts[0]
    rival = f"the best baseline, {verdict.against}"
    costly = (verdict.cost_ratio or 0) > result.plan.adopt.max_cost_ratio
    weak = verdict.gain.high < result.plan.adopt.min_gain
    missed = " and ".join(name for name, is_so in (("gain", weak), ("cost", costly)) if is_so)
    why = {
        "adopt": f"The RLM clears the threshold against {rival}.",
        "reject": f"The RLM misses the threshold on {missed} against {rival}.",
        "inconclusive": "The interval spans the threshold, and more tasks would narrow it.",
    }[verdict.decision]
    if verdict.decision == "inconclusive" and verdict.cost_ratio is None:
        why = "The best baseline made no call, so the budget may be too small."
    if not result.scores["rlm"].sub_calls:
        why += "\nThe RLM made no sub-calls, so recursion itself was not tested."
    return f"Verdict: {verdict.decision}. {why}"


def _comparison(verdict: Verdict) -> str:
    gain = verdict.gain
    ratio = "an unknown multiple of" if verdict.cost_ratio is None else f"{verdict.cost_ratio:.2f}×"
    return (
        f"{verdict.strategy} against {verdict.against}: {_points(gain.mean)} points "
        f"({_points(gain.low)} to {_points(gain.high)}) at {ratio} the cost: {verdict.decision}"
    )


def _points(share: float) -> str:
    return f"{round(share * 100, 1) + 0.0:+g}"


def _percent(share: float) -> str:
    return f"{share:.0%}"


def _span(estimate: Estimate | None, worded: Callable[[float], str]) -> str:
    if estimate is None:
        return "-"
    return f"{worded(estimate.mean)} ({worded(estimate.low)}–{worded(estimate.high)})"


def _invalid(score: StrategyScore) -> str:
    return f"{score.invalid_references:,} of {score.references:,}"


def _cost(score: StrategyScore) -> str:
    if score.cost is None:
        return "unknown"
    return _span(score.cost, dollars) if score.cost.high else dollars(0)


def _outcomes(counts: dict[Outcome, int]) -> str:
    ordered = sorted(counts.items(), key=lambda item: (item[0] != "right", item[0]))
    return ", ".join(f"{count} {name}" for name, count in ordered)


def _table(heading: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    cells = [[one_line(cell, 80).replace("|", r"\|") for cell in row] for row in (heading, *rows)]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    cells.insert(1, ["-" * width for width in widths])
    return "\n".join(f"| {' | '.join(map(str.ljust, row, widths))} |" for row in cells)
