"""A CSV, TSV or JSON file is parsed once, into a Parquet file in the cache.

Its cells are kept there as text, since a column's type depends on all the files of a table.
"""

import codecs
import io
import re
from pathlib import Path

import duckdb
import msgspec

from ipyrlm.core.errors import SourceError
from ipyrlm.core.progress import Reporter, progress
from ipyrlm.core.text import one_line
from ipyrlm.sources.database import Database, connect, file_literal, literal, parquet_scan
from ipyrlm.sources.decoding import choose_encoding
from ipyrlm.sources.origin import Origin
from ipyrlm.sources.tables import delimited
from ipyrlm.sources.tables.column_types import Profile, profile
from ipyrlm.sources.tables.suffixes import DELIMITED, JSON, suffix_of

ROWS, PARSED = "rows.parquet", "parsed.json"
"""The files in a cache entry. An empty file has no `ROWS`."""
FORMAT = 2
"""Increase this whenever the same bytes would give another entry, to retire cached ones."""
_MEMORY = 500
_HEAD_BYTES = 2**20
_GUESSED_TYPE = re.compile(
    r'(?P<name>"[^"]*")|\b(?:DATE|UUID|TIME(?:STAMP)?(?: WITH TIME ZONE)?)(?=[,)[])'
)


class Parsed(msgspec.Struct, frozen=True):
    profiles: dict[str, Profile]
    notes: list[str]


def parse(name: str, origin: Origin, asked: str | None, reporter: Reporter, entry: Path) -> None:
    """Write the cache entry. `asked` is the encoding that the user gave."""
    entry.mkdir()
    plain, target = entry / "plain", entry / ROWS
    encoding = choose_encoding(origin.head(name, _HEAD_BYTES), asked, name)
    start = _copy_as_utf8(name, origin, encoding, reporter, plain)
    notes = [f"{name} was read as {encoding}."] if encoding == "cp1252" and not asked else []
    profiles = {}
    if not re.fullmatch(r"(\[\s*\])?\s*", start):
        target.touch()
        with connect([plain, target], _MEMORY, reporter) as database:
            suffix, strings = suffix_of(name), []
            if suffix in JSON or (suffix not in DELIMITED and re.match(r"(\[\s*)?\{", start)):
                strings = _convert_json(database, name, plain, target)
            else:
                notes += delimited.convert(database, name, plain, target)
            database.define("_parsed", f"FROM {parquet_scan([target])}")
            kinds = database.columns("FROM _parsed")
            texts = [name for name in kinds if kinds[name] == "VARCHAR"]
            profiles = {name: Profile("", {}) for name in kinds if name not in texts}
            for column, found in profile(database, "_parsed", texts).items():
                profiles[column] = found.as_strings() if column in strings else found
    plain.unlink()
    (entry / PARSED).write_bytes(msgspec.json.encode(Parsed(profiles, notes)))


def _copy_as_utf8(name: str, origin: Origin, encoding: str, reporter: Reporter, path: Path) -> str:
    """Copy the text with plain newlines and no byte order mark, and return how it starts."""
    decoder = io.IncrementalNewlineDecoder(codecs.getincrementaldecoder(encoding)(), translate=True)
    start = ""
    with path.open("wb") as copy, progress(reporter, f"Reading {name}", origin.size) as advance:
        try:
            for chunk, done in origin.chunks(name, 2**22):
                text = decoder.decode(chunk)
                if not start:
                    text = text.removeprefix("\ufeff")
                    start = text.lstrip()[:1_000]
                copy.write(text.encode())
                advance(done)
            copy.write(decoder.decode(b"", final=True).encode())
        except UnicodeError:
            raise SourceError(
                f"{name} is not all {encoding}. Pass its encoding, such as encoding='cp1252'."
            ) from None
    return start


def _convert_json(database: Database, name: str, plain: Path, target: Path) -> list[str]:
    """Write lists and objects as they are and all else as text. Returns the columns of strings."""
    reader = f"read_json({file_literal(plain)}, records = true, compression = 'uncompressed'"
    try:
        found = database.columns(
            f"""FROM {reader}, sample_size = -1, map_inference_threshold = -1,
                field_appearance_threshold = 0)"""
        )
        _refuse_keys_alike(database, name, plain, list(found))
        kinds = ", ".join(
            f"{literal(key)}: {literal(_as_stored(kind))}" for key, kind in found.items()
        )
        database.write(f"FROM {reader}, format = 'auto', columns = {{{kinds}}})", target)
    except duckdb.BinderException:
        raise SourceError(
            f"{name} is not a table. That needs an array of JSON objects, or one on each line, "
            "whose keys are not empty."
        ) from None
    except duckdb.InvalidInputException as error:
        cause = str(error).partition("Error: ")[2].replace(str(plain), name).partition("\n")[0]
        raise SourceError(_bad_line(name, plain) or one_line(cause, 300)) from None
    return [key for key, kind in found.items() if kind == "VARCHAR"]


def _as_stored(kind: str) -> str:
    """Within lists and objects, strings stay strings: DuckDB would take "1-2-3" for a date."""
    if not kind.endswith((")", "]")):
        return "VARCHAR"
    return _GUESSED_TYPE.sub(lambda found: found["name"] or "VARCHAR", kind)


def _bad_line(name: str, plain: Path) -> str | None:
    """In JSON Lines, the first line that is no object. DuckDB's own number for it may be wrong."""
    with plain.open("rb") as file:
        for number, line in enumerate(file, 1):
            try:
                msgspec.json.decode(line.strip() or b"{}", type=dict)
            except msgspec.DecodeError:
                text = one_line(line[:400].decode(errors="replace"), 100)
                problem = f"In {name}, line {number:,} is not a JSON object: {text!r}."
                return problem if number > 1 else None
    return None


def _refuse_keys_alike(database: Database, name: str, plain: Path, columns: list[str]) -> None:
    """DuckDB calls the second of `id` and `ID` `ID_1`, and finds no values under that name."""
    taken = {column.lower() for column in columns}
    for column in columns:
        key, _, number = column.rpartition("_")
        if number.isdecimal() and key.lower() in taken:
            objects = f"read_json_objects({file_literal(plain)}, format = 'auto')"
            holding = f"FROM {objects} WHERE {literal(column)} IN json_keys(json) LIMIT 1"
            if database.fetch(holding).is_empty():
                raise SourceError(
                    f"{name} has the key {key!r} in both upper and lower case, which SQL cannot "
                    "tell apart. Rename one."
                )
