"""The call tree of one run, folded from its events."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from ipyrlm.core.answer import Answer, Usage, dollars
from ipyrlm.core.chat import Message
from ipyrlm.core.events import (
    Drafting,
    Event,
    ModelCalled,
    StepFinished,
    StepStarted,
    TaskFinished,
    TaskStarted,
    Waiting,
)
from ipyrlm.core.text import one_line


@dataclass(frozen=True)
class Call:
    event: ModelCalled
    request: tuple[Message, ...]
    earlier: tuple[Message, ...]
    """The request that this one is likeliest to have a beginning in common with."""


@dataclass
class Turn:
    number: int
    reason: str = ""
    code: str = ""
    is_written: bool = False
    end: StepFinished | None = None
    calls: list[Call] = field(default_factory=list)
    children: list["Node"] = field(default_factory=list)

    @property
    def usage(self) -> Usage:
        return sum((call.event.usage for call in self.calls), Usage())


@dataclass(eq=False)
class Node:
    start: TaskStarted
    parent: "Node | None" = field(default=None, repr=False)
    started: float = 0.0
    ended: float | None = None
    own: Usage = field(default_factory=Usage)
    total: Usage = field(default_factory=Usage)
    """With that of its descendants."""
    replayed_calls: int = 0
    answer: Answer | None = None
    children: list["Node"] = field(default_factory=list)
    turns: dict[int, Turn] = field(default_factory=dict)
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

    def turn(self, number: int) -> Turn:
        return self.turns.setdefault(number, Turn(number))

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
        """What holds the run up, if anything does."""
        self._earlier = earlier

    def apply(self, event: Event, now: float = 0.0) -> None:
        if isinstance(event, Waiting):
            self.waiting = event.text
        if isinstance(event, TaskStarted):
            self._add(event, now)
        if (node := self.nodes.get(getattr(event, "task", ""))) is None:
            return
        match event:
            case Drafting() | StepStarted():
                turn = node.turn(event.step)
                turn.reason, turn.code = event.reason, event.code
                turn.is_written = isinstance(event, StepStarted)
            case ModelCalled():
                self._record(node, event)
            case StepFinished():
                node.turn(event.step).end = event
                node.charge(event.usage)
            case TaskFinished():
                node.answer, node.ended = event.answer, now
                if node.start.kind == "effect":
                    node.charge(event.answer.usage)

    def abandon(self, now: float) -> None:
        """No more will be heard of the tasks that are still running."""
        self.waiting = ""
        for node in self.nodes.values():
            node.ended = now if node.ended is None else node.ended

    def _add(self, event: TaskStarted, now: float) -> None:
        parent = self.nodes.get(event.task.rpartition(".")[0])
        node = self.nodes[event.task] = Node(event, parent, now)
        if parent is not None:
            parent.children.append(node)
            if parent.turns:
                parent.turns[max(parent.turns)].children.append(node)

    def _record(self, node: Node, event: ModelCalled) -> None:
        last = node.calls[-1].request if node.calls else ()
        call = Call(event, last[: event.kept] + event.added, last or self._before(node))
        node.calls.append(call)
        if event.step:
            node.turn(event.step).calls.append(call)
        node.replayed_calls += event.replayed
        node.charge(event.usage)

    def _before(self, node: Node) -> tuple[Message, ...]:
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
        return "\n".join(lines + [f"The total is {total.caveat}."] * bool(total.caveat))


def _title(node: Node) -> str:
    question = one_line(node.start.question, 40)
    return f"{'  ' * node.start.task.count('.')}{node.start.task} {question}"


def _figures(usage: Usage, replayed: int) -> tuple[str, str, str, str, str, str]:
    return (
        f"{usage.model_calls:,}",
        f"{replayed:,}",
        f"{usage.input_tokens:,}",
        f"{usage.cached_tokens:,}",
        f"{usage.output_tokens:,}",
        dollars(usage.cost),
    )
