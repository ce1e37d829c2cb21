"""The unseen set: 24 questions. Reading this file or unseen.jsonl spends it."""

from statistics import mean

from .tools import (
    about_logs,
    about_samples,
    addresses,
    clock,
    count,
    events,
    grep,
    largest,
    numbers,
    only,
    percent,
    roughly,
    save_log,
    seconds,
    top,
    values,
)

SPARK = """
235 INFO scheduler.TaskSetManager: Starting task {task}.0 in stage {stage}.0 (TID {id}, {host}, partition {task}, PROCESS_LOCAL, <2000-2400> bytes)
+9 INFO scheduler.TaskSetManager: Finished task {task}.0 in stage {stage}.0 (TID {id}) in <300-8900> ms on {host}
21 INFO scheduler.TaskSetManager: Starting task {task}.0 in stage {stage}.0 (TID {id}, {host}, partition {task}, NODE_LOCAL, <2000-2400> bytes)
+9 WARN scheduler.TaskSetManager: Lost task {task}.0 in stage {stage}.0 (TID {id}, {host}): FetchFailed(shuffleId=<0-9>, mapId=<0-199>, reduceId={task})
1 INFO scheduler.TaskSetManager: Starting task 71.0 in stage 6.0 (TID {id}, wk-dn19, partition 71, RACK_LOCAL, 2219 bytes)
+140 INFO scheduler.TaskSetManager: Finished task 71.0 in stage 6.0 (TID {id}) in 96412 ms on wk-dn19
190 INFO storage.MemoryStore: Block broadcast_<0-90>_piece0 stored as bytes in memory (estimated size <2-400>.<0-9> KB, free <300-900>.<0-9> MB)
310 INFO storage.BlockManager: Found block rdd_{stage}_{task} locally
72 INFO storage.BlockManager: Found block rdd_{stage}_{task} remotely
115 INFO spark.CacheManager: Partition rdd_{stage}_{task} not found, computing it
+1 INFO rdd.HadoopRDD: Input split: hdfs://nn1:8020/warehouse/clicks/part-{id}:0+<100000-9000000>
98 INFO broadcast.TorrentBroadcast: Started reading broadcast variable {task}
+1 INFO broadcast.TorrentBroadcast: Reading broadcast variable {task} took <5-140> ms
87 INFO storage.ShuffleBlockFetcherIterator: Getting <1-200> non-empty blocks out of 200 blocks
+1 INFO storage.ShuffleBlockFetcherIterator: Started <1-9> remote fetches in <1-40> ms
54 INFO collection.ExternalSorter: Thread <40-90> spilling in-memory map of <60-700>.<0-9> MB to disk (<2-9> times so far)
66 INFO storage.BlockManagerInfo: Removed broadcast_<0-90>_piece0 on {host}:{id} in memory
31 WARN storage.MemoryStore: Not enough space to cache rdd_{stage}_{task} in memory! (computed <90-400>.<0-9> MB so far)
43 INFO spark.ContextCleaner: Cleaned accumulator <1-900>
25 INFO output.FileOutputCommitter: Saved output of task 'attempt_202502030712_0006_m_0{id}_0' to hdfs://nn1:8020/out/_temporary/0
12 INFO spark.MapOutputTrackerMasterEndpoint: Asked to send map output locations for shuffle <0-9> to {host}:{id}
7 WARN netty.NettyRpcEndpointRef: Error sending message [message = Heartbeat(<1-12>)] in 1 attempts
4 INFO yarn.YarnAllocator: Will request 1 executor containers, each with 4 cores and 9011 MB memory
2 INFO spark.SecurityManager: Changing view acls to: yarn,etl
1 WARN yarn.YarnAllocator: Container marked as failed: container_1738_0041_01_000009 (executor 8) on host: wk-dn04. Exit status: -100. Diagnostics: node was decommissioned
+2 ERROR cluster.YarnScheduler: Lost executor 8 on wk-dn04
+1 INFO storage.BlockManagerMaster: Removed 8 successfully in removeExecutor
"""  # noqa: E501
SERVICING = """
330 Info | CBS | Session: 31159842_{id}<1000-9999> initialized by client {client}.
+1 Info | CBS | Read out cached package applicability for package: Package_for_{package}~31bf3856ad364e35~amd64~~10.0.1.<0-9>, ApplicableState: 112, CurrentState:{state}
210 Info | CBS | Warning: Unrecognized packageExtended attribute.
+1 Info | CBS | Expecting attribute name [HRESULT = 0x800f080d - CBS_E_MANIFEST_INVALID_ITEM]
125 Info | CBS | Appl: Evaluating package applicability for package Package_for_{package}, applicable state: Installed
140 Info | CSI | 000{id:x} [SR] Verifying <20-100> components
+4 Info | CSI | 000{id:x} [SR] Verify complete
26 Info | CSI | 000{id:x} [SR] Repairing corrupted file \\??\\C:\\Windows\\System32\\{file} from store
9 Info | CSI | 000{id:x} [SR] Cannot repair member file {file}, hash mismatch
94 Info | CSI | 000{id:x} Performing <1-240> operations; <1-9> are not lock/unlock and follow:
61 Info | CBS | Failed to internally open package. [HRESULT = 0x800f0805 - CBS_E_INVALID_PACKAGE]
48 Info | CBS | SQM: Failed to start upload with file pattern: C:\\Windows\\servicing\\sqm\\*_std.sqm, flags: 0x2 [HRESULT = 0x80004005 - E_FAIL]
57 Info | CBS | Exec: Staging Package: Package_for_{package}, Update: {id}_neutral_GDR
38 Info | DPX | Extraction of file: update.mum, bytes=<4000-900000>
22 Info | CBS | Reboot mark set, RebootRequired: yes
35 Info | CBS | Reboot mark refs: 0
18 Info | CBS | Loaded Servicing Stack v10.0.17763.<1000-5000> with Core: C:\\Windows\\winsxs\\cbscore.dll
14 Info | CBS | Idle processing thread terminated normally
11 Warning | CBS | Failed to unload offline registry: SOFTWARE, the client may still need it open.
6 Error | CBS | Exec: Failed to commit package KB5041913 [HRESULT = 0x80070070 - ERROR_DISK_FULL]
+3 Info | CBS | Exec: Initiating rollback of package KB5041913
4 Info | CBS | Archived backup log: C:\\Windows\\Logs\\CBS\\CbsPersist_{id}.cab
1 Info | CBS | Scavenge: Begin CSI Store
+500 Info | CBS | Scavenge: Completed, disposition: 0X1
"""  # noqa: E501
EXIM = """
265 1tf{id:X}-00Kq-7c <= {sender}@ardenlaw.example H=({desk}) [10.5.0.<10-90>] P=esmtpsa A=plain:{sender} S=<1200-480000>
+6 1tf{id:X}-00Kq-7c => {person}@{domain} R=dnslookup T=remote_smtp H=mx.{domain} C="250 2.0.0 OK" DT=<0-9>s
+1 1tf{id:X}-00Kq-7c Completed
36 1tf{id:X}-00Lb-2e <= {sender}@ardenlaw.example H=({desk}) [10.5.0.<10-90>] P=esmtpsa A=plain:{sender} S=<1200-480000>
+30 1tf{id:X}-00Lb-2e == {person}@{domain} R=dnslookup T=remote_smtp defer (110): Connection timed out
19 1tf{id:X}-00Mx-9a <= {sender}@ardenlaw.example H=({desk}) [10.5.0.<10-90>] P=esmtpsa A=plain:{sender} S=<1200-480000>
+6 1tf{id:X}-00Mx-9a ** {person}@{domain} R=dnslookup T=remote_smtp: SMTP error from remote mail server after RCPT TO: 552 5.2.2 Over quota
+1 1tf{id:X}-00Mx-9a Completed
240 SMTP connection from [{ip}] (TCP/IP connection count = <1-19>)
+20 SMTP connection from [{ip}] closed by QUIT
130 H=(mail.{domain}) [{ip}] F=<promo{id}@{domain}> rejected RCPT <{sender}@ardenlaw.example>: listed at dnsbl.example
52 H=(localhost) [{ip}] F=<info@{domain}> rejected RCPT <user{id}@ardenlaw.example>: Unrouteable address
91 login authenticator failed for (User) [{ip}]: 535 Incorrect authentication data (set_id={guess})
78 no host name found for IP address {ip}
44 Start queue run: pid={id}
+9 End queue run: pid={id}
33 TLS error on connection from [{ip}] (SSL_accept): error:0A000102:SSL routines::unsupported protocol
27 unexpected disconnection while reading SMTP command from [{ip}] D=<1-40>s
23 1te{id:X}-00Aa-1d Message is frozen
16 SMTP protocol synchronization error (input sent without waiting for greeting): rejected connection from H=[{ip}]
13 1te{id:X}-00Bf-4k Spool file is locked (another process is handling this message)
8 SMTP command timeout on connection from [{ip}]
5 1te{id:X}-00Cc-8p malware acl condition: clamd: unable to connect to UNIX socket (/run/clamav/clamd.ctl)
2 pid 812: SIGHUP received: re-exec daemon
"""  # noqa: E501


