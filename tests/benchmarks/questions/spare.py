"""The spare set: 24 questions. Reading this file or spare.jsonl spends it."""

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

CEPH = """
560 mgr.a | DBG | pgmap v{id}: 1024 pgs: 1024 active+clean; 41 TiB data, 123 TiB used; <1-900> MiB/s rd, <1-400> MiB/s wr, <100-9000> op/s
215 osd.{osd} | DBG | {pool}.{id:x} scrub starts
+20 osd.{osd} | DBG | {pool}.{id:x} scrub ok
68 osd.{osd} | DBG | {pool}.{id:x} deep-scrub starts
+200 osd.{osd} | DBG | {pool}.{id:x} deep-scrub ok
13 osd.{osd} | DBG | {pool}.{id:x} deep-scrub starts
+200 osd.{osd} | ERR | {pool}.{id:x} shard {osd} soid rbd_data.{id:x}6b8b4567:head : candidate had a read error
+2 osd.{osd} | ERR | {pool}.{id:x} deep-scrub <1-4> errors
165 osd.{osd} | WRN | slow request <30-128>.<100-999> seconds old: osd_op(client.{id}.0:<1000-9999> {pool}.{id:x} [write 0~4096]) currently {stage}
120 mon.a | INF | from='client.{admin}' entity='client.{admin}' cmd=[prefix={command}, format=json]: dispatch
84 mon.a | DBG | osdmap e{id}: 48 total, <46-48> up, 48 in
47 mon.a | WRN | Health check update: <2-90> slow ops, oldest one blocked for <31-128> sec (SLOW_OPS)
40 osd.{osd} | INF | {pool}.{id:x} starting backfill to osd.<24-47> from (0'0,0'0] MAX to 8812'{id}
29 mon.a | WRN | mon.{monitor} clock skew 0.<100-900>s > max 0.05s
24 mds.fs1 | WRN | client.{id} isn't responding to mclientcaps(revoke), ino 0x1000{id:x} pending pAsLsXsFscr
17 mds.fs1 | WRN | evicting unresponsive client {node} ({id}), after <300-304>.<100-999> seconds
21 mgr.a | INF | balancer: executing plan auto_{id}, prepared <1-10>/10 changes
11 mon.a | INF | Health check cleared: PG_DEGRADED (was: Degraded data redundancy: <1-9> pgs degraded)
8 mon.a | WRN | Health check update: osd.33 is near full at <85-89>% (OSD_NEARFULL)
5 mon.c | INF | mon.c calling monitor election
+5 mon.a | INF | mon.a is new leader, mons a,b,c in quorum (ranks 0,1,2)
3 mon.a | DBG | mgrmap e<100-140>: a(active, since 9d), standbys: b
1 mon.a | INF | osd.41 failed (root=default,host=stor-6) (2 reporters from different host after 23.01 >= grace 20.00)
+800 mon.a | INF | osd.41 [v2:10.70.0.16:6816/2204] boot
"""  # noqa: E501
PHONE = """
420 Motion_StepSensor | onSensorChanged delta=<1-38> accuracy=3 batch={id}
260 Motion_Recorder | flushToDb() table=step_minute rows=<1-12> cost=<2-90>ms
170 Ui_WidgetProvider | refresh widgetId=<3-5> visible=true
125 Sys_ScreenReceiver | onReceive action: android.intent.action.SCREEN_ON
+90 Sys_ScreenReceiver | onReceive action: android.intent.action.SCREEN_OFF
145 Hr_Monitor | measure done bpm=<54-128> confidence=<60-99> src=band
4 Hr_Monitor | measure done bpm=<140-187> confidence=<60-99> src=band
32 Hr_Monitor | measure abort, wearState=OFF_WRIST
108 Cloud_SyncTask | startSync id={id} type={kind} trigger={trigger}
+8 Cloud_SyncTask | endSync id={id} result=SUCCESS upBytes=<400-60000>
27 Cloud_SyncTask | startSync id={id} type={kind} trigger={trigger}
+30 Cloud_SyncTask | endSync id={id} result=FAIL errCode=-1001 SocketTimeoutException
39 Ble_Gatt | onConnectionStateChange dev=C4:7C:8D:**:**:1F status=8 newState=DISCONNECTED
+40 Ble_Gatt | onConnectionStateChange dev=C4:7C:8D:**:**:1F status=0 newState=CONNECTED
+2 Ble_Gatt | onMtuChanged mtu=247
76 Ble_Gatt | readRemoteRssi rssi=-<48-96>
58 Data_Aggregator | calcCalories() kcal=<1-40>.<0-9> met=<1-7>.<0-9>
45 Sys_JobService | onStartJob jobId=<100-112> idle=false charging=false
19 Notify_Manager | post id=sedentary_remind, still for <60-95> min
15 Loc_Tracker | requestLocationUpdates SecurityException: ACCESS_FINE_LOCATION not granted
12 Account_Token | refreshToken ok expiresIn=3600
7 Sys_Memory | onTrimMemory level=<5-80>
5 Ota_Updater | precheck fw=2.8.14 abort: band battery <9-24>% below 30%
+1 Ota_Updater | firmware upgrade state=FAILED
2 Sleep_Analyzer | no raw data in window, skip
1 Notify_Manager | post id=goal_reached target=8000
"""
MYSQL = """
430 {id} [Note] | Aborted connection {id} to db: '{schema}' user: '{user}' host: '{ip}' (Got an error reading communication packets)
105 {id} [Note] | Aborted connection {id} to db: '{schema}' user: '{user}' host: '{ip}' (Got timeout reading communication packets)
310 0 [Note] | InnoDB: page_cleaner: 1000ms intended loop took <4000-15000>ms. The settings might not be optimal. (flushed=<100-4000> and evicted=0, during the time.)
220 {id} [Warning] | IP address '{ip}' could not be resolved: Name or service not known
145 {id} [Note] | Access denied for user '{stranger}'@'{ip}' (using password: YES)
190 7 [Note] | Multi-threaded slave statistics for channel '': seconds elapsed = <120-125>; events assigned = <10000-900000>; worker queues filled over overrun level = 0
88 {id} [Warning] | Unsafe statement written to the binary log using statement format since BINLOG_FORMAT = STATEMENT. Statement: DELETE FROM {table} LIMIT <100-5000>
42 {id} [Note] | InnoDB: Transactions deadlock detected, dumping detailed information.
+1 {id} [Note] | InnoDB: *** WE ROLL BACK TRANSACTION (<1-2>)
63 {id} [Note] | Event Scheduler: [{schema}].[purge_{table}] started in thread {id}.
+40 {id} [Note] | Event Scheduler: [{schema}].[purge_{table}] executed successfully in thread {id}.
51 {id} [Note] | Start binlog_dump to master_thread_id({id}) slave_server(<2-4>), pos(mysql-bin.000<400-460>, 4)
34 {id} [Note] | Got packets out of order
28 {id} [Warning] | Too many connections
22 {id} [ERROR] | mysqld: Table './{schema}/geo_cache' is marked as crashed and should be repaired
17 {id} [ERROR] | mysqld: Sort aborted: Query execution was interrupted
14 0 [Warning] | InnoDB: Difficult to find free blocks in the buffer pool (<21-300> search iterations)!
10 6 [ERROR] | Error reading packet from server for channel '': Lost connection to MySQL server during query (server_errno=2013)
+1 6 [Note] | Slave I/O thread: Failed reading log event, reconnecting to retry, log 'mysql-bin.000<400-460>' at position {id}
6 0 [Note] | InnoDB: Dumping buffer pool(s) to /var/lib/mysql/ib_buffer_pool
3 {id} [Warning] | Hostname 'etl-old.internal' does not resolve to '{ip}'.
1 0 [Note] | InnoDB: Requested to resize buffer pool. (new size: 25769803776 bytes)
+90 0 [Note] | InnoDB: Completed resizing buffer pool.
"""  # noqa: E501


