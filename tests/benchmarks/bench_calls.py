"""`callers` on Python, measured against jedi.

    python tests/benchmarks/bench_calls.py CLONE [CLONE …] [--names 150] [--seed 0] [--show]

Python's own parser lists the functions, methods and classes, of which a seeded sample is taken.
jedi is asked where every call that is spelled with one of their names leads, and so is every other
call that `callers` is certain of. Its answers are kept in the temporary folder.

- Precision: of the certain calls that jedi can resolve, those that it resolves to the definition.
- Recall: of the calls that jedi resolves to the definition, those that `callers` finds.
"""

import argparse
import ast
import hashlib
import json
import random
import tempfile
from collections import Counter, defaultdict
from collections.abc import Iterator
from pathlib import Path

import jedi

from ipyrlm.core.source import READING_ONLY
from ipyrlm.sources import gaps, open_source

DEFINITIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)


class Judge:
    """Where jedi says that a call leads."""

    def __init__(self, root: Path, revision: str) -> None:
        self.root = root
        key = hashlib.sha256(f"{root} {revision} {jedi.__version__}".encode()).hexdigest()[:16]
        self.cache = Path(tempfile.gettempdir()) / f"ipyrlm-jedi-{key}.json"
        self.answers = json.loads(self.cache.read_text()) if self.cache.exists() else {}
        # The clone must come before any installed copy of the same package.
        self.environment = jedi.InterpreterEnvironment()
        paths = [str(root / "src"), str(root), *self.environment.get_sys_path()]
        self.project = jedi.Project(root, sys_path=paths)

    def places(self, file: str, line: int, column: int) -> set[tuple[str, int]]:
        """Empty if it cannot tell. A parameter or a variable says nothing of what is called."""
        if (key := f"{file}:{line}:{column}") not in self.answers:
            script = jedi.Script(
                path=self.root / file, project=self.project, environment=self.environment
            )
            try:
                found = script.goto(line, column, follow_imports=True)
                if not found or any(name.type not in ("function", "class") for name in found):
                    found = script.infer(line, column)
            except Exception:  # jedi fails on some code, in many ways.
                found = []
            self.answers[key] = [
                (str(name.module_path).removeprefix(f"{self.root}/"), name.line)
                for name in found
                if name.type in ("function", "class")
            ]
        return {tuple(place) for place in self.answers[key]}

    def save(self) -> None:
        self.cache.write_text(json.dumps(self.answers))


def definitions(node: ast.AST, parent: str | None = None) -> Iterator[tuple[str, int]]:
    for child in ast.iter_child_nodes(node):
        if is_definition := isinstance(child, DEFINITIONS):
            yield f"{parent}.{child.name}" if parent else child.name, child.lineno
        yield from definitions(child, child.name if is_definition else parent)


def calls(tree: ast.AST, lines: list[str]) -> Iterator[tuple[str, int, int]]:
    """The name, line and last column of whatever is called, or is used as a decorator."""
    for node in ast.walk(tree):
        called = [node.func] if isinstance(node, ast.Call) else getattr(node, "decorator_list", [])
        for each in called:
            if isinstance(each, ast.Name | ast.Attribute):
                before = lines[each.end_lineno - 1].encode()[: each.end_col_offset].decode()
                word = each.id if isinstance(each, ast.Name) else each.attr
                yield word, each.end_lineno, len(before) - 1


def measure(root: Path, sample: int, seed: int, show: bool) -> Counter:
    repo = open_source(str(root), READING_ONLY, kind="repo")
    defined, by_word, by_line = defaultdict(set), defaultdict(list), defaultdict(list)
    for file in repo.files("*.py"):
        try:
            tree = ast.parse(text := (root / file).read_text())
        except (SyntaxError, ValueError):
            continue
        module = file.removesuffix(".py").replace("/", ".")
        for name, line in definitions(tree):
            if all(map(str.isidentifier, module.split(".")[-1:])) and "." not in file[:-3]:
                defined[f"{module}.{name}"].add((file, line))
        for word, line, column in calls(tree, text.split("\n")):
            by_word[word].append((file, line, column))
            by_line[file, line].append((file, line, column))
    # A constructor is called by its class's name, and the class is among the names.
    names = sorted(n for n in defined if n.split(".")[-1] in by_word and not n.endswith("__"))
    judge, counts = Judge(root, repo.revision), Counter()
    for name in random.Random(seed).sample(names, min(sample, len(names))):
        spelled, places = by_word[name.split(".")[-1]], defined[name]
        found = {row[:2]: row[2] for row in repo.callers(name)["file", "line", "certain"].rows()}
        expected = {site[:2] for site in spelled if judge.places(*site) & places}
        counts.update(names=1, expected=len(expected), rows=len(found))
        for place in expected:
            counts["found"] += place in found
            counts["found certain"] += found.get(place, False)
            if show and place not in found:
                print("missed", name, *place)
        for place in (place for place, is_certain in found.items() if is_certain):
            sites = [site for site in spelled if site[:2] == place] or by_line[place]
            answers = [judge.places(*site) for site in sites]
            verdict = "wrong" if answers and all(answers) else "unjudged"
            verdict = "right" if any(answer & places for answer in answers) else verdict
            counts.update(["certain", verdict])
            if show and verdict != "right":
                print(verdict, name, *place, *answers)
    judge.save()
    return counts


def share(part: int, whole: int) -> str:
    return f"{part / whole:.1%} ({part:,} of {whole:,})" if whole else "no cases"


def main() -> None:
    parser = argparse.ArgumentParser(description="Measure callers() against jedi.")
    parser.add_argument("clones", nargs="+", type=Path)
    parser.add_argument("--names", type=int, default=150, help="definitions to sample in each")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--show", action="store_true", help="print each disagreement")
    options = parser.parse_args()
    for clone in options.clones:
        with gaps.collected():
            n = measure(clone.resolve(), options.names, options.seed, options.show)
        print(f"{clone.name}: {n['names']} definitions")
        print("  precision of certain:", share(n["right"], n["right"] + n["wrong"]))
        print("  certain, where jedi cannot tell:", share(n["unjudged"], n["certain"]))
        print("  recall of all:", share(n["found"], n["expected"]))
        print("  recall of certain:", share(n["found certain"], n["expected"]))
        print("  rows that are certain:", share(n["certain"], n["rows"]))


if __name__ == "__main__":
    main()
