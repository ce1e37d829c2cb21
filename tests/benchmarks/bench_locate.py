"""How many of a real log's templates `repo.locate` places, and how many of those rightly.

    python tests/benchmarks/bench_locate.py CLONE LOG [TRUTH] [--rev REV] [--show]

TRUTH says what wrote each record, as a second logging handler can tell. It has a JSON object on
each line, with the `message`, and the `file` and `line` of the call. Where the file is none of the
clone's, the right answer is no place at all.
"""

import argparse
import json
import time
from collections import Counter
from pathlib import Path

from ipyrlm.core.source import READING_ONLY
from ipyrlm.sources import open_source


def verdict(row, calls, files):
    """`calls` are all those that wrote the row's example."""
    ours = [(path, line) for path, line in calls if any(is_file(path, f) for f in files)]
    if not calls:
        return "no truth"
    if row["file"] is None:
        return "missed" if ours else "rightly unplaced"
    lines = range(row["line"], row["end_line"] + 1)
    if any(is_file(path, row["file"]) and line in lines for path, line in ours):
        return "right"
    return "wrong, and certain" if row["certain"] else "wrong, with a doubt"


def is_file(deployed, file):
    return deployed.endswith("/" + file.removeprefix("src/"))


def first_line(text):
    return " ".join(text.strip().partition("\n")[0].split())


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("clone")
    parser.add_argument("log")
    parser.add_argument("truth", nargs="?", type=Path)
    parser.add_argument("--rev")
    parser.add_argument("--show", action="store_true", help="print every row")
    given = parser.parse_args()
    repo = open_source(given.clone, READING_ONLY, kind="repo", rev=given.rev)
    log = open_source(given.log, READING_ONLY, kind="log")
    start = time.perf_counter()
    found = repo.locate(log)
    print(f"{len(log):,} lines in {time.perf_counter() - start:.1f} s")
    for kind, placed, certain, count in (
        found.group_by("kind", found["file"].is_not_null(), "certain").len().sort("kind").rows()
    ):
        print(f"{count:6} {kind}: {'certain' if certain else 'doubted' if placed else 'unplaced'}")
    for row in found.rows(named=True) if given.show else ():
        place = f"{row['file']}:{row['line']}"
        print(row["kind"], row["count"], row["template"][:110], place, row["why"] or "", sep=" | ")
    rows = found.filter(kind="message").rows(named=True)
    templates = {row["template"] for row in rows}
    lost = {row["template"] for row in rows if row["file"] is None}
    print(f"Wholly placed: {len(templates - lost)} of {len(templates)} templates")
    if given.truth:
        score(rows, log, set(repo.files()), given.truth)


def score(rows, log, files, truth):
    calls = {}
    for record in map(json.loads, truth.read_text().splitlines()):
        call = "/" + record["file"].replace("\\", "/"), record["line"]
        calls.setdefault(first_line(record["message"]), set()).add(call)
    verdicts = {}
    for row in rows:
        [text] = log.lines(row["log_line"], row["log_line"], file=row["log_file"])
        text = first_line(text)
        message = max((m for m in calls if m and text.endswith(m)), key=len, default=None)
        result = verdict(row, calls.get(message, ()), files)
        # A template is right only if all its rows are.
        if verdicts.get(row["template"], "right") in ("right", "no truth"):
            verdicts[row["template"]] = result
        if not result.startswith("right"):
            print(f"{result}: {text[-110:]} at {row['file']}:{row['line']}", calls.get(message))
    print(dict(Counter(verdicts.values())))


if __name__ == "__main__":
    main()
