"""What a repository and a view of one have in common: files, definitions, uses and SQL."""

from abc import abstractmethod
from bisect import bisect_left
from collections.abc import Sequence
from difflib import get_close_matches
from functools import cached_property
from typing import TYPE_CHECKING, Any

from ipyrlm.core.errors import SourceError
from ipyrlm.core.source import Anchor, Source
from ipyrlm.core.text import one_line
from ipyrlm.sources.arguments import whole_number
from ipyrlm.sources.gaps import note, telling_gaps
from ipyrlm.sources.line_view import LineView, Runs, merged
from ipyrlm.sources.parameters import Params
from ipyrlm.sources.provenance import traced
from ipyrlm.sources.repos.snapshot import Snapshot
from ipyrlm.sources.repos.syntax.languages import language_of

if TYPE_CHECKING:
    import polars as pl

    from ipyrlm.sources.repos.calls.call_graph import CallGraph
    from ipyrlm.sources.repos.calls.scopes import Definition
    from ipyrlm.sources.repos.globs import Glob
    from ipyrlm.sources.sql_table import BuiltTable, SqlTable

MAX_DEPTH = 20


class Code(Source):
    """The methods that `Repo` and `View` share. On a view they cover only its lines."""

    _snapshot: Snapshot
    _paths: Sequence[str]
    """In sorted order, including the files that were skipped."""
    _noun: str
    """What an error message calls this."""

    @property
    def revision(self) -> str:
        """The commit's id or, for a working tree, a digest of its files' paths and content."""
        return self._snapshot.revision

    def files(self, glob: "Glob" = None) -> list[str]:
        """The paths of the text files, or of those that match a glob such as "src/**/test_*"."""
        from ipyrlm.sources.repos.printed_results import Paths

        listing = self._snapshot.file_texts.listing(self._paths_matching(glob))
        return Paths(listing.drop_nulls("lines")["file"])

    def manifest(self, glob: "Glob" = None) -> "pl.DataFrame":
        """A frame of every file, with `file`, `language`, `lines`, `bytes` and `skipped`.

        `skipped` is null if the file was read. Otherwise it gives the reason, such as:

        - "binary" or "too large".
        - "LFS pointer": the content is not in git.
        - "missing from the clone": the clone is partial or damaged. Searches name such files until
          you fetch them.
        - "submodule" or "another repository": open it by itself.
        - "link to PATH" or "link that leads outside": links are never followed.
        - "installed or generated": `node_modules`, a virtual environment or the like, in a folder
          without git.

        Ignored files and `__pycache__` are not listed.
        """
        import polars as pl

        from ipyrlm.sources.repos.printed_results import Rows

        listing = self._snapshot.file_texts.listing(self._paths_matching(glob))
        languages = pl.Series("language", map(language_of, listing["file"]), pl.String)
        return Rows(listing.select("file", languages, "lines", "bytes", "skipped"))

    @traced
    @telling_gaps
    def symbols(self, name: str | None = None, glob: "Glob" = None) -> "pl.DataFrame":
        """The definitions of a name such as "save", "Store.save" or "*_handler", or of all names.

        The frame has `file`, `line`, `end_line`, `kind`, `name`, `parent` and `signature`. A
        definition starts at its decorators, and `signature` includes them.
        """
        from ipyrlm.sources.repos.printed_results import Rows
        from ipyrlm.sources.repos.syntax.names import symbols

        texts, outlines = self._snapshot.file_texts, self._snapshot.outlines
        found = self._own_rows(symbols(texts, outlines, self._paths_to_search(glob), name))
        return Rows(found.with_columns(line=found["top"]).drop("top"))

    @traced
    @telling_gaps
    def references(self, name: str, glob: "Glob" = None) -> "pl.DataFrame":
        """The lines of code that use a name, whether or not they call it.

        The frame has `file`, `line`, `role` ("call", "import" or "use"), `within` (the definition
        around the line) and `text`. Comments and strings do not count.

        "save" finds every `save`. "Store.save" leaves out those that are known to mean something
        else, as `callers` does. A use under an alias or through reflection is missed. If you have
        set up a language server, it answers instead for the files of a working tree.
        """
        from ipyrlm.sources.repos.calls import lookup
        from ipyrlm.sources.repos.syntax import names

        *qualifier, word = names.words_of(name)
        if "*" in word:
            raise SourceError(
                "references takes one whole name. Find it with symbols(), or use grep()."
            )
        texts, outlines = self._snapshot.file_texts, self._snapshot.outlines
        paths = names.files_containing(texts, self._paths_to_search(glob), [word])
        if qualifier:
            mentions = lookup.uses(self._call_graph, name, paths)
        else:
            mentions = names.spelled(texts, outlines, paths, word)
        return self._own_rows(names.references(texts, outlines, mentions))

    @telling_gaps
    def source(self, name: str) -> LineView:
        """A view of the code that defines a name such as "save", "Store.save" or "store.connect".

        It includes the decorators. If the name has several definitions, the view has them all.
        """
        return self._within(
            merged((path, s.top, s.end_line) for path, s in self._definitions(name))
        )

    @traced
    @telling_gaps
    def callers(self, name: str, depth: int = 1) -> "pl.DataFrame":
        """Find the calls of a function, method or class: what a change to it could break.

        `depth=2` adds the calls of those callers, and so on. The name may be a library's, such as
        "subprocess.run".

        The frame has the call's `file` and `line`, then `caller`, `callee`, `depth` and `certain`.
        `certain` is true if imports, classes and declared types lead to the callee at every step.
        It is false if only the name matches, so read those rows before you rely on them. Each call
        is listed once.

        Outside any function, `caller` is the variable being defined, or else null. Calling a class
        gives a row for the class and one for its constructor. A decorator counts as a call by the
        function that it decorates. A JSX element counts as a call of its component.
        """
        from ipyrlm.sources.repos.calls import lookup

        graph, depth = self._call_graph, _checked_depth(depth)
        found = graph.callers(lookup.calls_of(graph, name), depth, self._has_line)
        if found.is_empty():
            note("No call was found. references() also finds properties, and uses as a value.")
        return self._own_rows(found)

    @traced
    @telling_gaps
    def callees(self, name: str, depth: int = 1) -> "pl.DataFrame":
        """Find the calls that a function, method or class makes.

        `depth=2` adds the calls that those callees make, and so on. The frame has the columns of
        `callers`. Calls into libraries are left out.
        """
        graph, depth = self._call_graph, _checked_depth(depth)
        return self._own_rows(graph.callees(self._definitions(name), depth, self._has_line))

    @traced
    @telling_gaps
    def match(
        self, code_pattern: str, glob: "Glob" = None, *, language: str | None = None
    ) -> "pl.DataFrame":
        """Find the code that has a given shape, such as `db.execute($QUERY, $$$)`.

        The pattern is [ast-grep](https://ast-grep.github.io)'s: one whole expression, statement or
        definition. `$NAME` stands for any one piece of syntax, and `$$$` for any number. The frame
        has `file`, `line`, `end_line`, `text`, and a column for each `$NAME`. `language` limits the
        search to one language.

        A function's pattern may leave out its result type, its type parameters, and Rust's `pub` or
        `async`. One with a body in braces, such as `void pay($$$) { $$$BODY }`, also finds methods
        and constructors, with or without modifiers such as `static`.

        Decorators, base classes, Go's receivers and Rust's `where` must be spelled out. It is
        easier to find those in the `signature` of `symbols`.
        """
        from ipyrlm.sources.repos.syntax.structural_search import match

        found = match(
            self._snapshot.file_texts, self._paths_to_search(glob), code_pattern, language
        )
        return self._own_rows(found, whole=True)

    @traced
    @telling_gaps
    def sql(self, query: str, params: Params = None, **others: Any) -> "pl.DataFrame":
        """Run one DuckDB SELECT, and return a Polars frame.

        The tables are `files`, `lines`, `symbols` and `calls`. A repository with history also has
        `commits` and `changes`. The card shows their columns. A table is built only if a query
        reads it. A query cannot touch files or the network.

        `params`, and the keywords that add tables to join, are as in a log's `sql`.
        """
        from ipyrlm.sources.repos.repo_sql import run

        return run(self._tables(), query, params, others)

    if not TYPE_CHECKING:  # Otherwise mypy would accept any attribute.

        def __getattr__(self, name: str) -> Any:
            calls = ", ".join(call for call in dir(type(self)) if not call.startswith("_"))
            raise AttributeError(f"{self._noun} has no {name!r}. It has {calls}.")

    def _anchor_(self) -> Anchor | None:
        return self._snapshot.anchor()

    def _sql_table(self) -> "BuiltTable":
        from ipyrlm.sources.querying import LINES
        from ipyrlm.sources.sql_table import BuiltTable

        return BuiltTable(LINES, lambda _: self._all_lines())

    def _tables(self) -> "dict[str, SqlTable]":
        """The tables of `sql`, by name. Each is built only if a query reads it."""
        from ipyrlm.sources.repos.calls.call_graph import CALLS
        from ipyrlm.sources.repos.repo_sql import FILES, table
        from ipyrlm.sources.repos.syntax.names import SYMBOLS

        return {
            "files": table(FILES, lambda _: self.manifest()),
            "symbols": table(SYMBOLS, lambda _: self._symbols),
            "lines": self._sql_table(),
            "calls": table(CALLS, lambda _: self._own_rows(self._call_graph.table(self._paths))),
        }

    @abstractmethod
    def _within(self, runs: Runs) -> LineView:
        """A view of those of our lines that are in these runs."""

    @abstractmethod
    def _all_lines(self) -> "pl.DataFrame":
        """A frame of `file`, `line` and `text`."""

    @abstractmethod
    def _own_rows(self, found: "pl.DataFrame", *, whole: bool = False) -> "pl.DataFrame":
        """Of rows found in whole files, those that start in our lines, cut to fit them.

        With `whole`, only those that lie entirely in our lines.
        """

    @cached_property
    def _symbols(self) -> "pl.DataFrame":
        return self.symbols()

    @cached_property
    def _call_graph(self) -> "CallGraph":
        from ipyrlm.sources.repos.calls.call_graph import CallGraph
        from ipyrlm.sources.repos.calls.program import Program

        # A call in one part may be resolved through the files of another.
        snapshot = self._snapshot
        paths = sorted(snapshot.tree.versions) if snapshot.tree else self._paths
        return CallGraph(Program(snapshot.file_texts, snapshot.outlines, paths))

    def _definitions(self, name: str) -> "list[Definition]":
        """Those of a name that start in our lines. There is at least one."""
        from ipyrlm.sources.repos.calls import lookup

        if not (found := lookup.definitions(self._call_graph, name)):
            raise lookup.unknown(self._call_graph, name)
        if own := [each for each in found if self._has_line(each.path, each.symbol.line)]:
            return own
        place = f"{found[0].path}:{found[0].symbol.line}"
        raise SourceError(f"{name} is defined at {place}, which is outside this part or view.")

    def _has_line(self, path: str, line: int) -> bool:
        return self._has(path)

    def _check_citation(self, document: str, first: int, last: int) -> None:
        if not (type(first) is int and type(last) is int and 1 <= first <= last):
            raise SourceError(f"{first!r} to {last!r} is not a valid range: lines count from 1.")
        if not self._has(document):
            raise self._no_such_file(document)

    def _paths_matching(self, glob: "Glob") -> Sequence[str]:
        from ipyrlm.sources.repos.globs import matching

        return matching(self._paths, glob)

    def _paths_to_search(self, glob: "Glob") -> Sequence[str]:
        paths = self._paths_matching(glob)
        # A search of no files would be mistaken for a search that found nothing.
        if self._paths and not paths:
            raise SourceError(f"No file here matches {one_line(repr(glob), 200)}. See files().")
        return paths

    def _has(self, path: object) -> bool:
        if not isinstance(path, str):
            return False
        position = bisect_left(self._paths, path)
        return position < len(self._paths) and self._paths[position] == path

    def _file_named(self, file: object) -> str:
        if not self._has(name := self._path_meant(file)):
            raise self._no_such_file(name)
        return name

    def _path_meant(self, path: object) -> str:
        """Our path for what the user means, who may write "./a.py" or an absolute path."""
        from ipyrlm.sources.repos.globs import clean_path

        name, tree = clean_path(path), self._snapshot.tree
        return name.removeprefix(f"{tree.folder.as_posix()}/") if tree else name

    def _no_such_file(self, path: object) -> SourceError:
        name, tree = one_line(str(path), 300), self._snapshot.tree
        if any(known.startswith(name.rstrip("/") + "/") for known in self._paths):
            return SourceError(f"{name} is a folder. List it with files({name!r}).")
        if tree is None or name in tree.versions:
            cause = f"{name} is outside this view, which has only some of the repository's files."
        else:
            cause = f"{name} does not exist at this revision ({self._snapshot.label})."
        ending = "/" + name.rpartition("/")[2]
        similar = [known for known in self._paths if f"/{known}".endswith(ending)][:3]
        similar = similar or get_close_matches(name, self._paths[:5000], n=1, cutoff=0.8)
        hint = f"Did you mean {' or '.join(map(repr, similar))}?" if similar else "See files()."
        return SourceError(f"{cause} {hint}")


def _checked_depth(depth: int) -> int:
    if (depth := whole_number(depth, "depth", 1)) > MAX_DEPTH:
        raise SourceError(f"depth can be {MAX_DEPTH} at most. For more, query the table `calls`.")
    return depth
