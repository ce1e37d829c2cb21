"""Random records, in each format and wrapper, cut into pieces and rotated, are read back whole."""

import csv
import gzip
import io
import json
import random
from datetime import UTC, datetime, timedelta
from itertools import pairwise, product
from typing import NamedTuple

import pytest

from ipyrlm.sources import open_source
from ipyrlm.sources.logs.io import file, index

WORDS = ["order", "café", "a,b", 'say "hi"', "{x}", "k=v", "50%", "C:\\tmp", "7", "[ok]", "a | b"]
TRACE = ["java.io.IOException: no route", "\tat shop.Pay.send(Pay.java:7)", "\t... 12 more"]
PINO = {"INFO": 30, "WARN": 40, "ERROR": 50}


class Record(NamedTuple):
    time: datetime
    level: str
    message: str
    took: float
    trace: list[str]

    @property
    def fields(self):
        return {
            "ts": self.time.isoformat(),
            "level": self.level,
            "msg": self.message,
            "took": self.took,
        }


def as_text(header):
    return lambda r: [header.format(t=r.time, L=r.level, L1=r.level[0]) + r.message, *r.trace]


def as_pino(r):
    time = int(r.time.replace(tzinfo=UTC).timestamp() * 1000)
    return [json.dumps({"level": PINO[r.level], "time": time, "msg": r.message, "took": r.took})]


def as_logfmt(r):
    return [" ".join(f"{k}={json.dumps(v, ensure_ascii=False)}" for k, v in r.fields.items())]


def as_row(delimiter):
    def write(r):
        row = [r.time, r.level, "\n".join(r.trace), r.message, r.took]
        csv.writer(text := io.StringIO(), delimiter=delimiter, lineterminator="\n").writerow(row)
        return text.getvalue().splitlines()

    return write


PROGRAMS = {
    "log4j": as_text("{t:%F %T},000 {L:5} [main] shop.Pay: "),
    "day first": as_text("{t:%d/%m/%Y %T} [{L}] "),
    "glog": as_text("{L1}{t:%m%d %T}.000000       7 pay.go:12] "),
    "json": lambda r: [json.dumps(r.fields)],
    "pino": as_pino,
    "logfmt": as_logfmt,
}
EXPORTS = {
    "csv": lambda rs: ["time,level,cause,body,took", *(x for r in rs for x in as_row(",")(r))],
    "semicolons": lambda rs: [
        "time;level;cause;body;took",
        *(x for r in rs for x in as_row(";")(r)),
    ],
    "indented": lambda rs: json.dumps([r.fields for r in rs], indent=2).split("\n"),
    "envelope": lambda rs: json.dumps(
        {"events": [r.fields for r in rs], "next": "a"}, indent=4
    ).split("\n"),
    "one line": lambda rs: [json.dumps({"Records": [r.fields for r in rs]})],
}


def pieces(line, chance):
    """As a container's runtime cuts a long line. The first piece has at least the header."""
    cuts = (
        sorted(chance.sample(range(55, len(line)), 2))
        if len(line) > 60 and chance.random() < 0.3
        else []
    )
    return [(line[a:b], b is None) for a, b in pairwise([0, *cuts, None])]


def docker(time, stream, line, chance):
    return [
        json.dumps({"log": piece + "\n" * is_last, "stream": stream, "time": f"{time:%FT%T}Z"})
        for piece, is_last in pieces(line, chance)
    ]


WRAPPERS = {
    "none": (["x"], lambda time, stream, line, chance: [line]),
    "cri": (
        ["stdout", "stderr"],
        lambda time, stream, line, chance: [
            f"{time:%FT%T}.000000000Z {stream} {'PF'[is_last]} {piece}"
            for piece, is_last in pieces(line, chance)
        ],
    ),
    "docker": (["stdout", "stderr"], docker),
    "compose": (["web-1", "db-1"], lambda time, stream, line, chance: [f"{stream:7} | {line}"]),
    "kubectl": (
        ["web-0/web", "db-0/db"],
        lambda time, stream, line, chance: [f"[pod/{stream}] {time:%FT%T}.000000000Z {line}"],
    ),
    "timestamps": (["x"], lambda time, stream, line, chance: [f"{time:%FT%T}.000000000Z {line}"]),
    "syslog": (
        ["web", "db"],
        lambda time, stream, line, chance: [f"{time:%b %e %T} box {stream}[41]: {line}"],
    ),
}


