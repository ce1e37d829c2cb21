"""Blame and a file's history beside git's, on any clones that you name.

    python tests/benchmarks/bench_history.py [--files 40] CLONE...

Each file is timed on a repository that was just opened, so that nothing is remembered.
"""

import argparse
import os
import random
import subprocess
import time
from pathlib import Path

import targets

from ipyrlm.core.source import READING_ONLY
from ipyrlm.sources import open_source

LEAST_PER_CENT = 98
MOST_TIMES_GIT = 10


def git(clone, *arguments):
    isolated = os.environ | {"GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1"}
    return subprocess.check_output(["git", "-C", clone, *arguments], env=isolated).split(b"\n")[:-1]


def gits_blame(clone, path):
    lines = git(clone, "blame", "-s", "-l", "--root", "HEAD", "--", path)
    return {(number, line[:12].decode()) for number, line in enumerate(lines, 1)}


def gits_history(clone, path):
    return {line[:12].decode() for line in git(clone, "log", "--follow", "--format=%H", "--", path)}


def our_blame(repo, path):
    return set(repo.blame(path).select("line", "commit").rows())


def our_history(repo, path):
    return set(repo.history(path, None)["commit"])


def timed(work, *arguments):
    start = time.perf_counter()
    return work(*arguments), time.perf_counter() - start


def opened(clone):
    return open_source(clone, READING_ONLY, kind="repo", rev="HEAD")


def compare(clone, paths, ours, gits):
    """The share that agrees, counting what only one side has against it; and the times."""
    agreed = total = 0
    times = []
    for path in paths:
        theirs, their_time = timed(gits, clone, path)
        found, our_time = timed(ours, opened(clone), path)
        agreed += len(found & theirs)
        total += max(len(found), len(theirs))
        times.append((our_time, their_time))
        if found != theirs:
            print(f"  {path}: {len(found & theirs)} agree, of our {len(found)} and {len(theirs)}")
    return agreed / total, total, times


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("clones", nargs="+", type=Path)
    parser.add_argument("--files", type=int, default=40)
    options = parser.parse_args()
    missed = False
    for clone in options.clones:
        repo = opened(clone)
        files = [path for path in repo.files() if not path.endswith(".ipynb")]
        paths = random.Random(0).sample(files, min(options.files, len(files)))
        repo.blame(paths[0])  # Imports are not timed.
        for verb, ours, gits in (
            ("blame", our_blame, gits_blame),
            ("history", our_history, gits_history),
        ):
            share, total, times = compare(clone, paths, ours, gits)
            ratio = sum(our for our, _ in times) / sum(their for _, their in times)
            worst = max(our / their for our, their in times)
            name = f"{clone.name}, {verb}"
            print(f"{name}: {total:,} compared; the worst file took {worst:.1f} times git's time")
            missed |= targets.report(
                [
                    (f"{name}: per cent that agree", 100 * share, LEAST_PER_CENT, 100),
                    (f"{name}: times git's time", ratio, 0, MOST_TIMES_GIT),
                ]
            )
    return missed


if __name__ == "__main__":
    raise SystemExit(main())
