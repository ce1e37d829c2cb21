"""One measurement of bench_logs.py, in a process of its own: TASK PATH [ARGUMENT].

It prints JSON: the CPU seconds of the work, the process's peak memory, and the work's result. The
peers' tasks run in their own environments, so nothing is imported until a task is chosen.
"""

import gzip
import json
import re
import sys
import tempfile
import time
from itertools import islice
from pathlib import Path

BY_HOUR = "SELECT date_trunc('hour', time), count(*) FROM log GROUP BY 1"


def opened(path):
    from ipyrlm.core.progress import Silent
    from ipyrlm.core.source import Services
    from ipyrlm.sources import open_source

    return open_source(path, Services(None, Silent()))


def loaded():
    """Load the libraries, and have each do once what it does only the first time in a process."""
    import duckdb

    duckdb.sql("SELECT 1").fetchall()
    with tempfile.NamedTemporaryFile("w") as file:
        file.write("2025-01-01 00:00:00 INFO up 1\n")
        file.flush()
        opened(file.name).sql("FROM log")


def warmed(path):
    """The log as it is once its card has been shown: nothing is scanned."""
    loaded()
    log = opened(path)
    repr(log)
    return log


def card(path):
    return lambda: len(repr(opened(path)))


def index(path):
    return warmed(path).__len__


def grep(path, pattern):
    log = warmed(path)
    return lambda: log.grep(pattern)


def count(path, pattern):
    log = warmed(path)
    return lambda: log.count(pattern)


def open_and_grep(path, pattern):
    loaded()
    return lambda: opened(path).grep(pattern)


def by_hour(path, reworded=""):
    """From opening, so that detecting the format counts too."""
    loaded()
    query = f"{BY_HOUR} -- {time.time_ns()}" if reworded else BY_HOUR
    return lambda: by_time_of_year(opened(path).sql(query).rows())


def duckdb_by_hour(path, query):
    import duckdb

    duckdb.sql("SELECT 1").fetchall()
    return lambda: by_time_of_year(duckdb.sql(query.format(files=f"'{path}'")).fetchall())


def by_time_of_year(counts):
    """Without the year, which syslog does not give."""
    return sorted([f"{hour:%m-%d %H}", count] for hour, count in counts)


def templates(path):
    log = warmed(path)
    return lambda: [len(log.templates()), len(log)]


def changes(path):
    """From opening, as `by_hour` is."""
    loaded()
    return lambda: len(opened(path).changes())


def drain(path, count):
    from drain3 import TemplateMiner
    from drain3.template_miner_config import TemplateMinerConfig

    miner = TemplateMiner(config=TemplateMinerConfig())

    def lines():
        for file in sorted(Path(path).parent.glob(Path(path).name)):
            with (gzip.open if file.suffix == ".gz" else open)(file, "rt") as text:
                yield from text

    def work():
        done = sum(1 for line in islice(lines(), int(count)) if miner.add_log_message(line))
        return [len(miner.drain.clusters), done]

    return work


def rlms(path):
    """As far as its first request, which goes to a loopback server that ends the process."""
    import os
    import threading
    from http.server import BaseHTTPRequestHandler, HTTPServer

    class FirstRequest(BaseHTTPRequestHandler):
        def do_POST(self):
            report(time.process_time(), time.perf_counter() - started, None)
            os._exit(0)

    server = HTTPServer(("127.0.0.1", 0), FirstRequest)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    from rlm import RLM

    started = time.perf_counter()
    url = f"http://127.0.0.1:{server.server_port}/v1"
    model = RLM(
        backend="openai", backend_kwargs={"model_name": "m", "base_url": url, "api_key": "none"}
    )
    return lambda: model.completion(Path(path).read_text(), root_prompt="How many errors?")


def report(cpu, wall, result):
    # Not getrusage, whose peak is inherited from the parent.
    peak = int(re.search(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[1]) * 1024
    if hasattr(result, "_ranges_"):
        runs = (run[1:] for run in result._ranges_())
        result = [
            len(result),
            sum((first + last) * (last - first + 1) // 2 for first, last in runs),
        ]
    print(json.dumps({"cpu": cpu, "wall": wall, "peak": peak, "result": result}), flush=True)


if __name__ == "__main__":
    work = globals()[sys.argv[1]](*sys.argv[2:])
    cpu, wall = time.process_time(), time.perf_counter()
    result = work()
    report(time.process_time() - cpu, time.perf_counter() - wall, result)
