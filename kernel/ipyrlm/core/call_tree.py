"""The state of one run, built from its events: a tree of tasks, each with its steps and calls.

Cells, exports, the run panel and `%rlm cost` are all drawn from it.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, Literal

from ipyrlm.core.answer import Answer, Usage, dollars
from ipyrlm.core.chat import Message
from ipyrlm.core.events import (
    ROOT,
    Drafting,
    Event,
    ModelCalled,
    StepFinished,
    StepStarted,
    StepStatus,
    TaskFinished,
    TaskStarted,
    Waiting,
)
from ipyrlm.core.text import one_line

UNFINISHED = ("writing", "waiting", "running")


@dataclass(frozen=True)
class Call:
    """One attempt to call a model."""

    event: ModelCalled
    request: tuple[Message, ...]
    earlier: tuple[Message, ...]
    """The earlier request most likely to share a prefix with this one."""


@dataclass
class Step:
    """One reply of an agent's model, and what came of its code."""

    number: int
    reason: str = ""
    code: str = ""
    status: Literal["writing", "waiting", "running"] | StepStatus = "writing"
    """A step is `waiting` for the user's approval."""
    replayed: bool = False
    end: StepFinished | None = None
    calls: list[Call] = field(default_factory=list)
    children: list["Node"] = field(default_factory=list)

    # No event carries the rest. The kernel fills it in as it runs the root's steps.
    context: tuple[str, ...] = ()
    """The names of the variables that the question is about."""
    execution_count: int | None = None
    outputs: list[dict[str, Any]] = field(default_factory=list)
    """In nbformat's form, and already sanitized, so their HTML is safe to show."""
    interrupted: bool = False

    @property
    def notes(self) -> tuple[str, ...]:
        """What the harness told the model about this step."""
        return self.end.notes if self.end else ()

    @property
    def usage(self) -> Usage:
        return sum((call.event.usage for call in self.calls), Usage())


@dataclass(eq=False)
class Node:
    """One task: an agent, a batch of plain calls, an effect, or a call of the user's own."""

    start: TaskStarted
    parent: "Node | None" = field(default=None, repr=False)
    started: float = 0.0
    ended: float | None = None
    own: Usage = field(default_factory=Usage)
    total: Usage = field(default_factory=Usage)
    """Its own usage and its descendants'."""
    replayed_calls: int = 0
    answer: Answer | None = None
    children: list["Node"] = field(default_factory=list)
    steps: dict[int, Step] = field(default_factory=dict)
    calls: list[Call] = field(default_factory=list)

    @property
    def status(self) -> str:
        if self.answer is not None:
            return self.answer.status
        return "running" if self.ended is None else "stopped"

    def seconds(self, now: float) -> float:
        return (now if self.ended is None else self.ended) - self.started

    def walk(self) -> Iterator["Node"]:
        yield self
        for child in self.children:
            yield from child.walk()

    def step(self, number: int) -> Step:
        return self.steps.setdefault(number, Step(number))

    def charge(self, usage: Usage) -> None:
        self.own += usage
        node: Node | None = self
        while node is not None:
            node.total += usage
            node = node.parent


class CallTree:
    def __init__(self, earlier: tuple[Message, ...] = ()) -> None:
        """`earlier` is the last request of the conversation that this run continues."""
        self.nodes: dict[str, Node] = {}
        self.waiting = ""
        """What the run is waiting for, if anything."""
        self._earlier = earlier

    @property
    def root(self) -> Node | None:
        return self.nodes.get(ROOT)

    def apply(self, event: Event, now: float = 0.0) -> None:
        if isinstance(event, Waiting):
            self.waiting = event.text
        if isinstance(event, TaskStarted):
            self._add(event, now)
        if (node := self.nodes.get(getattr(event, "task", ""))) is None:
            return
        match event:
            case Drafting() | StepStarted():
                step = node.step(event.step)
                step.reason, step.code = event.reason, event.code
                if isinstance(event, StepStarted):
                    step.replayed, step.status = event.replayed, "running"
            case ModelCalled():
                self._record(node, event)
            case StepFinished():
                step = node.step(event.step)
                step.end = event
                step.status = event.status  # Last, because another thread may be drawing the step.
                node.charge(event.usage)
            case TaskFinished():
                node.answer, node.ended = event.answer, now
                if node.start.kind == "effect":
                    node.charge(event.answer.usage)

    def abandon(self, now: float) -> None:
        """End the tasks that are still running, because no more events will come."""
        self.waiting = ""
        for node in self.nodes.values():
            node.ended = now if node.ended is None else node.ended

    def _add(self, event: TaskStarted, now: float) -> None:
        parent = self.nodes.get(event.task.rpartition(".")[0])
        node = self.nodes[event.task] = Node(event, parent, now)
        if parent is not None:
            parent.children.append(node)
            if parent.steps:
                parent.steps[max(parent.steps)].children.append(node)

    def _record(self, node: Node, event: ModelCalled) -> None:
        last = node.calls[-1].request if node.calls else ()
        call = Call(event, last[: event.kept] + event.added, last or self._similar_request(node))
        node.calls.append(call)
        if event.step:
            node.step(event.step).calls.append(call)
        node.replayed_calls += event.replayed
        node.charge(event.usage)

    def _similar_request(self, node: Node) -> tuple[Message, ...]:
        """For a task's first call: a sibling's first request, or else its parent's last."""
        if node.parent is None:
            return self._earlier
        alike = (n for n in node.parent.children if n.calls and n.start.kind == node.start.kind)
        if (sibling := next(alike, None)) is not None:
            return sibling.calls[0].request
        return node.parent.calls[-1].request if node.parent.calls else ()

    def in_order(self) -> list[Node]:
        root = next(iter(self.nodes.values()), None)
        return list(root.walk()) if root else []

    def table(self, most_rows: int | None = None) -> str:
        """Each node's own usage, without its children's, so that the columns add up."""
        nodes = self.in_order()
        rows = [("task", "status", "calls", "replayed", "input", "cached", "output", "cost")]
        shown = nodes[:most_rows]
        rows += [(_title(n), n.status, *_figures(n.own, n.replayed_calls)) for n in shown]
        if left_out := len(nodes) - len(shown):
            rows.append((f"and {left_out:,} more", "", "", "", "", "", "", ""))
        total = sum((node.own for node in nodes), Usage())
        rows.append(("total", "", *_figures(total, sum(node.replayed_calls for node in nodes))))
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        lines = [
            "  ".join(
                cell.ljust(width) if column < 2 else cell.rjust(width)
                for column, (cell, width) in enumerate(zip(row, widths, strict=True))
            )
            for row in rows
        ]
        if total.caveat:
            lines.append(f"The total is {total.caveat}.")
        return "\n".join(lines)


def _title(node: Node) -> str:
    question = one_line(node.start.question, 40)
    if node.parent is None:
        return question
    share = node.start.share and f" · {one_line(node.start.share, 40)}"
    return f"{'  ' * node.start.task.count('.')}{node.start.task} {question}{share}"


def _figures(usage: Usage, replayed: int) -> tuple[str, str, str, str, str, str]:
    return (
        f"{usage.model_calls:,}",
        f"{replayed:,}",
        f"{usage.input_tokens:,}",
        f"{usage.cached_tokens:,}",
        f"{usage.output_tokens:,}",
        dollars(usage.cost),
    )