def write(folder):
    folder /= "unseen"
    rows = events(
        SPARK,
        41,
        1.5,
        task=range(200),
        stage=[4, 6, 2, 9, 11],
        host=["wk-dn12", "wk-dn07", "wk-dn02", "wk-dn15", "wk-dn09"],
    )
    save_log(folder / "spark.log", "{t:%y/%m/%d %T} {0}", rows)

    rows = events(
        SERVICING,
        42,
        7,
        client=["WindowsUpdateAgent", "DISM", "SPP", "LanguagePackSetup"],
        state=[112, 0, 80],
        package=[f"KB50{n}" for n in range(31207, 39900, 211)],
        file=["wmploc.dll", "opencl.dll", "tcpmon.ini", "msxml6r.dll"],
    )
    save_log(folder / "servicing.log", "{t:%F %T}, {0:21} {1:6} {2}", rows)

    rows = events(
        EXIM,
        43,
        14,
        ip=addresses("198.51.100", 75),
        sender=["r.haddad", "reception", "c.nwosu", "m.lindqvist", "billing"],
        desk=["DESKTOP-7KQ2", "laptop-14", "scanner"],
        person=["office", "j.price", "claims", "e.sato", "legal"],
        domain=["harbourins.example", "courts.example", "veldt.example", "postbox.example"],
        guess=["postmaster", "test", "scan", "info", "backup"],
    )
    save_log(folder / "exim.log", "{t:%F %T} {0}", rows)


