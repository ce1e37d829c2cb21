"""The held-out set: 24 questions, half on made-up logs and half on the Loghub samples."""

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
    save,
    seconds,
    top,
    values,
)

NODE = """
210 I kubelet: Pulling image "registry.example/{app}:{id}"
+40 I kubelet: Successfully pulled image "registry.example/{app}:{id}" in <300-24000>ms
+5 I runtime: Started container {app}-{id}
24 I kubelet: Pulling image "registry.example/ledgerd:{id}"
+40 E kubelet: Failed to pull image "registry.example/ledgerd:{id}": registry token is revoked
+9 W kubelet: Back-off pulling image "registry.example/ledgerd:{id}"
160 I runtime: Stopped container {app}-{id}, grace period <5-30>s
420 I prober: Liveness probe succeeded for pod {app}-{id}
74 W prober: Liveness probe failed for pod {app}-{id}: HTTP status 503
96 W prober: Readiness probe failed for pod {app}-{id}: connection refused
130 I volumes: Mounted volume pvc-{id} for pod {app}-{id}
90 I volumes: Unmounted volume pvc-{id}
17 E volumes: Unable to attach volume pvc-{id}: already attached to another node
31 W eviction: Evicted pod {app}-{id}: node was low on ephemeral-storage
45 I eviction: No pods need to be evicted
60 I gc: Removed <1-12> unused images, freed <50-3000> MB
140 I lease: Renewed node lease
12 E lease: Failed to renew node lease: context deadline exceeded
55 I cni: Assigned address {ip} to pod {app}-{id}
"""
EXCHANGE = """
230 NOTICE chan_sip.c: Call C-{id} from extension {ext} to 555<1000-9999> is ringing
+15 VERBOSE app_dial.c: Call C-{id} answered
+300 VERBOSE cdr.c: Call C-{id} hung up, billed <10-100> seconds
66 NOTICE chan_sip.c: Call C-{id} from extension {ext} to 555<1000-9999> is ringing
+30 VERBOSE app_dial.c: Call C-{id} not answered, sent to voicemail
38 NOTICE chan_sip.c: Call C-{id} from extension {ext} to 555<1000-9999> is ringing
+4 WARNING app_dial.c: Call C-{id} ended with cause 17 (user busy)
290 VERBOSE registrar.c: Registered extension {ext} at {ip}
85 VERBOSE registrar.c: Unregistered extension {ext}
72 NOTICE registrar.c: Registration from {ip} failed: wrong secret
27 NOTICE registrar.c: Registration from {ip} failed: no matching peer
110 WARNING rtp.c: Jitter of <31-480> ms on channel SIP/{ext}-{id}
48 WARNING rtp.c: Lost <2-90> packets on channel SIP/{ext}-{id}
150 DEBUG qualify.c: Peer trunk-east responded in <8-95> ms
57 VERBOSE voicemail.c: Played <1-6> messages to extension {ext}
40 VERBOSE moh.c: Started music on hold for extension {ext}
+60 VERBOSE moh.c: Stopped music on hold for extension {ext}
13 ERROR codec.c: No translator path from opus to g729
1 ERROR qualify.c: Peer trunk-west is now UNREACHABLE
+700 NOTICE qualify.c: Peer trunk-west is now reachable
"""
ROUTER = """
260 dhcpd DHCPDISCOVER from {mac} via eth1
+1 dhcpd DHCPOFFER on {ip} to {mac} via eth1
+1 dhcpd DHCPACK on {ip} to {mac} via eth1
29 dhcpd DHCPDISCOVER from {mac} via eth2: network guest: no free leases
34 dhcpd DHCPNAK on {ip} to {mac} via eth1: wrong network
75 dhcpd DHCPRELEASE of {ip} from {mac}
240 kernel DROP IN=eth0 SRC={remote} PROTO=TCP DPT={port}
280 kernel ACCEPT IN=eth0 SRC={remote} PROTO=TCP DPT=443
120 hostapd wlan0: STA {mac} associated, signal -<35-85> dBm
88 hostapd wlan0: STA {mac} disassociated
21 hostapd wlan0: STA {mac} deauthenticated due to inactivity
7 hostapd wlan0: radar detected, moving to channel <36-48>
64 openvpn {user} tunnel established from {remote}
+900 openvpn {user} tunnel closed, <1-950> MB transferred
19 openvpn {user} tunnel negotiation failed from {remote}
45 ntpd adjusting local clock by <1-90> ms
30 dnsmasq cache size 1000, <0-90> entries evicted
"""


