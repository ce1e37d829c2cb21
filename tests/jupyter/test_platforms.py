"""Other builds of Python, and as much of Windows as can be imitated here."""

import os
import subprocess
import sys
from types import SimpleNamespace

import pytest

import driving
from driving import cell, in_turn, pointed_at
from ipyrlm.core import words
from ipyrlm.effects.shell import process_reaper
from loopback import Loopback

LIKE_CONDA_AND_WINDOWS = """
import os, signal, sys, types
for name in "pidfd_open P_PIDFD memfd_create copy_file_range".split():
    vars(os).pop(name, None)
vars(signal).pop("pidfd_send_signal", None)
if "ipyrlm.harness" in sys.orig_argv:
    from ipyrlm.harness import kernel_repl
    kernel_repl.sys, kernel_repl.os = types.SimpleNamespace(platform="win32"), None
"""


@pytest.fixture(scope="module")
def elsewhere(tmp_path_factory):
    start_up = tmp_path_factory.mktemp("start_up")
    (start_up / "sitecustomize.py").write_text(LIKE_CONDA_AND_WINDOWS)
    folder = tmp_path_factory.mktemp("elsewhere")
    with (
        Loopback(in_turn()) as server,
        driving.kernel(folder, PYTHONPATH=str(start_up), **pointed_at(server)) as nb,
    ):
        yield nb, server


def test_a_child_needs_no_pidfd(elsewhere):
    nb, server = elsewhere
    server.respond = in_turn(cell("import os\nFINAL([os.getpid(), hasattr(os, 'pidfd_open')])"))
    pid, has_pidfd = nb.value("sub_RLM('Look.', 'text').value")
    assert not has_pidfd
    driving.wait_until(lambda: pid not in [child.pid for child in driving.alive(nb.descendants())])


@pytest.mark.slow
@pytest.mark.parametrize(
    "code",
    [
        "while True: pass",
        "import time\nwhile True:\n  try: time.sleep(0.01)\n  except: pass",
        "import asyncio\nawait asyncio.sleep(600)",
    ],
)
def test_on_windows_the_deadline_stops_a_cell_without_a_signal(elsewhere, code):
    nb, server = elsewhere
    server.respond = in_turn(cell("FINAL(1)"))
    nb.ok("%%rlm\nWarm up.")
    server.respond = in_turn(cell(f"begun = True\n{code}"))
    nb.ok("begun = False")
    ran = nb.run("%%rlm --approve auto --timeout 3 --fresh\nGo.")
    assert ran.answer["stop_reason"] == "timeout"
    assert nb.value("begun")


@pytest.mark.parametrize(
    ("platform", "line", "expected"),
    [
        ("win32", r"report C:\Users\me\out.html", ["report", r"C:\Users\me\out.html"]),
        ("win32", r'"C:\Program Files\x.exe" --stdio', [r"C:\Program Files\x.exe", "--stdio"]),
        ("win32", r'\\host\share "D:\a b\" ' + "''", [r"\\host\share", "D:\\a b\\", ""]),
        ("win32", r"report C:\C#\a.html  # it's for Kim", ["report", r"C:\C#\a.html"]),
        ("linux", r"report a\ b.html '#1' #2", ["report", "a b.html", "#1"]),
        ("linux", " # nothing", []),
    ],
)
def test_a_line_is_split_as_its_platform_expects(monkeypatch, platform, line, expected):
    monkeypatch.setattr(words, "sys", SimpleNamespace(platform=platform))
    assert words.split_words(line, comments=True) == expected


def test_on_windows_a_command_lives_as_long_as_a_harness_that_is_not_its_parent(monkeypatch):
    monkeypatch.setattr(process_reaper, "sys", SimpleNamespace(platform="win32"))
    with subprocess.Popen([sys.executable, "-S", "-c", ""]) as ended:
        pass
    assert process_reaper._lives(os.getpid())
    assert not process_reaper._lives(ended.pid)
