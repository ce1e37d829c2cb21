import errno
import os
import re
import shutil
import subprocess
import tempfile
from contextlib import suppress
from itertools import count
from pathlib import Path
from unittest.mock import patch

import pytest
from hypothesis import given
from hypothesis import strategies as st

from driving import contents
from ipyrlm.core.errors import Refused, RlmError, UsageError
from ipyrlm.effects.proposals import put
from ipyrlm.effects.rules import ProjectScope
from ipyrlm.effects.shell.denied_commands import AffectedPaths, affected_paths
from ipyrlm.effects.undo import snapshots
from ipyrlm.effects.undo.changes import ChangeStore
from ipyrlm.effects.undo.command import Undo
from ipyrlm.effects.undo.recorder import Recorder
from ipyrlm.effects.undo.rescue import rescues_folder

LARGE = "too large to copy. " * 9
UNSEEN = AffectedPaths()


@pytest.fixture(autouse=True)
def small_limit(monkeypatch):
    monkeypatch.setattr(snapshots, "MAX_FILE_BYTES", 100)


@pytest.fixture
def project(tmp_path):
    folder = tmp_path / "project"
    (folder / "src/empty").mkdir(parents=True)
    (folder / ".git").mkdir()
    for name, text in {"src/a.py": "a", "b.txt": "b", "big": LARGE, ".git/HEAD": "main"}.items():
        (folder / name).write_text(text)
    (folder / "link").symlink_to("b.txt")
    return folder


def recorder_for(project, question="Go", say=print):
    return Recorder(
        project, question, [project], snapshots.FileCopies(project.parent / "copies"), say
    )


def run(project, *commands, question="Go"):
    """One question, with a command in each step. Returns what the user was told."""
    said = []
    recorder = recorder_for(project, question, said.append)
    try:
        for step, command in enumerate(commands, start=1):
            recorder.before_command(
                step, affected_paths(ProjectScope(project).commands(command), [project])
            )
            subprocess.run(command, shell=True, cwd=project, check=True)
            recorder.catch_up(done=True)
    finally:
        recorder.close()
    return said


def undo(project, *words):
    return Undo(project, words).carry_out()


def rescued(said):
    folder = Path(re.search("is kept in (.*)", said)[1])
    files = (path for path in folder.glob("*/**/*") if path.is_file())
    return {str(path.relative_to(folder)): path.read_text() for path in files}


def texts_in(*folders):
    files = (path for folder in folders for path in folder.rglob("*") if path.is_file())
    return {path.read_text() for path in files}


@pytest.mark.parametrize(
    "commands",
    [
        "printf c > b.txt",
        "chmod 700 b.txt big; chmod 500 src",
        "rm -r src link",
        "mkdir -p x/y && touch x/y/z && ln -s .. x/up",
        "mv src lib && ln -s lib src",
        "rm -r src b.txt && touch src && mkdir b.txt && touch b.txt/c",
        "rm link b.txt && touch link && ln -s src b.txt",
        "mv src lib THEN printf c > lib/a.py",
        "mv src x && mkdir src && mv x src/src",
        "mv .git old && mkdir .git THEN touch .git/new",
        "touch \"$(printf 'caf\\351')\"",
        "rm big",
        "printf c > big THEN printf d >> big",
        "printf c >> big THEN mv big src/",
        "echo big | xargs rm",
        "mv big src/ THEN gzip src/big",
        "mv big ..",
    ],
)
def test_any_change_is_undone_to_the_byte(project, commands):
    before = contents(project)
    assert not run(project, *commands.split(" THEN "))
    assert contents(project) != before
    undo(project, "all").encode()
    assert contents(project) == before


@pytest.mark.parametrize(
    "command",
    [
        "mkdir archive && mv big b.txt archive/",
        "mv .git .git.bak",
        "mv src lib",
        "mv big x && mv b.txt big && mv x b.txt",
        "mv ../outside ../folder src/",
        "mv -t src ../outside",
        "mv b.txt big -vt ../folder",
        "mv b.txt --target-directory=../folder big",
        "mv b.txt big src .git ../folder/",
        "mkdir ../new && mv src big ../new",
    ],
)
def test_a_move_is_undone_as_a_move(project, command):
    def inodes():
        found = (path for path in project.parent.rglob("*") if "copies" not in path.parts)
        return {path: path.lstat().st_ino for path in found}

    (project.parent / "folder").mkdir()
    for name in ("outside", "folder/inner"):
        (project.parent / name).write_text(LARGE)
    before = inodes()
    run(project, command)
    assert " back to " in undo(project).partition("\n")[2]
    assert inodes() == before


