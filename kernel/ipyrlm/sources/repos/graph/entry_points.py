"""Where a program starts, and which files are the face of a package."""

import json
import posixpath
import re
import tomllib
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any

from ipyrlm.sources.repos.graph.dependencies import Graph
from ipyrlm.sources.repos.graph.file_roles import is_product
from ipyrlm.sources.repos.graph.imports import family_of
from ipyrlm.sources.repos.syntax.parser import Symbol

_MANIFESTS = ("pyproject.toml", "setup.cfg", "setup.py", "package.json")
_SCRIPT = re.compile(r"""=[ "']{0,4}(?P<module>[\w.]{1,200}):(?P<function>\w{1,100})""")
"""As in `serve = "shop.cli:main"`, which Python's three manifests all write alike."""
_FACES = re.compile(r"__init__\.py|__main__\.py|index\.[cm]?[jt]sx?|lib\.rs")
_CALL = re.compile(r"[.>](\w+)\(")
_CALLABLE = frozenset({"__call__", "operator()", "ServeHTTP"})
"""What a language or its standard library calls, so that no use of it is seen in the code."""


class EntryPoints:
    def __init__(self, graph: Graph) -> None:
        self._graph = graph
        self.scripts: set[tuple[str, str]] = set()
        """The file and function of each command that a manifest declares."""
        self.files = {path for path in graph.symbols if _FACES.fullmatch(posixpath.basename(path))}
        """Those that a user of the package imports or runs."""
        manifests = [path for path in graph.paths if posixpath.basename(path) in _MANIFESTS]
        for manifest in graph.texts.documents(manifests):
            with suppress(
                ValueError, AttributeError, RecursionError
            ):  # A broken one declares none.
                self._read(manifest.file, manifest.text or "")
        self.files.update(path for path, _ in self.scripts)
        for path, symbols in graph.symbols.items():
            if any(map(_is_main, symbols)):
                self.files.add(path)
        # A file such as index.d.ts only repeats the face.
        self.files = {path for path in self.files if is_product(path) and ".d." not in path}

    def _read(self, manifest: str, text: str) -> None:
        folder = posixpath.dirname(manifest)
        if manifest.endswith(".json"):
            fields = json.loads(text)
            for target in _strings([fields.get(name) for name in ("main", "bin", "exports")]):
                self.files.update(
                    self._graph.files_imported(f"{folder}/_.js".lstrip("/"), f"./{target}")
                )
            return
        if manifest.endswith(".toml"):  # Its other tables name plug-ins and test hooks.
            fields = tomllib.loads(text)
            tables = fields.get("project", {}), fields.get("tool", {}).get("poetry", {})
            text = " ".join(
                f"={each}" for table in tables for each in _strings(table.get("scripts"))
            )
        for script in _SCRIPT.finditer(text):
            files = self._graph.files_imported(posixpath.join(folder, "_.py"), script["module"])
            self.scripts.update((path, script["function"]) for path in files)

    def prominence(self) -> dict[str, float]:
        """1 for a declared command or the outermost package's face, and half for each level in."""
        tops: dict[str, int] = {}
        for path in sorted(self.files, key=lambda path: path.count("/")):
            if _FACES.fullmatch(posixpath.basename(path)):
                tops.setdefault(family_of(path), path.count("/"))
        found = {
            path: 0.5 ** max(path.count("/") - tops.get(family_of(path), 0), 0)
            for path in self.files
        }
        return found | {path: 1 for path, _ in self.scripts}

    def is_declared(self, path: str, symbol: Symbol) -> bool:
        return symbol.exported and (path, symbol.name) in self.scripts

    def is_program(self, path: str, symbol: Symbol) -> bool:
        return path in self.files and (_is_main(symbol) or self.is_declared(path, symbol))

    def run_when_called(self, methods: Sequence[tuple[str, Symbol]]) -> set[str]:
        """Of a type's methods, the one that makes it callable, and those that that one calls."""
        for path, symbol in methods:
            if symbol.name in _CALLABLE:
                [file] = self._graph.texts.documents([path])
                body = (file.text or "").split("\n")[symbol.line : symbol.end_line]
                return {symbol.name, *_CALL.findall("\n".join(body))}
        return set()


def _is_main(symbol: Symbol) -> bool:
    return symbol.name == "main" and (symbol.exported or "static " in symbol.signature)


def _strings(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, list | dict):
        for inner in value.values() if isinstance(value, dict) else value:
            yield from _strings(inner)
