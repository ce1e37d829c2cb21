"""The development set: made-up logs and a table, with the questions to tune on."""

import csv
import json
import random
from collections import Counter
from statistics import mean, median

from .tools import (
    about,
    addresses,
    clock,
    count,
    events,
    grep,
    largest,
    numbers,
    only,
    read,
    save,
    seconds,
    top,
    values,
)

BROKER = """
600 INFO broker.ReplicaFetcher: Fetched <1-5000> records from partition {topic}-<0-11>
260 INFO broker.LogCleaner: Segment {id} compacted in <2-900> ms
40 INFO broker.LogCleaner: Segment {id} skipped, not enough dirty bytes to be compacted
90 INFO broker.LogManager: Rolled new segment {id} for {topic}-<0-11> in <1-30> ms
70 INFO broker.LogManager: Deleted segment {id} past its retention, freed <10-900> MB
170 INFO broker.GroupCoordinator: Member m-{id} joined group {group}
60 INFO broker.GroupCoordinator: Member m-{id} joined group {group}
+900 INFO broker.GroupCoordinator: Member m-{id} left group {group}
80 WARN broker.GroupCoordinator: Heartbeat missed by member m-{id}
110 DEBUG broker.GroupCoordinator: Heartbeat received from member m-{id}
45 INFO broker.GroupCoordinator: Preparing to rebalance group {group}
+20 INFO broker.GroupCoordinator: Stabilized group {group} with <2-14> members
90 INFO broker.Controller: Elected leader <1-5> for partition {topic}-<0-11>
18 WARN broker.Controller: Could not elect a leader for partition {topic}-<0-11>
70 DEBUG broker.Metrics: Flushed <100-999> gauges
190 WARN broker.NetworkClient: Connection to {ip} was reset by peer
150 INFO broker.NetworkClient: Connection to {ip} established
45 ERROR broker.NetworkClient: Handshake with {ip} timed out
95 INFO broker.NetworkClient: Handshake with {ip} completed in <3-200> ms
85 ERROR broker.DiskManager: Checksum mismatch in segment {id}
120 INFO broker.DiskManager: Checksum verified for segment {id}
35 WARN broker.Quota: Throttling client {group} for <50-2000> ms
1 ERROR broker.Raft: Voters 2 and 3 rejected our vote request: TLS certificate expired
+4 FATAL broker.Controller: Lost quorum, stepping down
+400 INFO broker.Controller: Quorum restored with 3 voters
"""
MAIL = """
330 smtpd connect from unknown[{ip}]
+9 smtpd disconnect from unknown[{ip}] commands=<1-9>
110 smtpd NOQUEUE: reject: RCPT from unknown[{ip}]: 554 5.7.1 Relay access denied
35 smtpd NOQUEUE: reject: RCPT from unknown[{ip}]: 450 4.2.0 Greylisted, try again later
40 smtpd lost connection after DATA from unknown[{ip}]
55 smtpd warning: unknown[{ip}]: SASL LOGIN authentication failed: bad password
190 qmgr A{id}F: from=<{user}@corp.example>, size=<900-900000>, nrcpt=1 (queue active)
+8 smtp A{id}F: to=<{to}@{domain}>, delay=<1-8>, status=sent (250 OK)
+2 qmgr A{id}F: removed
50 qmgr B{id}C: from=<{user}@corp.example>, size=<900-900000>, nrcpt=1 (queue active)
+8 smtp B{id}C: to=<{to}@{domain}>, delay=<1-8>, status=deferred (452 mailbox is full)
16 qmgr C{id}D: from=<{user}@corp.example>, size=<900-900000>, nrcpt=1 (queue active)
+8 smtp C{id}D: to=<{to}@tailspin.example>, status=bounced (550 sender IP is on a blocklist)
+2 bounce C{id}D: sender non-delivery notification sent
170 imapd Login ok user={user} rip={ip}
+600 imapd Logged out user={user} in=<100-9000> out=<500-90000>
42 imapd Login failed, password mismatch user={user} rip={ip}
28 imapd Certificate has expired for user={user}
60 clamd Scan of message {id} finished: clean
12 clamd Scan of message {id} finished: Win.Trojan.Agent-<100-999> FOUND
30 anvil statistics: max connection rate <1-40>/60s for {ip}
4 kernel Out of memory: Killed process {id} (clamd)
6 freshclam Signature database reloaded
"""
SHOP = """
520 INFO search query served
60 WARN search index is stale by <30-900> seconds
45 INFO search query returned no results
15 INFO search index rebuilt with <40000-50000> documents
310 INFO basket item <100-999> added to basket {id}
95 INFO basket item <100-999> removed from basket {id}
30 ERROR basket lock wait exceeded on basket {id}
130 INFO checkout order {id} placed by {customer}
+20 INFO billing card charged <5-400> EUR for order {id}
+900 INFO shipping order {id} handed to {carrier}
48 INFO checkout order {id} placed by {customer}
+20 ERROR billing card declined for order {id}
1 INFO checkout order {id} placed by wholesale-nord
+20 INFO billing card charged 2860 EUR for order {id}
+900 INFO shipping order {id} handed to Palletways
52 INFO billing refund issued for invoice {id}: <5-200> EUR
17 WARN billing refund rejected for invoice {id}: return window has passed
150 INFO auth session started for {customer}
70 INFO auth session expired for {customer}
22 WARN auth rate limit reached for {customer}
90 INFO mailer receipt {id} sent
14 ERROR mailer receipt {id} not sent: template invoice_v2 is missing
"""
WEB = """
520 GET /docs 200 <8000-9000>
310 GET /home 200 <3000-4000>
190 GET /pricing 200 <5000-6000>
240 GET /static/app.js 304 0
130 GET /static/site.css 200 <900-999>
170 GET /api/items/<1-400> 200 <200-2000>
45 GET /api/items/<401-900> 404 153
60 GET /favicon.ico 404 153
25 GET /wp-login.php 404 153
90 POST /login 302 0
38 POST /login 401 <80-99>
27 GET /admin 403 146
70 POST /api/orders 201 <200-500>
21 POST /api/orders 500 177
34 GET /api/report 504 167
15 GET /api/report 200 <20000-90000>
12 GET /pricing 503 190
30 DELETE /api/items/<1-400> 204 0
"""
DATABASE = """
300 LOG: connection authorized: user={user} database={base}
+300 LOG: disconnection: user={user} database={base}
40 LOG: connection authorized: user={user} database={base}
380 LOG: duration: <100-1800> ms  statement: SELECT * FROM {table} WHERE id = <1-9999>
120 LOG: duration: <200-6000> ms  statement: UPDATE {table} SET state = <1-9> WHERE id = <1-9999>
36 FATAL: password authentication failed for user "{user}"
19 FATAL: sorry, too many clients already
50 LOG: checkpoint starting: time
+40 LOG: checkpoint complete: wrote <100-9000> buffers
85 LOG: automatic vacuum of table "{table}": removed <10-50000> tuples
65 LOG: automatic analyze of table "{table}"
23 ERROR: deadlock detected
+0 DETAIL: Process {id} waits for ShareLock on transaction <100000-999999>
44 LOG: process {id} still waiting for ShareLock after 1000 ms
+5 LOG: process {id} acquired ShareLock
58 ERROR: duplicate key value violates unique constraint "{table}_pkey"
26 ERROR: canceling statement due to statement timeout
14 ERROR: canceling statement due to user request
31 WARNING: there is no transaction in progress
48 LOG: temporary file: path "base/pgsql_tmp/{id}", size <100000-9000000>
1 LOG: base backup started
+900 ERROR: could not write to file "/backup/base.tar": No space left on device
+1 LOG: base backup aborted
"""
WORKER = """
200 INFO job {id} started: {task}
+90 INFO job {id} finished in <1-90> s
{failures} INFO job {id} started: {task}
+60 ERROR job {id} failed with exit code <1-3>
{retries} WARN retrying upload of artifact {id}, attempt <2-5>
150 INFO uploaded artifact {id} (<1-800> MB)
12 ERROR gave up uploading artifact {id}
{polls} DEBUG polled the queue, <0-40> waiting
170 INFO cache hit for layer {id}
75 INFO cache miss for layer {id}
60 INFO pulled image runner:<1-9> in <2-50> s
15 WARN image pull is slow, <20-90> percent done
90 DEBUG lease renewed for <30-60> s
20 WARN disk usage at <80-94> percent
40 INFO pruned <1-30> old workspaces
25 INFO configuration reloaded
"""
HOSTS = {"alder": (22, 70, 520), "birch": (61, 25, 330), "cedar": (35, 44, 410)}