def test_what_came_from_nowhere_that_is_known_is_rescued_whatever_its_size(project):
    (project.parent / "outside").write_text(LARGE)
    run(project, "echo ../outside | xargs -I{} mv {} .")
    assert rescued(undo(project)) == {"before-undo/project/outside": LARGE}


def test_what_the_user_saved_during_a_command_is_shown_first_and_then_rescued(project):
    recorder = recorder_for(project)
    recorder.before_command(1, UNSEEN)
    (project / "b.txt").write_text("saved")
    (project / "src/new.md").write_text("created")
    recorder.close()
    before = contents(project)
    assert undo(project, "--dry-run").splitlines()[:4] == [
        'This would go back to before step 1 of "Go":',
        f"  remove   {project}/src/new.md",
        f"  restore  {project}/b.txt",
        "Whatever you or another program saved while a command ran is among these.",
    ]
    assert contents(project) == before and not rescues_folder().exists()
    assert rescued(undo(project)) == {
        "before-undo/project/b.txt": "saved",
        "before-undo/project/src/new.md": "created",
    }


def test_steps_and_questions_are_undone_from_the_last(project):
    run(project, "printf 1 > b.txt", question="First")
    run(project, "printf 2 > b.txt", "printf 3 > b.txt", "printf 4 > b.txt", "printf 5 > b.txt")
    for words, wanted in [([], "4"), (["2"], "2"), (["all"], "1")]:
        assert Undo(project, words).confirmation is None
        undo(project, *words)
        assert (project / "b.txt").read_text() == wanted
    assert 'step 1 of "First"' in Undo(project, []).confirmation
    assert "an earlier one" in undo(project)
    assert (project / "b.txt").read_text() == "b"
    with pytest.raises(UsageError, match="nothing to undo"):
        undo(project)


def test_caches_environments_and_a_growing_log_are_no_step_to_undo(project):
    tools = "mkdir src/__pycache__ env target; touch env/pyvenv.cfg target/CACHEDIR.TAG .coverage"
    run(project, "printf c > b.txt", f"{tools}; echo more | sh -c 'cat >> $0' big")
    run(project, "mkdir .pytest_cache; touch .pytest_cache/README.md")
    assert "step 1" in undo(project)
    assert (project / "b.txt").read_text() == "b" and (project / "env/pyvenv.cfg").exists()


def test_a_log_that_the_question_made_and_code_beside_logs_are_undone(project):
    (project / "logs").mkdir()
    (project / "logs/parse.py").write_text("a")
    before = contents(project)
    append = "echo more | sh -c 'cat >> $0'"
    run(project, "echo 1 > test.log", f"{append} test.log; {append} logs/parse.py")
    undo(project, "all")
    assert contents(project) == before


def test_a_question_that_left_nothing_to_undo_is_not_mistaken_for_the_one_before(project):
    run(project, "printf c > b.txt", question="First")
    run(project, "touch .git/new")
    assert 'step 1 of "First"' in Undo(project, []).confirmation


@pytest.mark.parametrize(("name", "left"), [("app.log", "123"), ("events.csv", "13")])
def test_a_program_that_is_writing_a_file_keeps_hold_of_it(project, name, left):
    with (project / name).open("ab", buffering=0) as file:
        file.write(b"1")
        recorder = recorder_for(project)
        recorder.before_command(1, UNSEEN)
        (project / "b.txt").write_text("c")
        file.write(b"2")
        recorder.close()
        undo(project)
        file.write(b"3")
    assert [(project / read).read_text() for read in (name, "b.txt")] == [left, "b"]


def test_a_large_file_that_is_written_anew_is_not_taken_for_a_log_that_grew(project):
    [said] = run(project, "sh -c 'seq 100 > $0' big")
    assert said.endswith(f"no copy of: {project}/big.")


def test_a_large_file_that_was_moved_and_then_changed_comes_back_as_it_is(project):
    run(project, "mkdir data && mv big data/", "sh -c 'printf X 1<> $0' data/big")
    assert f"{project}/big with its new contents" in undo(project, "all")
    assert (project / "big").read_text() == f"X{LARGE[1:]}"


