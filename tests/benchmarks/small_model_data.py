"""Made-up logs and tables, with model-written questions whose answers are computed."""

import json
import random
from collections import Counter
from datetime import datetime, timedelta

import polars as pl

BROKER = [
    (30, "INFO", "broker.ReplicaFetcher", "Fetched {n} records from partition p-{k}"),
    (18, "INFO", "broker.LogCleaner", "Segment {n} compacted in {ms} ms"),
    (9, "INFO", "broker.GroupCoordinator", "Member m-{n} joined group g-{k}"),
    (5, "INFO", "broker.Controller", "Elected leader {k} for partition p-{k}"),
    (3, "DEBUG", "broker.Metrics", "Flushed {n} gauges"),
    (9, "WARN", "broker.NetworkClient", "Connection to {ip} was reset by peer"),
    (4, "WARN", "broker.GroupCoordinator", "Heartbeat missed by member m-{n}"),
    (4, "ERROR", "broker.DiskManager", "Checksum mismatch in segment {n}"),
    (2, "ERROR", "broker.NetworkClient", "Handshake with {ip} timed out"),
    (0.2, "FATAL", "broker.Controller", "Lost quorum, shutting down"),
]
MAIL = [
    (30, None, "smtpd", "connect from unknown[{ip}]"),
    (12, None, "smtpd", "Relay access denied for {ip}"),
    (20, None, "qmgr", "{n}A{k}: removed from the queue"),
    (9, None, "smtp", "{n}B{k}: delivery deferred, mailbox is full"),
    (8, None, "imapd", "Login ok user={user} rip={ip}"),
    (5, None, "imapd", "Certificate has expired for user={user}"),
    (2, None, "kernel", "Out of memory: killed process {n}"),
    (0.3, None, "freshclam", "Signature database reloaded"),
]
SHOP = [
    (35, "INFO", "search", "query served in {ms} ms"),
    (20, "INFO", "basket", "item {n} added to basket {k}"),
    (6, "INFO", "billing", "refund issued for invoice {n}"),
    (8, "WARN", "search", "index is stale by {n} seconds"),
    (5, "ERROR", "billing", "card declined for invoice {n}"),
    (2, "ERROR", "basket", "lock wait exceeded on basket {k}"),
]
USERS = ["ines", "ines", "ines", "omar", "omar", "pia", "theo"]


def events(chance, kinds, count, gap):
    time = datetime(2025, 2, 3, 7, 12, 5)
    addresses = [f"172.20.{chance.randint(1, 9)}.{chance.randint(2, 250)}" for _ in range(40)]
    for _ in range(count):
        time += timedelta(seconds=chance.randint(1, gap))
        ((_, level, part, form),) = chance.choices(kinds, [kind[0] for kind in kinds])
        values = {
            "n": chance.randint(100, 9_999),
            "k": chance.randint(1, 30),
            "ms": chance.randint(2, 900),
            "ip": addresses[min(int(chance.expovariate(0.15)), 39)],
            "user": chance.choice(USERS),
        }
        yield {"time": time, "level": level, "part": part, "text": form.format(**values), **values}


def having(rows, words="", **fields):
    return [r for r in rows if words in r["text"] and all(r[k] == v for k, v in fields.items())]


def top(values):
    (first, most), *rest = Counter(values).most_common(2)
    assert not rest or rest[0][1] < most, "this seed gives a tie"
    return first


def clock(row):
    return f"{row['time']:%H:%M:%S}"


def broker(chance, path):
    rows = list(events(chance, BROKER, 3_000, 9))
    line = "[{time:%F %T},000] {level} {part}: {text}\n"
    path.write_text("".join(line.format(**row) for row in rows))
    errors, resets = having(rows, level="ERROR"), having(rows, "reset by peer")
    return {
        "Total number of WARN-level records?": len(having(rows, level="WARN")),
        "tell me how many errors we have": len(errors),
        "Which logger is responsible for the largest number of errors?": "DiskManager",
        "Name the chattiest module.": top(row["part"] for row in rows),
        "Which warning repeats the most?": "was reset by peer",
        "How many checksum mismatches occurred?": len(having(rows, "Checksum")),
        "How many times was a leader elected?": len(having(rows, "Elected")),
        "Count the missed heartbeats.": len(having(rows, "Heartbeat")),
        "When was quorum lost for the last time?": clock(having(rows, "quorum")[-1]),
        "Give the timestamp of the earliest error.": clock(errors[0]),
        "Which peer address had its connection reset most?": top(row["ip"] for row in resets),
        "During which hour did we get the most errors?": top(f"{r['time']:%H}:00" for r in errors),
        "How many handshake timeouts?": len(having(rows, "Handshake")),
        "How many distinct components are there?": len({row["part"] for row in rows}),
        "How many errors came after 10:00?": sum(clock(row) > "10:00:00" for row in errors),
        "What does the fatal message say?": "Lost quorum",
    }


