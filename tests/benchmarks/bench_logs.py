"""The log reader beside wc, ripgrep, DuckDB, Drain3 and rlms, on generated logs. Linux only.

Times are CPU seconds, the best of several fresh processes, with the file in the page cache. It
exits with 1 if a target is missed, and fails outright if a result differs from the peer's.
"""

import argparse
import json
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from statistics import geometric_mean

from log_data import generate
from log_shapes import SHAPES, generated
from peers import python_with

GIB = 2**30
TASKS = Path(__file__).with_name("log_tasks.py")
PATTERNS = {
    "rare word": "quarantine",
    "frequent word": "INFO",
    "ignore case": "(?i)timeout",
    "alternation": "refused|mismatch|declined",
    "regex": r"took \d{4} ms on replica db-\d+",
    "regex, no literal": r"[a-z]\d{7}[a-z]\d{4}\s",
}
DRAIN_LINES = 100_000
SHAPE_BYTES = 256 * 2**20


def best_of(runs):
    best = {key: min(run[key] for run in runs) for key in ("cpu", "wall")}
    return runs[0] | best | {"peak": max(run["peak"] for run in runs)}


class Bench:
    def __init__(self, folder, repeats):
        self.folder = folder
        self.repeats = repeats
        self.missed = []

    def data(self, name, size, random_words=0.0):
        path = self.folder / f"{name}.log"
        if not path.exists():
            generate(path, size, random_words)
        return path

    def task(self, *arguments, cached=False, python=sys.executable, repeats=None):
        """Unless `cached`, each run starts with an empty cache."""
        home = self.folder / "home"
        environment = {"PATH": os.environ["PATH"], "IPYRLM_HOME": str(home)}
        runs = []
        for _ in range(repeats or self.repeats):
            if not cached:
                shutil.rmtree(home, ignore_errors=True)
            command = [python, TASKS, *map(str, arguments)]
            runs.append(json.loads(subprocess.check_output(command, env=environment)))
        return best_of(runs)

    def in_turns(self, ours, theirs, python=sys.executable):
        """Two tasks, run alternately so that a slow spell of the machine falls on both."""
        runs = [
            (self.task(*ours, repeats=1), self.task(*theirs, python=python, repeats=1))
            for _ in range(self.repeats)
        ]
        return [best_of(each) for each in zip(*runs, strict=True)]

    def peer(self, *command):
        """A command's CPU seconds. Its output is left in peer.out."""
        times = []
        for _ in range(self.repeats):
            with (self.folder / "peer.out").open("wb") as output:
                process = subprocess.Popen(command, stdout=output)
                _, process.returncode, usage = os.wait4(process.pid, 0)
            assert process.returncode == 0, command
            times.append(usage.ru_utime + usage.ru_stime)
        return min(times)

    def show(self, name, detail, value=None, at_most=None, at_least=None, unit="×"):
        verdict = "" if value is None else f"{value:,.2f}{unit}"
        if at_most or at_least:
            met = value <= at_most if at_most else value >= at_least
            target = f"≤ {at_most}" if at_most else f"≥ {at_least}"
            verdict += f" ({target}{unit}: {'met' if met else 'MISSED'})"
            self.missed += [] if met else [name]
        print(f"{name:36}{verdict:32}{detail}", flush=True)

    def compare(self, name, ours, peer, at_most=None):
        detail = f"{ours['cpu']:.2f} s against {peer:.2f} s, {ours['peak'] / 1e6:.0f} MB"
        self.show(name, detail, ours["cpu"] / peer, at_most)
        return ours["cpu"] / peer


def opening(bench, log):
    ours = bench.task("card", log)
    detail = f"wall time with imports, {ours['peak'] / 1e6:.0f} MB"
    bench.show("open and card", detail, ours["wall"], at_most=1, unit=" s")
    peer = bench.task("rlms", log, python=python_with("rlms"), repeats=1)
    detail = f"wall time without imports, {peer['peak'] / 1e6:.0f} MB"
    bench.show("rlms, to its first request", detail, peer["wall"], unit=" s")


def index(bench, log):
    ours, peer = bench.task("index", log), bench.peer("wc", "-l", log)
    assert ours["result"] == int((bench.folder / "peer.out").read_text().split()[0])
    bench.compare("line index / wc -l", ours, peer, at_most=1.5)


def grep(bench, log):
    first, later = [], []
    for kind, pattern in PATTERNS.items():
        peer = bench.peer("rg", "-an", "--no-mmap", pattern, log)
        with (bench.folder / "peer.out").open("rb") as output:
            numbers = [int(line[: line.index(b":")]) for line in output]
        ours = bench.task("grep", log, pattern)
        assert ours["result"] == [len(numbers), sum(numbers)], kind
        first.append(bench.compare(f"grep, {kind} / rg", ours, peer, at_most=5))
        later.append(
            bench.compare("  once indexed", bench.task("grep", log, pattern, cached=True), peer)
        )
    bench.show("grep, geometric mean", "building the index too", geometric_mean(first), at_most=2.5)
    bench.show("  once indexed", "", geometric_mean(later))