def write(folder):
    apps = ["storefront", "thumbnailer", "notifier", "geocoder", "scheduler"]
    rows = events(NODE, 11, 5, app=apps, ip=addresses("10.42.0", 90))
    levels = {"I": "INFO", "W": "WARN", "E": "ERROR"}
    save(folder / "held_out/a.log", (f"{t:%F %T.%f} {levels[x[0]]}{x[1:]}" for t, x in rows))

    rows = events(EXCHANGE, 12, 9, ext=range(2101, 2140), ip=addresses("192.168.8", 30))
    lines = (f"[{time:%F %T}] {text.replace(' ', '[2218] ', 1)}" for time, text in rows)
    save(folder / "held_out/b.log", lines)

    macs = [f"3c:22:fb:{n * 7:02x}:{250 - n * 5:02x}:{n * 3 + 9:02x}" for n in range(35)]
    pools = {"mac": macs, "ip": addresses("192.168.1", 80), "remote": addresses("198.51.100", 70)}
    pools |= {
        "port": [3389, 5900, 1433, 8291, 6379],
        "user": ["wanjiru", "dmitri", "leticia", "hamza", "noor", "kofi"],
    }
    rows = events(ROUTER, 13, 12, **pools)
    save(
        folder / "held_out/c.log", (f"{t:%b %e %T} gw1 {x.replace(' ', ': ', 1)}" for t, x in rows)
    )


def questions(folder):
    def a(log):
        yield from (
            (
                "extract",
                "What's the mean time in ms of a successful image pull?",
                mean(numbers(log, r"in (\d+)ms")),
                100,
            ),
            (
                "share",
                "What percentage of the liveness probes failed?",
                100 * count(log, "Liveness probe failed") / count(log, "Liveness"),
                0.5,
            ),
            (
                "explain",
                "Why can't the ledgerd image be downloaded?",
                only(values(log, "ledgerd.*token is (revoked)")),
            ),
            ("meaning", "How many pods got kicked off the node?", count(log, "Evicted pod")),
        )

    def b(log):
        yield from (
            (
                "extract",
                "Add up the billed seconds over all calls.",
                sum(numbers(log, r"billed (\d+)")),
            ),
            (
                "sequence",
                "For how many seconds was trunk-west down?",
                seconds(*grep(log, "trunk-west")),
                1.5,
            ),
            (
                "meaning",
                "How often did a caller find the other line engaged?",
                count(log, "user busy"),
            ),
            (
                "share",
                "WARNING lines make up what percent of this log?",
                percent(log, "] WARNING"),
                0.3,
            ),
        )

    def c(log):
        yield from (
            (
                "extract",
                "Which destination port shows up most in dropped packets?",
                int(top(values(log, r"DROP.*DPT=(\d+)"))),
            ),
            (
                "extract",
                "From how many distinct source addresses were packets dropped?",
                len(set(values(log, r"DROP.*SRC=(\S+)"))),
            ),
            (
                "compare",
                "How many more DHCPACKs than DHCPNAKs were there?",
                count(log, "DHCPACK") - count(log, "DHCPNAK"),
            ),
            (
                "meaning",
                "Whose VPN session moved the most data in one go?",
                only(values([largest(log, r"(\d+) MB")], r"(\w+) tunnel")),
            ),
        )

    return about_logs(folder, "held_out", a, b, c)


def samples(loghub):
    def hadoop(log):
        yield (
            "sequence",
            "How many seconds pass between the first ERROR and the first FATAL entry?",
            seconds(grep(log, r"\d ERROR ")[0], grep(log, r"\d FATAL ")[0]),
            1.5,
        )

    def hdfs(log):
        yield (
            "extract",
            "How small was the smallest block that was received, in bytes?",
            min(numbers(log, r"Received block.*size (\d+)")),
        )
        yield (
            "meaning",
            "How many times did something go wrong while a block was being handed out?",
            count(log, "exception while serving"),
        )

    def openssh(log):
        failed = grep(log, "Failed password")
        yield (
            "share",
            "Of the failed password lines, what percentage are for root?",
            percent(failed, "for root "),
            0.7,
        )

    def apache(log):
        yield (
            "extract",
            "What's the highest scoreboard slot in which a child was found?",
            max(numbers(log, r"slot (\d+)")),
        )
        yield (
            "compare",
            "By how many do notices outnumber errors?",
            count(log, r"\[notice]") - count(log, r"\[error]"),
        )

    def proxifier(log):
        yield (
            "follow",
            "Take the connection that received the most bytes. At what time was it closed?",
            clock(largest(log, r"(\d+) bytes (?:\([^)]*\) )?received")),
        )
        yield (
            "share",
            "Give the percentage of entries that come from chrome.exe, 64-bit or not.",
            percent(log, r"\] chrome\.exe "),
            0.5,
        )

    def linux(log):
        yield (
            "extract",
            "How many different IP addresses connected to the FTP server?",
            len(set(values(log, r"ftpd.*connection from (\S+)"))),
        )

    def bgl(log):
        yield (
            "meaning",
            "How many times did attaching a file system, of any type, not work?",
            count(log, "(?i)mount.*fail|unable to mount"),
        )
        yield (
            "extract",
            "Sum the numbers of double-hummer alignment exceptions reported.",
            sum(numbers(log, r"(\d+) double-hummer")),
        )

    def android(log):
        yield (
            "compare",
            "How many more lines are at level D than at level W?",
            count(log, r"\d D \w") - count(log, r"\d W \w"),
        )

    return about_samples(loghub, hadoop, hdfs, openssh, apache, proxifier, linux, bgl, android)
