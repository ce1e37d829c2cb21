"""The lessons' pictures, kept here so that the lessons stay short."""

from collections.abc import Mapping, Sequence
from statistics import fmean

import matplotlib.pyplot as plt
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.ticker import EngFormatter

BLUE, ORANGE, GREEN, GREY = "#0072b2", "#d55e00", "#009e73", "#7b8794"


def _axes(height: float = 3.0, *, frame: bool = True) -> Axes:
    _, axes = plt.subplots(figsize=(8, height), layout="constrained")
    axes.spines[["top", "right"]].set_visible(False)
    axes.axis(frame)
    return axes


def lines(x: Sequence, series: Mapping[str, Sequence], across: str, up: str, *, log=False) -> None:
    axes = _axes()
    for (name, y), colour, marker in zip(
        series.items(), (BLUE, ORANGE, GREEN), "os^", strict=False
    ):
        axes.plot(x, y, color=colour, marker=marker, markersize=5, label=name)
    axes.set(xlabel=across, ylabel=up)
    if log:
        axes.loglog()
        axes.xaxis.set_major_formatter(EngFormatter(sep=""))
        axes.yaxis.set_major_formatter(EngFormatter(sep=""))
    else:
        axes.set_ylim(bottom=0)
    axes.legend(frameon=False)


PAPER = {
    "one call": (24.0, 0.0, 44.0, 0.1),
    "REPL, no sub-calls": (58.0, 88.0, 36.0, 43.9),
    "RLM": (62.0, 91.3, 56.5, 58.0),
}
"""Zhang, Kraska and Khattab's scores for GPT-5: Table 1 of arXiv:2512.24601v2."""
PAPER_TASKS = ("CodeQA", "Browse-\nComp+", "OOLONG", "OOLONG-\nPairs")


def errors_beside_the_paper(errors: Mapping[str, Mapping[int, float]]) -> None:
    """Each way's error by the size of its input. One call's line ends where it no longer fits."""
    _, (ours, theirs) = plt.subplots(1, 2, figsize=(10, 3.8), layout="constrained")
    colours = {"search": GREY, "one call": ORANGE, "REPL, no sub-calls": GREEN, "RLM": BLUE}
    for (name, row), marker in zip(errors.items(), "^so", strict=False):
        ours.plot(list(row), list(row.values()), color=colours[name], marker=marker, label=name)
    sizes, limit = list(errors["RLM"]), 1.4 * max(errors["one call"])
    ours.axvspan(limit, 1.2 * sizes[-1], color=GREY, alpha=0.12, linewidth=0)
    ours.text(1.06 * limit, 97, "too long\nfor one call", va="top", color=ORANGE)
    ours.set_xscale("log")
    ours.set_xticks(sizes, map(str, sizes))
    ours.minorticks_off()
    ours.set(xlim=(sizes[0] / 1.2, 1.2 * sizes[-1]), ylim=(0, 100), xlabel="messages")
    ours.set(ylabel="error for each 100 messages")
    ours.set_title("This run, SmolLM3-3B: lower is better", loc="left", fontsize=11)
    ours.legend(frameon=False, loc="upper left")
    for offset, (name, scores) in enumerate(PAPER.items(), -1):
        places = [task + 0.28 * offset for task in range(len(scores))]
        bars = theirs.bar(places, scores, 0.26, color=colours[name], label=name)
        theirs.bar_label(bars, fontsize=8)
    theirs.set_xticks(range(len(PAPER_TASKS)), PAPER_TASKS)
    theirs.set(ylim=(0, 110), yticks=range(0, 101, 20), ylabel="score")
    theirs.set_title("The paper, GPT-5: higher is better", loc="left", fontsize=11)
    theirs.legend(frameon=False, loc="upper right")
    for axes in (ours, theirs):
        axes.spines[["top", "right"]].set_visible(False)


def estimates(panels: Mapping[str, Mapping[str, Mapping[str, float]]]) -> None:
    """A panel for each measure, with each strategy's mean and its interval."""
    _, row = plt.subplots(1, len(panels), figsize=(8, 2.4), sharey=True, layout="constrained")
    for axes, (title, strategies) in zip(row, panels.items(), strict=True):
        for name, each in strategies.items():
            colour = BLUE if name.startswith("rlm") else GREY
            axes.plot([each["low"], each["high"]], [name, name], color=colour)
            axes.plot(each["mean"], name, "o", color=colour, clip_on=False)
        axes.set_title(title, loc="left", fontsize=11)
        axes.set_xlim(left=0)
        axes.spines[["top", "right"]].set_visible(False)
    row[0].set_ylim(len(strategies) - 0.5, -0.5)


