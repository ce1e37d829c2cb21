"""The call tree of one run, folded from its events."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from ipyrlm.core.answer import Answer, Usage, dollars
from ipyrlm.core.events import Event, ModelCalled, StepFinished, TaskFinished, TaskStarted
from ipyrlm.core.text import one_line


@dataclass
class Node:
    start: TaskStarted
    own: Usage = field(default_factory=Usage)
    replayed_calls: int = 0
    answer: Answer | None = None
    children: list["Node"] = field(default_factory=list)

    @property
    def status(self) -> str:
        return "running" if self.answer is None else self.answer.status

    def walk(self) -> Iterator["Node"]:
        yield self
        for child in self.children:
            yield from child.walk()


class CallTree:
    def __init__(self) -> None:
        self.nodes: dict[str, Node] = {}

    def apply(self, event: Event) -> None:
        match event:
            case TaskStarted():
                self.nodes[event.task] = Node(event)
                if parent := self.nodes.get(event.task.rpartition(".")[0]):
                    parent.children.append(self.nodes[event.task])
            case ModelCalled():
                self.nodes[event.task].own += event.usage
                self.nodes[event.task].replayed_calls += event.replayed
            case StepFinished():
                self.nodes[event.task].own += event.usage
            case TaskFinished():
                self.nodes[event.task].answer = event.answer

    def in_order(self) -> list[Node]:
        root = next(iter(self.nodes.values()), None)
        return list(root.walk()) if root else []

    def table(self) -> str:
        """Each node's own usage, without its children's, so that the columns add up."""
        nodes = self.in_order()
        rows = [("task", "status", "calls", "replayed", "input", "cached", "output", "cost")]
        rows += [(_title(n), n.status, *_figures(n.own, n.replayed_calls)) for n in nodes]
        total = sum((node.own for node in nodes), Usage())
        rows.append(("total", "", *_figures(total, sum(node.replayed_calls for node in nodes))))
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        return "\n".join(
            "  ".join(
                cell.ljust(width) if column < 2 else cell.rjust(width)
                for column, (cell, width) in enumerate(zip(row, widths, strict=True))
            )
            for row in rows
        )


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
