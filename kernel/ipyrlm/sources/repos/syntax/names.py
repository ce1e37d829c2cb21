"""Where a name is defined, and where it is used."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from fnmatch import fnmatchcase
from glob import escape

import polars as pl

from ipyrlm.core.errors import SourceError
from ipyrlm.core.source import Uses
from ipyrlm.core.text import one_line
from ipyrlm.sources import wording
from ipyrlm.sources.repos.printed_results import PLACE, SPAN, rows
from ipyrlm.sources.repos.shards import FileTexts
from ipyrlm.sources.repos.syntax import parser
from ipyrlm.sources.repos.syntax.languages import grammar_of, language_of
from ipyrlm.sources.repos.syntax.outlines import Outlines
from ipyrlm.sources.repos.syntax.parser import Symbol

SYMBOLS = SPAN | dict.fromkeys(("kind", "name", "parent", "signature"), pl.String)
REFERENCES = PLACE | dict.fromkeys(("role", "within", "text"), pl.String)
_MOST_CHARS_IN_A_NAME = 500


Mentions = Mapping[str, Sequence[tuple[int, str]]]
"""For each file, the line and the role of each use of a name."""


def symbols(
    texts: FileTexts, outlines: Outlines, paths: Sequence[str], name: str | None
) -> pl.DataFrame:
    """Rows of `SYMBOLS`. `line` is where the name is, and a further `top` the first decorator."""
    if name is None:
        found: Iterable[tuple[str, Symbol]] = _all(outlines, paths)
    else:
        found = definitions(texts, outlines, paths, name)
        if not found and len(words := words_of(name)) > 2:
            # A package may export a class under another path than that of its file.
            found = definitions(texts, outlines, paths, ".".join(words[-2:]))
    return rows(
        (
            (path, s.line, s.end_line, s.kind, s.name, s.parent, s.signature, s.top)
            for path, s in found
        ),
        SYMBOLS | {"top": pl.Int64},
    )


def definitions(
    texts: FileTexts, outlines: Outlines, paths: Sequence[str], name: str
) -> list[tuple[str, Symbol]]:
    """The file and symbol of each definition of a name, which a class or a module may qualify."""
    *qualifier, own = words_of(name)
    paths = files_containing(texts, paths, own.split("*"))
    if qualifier and "*" not in qualifier[-1]:  # A class is in the text, and a module in the path.
        in_text = set(files_containing(texts, paths, qualifier[-1:]))
        paths = [path for path in paths if path in in_text or qualifier[-1] in path]
    return [
        (path, symbol)
        for path, symbol in _all(outlines, paths)
        if _like(symbol.name, own) and (not qualifier or _is_qualified(path, symbol, qualifier))
    ]


def _all(outlines: Outlines, paths: Sequence[str]) -> Iterator[tuple[str, Symbol]]:
    return ((path, symbol) for path, outline in outlines.of(paths) for symbol in outline.symbols)


def _is_qualified(path: str, symbol: Symbol, qualifier: Sequence[str]) -> bool:
    *folders, file = path.split("/")
    stem = file.partition(".")[0]
    modules = [[*folders, stem]]
    if stem in ("__init__", "index", "mod", symbol.parent) or file.endswith(".go"):
        modules.append(folders)
    places = ([*module, symbol.parent] if symbol.parent else module for module in modules)
    return any(
        len(place) >= len(qualifier) and all(map(_like, place[::-1], qualifier[::-1]))
        for place in places
    )


def spelled(texts: FileTexts, outlines: Outlines, paths: Sequence[str], word: str) -> Mentions:
    found: dict[str, list[tuple[int, str]]] = {}
    documents = texts.documents(paths, "Parsing")
    for (path, outline), document in zip(outlines.of(paths), documents, strict=True):
        source = (document.text or "").encode()
        root = parser.parse(source, grammar_of(path) or "")
        defined = Counter(symbol.line for symbol in outline.symbols if symbol.name == word)
        found[path] = []
        for node, role in parser.mentions(root, source, word):
            # The first mention on the line of a definition is that definition.
            defined[line := parser.line_of(node)] -= 1
            if defined[line] < 0:
                found[path].append((line, role))
    return found


def references(texts: FileTexts, outlines: Outlines, mentions: Mentions) -> pl.DataFrame:
    paths, found = list(mentions), []
    for (path, outline), document in zip(outlines.of(paths), texts.documents(paths), strict=True):
        roles: dict[int, list[str]] = {}
        for line, role in mentions[path]:
            roles.setdefault(line, []).append(role)
        lines = (document.text or "").split("\n")
        # Of several roles in a line, `min` prefers "call" to "import", and that to "use".
        found += [
            (path, line, min(kinds), _enclosing(outline.symbols, line), brief(lines[line - 1]))
            for line, kinds in roles.items()
        ]
    return rows(found, REFERENCES)


def with_server_uses(
    spelled: pl.DataFrame, uses: Uses, texts: FileTexts, outlines: Outlines, paths: Sequence[str]
) -> pl.DataFrame:
    """Replace the references found by spelling, in each language whose server gave `uses`."""
    known = {row[:2]: row for row in spelled.rows()}
    found = [row for row in known.values() if language_of(row[0]) not in uses]
    places = {place for places in uses.values() for place in places}
    files = sorted({file for file, _ in places}.intersection(paths))
    documents = texts.documents(files)
    for (path, outline), document in zip(outlines.of(files), documents, strict=True):
        lines = (document.text or "").split("\n")
        for line in (line for file, line in places if file == path and line <= len(lines)):
            alias = (path, line, "use", _enclosing(outline.symbols, line), brief(lines[line - 1]))
            found.append(known.get((path, line), alias))
    return rows(sorted(found, key=lambda row: row[:2]), REFERENCES)


def files_containing(texts: FileTexts, paths: Sequence[str], words: Sequence[str]) -> list[str]:
    """The files with a grammar that contain all these words. No other is worth parsing."""
    # The empty word rules out skipped files, whose text is null.
    tests = [pl.col("text").str.contains(word, literal=True) for word in ["", *words]]
    batches = texts.batches([path for path in paths if grammar_of(path)], "Searching")
    return [path for batch in batches for path in batch.filter(tests)["file"]]


def _enclosing(defined: Sequence[Symbol], line: int) -> str | None:
    """The name of the innermost definition around a line."""
    for symbol in reversed(defined):
        if symbol.top <= line <= symbol.end_line:
            return full_name(symbol)
    return None


def brief(code: str) -> str:
    return wording.shortened(code.strip(), 500)


def full_name(symbol: Symbol) -> str:
    return f"{symbol.parent}.{symbol.name}" if symbol.parent else symbol.name


def words_of(name: object) -> list[str]:
    """["Store", "save"] for "Store.save", "Store::save" or Go's "(*Store).save"."""
    if isinstance(name, str) and len(name) <= _MOST_CHARS_IN_A_NAME:
        *owners, own = name.strip().removesuffix("()").replace("::", ".").split(".")
        owners = [owner.removeprefix("(*").strip("()") for owner in owners]
        if own and not set(own) & set("\\()[]|^? "):
            return [*filter(None, owners), own]
    raise SourceError(
        f"{one_line(repr(name), 100)} is not a name. Give one such as 'save', 'Store.save' or "
        "'*_handler'. For a regular expression use grep(), and for a shape of code match()."
    )


def _like(word: str, pattern: str) -> bool:
    if "*" not in pattern:
        return word == pattern
    return fnmatchcase(word, "*".join(map(escape, pattern.split("*"))))
