"""What the harness costs, beside stock ipykernel, plain threads and `rlms`.

Run it on an idle machine. Every model is one loopback server, in a process of its own.
"""

import http.client
import json
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil
from peers import python_with

import driving
from driving import cell
from loopback import Loopback, Send

REPEATS = 5
STEPS = 20
CALLS, CALL_SECONDS, AT_ONCE = 200, 0.05, 16
CHILDREN = 32

RLMS = """
import json, sys, time
from rlm import RLM
options = {"base_url": sys.argv[1], "api_key": "none", "model_name": "loopback"}
for task in ("Steps", "Calls", "Children"):
    times = []
    for _ in range(3):
        model = RLM(backend_kwargs=options, max_depth=2, max_concurrent_subcalls=16)
        started = time.perf_counter()
        model.completion("text", root_prompt=f"Peer{task}")
        times.append(time.perf_counter() - started)
    print(json.dumps([task, sorted(times)[1]]))
"""


def respond(call):
    if call.messages[0][0] != "system":
        return Send(delay=CALL_SECONDS)
    turn = sum(role == "assistant" for role, _ in call.messages)
    said = "\n".join(text for _, text in call.messages[1:])
    if "Question: " not in said or "Peer" in said:
        ready = "answer['content'] = 'ok'; answer['ready'] = True"
        if "PeerCalls" in said:
            return cell(f"llm_query_batched([str(n) for n in range({CALLS})]); {ready}")
        if "PeerChildren" in said:
            return cell(f"rlm_query_batched(['Read'] * {CHILDREN}); {ready}")
        return cell(f"x = {turn}" if "PeerSteps" in said and turn < STEPS else ready)
    word = said.rpartition("Question: ")[2].split()[0]
    if word == "Hang":
        return Send(delay=600)
    if word == "Clock":
        return cell(f"FINAL({time.time()})")
    if word == "Steps":
        return cell(f"x = {turn}\nprint(x)" if turn < STEPS else "FINAL('ok')")
    return cell(
        {
            "Read": "FINAL(len(context.split()))",
            "Grep": "FINAL(len(context.grep('ERROR')))",
            "Spin": "while True: pass",
            "Wait": "sub_RLM_batched('Spin', list('ab'))",
            "Linger": "sub_RLM_batched('Hang', list('ab'))",
        }[word]
    )


