"""DataFrames and Parquet files as sources."""

from base64 import b64encode
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ipyrlm.core.errors import SourceError
from ipyrlm.core.progress import Reporter, progress
from ipyrlm.core.source import Anchor, Card, Column, Line, Parcel, Services, Source
from ipyrlm.core.text import counted, one_line
from ipyrlm.sources import wording
from ipyrlm.sources.cache import Cache, folder_of
from ipyrlm.sources.kind import KeepCopy, Kind, OpenRequest, only_file, rlm_open_call, small_content
from ipyrlm.sources.locations import Found
from ipyrlm.sources.origin import pin

if TYPE_CHECKING:
    import polars as pl

    from ipyrlm.sources.database import Database

SAMPLE_ROWS = 20_000


class Table(Source):
    """Rows to query with SQL, in which they are the table `data`.

    `rlm_open` returns one for a Parquet file, or for a glob or folder of them. The files are read
    only by queries. `len(table)` is the number of rows. A pandas or Polars frame needs no opening:
    name it in a question as `@variable`.
    """

    def __init__(self, rows: Any, title: str, reporter: Reporter | None = None) -> None:
        """`rows` is a pandas frame, a Polars frame or a list of Parquet files."""
        self._rows = rows
        self._title = title
        self._reporter = reporter

    def sql(self, query: str) -> "pl.DataFrame":
        """Run one DuckDB SELECT over the table `data`, and return a Polars frame.

        A query cannot touch other files or the network. A result of over 2,000,000 rows or 256 MiB
        is refused.
        """
        with self._database() as database:
            return database.ask(query, "data")

    def head(self, n: int = 10) -> "pl.DataFrame":
        """The first `n` rows, as a Polars frame."""
        return self.sql(f"FROM data LIMIT {int(n)}")

    def __len__(self) -> int:
        """The number of rows."""
        if isinstance(self._rows, list):
            return int(self.sql("SELECT count(*) FROM data").item())
        return len(self._rows)

    def __repr__(self) -> str:
        return self._card_().describe()

    def _card_(self) -> Card:
        return self._card

    def _text_(self, max_chars: int) -> str:
        # Each cell takes at least one character, so a large table is refused without being read.
        if len(self) * len(self._card.columns) <= max_chars:
            text = _csv(self.sql("FROM data"))
            if len(text) <= max_chars:
                return text
        advice = "Filter or aggregate it first, or hand it to sub_RLM."
        raise wording.too_long("This table", max_chars, advice)

    def _pack_(self, folder: Path) -> Parcel:
        import polars as pl

        if isinstance(self._rows, list):
            files = tuple(map(str, self._rows))
            return Parcel("table", {"as": "files", "title": self._title}, files)
        path = folder / "table.parquet"
        if isinstance(self._rows, pl.DataFrame):
            if pl.Object in self._rows.dtypes:
                raise SourceError("A column of Python objects cannot go to a child. Drop it first.")
            self._rows.write_parquet(path)
            return Parcel("table", {"as": "polars"}, (str(path),))
        with self._database() as database:
            database.fetch("FROM data").write_parquet(path)
        return Parcel("table", {"as": "pandas", **_pandas_shape(self._rows)}, (str(path),))

    def _page_(self, start: int, count: int) -> list[Line]:
        rows = self.sql(f"FROM data LIMIT {int(count)} OFFSET {int(start)}").iter_rows()
        return [
            Line(self._title, number, ", ".join(map(str, row)))
            for number, row in enumerate(rows, start + 1)
        ]

    @cached_property
    def _card(self) -> Card:
        if not isinstance(self._rows, list) and not len(self._rows.columns):
            return Card(kind="table", title=self._title, size_bytes=0, facts={"size": "no columns"})
        with self._database() as database:
            kinds = database.columns("FROM data")
            sample = database.fetch(f"FROM data LIMIT {SAMPLE_ROWS}")
        rows = len(self)
        if isinstance(self._rows, list):
            size = sum(path.stat().st_size for path in self._rows)
        else:
            size = int(sample.estimated_size() * rows / max(len(sample), 1))
        shape = f"{counted(rows, 'row')}, {counted(len(kinds), 'column')}"
        return Card(
            kind="table",
            title=self._title,
            size_bytes=size,
            facts={"size": shape},
            columns=tuple(
                Column(name, "VARCHAR" if kind.startswith("ENUM") else kind, common(sample[name]))
                for name, kind in kinds.items()
            ),
            preview=tuple(map(wording.shortened, _csv(sample.head(4)).splitlines()[:5])),
            sampled=rows > SAMPLE_ROWS,
            head=tuple(
                tuple("" if cell is None else one_line(str(cell), 40) for cell in row[:20])
                for row in sample.head(5).iter_rows()
            ),
        )

    @contextmanager
    def _database(self) -> Iterator["Database"]:
        import polars as pl

        from ipyrlm.sources.database import connect, parquet_scan

        rows = self._rows
        with connect(rows if isinstance(rows, list) else (), reporter=self._reporter) as database:
            if isinstance(rows, list):
                database.define("data", f"FROM {parquet_scan(rows)}")
            elif not len(rows.columns):
                raise SourceError("This DataFrame has no columns, so there is nothing to read.")
            elif isinstance(rows, pl.DataFrame):
                # DuckDB can read neither Python objects nor a column that has no type.
                database.register(
                    "data", rows.drop(pl.selectors.object()).cast({pl.Null: pl.String})
                )
            else:
                database.register("data", _flat(rows))
            yield database