def sql(bench, _):
    ratios, peaks = [], []
    for name, shape in SHAPES.items():
        path = generated(bench.folder, name, SHAPE_BYTES)
        ours, peer = bench.in_turns(("by_hour", path), ("duckdb_by_hour", path, shape.query))
        assert ours["result"] == peer["result"], name
        ratios.append(bench.compare(f"by hour, {name} / DuckDB", ours, peer["cpu"], at_most=3))
        peaks.append(ours["peak"] / 1e6)
        bench.task("by_hour", path, repeats=1)
        other = bench.task("by_hour", path, "reworded", cached=True)
        bench.compare("  a new query, in a new process", other, peer["cpu"])
    bench.show("by hour, geometric mean", "", geometric_mean(ratios), at_most=2)
    bench.show("  peak memory", "", max(peaks), at_most=400, unit=" MB")


def templates(bench, _):
    drain, peaks = python_with("drain3"), []
    logs = {name: generated(bench.folder, name, SHAPE_BYTES) for name in SHAPES}
    for name, path in (logs | {"random words": bench.data("worded", SHAPE_BYTES, 0.1)}).items():
        ours, peer = bench.in_turns(("templates", path), ("drain", path, DRAIN_LINES), drain)
        rates = [run["result"][1] / run["cpu"] for run in (ours, peer)]
        detail = f"{rates[0]:,.0f} lines/s against {rates[1]:,.0f}, {ours['result'][0]} templates"
        bench.show(f"templates, {name} / Drain3", detail, rates[0] / rates[1], at_least=10)
        peaks.append(ours["peak"] / 1e6)
    bench.show("  peak memory", "", max(peaks), at_most=400, unit=" MB")


def changes(bench, log):
    ours, first_query = bench.in_turns(("changes", log), ("by_hour", log))
    bench.compare("changes / a first query", ours, first_query["cpu"], at_most=3)
    bench.show("  peak memory", "", ours["peak"] / 1e6, at_most=400, unit=" MB")


def many_files(bench, _):
    files = generated(bench.folder, "small files", SHAPE_BYTES)
    for kind in ("rare word", "frequent word"):
        peer = bench.peer("rg", "-an", "--no-mmap", PATTERNS[kind], files.parent)
        ours = bench.task("grep", files, PATTERNS[kind])
        assert ours["result"][0] == (bench.folder / "peer.out").read_bytes().count(b"\n")
        bench.compare(f"2,000 files, {kind} / rg", ours, peer, at_most=5)
        bench.compare(
            "  with opening them", bench.task("open_and_grep", files, PATTERNS[kind]), peer
        )


def peaks(bench, log):
    tasks = [("count", log, "INFO"), ("by_hour", log), ("templates", log)]
    found = {task[0]: bench.task(*task, repeats=1)["peak"] / 1e6 for task in tasks}
    return max(found.values()), ", ".join(f"{name} {peak:.0f} MB" for name, peak in found.items())


def memory(bench, log):
    peak, detail = peaks(bench, log)
    bench.show("peak memory", detail, peak, at_most=400, unit=" MB")
    return peak


def scale(bench, log):
    small, huge = memory(bench, log), bench.folder / "huge.log"
    try:
        with huge.open("wb") as output:
            for _ in range(10):
                with log.open("rb") as part:
                    shutil.copyfileobj(part, output)
        peak, detail = peaks(bench, huge)
        bench.show("peak memory, 10 GiB / 1 GiB", detail, peak / small, at_most=1.2)
        bench.show("open and card, 10 GiB", "", bench.task("card", huge)["wall"], 1, unit=" s")
    finally:
        huge.unlink(missing_ok=True)
        shutil.rmtree(bench.folder / "home", ignore_errors=True)


def main():
    usual = {
        part.__name__: part
        for part in (opening, index, grep, many_files, sql, templates, changes, memory)
    }
    parts = usual | {"scale": scale}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help=f"of {', '.join(parts)}; all but scale by default")
    parser.add_argument(
        "--folder", type=Path, default=Path(tempfile.gettempdir(), "ipyrlm-bench-logs")
    )
    parser.add_argument("--repeats", type=int, default=3)
    arguments = parser.parse_args()
    if unknown := set(arguments.parts) - set(parts):
        parser.error(f"unknown parts: {', '.join(sorted(unknown))}")
    if not shutil.which("rg"):
        parser.error("ripgrep is not on PATH. On Debian: apt install ripgrep")
    arguments.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    bench = Bench(arguments.folder, arguments.repeats)
    for name in arguments.parts or usual:
        parts[name](bench, bench.data("service", GIB))
    return 1 if bench.missed else 0


if __name__ == "__main__":
    sys.exit(main())
