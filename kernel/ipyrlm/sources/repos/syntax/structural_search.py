"""Finding code by its shape, with ast-grep."""

import re
from collections.abc import Mapping, Sequence
from itertools import product
from typing import Any

import polars as pl
from ast_grep_py import SgNode, SgRoot

from ipyrlm.core.errors import SourceError
from ipyrlm.core.text import one_line
from ipyrlm.sources.repos.printed_results import SPAN, rows
from ipyrlm.sources.repos.shards import FileTexts
from ipyrlm.sources.repos.syntax import body_patterns
from ipyrlm.sources.repos.syntax.body_patterns import Captures
from ipyrlm.sources.repos.syntax.languages import GRAMMARS, grammar_of, language_of
from ipyrlm.sources.repos.syntax.names import brief, files_containing

_METAVARIABLE = re.compile(r"(\$+)([A-Z_][A-Z0-9_]*)?")
_CALL = re.compile(r"[\w$.:<>-]+\(.*\)", re.DOTALL)
_FURTHER_ARGUMENTS = re.compile(r",\s*\$\$\$[A-Z0-9_]*(?=\s*\))")
# Outside a function, these languages take a call for a conversion or a declaration.
_AROUND_A_CALL = {"go": "func _() { %s }", "c": "void _() { %s; }", "cpp": "auto _ = %s;"}
_FUNCTION = re.compile(r"(.*?)\b(def|function|fn|func) ([\w$]+)(\(.*?\))( ?[:{].*)", re.DOTALL)
# What a function may have although its pattern leaves it out: modifiers, type parameters and the
# result's type. ast-grep would silently miss such a function, so each combination is tried.
_OPTIONAL = {
    "python": ([], ["[$$$]"], [" -> $_"]),
    "typescript": ([], ["<$$$>"], [": $_"]),
    "tsx": ([], ["<$$$>"], [": $_"]),
    "go": ([], ["[$_ $_]"], [" $_"]),
    "rust": (
        [f"{pub}{kind}" for pub in ("", "pub ") for kind in ("", "async ", "const ", "unsafe ")],
        ["<$$$>"],
        [" -> $_"],
    ),
}
_ADVICE = (
    "Write one whole expression, statement or definition, with $NAME for any one node and $$$ for "
    "any number, as in 'db.execute($QUERY, $$$)'."
)


def match(
    texts: FileTexts, paths: Sequence[str], pattern: str, language: str | None
) -> pl.DataFrame:
    if not isinstance(pattern, str):
        raise SourceError(f"A code pattern is a string. {_ADVICE}")
    if language is not None:
        paths = _written_in(paths, language)
    pattern = pattern.strip()
    grammars = sorted({grammar for path in paths if (grammar := grammar_of(path))})
    rules = _rules(pattern, grammars) if paths else {}
    # For each, whether it is $$$NAME, which captures any number of nodes.
    metavariables = {
        name: len(signs) > 2 for signs, name in _METAVARIABLE.findall(pattern) if name[:1].isalpha()
    }
    words = re.findall(r"[^\W\d]\w*", _METAVARIABLE.sub(" ", pattern))
    candidates = files_containing(
        texts, [path for path in paths if grammar_of(path) in rules], words
    )
    found = []
    for document in texts.documents(candidates, "Matching"):
        grammar, text = grammar_of(document.file) or "", document.text or ""
        for node, captured in _find(text, grammar, pattern, rules[grammar], metavariables):
            start, end = node.range().start, node.range().end
            last = max(end.line + 1 if end.column else end.line, start.line + 1)
            captures = [_text_of(captured.get(name, ()), text) for name in metavariables]
            found.append((document.file, start.line + 1, last, brief(node.text()), *captures))
    columns = SPAN | dict.fromkeys(["text", *metavariables], pl.String)
    return rows(found, columns).sort("file", "line", maintain_order=True)


