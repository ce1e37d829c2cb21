"""Tables as a kind of source in the registry. Every `rlm_open` imports this: keep it light."""

from base64 import b64encode
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from ipyrlm.core.source import READING_ONLY, Anchor, Parcel, Services, Source
from ipyrlm.core.text import counted, one_line
from ipyrlm.sources.kind import (
    KeepCopy,
    Kind,
    LinesHeld,
    OpenRequest,
    only_file,
    rlm_open_call_for,
    small_content,
)
from ipyrlm.sources.locations import Found
from ipyrlm.sources.tables.suffixes import PARQUET, TABLES, suffix_of

_FRAMES = ("pandas", "polars")


class TableKind(Kind):
    def recognises(self, request: OpenRequest) -> bool:
        return all(name.lower().endswith(PARQUET) for name in _data_files(request.found))

    def open(self, request: OpenRequest, services: Services) -> Source:
        from ipyrlm.sources.tables.file_rows import open_files
        from ipyrlm.sources.tables.table import Table

        found, files, notes = request.found, _data_files(request.found), [*request.found.notes]
        others = [name for name in files if suffix_of(name) not in TABLES]
        if found.gathered and 0 < len(others) < len(files):
            files = {name: at for name, at in files.items() if suffix_of(name) in TABLES}
            names = one_line(", ".join(others), 100)
            notes.append(f"Left out: {counted(len(others), 'file')} of other sorts ({names}).")
        rows = open_files(found.title, files, request.encoding, services.reporter, notes)
        return Table(rows, services)

    def unpack(self, parcel: Parcel, services: Services) -> object:
        from ipyrlm.sources.tables import packing
        from ipyrlm.sources.tables.table import Table

        if parcel.spec["as"] in _FRAMES:
            return packing.unpack_frame(parcel)
        rows, chosen = packing.unpack_rows(parcel, services.reporter)
        return Table(rows, services, chosen)

    def code_for(
        self, name: str, parcel: Parcel, anchors: Sequence[Anchor], keep: KeepCopy
    ) -> str | None:
        if parcel.spec.get("as") in _FRAMES:
            return _code_for_frame(name, parcel, keep)
        revision = parcel.spec.get("revision")
        anchor = next((a for a in anchors if a.files and a.revision == revision), None)
        if anchor is None:
            return _code_for_copy(name, parcel, keep)
        opened = rlm_open_call_for(anchor)
        if "by_time" in parcel.spec:
            opened += f".by_time({parcel.spec['by_time']!r})"
        if parcel.spec.get("whole"):
            return f"{name} = {opened}"
        runs = [
            (document, run.start, run.stop - 1)
            for document, held in self.lines_in(parcel).items()
            for run in (held.runs() if held else ())
        ]
        return f"{name} = {opened}.lines({runs!r})"

    def lines_in(self, parcel: Parcel) -> LinesHeld:
        from ipyrlm.sources.tables import packing

        return packing.lines_in(parcel)

    def select(self, whole: Any, parcel: Parcel) -> Source:
        view = whole if parcel.spec["whole"] else whole._keeping(self.lines_in(parcel))
        chosen: Source = view.by_time(parcel.spec["by_time"]) if "by_time" in parcel.spec else view
        return chosen

    def reopen(self, anchor: Anchor, document: str) -> Source:
        from ipyrlm.sources.tables import snapshots
        from ipyrlm.sources.tables.file_rows import open_files
        from ipyrlm.sources.tables.table import Table

        if anchor.texts:
            return snapshots.reopen(anchor, document)
        # All of the files, since a row's columns and their types depend on the others too.
        encoding = str(anchor.options.get("encoding", "")) or None
        rows = open_files(document, anchor.files, encoding, READING_ONLY.reporter)
        return Table(rows, READING_ONLY)


def _data_files(found: Found) -> dict[str, str]:
    """Without the markers, such as _SUCCESS, that Spark leaves beside its files."""
    files = {name: at for name, at in found.files.items() if not Path(name).name.startswith("_")}
    if not all(suffix_of(name) in PARQUET for name in files):
        files = {n: at for n, at in found.files.items() if n in files or suffix_of(n) in TABLES}
    return files or found.files


def _code_for_copy(name: str, parcel: Parcel, keep: KeepCopy) -> str | None:
    """Some rows of a frame, which keep their numbers only in the copy that the child was given."""
    if parcel.spec.get("as") != "copy" or (path := only_file(parcel)) is None:
        return None
    return (
        "import ipyrlm.core.source, ipyrlm.repl.functions, ipyrlm.sources\n"
        f"{name} = ipyrlm.core.source.Parcel('table', {parcel.spec!r}, ({str(keep(path))!r},))\n"
        f"{name} = ipyrlm.sources.unpack({name}, ipyrlm.repl.functions.services())"
    )


def _code_for_frame(name: str, parcel: Parcel, keep: KeepCopy) -> str | None:
    """A frame has no file to go back to, so a small one is written into the code."""
    if (content := small_content(parcel)) is not None:
        frame = f"polars.read_parquet(base64.b64decode({b64encode(content).decode()!r}))"
    elif path := only_file(parcel):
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
