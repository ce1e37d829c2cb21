"""Sources as documents with numbered lines: what a parcel holds, and how to open it again."""

from base64 import b64encode
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NoReturn

from ipyrlm.core.errors import SourceError
from ipyrlm.core.progress import Silent
from ipyrlm.core.source import Anchor, Parcel, Services, Source
from ipyrlm.sources.cache import digest
from ipyrlm.sources.lineset import LineSet
from ipyrlm.sources.opening import open_source
from ipyrlm.sources.repos.spec import read_spec
from ipyrlm.sources.text import Text

_MOST_WRITTEN_OUT = 100_000
"""Bytes of data that a recipe may hold when the data has no file."""
Keep = Callable[[Path], Path]
"""Makes a lasting copy of a parcel's file."""


@dataclass(frozen=True)
class Scope:
    lines: Mapping[str, LineSet | None]
    """By document; None is all of it."""

    def holds(self, document: str, first: int, last: int) -> bool:
        held = self.lines.get(document, LineSet())
        return held is None or len(held.within(first, last + 1)) == last + 1 - first


def scope_of(parcel: Parcel) -> Scope:
    if parcel.kind == "log":
        from ipyrlm.sources.logs.log_packing import lines_in

        return Scope(lines_in(parcel))
    if parcel.kind == "repo":
        return Scope(read_spec(parcel).scope())
    return Scope({})


def identity(parcel: Parcel) -> str:
    """Equal for parcels of the same lines or the same few bytes; otherwise, only for the same."""
    if lines := scope_of(parcel).lines:
        held = [(name, own and (own.start, own.packed)) for name, own in lines.items()]
        return digest(parcel.spec.get("revision"), held)
    return digest(_content(parcel) or parcel.paths)


def reopen(anchor: Anchor, document: str) -> Source:
    """The document's file, or its repository. It reads lines, and can do nothing else."""
    if document in anchor.texts:
        return Text(anchor.texts[document], document)
    options: dict[str, Any] = {k: v for k, v in anchor.options.items() if k in ("rev", "encoding")}
    if anchor.root:
        return open_source(anchor.root, _NO_SERVICES, kind="repo", **options)
    from ipyrlm.sources.locations import Found
    from ipyrlm.sources.logs.io.file import Options
    from ipyrlm.sources.logs.opened_log import OpenedLog

    found = Found([], document, {document: anchor.files[document]}, gathered=False)
    return OpenedLog(found, Options(encoding=options.get("encoding")), _NO_SERVICES)


def recipe(name: str, parcel: Parcel, anchors: Sequence[Anchor], keep: Keep) -> str | None:
    """Code that assigns the parcel's content to `name`. None if it cannot be found again."""
    if parcel.kind == "table":
        return _table_recipe(name, parcel, keep)
    if parcel.kind == "text":
        return _text_recipe(name, parcel, keep)
    write = _repo_expression if parcel.kind == "repo" else _log_expression
    expression = write(parcel, [anchor for anchor in anchors if anchor.kind == parcel.kind])
    return expression and f"{name} = {expression}"


def _repo_expression(parcel: Parcel, anchors: Sequence[Anchor]) -> str | None:
    spec = read_spec(parcel)
    for anchor in anchors:
        if anchor.revision == spec.revision:
            return _opening(anchor.root, kind="repo", **anchor.options) + spec.selection()
    return None


def _log_expression(parcel: Parcel, anchors: Sequence[Anchor]) -> str | None:
    lines = scope_of(parcel).lines
    anchor = next((a for a in anchors if a.files and all(map(a.may_hold, lines))), None)
    if anchor is None:
        return None
    files = list(anchor.files.values())
    opened = _opening(files[0] if len(files) == 1 else files, **anchor.options)
    if len(lines) == len(files) and all(held is None for held in lines.values()):
        return opened
    runs = [
        (name, run.start, run.stop - 1)
        for name, held in lines.items()
        for run in (held.runs() if held is not None else [range(1, 10**12)])
    ]
    return f"{opened}.lines({runs!r})"


def _text_recipe(name: str, parcel: Parcel, keep: Keep) -> str | None:
    if (content := _content(parcel)) is not None:
        return f"{name} = {content.decode(errors='replace')!r}"
    if (path := _own_file(parcel)) is None:
        return None
    kept = f"pathlib.Path({str(keep(path))!r})"
    return f"import pathlib\n{name} = {kept}.read_bytes().decode(errors='surrogatepass')"


def _table_recipe(name: str, parcel: Parcel, keep: Keep) -> str | None:
    """A frame has no file to go back to, so a small one is written into the code."""
    if parcel.spec.get("as") == "files":
        return f"{name} = {_opening(list(parcel.paths), kind='table')}"
    if (content := _content(parcel)) is not None:
        frame = f"polars.read_parquet(base64.b64decode({b64encode(content).decode()!r}))"
    elif path := _own_file(parcel):
        frame = f"polars.read_parquet({str(keep(path))!r}, glob=False)"
    else:
        return None
    if parcel.spec.get("as") == "polars":
        return f"import base64, polars\n{name} = {frame}"
    columns = f"{frame}.to_dict(as_series=False)"
    code = f"import base64, pandas, polars\n{name} = pandas.DataFrame({columns})"
    if index := parcel.spec.get("index"):
        levels = f"list({name}.columns[:{len(index)}])"
        code += f"\n{name} = {name}.set_index({levels}).rename_axis({index!r})"
    return f"{code}\n{name} = {name}.set_axis({parcel.spec.get('columns')!r}, axis='columns')"


def _opening(location: object, /, **options: object) -> str:
    keywords = (f", {name}={value!r}" for name, value in options.items() if name.isidentifier())
    return f"rlm_open({location!r}{''.join(keywords)})"


def _own_file(parcel: Parcel) -> Path | None:
    """Only a parcel's own path is read, which its sender was allowed to read."""
    paths = list(map(Path, parcel.paths))
    return paths[0] if len(paths) == 1 and paths[0].is_file() else None


def _content(parcel: Parcel) -> bytes | None:
    path = _own_file(parcel)
    return path.read_bytes() if path and path.stat().st_size <= _MOST_WRITTEN_OUT else None


def _no_model(prompts: Sequence[str], *, schema: Any = None) -> NoReturn:
    raise SourceError("No model can be asked here.")


_NO_SERVICES = Services(_no_model, Silent())
