"""`about` and `values` in a real kernel: on a generated log of 1 GiB, and on real support tickets.

The language model is a loopback server that knows the right choices, so what is measured is the
method and not a model. Memory is the peak, sampled, of the kernel and the harness together, in a
new kernel with an empty cache. It is set against SQL that takes the same values from each record's
text, which `about` reads too. That SQL only averages them, as it may not return millions of rows.
IPYRLM_TICKETS names a folder with tickets.csv and labels.csv; without it, that part is skipped.
"""

import argparse
import os
import re
import sys
import tempfile
from pathlib import Path

import polars as pl
from bench_harness import kernel, peak_megabytes
from log_data import generate
from targets import report

from choosing_model import choosing
from ipyrlm.models.local.weights import models_folder
from loopback import Loopback

LATENCY = r"answered \d+ in (\d+) ms"
SQL = f"""SELECT count(*), avg(regexp_extract(text, '{LATENCY}', 1)::BIGINT) FROM log
    WHERE template LIKE '% answered %'"""
INTENTS = {
    "lost_or_stolen_card": "their card was lost or stolen",
    "exchange_rate": "a question about exchange rates",
    "transaction_charged_twice": "they were charged twice",
    "terminate_account": "they want to close their account",
}
TOPICS = {"identity": "proving who they are"}


def true_latencies(path):
    """How many there are, their sum, and a sum that also depends on each one's line."""
    count = total = by_line = 0
    pattern = re.compile(LATENCY)
    with path.open() as lines:
        for number, line in enumerate(lines, 1):
            if found := pattern.search(line):
                count, total = count + 1, total + int(found[1])
                by_line += number * int(found[1])
    return [count, total, by_line]


def on_a_log(path):
    """Yields what was measured, the figure, and its least and greatest passing values."""
    opened = f"log = rlm_open({str(path)!r})"
    with Loopback(choosing(lambda text: "answered" in text, LATENCY)) as server:
        with kernel(server.url) as driver:
            sql = peak_megabytes(driver, f"{opened}; log.sql({SQL!r})", pause=0.02)
        with kernel(server.url) as driver:
            verbs = 'frame = log.about("request served").values("latency")'
            ours = peak_megabytes(driver, f"{opened}; {verbs}", pause=0.02)
            sums = "frame['value'].sum(), (frame['line'] * frame['value']).sum()"
            found = driver.value(f"[len(frame), {sums}]")
    yield "about and values: calls", len(server.calls), 0, 4
    yield f"  all {found[0]:,} values are right", found == true_latencies(path), 1, 1
    yield f"  memory / SQL's: {ours:.0f} MB against {sql:.0f}", ours / sql, 0, 1


def on_tickets(folder):
    tickets = pl.read_csv(folder / "tickets.csv").join(
        pl.read_csv(folder / "labels.csv"), on="ticket_id", maintain_order="left"
    )
    searches = [(d, tickets.filter(intent=intent)) for intent, d in INTENTS.items()]
    searches += [(d, tickets.filter(topic=topic)) for topic, d in TOPICS.items()]
    with Loopback(None) as server, kernel(server.url) as driver:
        driver.ok(f"tickets = rlm_open({str(folder / 'tickets.csv')!r}, kind='table')")
        for description, wanted in searches:
            server.respond, before = choosing(set(wanted["body"]).__contains__), len(server.calls)
            request = driver.start(f"found = tickets.about({description!r})")
            assert driver.finish(request, seconds=600).reply["status"] == "ok"
            found = set(driver.value("found.frame()['ticket_id'].to_list()"))
            right = len(found & set(wanted["ticket_id"]))
            yield f"{description}: calls for {len(wanted)}", len(server.calls) - before, 0, 20
            yield "  precision, %", 100 * right / len(found), 99, 100
            yield "  recall, %", 100 * right / len(wanted), 90, 100


def measure(megabytes, folder):
    if megabytes:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        if not (path := folder / f"service-{megabytes}.log").exists():
            generate(path, megabytes * 2**20)
        yield from on_a_log(path)
    if tickets := os.environ.get("IPYRLM_TICKETS"):
        os.environ["IPYRLM_MODELS"] = str(models_folder())  # Each kernel has a new home.
        yield from on_tickets(Path(tickets).absolute())


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--megabytes", type=int, default=1024, help="the log's size; 0 skips it")
    parser.add_argument(
        "--folder", type=Path, default=Path(tempfile.gettempdir(), "ipyrlm-bench-about")
    )
    arguments = parser.parse_args()
    return report(measure(arguments.megabytes, arguments.folder))


if __name__ == "__main__":
    sys.exit(main())
