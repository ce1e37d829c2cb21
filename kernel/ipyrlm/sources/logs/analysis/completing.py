"""A record's `line` to its `end_line` may not be all of it. A view of it needs the rest too."""

from collections.abc import Sequence

from ipyrlm.sources.lineset import LineSet
from ipyrlm.sources.logs.analysis.columns import StoredRows
from ipyrlm.sources.logs.io.batches import leftovers_of
from ipyrlm.sources.logs.io.edges import whole_records
from ipyrlm.sources.logs.io.parts import Part


def completed(parts: Sequence[Part], chosen: Sequence[LineSet]) -> list[Part]:
    """Each part's chosen lines, with those that another stream or a rotation parts from them."""
    chosen = [own and own & part.lines for part, own in zip(parts, chosen, strict=True)]
    lines = list(chosen)
    if any(part.file.surveyed.layout.stream for part in parts):
        for entry in StoredRows(parts, ()).entries:
            for piece in entry.batch.pieces if entry.contents.has_interrupted else ():
                if own := chosen[piece.position]:
                    lines[piece.position] = whole_records(
                        piece.part.only(own), entry.contents.layout
                    )
    for earlier, piece in leftovers_of(parts).items():
        if lines[earlier].stop == parts[earlier].lines.stop:
            lines[piece.position] |= LineSet.span(1, piece.part.file.surveyed.overhang + 1)
    return [part.only(own and own & part.lines) for part, own in zip(parts, lines, strict=True)]
