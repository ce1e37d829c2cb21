"""Run the `ipyrlm` command as a shell would."""

import subprocess
import sys

COMMAND = [sys.executable, "-m", "ipyrlm"]


def ipyrlm(*arguments, piped=""):
    return subprocess.run([*COMMAND, *arguments], capture_output=True, text=True, input=piped)
