"""Where a name is defined, and where it is used."""

from collections.abc import Iterator, Mapping, Sequence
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
    found = _all(outlines, paths) if name is None else definitions(texts, outlines, paths, name)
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
    everything = _all(outlines, files_containing(texts, paths, own.split("*")))
    found = [(path, symbol) for path, symbol in everything if _like(symbol.name, own)]
    if not qualifier:
        return found
    whole = [each for each in found if _is_qualified(*each, qualifier)]
    # A package may export a class under a shorter path than that of its file.
    return whole or [
        (path, symbol)
        for path, symbol in found
        if symbol.parent and _like(symbol.parent, qualifier[-1])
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


def spelled(texts: FileTexts, paths: Sequence[str], word: str) -> Mentions:
    found = {}
    for document in texts.documents(paths, "Parsing"):
        source = (document.text or "").encode()
        root = parser.parse(source, grammar_of(document.file) or "")
        mentions = parser.mentions(root, source, word)
        found[document.file] = [(parser.line_of(node), role) for node, role in mentions]
    return found


def references(texts: FileTexts, outlines: Outlines, mentions: Mentions, own: str) -> pl.DataFrame:
    paths, found = list(mentions), []
    for (path, outline), document in zip(outlines.of(paths), texts.documents(paths), strict=True):
        roles: dict[int, list[str]] = {}
        for line, role in mentions[path]:
            roles.setdefault(line, []).append(role)
        for symbol in outline.symbols:
            # The first mention on the line of a definition is that definition.
            if symbol.name == own and roles.get(symbol.line):
                del roles[symbol.line][0]
        lines = (document.text or "").split("\n")
        # Of several roles in a line, `min` prefers "call" to "import", and that to "use".
        found += [
            (path, line, min(kinds), _enclosing(outline.symbols, line), brief(lines[line - 1]))
            for line, kinds in roles.items()
            if kinds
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
    """["Store", "save"] for "Store.save" or "Store::save"."""
    if isinstance(name, str) and len(name) <= _MOST_CHARS_IN_A_NAME:
        *owners, own = name.strip().removesuffix("()").replace("::", ".").split(".")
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
