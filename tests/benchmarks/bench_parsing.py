"""Accuracy on Loghub's labelled samples, and the speed of parsing, beside ripgrep and Drain3.

Accuracy needs the samples, in the folder that IPYRLM_LOGHUB names. Speeds are CPU time on lines
that are already in memory, for the general parser: bench_logs.py measures whole files.
"""

import json
import os
import random
import re
import resource
import shutil
import string
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import mean

import polars as pl
from peers import python_with

from ipyrlm.sources.logs.formats.detection import detect
from ipyrlm.sources.logs.formats.layout import Hints
from ipyrlm.sources.logs.formats.line_parser import parse, starts
from ipyrlm.sources.logs.formats.templates import cluster, mask

sys.path.insert(0, str(Path(__file__).parents[1]))
from sources.logs.formats import scoring, shapes

LINES = 400_000
BLOCK = 50_000
DRAIN = """
import json, sys, time
from drain3 import TemplateMiner
from drain3.template_miner_config import TemplateMinerConfig
lines, miner = json.load(sys.stdin), TemplateMiner(config=TemplateMinerConfig())
start = time.process_time()
groups = [miner.add_log_message(line)["cluster_id"] for line in lines]
json.dump([groups, (time.process_time() - start) / len(lines)], sys.stdout)
"""


def drain(lines):
    """Drain3's group for each line, and its seconds a line."""
    command = [python_with("drain3"), "-c", DRAIN]
    return json.loads(subprocess.check_output(command, input=json.dumps(lines), text=True))


def accuracy(folder):
    print(f"{'':10}  grouping      time     level component    Drain3")
    table = []
    for name in scoring.TIMES:
        row = list(scoring.scores(folder, name).values())
        lines, labels = scoring.load(folder, name)
        row.append(scoring.grouping_accuracy(drain(lines)[0], labels))
        table.append(row)
        print(f"{name:10}" + "".join(f"{score:10.3f}" for score in row))
    means = [mean(column) for column in zip(*table, strict=True)]
    print(f"{'mean':10}" + "".join(f"{score:10.3f}" for score in means))
    return means[0] >= 0.8 and min(means[1:3]) >= 0.99


def grown(lines, word_share):
    """Many lines like these, with fresh numbers in their messages so that few are repeats."""
    chance = random.Random(0)
    messages = parse(detect(lines, Hints()), pl.Series(lines), ["message"])["message"]
    forms = []
    for line, message in zip(lines, messages, strict=True):
        at = line.rfind(message)
        form = re.sub(r"\d\d+", "{}", message.replace("{", "{{").replace("}", "}}"), count=4)
        forms.append((line[:at], form, line[at + len(message) :]))
    result = []
    for index in range(LINES):
        before, form, after = forms[index % len(forms)]
        message = form.format(*(chance.randrange(10, 10**5) for _ in range(4)))
        if word_share and chance.random() < word_share:
            message += " " + "".join(chance.choices(string.ascii_lowercase, k=8))
        result.append(before + message + after)
    return result


def seconds(work, lines):
    layout = detect(lines[:2000], Hints())
    blocks = [pl.Series(lines[at : at + BLOCK]) for at in range(0, len(lines), BLOCK)]
    work(layout, blocks[:1])
    start = time.process_time()
    work(layout, blocks)
    return (time.process_time() - start) / len(lines)


def times_and_levels(layout, blocks):
    for block in blocks:
        parse(layout, block.filter(starts(layout, block)), ["time", "level"])


def templates(layout, blocks):
    counts = []
    for block in blocks:
        records = block.filter(starts(layout, block))
        messages = parse(layout, records, ["message"])["message"]
        counts.append(mask(messages).cast(pl.String).alias("key").value_counts())
    totals = pl.concat(counts).group_by("key").sum()
    cluster(totals["key"], totals["count"])


def ripgrep(lines):
    with tempfile.NamedTemporaryFile("w") as file:
        file.write("\n".join(lines))
        file.flush()
        before = resource.getrusage(resource.RUSAGE_CHILDREN)
        subprocess.run(["rg", "-c", "ERROR", file.name], capture_output=True, check=False)
        after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return (after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime) / len(lines)


def speed(logs):
    print(f"\n{'ns a line':10} time+level (× rg)    templates (× Drain3)  with random words")
    for name, sample in logs.items():
        lines = grown(sample, 0)
        cost = seconds(times_and_levels, lines)
        row = f"{name:10} {cost * 1e9:7.0f}"
        row += f" ({cost / ripgrep(lines):4.1f})" if shutil.which("rg") else ""
        for text in (lines, grown(sample, 0.1)):
            cost = seconds(templates, text)
            row += f"{cost * 1e9:14.0f}"
            row += f" ({drain(text[:20_000])[1] / cost:5.1f})"
        print(row, flush=True)


def main():
    logs = {name: shapes.write(shapes.SHAPES[name], 2000)[0] for name in ("log4j", "pino")}
    accurate = True
    if folder := os.environ.get("IPYRLM_LOGHUB"):
        accurate = accuracy(Path(folder))
        logs |= {name: scoring.load(Path(folder), name)[0] for name in scoring.TIMES}
    else:
        print("Accuracy is skipped: IPYRLM_LOGHUB is not set.")
    speed(logs)
    return 0 if accurate else 1


if __name__ == "__main__":
    sys.exit(main())