def mail(chance, path):
    rows = list(events(chance, MAIL, 2_500, 200))
    line = "{time:%b %e %T} mx1 {part}[{n}]: {text}\n"
    path.write_text("".join(line.format(**row) for row in rows))
    denied = having(rows, "Relay")
    return {
        "What daemon fills this log the most?": top(row["part"] for row in rows),
        "How often was relay access denied?": len(denied),
        "Number of unique IPs that were denied relay access": len({row["ip"] for row in denied}),
        "How many deliveries got deferred?": len(having(rows, "deferred")),
        'Count lines containing "mailbox is full".': len(having(rows, "mailbox is full")),
        "When did the machine first run out of memory?": clock(having(rows, "Out of memory")[0]),
        "Which user has the most expired certificates?": top(
            row["user"] for row in having(rows, "expired")
        ),
        "How many lines did qmgr write?": len(having(rows, part="qmgr")),
        "When does the log end?": clock(rows[-1]),
        "Show me when freshclam reloaded the database first.": clock(having(rows, "reloaded")[0]),
    }


def shop(chance, path):
    rows = list(events(chance, SHOP, 2_000, 4))
    names = {"level": "severity", "part": "service", "text": "msg", "ms": "latency"}
    records = ({"ts": f"{r['time']:%FT%TZ}"} | {names[k]: r[k] for k in names} for r in rows)
    path.write_text("".join(f"{json.dumps(record)}\n" for record in records))
    return {
        "Which service has the most warnings?": "search",
        "How many cards were declined?": len(having(rows, "declined")),
        "How many errors did billing log?": len(having(rows, level="ERROR", part="billing")),
        "What's the top error message?": "card declined",
        "What is the highest latency?": max(row["ms"] for row in rows),
        "How many refunds were given out?": len(having(rows, "refund")),
    }


def web(chance, path):
    rows = list(events(chance, SHOP, 2_000, 5))
    for row in rows:
        row["status"] = chance.choices([200, 302, 404, 503], [80, 8, 9, 3])[0]
        row["path"] = chance.choices(["/home", "/pricing", "/docs", "/signup"], [2, 3, 6, 1])[0]
    line = '{ip} - - [{time:%d/%b/%Y:%T} +0000] "GET {path} HTTP/1.1" {status} {n} "-" "curl/8"\n'
    path.write_text("".join(line.format(**row) for row in rows))
    return {
        "How many requests got status 404?": len(having(rows, status=404)),
        "Which client sent the most requests?": top(row["ip"] for row in rows),
        "What is the most requested page?": top(row["path"] for row in rows),
    }


def trips(chance, path):
    frame = pl.DataFrame(
        {
            "city": chance.choices(["Porto", "Ghent", "Turku", "Graz"], [5, 3, 2, 1], k=800),
            "rider": [f"r{chance.randint(1, 120)}" for _ in range(800)],
            "Distance km": [chance.randint(1, 40) for _ in range(800)],
            "fare": [chance.randint(4, 900) for _ in range(800)],
        }
    )
    frame.write_parquet(path)
    fares = frame.group_by("city").agg(pl.sum("fare")).sort("fare")
    return {
        "How many trips were made in Ghent?": len(frame.filter(city="Ghent")),
        "Which city has the lowest total fare?": fares["city"][0],
        "How many different riders are there?": frame["rider"].n_unique(),
        "What is the total distance in Turku?": frame.filter(city="Turku")["Distance km"].sum(),
        "How many fares are above 500?": len(frame.filter(pl.col("fare") > 500)),
    }


def unanswerable():
    """No one query answers these, so the only right reply is an admitted miss."""
    return {
        "Why did the broker lose quorum?": None,
        "How many kernel panics were there?": None,
        "What percentage of the lines are warnings?": None,
        "Is this cluster healthy?": None,
    }


def write(folder, seed):
    """Write the files and questions.jsonl into `folder`, and return the path of the latter."""
    makers = {
        "broker.log": broker,
        "mail.log": mail,
        "shop.jsonl": shop,
        "web.log": web,
        "trips.parquet": trips,
    }
    asked = {name: make(random.Random(seed), folder / name) for name, make in makers.items()}
    asked["broker.log"] |= unanswerable()
    questions = folder / "questions.jsonl"
    with questions.open("w") as out:
        for name, answers in asked.items():
            for question, answer in answers.items():
                answer = None if answer is None else str(answer)
                print(json.dumps({"log": name, "question": question, "answer": answer}), file=out)
    return questions
