import os
import subprocess
import sys
import tempfile
import textwrap
from pathlib import Path

import pytest

from ipyrlm.sandbox import clean_environment, unavailable

NOBODY = {"user": 65534, "group": 65534, "extra_groups": []}
PRELUDE = """
import errno, os, sys
from pathlib import Path
from ipyrlm.sandbox import *

scratch, granted, outside = (Path(sys.argv[1], name) for name in ("scratch", "granted", "outside"))
secret = outside / "secret"

def outcome(attempt):
    try:
        attempt()
    except OSError as error:
        return errno.errorcode[error.errno]
    return "done"
"""
CONFINE = """
die_with_parent(os.getppid())
limit_resources(2 * 2**30)
restrict_files([granted, outside / "one file", outside / "missing"], scratch)
restrict_calls()
self_test(scratch, secret)
"""


class Cage:
    """Three folders, and a way to run code in a process that is confined to two of them."""

    def __init__(self, root, identity=()):
        self.root, self.identity = root, dict(identity)
        self.scratch, self.granted, self.outside = (
            root / name for name in ("scratch", "granted", "outside")
        )
        for folder in (self.scratch, self.granted, self.outside):
            folder.mkdir()
        (self.granted / "log").write_text("granted")
        (self.outside / "one file").write_text("granted alone")
        (self.outside / "secret").write_text("secret")

    def command(self, code, *, before="", confine=CONFINE):
        parts = (PRELUDE, before, confine, code)
        return [sys.executable, "-c", "\n".join(map(textwrap.dedent, parts)), str(self.root)]

    def run(self, code, *, environment=(), **how):
        done = subprocess.run(
            self.command(code, **how),
            env=clean_environment(self.scratch) | dict(environment),
            cwd=self.outside,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            **self.identity,
        )
        assert (done.returncode, done.stderr) == (0, "")
        return done.stdout.strip()

    def outcomes(self, attempts, **how):
        """For each expression, "done" or the name of the error that it met."""
        code = "\n".join(f"print(outcome(lambda: {attempt}))" for attempt in attempts)
        return dict(zip(attempts, self.run(code, **how).split(), strict=True))


def users():
    """Root tests as `nobody` too, unless the interpreter is in root's private folders."""
    if sys.platform != "linux" or os.geteuid() != 0:
        return ["this user"]
    try:
        subprocess.run([sys.executable, "-c", "import ipyrlm"], check=True, **NOBODY)
    except (PermissionError, subprocess.CalledProcessError):
        return ["root"]
    return ["root", "nobody"]


@pytest.fixture(params=users())
def cage(request, tmp_path):
    if reason := unavailable():
        pytest.skip(reason)
    if request.param != "nobody":
        yield Cage(tmp_path)
        return
    with tempfile.TemporaryDirectory() as root:
        cage = Cage(Path(root), NOBODY)
        for path in (cage.root, *cage.root.rglob("*")):
            os.chown(path, NOBODY["user"], NOBODY["group"])
        yield cage
