"""A few words on a child's share of the data, by which a reader tells it from its siblings."""

import json
import os
from collections.abc import Collection
from contextlib import suppress

from ipyrlm.core.evidence import place
from ipyrlm.core.source import PLAIN_VALUE, Parcel
from ipyrlm.core.text import counted, one_line
from ipyrlm.rpc.protocol import Child
from ipyrlm.sources import lines_in
from ipyrlm.sources.kind import LinesHeld, only_file

_QUOTED_CHARS = 50
_MOST_CHARS = 120


def share_of(child: Child) -> str:
    shares = [_start(child.text)] if child.text else map(_described, child.parcels.values())
    return one_line("; ".join(shares), _MOST_CHARS)


def _described(parcel: Parcel) -> str:
    if parcel.kind == PLAIN_VALUE:
        value = parcel.spec.get("value")
        return (
            _start(value) if isinstance(value, str) else one_line(json.dumps(value), _QUOTED_CHARS)
        )
    if held := lines_in(parcel):
        return _lines(held)
    if parcel.kind == "text" and (path := only_file(parcel)):
        with suppress(OSError), path.open(encoding="utf-8", errors="replace") as text:
            return _start(text.read(4 * _QUOTED_CHARS))
    return f"a {parcel.kind}"


def _lines(held: LinesHeld) -> str:
    if len(held) > 1:
        sets = [lines for lines in held.values() if lines is not None]
        some = f"{counted(sum(map(len, sets)), 'line')} of " if len(sets) == len(held) else ""
        return some + _files(held)
    ((document, lines),) = held.items()
    if lines is None:
        return document
    if not lines:
        return f"no lines of {document}"
    span = place(document, lines.start, lines.stop - 1)
    return span if lines.is_contiguous else f"{counted(len(lines), 'line')} of {span}"


def _files(names: Collection[str]) -> str:
    """Siblings may share a folder, so the first file is named too."""
    folder = os.path.commonprefix(list(names)).rpartition("/")[0]  # noqa: RUF071
    first = min(names).removeprefix(f"{folder}/")
    return f"{counted(len(names), 'file')}{f' in {folder}/' if folder else ''}, from {first}"


def _start(text: str) -> str:
    return f"“{one_line(text[: 4 * _QUOTED_CHARS], _QUOTED_CHARS)}”"
