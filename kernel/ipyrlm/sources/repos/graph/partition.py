"""The result of `repo.partition`: the parts, and the dependencies that were cut between them."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeVar

import polars as pl

from ipyrlm.core.source import Source
from ipyrlm.core.text import counted, one_line
from ipyrlm.sources.repos.graph.balanced_cut import divide
from ipyrlm.sources.repos.graph.dependencies import Edge
from ipyrlm.sources.repos.printed_results import PLACE, SHOWN, Rows, listed, rows
from ipyrlm.sources.repos.syntax.languages import is_code

PartT = TypeVar("PartT", bound=Source)

CUT = PLACE | {"target": pl.String, "names": pl.String, "part": pl.Int64, "target_part": pl.Int64}
_EDGES_SHOWN = 5
# The most that one file counts for. A huge lock file is not a hundred times the work of a module.
_MAX_CODE_BYTES = 100_000
_MAX_DATA_BYTES = 10_000


class Partition(list[PartT]):
    """A list of the parts of a repository."""

    cut: pl.DataFrame
    """The dependencies between parts, strongest first. In each, `file` uses `names` of `target`."""

    def __repr__(self) -> str:
        shown = []
        for number, part in enumerate(self[:SHOWN]):
            facts = part._card_().facts
            shown.append(
                f"[{number}] {facts['size']}: {facts.get('folders') or facts.get('top files', '')}"
            )
        parts = listed(counted(len(self), "part"), shown, len(self))
        heaviest = self.cut.head(_EDGES_SHOWN).select("file", "line", "target", "names")
        cuts = [_described(*row) for row in heaviest.rows()]
        return "\n".join([parts, f"dependencies cut: {len(self.cut):,} (see .cut)", *cuts])

    def _repr_pretty_(self, printer: Any, cycle: bool) -> None:
        printer.text(repr(self))


def partition(
    sizes: Mapping[str, int],
    edges: Sequence[Edge],
    count: int,
    earlier_notes: Sequence[str],
    make_part: Callable[[Sequence[str], str, Sequence[str]], PartT],
) -> Partition[PartT]:
    """`make_part` is given a part's paths, a label such as "part 1 of 4", and its card's notes."""
    groups = divide({path: _weight(path, size) for path, size in sizes.items()}, edges, count)
    part_of = {path: number for number, paths in enumerate(groups) for path in paths}
    cut = [edge for edge in edges if part_of[edge.file] != part_of[edge.target]]
    cut.sort(key=lambda edge: -edge.weight)
    # What an earlier partition cut off is still out of reach.
    inherited = [note for note in earlier_notes if note.startswith("Cut: ")][: 2 * _EDGES_SHOWN]
    parts: Partition[PartT] = Partition()
    for number, paths in enumerate(groups):
        notes = _notes(
            outward=[edge for edge in cut if part_of[edge.file] == number],
            inward=[edge for edge in cut if part_of[edge.target] == number],
        )
        parts.append(make_part(paths, f"part {number + 1} of {len(groups)}", notes + inherited))
    table = ((*_row(edge), part_of[edge.file], part_of[edge.target]) for edge in cut)
    parts.cut = Rows(rows(table, CUT))
    return parts


def _weight(path: str, size: int) -> int:
    return 1 + min(size, _MAX_CODE_BYTES if is_code(path) else _MAX_DATA_BYTES)


def _notes(outward: Sequence[Edge], inward: Sequence[Edge]) -> list[str]:
    if not outward and not inward:
        return ["This partition cut no dependency of these files."]
    notes = [
        f"Dependencies cut: {len(outward):,} on files in other parts, and {len(inward):,} from "
        "them. You cannot read those files, so leave unresolved whatever rests on them."
    ]
    for edge in (*outward[:_EDGES_SHOWN], *inward[:_EDGES_SHOWN]):
        notes.append(f"Cut: {_described(*_row(edge))}")
    return notes


def _row(edge: Edge) -> tuple[str, int, str, str]:
    return edge.file, edge.line, edge.target, ", ".join(edge.names)


def _described(file: str, line: int, target: str, names: str) -> str:
    return f"{file}:{line} uses {target}" + (f" ({one_line(names, 80)})" if names else "")