def write(folder):
    chance, ips = random.Random(2), addresses("172.20.4", 45)
    topics, groups = ["orders", "clicks", "audit"], ["indexer", "ledger", "alerts", "archiver"]
    rows = events(BROKER, 1, 5, ip=ips, topic=topics, group=groups)
    save(folder / "broker.log", (f"[{t:%F %T},{t.microsecond // 1000:03}] {x}" for t, x in rows))

    users = ["ingrid", "omar", "priya", "theo", "malik", "sunniva", "jorge"]
    to = ["sales", "help", "anna.berg", "k.tanaka", "accounts", "l.moreau"]
    domains = ["contoso.example", "fabrikam.example", "northwind.example"]
    rows = events(MAIL, 2, 14, ip=addresses("203.0.113", 60), user=users, to=to, domain=domains)
    line = "{:%b %e %T} mx1 {}[{}]: {}"
    parts = ((time, *text.split(" ", 1)) for time, text in rows)
    save(folder / "mail.log", (line.format(t, p, chance.randint(900, 990), x) for t, p, x in parts))

    records, customers = [], [f"cust-{n}" for n in range(310, 390)]
    for time, text in events(SHOP, 3, 3, customer=customers, carrier=["DHL", "PostNord", "GLS"]):
        record = dict(zip(("severity", "service", "msg"), text.split(" ", 2), strict=True))
        latency = round(chance.lognormvariate(4.5, 0.9))
        records.append(json.dumps({"ts": f"{time:%FT%TZ}", **record, "latency_ms": latency}))
    save(folder / "shop.jsonl", records)

    agents = ["Mozilla/5.0", "Mozilla/5.0", "curl/8.5.0", "okhttp/4.12"]
    line = '{} - - [{:%d/%b/%Y:%T} +0000] "{} {} HTTP/1.1" {} {} "-" "{}"'
    clients = chance.choices(ips, [1 / n for n in range(3, 48)], k=3_000)
    rows = zip(clients, events(WEB, 4, 6), strict=False)
    lines = (line.format(ip, t, *x.split(), chance.choice(agents)) for ip, (t, x) in rows)
    save(folder / "access.log", lines)

    tables = ["invoices", "shipments", "customers", "stock"]
    users = ["webapp", "reporting", "etl", "grafana"]
    rows = events(DATABASE, 5, 8, user=users, base=["sales", "depot"], table=tables)
    save(folder / "database.log", (f"{time:%F %T} UTC {text}" for time, text in rows))

    for seed, (host, sizes) in enumerate(HOSTS.items()):
        script = WORKER
        for name, size in zip(("{failures}", "{retries}", "{polls}"), sizes, strict=True):
            script = script.replace(name, str(size))
        rows = events(script, seed, 4, task=["compile", "lint", "package", "deploy"])
        save(folder / "workers" / f"{host}.log", (f"{time:%F %T} {text}" for time, text in rows))

    cities = chance.choices(["Porto", "Ghent", "Turku", "Graz"], [5, 3, 2, 1], k=800)
    trips = (
        f"{city},r{chance.randint(1, 220)},{chance.randint(1, 40)},{chance.randint(4, 900)}"
        for city in cities
    )
    save(folder / "trips.csv", ["city,rider,Distance km,fare", *trips])


