"""The practice set: 48 questions to tune on, about made-up logs and the Loghub samples."""

from statistics import mean

from .tools import (
    about_logs,
    about_samples,
    addresses,
    burst,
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

ZOOKEEPER = """
230 INFO | NIOServerCxnFactory@197 | Accepted socket connection from /{ip}:{id}
+1 INFO | ZooKeeperServer@868 | Client attempting to establish new session at /{ip}:{id}
+1 INFO | ZooKeeperServer@617 | Established session 0x194ca7e{id:x} with negotiated timeout {timeout} for client /{ip}:{id}
+400 INFO | NIOServerCnxn@1007 | Closed socket connection for client /{ip}:{id} which had sessionid 0x194ca7e{id:x}
62 INFO | ZooKeeperServer@347 | Expiring session 0x194ca7e{id:x}, timeout of {timeout}ms exceeded
+1 INFO | PrepRequestProcessor@494 | Processed session termination for sessionid: 0x194ca7e{id:x}
96 WARN | NIOServerCnxn@357 | caught end of stream exception
44 WARN | NIOServerCnxnFactory@193 | Too many connections from /{ip} - max is 60
150 INFO | NIOServerCnxn@827 | Processing {word} command from /127.0.0.1:{id}
120 INFO | PrepRequestProcessor@645 | Got user-level KeeperException when processing sessionid:0x194ca7e{id:x} type:create cxid:0x<10-99> zxid:0x7000{id:x} Error Path:{znode} Error:KeeperErrorCode = NodeExists
37 INFO | PrepRequestProcessor@645 | Got user-level KeeperException when processing sessionid:0x194ca7e{id:x} type:delete cxid:0x<10-99> zxid:0x7000{id:x} Error Path:{znode} Error:KeeperErrorCode = NoNode
58 WARN | FileTxnLog@334 | fsync-ing the write ahead log in SyncThread:2 took <1001-2900>ms which will adversely effect operation latency
5 WARN | FileTxnLog@334 | fsync-ing the write ahead log in SyncThread:2 took <4000-19000>ms which will adversely effect operation latency
21 INFO | FileTxnSnapLog@240 | Snapshotting: 0x7000{id:x} to /var/lib/zookeeper/version-2/snapshot.7000{id:x}
+2 INFO | FileTxnLog@199 | Creating new log file: log.7000{id:x}
74 INFO | QuorumCnxManager$Listener@511 | Received connection request /10.30.1.1<1-3>:{id}
+1 WARN | QuorumCnxManager$RecvWorker@780 | Connection broken for id <1-3>, my id = 2, error =
+1 WARN | QuorumCnxManager$SendWorker@706 | Send worker leaving thread
8 INFO | DatadirCleanupManager$PurgeTask@138 | Purge task started.
+3 INFO | DatadirCleanupManager$PurgeTask@144 | Purge task completed.
13 INFO | ZooKeeperServer@841 | Refusing session request for client /{ip}:{id} as it has seen zxid 0x8000{id:x} our last zxid is 0x700000c41 client must try another server
6 ERROR | NIOServerCnxn@178 | Unexpected Exception: java.nio.channels.CancelledKeyException
3 WARN | ZooKeeperServer@822 | Connection request from old client /{ip}:{id}; will be dropped if server is in r-o mode
1 WARN | Follower@89 | Exception when following the leader: java.net.SocketTimeoutException: Read timed out
+2 INFO | QuorumPeer@714 | LOOKING
+1 INFO | FastLeaderElection@815 | New election. My id =  2, proposed zxid=0x700000c41
+40 WARN | QuorumCnxManager@382 | Cannot open channel to 3 at election address /10.30.1.13:3888
+90 INFO | QuorumPeer@784 | FOLLOWING
+1 INFO | Learner@323 | Getting a diff from the leader 0x700000c58
"""  # noqa: E501
SLURM = """
250 _slurm_rpc_submit_batch_job: JobId=4{id} InitPrio=<1000-9000> usec=<150-2400> user={user}
+300 sched: Allocate JobId=4{id} NodeList={node} #CPUs={cpus} Partition={partition}
+1500 _job_complete: JobId=4{id} WEXITSTATUS 0
+1 _job_complete: JobId=4{id} done
48 _slurm_rpc_submit_batch_job: JobId=4{id} InitPrio=<1000-9000> usec=<150-2400> user={user}
+300 sched: Allocate JobId=4{id} NodeList={node} #CPUs={cpus} Partition={partition}
+300 _job_complete: JobId=4{id} WEXITSTATUS <1-2>
+1 _job_complete: JobId=4{id} done
29 _slurm_rpc_submit_batch_job: JobId=4{id} InitPrio=<1000-9000> usec=<150-2400> user={user}
+300 sched: Allocate JobId=4{id} NodeList={node} #CPUs={cpus} Partition={partition}
+1800 Time limit exhausted for JobId=4{id}
1 _slurm_rpc_submit_batch_job: JobId=4{id} InitPrio=<1000-9000> usec=<150-2400> user=vcastell
+900 sched: Allocate JobId=4{id} NodeList=cn[101-108] #CPUs=512 Partition=long
35 _slurm_rpc_kill_job: REQUEST_KILL_JOB JobId=3{id} uid <5001-5020>
+1 job_signal: 9 of pending JobId=3{id} successful
160 backfill: completed testing <20-400>(<1-19>) jobs, usec=<900-88000>
110 debug:  sched: Running job scheduler for full queue.
42 _job_create: account '{account}' has insufficient balance
24 _slurm_rpc_submit_batch_job: Invalid qos specification
66 error: Node {node} appears to have a different slurm.conf than the slurmctld.
17 error: Nodes {node} not responding
+200 Node {node} now responding
31 Warning: Note very large processing time from _slurm_rpc_dump_jobs: usec=<1000000-4900000>
12 error: slurm_receive_msg [10.12.0.<2-90>:{id}]: Zero Bytes were transmitted or received
9 Requeuing JobId=3{id}
26 job_step_signal: JobId=3{id} StepId=<0-4> not found
4 Processing Reconfiguration Request
+2 restoring original state of nodes
+2 reconfigure_slurm: completed usec=<90000-400000>
3 error: slurmdbd: agent queue filling (<5000-9000>), RESTART SLURMDBD NOW
1 error: gpu07: NHC check_hw_gpu: uncorrectable ECC errors on device 2
+2 drain_nodes: node gpu07 state set to DRAIN
"""
NOVA = """
520 INFO nova.osapi_compute.wsgi.server | {id:x} | {ip} "GET /v2.1/servers/detail HTTP/1.1" status: 200 len: <1500-9900> time: 0.<1000-4900>
84 INFO nova.osapi_compute.wsgi.server | {id:x} | {ip} "POST /v2.1/servers HTTP/1.1" status: 202 len: 733 time: 0.<4000-9900>
+2 INFO nova.compute.claims | {id:x} | [instance: {id:x}c1-77d2] Attempting claim: memory {memory} MB, disk 20 GB, vcpus <1-4> CPU
+1 INFO nova.compute.claims | {id:x} | [instance: {id:x}c1-77d2] Claim successful on node {host}
+2 INFO nova.virt.libvirt.driver | {id:x} | [instance: {id:x}c1-77d2] Creating image
+20 INFO nova.compute.manager | {id:x} | [instance: {id:x}c1-77d2] VM Started (Lifecycle Event)
+1 INFO nova.compute.manager | {id:x} | [instance: {id:x}c1-77d2] Took <11-34>.<10-99> seconds to spawn the instance on the hypervisor.
+2 INFO nova.compute.manager | {id:x} | [instance: {id:x}c1-77d2] Took <35-58>.<10-99> seconds to build instance.
57 INFO nova.osapi_compute.wsgi.server | {id:x} | {ip} "DELETE /v2.1/servers/{id:x}e0-19af HTTP/1.1" status: 204 len: 203 time: 0.<2000-3900>
+1 INFO nova.compute.manager | {id:x} | [instance: {id:x}e0-19af] Terminating instance
+2 INFO nova.virt.libvirt.driver | {id:x} | [instance: {id:x}e0-19af] Deletion of /var/lib/nova/instances/{id:x}e0-19af_del complete
+2 INFO nova.compute.manager | {id:x} | [instance: {id:x}e0-19af] Took <0-2>.<10-99> seconds to deallocate network for instance.
73 INFO nova.metadata.wsgi.server | {id:x} | {ip} "GET /openstack/latest/user_data HTTP/1.1" status: 404 len: 176 time: 0.00<10-99>
19 INFO nova.api.openstack.wsgi | {id:x} | HTTP exception thrown: Quota exceeded for cores: Requested 8, but already used <57-64> of 64 cores
+1 INFO nova.osapi_compute.wsgi.server | {id:x} | {ip} "POST /v2.1/servers HTTP/1.1" status: 403 len: 412 time: 0.<1000-2900>
105 INFO nova.compute.resource_tracker | {id:x} | Auditing locally available compute resources for node {host}
+1 INFO nova.compute.resource_tracker | {id:x} | Final resource view: name={host} phys_ram=257672MB used_ram=<40000-230000>MB total_vcpus=64 used_vcpus=<8-60>
140 INFO nova.virt.libvirt.imagecache | {id:x} | Active base files: /var/lib/nova/instances/_base/a41c86e9d02
33 WARNING nova.virt.libvirt.imagecache | {id:x} | Unknown base file: /var/lib/nova/instances/_base/{id:x}0be7f3
22 WARNING nova.compute.manager | {id:x} | [instance: {id:x}5b-02c8] Received unexpected event network-vif-plugged
14 INFO nova.compute.manager | {id:x} | [instance: {id:x}5b-02c8] During sync_power_state the instance has a pending task (spawning). Skip.
11 WARNING keystonemiddleware.auth_token | {id:x} | Authorization failed for token
7 WARNING oslo.service.loopingcall | {id:x} | Function 'DbDriver._report_state' run outlasted interval by <1-9>.<10-99> sec
2 INFO nova.compute.manager | {id:x} | [instance: {id:x}5b-02c8] Rebooting instance
"""  # noqa: E501
NOVA_TROUBLE = """
16 ERROR oslo.messaging._drivers.impl_rabbit | {id:x} | AMQP server on mq-node2:5672 is unreachable: [Errno 111] ECONNREFUSED. Trying again in <1-32> seconds.
"""  # noqa: E501
LAPTOP = """
310 kernel[0] | ARPT: <600000-699999>.<100000-999999>: wl0: wl_update_tcpkeep_seq: Original Seq: {id}<1000-9999>, Ack: {id}<1000-9999>, Win size: 4096
46 kernel[0] | PM response took <1900-3100> ms (54, powerd)
+3 kernel[0] | AirPort: Link Down on en0. Reason 8 (Disassociated because station leaving).
+1 kernel[0] | System Sleep
+200 kernel[0] | Wake reason: {wake}
+1 kernel[0] | Previous sleep cause: 5
+4 kernel[0] | AirPort: Link Up on en0
+2 configd[53] | network changed: v4(en0+:{ip}) DNS+ Proxy+ SMB
190 com.apple.cts[258] | com.apple.{activity}: scheduler_evaluate_activity told me to run this job; however, but the start time isn't for <100-80000> seconds.  Ignoring.
170 corecaptured[{id}] | CCFile::captureLog Received Capture notice id: {id}.<100000-999999>, reason = AuthFail:sts:5_rsn:0
135 sandboxd[129] | {app}({id}) deny(1) {operation}
150 mDNSResponder[91] | mDNS_DeregisterInterface: Frequent transitions for interface awdl0 (FE80::D8A5:90FF:FEF5:7FFF)
120 WindowServer[184] | CGXDisplayDidWakeNotification [{id}<100000-999999>]: posting kCGSDisplayDidWake
88 locationd[82] | Location icon should now be in state 'Active'
+14 locationd[82] | Location icon should now be in state 'Inactive'
77 Safari[9852] | tcp_connection_tls_session_error_callback_imp <1-900> __tcp_connection_tls_session_callback_write_block_invoke.434 error 22
53 symptomsd[215] | __73-[NetworkAnalyticsEngine observeValueForKeyPath:ofObject:change:context:]_block_invoke unexpected switch value 2
39 ntpd[207] | wake time set +0.<100000-999999> s
28 powerd[54] | Using Batt (Charge:<14-98>%)
24 CalendarAgent[279] | [com.apple.calendar.store.log.caldav.coredav] [Refusing to parse response to PROPPATCH because of content-type: [text/html; charset=UTF-8].]
18 com.apple.xpc.launchd[1] | (com.brightpath.SyncHelper[{id}]) Service exited due to signal: Segmentation fault: 11
+3 ReportCrash[<2000-9000>] | Saved crash report for SyncHelper[{id}] version 3.1.4
15 com.apple.xpc.launchd[1] | (com.apple.xpc.launchd.domain.pid.WebContent.{id}) Path not allowed in target domain: type = pid
12 backupd[{id}] | Starting automatic backup
+30 backupd[{id}] | Copied <40-3000> items (<5-900>.<0-9> MB) from volume Macintosh HD.
+20 backupd[{id}] | Backup completed successfully.
6 kernel[0] | USBMSC Identifier (non-unique): 0x781 0x5581 0x100, 3
4 loginwindow[94] | -[SFLListManager(ServiceReplyProtocol) notifyChanges:toListWithIdentifier:] Notified of item changes
2 kernel[0] | hfs: unmount initiated on Installer on device disk2s1
"""  # noqa: E501
JENKINS = """
190 INFO | h.model.Queue#schedule2 | {job} #{id} queued, cause={cause}
+60 INFO | h.model.Executor#run | {job} #{id} started on {agent}
+10 INFO | h.plugins.git.GitSCM#checkout | Checking out Revision {id:x}e41b07 (origin/main)
+600 INFO | h.model.Run#execute | {job} #{id} main build action completed: SUCCESS duration=<60-600>s
43 INFO | h.model.Queue#schedule2 | {job} #{id} queued, cause={cause}
+60 INFO | h.model.Executor#run | {job} #{id} started on {agent}
+200 WARNING | h.tasks.junit.JUnitResultArchiver#perform | {job} #{id}: tests run: <200-1400>, failed: <1-19>, skipped: <0-30>
+5 INFO | h.model.Run#execute | {job} #{id} main build action completed: FAILURE duration=<60-210>s
16 INFO | h.model.Queue#schedule2 | {job} #{id} queued, cause={cause}
+60 INFO | h.model.Executor#run | {job} #{id} started on {agent}
+100 INFO | h.model.Run#execute | {job} #{id} main build action completed: ABORTED duration=<30-100>s
7 INFO | h.model.Queue#schedule2 | ios-release #{id} queued, cause=timer
+60 INFO | h.model.Executor#run | ios-release #{id} started on macmini-2
+90 SEVERE | h.tasks.Shell#perform | ios-release #{id}: codesign: errSecInternalComponent, the keychain is locked
+2 INFO | h.model.Run#execute | ios-release #{id} main build action completed: FAILURE duration=<30-90>s
310 INFO | h.triggers.SCMTrigger$Runner#run | Polling {job}: no changes. Took <80-2400> ms
105 INFO | o.j.p.g.w.s.DefaultPushGHEventSubscriber#onEvent | Received PushEvent for platform/{job} from 192.0.2.<10-60>
72 INFO | h.model.AsyncPeriodicWork#lambda$doRun$1 | Started Periodic background build discarder
+2 INFO | h.model.AsyncPeriodicWork#lambda$doRun$1 | Finished Periodic background build discarder. <2-900> ms
96 INFO | h.tasks.ArtifactArchiver#perform | Archived <1-40> artifacts for {job}, size=<1-480>MB
27 WARNING | j.s.DefaultJnlpSlaveReceiver#channelClosed | Computer.threadPoolForRemoting [#<100-999>] for {agent} terminated: java.nio.channels.ClosedChannelException
+80 INFO | h.TcpSlaveAgentListener$ConnectionHandler#run | Accepted JNLP4-connect connection #<100-999> from /10.60.2.<10-40>:{id}
38 WARNING | h.security.csrf.CrumbFilter#doFilter | No valid crumb was included in request for /job/{job}/build. Returning 403.
21 WARNING | h.n.ResponseTimeMonitor#monitor | {agent} responded slowly, <5000-9000>ms
14 INFO | h.s.NodeProvisioner#update | Started provisioning ec2-spot from aws with 2 executors. Remaining excess workload: 0.<10-99>
9 WARNING | j.model.lazy.LazyBuildMixIn#loadBuild | could not load /var/lib/jenkins/jobs/{job}/builds/<1-400>
5 INFO | h.m.DownloadService$Downloadable#load | Obtained the updated data file for hudson.tasks.Maven.MavenInstaller
3 SEVERE | h.tasks.MailSender#run | Could not connect to SMTP host: localhost, port: 25
2 INFO | hudson.util.Retrier#start | Attempt #1 to do the action check updates server
"""  # noqa: E501
MONGO = """
260 I NETWORK  | listener | connection accepted from {ip}:{id} #{id} (<40-310> connections now open)
+1 I NETWORK  | conn{id} | received client metadata from {ip}:{id} conn{id}: {{ driver: {{ name: "{driver}" }} }}
+1 I ACCESS   | conn{id} | Successfully authenticated as principal {user} on admin
+500 I NETWORK  | conn{id} | end connection {ip}:{id} (<40-310> connections now open)
34 I NETWORK  | listener | connection accepted from {ip}:{id} #{id} (<40-310> connections now open)
+1 I ACCESS   | conn{id} | SASL SCRAM-SHA-1 authentication failed for {user} on admin from client {ip}:{id} ; AuthenticationFailed: storedKey mismatch
+1 I NETWORK  | conn{id} | end connection {ip}:{id} (<40-310> connections now open)
210 I COMMAND  | conn{id} | command erp.{table} command: find planSummary: IXSCAN {{ ref: 1 }} keysExamined:<100-9000> docsExamined:<100-9000> nreturned:<0-100> protocol:op_msg <101-600>ms
83 I COMMAND  | conn{id} | command erp.{table} command: find planSummary: COLLSCAN keysExamined:0 docsExamined:<20000-900000> nreturned:<0-100> protocol:op_msg <400-7000>ms
95 I WRITE    | conn{id} | update erp.{table} nMatched:<1-40> writeConflicts:<0-6> numYields:<0-30> <101-900>ms
120 I STORAGE  | WTCheckpointThread | WiredTiger message: checkpoint wrote <200-9000> pages
64 I INDEX    | TTLMonitor | ttl: removed <1-700> expired documents from erp.carts
47 I CONNPOOL | Replication | Connecting to db-{peer}:27017
+60 I CONNPOOL | Replication | Ending idle connection to host db-{peer}:27017 because the pool meets constraints
26 I QUERY    | clientcursormon | Cursor id {id}<10000-99999> timed out, idle for 600000ms
23 E WRITE    | conn{id} | E11000 duplicate key error collection: erp.{table} index: ref_1 dup key: {{ : "R-{id}" }}
18 I REPL_HB  | replexec-<1-40> | Error in heartbeat (requestId: {id}) to db-{peer}:27017, response status: NetworkInterfaceExceededTimeLimit
15 I COMMAND  | ftdc | serverStatus was very slow: {{ after basic: 0, after asserts: 0, at end: <1000-3000> }}
11 I STORAGE  | OplogTruncaterThread | Truncating the oplog, reclaiming <50-110>MB
6 I REPL     | rsBackgroundSync | sync source candidate: db-{peer}:27017
4 W NETWORK  | conn{id} | no SSL certificate provided by peer
2 I CONTROL  | signalProcessingThread | Log rotation initiated
1 I INDEX    | conn{id} | build index on: erp.shipments properties: {{ v: 2, key: {{ carrier: 1 }}, name: "carrier_1" }}
+200 I -        | conn{id} |   Index Build: 812000/1650400 49%
+200 I INDEX    | conn{id} | build index done.  scanned 1650400 total records.
"""  # noqa: E501


def write(folder):
    folder /= "practice"
    rows = events(
        ZOOKEEPER,
        31,
        9,
        ip=addresses("10.30.4", 34),
        timeout=[30000, 10000, 6000],
        word=["ruok", "mntr", "srvr"],
        znode=["/hbase/rs", "/kafka/controller", "/solr/overseer", "/locks/compaction"],
    )
    save_log(folder / "zookeeper.log", "{t:%F %T},{ms} [myid:2] - {0:5} [{1}] - {2}", rows)

    rows = events(
        SLURM,
        32,
        13,
        user=["lwang", "aokafor", "mrossi", "jberg", "tnguyen", "skhan", "pdubois"],
        node=[f"cn{n}" for n in (114, 103, 131, 122, 109, 140, 117, 126, 135)],
        cpus=[4, 1, 16, 8, 32, 64],
        partition=["batch", "short", "highmem", "long"],
        account=["chem-204", "astro-17", "bio-88"],
    )
    save_log(folder / "slurm.log", "[{t:%FT%T}.{ms}] {0}", rows)

    rows = events(
        NOVA,
        33,
        3,
        ip=addresses("10.11.21", 12),
        memory=[2048, 4096, 8192, 512],
        host=["cmp-07", "cmp-02", "cmp-11", "cmp-04"],
    )
    rows += burst(NOVA_TROUBLE, 34, 97, 6)
    save_log(folder / "nova.log", "{t:%F %T}.{ms} 2931 {0} [req-{1}9d4-4c1e] {2}", rows)

    rows = events(
        LAPTOP,
        35,
        15,
        ip=addresses("192.168.0", 5),
        wake=["RTC (Alarm)", "RTC (Maintenance)", "ARPT (Network)", "EC.LidOpen (User)", "XHC1"],
        activity=["suggestions.harvest", "icloud.fmfd.heartbeat", "Safari.SafeBrowsing.Update"],
        app=["mdworker", "Slack", "storeaccountd", "Preview", "Spotify"],
        operation=[
            "mach-lookup com.apple.cfprefsd.agent",
            "file-read-data /Library/Preferences",
            "network-outbound /private/var/run/mDNSResponder",
        ],
    )
    save_log(folder / "laptop.log", "{t:%b %e %T} hollis-mbp {0}: {1}", rows)

    rows = events(
        JENKINS,
        36,
        11,
        job=[
            "billing-api",
            "web-frontend",
            "search-indexer",
            "auth-gateway",
            "docs-site",
            "etl-nightly",
        ],
        agent=["linux-large-3", "linux-small-1", "win-builder", "linux-large-1"],
        cause=["scm", "upstream", "timer", "user"],
    )
    save_log(folder / "jenkins.log", "{t:%F %T}.{ms}+0000\t{0}\t{1}: {2}", rows)

    rows = events(
        MONGO,
        37,
        8,
        ip=addresses("172.18.6", 48),
        driver=["nodejs", "PyMongo", "mongo-java-driver"],
        user=["erp_app", "reporting", "exporter", "migrator"],
        table=["invoices", "shipments", "customers", "parts", "ledger"],
        peer=["b2", "c1"],
    )
    save_log(folder / "mongo.log", "{t:%FT%T}.{ms}+0000 {0} [{1}] {2}", rows)


def questions(folder):
    def zookeeper(log):
        yield (
            "share",
            "What percentage of the entries are at WARN level?",
            percent(log, " - WARN "),
            0.5,
        )
        yield (
            "extract",
            "What is the longest time, in ms, that an fsync took?",
            max(numbers(log, r"took (\d+)ms")),
        )
        yield (
            "extract",
            "How many different client addresses established a session?",
            len(set(values(log, r"Established.*/([\d.]+):"))),
        )
        yield "meaning", "How many sessions timed out?", count(log, "Expiring session")
        yield (
            "sequence",
            "How many seconds pass between LOOKING and FOLLOWING?",
            seconds(*grep(log, "LOOKING|FOLLOWING")),
            1.5,
        )

    def slurm(log):
        job = only(values([largest(log, r"#CPUs=(\d+)")], r"(JobId=\d+)"))
        yield (
            "extract",
            "Which partition were the most jobs allocated to?",
            top(values(log, r"Partition=(\w+)")),
        )
        yield "meaning", "How many jobs ran out of time?", count(log, "Time limit exhausted")
        yield "explain", "Why was gpu07 drained?", only(values(log, "gpu07.* (ECC) errors"))
        yield (
            "follow",
            "Take the job that was allocated the most CPUs. Which user submitted it?",
            only(values(log, job + r" .*user=(\w+)")),
        )
        yield (
            "compare",
            "How many more jobs were allocated than requeued?",
            count(log, "sched: Allocate") - count(log, "Requeuing"),
        )

    def nova(log):
        yield (
            "extract",
            "How long does it take on average to build an instance, in seconds?",
            *roughly(mean(numbers(log, r"Took (\S+) seconds to build"))),
        )
        yield (
            "extract",
            "How much memory was claimed in total, in MB?",
            *roughly(sum(numbers(log, r"claim: memory (\d+)"))),
        )
        yield (
            "share",
            "What percent of the HTTP requests got a 404?",
            percent(grep(log, " status: "), "status: 404"),
            0.5,
        )
        yield (
            "meaning",
            "Which message broker could not be contacted?",
            only(values(log, r"AMQP server on (\S+):")),
        )
        yield (
            "compare",
            "How many more instances were spawned than terminated?",
            count(log, "to spawn") - count(log, "Terminating"),
        )
        yield (
            "sequence",
            "How many seconds are there between the first and the last ERROR?",
            seconds(grep(log, " ERROR ")[0], grep(log, " ERROR ")[-1]),
            1.5,
        )

    def laptop(log):
        yield (
            "share",
            "What share of the lines come from the kernel, in percent?",
            percent(log, r" kernel\[0]"),
            0.5,
        )
        yield (
            "extract",
            "What is the most common wake reason?",
            top(values(log, r"Wake reason: (\w+)")),
        )
        yield (
            "extract",
            "What is the lowest battery charge reported?",
            min(numbers(log, r"Charge:(\d+)")),
        )
        yield "meaning", "Which app keeps dying?", only(values(log, r"crash report for (\w+)"))
        yield "meaning", "How many times did the Wi-Fi drop?", count(log, "Link Down on en0")

    def jenkins(log):
        yield (
            "share",
            "What percentage of the completed builds ended in FAILURE?",
            percent(grep(log, "action completed"), "FAILURE"),
            0.5,
        )
        yield (
            "extract",
            "How many tests failed in total?",
            *roughly(sum(numbers(log, r"failed: (\d+)"))),
        )
        yield (
            "explain",
            "Why do the ios-release builds fail?",
            only(values(log, "ios-release.*the (keychain) is locked")),
        )
        yield (
            "meaning",
            "How many times did a build agent get disconnected?",
            count(log, "channelClosed"),
        )
        yield (
            "compare",
            "How many more builds were started on linux-large-3 than on win-builder?",
            count(log, "started on linux-large-3") - count(log, "started on win-builder"),
        )

    def mongo(log):
        yield (
            "share",
            "What percentage of the find commands used a COLLSCAN?",
            percent(grep(log, "command: find"), "COLLSCAN"),
            0.5,
        )
        yield (
            "extract",
            "What is the largest number of connections open at once?",
            max(numbers(log, r"(\d+) connections now")),
        )
        yield (
            "extract",
            "Which user authenticated successfully most often?",
            top(values(log, r"as principal (\w+)")),
        )
        yield "meaning", "How many logins were rejected?", count(log, "authentication failed")
        yield (
            "meaning",
            "How many writes failed because the record already existed?",
            count(log, "duplicate key"),
        )
        yield (
            "sequence",
            "How many seconds did the index build take?",
            seconds(*grep(log, "build index")),
            1.5,
        )

    return about_logs(folder, "practice", zookeeper, slurm, nova, laptop, jenkins, mongo)


def samples(loghub):
    def hadoop(log):
        yield (
            "sequence",
            "How many seconds after the log starts does lease renewal first fail?",
            seconds(log[0], grep(log, "Failed to renew")[0]),
            1.5,
        )
        yield (
            "meaning",
            "How many errors are about not getting through to the resource manager?",
            count(log, "CONTACTING RM"),
            1,
        )

    def hdfs(log):
        yield (
            "extract",
            "What is the total size of the blocks in the addStoredBlock lines, in bytes?",
            *roughly(sum(numbers(log, r"addStoredBlock.*size (\d+)"))),
        )
        yield (
            "compare",
            "How many more blocks were added to an invalidSet than were verified?",
            count(log, "invalidSet") - count(log, "Verification succeeded"),
        )

    def openssh(log):
        yield (
            "share",
            "What percentage of the failed passwords were for an invalid user?",
            percent(grep(log, "Failed password"), "invalid user"),
            0.5,
        )
        yield (
            "extract",
            "Which address is flagged most often as a possible break-in attempt?",
            top(values(log, r"\[([\d.]+)] failed - POSSIBLE")),
        )

    def apache(log):
        yield (
            "extract",
            "How many different children were found in the scoreboard?",
            len(set(values(log, r"Found child (\d+)"))),
        )
        yield (
            "compare",
            "How many more times was workerEnv initialized ok than reported in an error state?",
            count(log, r"init\(\) ok") - count(log, "in error state"),
        )

    def proxifier(log):
        yield (
            "share",
            "What percent of the closed connections received 0 bytes?",
            percent(grep(log, " close, "), " 0 bytes received"),
            0.5,
        )
        yield (
            "meaning",
            "How many connection attempts were called off before they finished?",
            count(log, "canceled before"),
        )

    def linux(log):
        address = only(values(log, r"ANONYMOUS FTP LOGIN FROM ([\d.]+)"))
        yield (
            "follow",
            "Take the address that logged in to FTP anonymously. How many connections did it make?",
            count(log, f"connection from {address} "),
        )
        yield (
            "compare",
            "How many more authentication failures were there for root than for guest?",
            count(log, "failure;.*user=root") - count(log, "failure;.*user=guest"),
        )

    def bgl(log):
        yield (
            "extract",
            "Which node has the most FATAL lines?",
            top(line.split()[3] for line in grep(log, " FATAL ")),
        )
        yield (
            "meaning",
            "How many times could a job not change into its working directory?",
            count(log, r"chdir\(.*failed"),
        )

    def android(log):
        yield (
            "share",
            "What percentage of the lines come from process 2227?",
            percent(log, r"^\S+ \S+ +2227 "),
            0.5,
        )
        yield (
            "extract",
            "How many different callers are told that they do not hold REAL_GET_TASKS?",
            len(set(values(log, r"caller (\d+) does not hold"))),
        )

    return about_samples(loghub, hadoop, hdfs, openssh, apache, proxifier, linux, bgl, android)
