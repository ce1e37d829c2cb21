"""Sources as documents with numbered lines: what a parcel holds, and how to open it again."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NoReturn

from ipyrlm.core.errors import SourceError
from ipyrlm.core.progress import Silent
from ipyrlm.core.source import Anchor, Parcel, Services, Source
from ipyrlm.sources.cache import digest
from ipyrlm.sources.logs.lineset import LineSet
from ipyrlm.sources.opening import open_source
from ipyrlm.sources.repos import scope_of_repo
from ipyrlm.sources.text import Text

_MOST_WRITTEN_OUT = 100_000
"""Bytes of data that a recipe may hold when the data has no file."""


@dataclass(frozen=True)
class Scope:
    lines: Mapping[str, LineSet | None]
    """By document; None is all of it."""

    def holds(self, document: str, first: int, last: int) -> bool:
        held = self.lines.get(document, LineSet())
        return held is None or len(held.within(first, last + 1)) == last + 1 - first


def scope_of(parcel: Parcel) -> Scope:
    if parcel.kind == "log":
        from ipyrlm.sources.logs.packing import lines_in

        return Scope(lines_in(parcel))
    if parcel.kind == "repo":
        return Scope(scope_of_repo(parcel))
    return Scope({})


def identity(parcel: Parcel) -> str:
    """Equal for parcels of the same lines or the same short text; otherwise, only for the same."""
    if lines := scope_of(parcel).lines:
        return digest([(name, held and (held.start, held.packed)) for name, held in lines.items()])
    return _written_out(parcel) or digest(parcel.paths)


def reopen(anchor: Anchor, document: str) -> Source:
    """The document's file, or its repository. It reads lines, and can do nothing else."""
    if document in anchor.texts:
        return Text(anchor.texts[document], document)
    options: dict[str, Any] = {k: v for k, v in anchor.options.items() if k in ("rev", "encoding")}
    if anchor.root:
        return open_source(anchor.root, _NO_SERVICES, kind="repo", **options)
    from ipyrlm.sources.locations import Found
    from ipyrlm.sources.logs.file import Options
    from ipyrlm.sources.logs.opening import OpenedLog

    found = Found([], document, {document: anchor.files[document]}, gathered=False)
    return OpenedLog(found, Options(encoding=options.get("encoding")), _NO_SERVICES)


def recipe(parcel: Parcel, anchors: Sequence[Anchor]) -> str | None:
    """An expression whose value is the parcel's content, if a short one exists."""
    lines = scope_of(parcel).lines
    if not lines:
        return _written_out(parcel)
    anchor = next((a for a in anchors if not a.texts and all(map(a.may_hold, lines))), None)
    if anchor is None:
        return None
    files = list(anchor.files.values())
    location = anchor.root or (files[0] if len(files) == 1 else files)
    options = ({"kind": "repo"} if anchor.root else {}) | anchor.options
    keywords = "".join(
        f", {name}={value!r}" for name, value in options.items() if name.isidentifier()
    )
    opened = f"rlm_open({location!r}{keywords})"
    if anchor.root:
        return opened
    if len(lines) == len(files) and all(held is None for held in lines.values()):
        return opened
    runs = [
        (name, run.start, run.stop - 1)
        for name, held in lines.items()
        for run in (held.runs() if held is not None else [range(1, 10**12)])
    ]
    return f"{opened}.lines({runs!r})"


def _written_out(parcel: Parcel) -> str | None:
    """Only a parcel's own path is read, which its sender was allowed to read."""
    if parcel.kind != "text" or len(parcel.paths) != 1:
        return None
    path = Path(parcel.paths[0])
    if not path.is_file() or path.stat().st_size > _MOST_WRITTEN_OUT:
        return None
    return repr(path.read_bytes().decode(errors="replace"))


def _no_model(prompts: Sequence[str], *, schema: Any = None) -> NoReturn:
    raise SourceError("No model can be asked here.")


_NO_SERVICES = Services(_no_model, Silent())
