"""The reserve set: 24 questions, half on made-up logs and half on the Loghub samples."""

from statistics import mean

from .tools import (
    about_logs,
    about_samples,
    addresses,
    count,
    events,
    grep,
    largest,
    numbers,
    only,
    percent,
    save,
    seconds,
    top,
    values,
)

PRINTING = """
280 INFO Job {id} queued on {printer} by {user}
+30 INFO Job {id} started on {printer}
+90 INFO Job {id} completed, <1-60> pages printed
1 INFO Job {id} queued on plotter-1 by rosalind
+30 INFO Job {id} started on plotter-1
+900 INFO Job {id} completed, 412 pages printed
41 INFO Job {id} queued on {printer} by {user}
+60 INFO Job {id} canceled by its owner
26 INFO Job {id} queued on {printer} by {user}
+5 WARN Job {id} held: monthly quota of <200-500> pages exceeded
58 ERROR Printer {printer} reports media-jam in tray <1-3>
+400 INFO Printer {printer} resumed
37 WARN Printer {printer} reports media-empty in tray <1-3>
70 WARN Printer {printer} reports toner-low, <2-15> percent left
310 DEBUG Polled {printer} over SNMP in <4-300> ms
22 ERROR SNMP poll of {printer} got no reply
16 ERROR Scan to folder failed on {printer}: share is read-only
90 INFO Scan to email sent from {printer}, <1-30> sheets
110 DEBUG Purged <1-20> old spool files
65 INFO Printer {printer} entered sleep mode
"""
STORE = """
330 INFO net: Accepted client {ip}
+200 INFO net: Client {ip} closed the connection
47 INFO net: Accepted client {ip}
33 WARN net: Rejected client {ip}: protected mode is on
95 INFO rdb: Background saving started by pid {id}
+20 INFO rdb: Background saving finished, wrote <100-900> MB
18 INFO rdb: Background saving started by pid {id}
+20 ERROR rdb: Background saving failed: fork could not allocate memory
170 WARN slowlog: Command {command} took <11-950> ms
150 INFO memory: Evicted <10-4000> keys under the allkeys-lru policy
210 DEBUG memory: Expired <1-300> keys
42 INFO aof: Rewrite started
+30 INFO aof: Rewrite finished
36 WARN aof: Asynchronous fsync is taking too long
120 DEBUG repl: Replica {replica} acknowledged offset {id}
27 WARN repl: Replica {replica} lags by <5-60> s
1 ERROR sentinel: Failover started for master sessions
+300 INFO sentinel: Failover completed, new master is kv-oslo
"""
STREAMS = """
240 info session s{id} playback started, title={title} viewer={viewer}
+900 info session s{id} playback stopped, watched <1-5> min
52 info session s{id} playback started, title={title} viewer={viewer}
130 warning session s{id} buffer underrun, stalled for <200-9000> ms
160 info session s{id} bitrate raised to <3000-8000> kbps
115 info session s{id} bitrate lowered to <400-2900> kbps
44 warning playback refused for viewer={viewer}: title is not licensed in this region
23 warning playback refused for viewer={viewer}: subscription has lapsed
105 info transcode t{id} started for title={title}
+400 info transcode t{id} done at <20-240> fps
19 info transcode t{id} started for title={title}
+100 error transcode t{id} aborted: encoder returned status <1-9>
280 debug segment {id}.ts served from edge cache
98 debug segment {id}.ts fetched from origin in <20-700> ms
15 error subtitle track {id} could not be parsed
60 info thumbnail sprite generated for title={title}
25 info library scan found <0-9> new files
"""


def write(folder):
    printers = ["lobby-mfp", "finance-laser", "lab-color", "annex-mono"]
    users = ["bertil", "chiara", "yusuf", "meiling", "tobias", "amara"]
    rows = events(PRINTING, 21, 10, printer=printers, user=users)
    save(folder / "reserve/a.log", (f"{time:%F %T} {text}" for time, text in rows))

    pools = {
        "command": ["HGETALL", "SMEMBERS", "ZRANGE", "SCAN"],
        "replica": ["kv-oslo", "kv-riga"],
    }
    rows = events(STORE, 22, 7, ip=addresses("10.8.3", 120), **pools)
    save(folder / "reserve/b.log", (f"{time:%FT%T}Z {text}" for time, text in rows))

    titles = ["glacier-diaries", "night-market", "paper-kites", "salt-road", "the-long-tide"]
    rows = events(STREAMS, 23, 6, title=titles, viewer=[f"v{n}" for n in range(400, 560)])
    save(folder / "reserve/c.log", (f"{t:%Y/%m/%d %T} [{x.replace(' ', '] ', 1)}" for t, x in rows))


