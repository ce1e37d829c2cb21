"""The small subcommands: install, lab, trust, clear and undo."""

import json
import os
import sys
import tempfile
from argparse import Namespace
from importlib.util import find_spec
from pathlib import Path

from ipyrlm import sandbox
from ipyrlm.cli.terminal import confirm
from ipyrlm.core.errors import RlmError, UsageError
from ipyrlm.headless.stderr import is_interactive
from ipyrlm.store import settings_layers


def install(options: Namespace) -> None:
    from jupyter_client.kernelspec import KernelSpecManager

    from ipyrlm.headless.kernel_client import kernel_spec

    for name in ("rlm",) if sandbox.unavailable() else ("rlm", "rlm-confined"):
        with tempfile.TemporaryDirectory() as folder:
            Path(folder).chmod(0o755)
            Path(folder, "kernel.json").write_text(json.dumps(kernel_spec(name), indent=2))
            place = KernelSpecManager().install_kernel_spec(
                folder, name, user=not options.prefix, prefix=options.prefix
            )
        print(f"Installed {name} in {place}")


def lab(options: Namespace) -> None:
    if find_spec("jupyterlab") is None:
        raise RlmError(f"JupyterLab is missing. Run: {sys.executable} -m pip install jupyterlab")
    arguments = ["--MappingKernelManager.default_kernel_name=rlm", *options.arguments]
    if options.lessons:
        from ipyrlm.cli.lessons import copy_lessons

        first = copy_lessons(Path.cwd())
        # As a URL, so that the address that is printed opens it too.
        arguments[:0] = [str(first.parent), f"--LabApp.default_url=/lab/tree/{first.name}"]
    sys.stdout.flush()
    os.execv(sys.executable, [sys.executable, "-P", "-m", "jupyterlab", *arguments])


def trust(options: Namespace) -> None:
    project = settings_layers.project_file(Path.cwd())
    if project is None:
        raise UsageError(f"There is no {settings_layers.PROJECT_FILE} in or above this folder.")
    content = project.read_bytes()
    settings_layers.trust(project, content)
    print(f"{content.decode(errors='replace').strip()}\n\nTrusted {project}, until it changes.")


def clear(options: Namespace) -> None:
    from ipyrlm.store import clear_all

    print(clear_all())


def undo(options: Namespace) -> None:
    from ipyrlm.effects.undo.command import Undo

    words = [options.step] if options.step else []
    if options.skip_changed:
        words.append("--skip-changed")
    if options.dry_run:
        words.append("--dry-run")
    try:
        folder = Path.cwd()
    except FileNotFoundError:  # A step has deleted it, but the shell remembers its name.
        folder = Path(os.environ.get("PWD", "."))
    planned = Undo(folder, words)
    if (question := planned.confirmation) and is_interactive() and not confirm(question):
        raise UsageError("Not confirmed, so nothing was undone.")
    print(planned.carry_out())
