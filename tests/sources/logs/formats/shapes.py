"""Made-up logs in the shapes that real programs write, each with the rows it should give."""

import json
import random
from datetime import UTC, datetime, timedelta

START = datetime(2024, 3, 14, 9, 58, 7)
MODIFIED = datetime(2024, 6, 1)
MESSAGES = (
    "Accepted order {n} from 10.0.{k}.7",
    "cache miss for key user:{n}",
    "retry {k} of 5: upstream timed out",
    "Closing idle connection - no traffic for {k} s",
    "{n} rows written in {k} ms",
    "Error budget at {k}% (window: 1h)",
    "Started",
)
CLASSES = ("shop.cart.Basket", "shop.pay.Gateway", "net.Pool")
WORDS = ("billing", "auth", "scheduler")
THREADS = ("main", "pool-2-thread-1", "Timer Thread 3")
# For each level: capitals, Python's, three letters, pino's number, syslog's number.
SPELLINGS = {
    "INFO": ("INFO", "INF", 30, 6),
    "WARN": ("WARNING", "WRN", 40, 4),
    "ERROR": ("ERROR", "ERR", 50, 3),
}

# {t} is the time; {ms} and {us} its fraction; {L}, {LL}, {L3}, {L1}, {l}, {Lt} the level; {cls} and
# {word} the component; {m} the message. Other names are parts of no interest.
ISO, T = "{t:%Y-%m-%d %H:%M:%S}", "{t:%Y-%m-%dT%H:%M:%S}"
BSD = "{t:%b} {t.day:2} {t:%H:%M:%S}"
SHAPES = {
    "syslog": BSD + " web1 {word}[{pid}]: {m}",
    "syslog without pids": BSD + " web1 {word}: {m}",
    "rsyslog": T + ".{us}+01:00 web1 {word}[{pid}]: {m}",
    "rfc3164": "<{pri}>" + BSD + " web1 {word}[{pid}]: {m}",
    "rfc5424": "<{pri}>1 " + T + '.{ms}Z web1 {word} {pid} ID7 [a@1 b="c"] {m}',
    "macos": BSD + " Kims-Mac-{k} {word}[{pid}] (org.demo.helper[7]): {m}",
    "macos asl": BSD + " laptop {word}[{pid}] <{Lt}>: {m}",
    "busybox": BSD + " router daemon.{l} {word}[{pid}]: {m}",
    "log4j": ISO + ",{ms} {L} [{thread}] {cls}: {m}",
    "log4j with lines": ISO + " {L:5} {cls}:{pid} - {m}",
    "log4j aligned right": "{L:>5} " + ISO + " [{thread}] {cls} - {m}",
    "log4j basic": "{pid} [{thread}] {L:5} {cls}  - {m}",
    "logback": ISO + ".{ms} [{thread}] {L:5} {cls} - {m}",
    "jboss": ISO + ",{ms} {L:5} [{cls}] ({thread}) {m}",
    "spring": T + ".{ms}+02:00 {L:>5} {pid} --- [{thread:>15}] {cls:40} : {m}",
    "tomcat": "{t:%d-%b-%Y %H:%M:%S}.{ms} {L} [{thread}] {cls} {m}",
    "cassandra": "{L:5} [{thread}] " + ISO + ",{ms} {cls}:{pid} - {m}",
    "elasticsearch": "[" + T + ",{ms}][{L:5}][{cls:25}] [node-1] {m}",
    "kafka": "[" + ISO + ",{ms}] {L} {m}",
    "spark": "{t:%y/%m/%d %H:%M:%S} {L} {cls}: {m}",
    "zookeeper": ISO + ",{ms} [myid:1] - {L:5} [Peer[id=1]/0:0:1:{Word}@{pid}] - {m}",
    "python": ISO + ",{ms} - {word} - {LL} - {m}",
    "python spaces": ISO + ",{ms} {word:12} {LL:8} {m}",
    "python colons": ISO + ",{ms}:{LL}:{word}:{m}",
    "python basic": "{LL}:{cls}:{m}",
    "python level first": "{LL} " + ISO + ",{ms} {cls} {m}",
    "loguru": ISO + ".{ms} | {LL:8} | {cls}:{pid} - {m}",
    "gunicorn": "[" + ISO + " +0000] [{pid}] [{LL}] {m}",
    "celery": "[" + ISO + ",{ms}: {LL}/MainProcess] {m}",
    "airflow": "[" + T + ".{ms}+0000] {{{word}:{pid}}} {LL} - {m}",
    "game server": "[" + ISO + "] [{thread}/{L}]: {m}",
    "uvicorn": "{LL}:     {m}",
    "openstack": "api.log.2024-03-14_01:02:03 "
    + ISO
    + ".{ms} {pid} {LL} {cls} [req-{pid} - -] {m}",
    "postgres": ISO + ".{ms} UTC [{pid}] {LL}:  {m}",
    "postgres users": ISO + ".{ms} CET [{pid}] {maybe}{LL}:  {m}",
    "postgres in china": ISO + ".{ms} CST [{pid}] {LL}:  {m}",
    "mysql": T + ".{us}Z {k} [{Lt}] [MY-0{pid}] [{word}] {m}",
    "redis": "{pid}:M {t:%d %b %Y %H:%M:%S}.{ms} * {m}",
    "windows cbs": ISO + ", {Lt:21} {word:10} {m}",
    "windows us": "{t.month}/{t.day}/{t.year} {t:%I:%M:%S %p} [{L}] {m}",
    "german": "{t:%d.%m.%Y %H:%M:%S} {L} {word}: {m}",
    "rails": "{L1}, [" + T + ".{us} #{pid}] {L:>5} -- {word}: {m}",
    "laravel": "[" + ISO + "] {word}.{LL}: {m}",
    "go": "{t:%Y/%m/%d %H:%M:%S} {m}",
    "go with files": "{t:%Y/%m/%d %H:%M:%S}.{us} {cls}:{pid}: {m}",
    "zap": T + ".{ms}Z\t{L}\t{word}\t{m}",
    "env_logger": "[" + T + "Z {L:5} {word}] {m}",
    "tracing": T + ".{us}Z {L:>5} {cls}: {m}",
    "serilog": ISO + ".{ms} +02:00 [{L3}] {m}",
    "nlog": ISO + ".{ms}0|{L}|{cls}|{m}",
    "pipes": "{t:%Y%m%d}-{t.hour}:{t.minute}:{t.second}:{millis}|{word}|3000{pid}|{m}",
    "commas": ISO + ",{L},{word},{m}",
    "compose": "{word:10} | " + ISO + " {L} {m}",
    "epoch": "{epoch}.{ms} {L} {m}",
    "epoch in brackets": "[{epoch}] {m}",
    "epoch column": "{pid} node-{k} {word} state.change {epoch} {m}",
    "cluster syslog": "- {epoch} {t:%Y.%m.%d} n{k} {t:%b} {t.day} {t:%X} "
    "n{k}/n{k} {word}[{pid}]: {m}",
    "compact": "{t:%y%m%d %H%M%S} {pid} {L} {cls}: {m}",
    "apache 2.4": "[{t:%a %b %d %H:%M:%S}.{us} {t:%Y}] [{word}:{l}] [pid {pid}:tid 7] {m}",
    "nginx error": "{t:%Y/%m/%d %H:%M:%S} [{l}] {pid}#0: *{k} {m}",
    "date command": "{t:%a %b %d %H:%M:%S} UTC {t:%Y}: {m}",
    "glog": "{L1}{t:%m%d %H:%M:%S}.{us} {pid:7} {cls}:{k}] {m}",
    "logcat": "{t:%m-%d %H:%M:%S}.{ms} {pid:5} {pid:5} {L1} {word:8}: {m}",
    "logcat time": "{t:%m-%d %H:%M:%S}.{ms} {L1}/{word}({pid:5}): {m}",
    "dmesg": "[{k:5}.{pid:06}] {m}",
    "dmesg -x -T": "kern  :{dmesg:6}: [{t:%a %b %d %X %Y}] {m}",
    "dmesg -x with iso times": "daemon:{dmesg:6}: " + T + ",{us}+02:00 {m}",
    "octet-counted rfc5424": "{pid} <{pri}>1 " + T + ".{ms}Z web1 {word} {pid} ID7 - {m}",
    "octet-counted rfc3164": "{pid} <{pri}>" + BSD + " web1 {word}[{pid}]: {m}",
    "postgres on rds": ISO + " UTC:10.0.0.{k}({pid}):kim@shop:[{pid}]:{LL}:  {m}",
    "postgres with hours for a zone": ISO + ".{ms} +03 [{pid}] {LL}:  {m}",
    "chromium": "[{pid}:{k}:{t:%m%d/%H%M%S}.{us}:{LL}:{cls}({k})] {m}",
    "compact with a dot": "{t:%Y%m%d.%H%M%S},{ms}:{L}:{m}",
    "compact to the millisecond": "{t:%Y%m%d%H%M%S}{ms} {L} {m}",
    "zabbix": "{pid:6}:{t:%Y%m%d:%H%M%S}.{ms} {m}",
    "go time": ISO + ".{us} +0200 CEST m=+0.{pid} {L} {m}",
    "javascript date": "{t:%a %b %d %Y %X} GMT+0200 (Central European Summer Time) {L} {m}",
    "date command in china": "{t:%a %b %d %X} CST {t:%Y} {L} {m}",
    "weblogic": "####<{t:%b %d, %Y %I:%M:%S},{ms} {t:%p} CET> <{Lt}> <{word}> <box> <srv> "
    "<{thread}> <<WLS Kernel>> <> <abc-{pid}> <{epoch}{ms}> "
    "<[severity-value: 64] [rid: 0] > <BEA-000{k:03}> <{m}>",
    "weblogic stdout": "<{t:%b %d, %Y %I:%M:%S %p} CST> <{Lt}> <{word}> <BEA-000{k:03}> <{m}>",
    "websphere": "[{t.month}/{t.day}/{t:%y} {t.hour}:{t:%M:%S}:{ms} CET] "
    "{pid:08x} {word:13} {L1}   {m}",
    "oracle diagnostics": "[" + T + ".{ms}+02:00] [srv1] [{LL}:1] [] [{cls}] [tid: {k}] {m}",
    "time far in": "a b c d e f g h i j k l m {pid} " + ISO + " {L} {m}",
    "cisco ios": "*{t:%b %d %X}.{ms}: %{WORD}-{severity}-UPDOWN: {m}",
    "cisco ios with a priority": "<{pri}>{pid}: *{t:%b %d %X}.{ms}: %{WORD}-{severity}-UPDOWN: {m}",
    "priority with no host": "<{pri}>" + ISO + " {word}: {m}",
    "mysql 5.5": "{t:%y%m%d} {t.hour:2}:{t:%M:%S} [{Lt}] {m}",
    "redis 2": "[{pid}] {t:%d %b %X}.{ms} * {m}",
    "jvm": "[{k}.{ms}s][{l}][{word}] {m}",
    "github actions": T + ".{us}0Z ##[{l}]{m}",
    "batch file": "{t:%a %m/%d/%Y} {t.hour:2}:{t:%M:%S} {L} {m}",
    "tauri": "[{t:%Y-%m-%d}][{t:%X}][{word}][{L}] {m}",
    "snort": "{t:%m/%d-%X}.{us}  [**] {m}",
    "suricata": "{t.day}/{t.month}/{t.year} -- {t:%X} - <{Lt}> - {m}",
    "clock before date": "{t:%X} {t:%d/%m/%Y} {L} {m}",
    "syslog in japanese": "{t.month:2}月 {t:%d %X} box {word}[{pid}]: {m}",
    "slf4j simple": "[{thread}] {L} {cls} - {m}",
    "postgres through syslog": BSD + " db1 {word}[{pid}]: [{k}-1] {LL}:  {m}",
    "cri": T + ".{us}123Z stdout F {m}",
    "cri with glog": T + ".{us}Z stderr F {L1}0101 00:00:00.000000       1 {cls}:{k}] {m}",
    "docker": '{{"log":"[{L}] {m}\\n","stream":"stdout","time":"' + T + '.{us}789Z"}}',
    "pino": '{{"level":{pino},"time":{epoch}{ms},"pid":{pid},"name":"{word}","msg":{q}}}',
    "zap json": '{{"level":"{l}","ts":{epoch}.{ms},"logger":"{word}","msg":{q}}}',
    "ecs": '{{"@timestamp":"'
    + T
    + '.{ms}Z","log":{{"level":"{l}","logger":"{cls}"}},"message":{q}}}',
    "ecs flat": '{{"@timestamp": "' + T + 'Z", "log.level": "{l}", "message": {q}}}',
    "journald": '{{"__REALTIME_TIMESTAMP":"{epoch}{us}","PRIORITY":"{severity}",'
    '"SYSLOG_IDENTIFIER":"{word}","_COMM":"x","MESSAGE":{q}}}',
    "mongodb": '{{"t":{{"$date":"' + T + '.{ms}+00:00"}},"s":"{L1}","c":"{word}","msg":{q}}}',
    "logfmt": "ts=" + T + ".{ms}Z level={l} component={word} msg={q} took={k}",
    "csv": "id,Timestamp,Severity,Source,Message\n{pid}," + ISO + ",{Lt},{word},{q}",
    "csv in two": "Date;Time;Level;Text\n{t:%d.%m.%Y};{t:%X};{L};{q}",
    "tsv": "time\tlevel\tlogger\tmessage\n" + T + "\t{L}\t{cls}\t{m}",
}


