"""The repository reader beside git grep, on a generated repository of 20,000 files.

Times are wall-clock seconds with the pack in the page cache. It exits with 1 if a target is
missed, and fails outright if a search differs from git's.
"""

import argparse
import json
import os
import random
import subprocess
import sys
import tempfile
import time
from pathlib import Path

PATTERNS = {
    "rare word": "quarantine",
    "frequent word": "return",
    "ignore case": "(?i)timeout",
    "alternation": "refused|mismatch|declined",
    "regex": "def [a-z]+_ledger_[0-9]+_3",
}
VERBS = ["load", "save", "check", "merge", "split", "send", "parse", "render", "close", "retry"]
NOUNS = ["order", "tenant", "ledger", "invoice", "route", "token", "batch", "report", "user"]
TROUBLES = ["Timeout", "refused", "mismatch", "declined", *(f"bad {noun}" for noun in NOUNS * 4)]
FILES_IN_A_PACKAGE = 40
CHANGED_FILES = 20


def module(number, chance):
    """A path and its text: two thirds Python, the rest TypeScript, each using a neighbour."""
    package, position = divmod(number, FILES_IN_A_PACKAGE)
    other = number - chance.randint(min(position, 1), position)
    python = package % 3
    lines = [
        f"from .m{other} import entry_{other}"
        if python
        else f"import {{ entry_{other} }} from './m{other}';"
    ]
    for index in range(chance.randint(4, 20)):
        noun, limit = chance.choice(NOUNS), chance.randrange(10**6)
        name = f"{chance.choice(VERBS)}_{noun}_{number}_{index}" if index else f"entry_{number}"
        trouble = "quarantine" if chance.random() < 1e-4 else chance.choice(TROUBLES)
        if python:
            lines.append(
                f'\n\ndef {name}({noun}, limit={limit}):\n    """Handle one {noun} in turn."""\n'
                f"    if {noun}.size > limit:\n        raise ValueError('{trouble}: {index}')\n"
                f"    rows = [row for row in {noun}.rows if row.{chance.choice(NOUNS)}]\n"
                f"    return entry_{other}(rows, {chance.randrange(999)})"
            )
        else:
            lines.append(
                f"\n// Handle one {noun} in turn.\n"
                f"export function {name}({noun}: any, limit = {limit}) {{\n"
                f"  if ({noun}.size > limit) {{\n    throw new Error('{trouble}: {index}');\n  }}\n"
                f"  const rows = {noun}.rows.filter((row) => row.{chance.choice(NOUNS)});\n"
                f"  return entry_{other}(rows, {chance.randrange(999)});\n}}"
            )
    path = f"src/area{package // 25}/pkg{package}/m{number}.{'py' if python else 'ts'}"
    return path, "\n".join(lines) + "\n"


def git(folder, *arguments, **options):
    command = ["git", "-C", folder, *arguments]
    return subprocess.run(command, check=True, capture_output=True, **options).stdout


def generate(folder, count):
    chance = random.Random(0)
    files = dict(module(number, chance) for number in range(count))
    edits = {path: files[path] + "\n" for path in chance.sample(sorted(files), CHANGED_FILES)}
    stream = []
    for commit in (files, edits):
        stream.append("commit refs/heads/main\ncommitter B <b@example.com> 0 +0000\ndata 0\n")
        stream += [f"M 644 inline {p}\ndata {len(text)}\n{text}\n" for p, text in commit.items()]
    folder.mkdir(parents=True)
    git(folder, "init", "-b", "main")
    git(folder, "fast-import", input="".join(stream).encode())
    git(folder, "checkout", "-f", "main")


def timed(work):
    started = time.perf_counter()
    result = work()
    return time.perf_counter() - started, result