def broker(log):
    errors, fatal = grep(log, "] ERROR "), only(grep(log, "Lost quorum"))
    return [
        ("count", "Total number of WARN-level records?", count(log, "] WARN ")),
        ("count", "How many checksum mismatches occurred?", count(log, "Checksum mismatch")),
        (
            "extract",
            "Which logger is responsible for the largest number of errors?",
            top(values(errors, r"broker\.(\w+)")),
        ),
        (
            "extract",
            "Which peer address had its connection reset most?",
            top(values(log, r"to (\S+) was reset")),
        ),
        (
            "window",
            "How many ERROR lines came after 10:00?",
            sum(clock(line) >= "10:00:00" for line in errors),
        ),
        (
            "extract",
            "On average, how many ms does it take to compact a segment?",
            mean(numbers(log, r"compacted in (\d+)")),
            1,
        ),
        (
            "share",
            "Of all handshakes, what percentage timed out?",
            100 * count(log, "timed out") / count(log, "Handshake"),
            0.5,
        ),
        (
            "sequence",
            "For how many seconds was the cluster without a quorum?",
            seconds(fatal, only(grep(log, "restored"))),
            1.5,
        ),
        (
            "explain",
            "Why did the broker lose quorum?",
            only(values(log, "TLS (certificate) expired")),
        ),
        ("null", "How much heap was the broker using when it lost quorum?", None),
    ]