def _find(
    text: str, grammar: str, pattern: str, rule: Any, metavariables: Mapping[str, bool]
) -> list[tuple[SgNode, Captures]]:
    """Each match in one file, in order."""
    root = SgRoot(text, grammar).root()
    found: list[tuple[SgNode, Captures]] = [
        (node, {name: _captured(node, name, many) for name, many in metavariables.items()})
        for node in (root.find_all(**rule) if rule else ())
    ]
    if body_patterns.applies(pattern, grammar):
        found += [each for form in _forms(pattern) for each in body_patterns.find(root, form)]
        # Of two readings of the same code the later is kept, since ast-grep's may be a misparse.
        spans = {(each[0].range().start.index, -_length(each[0])): each for each in found}
        found = [spans[span] for span in sorted(spans)]
    return found


def _length(node: SgNode) -> int:
    return len(node.text().rstrip("; "))


def _written_in(paths: Sequence[str], language: object) -> list[str]:
    name = str(language).lower()
    name = name if name in GRAMMARS else language_of(f".{name}") or name
    if name not in GRAMMARS:
        raise SourceError(f"language must be one of {', '.join(GRAMMARS)}, not {language!r}.")
    return [path for path in paths if name in (language_of(path), grammar_of(path))]


def _rules(pattern: str, grammars: Sequence[str]) -> dict[str, Any]:
    """For each language in which the pattern is valid: how ast-grep takes it, if it does."""
    if not grammars:
        raise SourceError(
            f"None of these files is in a language that match knows ({', '.join(GRAMMARS)}). "
            "Use grep()."
        )
    rules: dict[str, Any] = {}
    cause = "its brackets are not balanced"
    bare = re.sub(r"\"[^\"\n]*\"|'[^'\n]*'", "", pattern)
    if all(bare.count(left) == bare.count(right) for left, right in ("()", "[]", "{}")):
        for grammar in grammars:
            variants = [{"pattern": each} for each in _variants(pattern, grammar)]
            if valid := [each for each in variants if _is_valid(each, grammar)]:
                rules[grammar] = {"any": valid}
            elif body_patterns.applies(pattern, grammar):
                rules[grammar] = None
        cause = f"it is not one piece of {' or '.join(grammars)} code"
    if not rules:
        raise SourceError(f"Cannot match {one_line(pattern, 100)!r}: {cause}. {_ADVICE}")
    return rules


def _is_valid(rule: Any, grammar: str) -> bool:
    try:
        SgRoot("", grammar).root().find(**rule)
    except RuntimeError:
        return False
    return True


def _forms(pattern: str) -> list[str]:
    # `f(a, $$$)` should also match `f(a)`, which has no comma.
    return list(dict.fromkeys([pattern, _FURTHER_ARGUMENTS.sub("", pattern)]))


def _variants(pattern: str, grammar: str) -> list[object]:
    patterns = _forms(pattern)
    variants: list[object] = [s for each in patterns for s in _with_optional_parts(each, grammar)]
    if (around := _AROUND_A_CALL.get(grammar)) and _CALL.fullmatch(pattern):
        variants += [{"context": around % p, "selector": "call_expression"} for p in patterns]
    return variants


def _with_optional_parts(pattern: str, grammar: str) -> list[str]:
    if grammar not in _OPTIONAL or not (function := _FUNCTION.fullmatch(pattern)):
        return [pattern]
    before, keyword, name, parameters, body = function.groups()
    choices = product(*(dict.fromkeys(["", *optional]) for optional in _OPTIONAL[grammar]))
    return [
        f"{modifiers}{before}{keyword} {name}{generics}{parameters}{result}{body}"
        for modifiers, generics, result in choices
    ]


def _captured(node: SgNode, name: str, many: bool) -> Sequence[SgNode]:
    return node.get_multiple_matches(name) if many else list(filter(None, [node.get_match(name)]))


def _text_of(nodes: Sequence[SgNode], text: str) -> str:
    return brief(text[nodes[0].range().start.index : nodes[-1].range().end.index]) if nodes else ""
