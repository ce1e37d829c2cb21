import shutil
import subprocess
from pathlib import Path

import pytest

from driving import contents
from ipyrlm.core.errors import Refused, UsageError
from ipyrlm.tools import snapshots
from ipyrlm.tools.undo import Changes, undo


@pytest.fixture
def project(tmp_path):
    folder = tmp_path / "project"
    (folder / "src/empty").mkdir(parents=True)
    (folder / "src/a.py").write_text("a")
    (folder / "b.txt").write_text("b")
    (folder / "link").symlink_to("b.txt")
    return folder


def run(project, *commands):
    taker = snapshots.Snapshots(project.parent / "copies")
    changes = Changes.new(project, taker)
    for step, command in enumerate(commands, start=1):
        before = taker.of_folders([project], (), bounded=True)
        subprocess.run(command, shell=True, cwd=project, check=True)
        changes.record(step, before, taker.of_folders([project], (), bounded=True))


@pytest.mark.parametrize(
    "command",
    [
        "printf c > b.txt",
        "chmod 700 b.txt src",
        "rm -r src link",
        "mkdir -p x/y && touch x/y/z && ln -s .. x/up",
        "mv src lib && ln -s lib src",
        "rm -r src b.txt && touch src && mkdir b.txt && touch b.txt/c",
        "rm link b.txt && touch link && ln -s src b.txt",
    ],
)
def test_any_change_is_undone_to_the_byte(project, command):
    before = contents(project)
    run(project, command)
    assert contents(project) != before
    undo(project, [])
    assert contents(project) == before


def test_steps_and_questions_are_undone_from_the_last(project):
    run(project, "printf 1 > b.txt")
    run(project, "printf 2 > b.txt", "printf 3 > b.txt", "printf 4 > b.txt", "printf 5 > b.txt")
    for words, wanted in [([], "4"), (["2"], "2"), (["all"], "1"), ([], "b")]:
        undo(project, words)
        assert (project / "b.txt").read_text() == wanted
    with pytest.raises(UsageError, match="nothing to undo"):
        undo(project, [])


def test_what_the_user_changed_since_is_never_overwritten(project):
    run(project, "printf c > b.txt; printf c > src/a.py; mkdir new; touch new/made")
    (project / "b.txt").write_text("mine")
    (project / "new/mine").touch()
    before = contents(project)
    with pytest.raises(UsageError, match=r"changed since: b\.txt"):
        undo(project, [])
    assert contents(project) == before
    undo(project, ["--skip-changed"])
    assert [(project / name).read_text() for name in ("b.txt", "src/a.py")] == ["mine", "a"]
    assert [path.name for path in (project / "new").iterdir()] == ["mine"]


def test_nor_is_what_they_changed_between_two_steps(project):
    taker = snapshots.Snapshots(project.parent / "copies")
    changes, path = Changes.new(project, taker), project / "b.txt"
    for step in (1, 2):
        before = taker.of([path])
        path.write_text(f"step {step}")
        changes.record(step, before, taker.of([path]))
        path.write_text("mine" if step == 1 else "step 2")
    with pytest.raises(UsageError, match="changed since"):
        undo(project, ["all"])


def test_limits_are_stated(project, monkeypatch):
    monkeypatch.setattr(snapshots, "MAX_FILE_BYTES", 0)
    run(project, "rm b.txt")
    assert "not restored: b.txt" in undo(project, [])
    monkeypatch.setattr(snapshots, "MAX_FILES", 2)
    with pytest.raises(Refused, match="over 2 files"):
        run(project, "true")


def test_the_first_format_opens(tmp_path):
    saved = shutil.copytree(Path(__file__).parents[1] / "samples/undo-v1", tmp_path / "saved")
    record = saved / "changes.json"
    record.write_text(record.read_text().replace("/projects/shop", str(tmp_path)))
    Changes(saved, snapshots.Snapshots(tmp_path / "copies")).undo(None)
    assert (tmp_path / "a.txt").read_text() == "before\n"