def scorecard(outcomes: Mapping[str, Mapping[str, Mapping[str, int]]]) -> None:
    """For each strategy and kind of task, a dot for each task. It is filled if it was right."""
    _, row = plt.subplots(1, len(outcomes), figsize=(8, 2.8), sharey=True, layout="constrained")
    for axes, (name, kinds) in zip(row, outcomes.items(), strict=True):
        colour = BLUE if name.startswith("rlm") else GREY
        for kind, counts in kinds.items():
            for task in range(sum(counts.values())):
                fill = colour if task < counts.get("right", 0) else "white"
                axes.plot(task, kind, "o", color=colour, markerfacecolor=fill, markersize=10)
        right = sum(counts.get("right", 0) for counts in kinds.values())
        axes.set_title(f"{name}: {right}", loc="left", fontsize=11)
        axes.set(xticks=[], xmargin=0.2)
        axes.tick_params(left=False)
        axes.spines[["top", "right", "bottom"]].set_visible(False)
    row[0].set_ylim(len(kinds) - 0.5, -0.5)


def tree(children: int, levels: int) -> None:
    axes, total = _axes(2.8, frame=False), 0
    for level in range(levels + 1):
        count = children**level
        places = [(node + 0.5) / count for node in range(count)]
        if level:
            above = [(node // children + 0.5) * children / count for node in range(count)]
            edges = [[(x, -level), (up, 1 - level)] for x, up in zip(places, above, strict=True)]
            axes.add_collection(LineCollection(edges, colors=GREY, linewidths=0.5, zorder=1))
        axes.scatter(places, [-level] * count, s=90 / 2.6**level, color=BLUE, linewidths=0)
        total += count
        axes.text(1.03, -level, f"+ {count} = {total}" if level else "1", va="center")


def steps(*boxes: tuple[str, str]) -> None:
    """Boxes from left to right, each with a remark below it."""
    axes = _axes(1.5, frame=False)
    axes.set(xlim=(-0.5, len(boxes) - 0.5), ylim=(-1, 0.5))
    for x, (title, remark) in enumerate(boxes):
        _box(axes, x, 0, title, BLUE, size=10)
        axes.text(x, -0.4, remark, ha="center", va="top", fontsize=9)
        if x:
            _arrow(axes, (x - 0.62, 0), (x - 0.38, 0))


def calls(edges: Sequence[tuple[str, str]], goals: tuple[str, str]) -> None:
    """Who calls whom, with callers to the left. The two goals are coloured."""

    def column(name: str) -> int:
        return max((column(caller) + 1 for caller, callee in edges if callee == name), default=0)

    def row(name: str) -> float:
        return fmean([place[caller][1] for caller, callee in edges if callee == name] or [0])

    names = sorted({name for edge in edges for name in edge}, reverse=True)
    place: dict[str, tuple[int, float]] = {}
    for x in sorted({column(name) for name in names}):
        stack, y = [name for name in names if column(name) == x], -1.0
        for name in sorted(stack, key=row if x else None):
            y = max(row(name), y + (0.6 if x else 1))
            place[name] = (x, y)
    axes = _axes(3.2, frame=False)
    right, bottom = map(max, zip(*place.values(), strict=True))
    axes.set(xlim=(-0.4, right + 0.4), ylim=(bottom + 0.3, -0.3))
    for caller, callee in edges:
        (x0, y0), (x1, y1) = place[caller], place[callee]
        _arrow(axes, (x0 + 0.27, y0), (x1 - 0.27, y1))
    colours = dict(zip(goals, (ORANGE, GREEN), strict=True))
    for name, (x, y) in place.items():
        _box(axes, x, y, name, colours.get(name, GREY), size=9)


def _box(axes: Axes, x: float, y: float, text: str, colour: str, size: int) -> None:
    box = {"boxstyle": "round,pad=0.5", "facecolor": "white", "edgecolor": colour, "linewidth": 1.5}
    axes.text(x, y, text, ha="center", va="center", fontsize=size, bbox=box)


def _arrow(axes: Axes, start: tuple[float, float], end: tuple[float, float]) -> None:
    axes.annotate("", end, start, arrowprops={"arrowstyle": "->", "color": GREY}, zorder=1)