def write(shape, count=60, seed=0):
    """The lines of a log of this shape, and the row that each should give."""
    *heading, shape = shape.split("\n")
    chance = random.Random(seed)
    moment, lines, rows = START, [], []
    for _ in range(count):
        moment += timedelta(microseconds=chance.randrange(9_000_000))
        level = chance.choices(list(SPELLINGS), (8, 2, 1))[0]
        parts = _parts(moment, level, chance)
        lines.append(shape.format(**parts))
        rows.append(_row(shape, parts, level))
    return heading + lines, rows


def _parts(moment, level, chance):
    long, short, pino, severity = SPELLINGS[level]
    message = chance.choice(MESSAGES).format(n=chance.randrange(10**5), k=chance.randrange(99))
    word = chance.choice(WORDS)
    return {
        "t": moment, "ms": f"{moment:%f}"[:3], "us": f"{moment:%f}",
        "millis": moment.microsecond // 1000, "epoch": int(moment.replace(tzinfo=UTC).timestamp()),
        "L": level, "LL": long, "L3": short, "L1": level[0], "l": level.lower(), "Lt": long.title(),
        "pino": pino, "severity": severity, "pri": 24 + severity,
        "cls": chance.choice(CLASSES), "word": word, "Word": word.title(),
        "m": message, "q": json.dumps(message), "thread": chance.choice(THREADS),
        "pid": chance.randrange(9, 30000), "k": chance.randrange(1, 20),
        "WORD": word.upper(), "L4": long[:4], "dmesg": level.lower().removesuffix("or"),
        "maybe": chance.choice(("", "kim@shop ")),
    }  # fmt: skip


def _row(shape, parts, level):
    def uses(*names):
        return next((n for n in names if f"{{{n}}}" in shape or f"{{{n}:" in shape), None)

    unit = 1 if uses("us") else 1000 if uses("ms", "millis") else 10**6
    time = parts["t"].replace(microsecond=parts["t"].microsecond // unit * unit)
    has_level = uses("L", "LL", "L3", "L4", "L1", "l", "Lt", "dmesg", "pino", "severity", "pri")
    return {
        "time": time if uses("t", "epoch") else None,
        "level": level if has_level else "INFO" if " * " in shape else None,
        "component": parts.get(uses("cls", "word", "Word", "WORD")),
        "message": parts["m"],
    }