def write(folder):
    folder /= "spare"
    rows = events(
        CEPH,
        51,
        10,
        osd=[17, 4, 22, 9, 13, 2, 20, 7, 11, 15],
        pool=[3, 7, 12],
        stage=["waiting for sub ops", "queued for pg", "started"],
        admin=["admin", "cinder", "exporter"],
        command=["df", "status", "osd tree"],
        monitor=["c", "b"],
        node=["render-3", "render-8", "login-1"],
    )
    save_log(folder / "ceph.log", "{t:%FT%T.%f}+0000 {0} : cluster [{1}] {2}", rows)

    rows = events(
        PHONE,
        52,
        14,
        kind=["steps", "heart", "sleep", "workout"],
        trigger=["alarm", "foreground", "wifi", "manual"],
    )
    save_log(folder / "phone.log", "{t:%m-%d %T}.{ms}|{0}|18244|{1}", rows)

    rows = events(
        MYSQL,
        53,
        15,
        ip=addresses("10.90.2", 44),
        schema=["tickets", "crm", "wiki"],
        user=["web_rw", "cron", "bi_reader", "support"],
        stranger=[
            "nagios",
            "root",
            "deploy",
            "wp",
            "dba",
            "grafana",
            "jdoe",
            "staging",
            "replica",
            "app",
            "zabbix",
        ],
        table=["sessions", "audit_log", "tokens"],
    )
    save_log(folder / "mysql.log", "{t:%FT%T.%f}Z {0} {1}", rows)


