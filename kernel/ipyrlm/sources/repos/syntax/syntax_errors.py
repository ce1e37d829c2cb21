"""The syntax errors that an edit has brought into a file."""

import ast
import json
import re
import tomllib
import warnings
from collections import Counter
from collections.abc import Iterator

from tree_sitter import Parser

from ipyrlm.core.text import one_line
from ipyrlm.sources.repos.syntax.languages import grammar_of, suffix_of
from ipyrlm.sources.repos.syntax.parser import parser_language

_LOADERS = {"json": json.loads, "ipynb": json.loads, "toml": tomllib.loads}


def new_syntax_errors(path: str, before: str, after: str) -> list[tuple[int, str]]:
    """The line and message of each. They are compared by message, because an edit moves lines."""
    old = Counter(what for _, what in _errors(path, before)) if before else Counter()
    new = []
    for line, what in _errors(path, after):
        old[what] -= 1
        if old[what] < 0:
            new.append((line, what))
    return new


def _errors(path: str, text: str) -> Iterator[tuple[int, str]]:
    source, grammar = text.removeprefix("\ufeff").encode(errors="replace"), grammar_of(path)
    try:
        if load := _LOADERS.get(suffix_of(path)):
            load(source.decode())
        elif grammar == "python":  # Its own parser is stricter than tree-sitter's.
            with warnings.catch_warnings(action="ignore"):
                ast.parse(source.decode())
        elif grammar:
            yield from _in_tree(source, grammar)
    except SyntaxError as error:
        yield error.lineno or 1, re.sub(r" (\(detected at|on) line \d+\)?", "", error.msg)
    except (ValueError, RecursionError) as error:
        line = re.search(r"line (\d+)", str(error))
        yield int(line[1]) if line else 1, re.split(r": line \d| \(at ", str(error))[0]


def _in_tree(source: bytes, grammar: str) -> Iterator[tuple[int, str]]:
    pending = [Parser(parser_language(grammar)).parse(source).root_node]
    while pending:
        node = pending.pop()
        if node.is_missing or node.is_error:
            text = one_line((node.text or b"").decode(errors="replace"), 60)
            line = source.count(b"\n", 0, node.start_byte) + 1
            yield line, f"missing {node.type}" if node.is_missing else f"unexpected {text!r}"
        elif node.has_error:
            pending += reversed(node.children)