def test_what_a_background_command_wrote_late_stays_its_own_step(project):
    recorder = recorder_for(project)
    recorder.before_command(1, UNSEEN)
    with recorder.editing(2, project / "src/a.py"):
        (project / "src/a.py").write_text("edited")
    (project / "b.txt").write_text("late")
    recorder.close()
    for wanted in (["a", "late"], ["a", "b"]):
        undo(project)
        assert [(project / name).read_text() for name in ("src/a.py", "b.txt")] == wanted


def test_what_the_user_changed_since_is_never_overwritten(project):
    run(project, "printf c > b.txt; printf c > src/a.py; mkdir new; touch new/made")
    (project / "b.txt").write_text("mine")
    (project / "new/mine").touch()
    before = contents(project)
    with pytest.raises(UsageError, match=f"changed since:\n  {project}/b.txt"):
        undo(project)
    assert contents(project) == before
    undo(project, "--skip-changed")
    assert [(project / name).read_text() for name in ("b.txt", "src/a.py")] == ["mine", "a"]
    assert [path.name for path in (project / "new").iterdir()] == ["mine"]


def test_nor_is_what_they_changed_between_two_steps(project):
    recorder, path = recorder_for(project), project / "b.txt"
    for step in (1, 2):
        with recorder.editing(step, path):
            path.write_text(f"step {step}")
        path.write_text("mine" if step == 1 else "step 2")
    with pytest.raises(UsageError, match="changed since"):
        undo(project, "all")
    assert rescued(undo(project, "all", "--skip-changed")) == {
        "before-step-1/project/b.txt": "b",
        "before-step-2/project/b.txt": "mine",
    }


def test_the_open_notebook_is_left_alone_unless_it_is_deleted(project, monkeypatch):
    monkeypatch.setenv("JPY_SESSION_NAME", str(project / "b.txt"))
    run(project, "printf saved > b.txt", "rm b.txt")
    undo(project, "all")
    assert (project / "b.txt").read_text() == "saved"


def test_the_deletion_of_our_own_working_folder_is_recorded(project, monkeypatch):
    shutil.rmtree(project / ".git")
    before = contents(project)
    monkeypatch.chdir(project)
    monkeypatch.setenv("JPY_SESSION_NAME", "Untitled.ipynb")
    run(project, "rm -r ../project")
    undo(project)
    assert contents(project) == before


def test_hard_links_and_the_owner_come_back(project):
    (project / "twin").hardlink_to(project / "b.txt")
    owner = (1234, 5678) if os.geteuid() == 0 else (os.getuid(), os.getgid())
    os.chown(project / "src/a.py", *owner)
    run(project, "printf changed > b.txt; rm src/a.py")
    assert set(rescued(undo(project)).values()) == {"changed"}
    assert (project / "twin").read_text() == "b" and (project / "twin").samefile(project / "b.txt")
    status = (project / "src/a.py").stat()
    assert (status.st_uid, status.st_gid) == owner


def test_limits_are_stated(project, monkeypatch):
    assert recorder_for(project).large_files(UNSEEN) == [project / "big"]
    [said] = run(project, "sh -c 'printf c > $0' big; echo .git | xargs -I{} mv {} ..")
    assert said.endswith(f"no copy of: {project}/.git, {project}/big.")
    assert f"{project}/big (not restored" in undo(project)
    monkeypatch.setattr(snapshots, "MAX_FILES", 2)
    with pytest.raises(Refused, match="over 2 files"):
        run(project, "true")


def full(*_, **__):
    raise OSError(errno.ENOSPC, "No space left on device")


def test_with_no_room_for_a_copy_an_effect_is_refused_before_it_runs(project, monkeypatch):
    usage, before = shutil.disk_usage(project)._replace(free=100), contents(project)
    monkeypatch.setattr(shutil, "disk_usage", lambda _: usage)
    with pytest.raises(Refused, match="no copy could be kept for undo"):
        run(project, "rm b.txt")
    with pytest.raises(Refused), recorder_for(project).editing(1, project / "b.txt"):
        put(project / "b.txt", b"c")
    assert contents(project) == before


def test_if_the_command_fills_the_disk_the_user_is_told_where_the_copies_are(project, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(project.parent))
    monkeypatch.setattr(ChangeStore, "save", full)
    [said] = run(project, "rm b.txt")
    assert texts_in(Path(re.fullmatch(r"Step 1 cannot be undone.* are in (.*)\.", said)[1])) == {
        "b"
    }


