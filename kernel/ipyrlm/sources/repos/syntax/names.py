"""Where a name is defined, and where it is used."""

from collections.abc import Sequence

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


def symbols(
    texts: FileTexts, outlines: Outlines, paths: Sequence[str], name: str | None
) -> pl.DataFrame:
    """Rows of `SYMBOLS`. `line` is where the name is, and a further `top` the first decorator."""
    if name is None:
        return rows(
            (
                (path, s.line, s.end_line, s.kind, s.name, s.parent, s.signature, s.top)
                for path, outline in outlines.of(paths)
                for s in outline.symbols
            ),
            SYMBOLS | {"top": pl.Int64},
        )
    parent, own = _owner_and_name(name)
    found = symbols(texts, outlines, files_containing(texts, paths, own.split("*")), None)
    found = found.filter(_like("name", own))
    return found.filter(_like("parent", parent)) if parent else found


def references(
    texts: FileTexts, outlines: Outlines, paths: Sequence[str], name: str
) -> pl.DataFrame:
    _, own = _owner_and_name(name)
    if "*" in own:
        raise SourceError("references takes one whole name. Find it with symbols(), or use grep().")
    paths = files_containing(texts, paths, [own])
    found = []
    for (path, outline), document in zip(
        outlines.of(paths), texts.documents(paths, "Parsing"), strict=True
    ):
        text = document.text or ""
        roles: dict[int, list[str]] = {}
        for line, role in parser.mentions(text, grammar_of(path) or "", own):
            roles.setdefault(line, []).append(role)
        for symbol in outline.symbols:
            # The first mention on the line of a definition is that definition.
            if symbol.name == own and roles.get(symbol.line):
                del roles[symbol.line][0]
        lines = text.split("\n")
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
            return f"{symbol.parent}.{symbol.name}" if symbol.parent else symbol.name
    return None


def brief(code: str) -> str:
    return wording.shortened(code.strip(), 500)


def _owner_and_name(name: object) -> tuple[str, str]:
    """("Store", "save") for "Store.save" or "Store::save", and ("", "save") for "save"."""
    if isinstance(name, str):
        *owners, own = name.strip().removesuffix("()").replace("::", ".").split(".")
        if own and not set(own) & set("\\()[]|^? "):
            return owners[-1] if owners else "", own
    raise SourceError(
        f"{one_line(repr(name), 100)} is not a name. Give one such as 'save', 'Store.save' or "
        "'*_handler'. For a regular expression use grep(), and for a shape of code match()."
    )


def _like(column: str, pattern: str) -> pl.Expr:
    regex = ".*".join(map(pl.escape_regex, pattern.split("*")))
    return pl.col(column).str.contains(f"^{regex}$")
