"""Choosing files by a glob. It is matched by Polars, in linear time whatever a model writes."""

import os
import re
from collections.abc import Sequence

import polars as pl

from ipyrlm.core.errors import SourceError
from ipyrlm.core.text import one_line

Glob = str | os.PathLike[str] | Sequence[str] | None

_TOKEN = re.compile(r"\*\*/|\*+|\[[^\]]{1,64}\]|.", re.DOTALL)
_WILD = {"**/": "(?:.*/)?", "**": ".*", "*": "[^/]*", "?": "[^/]"}
_BRACES = {"{": "(?:", ",": "|", "}": ")"}


def clean_path(path: object) -> str:
    """A user's path, with forward slashes and no leading "./"."""
    if not isinstance(path, str | os.PathLike):
        raise SourceError(
            f"A path is a string such as 'src/app.py', not {one_line(repr(path), 60)}."
        )
    return os.fsdecode(path).replace(os.sep, "/").removeprefix("./")


def matching(paths: Sequence[str], glob: Glob) -> Sequence[str]:
    """As in .gitignore: a glob with no slash matches at any depth, and a folder takes all in it."""
    if glob is None:
        return paths
    globs = [clean_path(one) for one in (glob if isinstance(glob, list | tuple) else [glob])]
    series = pl.Series(paths, dtype=pl.String)
    # A real path may look like a glob, as app/[id]/page.tsx does. It matches only itself.
    chosen = series.is_in(globs)
    for one in set(globs).difference(paths):
        chosen |= series.str.starts_with(one.rstrip("/") + "/") | _matches(series, one)
    return series.filter(chosen).to_list()


def _matches(paths: pl.Series, glob: str) -> pl.Series:
    trimmed = glob.rstrip("/")
    start = "^" if "/" in trimmed else "(?:^|/)"
    regex = f"(?s){start}{_as_regex(trimmed.lstrip('/'))}(?:/|$)" if trimmed.strip(".") else ""
    try:
        return paths.str.contains(regex)
    except pl.exceptions.PolarsError:
        raise SourceError(
            f"{one_line(glob, 100)!r} is not a glob. Try one such as 'src/**/*.{{py,ts}}'."
        ) from None


def _as_regex(glob: str) -> str:
    pieces, depth = [], 0
    for token in _TOKEN.findall(glob):
        if token == "{" or (depth and token in _BRACES):
            depth += {"{": 1, ",": 0, "}": -1}[token]
            pieces.append(_BRACES[token])
        elif token[0] == "[" and len(token) > 1:
            pieces.append(_character_class(token[1:-1]))
        else:
            pieces.append(_WILD.get(token) or (".*" if token[0] == "*" else _literal(token)))
    return "".join(pieces)


def _character_class(members: str) -> str:
    negation = ""
    if members[0] in "!^" and len(members) > 1:
        negation, members = "^", members[1:]
    escaped = "".join(member if member == "-" else _literal(member) for member in members)
    return f"[{negation}{escaped}]"


def _literal(character: str) -> str:
    return rf"\x{{{ord(character):x}}}"
