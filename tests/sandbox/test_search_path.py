"""What is on the search path can be imported when confined. What lies beside it cannot be read."""

import os
from pathlib import Path

import pytest

import driving
import ipyrlm
from driving import cell, in_turn, pointed_at
from ipyrlm.sandbox import unavailable
from ipyrlm.sandbox.libraries import Libraries
from loopback import Loopback

LIBRARY = {
    "alone.py": "",
    "loose/__init__.py": "__import__('pkgutil').get_data('loose', 'data/words.txt')",
    "loose/data/words.txt": "",
    "loose/data/.env": "",
    "space/installed.py": "",
    "installed-1.dist-info/METADATA": "Name: installed\nVersion: 1",
    "installed-1.dist-info/RECORD": "space/installed.py,,\ninstalled-1.dist-info/RECORD,,\n../x,,",
    "keys.json": "",
    "scripts/deploy.py": "",
}
MODULES = ("alone", "loose", "space.installed")
NOT_CODE = ("keys.json", "loose/data/.env", "scripts/deploy.py", "../x")


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    return folder


@pytest.fixture
def importable(cage, monkeypatch):
    """Which of a library's modules are imported, from this working folder."""

    def run(library, working, **environment):
        write(library, LIBRARY | {"../x": ""})
        working.mkdir(parents=True, exist_ok=True)
        monkeypatch.chdir(working)
        for name, value in environment.items():
            monkeypatch.setenv(name, str(value))
        code = f"""
            from importlib import import_module, invalidate_caches
            for name in {NOT_CODE}:
                assert outcome(Path({str(library)!r}, name).read_text) == "EACCES", name
            assert outcome(lambda: os.listdir(outside)) == "EACCES"
            invalidate_caches()
            for name in {MODULES}:
                try: print(import_module(name).__name__)
                except (ImportError, PermissionError): pass
        """
        return tuple(cage.run(code).split())

    return run


@pytest.mark.parametrize(
    ("library", "working", "home", "expected"),
    [
        ("home/lib", "home", "home", MODULES),
        ("home/lib", "home/project", "home", MODULES),
        ("home/project/src", "home/project/notebooks", "home", ("space.installed",)),
        ("home/project", "home/project/notebooks", "home", ()),
        ("work", "work", "home", ()),
        ("home", "work", "home", ()),
    ],
)
def test_pythonpath(cage, importable, library, working, home, expected):
    library, working, home = (cage.outside / name for name in (library, working, home))
    write(home, {".git/HEAD": "", "project/.git/HEAD": ""})
    assert importable(library, working, HOME=home, PYTHONPATH=library) == expected


@pytest.mark.parametrize(("entry", "expected"), [("lib", MODULES), (".", ())])
def test_a_relative_pythonpath(cage, importable, entry, expected):
    working = cage.outside / "work"
    assert importable(working / entry, working, PYTHONPATH=entry) == expected


def test_user_site_with_its_pth_files_and_editable_installs(cage):
    packages = write(cage.outside / "user/site-packages", {"own.py": ""})
    library = write(cage.outside / "lib", LIBRARY)
    hooked = write(cage.outside / "hooked", {"flat/__init__.py": "", "keys.json": ""})
    hook = f"MAPPING = {{'flat': {str(hooked / 'flat')!r}}}"
    write(packages, {"a.pth": f"{library}\nimport __editable___a", "__editable___a.py": hook})
    code = f"""
        import own, alone, loose, space.installed
        for name in ("flat/__init__.py", "keys.json"):
            print(outcome(Path({str(hooked)!r}, name).read_text))
    """
    before = f"import site; site.addsitedir({str(packages)!r})"
    assert cage.run(code, before=before).split() == ["done", "EACCES"]


def test_only_libraries_are_read_from_ld_library_path(cage):
    folder = write(cage.outside / "native", {"libx.so.1": "", "keys.json": ""})
    attempts = [f"(outside / 'native/{name}').read_text()" for name in ("libx.so.1", "keys.json")]
    found = cage.outcomes(attempts, environment={"LD_LIBRARY_PATH": str(folder)})
    assert list(found.values()) == ["done", "EACCES"]


@pytest.mark.slow
@pytest.mark.skipif(bool(unavailable()), reason="needs confinement")
def test_the_confined_kernel_and_its_child_import_from_pythonpath(tmp_path):
    library, project = write(tmp_path / "lib", LIBRARY), write(tmp_path / "work", {"mine.py": ""})
    look = f"""import alone, loose, space.installed, importlib.metadata
try: seen = open({str(project / "mine.py")!r}).read()
except PermissionError: seen = None
found = [importlib.metadata.version('installed'), seen]"""
    path = os.pathsep.join(map(str, [library, project]))
    with (
        Loopback(in_turn(cell(f"{look}\nFINAL(found)"))) as server,
        driving.kernel(project, "rlm-confined", PYTHONPATH=path, **pointed_at(server)) as nb,
    ):
        nb.ok(look)
        assert nb.value("found") == ["1", ""]
        assert nb.value("sub_RLM('Look.', 'text').value") == ["1", None]


def test_our_own_package_is_granted_once(tmp_path, monkeypatch):
    package = Path(ipyrlm.__file__).resolve().parent
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(package.parent)
    granted = [path.resolve() for path in Libraries(tmp_path).readable]
    assert [path for path in granted if path.is_relative_to(package)] == [package]
