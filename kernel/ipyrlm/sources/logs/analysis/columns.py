"""The table `log`: its columns and their types, settled across all of a log's files."""

import json
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property

from ipyrlm.sources.database import Database, connect, empty_table, literal, parquet_scan, quoted
from ipyrlm.sources.log_schema import COLUMNS, KEY
from ipyrlm.sources.logs.analysis.stored import FIELD, ON_DEMAND, stored
from ipyrlm.sources.logs.formats import field_types
from ipyrlm.sources.logs.formats.field_types import FieldType, Tally, fields_of
from ipyrlm.sources.logs.formats.layout import Layout
from ipyrlm.sources.logs.io.batches import Batch, batches_of
from ipyrlm.sources.logs.io.parts import Part
from ipyrlm.sources.logs.io.rows import ALWAYS, NEW_KEYS

OWN_MEMORY = 120
"""The memory limit, in MB, for our own queries. All of them can spill to disk."""


def schema(parts: Sequence[Part]) -> dict[str, str]:
    """The listed columns, with the types that samples suggest."""
    return COLUMNS | fields_of(_layouts(parts))


def schema_for(parts: Sequence[Part], names: Collection[str] | None) -> dict[str, str]:
    """With those of these names that any record has, and their true types. None is all listed."""
    wanted = None if names is None else {name.lower() for name in names} - COLUMNS.keys()
    if wanted is not None and not wanted:
        return schema(parts)
    layouts = [*_layouts(parts), *(_full_layout(batch, wanted) for batch in batches_of(parts))]
    columns = COLUMNS | fields_of(layouts)
    if wanted is None:
        return columns
    named = [name for name in fields_of(layouts, unlisted=True) if name.lower() in wanted]
    return columns | {name: kind.type for name, kind in StoredRows(parts, named).types.items()}


class StoredRows:
    """Some columns of the records of some parts. Making one parses what is not stored yet."""

    def __init__(self, parts: Sequence[Part], columns: Collection[str]) -> None:
        for part in parts:
            part.file.verify()
        self.parts = parts
        self._own = [name for name in ON_DEMAND if name in columns]
        self._fields = [name for name in columns if name not in (*COLUMNS, KEY)]
        wanted = {name.lower() for name in self._fields}
        self.entries = [
            stored(batch, {*self._own, *wanted}, _full_layout(batch, wanted))
            for batch in batches_of(parts)
        ]

    @cached_property
    def types(self) -> dict[str, FieldType]:
        """Of each field. A view's are at least as wide as its files' samples suggest."""
        layers = [layer for layout in self._all_layouts for layer in layout.layers()]
        types = {}
        for name in self._fields:
            key = name.lower()
            suggested = [
                kind for layer in layers for own, kind in layer.fields.items() if own.lower() == key
            ]
            tallies = (entry.contents.tallies.get(key, Tally()) for entry in self.entries)
            types[name] = field_types.settled(name, suggested, sum(tallies, Tally()))
        return types

    @property
    def zone(self) -> str | None:
        return next(filter(None, (layout.zone for layout in self._all_layouts)), None)

    @contextmanager
    def opened(self, memory: int = OWN_MEMORY) -> Iterator[Database]:
        """A database whose view `_rows` has these records, each with its `file` and `_part`."""
        paths = [path for entry in self.entries for path in entry.paths]
        with connect(paths, memory, self.parts[0].file.reporter) as database:
            if self.zone:
                database.set_zone(self.zone)
            if paths:
                database.define("_rows", f"SELECT {self._selected()} FROM {parquet_scan(paths)}")
            else:
                kinds = {"_part": "BIGINT", KEY: "VARCHAR", **COLUMNS}
                del kinds["template"]
                kinds |= {name: kind.type for name, kind in self.types.items()}
                database.define("_rows", empty_table(kinds))
            yield database

    @contextmanager
    def counts_by_key(self) -> Iterator[Database]:
        """A database whose view `_counts` sums up runs of these records, by their key and level."""
        paths = [path.with_suffix(".counts") for entry in self.entries for path in entry.paths]
        kinds = {"line": "BIGINT", KEY: "VARCHAR", "level": "VARCHAR", "count": "BIGINT"}
        kinds |= {"first_seen": "TIMESTAMP", "last_seen": "TIMESTAMP"}
        with connect(paths, OWN_MEMORY, self.parts[0].file.reporter) as database:
            if paths:
                selected = f"{self._part()} AS _part, {', '.join(kinds)}"
                database.define("_counts", f"SELECT {selected} FROM {parquet_scan(paths)}")
            else:
                database.define("_counts", empty_table({"_part": "BIGINT", **kinds}))
            yield database

    @cached_property
    def _all_layouts(self) -> list[Layout]:
        """Those from the samples, then those from the scans. One that files share is here once."""
        layouts = [*_layouts(self.parts), *(entry.contents.layout for entry in self.entries)]
        return list({id(layout): layout for layout in layouts}.values())

    def _part(self) -> str:
        """SQL for the position of a stored row's part."""
        positions: list[int] = []
        starts = []
        for entry in self.entries:
            starts += [len(positions)] * len(entry.paths)
            positions += [piece.position for piece in entry.batch.pieces]
        if len(self.parts) == 1:
            return "0::BIGINT"
        return f"{_listed(positions)}[{starts}[file_index::INTEGER + 1] + _piece + 1]"

    def _selected(self) -> str:
        names = [part.file.name for part in self.parts]
        file = literal(names[0]) if len(names) == 1 else f"{_listed(names)}[_part + 1]"
        selected = [f"{self._part()} AS _part", f"{file} AS file", "line::BIGINT AS line"]
        selected += ["end_line::BIGINT AS end_line", *sorted(ALWAYS), *self._own]
        held = {name for entry in self.entries if entry.paths for name in entry.contents.columns}
        for name, kind in self.types.items():
            text = quoted(FIELD + name.lower()) if name.lower() in held else "NULL::VARCHAR"
            selected.append(f"{kind.sql(text)} AS {quoted(name)}")
        return ", ".join(selected)


def _listed(values: Sequence[int] | Sequence[str]) -> str:
    """A list in SQL. Written as JSON, thousands of items are one constant to its parser."""
    kind = "VARCHAR" if isinstance(values[0], str) else "BIGINT"
    return f"""from_json({literal(json.dumps(values))}, '["{kind}"]')"""


def _layouts(parts: Sequence[Part]) -> list[Layout]:
    return [layout for part in parts for *_, layout in part.file.surveyed.sections]


def _full_layout(batch: Batch, wanted: Collection[str] | None) -> Layout:
    """The batch's layout, with the keys of all its records if the wanted may be among them."""
    layout = batch.layout
    keyed = [{name.lower() for name in layer.fields} for layer in layout.layers() if layer.is_keyed]
    if wanted is None:
        is_enough = not keyed
    else:
        every = {name.lower() for name in layout.columns(unlisted=True)}
        is_enough = all({*wanted} <= known for known in [every, *keyed]) or layout.syntax == "table"
    return layout if is_enough else stored(batch, [NEW_KEYS]).contents.layout
