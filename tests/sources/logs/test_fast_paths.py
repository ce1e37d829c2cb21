"""The fast paths give the same rows as the parser, whatever stands among the usual lines."""

import random

import pytest

from ipyrlm.sources.log_schema import KEY
from ipyrlm.sources.logs.formats import fast_path
from ipyrlm.sources.logs.formats.layout import Hints
from ipyrlm.sources.logs.io.batches import Batch, Piece
from ipyrlm.sources.logs.io.fast_rows import load_rows, numbering_of
from ipyrlm.sources.logs.io.rows import ALWAYS, rows_of
from sources.logs.formats.shapes import SHAPES, write

FIXED_POSITIONS = [
    "syslog",
    "rsyslog",
    "log4j",
    "kafka",
    "spark",
    "epoch",
    "go",
    "serilog",
    "german",
]
OTHERS = [
    "logback",
    "rfc3164",
    "cassandra",
    "python",
    "glog",
    "pino",
    "logfmt",
    "csv",
    "cri with glog",
    "nginx error",
]


def damaged(line, chance):
    at = chance.randrange(min(len(line), 40))
    return chance.choice(
        [
            line[:at],
            line[:at] + chance.choice("09 xé-") + line[at + 1 :],
            line[:at] + chance.choice("09 xé-") + line[at:],
            line.replace("INFO ", "FATAL ").replace("user:", "user"),
            f"{line}\n\tat shop.Pay.send(Pay.java:{at})\n\n \nx",
        ]
    )


@pytest.mark.parametrize("name", FIXED_POSITIONS + OTHERS)
def test_the_same_rows_as_the_long_way(log_of, name):
    chance, (lines, _) = random.Random(name), write(SHAPES[name], 100)
    lines *= 12
    layout = log_of(lines, "clean.log")._parts[0].file.reading.layout
    assert fast_path.applies_to(layout) == (name in FIXED_POSITIONS)
    log = log_of([damaged(line, chance) if chance.random() < 0.3 else line for line in lines])
    for view in (log, log.sample(300), log.grep("^$|java")):
        [part] = view._parts
        [load] = Batch(layout, Hints(), [Piece(0, part, 1, 10**6)]).loads(layout)
        quick = load_rows(layout, [*ALWAYS, KEY], load)
        long = rows_of(layout, [*ALWAYS, KEY], numbering_of(load), load.stretches[0].block.series())
        assert quick.frame.to_dicts() == long.frame.to_dicts()
        assert quick.oddities.unparsed == long.oddities.unparsed
