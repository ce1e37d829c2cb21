"""The `rlm-confined` kernel: it starts the harness, then gives up keys, files and the network."""

import argparse
import json
import os
import shutil
import sys
import tempfile
import threading
from pathlib import Path
from typing import NoReturn

from ipyrlm import sandbox
from ipyrlm.core.errors import RlmError
from ipyrlm.core.folders import WORKING_FILES
from ipyrlm.harness.scratch import KERNEL
from ipyrlm.jupyter import encryption
from ipyrlm.rpc.link import link, start_harness
from ipyrlm.sources.registry import plugin_code

_HANDOVER = "IPYRLM_HANDOVER"
_CONNECTION = Path(WORKING_FILES, "connection.json")


def main() -> None:
    """This runs twice in one process: `_launch` ends in an exec, after which `_serve` runs."""
    if handover := os.environ.pop(_HANDOVER, None):
        _serve(**json.loads(handover))
        return
    parser = argparse.ArgumentParser(prog="python -m ipyrlm.jupyter.confined")
    parser.add_argument("-f", dest="connection_file", type=Path, required=True)
    parser.add_argument("--grant", nargs="*", type=Path, help="in place of the current folder")
    options, _ = parser.parse_known_args()
    if reason := sandbox.unavailable():
        sys.exit(f"This machine cannot confine a kernel ({reason}). Use Python (RLM) instead.")
    encryption.exit_if_unsupported(options.connection_file)
    try:
        _launch(options.connection_file, [Path.cwd()] if options.grant is None else options.grant)
    except RlmError as error:
        sys.exit(str(error))


def _launch(connection_file: Path, granted: list[Path]) -> NoReturn:
    from ipyrlm.store.settings_layers import resolve

    settings = resolve(Path.cwd(), os.environ).settings
    folder = Path(tempfile.mkdtemp(prefix="ipyrlm-")).resolve()
    scratch = folder / KERNEL
    (scratch / WORKING_FILES).mkdir(parents=True)
    (folder / "forbidden").touch()  # The sandbox's self-test must fail to read it.
    # A copy, because the original's folder holds the keys of every other kernel.
    shutil.copyfile(connection_file, scratch / _CONNECTION)
    readable = [str(p.expanduser().resolve()) for p in granted + list(map(Path, settings.grants))]
    harness = start_harness(str(folder), str(scratch), *readable)
    assert harness.stdout and harness.stdin
    pipe = [harness.stdout.fileno(), harness.stdin.fileno()]
    for descriptor in pipe:
        os.set_inheritable(descriptor, True)
    environment = sandbox.clean_environment(scratch)
    environment[_HANDOVER] = json.dumps({"readable": readable, "pipe": pipe})
    environment[sandbox.OUTPUT_FOLDER] = str(sandbox.output_folder() or "")
    environment["JPY_PARENT_PID"] = os.environ.get("JPY_PARENT_PID", "0")
    # Exec, because clearing os.environ would leave the keys in this process's memory.
    os.execve(sys.executable, [sys.executable, "-P", "-m", "ipyrlm.jupyter.confined"], environment)


def _serve(readable: list[str], pipe: list[int]) -> None:
    scratch = Path(os.environ["IPYRLM_SCRATCH"])
    sandbox.limit_resources(os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES"))
    sandbox.restrict_files([*map(Path, readable), *plugin_code()], scratch, sandbox.output_folder())
    link.adopt(os.fdopen(pipe[0], "rb"), os.fdopen(pipe[1], "wb"), on_close=lambda: None)

    sys.modules["debugpy"] = None  # type: ignore[assignment]  # It needs a process and a socket.
    import zmq
    from ipykernel import heartbeat, kernelapp

    from ipyrlm.jupyter.kernel import RlmKernel

    # psutil would search /proc. ipykernel does without it from 7.4, but imports it before that.
    sys.modules["psutil"] = None  # type: ignore[assignment]
    # To send a long message without a copy, ZMQ would start threads, which abort once confined.
    zmq.COPY_THRESHOLD = 2**31 - 1
    bound = threading.Event()

    class Heartbeat(heartbeat.Heartbeat):
        """Reports when its thread has bound its socket, which must be before confinement."""

        def _bind_socket(self) -> None:
            super()._bind_socket()  # type: ignore[no-untyped-call]
            bound.set()

    class ConfinedKernel(RlmKernel):
        def _process_children(self) -> list[object]:
            """It can start no process, and may not search /proc for one at shutdown."""
            return []

    vars(kernelapp)["Heartbeat"] = Heartbeat
    app = kernelapp.IPKernelApp.instance(kernel_class=ConfinedKernel)
    app.initialize(["-f", str(scratch / _CONNECTION), "--HistoryManager.hist_file=:memory:"])
    app.log.addFilter(lambda record: "debugpy" not in str(record.msg))  # ipykernel 6 misses it.
    app.debug_shell_socket.close(linger=0)  # It would try to connect ten times a second.
    if not bound.wait(10):
        sys.exit("The heartbeat's port could not be bound.")
    sandbox.restrict_calls(serving=True)
    sandbox.self_test(scratch, scratch.parent / "forbidden")
    app.start()


if __name__ == "__main__":
    main()
