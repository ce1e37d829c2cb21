"""A whole ipykernel runs confined."""

import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest
import zmq
from jupyter_client import BlockingKernelClient
from jupyter_client.connect import write_connection_file

from ipyrlm.sandbox import clean_environment


@pytest.fixture
def kernel(cage):
    connection_file, _ = write_connection_file(
        str(cage.outside / "kernel.json"), ip="127.0.0.1", key=b"test"
    )
    os.chown(connection_file, cage.outside.stat().st_uid, -1)
    launcher = Path(__file__).with_name("confined_kernel.py")
    process = subprocess.Popen(
        [sys.executable, launcher, connection_file, cage.granted, cage.outside / "secret"],
        env=clean_environment(cage.scratch),
        cwd=cage.granted,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.PIPE,
        text=True,
        start_new_session=True,
        **cage.identity,
    )
    client = BlockingKernelClient(connection_file=connection_file)
    client.load_connection_file()
    client.start_channels(hb=False)
    with process:
        try:
            client.kernel_info(reply=True, timeout=60)
            client.wait_for_ready(60)
            yield process, client
        finally:
            client.stop_channels()
            process.kill()


def execute(client, code, on_stream=lambda: None):
    """The name of the cell's error, if any, and its outputs by MIME type."""
    outputs = {}

    def collect(message):
        outputs.update(message["content"].get("data", {}))
        if message["msg_type"] == "stream":
            on_stream()

    reply = client.execute_interactive(code, output_hook=collect, timeout=60, stop_on_error=False)
    return reply["content"].get("ename"), outputs


def heart_beats(client):
    with zmq.Context() as context, context.socket(zmq.REQ) as socket:
        socket.linger = 0
        socket.connect(f"tcp://{client.ip}:{client.hb_port}")
        socket.send(b"ping")
        return socket.poll(30_000) and socket.recv() == b"ping"


def test_a_confined_kernel_from_start_to_shutdown(cage, kernel):
    process, client = kernel
    assert heart_beats(client)
    assert execute(client, "x = open('log').read(); x") == (None, {"text/plain": "'granted'"})
    assert "image/png" in execute(client, "import matplotlib.pyplot as p; p.plot([1, 2]);")[1]
    assert "upper" in client.complete("x.upp", reply=True, timeout=60)["content"]["matches"][0]

    for refused in (
        f"open({str(cage.outside / 'kernel.json')!r})",
        "open('new', 'w')",
        "import socket; socket.socket()",
        "import subprocess; subprocess.run('true')",
    ):
        assert execute(client, refused)[0] == "PermissionError"

    statuses = [path.read_text() for path in Path(f"/proc/{process.pid}/task").glob("*/status")]
    assert len(statuses) > 1
    assert all("Seccomp:\t2" in status and "NoNewPrivs:\t1" in status for status in statuses)

    def by_signal():
        process.send_signal(signal.SIGINT)

    def by_message():
        client.control_channel.send(client.session.msg("interrupt_request", {}))

    for interrupt in (by_signal, by_message):
        loop = "print(end='.', flush=True)\nwhile True: pass"
        assert execute(client, loop, interrupt)[0] == "KeyboardInterrupt"
    assert execute(client, "x") == (None, {"text/plain": "'granted'"})

    client.shutdown()
    _, log = process.communicate(timeout=60)
    assert process.returncode == 0, log
    assert [line for line in log.splitlines() if "without encryption" not in line] == []
