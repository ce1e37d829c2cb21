"""Seven shapes of log, generated to any size, each with the query that a DuckDB user would write.

The query counts the records in each hour. `{files}` in it stands for the path or the glob.
"""

import gzip
import shutil
from collections.abc import Callable
from datetime import timedelta
from typing import NamedTuple

import numpy as np
import polars as pl
from log_data import START, STATEMENTS

BATCH = 50_000
SMALL_FILES = 2_000
AGENTS = [
    "Mozilla/5.0 (X11; Linux x86_64; rv:128.0) Gecko/20100101 Firefox/128.0",
    "Mozilla/5.0 (iPhone; CPU iPhone OS 17_5 like Mac OS X) AppleWebKit/605.1.15 Mobile/15E148",
    "curl/8.5.0",
]
FRAMES = [f"\tat shop.layer{n % 7}.Handler{n}.invoke(Handler{n}.java:{n * 13})" for n in range(300)]

LINES = (
    "read_csv({files}, columns = {{line: 'VARCHAR'}}, delim = e'\\x01', quote = '', escape = '', \
header = false, auto_detect = false)"
)


def by_hour(time, source=LINES):
    return f"SELECT date_trunc('hour', {time}), count(*) FROM {source} GROUP BY 1"


LEADING = "left(line, 23)::TIMESTAMP"


def events(random, first):
    """Columns from which each shape makes its lines."""
    weights = np.array([statement[0] for statement in STATEMENTS])
    digits = np.frombuffer(b"0123456789abcdef", np.uint8)[random.integers(0, 16, (BATCH, 36))]
    digits[:, [8, 13, 18, 23]] = ord("-")
    tops = [10**7, 5000, 255, 255]
    frame = pl.DataFrame(
        {
            "row": np.arange(first, first + BATCH),
            "kind": random.choice(len(STATEMENTS), BATCH, p=weights / weights.sum()),
            "id": pl.Series(digits.view("S36").ravel()).cast(pl.String),
            "status": random.choice([200, 200, 200, 201, 304, 404, 500], BATCH),
            "agent": pl.Series(AGENTS).gather(random.integers(0, len(AGENTS), BATCH)),
            **{f"n{i}": random.integers(1, top, BATCH) for i, top in enumerate(tops)},
        }
    )
    kinds = [
        frame.filter(kind=kind).with_columns(
            level=pl.lit(level),
            component=pl.lit(f"shop.{component}"),
            message=pl.format(message, *(f"n{i}" for i in range(message.count("{}")))),
        )
        for kind, (_, level, component, message) in enumerate(STATEMENTS)
    ]
    return pl.concat(kinds).sort("row")


def time(form):
    return (START + pl.col("row") * timedelta(milliseconds=23)).dt.strftime(form)


def service_line():
    level, thread = pl.col("level").str.pad_end(5), pl.col("n2") % 32
    parts = time("%F %T%.3f"), level, thread, "component", "message"
    return pl.format("{} {} [worker-{}] {}: {}", *parts)


def uuid_line():
    return pl.format("{} request={}", service_line(), "id")


def nginx_line():
    return pl.format(
        '10.4.{}.{} - - [{}] "GET /api/v2/orders/{}?page={} HTTP/1.1" {} {} "-" "{}"',
        *("n2", "n3", time("%d/%b/%Y:%T +0000"), "id", "n2", "status", "n1", "agent"),
    )


def json_line():
    return pl.struct(
        timestamp=time("%FT%T%.3fZ"),
        level=pl.col("level").str.to_lowercase(),
        logger="component",
        message="message",
        http=pl.struct(
            request=pl.struct(method=pl.lit("GET"), id="id"),
            response=pl.struct(status="status", bytes="n1"),
        ),
        user=pl.struct(id="n0", agent="agent"),
    ).struct.json_encode()


def syslog_line():
    program = pl.col("component").str.split(".").list.get(1)
    return pl.format(
        "{} web{} {}[{}]: {}", time("%b %e %T"), pl.col("n2") % 4, program, "n1", "message"
    )


def traced_line():
    """One record in fifty has a trace of 300 frames, so most of the lines are in traces."""
    trace = "\n".join(["", "java.lang.IllegalStateException: no route", *FRAMES])
    return service_line() + pl.when(pl.col("row") % 50 == 49).then(pl.lit(trace)).otherwise(
        pl.lit("")
    )


class Shape(NamedTuple):
    line: Callable[[], pl.Expr]
    query: str
    name: str = "app.log"


SHAPES = {
    "uuid": Shape(uuid_line, by_hour(LEADING)),
    "nginx": Shape(nginx_line, by_hour("strptime(split_part(line, ' ', 4), '[%d/%b/%Y:%H:%M:%S')")),
    "json": Shape(
        json_line,
        by_hour("timestamp", "read_ndjson({files}, columns = {{timestamp: 'TIMESTAMP'}})"),
    ),
    "syslog": Shape(syslog_line, by_hour("strptime(left(line, 15), '%b %-d %H:%M:%S')")),
    "gzip": Shape(service_line, by_hour(LEADING), "app.log.gz"),
    "traces": Shape(traced_line, by_hour(LEADING, f"{LINES} WHERE starts_with(line, '2')")),
    "small files": Shape(service_line, by_hour(LEADING), "*.log"),
}


def generated(parent, name, size):
    """The location of a log of this shape and about this many bytes, written if it is missing."""
    shape, folder = SHAPES[name], parent / f"{name.replace(' ', '-')}-{size >> 20}"
    if not folder.exists():
        draft = folder.with_suffix(".draft")
        shutil.rmtree(draft, ignore_errors=True)
        draft.mkdir()
        _write(shape, draft / "app.log", size)
        if shape.name.endswith(".gz"):
            _compress(draft / "app.log")
        if "*" in shape.name:
            _split(draft / "app.log")
        draft.rename(folder)
    return folder / shape.name


def _write(shape, path, size):
    random, first = np.random.default_rng(7), 0
    with path.open("wb") as file:
        while file.tell() < size:
            lines = events(random, first).select(shape.line()).to_series()
            file.write(lines.str.join("\n").item().encode() + b"\n")
            first += BATCH


def _compress(path):
    with path.open("rb") as plain, gzip.open(f"{path}.gz", "wb", 6) as packed:
        shutil.copyfileobj(plain, packed)
    path.unlink()


def _split(path):
    share = path.stat().st_size // SMALL_FILES
    with path.open("rb") as whole:
        for number in range(SMALL_FILES):
            path.with_name(f"pod-{number:04}.log").write_bytes(whole.read(share) + whole.readline())
    path.unlink()
