"""What a repository and a view of one can both do. Each method hands the work on."""

import re
from abc import abstractmethod
from bisect import bisect_left
from collections.abc import Iterator, Sequence
from difflib import get_close_matches
from functools import cached_property
from typing import TYPE_CHECKING, Any

from ipyrlm.core.errors import SourceError
from ipyrlm.core.source import Anchor, Source
from ipyrlm.core.text import one_line
from ipyrlm.sources.logs.search.matcher import Search
from ipyrlm.sources.logs.search.selection import whole_number
from ipyrlm.sources.repos.snapshot import Snapshot
from ipyrlm.sources.repos.syntax.languages import language_of

if TYPE_CHECKING:
    import polars as pl

    from ipyrlm.sources.repos.globs import Glob
    from ipyrlm.sources.repos.view import View

Pattern = str | re.Pattern[str]


class Code(Source):
    _snapshot: Snapshot
    _paths: Sequence[str]
    """Sorted, with those that were skipped."""

    @property
    def revision(self) -> str:
        """The commit's id, or for a working tree a digest of its content."""
        return self._snapshot.revision

    def files(self, glob: "Glob" = None) -> list[str]:
        """The paths of the text files that match a glob such as '*.py' or 'src/**/test_*'."""
        from ipyrlm.sources.repos.results import Paths

        listing = self._snapshot.corpus.listing(self._matching(glob))
        return Paths(listing.drop_nulls("lines")["file"])

    def manifest(self, glob: "Glob" = None) -> "pl.DataFrame":
        """Every file with its language, lines and bytes, or the reason why it was `skipped`."""
        import polars as pl

        from ipyrlm.sources.repos.results import Rows

        listing = self._snapshot.corpus.listing(self._matching(glob))
        languages = pl.Series("language", map(language_of, listing["file"]), pl.String)
        return Rows(listing.select("file", languages, "lines", "bytes", "skipped"))

    @abstractmethod
    def read(self, path: str, first: int | None = None, last: int | None = None) -> "View":
        """A view of one file, or of its lines `first` to `last`, inclusive."""

    def grep(
        self,
        pattern: Pattern,
        glob: "Glob" = None,
        *,
        ignore_case: bool = False,
        literal: bool = False,
        around: int = 0,
    ) -> "View":
        """The lines that match a regular expression, with `around` lines on either side."""
        from ipyrlm.sources.repos.line_frames import gathered

        regex = Search.of(pattern, ignore_case, literal).regex
        found = self._found(self._searched(glob), regex, whole_number(around, "around"))
        return self._view(gathered(found))

    def count(
        self,
        pattern: Pattern,
        glob: "Glob" = None,
        *,
        ignore_case: bool = False,
        literal: bool = False,
    ) -> int:
        """The number of lines that match a regular expression."""
        regex = Search.of(pattern, ignore_case, literal).regex
        return sum(map(len, self._found(self._searched(glob), regex, 0)))

    def symbols(self, name: str | None = None, glob: "Glob" = None) -> "pl.DataFrame":
        """The definitions of a name such as 'save', 'Store.save' or '*_handler', or of all.

        Each starts at its decorators, so that a row is evidence of which ones it has.
        """
        from ipyrlm.sources.repos.results import Rows
        from ipyrlm.sources.repos.syntax.names import symbols

        shared = self._snapshot
        found = self._own(symbols(shared.corpus, shared.outlines, self._searched(glob), name))
        return Rows(found.with_columns(line=found["top"]).drop("top"))

    def references(self, name: str, glob: "Glob" = None) -> "pl.DataFrame":
        """The lines of code that use a name, each with the definition that it is `within`."""
        from ipyrlm.sources.repos.syntax.names import references

        shared = self._snapshot
        return self._own(references(shared.corpus, shared.outlines, self._searched(glob), name))

    def match(
        self, code_pattern: str, glob: "Glob" = None, *, language: str | None = None
    ) -> "pl.DataFrame":
        """Code of a shape such as 'db.execute($QUERY, $$$)', with a column for each $NAME."""
        from ipyrlm.sources.repos.syntax.structural_search import match

        found = match(self._snapshot.corpus, self._searched(glob), code_pattern, language)
        return self._own(found, whole=True)

    def sql(self, query: str) -> "pl.DataFrame":
        """Run one DuckDB SELECT, and return a Polars frame.

        The tables are files(file, language, lines, bytes, skipped), lines(file, line, text) and
        symbols(file, line, end_line, kind, name, parent, signature).
        """
        from ipyrlm.sources.repos.repo_sql import run

        tables = {"files": self.manifest, "symbols": lambda: self._symbols, "lines": self._lines}
        return run(query, tables)

    if not TYPE_CHECKING:

        def __getattr__(self, name: str) -> Any:
            calls = ", ".join(call for call in dir(type(self)) if not call.startswith("_"))
            raise AttributeError(f"{self._noun} has no {name!r}. It has {calls}.")

    _noun = "A repository"

    def _anchor_(self) -> Anchor | None:
        return self._snapshot.anchor()

    def _read_(self, document: str, first: int, last: int) -> list[str]:
        """Exactly these lines, or a `SourceError` that says why they are not here."""
        if not (type(first) is type(last) is int and 1 <= first <= last):
            raise SourceError(f"{first!r} to {last!r} is not a valid range: lines count from 1.")
        if not self._has(document):
            raise self._missing(document)
        lines = self.read(document)
        found = list(lines.lines(first, last))
        if len(found) <= last - first:
            raise SourceError(f"Lines {first} to {last} of {document} {self._beyond(lines)}.")
        return found

    @abstractmethod
    def _beyond(self, own: "View") -> str:
        """Why a range is not among these lines of one file."""

    @abstractmethod
    def _lines(self) -> "pl.DataFrame": ...

    @abstractmethod
    def _found(self, paths: Sequence[str], regex: str, around: int) -> "Iterator[pl.DataFrame]":
        """Our matching lines in these files, in one batch or more."""

    @abstractmethod
    def _own(self, found: "pl.DataFrame", *, whole: bool = False) -> "pl.DataFrame":
        """Those of these rows that start in our lines or, if `whole`, that lie in them."""

    @cached_property
    def _symbols(self) -> "pl.DataFrame":
        return self.symbols()

    def _view(self, frame: "pl.DataFrame") -> "View":
        from ipyrlm.sources.repos.view import View

        return View(self._snapshot, frame)

    def _matching(self, glob: "Glob") -> Sequence[str]:
        from ipyrlm.sources.repos.globs import matching

        return matching(self._paths, glob)

    def _searched(self, glob: "Glob") -> Sequence[str]:
        """A search of no files would pass for a search that found nothing."""
        paths = self._matching(glob)
        if self._paths and not paths:
            raise SourceError(f"No file here matches {one_line(repr(glob), 200)}. See files().")
        return paths

    def _has(self, path: object) -> bool:
        if not isinstance(path, str):
            return False
        position = bisect_left(self._paths, path)
        return position < len(self._paths) and self._paths[position] == path

    def _named(self, path: object) -> str:
        from ipyrlm.sources.repos.globs import cleaned

        name, tree = cleaned(path), self._snapshot.tree
        name = name.removeprefix(f"{tree.folder.as_posix()}/") if tree else name
        if not self._has(name):
            raise self._missing(name)
        return name

    def _missing(self, path: object) -> SourceError:
        name, tree = one_line(str(path), 300), self._snapshot.tree
        if tree is None or name in tree.versions:
            cause = f"{name} is outside this view, which has only some of the repository's files."
        else:
            cause = f"{name} does not exist at this revision ({self._snapshot.label})."
        if any(known.startswith(name.rstrip("/") + "/") for known in self._paths):
            return SourceError(f"{name} is a folder. List it with files({name!r}).")
        ending = "/" + name.rpartition("/")[2]
        near = [known for known in self._paths if f"/{known}".endswith(ending)][:3]
        near = near or get_close_matches(name, self._paths[:5000], 1, 0.8)
        hint = f"Did you mean {' or '.join(map(repr, near))}?" if near else "See files()."
        return SourceError(f"{cause} {hint}")