def test_an_undo_that_fails_changes_nothing_and_can_be_tried_again(project):
    before = contents(project)
    run(project, "touch first", "mv src lib; printf c > b.txt; touch new; rm link; chmod 700 big")
    after = contents(project)
    with (
        patch.object(ChangeStore, "save", full),
        pytest.raises(RlmError, match="Nothing was undone"),
    ):
        undo(project)
    assert contents(project) == after
    undo(project, "all")
    assert contents(project) == before


def opened_sample(version, folder):
    saved = ChangeStore.new(folder).folder
    shutil.copytree(Path(__file__).parents[1] / f"samples/undo-v{version}", saved)
    record = saved / "changes.json"
    record.write_text(record.read_text().replace("/projects/shop", str(folder)))


def test_the_first_format_opens(tmp_path):
    opened_sample(1, tmp_path)
    undo(tmp_path)
    assert (tmp_path / "a.txt").read_text() == "before\n"


def test_the_second_format_opens(tmp_path):
    opened_sample(2, tmp_path)
    assert '"Tidy up"' in undo(tmp_path)
    assert (tmp_path / "a.txt").read_text() == "before\n"


NAMES = st.sampled_from(["a", "b", "d", "d/a", "d/e", "d/e/a", "e", "e/a", "node_modules"])
SAVE = st.tuples(st.just("save"), NAMES, st.booleans())
OPERATIONS = st.one_of(
    SAVE,
    st.tuples(st.sampled_from(["move", "move", "link"]), NAMES, NAMES),
    st.tuples(st.sampled_from(["delete", "overwrite"]), NAMES, st.none()),
)
EVENTS = st.one_of(
    st.tuples(st.sampled_from(["command", "job"]), st.lists(OPERATIONS, min_size=1, max_size=3)),
    st.tuples(st.sampled_from(["edit", "user"]), SAVE),
    st.tuples(st.just("undo"), st.sampled_from([(), ("2",), ("all",), ("all", "--skip-changed")])),
)


class World:
    """A folder in which each save has a text of its own."""

    def __init__(self, top):
        self.project, self._numbers = top / "project", count()
        for name, is_large in [("a", False), ("b", True), ("d/a", True), ("d/e/a", False)]:
            self.do("save", name, is_large)

    def do(self, verb, name, other):
        path = self.project / name
        if "node_modules" in (name, other) and (verb != "move" or path.is_dir()):
            return  # Undo does not claim to cover what is inside it.
        with suppress(OSError):
            if verb == "save":
                path.parent.mkdir(parents=True, exist_ok=True)
                text = f"{next(self._numbers)} {LARGE * other}"
                (draft := self.project.parent / "draft").write_text(text)
                draft.replace(path)
            elif verb == "overwrite":
                if path.is_file() and is_editable(path):
                    path.write_text(f"{next(self._numbers)}")
            elif verb == "move":
                path.rename(self.project / other)
            elif verb == "link":
                (self.project / other).hardlink_to(path)
            else:
                shutil.rmtree(path) if path.is_dir() else path.unlink()


def is_editable(path):
    return not path.exists() or (path.is_file() and LARGE not in path.read_text())


@given(st.lists(EVENTS, min_size=1, max_size=8))
def test_every_byte_that_ever_existed_can_still_be_had(events):
    """But for what users overwrite themselves, and what one command both makes and destroys."""
    with tempfile.TemporaryDirectory() as top, patch.dict(os.environ, IPYRLM_HOME=top):
        world = World(Path(top).resolve())
        project, recorder = world.project, recorder_for(world.project)
        start, existed = contents(project), texts_in(project)
        job_runs = False
        for step, (who, what) in enumerate(events, start=1):
            if who in ("command", "job"):  # A save among these may as well be the user's.
                if who == "command" or not job_runs:
                    recorder.before_command(step, UNSEEN)
                for operation in what:
                    world.do(*operation)
                job_runs = who == "job"
                recorder.catch_up(done=not job_runs)
            elif who == "edit" and is_editable(project / what[1]):
                with recorder.editing(step, project / what[1]):
                    world.do(*what)
            elif who == "user":
                texts = texts_in(project)
                world.do(*what)
                existed -= texts - texts_in(project)
            elif who == "undo":
                recorder.close()
                with suppress(UsageError):
                    undo(project, *what)
                recorder, job_runs = recorder_for(project), False
            existed |= texts_in(project)
        recorder.close()
        while ChangeStore.of_project(project):
            undo(project, "all", "--skip-changed")
        assert existed <= texts_in(project, rescues_folder())
        if all(who != "user" for who, _ in events):
            assert contents(project) == start