def questions(folder):
    def ceph(log):
        yield (
            "extract",
            "Which OSD reports the most slow requests?",
            int(top(values(log, r"osd\.(\d+) : .*slow request"))),
        )
        yield "share", "What percentage of the lines are WRN?", percent(log, r"\[WRN]"), 0.5
        yield (
            "sequence",
            "How many seconds after osd.41 failed did it boot again?",
            seconds(*grep(log, r"osd\.41 (failed|.* boot)")),
            1.5,
        )
        yield (
            "meaning",
            "Which OSD is running out of space?",
            int(only(values(log, r"osd\.(\d+) is near full"))),
        )
        yield (
            "compare",
            "How many more slow requests were there than clock skew warnings?",
            count(log, "slow request") - count(log, "clock skew"),
        )

    def phone(log):
        sync = only(values([largest(log, r"upBytes=(\d+)")], r"(id=\d+)"))
        yield (
            "extract",
            "What is the highest bpm that was measured?",
            max(numbers(log, r"bpm=(\d+)")),
        )
        yield (
            "extract",
            "How many bytes did the syncs upload in total?",
            *roughly(sum(numbers(log, r"upBytes=(\d+)"))),
        )
        yield (
            "share",
            "What percent of the syncs failed?",
            percent(grep(log, "endSync"), "result=FAIL"),
            0.5,
        )
        yield "meaning", "How many times did the Bluetooth link drop?", count(log, "DISCONNECTED")
        yield (
            "explain",
            "Why does the firmware upgrade fail?",
            only(values(log, r"abort: band (battery)")),
        )
        yield (
            "follow",
            "Take the sync that uploaded the most bytes. When did it start?",
            clock(only(grep(log, f"startSync {sync}"))),
        )

    def mysql(log):
        yield (
            "extract",
            "What is the average time in ms that the page_cleaner loop took?",
            *roughly(mean(numbers(log, r"loop took (\d+)"))),
        )
        yield (
            "extract",
            "How many different users were denied access?",
            len(set(values(log, r"denied for user '(\w+)'"))),
        )
        yield (
            "share",
            "What percentage of the aborted connections were due to a timeout?",
            percent(grep(log, "Aborted connection"), "timeout"),
            0.5,
        )
        yield (
            "meaning",
            "Which table is corrupt?",
            only(values(log, r"/(\w+)' is marked as crashed")),
        )
        yield (
            "compare",
            "How many more connections were aborted for crm than for wiki?",
            count(log, "db: 'crm'") - count(log, "db: 'wiki'"),
        )

    return about_logs(folder, "spare", ceph, phone, mysql)


def samples(loghub):
    def hadoop(log):
        yield (
            "share",
            "What percentage of the INFO lines are task progress reports?",
            percent(grep(log, r"\d INFO "), "Progress of TaskAttempt"),
            0.5,
        )

    def hdfs(log):
        yield (
            "compare",
            "How many more times did a PacketResponder terminate than a block was allocated?",
            count(log, "terminating") - count(log, "allocateBlock"),
        )

    def openssh(log):
        yield (
            "extract",
            "Which address made the most attempts with an invalid user name?",
            top(values(log, r"Invalid user.* from (\S+)")),
        )
        yield (
            "meaning",
            "How many times did a client connect but never identify itself?",
            count(log, "Did not receive identification"),
        )

    def proxifier(log):
        yield (
            "extract",
            "What is the most bytes that a single connection sent?",
            max(numbers(log, r"close, (\d+) bytes")),
        )

    def linux(log):
        yield (
            "extract",
            "How many different remote hosts are behind the authentication failures?",
            len(set(values(log, r"failure;.*rhost=(\S+)"))),
            1,
        )

    def bgl(log):
        yield (
            "meaning",
            "How many times did a program fail to load because its binary was in the wrong format?",
            count(log, "Exec format error"),
        )

    def android(log):
        yield (
            "sequence",
            "How many seconds pass between the first and the last setLightsOn call?",
            seconds(grep(log, "setLightsOn")[0], grep(log, "setLightsOn")[-1]),
            1.5,
        )

    return about_samples(loghub, hadoop, hdfs, openssh, proxifier, linux, bgl, android)
