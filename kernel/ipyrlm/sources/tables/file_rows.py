"""The rows of files. All are read as Parquet: the file itself, or what the cache holds for it."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cached_property, partial
from pathlib import Path

import msgspec

from ipyrlm.core.errors import SourceError
from ipyrlm.core.progress import Reporter, progress
from ipyrlm.core.source import Anchor
from ipyrlm.sources.cache import Cache, digest, folder_of
from ipyrlm.sources.database import Database, connect, parquet_scan
from ipyrlm.sources.origin import Origin, pin
from ipyrlm.sources.records import LINE_BITS
from ipyrlm.sources.tables import column_types, text_files
from ipyrlm.sources.tables.rows import Rows, aliases
from ipyrlm.sources.tables.suffixes import PARQUET, suffix_of

_MOST_NOTES = 8


class TableFile(msgspec.Struct, frozen=True):
    name: str
    origin: Origin
    is_parquet: bool
    encoding: str | None

    @staticmethod
    def open(name: str, location: str, encoding: str | None) -> "TableFile":
        origin = pin(location, name)
        is_parquet = origin.head(name, 4) == b"PAR1"
        if suffix_of(name) in PARQUET and not is_parquet:
            raise SourceError(f"{name} is not a Parquet file, although it is named as one.")
        return TableFile(name, origin, is_parquet, encoding)

    def parquet(self, reporter: Reporter) -> Path:
        """Raises if the file has changed since it was opened, other than by growing."""
        try:
            self.origin.verify(self.name)
        except SourceError:
            raise SourceError(
                f"{self.name} has changed since it was opened. Open it again."
            ) from None
        cache = Cache(folder_of(self.origin.location), self.origin.revision)
        if not self.is_parquet:
            parse = partial(text_files.parse, self.name, self.origin, self.encoding, reporter)
            key = digest(text_files.FORMAT, self.name, self.encoding)
            return cache.entry(f"{key}.table", parse) / text_files.ROWS
        if self.origin.remote or self.origin.compressed:
            return cache.entry("copy.parquet", partial(self._copy, reporter))
        return Path(self.origin.path)

    def _copy(self, reporter: Reporter, path: Path) -> None:
        label = f"Fetching {self.name}"
        with path.open("wb") as copy, progress(reporter, label, self.origin.size) as advance:
            for chunk, done in self.origin.chunks(self.name, 2**22):
                copy.write(chunk)
                advance(done)


class Layout(msgspec.Struct, frozen=True):
    """All that was learnt by opening the files."""

    title: str
    files: list[TableFile]
    counts: list[int]
    spellings: dict[str, str | None]
    """For each column: how its text is to be read, or None if it is taken as it is stored."""
    notes: list[str]
    nulled: dict[str, str]


class FileRows(Rows):
    def __init__(self, layout: Layout, reporter: Reporter, lent: Sequence[Path] = ()) -> None:
        """A child is `lent` the Parquet files, since it may not read what they were made from."""
        self.layout, self._reporter, self._lent = layout, reporter, lent
        self.title, self.counts, self.notes = layout.title, layout.counts, layout.notes
        self.nulled = layout.nulled

    @property
    def names(self) -> Sequence[str]:
        return [file.name for file in self.layout.files]

    @cached_property
    def columns(self) -> Mapping[str, str]:
        with self.open(self.held) as database:
            kinds = database.columns("SELECT * EXCLUDE (_position, _place) FROM _chosen")
        return dict(zip(self.layout.spellings, kinds.values(), strict=True))

    @cached_property
    def revision(self) -> str:
        files = self.layout.files
        return digest(
            "table", *((file.name, file.origin.size, file.origin.edges) for file in files)
        )

    def paths(self) -> Sequence[Path]:
        return self._lent or [file.parquet(self._reporter) for file in self.layout.files]

    def anchor(self) -> Anchor | None:
        if self._lent:
            return None
        files, encoding = self.layout.files, self.layout.files[0].encoding
        return Anchor(
            kind="table",
            revision=self.revision,
            files={file.name: file.origin.location for file in files},
            options={"encoding": encoding} if encoding else {},
        )

    @contextmanager
    def _scan(self, span: range, reporter: Reporter | None, utc: bool) -> Iterator[Database]:
        paths, spellings = self.paths(), self.layout.spellings
        own = ", ".join(
            column_types.typed(f"c{index}", spelling, has_placeholders=name in self.nulled)
            + f" AS c{index}"
            for index, (name, spelling) in enumerate(spellings.items())
        )
        # DuckDB skips the files and the groups of rows that this rules out.
        first, last = self.file_at(span.start), self.file_at(span.stop - 1)
        wanted = f"file_index BETWEEN {first} AND {last}"
        if first == last:
            start, stop = span.start - self.starts[first], span.stop - self.starts[first]
            wanted += f" AND file_row_number >= {start} AND file_row_number < {stop}"
        with connect(paths, reporter=reporter, utc=utc) as database:
            database.define(
                "_scan",
                f"""SELECT {self.starts}[file_index::BIGINT + 1] + file_row_number AS _position,
                    (file_index::BIGINT << {LINE_BITS}) + file_row_number + 1 AS _place, {own}
                    FROM {parquet_scan(paths)} AS stored({aliases(len(spellings))})
                    WHERE {wanted}""",
            )
            yield database


def open_files(
    title: str,
    locations: Mapping[str, str],
    encoding: str | None,
    reporter: Reporter,
    notes: Sequence[str] = (),
) -> FileRows:
    files, paths, parsed, notes = [], [], [], list(notes)
    for name, location in locations.items():
        file = TableFile.open(name, location, encoding)
        if not (path := file.parquet(reporter)).exists():
            notes.append(f"Left out: {name}, which is empty.")
            continue
        files.append(file)
        paths.append(path)
        if not file.is_parquet:
            saved = path.with_name(text_files.PARSED).read_bytes()
            parsed.append(msgspec.json.decode(saved, type=text_files.Parsed))
    if not files:
        raise SourceError(f"{title} is empty: it has neither rows nor the names of columns.")
    if parsed and len(parsed) < len(files):
        raise SourceError(f"{title} has both Parquet and other files. Open each sort by a glob.")
    with connect(paths) as database:
        columns = database.columns(f"FROM {parquet_scan(paths)}")
        counts = [
            database.fetch(f"SELECT count(*) FROM {parquet_scan([path])}").item() for path in paths
        ]
    notes += [note for each in parsed for note in each.notes]
    spellings, nulled = {}, {}
    for column in columns:
        # DuckDB joins the columns of several files whatever their case.
        profiles = [p for f in parsed for c, p in f.profiles.items() if c.lower() == column.lower()]
        spellings[column], note = column_types.choose(column, profiles)
        notes += filter(None, [note])
        if spellings[column] and (found := column_types.placeholders_in(profiles)):
            nulled[column] = found
    if len(notes) > _MOST_NOTES:
        notes[_MOST_NOTES:] = [f"There are {len(notes) - _MOST_NOTES:,} more notes like these."]
    return FileRows(Layout(title, files, counts, spellings, notes, nulled), reporter)
