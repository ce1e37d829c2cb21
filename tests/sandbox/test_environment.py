import os
import subprocess
import sys

import pytest

from ipyrlm import sandbox
from ipyrlm.core.folders import cache_folder
from ipyrlm.sandbox import clean_environment, landlock


def python(code, **options):
    return subprocess.check_output([sys.executable, "-c", code], text=True, **options).strip()


@pytest.mark.parametrize("setting", [{}, {"IPYRLM_HOME": "~/rlm"}, {"XDG_CACHE_HOME": "/var/c"}])
def test_the_cache_folder_is_still_the_users(tmp_path, monkeypatch, setting):
    monkeypatch.delenv("IPYRLM_HOME")
    for name, value in setting.items():
        monkeypatch.setenv(name, value)
    code = "from ipyrlm.core.folders import *; print(cache_folder()); print(scratch_folder())"
    folders = python(code, env=clean_environment(tmp_path)).splitlines()
    assert folders == [str(cache_folder()), str(tmp_path)]


def test_start_up_loads_nothing_from_the_current_folder(tmp_path, monkeypatch):
    (tmp_path / "ctypes.py").write_text("raise SystemExit('ran unconfined')")
    monkeypatch.setenv("PYTHONPATH", os.pathsep.join(["", "."]))
    code = "import ctypes; print(ctypes.c_int(3).value)"
    assert python(code, env=clean_environment(tmp_path), cwd=tmp_path) == "3"


@pytest.mark.parametrize("platform", ["darwin", "win32"])
def test_other_systems_are_told_why_not(platform):
    code = f"""if True:
        import ctypes, os, pathlib, sys, ipyrlm.core.errors
        sys.platform, sys.modules["resource"] = {platform!r}, None
        del os.uname, os.fork
        from ipyrlm.sandbox import *
        die_with_parent(0)
        limit_resources(1)
        try:
            restrict_calls()
        except ConfinementError:
            print(unavailable())
    """
    assert python(code) == f"confinement needs Linux, and this is {platform}"


def test_without_landlock_nothing_is_half_done(cage, monkeypatch):
    monkeypatch.setattr(landlock, "version", lambda: 0)
    assert "Linux 5.13" in sandbox.unavailable()
    with pytest.raises(sandbox.ConfinementError, match="Landlock"):
        sandbox.restrict_files([], cage.scratch)