@contextmanager
def model_server():
    command = [sys.executable, __file__, "serve"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as own:
        url = own.stdout.readline().strip()
        assert url, "the loopback server did not start"
        yield url


@contextmanager
def kernel(url, name="rlm"):
    settings = {"IPYRLM_MODEL": driving.MODEL, "IPYRLM_BASE_URL": url, "IPYRLM_FRESH": "1"}
    with tempfile.TemporaryDirectory() as folder:
        (work := Path(folder, "work")).mkdir()
        with driving.kernel(work, name, **settings) as driver:
            driver.folder = work
            yield driver


def timed(work):
    started = time.perf_counter()
    work()
    return time.perf_counter() - started


def median(work, repeats=REPEATS):
    return statistics.median(timed(work) for _ in range(repeats))


def start_seconds(url, name):
    """CPU time to the first result: a client's polling rounds the wall time up."""
    with kernel(url, name) as started:
        started.ok("1")
        return sum(started.process.cpu_times()[:2])


def first_request_seconds(url, log):
    """In a new kernel with no caches, until the server has the request."""
    with kernel(url) as driver:
        driver.ok("1")
        began = time.time()
        driver.start(f"log = rlm_open({str(log)!r})")
        return driver.ok("%%rlm\nClock").answer["value"] - began


def plain_threads(url):
    local = threading.local()
    body = json.dumps({"messages": [{"role": "user", "content": "x"}], "stream": True})

    def call(_):
        if not hasattr(local, "connection"):
            local.connection = http.client.HTTPConnection(url.removeprefix("http://"))
        local.connection.request("POST", "/chat/completions", body)
        local.connection.getresponse().read()

    with ThreadPoolExecutor(AT_ONCE) as pool:
        list(pool.map(call, range(CALLS)))


def peak_megabytes(driver, code, pause=0):
    """Proportional set size of the kernel, the harness and the workers together."""
    driver.ok("pass")  # Takes any replies that were left over from starting.
    request, peak = driver.start(code), 0
    while not driver.client.shell_channel.msg_ready():
        size = 0
        for process in (driver.process, *driver.descendants()):
            with suppress(psutil.Error):
                size += process.memory_full_info().pss
        peak = max(peak, size)
        time.sleep(pause)
    assert driver.finish(request).reply["status"] == "ok"
    return peak / 1e6


def seconds_to_stop(url, how):
    with kernel(url) as driver:
        driver.ok("llm_query('warm')")
        began = time.perf_counter()
        # A child that spins would be stopped by its own time limit, well before the deadline.
        driver.start("%%rlm --timeout 3\nLinger" if how == "deadline" else "%%rlm\nWait")
        driving.wait_until(lambda: len(driver.descendants()) == 4)
        time.sleep(1)
        harness, *workers = driver.descendants()
        began = began + 3 if how == "deadline" else time.perf_counter()
        {"interrupt": driver.manager.interrupt_kernel, "SIGKILL": driver.process.kill}.get(
            how, int
        )()
        doomed = [harness, *workers] if how == "SIGKILL" else workers
        driving.wait_until(lambda: not driving.alive(doomed))
        if how != "SIGKILL":
            driver.client.get_shell_msg(timeout=10)
        return time.perf_counter() - began


def peer_seconds(url):
    lines = subprocess.check_output([python_with("rlms"), "-c", RLMS, url], text=True)
    return dict(json.loads(line) for line in lines.splitlines())


def measure(url):
    """Each row: what, ours, its limit, and what it stands beside."""
    peer = peer_seconds(url)
    starts = [[start_seconds(url, name) for name in ("rlm", "python3")] for _ in range(REPEATS)]
    ours, stock = map(statistics.median, zip(*starts, strict=True))
    yield "Kernel start, × stock", ours / stock, 1.3, f"{ours:.2f} s; stock {stock:.2f} s"

    with tempfile.TemporaryDirectory() as folder:
        (log := Path(folder, "big.log")).write_text(driving.LOG * 700_000)
        first = statistics.median(first_request_seconds(url, log) for _ in range(REPEATS))
        yield "rlm_open to the first request, s", first, 1, f"{log.stat().st_size / 1e6:.0f} MB"

    with kernel(url) as driver:
        driver.ok("%%rlm\nSteps")
        step = median(lambda: driver.ok("%%rlm\nSteps")) / (STEPS + 1) * 1e3
        yield "One step, ms", step, 15, f"rlms {peer['Steps'] / (STEPS + 1) * 1e3:.1f} ms"

        batch = f"assert all(llm_query_batched([str(n) for n in range({CALLS})]))"
        calls, threads = median(lambda: driver.ok(batch)), median(lambda: plain_threads(url))
        beside = f"{calls:.2f} s; threads {threads:.2f} s; rlms {peer['Calls']:.2f} s"
        yield f"{CALLS} calls, × plain threads", calls / threads, 1.15, beside

        read = f"assert all(sub_RLM_batched('Read', [f'text {{n}}' for n in range({CHILDREN})]))"
        beside = f"rlms {peer['Children']:.2f} s, unconfined in one process"
        yield f"{CHILDREN} children reading text, s", median(lambda: driver.ok(read)), 1.5, beside
        yield "  their memory, MB", peak_megabytes(driver, read), 400, ""

        (driver.folder / "big.log").write_text(driving.LOG * 1_000 * CHILDREN)
        driver.ok(f"log = rlm_open('big.log'); size = len(log) // {CHILDREN}")
        grep = (
            f"views = [log[n * size : (n + 1) * size] for n in range({CHILDREN})]\n"
            "assert all(a.value == 3000 for a in sub_RLM_batched('Grep', views))"
        )
        yield f"{CHILDREN} children grepping, s", median(lambda: driver.ok(grep), 3), 5, ""
        yield "  their memory, MB", peak_megabytes(driver, grep), 1_000, ""

    for how in ("interrupt", "deadline", "SIGKILL"):
        yield f"All stopped after {how}, s", seconds_to_stop(url, how), 1, ""


def main():
    missed = False
    with model_server() as url:
        for what, ours, limit, beside in measure(url):
            missed |= ours > limit
            verdict = "MISSED" if ours > limit else "ok"
            print(f"{what:<34}{ours:>8.2f}  limit {limit:<5} {verdict:<7}{beside}", flush=True)
    return missed


if __name__ == "__main__":
    if sys.argv[1:] == ["serve"]:
        with Loopback(respond) as server:
            print(server.url, flush=True)
            sys.stdin.read()
    else:
        sys.exit(main())
