"""A generated service log of any size, the same on every machine."""

from datetime import datetime, timedelta
from pathlib import Path

import numpy as np
import polars as pl

BATCH = 200_000
START = datetime(2025, 3, 3)

# Weight, level, component, message. Each {} is filled with a number.
STATEMENTS = [
    (300, "INFO", "http.Gateway", "GET /api/v2/orders/{} answered 200 in {} ms for 10.4.{}.{}"),
    (140, "INFO", "http.Gateway", "POST /api/v2/carts/{}/items answered 201 in {} ms"),
    (120, "DEBUG", "cache.Tiered", "Lookup of key order:{}:summary was served from tier {}"),
    (90, "INFO", "queue.Consumer", "Committed offset {} of partition {} for group billing"),
    (80, "DEBUG", "db.Pool", "Connection {} returned to the pool after {} ms, {} are idle"),
    (70, "INFO", "auth.Sessions", "Session s{}x{} renewed for account {} until the next rotation"),
    (60, "INFO", "store.Compactor", "Merged {} segments into /var/lib/shop/seg-{}.dat ({} bytes)"),
    (45, "WARN", "db.Pool", "Slow statement took {} ms on replica db-{}.internal, plan cached"),
    (30, "INFO", "mail.Sender", "Receipt {} handed to the relay after {} attempts"),
    (25, "WARN", "http.Client", "Retrying request {} to inventory in {} ms after status 503"),
    (20, "TRACE", "queue.Consumer", "Heartbeat {} acknowledged by the coordinator"),
    (12, "ERROR", "pay.Charger", "Charge {} was declined by the issuer with code {}"),
    (5, "ERROR", "http.Client", "Request {} failed: Connection refused by 10.9.{}.{}:8443"),
    (2, "ERROR", "db.Pool", "Read Timeout after {} ms while waiting for connection {}"),
    (0.02, "FATAL", "store.Compactor", "Checksum mismatch in segment {}, moved to quarantine"),
]
TRACE = (
    "\njava.net.ConnectException: no route"
    "\n\tat shop.http.Client.send(Client.java:88)"
    "\n\tat shop.orders.Reserve.run(Reserve.java:41)"
)


def generate(path: Path, size: int, random_words: float = 0.0) -> None:
    """Write at least `size` bytes. `random_words` is the share of lines that hold one."""
    random = np.random.default_rng(7)
    draft = path.with_suffix(".draft")
    with draft.open("wb") as file:
        first = 0
        while file.tell() < size:
            lines = _batch(random, first, random_words)
            file.write(lines.str.join("\n").item().encode() + b"\n")
            first += BATCH
    draft.replace(path)


def _batch(random, first, random_words):
    weights = np.array([statement[0] for statement in STATEMENTS])
    letters = random.integers(ord("a"), ord("z") + 1, (BATCH, 8), dtype=np.uint8)
    frame = pl.DataFrame(
        {
            "row": np.arange(first, first + BATCH),
            "kind": random.choice(len(STATEMENTS), BATCH, p=weights / weights.sum()),
            "worded": random.random(BATCH) < random_words,
            "word": pl.Series(letters.view("S8").ravel()).cast(pl.String),
            "thread": random.integers(1, 33, BATCH),
            **{
                f"n{i}": random.integers(1, top, BATCH)
                for i, top in enumerate([10**7, 5000, 255, 255])
            },
        }
    )
    time = (START + pl.col("row") * timedelta(milliseconds=23)).dt.strftime("%F %T%.3f")
    kinds = []
    for kind, (_, level, component, message) in enumerate(STATEMENTS):
        numbers = [f"n{i}" for i in range(message.count("{}"))]
        line = pl.format(
            f"{{}} {level:5} [worker-{{}}] shop.{component}: {message}", time, "thread", *numbers
        )
        line = pl.when("worded").then(pl.format("{} for tenant {}", line, "word")).otherwise(line)
        line += TRACE if "refused" in message else ""
        kinds.append(frame.filter(kind=kind).select("row", line=line))
    return pl.concat(kinds).sort("row")["line"]
