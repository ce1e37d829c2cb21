"""Scores against Loghub's labels, shared by the accuracy test and the benchmark."""

import csv
from collections import Counter
from datetime import datetime

import polars as pl

from ipyrlm.sources.logs.formats import templates
from ipyrlm.sources.logs.formats.detection import detect
from ipyrlm.sources.logs.formats.layout import Hints
from ipyrlm.sources.logs.formats.line_parser import parse

# For each log: the label columns that hold its time, and how they are written.
TIMES = {
    "Android": ("{Date} {Time}", "%m-%d %H:%M:%S.%f"),
    "Apache": ("{Time}", "%a %b %d %H:%M:%S %Y"),
    "BGL": ("{Time}", "%Y-%m-%d-%H.%M.%S.%f"),
    "HDFS": ("{Date:0>6} {Time:0>6}", "%y%m%d %H%M%S"),
    "Hadoop": ("{Date} {Time}", "%Y-%m-%d %H:%M:%S,%f"),
    "Linux": ("{Month} {Date} {Time}", "%b %d %H:%M:%S"),
    "OpenSSH": ("{Date} {Day} {Time}", "%b %d %H:%M:%S"),
    "Proxifier": ("{Time}", "%m.%d %H:%M:%S"),
}
LEVELS = {"V": "TRACE", "D": "DEBUG", "I": "INFO", "W": "WARN", "E": "ERROR", "notice": "INFO"}
LEVELS |= {"error": "ERROR", "WARNING": "WARN", "SEVERE": "ERROR", "combo": None}


def load(folder, name):
    lines = (folder / name / f"{name}_2k.log").read_text().splitlines()
    with (folder / name / f"{name}_2k.log_structured_corrected.csv").open(newline="") as file:
        return lines, list(csv.DictReader(file))


def templates_of(messages):
    keys = templates.mask(messages).alias("key")
    distinct = keys.value_counts()
    found = templates.cluster(distinct["key"], distinct["count"])
    return keys.replace_strict(distinct["key"], found)


def grouping_accuracy(found, labels):
    """The share of lines whose group holds exactly the lines that its label's group holds."""
    truth = [label["EventId"] for label in labels]
    ours, theirs, both = Counter(found), Counter(truth), Counter(zip(found, truth, strict=True))
    return sum(n for (a, b), n in both.items() if ours[a] == theirs[b] == n) / len(truth)


def scores(folder, name):
    lines, labels = load(folder, name)
    layout = detect(lines, Hints())
    rows = parse(layout, pl.Series(lines), ["time", "level", "component", "message"])
    columns, written = TIMES[name]
    times = [datetime.strptime(columns.format(**label), written) for label in labels]
    if "y" not in written.lower():
        rows = rows.with_columns(pl.col("time").dt.replace(year=1900))
    expected = {
        "time": times,
        "level": [LEVELS.get(label.get("Level"), label.get("Level")) for label in labels],
        # OpenSSH's labels hold the host in this column; its program is always the same.
        "component": [
            "sshd" if name == "OpenSSH" else label.get("Component", label.get("Program"))
            for label in labels
        ],
    }
    return {"grouping": grouping_accuracy(templates_of(rows["message"]), labels)} | {
        column: sum(a == b for a, b in zip(rows[column], values, strict=True)) / len(lines)
        for column, values in expected.items()
    }
