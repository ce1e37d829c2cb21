"""Fork workers from one interpreter that has done their imports, which is most of their cost.

Forking is safe here and not in the harness: this process has no keys, no data and no threads.
"""

import gc
import json
import os
import signal
import socket
import sys
import traceback
from contextlib import suppress
from typing import NoReturn

from ipyrlm import sandbox
from ipyrlm.repl import worker

MAX_ORDER_BYTES = 1 << 17


def main() -> None:
    sandbox.die_with_parent(int(sys.argv[1]))
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    gc.freeze()  # A collection in a worker would otherwise copy every shared page.
    own_pid = os.getpid()
    with socket.socket(fileno=os.dup(0)) as orders:
        orders.send(b"ready")
        while (order := socket.recv_fds(orders, MAX_ORDER_BYTES, 3))[0]:
            environment, streams = order[:2]
            if (pid := os.fork()) == 0:
                orders.close()
                _become_worker(json.loads(environment), streams, own_pid)
            for stream in streams:
                os.close(stream)
            orders.send(str(pid).encode())
    with suppress(ChildProcessError):
        os.wait()  # With SIGCHLD ignored, this lasts until the last worker is gone.
    os._exit(0)


def _become_worker(environment: dict[str, str], streams: list[int], parent: int) -> NoReturn:
    try:
        for standard, stream in enumerate(streams):
            os.dup2(stream, standard)
            os.close(stream)
        os.environ.update(environment)
        os.chdir(environment["IPYRLM_SCRATCH"])
        worker.serve(parent)
    except BaseException:
        traceback.print_exc()
    os._exit(1)


if __name__ == "__main__":
    main()
