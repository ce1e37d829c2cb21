"""A stock ipykernel, confined. Arguments: connection file, granted folder, forbidden file."""

import os
import shutil
import sys
import threading
from pathlib import Path

from ipyrlm import sandbox

connection_file, granted, forbidden = map(Path, sys.argv[1:])
scratch = Path(os.environ["IPYRLM_SCRATCH"])

# Its folder holds the keys of every other kernel.
own_connection_file = shutil.copy(connection_file, scratch / "connection.json")
sandbox.limit_resources(2 * 2**30)
sandbox.restrict_files([granted], scratch)


def serve():
    # The debugger needs a process and a socket; psutil would search /proc for children at shutdown.
    sys.modules["debugpy"] = sys.modules["psutil"] = None
    from ipykernel import kernelapp

    heartbeat_bound = threading.Event()

    class Heartbeat(kernelapp.Heartbeat):
        """The one socket that is bound in a thread, perhaps after `initialize` has returned."""

        def _bind_socket(self):
            super()._bind_socket()
            heartbeat_bound.set()

    kernelapp.Heartbeat = Heartbeat
    app = kernelapp.IPKernelApp.instance()
    app.initialize(["-f", str(own_connection_file), "--HistoryManager.hist_file=:memory:"])
    app.debug_shell_socket.close(linger=0)  # It would try to connect ten times a second.
    if not heartbeat_bound.wait(10):
        sys.exit("The heartbeat's port could not be bound.")
    sandbox.restrict_calls(serving=True)
    sandbox.self_test(scratch, forbidden)
    app.start()


serve()
