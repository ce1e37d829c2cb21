"""The command works outside the checkout, however it was installed."""

import subprocess
import sys
from pathlib import Path

import pytest

from driving import LOG, cell, in_turn, pointed_at
from loopback import Loopback

PROJECT = Path(__file__).parent.parent
pytestmark = pytest.mark.packaging


def run(*command, **options):
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.mark.parametrize("route", ["wheel", "git"])
def test_ask_works_once_installed(route, tmp_path, monkeypatch):
    if route == "wheel":
        run(sys.executable, "-m", "build", "--outdir", tmp_path, PROJECT)
        (package,) = tmp_path.glob("*.whl")
    else:
        package = f"git+{PROJECT.as_uri()}"
    run(sys.executable, "-m", "venv", tmp_path / "env")
    run(tmp_path / "env/bin/pip", "install", package)
    (tmp_path / "app.log").write_text(LOG)
    count = "FINAL(sub_RLM('Child', log).value if 'log' in dir() else context.count('ERROR'))"
    with Loopback(in_turn(cell(count))) as server:
        for name, value in pointed_at(server).items():
            monkeypatch.setenv(name, value)
        assert (
            run(tmp_path / "env/bin/ipyrlm", "ask", "How many?", "app.log", cwd=tmp_path) == "3\n"
        )
    assert (tmp_path / "env/share/jupyter/kernels/rlm/kernel.json").is_file()
    copy = "from ipyrlm.cli.lessons import *; copy_lessons(Path.cwd())"
    monkeypatch.setenv("JUPYTER_DATA_DIR", str(tmp_path / "jupyter"))
    run(tmp_path / "env/bin/python", "-c", copy, cwd=tmp_path)
    shipped = {path.name for path in (PROJECT / "notebooks").iterdir() if path.is_file()}
    assert {path.name for path in (tmp_path / "ipyrlm-lessons").iterdir()} == shipped