def mail(log):
    queue_id = only(values([largest(log, r"size=(\d+)")], r": (\w+): from"))
    return [
        (
            "extract",
            "Number of unique IPs that were denied relay access",
            len(set(values(log, r"\[([\d.]+)\]: 554"))),
        ),
        ("count", "How many deliveries got deferred?", count(log, "status=deferred")),
        (
            "meaning",
            "When did the machine first run short of RAM?",
            clock(grep(log, "Out of memory")[0]),
        ),
        (
            "meaning",
            "How many times did someone get their password wrong, over SMTP and IMAP together?",
            count(log, "bad password|password mismatch"),
        ),
        ("meaning", "how many infected emails did we catch", count(log, "FOUND")),
        (
            "follow",
            "Find the biggest message in the queue. Who was it addressed to?",
            only(values(log, queue_id + ": to=<(.*?)>")),
        ),
        (
            "explain",
            "People say their mail to tailspin.example comes back. What's the reason?",
            only(values(grep(log, "tailspin"), r"on a (\w+)")),
        ),
        ("null", "What was the subject line of the first message that bounced?", None),
    ]


def shop(log):
    rows = [json.loads(line) for line in log]
    order = only(values([largest(log, r"charged (\d+)")], r"(order \d+)"))
    return [
        ("count", "How many errors did billing log?", count(log, '"ERROR", "service": "billing"')),
        ("extract", "What is the highest latency?", max(row["latency_ms"] for row in rows)),
        (
            "extract",
            "Median latency of the search service, please.",
            median(row["latency_ms"] for row in rows if row["service"] == "search"),
            0.5,
        ),
        (
            "meaning",
            "How much money did we pay back to customers altogether?",
            sum(numbers(log, r"refund issued.*: (\d+) EUR")),
        ),
        (
            "share",
            "What percent of orders ended with the payment being refused?",
            100 * count(log, "declined") / count(log, "placed by"),
            0.5,
        ),
        (
            "follow",
            "Which carrier took the most expensive order?",
            only(values(log, order + r" handed to (\w+)")),
        ),
        (
            "explain",
            "Some buyers never got their proof of purchase by email. Why not?",
            only(values(log, r"not sent: (\w+)")),
        ),
    ]


