"""The parts of a repository, each told what it was cut off from."""

from collections.abc import Sequence
from typing import Any

import polars as pl

from ipyrlm.core.text import counted, one_line
from ipyrlm.sources.repos.graph.dependencies import Edge
from ipyrlm.sources.repos.graph.partitioning import divide
from ipyrlm.sources.repos.repo import Repo
from ipyrlm.sources.repos.results import SHOWN, Rows, listed, rows
from ipyrlm.sources.repos.syntax.languages import is_code
from ipyrlm.sources.repos.syntax.names import PLACE

CUT = PLACE | {"target": pl.String, "names": pl.String, "part": pl.Int64, "target_part": pl.Int64}
_EDGES_SHOWN = 5
_MOST_FOR_CODE = 100_000
_MOST_FOR_DATA = 10_000
"""In bytes. A lock file or a table is not a hundred times the work of a module."""


class Partition(list[Repo]):
    cut: pl.DataFrame
    """Each dependency between parts, heaviest first: `file` uses `names` from `target`."""

    @staticmethod
    def of(repo: Repo, count: int) -> "Partition":
        listing = repo._snapshot.corpus.listing(repo._paths).drop_nulls("lines")
        sizes = {path: _weight(path, size) for path, size in listing["file", "bytes"].rows()}
        groups = divide(sizes, repo._graph.edges, count)
        homes = {path: number for number, paths in enumerate(groups) for path in paths}
        cut = [edge for edge in repo._graph.edges if homes[edge.file] != homes[edge.target]]
        cut.sort(key=lambda edge: -edge.weight)
        parts = Partition()
        for number, paths in enumerate(groups):
            notes = _notes(
                [edge for edge in cut if homes[edge.file] == number],
                [edge for edge in cut if homes[edge.target] == number],
            )
            title = f"part {number + 1} of {len(groups)} of {repo._title}"
            parts.append(Repo(repo._snapshot, paths, title, [*notes, *_inherited(repo)]))
        table = (
            (*edge[:3], ", ".join(edge.names), homes[edge.file], homes[edge.target]) for edge in cut
        )
        parts.cut = Rows(rows(table, CUT))
        return parts

    def __repr__(self) -> str:
        shown = []
        for number, part in enumerate(self[:SHOWN]):
            facts = part._card_().facts
            shown.append(
                f"[{number}] {facts['size']}: {facts.get('folders') or facts.get('top files', '')}"
            )
        parts = listed(counted(len(self), "part"), shown, len(self))
        cuts = [_described(*row) for row in self.cut.head(_EDGES_SHOWN)[:, :4].rows()]
        return "\n".join([parts, f"dependencies cut: {len(self.cut):,} (see .cut)", *cuts])

    def _repr_pretty_(self, printer: Any, cycle: bool) -> None:
        printer.text(repr(self))


def _weight(path: str, size: int) -> int:
    return 1 + min(size, _MOST_FOR_CODE if is_code(path) else _MOST_FOR_DATA)


def _notes(outward: Sequence[Edge], inward: Sequence[Edge]) -> list[str]:
    if not outward and not inward:
        return ["This partition cut no dependency of these files."]
    notes = [
        f"Dependencies cut: {len(outward):,} on files in other parts, and {len(inward):,} from "
        "them. You cannot read those files, so leave unresolved whatever rests on them."
    ]
    for edge in (*outward[:_EDGES_SHOWN], *inward[:_EDGES_SHOWN]):
        notes.append(f"Cut: {_described(*edge[:3], ', '.join(edge.names))}")
    return notes


def _inherited(repo: Repo) -> list[str]:
    """What an earlier partition cut is still out of reach."""
    cuts = [note for note in repo._card_().assumptions if note.startswith("Cut: ")]
    return cuts[: 2 * _EDGES_SHOWN]


def _described(file: str, line: int, target: str, names: str) -> str:
    return f"{file}:{line} uses {target}" + (f" ({one_line(names, 80)})" if names else "")
