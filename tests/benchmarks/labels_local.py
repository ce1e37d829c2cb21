"""`label` on real support tickets, in a real kernel, with the real SmolLM3-3B.

It takes about a quarter of an hour on two cores. IPYRLM_TICKETS names a folder with tickets.csv
and labels.csv. The examples are drawn at random from tickets that are not scored.
"""

import argparse
import os
import sys
import tempfile
from pathlib import Path

import polars as pl
from bench_labels import share_right, tickets_with_topics
from targets import report

import driving
from ipyrlm.models.local.weights import models_folder

TARGETS = {2: 80, 0: 70}
"""The least percentage right, by the number of examples of each label."""
SECONDS = 4 * 3600


def measure(scored, examples, labels, model):
    settings = {
        "IPYRLM_MODEL": model,
        "IPYRLM_MODELS": str(models_folder()),
        "IPYRLM_TIMEOUT": str(SECONDS),
        "IPYRLM_MAX_CALLS": str(len(scored)),
    }
    with tempfile.TemporaryDirectory() as folder:
        (work := Path(folder, "work")).mkdir()
        scored.drop("topic").write_csv(work / "tickets.csv")
        with driving.kernel(work, **settings) as driver:
            arguments = f"'What is it about?', {labels!r}, column='body', examples={examples!r}"
            code = f"rows = rlm_open('tickets.csv', kind='table').label({arguments})"
            ran = driver.finish(driver.start(code), seconds=SECONDS)
            assert ran.reply["status"] == "ok", ran.everything
            return 100 * share_right(driver, scored)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default="local/HuggingFaceTB/SmolLM3-3B")
    parser.add_argument("--rows", type=int, default=200, help="how many tickets to score")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--examples", type=int, choices=TARGETS, help="measure only this target")
    options = parser.parse_args()
    if not (folder := os.environ.get("IPYRLM_TICKETS")):
        print("Skipped: IPYRLM_TICKETS does not name a folder of tickets.")
        return False
    tickets = tickets_with_topics(Path(folder)).sample(fraction=1, shuffle=True, seed=options.seed)
    scored, labels = tickets.head(options.rows), sorted(set(tickets["topic"]))
    others = tickets.join(scored, on="body", how="anti", maintain_order="left")
    missed = False
    for each in TARGETS if options.examples is None else [options.examples]:
        drawn = others.filter(pl.int_range(pl.len()).over("topic") < each)
        examples = dict(drawn.select("body", "topic").iter_rows())
        right = measure(scored, examples, labels, options.model)
        what = f"{each} examples of each label: right of {len(scored):,}, %"
        missed |= report([(what, right, TARGETS[each], 100)])
    return missed


if __name__ == "__main__":
    sys.exit(main())
