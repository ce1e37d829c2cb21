import shutil
from pathlib import Path

import pytest

from command_line import ipyrlm
from driving import LOG, cell, in_turn
from ipyrlm import sandbox
from ipyrlm.cli import main
from ipyrlm.core.errors import UsageError
from ipyrlm.core.folders import config_folder, state_folder
from ipyrlm.headless import output_folder


def texts_in(folder):
    files = (path for path in folder.rglob("*") if path.is_file())
    return {path.relative_to(folder).as_posix(): path.read_text() for path in files}


@pytest.fixture
def out(tmp_path):
    (tmp_path / "out/notes").mkdir(parents=True)
    for name in ("a.csv", "same.txt", "untouched.txt", "notes/b.md"):
        (tmp_path / "out" / name).write_text(f"my {name}")
    return tmp_path / "out"


def test_what_is_replaced_or_deleted_is_kept_even_if_the_run_fails(out, capsys):
    (out / "a.~1~.csv").write_text("older")
    (out / "link").symlink_to("untouched.txt")
    with pytest.raises(KeyboardInterrupt), output_folder.watched(out, []):
        (out / "a.csv").write_text("new")
        (out / "same.txt").write_text("my same.txt")
        (out / "fresh.csv").write_text("fresh")
        (out / "link").unlink()
        shutil.rmtree(out / "notes")
        raise KeyboardInterrupt
    assert texts_in(out) == {
        "a.csv": "new",
        "a.~1~.csv": "older",
        "a.~2~.csv": "my a.csv",
        "fresh.csv": "fresh",
        "link.~1~": "my untouched.txt",
        "notes/b.~1~.md": "my notes/b.md",
        "same.txt": "my same.txt",
        "untouched.txt": "my untouched.txt",
    }
    said = capsys.readouterr().err
    assert f"  {out}/fresh.csv (5 " in said
    assert f"It replaced a.csv. The earlier file is kept as {out}/a.~2~.csv" in said
    assert "It deleted notes/b.md" in said
    assert "untouched" not in said
    assert texts_in(state_folder()) == {}


def test_a_file_that_cannot_be_put_back_stays_in_its_copy(out, capsys):
    with output_folder.watched(out, []):
        shutil.rmtree(out / "notes")
        (out / "notes").write_text("in the way")
    kept = capsys.readouterr().err.splitlines()[-1].partition("kept as ")[2]
    assert Path(kept).read_text() == "my notes/b.md"


@pytest.mark.parametrize(
    ("folder", "message"),
    [
        ("app.log", "needs the name of a folder"),
        ("data", "could change the data that it cites"),
        ("checkout", ".git"),
        ("settings", "may not write to"),
        ("out", "over 3 files"),
    ],
)
def test_folders_that_are_refused(server, out, tmp_path, monkeypatch, capsys, folder, message):
    monkeypatch.setattr(output_folder, "MAX_FILES", 3)
    for made in ("data", "checkout/.git"):
        (tmp_path / made).mkdir(parents=True)
    (tmp_path / "data/app.log").write_text(LOG)
    folder = str(config_folder()) if folder == "settings" else folder
    assert main(["ask", "Why?", "data/app.log", "--out", folder]) == 2
    assert message in capsys.readouterr().err


def test_earlier_results_in_a_logs_folder_are_not_taken_for_data(tmp_path):
    (out := tmp_path / "logs/out").mkdir(parents=True)
    (tmp_path / "logs/app.log").write_text(LOG)
    with output_folder.watched(out, [str(out.parent)]):
        (out / "errors.csv").write_text("line\n1\n")
    refusal = pytest.raises(UsageError, match=r"data that it cites, .*errors\.csv")
    with refusal, output_folder.watched(out, [str(out.parent)]):
        pass


@pytest.mark.slow
@pytest.mark.skipif(bool(sandbox.unavailable()), reason="needs confinement")
def test_a_run_writes_in_the_folder_and_nowhere_else(server, out, tmp_path):
    count = "log.sql('SELECT count(*) n FROM log')"
    server.respond = in_turn(
        cell(f"{count}.write_csv('out/a.csv')"),
        cell(f"{count}.write_csv('beside.csv')"),
        cell("log.write('beside.csv')"),
        cell("FINAL('Saved.')"),
    )
    done = ipyrlm("ask", "Save the count", "app.log", "--out", "out")
    assert (done.returncode, done.stdout) == (0, "Saved.\n"), done.stderr
    assert texts_in(out).items() >= {"a.csv": "n\n6\n", "a.~1~.csv": "my a.csv"}.items()
    assert f"The run wrote 1 file:\n  {out}/a.csv" in done.stderr
    assert "PermissionError" in done.stderr
    assert f"Cannot write beside.csv: Permission denied. Write in {out}." in done.stderr
    assert f"in the folder {out}\n" in server.calls[0].prompt
    assert "the working folder is read-only" in server.calls[0].prompt
    assert not (tmp_path / "beside.csv").exists()
