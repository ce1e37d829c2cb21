"""`label` and `estimate` on real support tickets, in a real kernel, with the real embedding model.

The language model is a loopback server that knows the true labels, so what is measured is the
method and not a model. IPYRLM_TICKETS names a folder with tickets.csv and labels.csv.
"""

import os
import sys
import tempfile
import time
from pathlib import Path

import polars as pl
from bench_harness import kernel, peak_megabytes
from targets import report

from ipyrlm.models.local.weights import models_folder
from labelling_model import knowing
from loopback import Loopback

SEEDS = 100
MANY_ROWS = 1_000_000
REFERENCE = " Ref. "


def tickets_with_topics(folder):
    topics = pl.read_csv(folder / "labels.csv").select("ticket_id", "topic")
    return pl.read_csv(folder / "tickets.csv").join(topics, on="ticket_id", maintain_order="left")


def share_right(driver, tickets):
    return (pl.Series(driver.value("rows['label'].to_list()")) == tickets["topic"]).sum() / len(
        tickets
    )


def errors_of(estimates, tickets, by=()):
    """The mean error of a share, in points, and the percentage of intervals that hold the truth."""
    truth = tickets.group_by(*by, label="topic").len("true")
    rows = pl.DataFrame(estimates).join(truth, on=[*by, "label"], how="left").fill_null(0)
    size = pl.col("count").sum().over("seed", *by)
    return rows.select(
        error=(100 * (pl.col("count") - pl.col("true")).abs() / size).mean(),
        held=100 * pl.col("true").is_between("low", "high").mean(),
    ).row(0)


def estimates(driver, seeds, options=""):
    call = f"tickets.estimate(*asked, column='body', sample=200, seed=seed{options})"
    driver.ok("found = []")
    for seed in range(seeds):
        driver.ok(f"seed = {seed}; found += [row | {{'seed': seed}} for row in {call}.to_dicts()]")
    return driver.value("found")


def measure(server, folder, tickets):
    """Yields what was measured, the figure, and its least and greatest passing values."""
    asked = f"asked = 'What is it about?', {sorted(set(tickets['topic']))!r}"
    with kernel(server.url) as driver:
        driver.ok(f"{asked}; tickets = rlm_open({str(folder / 'tickets.csv')!r}, kind='table')")
        driver.ok("rows = tickets.label(*asked, column='body')")
        yield f"label: calls for {len(tickets):,} tickets", len(server.calls), 0, 150
        yield "label: rows right, %", 100 * share_right(driver, tickets), 99.9, 100
        request = driver.start("rows = tickets.label(*asked, column='body', sample=500)")
        assert driver.finish(request, seconds=600).reply["status"] == "ok"
        yield "label(sample=500): rows right, %", 100 * share_right(driver, tickets), 90, 100

        error, held = errors_of(estimates(driver, SEEDS), tickets)
        yield f"estimate, {SEEDS} seeds: error of a share, points", error, 0, 1.2
        yield "  intervals that hold the truth, %", held, 90, 100
        _, held = errors_of(estimates(driver, SEEDS // 2, ", by='plan'"), tickets, ["plan"])
        yield f"  the same by plan, {SEEDS // 2} seeds, %", held, 90, 100

    with tempfile.TemporaryDirectory() as scratch, kernel(server.url) as driver:
        # Every text differs, so nothing is saved by paying once for duplicates.
        many = tickets.sample(MANY_ROWS, with_replacement=True, seed=0).with_columns(
            body=pl.format(f"{{}}{REFERENCE}{{}}", "body", pl.int_range(MANY_ROWS))
        )
        many.drop("topic").write_csv(path := Path(scratch, "many.csv"))
        started = time.perf_counter()
        code = f"{asked}; counts = rlm_open({str(path)!r}, kind='table').estimate(*asked)"
        megabytes = peak_megabytes(driver, code, pause=0.05)
        yield "a million rows: opening and estimate, s", time.perf_counter() - started, 0, 300
        yield "  the kernel's and the harness's memory, MB", megabytes, 0, 1_000
        found = [row | {"seed": 0} for row in driver.value("counts.to_dicts()")]
        yield "  error of a share, points", errors_of(found, many)[0], 0, 3


def main():
    if not (folder := os.environ.get("IPYRLM_TICKETS")):
        print("Skipped: IPYRLM_TICKETS does not name a folder of tickets.")
        return False
    os.environ["IPYRLM_MODELS"] = str(models_folder())  # Each kernel has a new home.
    tickets = tickets_with_topics(Path(folder))
    topics = dict(tickets.select("body", "topic").iter_rows())
    with Loopback(knowing(lambda text: topics[text.partition(REFERENCE)[0]])) as server:
        return report(measure(server, Path(folder).absolute(), tickets))


if __name__ == "__main__":
    sys.exit(main())