def questions(folder):
    def a(log):
        job = only(values([largest(log, r"(\d+) pages printed")], r"(Job \d+)"))
        yield from (
            (
                "extract",
                "How many pages were printed in all?",
                sum(numbers(log, r"(\d+) pages printed")),
            ),
            ("meaning", "How many times did paper get stuck?", count(log, "media-jam")),
            (
                "follow",
                "Take the job that printed the most pages. Who submitted it?",
                only(values(log, job + r" queued.* by (\w+)")),
            ),
            (
                "share",
                "What percent of the queued jobs were canceled?",
                100 * count(log, "canceled") / count(log, "queued"),
                0.5,
            ),
        )

    def b(log):
        yield from (
            (
                "extract",
                "Which command appears most often in the slow log?",
                top(values(log, r"Command (\w+)")),
            ),
            (
                "extract",
                "Typically, how big is a finished background save? Give the mean in MB.",
                mean(numbers(log, r"wrote (\d+)")),
                4,
            ),
            (
                "sequence",
                "How long did the failover take, in seconds?",
                seconds(*grep(log, "Failover")),
                1.5,
            ),
            (
                "compare",
                "How many more clients were accepted than rejected? "
                "Count connections, not addresses.",
                count(log, "Accepted") - count(log, "Rejected"),
            ),
        )

    def c(log):
        yield from (
            (
                "extract",
                "What was the worst stall, in ms?",
                max(numbers(log, r"stalled for (\d+)")),
            ),
            ("meaning", "How many times was someone geo-blocked?", count(log, "in this region")),
            (
                "meaning",
                "Which show did people start watching most often?",
                top(values(log, r"playback started, title=(\S+)")),
            ),
            (
                "share",
                "Of the bitrate changes, what percentage went downwards?",
                100 * count(log, "lowered") / count(log, "bitrate"),
                0.5,
            ),
        )

    return about_logs(folder, "reserve", a, b, c)


def samples(loghub):
    def hadoop(log):
        yield (
            "compare",
            "How many more address changes were detected than failed lease renewals?",
            count(log, "Address change") - count(log, "Failed to renew"),
        )

    def hdfs(log):
        sizes = numbers(log, r"Received block.*size (\d+)")
        yield (
            "share",
            "What percentage of the received blocks are exactly 67108864 bytes?",
            100 * sizes.count(67108864) / len(sizes),
            0.5,
        )

    def openssh(log):
        yield (
            "sequence",
            "How many seconds did fztu's session stay open?",
            seconds(*grep(log, "session (opened|closed)")),
            1.5,
        )
        yield (
            "explain",
            "Why are some connections flagged as possible break-ins?",
            only(values(grep(log, "BREAK-IN"), "(reverse) mapping")),
        )

    def apache(log):
        yield (
            "extract",
            "How many distinct client addresses appear?",
            len(set(values(log, r"\[client (\S+)]"))),
        )

    def proxifier(log):
        yield (
            "extract",
            "Which program has the most lines that report an error?",
            top(values(grep(log, " error : "), r"\] (\S+)")),
        )

    def linux(log):
        yield (
            "meaning",
            "How many times did the printing service come up?",
            count(log, "cupsd startup"),
        )
        yield (
            "compare",
            "ftpd wrote how many more lines than logrotate?",
            count(log, r"combo ftpd\[") - count(log, "combo logrotate:"),
        )

    def bgl(log):
        yield (
            "meaning",
            "How often could a program not be loaded for lack of access rights?",
            count(log, "Error loading.*Permission denied"),
        )
        yield (
            "extract",
            "What is the largest number of core files that ciod generated for a program at once?",
            max(numbers(log, r"generated (\d+) core")),
        )

    def android(log):
        yield (
            "share",
            "What share of the lines, in percent, carry the tag PowerManagerService?",
            percent(log, " PowerManagerService:"),
            0.5,
        )
        yield (
            "extract",
            "Which caller is most often told that it does not hold REAL_GET_TASKS?",
            int(top(values(log, r"caller (\d+) does not hold"))),
        )

    return about_samples(loghub, hadoop, hdfs, openssh, apache, proxifier, linux, bgl, android)
