"""A finished comparison as one picture."""

from collections.abc import Sequence
from pathlib import Path

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.layout_engine import ConstrainedLayoutEngine
from matplotlib.patches import Patch
from matplotlib.ticker import EngFormatter, MaxNLocator, PercentFormatter, StrMethodFormatter

from ipyrlm.core.text import one_line
from ipyrlm.evals.report import threshold, title, verdict_in_words
from ipyrlm.evals.results import BASELINES, STRATEGIES, Estimate, Outcome, Result

_BASELINE, _RLM = "#7b8794", "#0b6fb0"
_OUTCOMES: dict[Outcome, tuple[str, str]] = {
    "right": ("#009e73", "right"),
    "wrong": ("#d55e00", "wrong, given as complete"),
    "unsure": ("#f0c04a", "wrong, marked as partial"),
    "limit": ("#9aa5b1", "stopped by a limit"),
    "failed": ("#3e4c59", "no answer"),
}
_MOST_KINDS = 8


def draw(result: Result, path: Path) -> None:
    figure = Figure(figsize=(11, 6), layout=ConstrainedLayoutEngine(wspace=0.06, h_pad=0.08))
    above, below = figure.subfigures(2, 1)  # type: ignore[misc]
    named = f"{one_line(title(result), 100)}. Means with 95% intervals."
    heading = "\n".join([named, threshold(result), verdict_in_words(result)])
    figure.suptitle(heading, x=0.008, ha="left", fontsize=10.5, linespacing=1.5, parse_math=False)

    scores = [result.scores[name] for name in STRATEGIES]
    right, covered, spent, seconds = above.subplots(1, 4, sharey=True)
    _estimates(right, "Right answers", [score.correct for score in scores])
    _estimates(covered, "Evidence covered", [score.coverage for score in scores])
    _estimates(seconds, "Seconds for a trial", [score.seconds for score in scores])
    if all(score.cost for score in scores) and any(s.cost and s.cost.high for s in scores):
        _estimates(spent, "Cost of a trial", [score.cost for score in scores])
        spent.xaxis.set_major_formatter(StrMethodFormatter(r"\${x:g}"))
    else:
        _estimates(spent, "Tokens for a trial", [score.tokens for score in scores])
        spent.xaxis.set_major_formatter(EngFormatter(sep=""))
    for axes in (right, covered):
        axes.set_xlim(0, 1)
        axes.xaxis.set_major_formatter(PercentFormatter(1))

    kinds = list(dict.fromkeys(task.kind for task in result.tasks))[:_MOST_KINDS]
    panels = below.subplots(1, len(kinds), sharey=True, squeeze=False)[0]
    for axes, kind in zip(panels, kinds, strict=True):
        _outcomes(axes, kind, [score.outcomes[kind] for score in scores])
    keys = [Patch(color=colour, label=label) for colour, label in _OUTCOMES.values()]
    below.legend(handles=keys, loc="outside lower center", ncols=len(keys), frameon=False)
    below.suptitle("Trials, by kind of task", x=0.008, ha="left", fontsize=10.5)
    figure.savefig(path, dpi=100, metadata={"Software": None})


def _estimates(axes: Axes, heading: str, estimates: Sequence[Estimate | None]) -> None:
    for row, (name, estimate) in enumerate(zip(STRATEGIES, estimates, strict=True)):
        if estimate is not None:
            colour = _BASELINE if name in BASELINES else _RLM
            axes.hlines(row, estimate.low, estimate.high, colour, linewidth=2)
            axes.plot(estimate.mean, row, "o", color=colour, clip_on=False, zorder=3)
    axes.set_xlim(left=0)
    axes.xaxis.set_major_locator(MaxNLocator(4, steps=[1, 2, 2.5, 5, 10]))
    axes.grid(axis="x", color="#e4e7eb")
    _style_axes(axes, heading)


def _outcomes(axes: Axes, kind: str, counts: Sequence[dict[Outcome, int]]) -> None:
    for row, own in enumerate(counts):
        left = 0
        for outcome, (colour, _) in _OUTCOMES.items():
            axes.barh(row, own.get(outcome, 0), 0.7, left, color=colour)
            left += own.get(outcome, 0)
        axes.set_xlim(0, left)
    axes.xaxis.set_major_locator(MaxNLocator(5, integer=True))
    _style_axes(axes, one_line(kind, 16), size=8.5)


def _style_axes(axes: Axes, heading: str, size: float = 10) -> None:
    axes.set_title(heading, loc="left", fontsize=size, fontweight="bold", parse_math=False)
    axes.set_yticks(range(len(STRATEGIES)), STRATEGIES)
    axes.set_ylim(len(STRATEGIES) - 0.5, -0.5)
    axes.tick_params(axis="y", length=0, pad=8)
    axes.spines[["top", "right", "left"]].set_visible(False)