def task(name, folder, rev):
    """Run in a fresh process, so that imports and empty memory are part of the time."""
    started = time.perf_counter()
    from ipyrlm.core.progress import Silent
    from ipyrlm.core.source import Services
    from ipyrlm.sources import open_source

    repo = open_source(folder, Services(None, Silent()), kind="repo", rev=rev or None)
    if name == "card":
        repo._card_()
        return time.perf_counter() - started
    import polars  # noqa: F401 (paid once in a kernel's life, whatever it opens)

    if name == "grep":
        first, _ = timed(lambda: repo.grep(PATTERNS["rare word"]))
        later = {}
        for label, pattern in PATTERNS.items():
            runs = [timed(lambda pattern=pattern: repo.grep(pattern)) for _ in range(3)]
            view = runs[0][1]
            later[label] = min(run[0] for run in runs), len(view), view.frame()["line"].sum()
        return first, later
    if name == "symbols":
        from ipyrlm.sources.repos.syntax import parser

        parsed, outline = [], parser.outline
        parser.outline = lambda *arguments: parsed.append(1) or outline(*arguments)
        return timed(repo.symbols)[0], len(parsed)
    return timed(repo.map)[0], timed(lambda: repo.partition(8))[0]


def git_grep(folder, pattern):
    options = ["-i"] if pattern.startswith("(?i)") else []
    command = ["grep", "-nE", *options, pattern.removeprefix("(?i)"), "HEAD~1"]
    seconds, output = min(timed(lambda: git(folder, *command)) for _ in range(3))
    numbers = [int(line.split(b":")[2]) for line in output.splitlines()]
    return seconds, len(numbers), sum(numbers)


def measure(folder, home):
    missed = []

    def run(name, rev):
        command = [sys.executable, __file__, "--task", name, str(folder), rev]
        environment = os.environ | {"IPYRLM_HOME": home}
        return json.loads(subprocess.check_output(command, env=environment))

    def report(label, figure, met=None):
        print(
            f"{label:42}{figure}{'' if met is None else '  ok' if met else '  MISSED'}", flush=True
        )
        missed.extend([label] if met is False else [])

    for label, rev in (("a commit", "HEAD~1"), ("the working tree", "")):
        seconds = min(run("card", rev) for _ in range(3))
        report(f"card of {label}", f"{seconds:.2f} s", seconds <= 1)
    peer = {label: git_grep(folder, pattern) for label, pattern in PATTERNS.items()}
    for label in ("first search ever", "first search of a new process"):
        first, later = run("grep", "HEAD~1")
        ratio = first / peer["rare word"][0]
        report(label, f"{first:.2f} s, {ratio:.2f}× git grep", ratio <= 2)
    for label, (seconds, *found) in later.items():
        assert found == list(peer[label][1:]), f"{label}: {found} against git's {peer[label][1:]}"
        ratio = seconds / peer[label][0]
        report(f"later search, {label}", f"{seconds:.3f} s, {ratio:.2f}× git grep", ratio <= 2)
    seconds, parsed = run("symbols", "HEAD~1")
    report("all symbols, first commit", f"{seconds:.1f} s, {parsed:,} files parsed")
    seconds, parsed = run("symbols", "HEAD")
    report(
        "all symbols, next commit",
        f"{seconds:.1f} s, {parsed:,} files parsed",
        parsed == CHANGED_FILES,
    )
    report("then map, and partition(8)", "{:.1f} s, {:.1f} s".format(*run("graph", "HEAD")))
    return missed


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--files", type=int, default=20_000)
    parser.add_argument("--folder", type=Path, help="keep the repository here between runs")
    parser.add_argument("--task", nargs=3, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.task:
        print(json.dumps(task(*options.task)))
        return 0
    with tempfile.TemporaryDirectory() as scratch:
        folder = (options.folder or Path(scratch)) / f"repo-{options.files}"
        if not folder.exists():
            generate(folder, options.files)
        return 1 if measure(folder, str(Path(scratch, "home"))) else 0


if __name__ == "__main__":
    sys.exit(main())
