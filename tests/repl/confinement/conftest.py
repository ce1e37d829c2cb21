import os
import subprocess
import sys
import textwrap

import pytest

from ipyrlm.repl.confinement import clean_environment, unavailable

PRELUDE = """
import errno, os, sys
from pathlib import Path
from ipyrlm.repl.confinement import *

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

    def __init__(self, root):
        self.root = root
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
        )
        assert (done.returncode, done.stderr) == (0, "")
        return done.stdout.strip()

    def outcomes(self, attempts, **how):
        """For each expression, "done" or the name of the error that it met."""
        code = "\n".join(f"print(outcome(lambda: {attempt}))" for attempt in attempts)
        return dict(zip(attempts, self.run(code, **how).split(), strict=True))


@pytest.fixture
def cage(tmp_path):
    if reason := unavailable():
        pytest.skip(reason)
    return Cage(tmp_path)


@pytest.fixture
def root_only():
    if os.geteuid() != 0:
        pytest.skip("only root can become another user")