def random_records(chance):
    """From late December, so that they cross a new year and have days of 12 and under."""
    time = datetime(2024, 12, 27)
    for number in range(120):
        time += timedelta(seconds=chance.randrange(1, 15_000))
        level = chance.choices(list(PINO), (5, 2, 2))[0]
        words = [
            chance.choice(["sold", "kept", "lost"]),
            "it",
            *chance.choices(WORDS, k=chance.randrange(1, 6)),
        ]
        took = chance.randrange(1000) + (0.5 if number > 100 else 0)
        yield Record(time, level, " ".join(words), took, TRACE if level == "ERROR" else [])


def rotated(folder, files, chance):
    """The oldest first, as app.log.2 and so on, and some compressed."""
    for age, lines in enumerate(reversed(files)):
        data = "".join(f"{line}\n" for line in lines).encode()
        is_packed = age and chance.random() < 0.5
        name = "app.log" + (f".{age}" if age else "") + (".gz" if is_packed else "")
        (folder / name).write_bytes(gzip.compress(data) if is_packed else data)
    return f"{folder}/app.log*"


def in_three(items, chance):
    third = len(items) // 3
    cuts = [0, third + chance.randrange(-9, 9), 2 * third + chance.randrange(-9, 9), None]
    return [items[start:stop] for start, stop in pairwise(cuts)]


@pytest.fixture(autouse=True)
def small_blocks(monkeypatch):
    monkeypatch.setattr(index, "PAGE_BYTES", 1024)
    monkeypatch.setattr(file, "BLOCK_BYTES", 3000)


def combinations():
    """Each wrapper and each program is in the quick suite, and every pairing in the slow one."""
    for (row, wrapper), (column, program), seed in product(
        enumerate(WRAPPERS), enumerate(PROGRAMS), range(3)
    ):
        is_quick = seed == 0 and row % len(PROGRAMS) == column
        yield pytest.param(wrapper, program, seed, marks=() if is_quick else pytest.mark.slow)


@pytest.mark.parametrize(("wrapper", "program", "seed"), list(combinations()))
def test_a_programs_records_come_back(
    wrapper, program, tmp_path, services, capsys, hand_over, seed
):
    chance = random.Random(f"{wrapper} {program} {seed}")
    records, (streams, wrap) = list(random_records(chance)), WRAPPERS[wrapper]
    formats = dict(zip(streams, [program, chance.choice(list(PROGRAMS))], strict=False))
    chosen = [chance.choice(streams) for _ in records]
    written = [PROGRAMS[formats[stream]](r) for r, stream in zip(records, chosen, strict=True)]
    groups = [
        [piece for line in lines for piece in wrap(record.time, stream, line, chance)]
        for record, stream, lines in zip(records, chosen, written, strict=True)
    ]
    # Another stream may write between two lines of a record.
    for at in range(0, len(groups) - 1, 2):
        if chosen[at] != chosen[at + 1] and len(groups[at]) > 1:
            groups[at + 1] = [groups[at + 1][0], *groups[at][1:], *groups[at + 1][1:]]
            groups[at] = groups[at][:1]
    lines = [line for group in groups for line in group]
    log = open_source(rotated(tmp_path, in_three(lines, chance), chance), services, year=2024)

    query = "SELECT time, level, message, contains(text, '12 more') FROM log"
    rows = log.sql(query).rows()
    traced = [len(lines) > 1 for lines in written]
    assert rows == [(*r[:3], has_trace) for r, has_trace in zip(records, traced, strict=True)]
    assert hand_over(log).sql(query).rows() == rows
    took = [
        r.took
        for r, s in zip(records, chosen, strict=True)
        if formats[s] in ("json", "pino", "logfmt")
    ]
    assert not took or log.sql("SELECT sum(took) FROM log").item() == sum(took)
    assert "could not be parsed" not in capsys.readouterr().err


@pytest.mark.parametrize("seed", [0, pytest.param(1, marks=pytest.mark.slow)])
@pytest.mark.parametrize("export", EXPORTS)
def test_an_exports_records_come_back(export, tmp_path, services, capsys, seed):
    chance = random.Random(f"{export} {seed}")
    records = list(random_records(chance))
    files = [EXPORTS[export](some) for some in in_three(records, chance)]
    log = open_source(rotated(tmp_path, files, chance), services)
    query = "SELECT time, level, message, took FROM log"
    assert log.sql(query).rows() == [record[:4] for record in records]
    errors = log.where("level = 'ERROR'")
    assert errors.sql(query).rows() == [r[:4] for r in records if r.level == "ERROR"]
    assert capsys.readouterr().err == ""