def access(log):
    client = top(values(log, r'^(\S+).*" 404 '))
    return [
        ("count", "How many requests got status 404?", count(log, '" 404 ')),
        ("extract", "Which client sent the most requests?", top(values(log, r"^(\S+)"))),
        (
            "share",
            "What share of the traffic, in percent of requests, failed on the server's side?",
            100 * count(log, r'" 5\d\d ') / len(log),
            0.1,
        ),
        (
            "meaning",
            "Which endpoint keeps timing out at the gateway?",
            only(values(log, r'(\S+) HTTP/1.1" 504')),
        ),
        (
            "window",
            "Count the POST requests from 09:00 up to 09:30.",
            sum("09:00" <= clock(line) < "09:30" for line in grep(log, '"POST')),
        ),
        (
            "follow",
            "Take the IP with the most 404s. How many requests did it make in all?",
            count(log, f"^{client} "),
        ),
    ]


def database(log):
    return [
        (
            "threshold",
            "How many statements have a logged duration above 2 seconds?",
            sum(ms > 2000 for ms in numbers(log, r"duration: (\d+)")),
        ),
        (
            "follow",
            "Which table did the statement with the longest duration touch?",
            only(values([largest(log, r"duration: (\d+)")], r"(?:FROM|UPDATE) (\w+)")),
        ),
        (
            "compare",
            "By how many do authorized connections outnumber disconnections?",
            count(log, "authorized") - count(log, "disconnection"),
        ),
        (
            "extract",
            "Sum up the tuples that vacuuming removed.",
            sum(numbers(log, r"removed (\d+)")),
        ),
        (
            "meaning",
            "How often was someone turned away because the server was at capacity?",
            count(log, "too many clients"),
        ),
        (
            "sequence",
            "How many seconds had the base backup been running when it was aborted?",
            seconds(*grep(log, "base backup")),
            1.5,
        ),
        ("explain", "What made the backup fail?", only(values(log, "backup/.*No (space)"))),
        ("null", "At what time did the restore from backup start?", None),
    ]


def workers(folder):
    logs = {host: read(folder / f"{host}.log") for host in HOSTS}
    every = [line for log in logs.values() for line in log]
    failed = Counter({host: count(log, r"job \d+ failed") for host, log in logs.items()})
    return [
        ("per-file", "Which file has the most failed jobs?", top(failed)),
        (
            "per-file",
            "How many times did cedar have to try an upload again?",
            count(logs["cedar"], "retrying"),
        ),
        (
            "compare",
            "How many more WARN lines are in alder.log than in birch.log?",
            count(logs["alder"], " WARN ") - count(logs["birch"], " WARN "),
        ),
        (
            "share",
            "What's the cache hit rate across all three workers, in percent?",
            100 * count(every, "cache hit") / count(every, "cache (hit|miss)"),
            0.5,
        ),
        (
            "threshold",
            "How many of the uploaded artifacts were larger than half a gigabyte (500 MB)?",
            sum(size > 500 for size in numbers(every, r"\((\d+) MB")),
        ),
        ("null", "Which job was the first to be cancelled by a user?", None),
    ]


def trips(lines):
    rows, fares = list(csv.DictReader(lines)), Counter()
    for row in rows:
        fares[row["city"]] += int(row["fare"])
    return [
        (
            "count",
            "How many trips were made in Ghent?",
            sum(row["city"] == "Ghent" for row in rows),
        ),
        ("compare", "Which city has the lowest total fare?", min(fares, key=fares.get)),
        ("extract", "How many different riders are there?", len({row["rider"] for row in rows})),
        (
            "extract",
            "What is the total distance in Turku?",
            sum(int(row["Distance km"]) for row in rows if row["city"] == "Turku"),
        ),
        ("threshold", "How many fares are above 500?", sum(int(row["fare"]) > 500 for row in rows)),
    ]


def questions(folder):
    files = {
        "broker.log": broker,
        "mail.log": mail,
        "shop.jsonl": shop,
        "access.log": access,
        "database.log": database,
        "trips.csv": trips,
    }
    for name, ask in files.items():
        yield from about(name, *ask(read(folder / name)))
    yield from about("workers", *workers(folder / "workers"))