def common(values: "pl.Series", most: int = 5) -> tuple[str, ...]:
    """A column's most frequent values, or none if over half of its values are distinct."""
    import polars as pl

    if values.dtype.is_nested() or values.dtype.is_float() or values.dtype.is_temporal():
        return ()
    if values.dtype == pl.Binary:
        return ()
    present = values.drop_nulls().cast(pl.String).alias("value")
    counts = present.value_counts().sort("count", "value", descending=[True, False])
    if len(counts) > max(len(present) // 2, 1):
        return ()
    return tuple(wording.shortened(value, 80) for value in counts["value"].head(most))


class TableKind(Kind):
    def recognises(self, request: OpenRequest) -> bool:
        return all(map(_named_parquet, _data_files(request.found)))

    def open(self, request: OpenRequest, services: Services) -> Table:
        files = [_local_parquet(*file, services) for file in _data_files(request.found).items()]
        table = Table(files, request.found.title, services.reporter)
        len(table)  # A file that is not Parquet is refused now, not at the first query.
        return table

    def unpack(self, parcel: Parcel, services: Services) -> object:
        paths = [Path(path) for path in parcel.paths]
        if parcel.spec["as"] == "files":
            return Table(paths, parcel.spec["title"])
        import polars as pl

        frame = pl.read_parquet(paths[0], glob=False)
        return frame if parcel.spec["as"] == "polars" else _to_pandas(frame, parcel.spec)

    def code_for(
        self, name: str, parcel: Parcel, anchors: Sequence[Anchor], keep: KeepCopy
    ) -> str | None:
        """A frame has no file to go back to, so a small one is written into the code."""
        if parcel.spec.get("as") == "files":
            return f"{name} = {rlm_open_call(list(parcel.paths), kind='table')}"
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


def _named_parquet(name: str) -> bool:
    return name.lower().endswith((".parquet", ".pq"))


def _data_files(found: Found) -> dict[str, str]:
    """Without the markers, such as _SUCCESS, that Spark leaves beside its files."""
    files = {name: at for name, at in found.files.items() if not Path(name).name.startswith("_")}
    return files or found.files


def _local_parquet(name: str, location: str, services: Services) -> Path:
    """The path of a Parquet file. A remote one is first copied into the cache."""
    origin = pin(location, name)
    if origin.head(name, 4) != b"PAR1":
        raise SourceError(
            f"{name} is not a Parquet file. Open CSV, TSV and JSON Lines without kind='table': "
            "their fields become the columns of log.sql."
        )
    if not origin.remote:
        return Path(origin.location)

    def download(path: Path) -> None:
        label = f"Fetching {name}"
        with path.open("wb") as copy, progress(services.reporter, label, origin.size) as advance:
            for chunk, done in origin.chunks(name, 2**22):
                copy.write(chunk)
                advance(done)

    return Cache(folder_of(location), origin.revision).entry("copy.parquet", download)


def _csv(frame: "pl.DataFrame") -> str:
    import csv
    import io

    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows([frame.columns, *frame.iter_rows()])
    return text.getvalue()


def _has_own_index(frame: Any) -> bool:
    """Whether a pandas frame's index is anything but the default 0, 1, 2…"""
    import pandas as pd  # type: ignore[import-untyped]

    return frame.index.names != [None] or not frame.index.equals(pd.RangeIndex(len(frame)))


def _flat(frame: Any) -> Any:
    """A pandas frame that SQL can read: its own index becomes columns, and names become text."""
    if _has_own_index(frame):
        frame = frame.reset_index(allow_duplicates=True)
    frame = frame.set_axis([str(name) for name in frame.columns], axis="columns")
    for position, dtype in enumerate(frame.dtypes):
        if str(dtype).startswith(("period", "interval", "complex")):
            frame.isetitem(position, frame.iloc[:, position].astype(str))
    return frame


def _pandas_shape(frame: Any) -> dict[str, Any]:
    """What is lost when a pandas frame is written as Parquet: its index, names and dtypes."""

    def plain(name: object) -> object:
        return name if isinstance(name, str | int | None) else str(name)

    def described(dtype: Any) -> object:
        if str(dtype) == "category" and dtype.categories.inferred_type in ("string", "integer"):
            return {"categories": dtype.categories.tolist(), "ordered": dtype.ordered}
        return str(dtype)

    return {
        "index": [plain(name) for name in frame.index.names] if _has_own_index(frame) else [],
        "columns": [plain(name) for name in frame.columns],
        "dtypes": [described(dtype) for dtype in _flat(frame).dtypes],
    }


def _to_pandas(frame: "pl.DataFrame", shape: dict[str, Any]) -> object:
    """Rebuild a pandas frame from `_pandas_shape`. Polars' own `to_pandas` needs pyarrow."""
    import pandas as pd

    columns = []
    for column, dtype in zip(frame, shape["dtypes"], strict=True):
        if column.dtype.is_numeric() and not column.has_nulls():
            values = pd.Series(column.to_numpy())
        else:  # numpy would turn integers with nulls into floats.
            values = pd.Series(column.to_list(), dtype=object)
        with suppress(TypeError, ValueError):
            values = values.astype(
                dtype if isinstance(dtype, str) else pd.CategoricalDtype(**dtype)
            )
        columns.append(values)
    result = pd.concat(columns, axis="columns", ignore_index=True)
    if levels := shape["index"]:
        result = result.set_index(list(range(len(levels)))).rename_axis(levels)
    return result.set_axis(shape["columns"], axis="columns")
