"""`changes` on generated incidents that it was not tuned on, and on quiet logs.

An incident is found if one of the top three rows names its cause, and the slice that the cause is
confined to. The onset is right if that row's time is within 2% of the log's span of the true one.
A quiet log passes if no row is strong. To study misses, use `--set first --details`: the second set
is a fair measure only while nobody has tuned on it. If IPYRLM_LOGHUB names the Loghub samples, the
real failure in Hadoop's is sought too.
"""

import argparse
import hashlib
import io
import os
import re
import sys
import tempfile
from contextlib import redirect_stderr
from itertools import chain
from pathlib import Path
from typing import NamedTuple

import incidents
import polars as pl
from targets import report

from ipyrlm import rlm_open

TOP = 3
TOLERANCE = 0.02
STRONG = 10
LONGEST_WHAT = 250  # Or a row could name the cause by naming everything.


class Verdict(NamedTuple):
    found: bool = False
    on_time: bool = False
    cited: bool = False


def prepared(case, folder):
    """The path to open and the affected records, generated unless an earlier run left them."""
    recipe = repr(case).encode() + Path(incidents.__file__).read_bytes()
    logs = folder / f"{case.name}-{hashlib.sha256(recipe).hexdigest()[:8]}"
    if not (affected := logs.with_suffix(".parquet")).exists():
        incidents.generate(case, logs).write_parquet(affected)
    first, *others = logs.iterdir()
    return logs if others else first, pl.read_parquet(affected)


def names_cause(what, incident):
    what = what[:LONGEST_WHAT]

    def holds(phrase):
        return re.search(rf"(?<![^\W_]){re.escape(phrase)}(?![^\W_])", what, re.IGNORECASE)

    # A path is named by its part before the id, however the id is masked.
    confined_to = re.findall(r"=(\S+?)(?:/\$n\S*)?(?:\s|$)", incident.get("only", ""))
    return any(all(map(holds, [*way.split(" & "), *confined_to])) for way in incident["words"])


def judged(row, case, affected):
    if not names_cause(row["what"], case.incident):
        return Verdict()
    error = (row["time"].replace(tzinfo=None) - case.start).total_seconds() - case.onset
    cited = affected.filter(
        pl.col("file") == Path(row["file"] or "").name,
        pl.lit(row["line"] or 0).is_between(pl.col("line"), pl.col("end_line")),
    )
    return Verdict(True, abs(error) <= TOLERANCE * case.span, len(cited) > 0)


def show(case, path, rows, outcome):
    print(f"\n{case.name}: {outcome}\n  {path}")
    if case.incident:
        print(f"  planted at {case.onset / case.span:.1%}: {case.incident}")
    for row in rows:
        at = (row["time"].replace(tzinfo=None) - case.start).total_seconds() / case.span
        print(f"  {at:6.1%}", "{score:7.1f}  {what} ({before} to {after})".format(**row))


def measure(set_name, seed, folder, details):
    """Yields what was measured, the figure, and its least and greatest passing values."""
    verdicts, quiet = [], []
    for case in incidents.cases(set_name, seed):
        path, affected = prepared(case, folder / f"{set_name}-{seed}")
        with redirect_stderr(sys.stderr if details else io.StringIO()):  # Notes quote the log.
            changes = rlm_open(path).changes()
        rows = changes.head(TOP).to_dicts()
        if case.incident:
            outcome = max((judged(row, case, affected) for row in rows), default=Verdict())
            verdicts.append(outcome)
        else:
            quiet.append(not (changes["score"] >= STRONG).any())
            outcome = "quiet" if quiet[-1] else "FALSE ALARM"
        if details:
            show(case, path, rows, outcome)
    found, on_time, cited = map(sum, zip(*verdicts, strict=True))
    total = len(verdicts)
    yield f"{total} incidents: cause in the top three, %", 100 * found / total, 85, 100
    yield "  and with the right onset, %", 100 * on_time / total, 85, 100
    yield f"{len(quiet)} quiet logs: nothing strong, %", 100 * sum(quiet) / len(quiet), 90, 100
    print(f"Of the {found} causes found, {cited} cite an affected record.")


def hadoop(loghub):
    """In Loghub's sample, a job loses its network at line 848."""
    (path,) = Path(loghub, "Hadoop").glob("*.log")
    top = rlm_open(path).changes().head(TOP)
    found = top.filter(pl.col("line").is_between(848, 850), pl.col("score") >= STRONG)
    yield "Hadoop: strong rows at the network failure", len(found), 1, TOP


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--set", choices=["first", "second"], help="second, unless --details")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--folder", type=Path, help="keep the generated logs here, and reuse them")
    parser.add_argument("--details", action="store_true", help="print each case and its top rows")
    arguments = parser.parse_args()
    set_name = arguments.set or ("first" if arguments.details else "second")
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["IPYRLM_HOME"] = str(Path(scratch, "home"))  # No result comes from a cache.
        folder = arguments.folder or Path(scratch)
        figures = measure(set_name, arguments.seed, folder, arguments.details)
        loghub = os.environ.get("IPYRLM_LOGHUB")
        return report(chain(figures, hadoop(loghub) if loghub else ()))


if __name__ == "__main__":
    sys.exit(main())
