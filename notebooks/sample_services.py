"""Made-up logs of three services. Each has its own words for losing its database."""

import random
from datetime import datetime, timedelta
from pathlib import Path

EVENTS = {
    "checkout": [
        (60, "INFO", "Order {id} placed by customer {n}"),
        (30, "INFO", "Basket {id} saved"),
        (4, "ERROR", "Card declined for order {id}"),
        (3, "ERROR", "Lost the database connection after {n} ms"),
    ],
    "mailer": [
        (70, "INFO", "Sent the receipt for order {id}"),
        (20, "INFO", "Connection to the mail relay opened"),
        (5, "ERROR", "Mailbox of customer {n} is full"),
        (1, "ERROR", "Database server closed the connection unexpectedly"),
    ],
    "search": [
        (80, "INFO", "Query {id} matched {n} products"),
        (10, "INFO", "Database index refreshed in {n} ms"),
        (3, "ERROR", "Query {id} has a syntax error"),
        (6, "ERROR", "Disconnected from db, retry {n}"),
    ],
}
"""The last event of each service is the one about its database."""


def lines(service: str, count: int = 2_000) -> list[str]:
    chance, events, start = random.Random(service), EVENTS[service], datetime(2026, 3, 14, 9)
    return [
        f"{start + timedelta(seconds=3 * number):%F %T} {level} {service}: "
        + message.format(n=chance.randint(1, 900), id=chance.randint(10_000, 99_999))
        for number, (_, level, message) in enumerate(
            chance.choices(events, [event[0] for event in events], k=count)
        )
    ]


def true_counts() -> dict[str, int]:
    starts = {service: events[-1][2].partition("{")[0] for service, events in EVENTS.items()}
    return {f"{s}.log": sum(start in line for line in lines(s)) for s, start in starts.items()}


def write(folder: str) -> None:
    Path(folder).mkdir(parents=True, exist_ok=True)
    for service in EVENTS:
        Path(folder, f"{service}.log").write_text("\n".join([*lines(service), ""]), "utf-8")
    print(f"Wrote {folder}: {len(EVENTS)} generated logs, from no real system.")