def questions(folder):
    def spark(log):
        task = only(values([largest(log, r"Finished task.* in (\d+) ms")], r"(TID \d+)"))
        yield (
            "extract",
            "How many ms does reading a broadcast variable take on average?",
            *roughly(mean(numbers(log, r"variable \d+ took (\d+)"))),
        )
        yield (
            "share",
            "What percentage of the started tasks were lost?",
            100 * count(log, "Lost task") / count(log, "Starting task"),
            0.5,
        )
        yield (
            "compare",
            "How many more blocks were found locally than remotely?",
            count(log, " locally") - count(log, " remotely"),
        )
        yield (
            "follow",
            "Take the task that took longest to finish. At what time was it started?",
            clock(only(grep(log, f"Starting.*{task}"))),
        )
        yield (
            "explain",
            "Why was executor 8 lost?",
            only(values(log, r"executor 8\).* was (decommissioned)")),
        )
        yield (
            "meaning",
            "How many times could an RDD not be cached for lack of room?",
            count(log, "Not enough space"),
        )

    def servicing(log):
        yield (
            "extract",
            "Which client initialized the most sessions?",
            top(values(log, r"by client (\w+)")),
        )
        yield "share", "What percent of the lines come from CSI?", percent(log, " CSI    "), 0.5
        yield (
            "sequence",
            "How many seconds did the scavenge take?",
            seconds(*grep(log, "Scavenge")),
            1.5,
        )
        yield (
            "meaning",
            "Which update could not be installed?",
            only(values(log, r"Failed to commit package (\w+)")),
        )
        yield (
            "meaning",
            "How many times could a damaged file not be fixed?",
            count(log, "Cannot repair"),
        )

    def exim(log):
        yield "extract", "What is the size of the largest message?", max(numbers(log, r" S=(\d+)"))
        yield (
            "extract",
            "How many different IP addresses had no host name?",
            len(set(values(log, r"for IP address (\S+)"))),
        )
        yield (
            "meaning",
            "How many mails bounced because the recipient's mailbox was full?",
            count(log, "Over quota"),
        )
        yield (
            "compare",
            "How many more rejected RCPTs were there than TLS errors?",
            count(log, "rejected RCPT") - count(log, "TLS error"),
        )
        yield (
            "extract",
            "Which set_id was tried most often in the failed logins?",
            top(values(log, r"set_id=(\w+)")),
        )

    return about_logs(folder, "unseen", spark, servicing, exim)


def samples(loghub):
    def hadoop(log):
        yield (
            "extract",
            "How many different task attempts reported progress?",
            len(set(values(log, r"Progress of TaskAttempt (\S+)"))),
        )

    def hdfs(log):
        yield (
            "share",
            "What percentage of the DataXceiver lines are warnings?",
            percent(grep(log, "DataXceiver:"), " WARN "),
            0.5,
        )

    def openssh(log):
        failed = grep(log, "Failed password")
        yield (
            "compare",
            "How many more failed passwords came from 183.62.140.253 than from 187.141.143.180?",
            count(failed, "183.62.140.253") - count(failed, "187.141.143.180"),
        )

    def apache(log):
        yield (
            "sequence",
            "How many seconds after the log starts is a directory index first forbidden?",
            seconds(log[0], grep(log, "forbidden")[0]),
            1.5,
        )

    def proxifier(log):
        yield (
            "share",
            "What percentage of the errors come from Dropbox.exe?",
            percent(grep(log, " error : "), r"\] Dropbox\.exe"),
            0.5,
        )

    def linux(log):
        yield (
            "meaning",
            "Which address kept failing to log in through Kerberos?",
            only(values(log, r"klogind.*failed from (\S+)")),
        )

    def bgl(log):
        yield (
            "extract",
            "What is the highest number of floating point alignment exceptions in one line?",
            max(numbers(log, r"(\d+) floating point alignment")),
        )

    def android(log):
        yield (
            "extract",
            "Which tag is a lock acquired with most often?",
            top(values(log, r'acquire lock=.*tag="([^"]*)"')),
        )

    return about_samples(loghub, hadoop, hdfs, openssh, apache, proxifier, linux, bgl, android)
