import json
import shutil
import subprocess
import sys
from pathlib import Path

from driving import LOG
from ipyrlm.cli import main
from ipyrlm.store.findings import Memory

SAMPLES = Path(__file__).parent.parent / "samples"
SAVE_MANY = """
import sys, msgspec, pathlib
from ipyrlm.store.findings import Finding, Memory
sample = msgspec.json.decode(open(sys.argv[1], "rb").read(), type=Finding)
for n in range(50):
    claim = msgspec.structs.replace(sample.claim, statement=f"{sys.argv[3]} {n}")
    Memory(pathlib.Path(sys.argv[2])).save(msgspec.structs.replace(sample, claim=claim))
"""


def test_a_version_1_finding_opens_beside_a_damaged_one_and_only_in_its_project(tmp_path):
    memory = Memory(tmp_path)
    memory.folder.mkdir(parents=True)
    shutil.copy(SAMPLES / "finding-v1.json", memory.folder)
    (memory.folder / "damaged.json").write_text('{"version": 1, "que')
    (finding,), (damaged,) = memory.load()
    assert repr(finding.claim.counterevidence) == "[app.log:6]"
    assert damaged.name == "damaged.json"
    assert Memory(tmp_path / "other").load() == ([], [])


def test_two_processes_at_once_lose_nothing(tmp_path):
    command = [sys.executable, "-c", SAVE_MANY, SAMPLES / "finding-v1.json", tmp_path]
    writers = [subprocess.Popen([*command, name]) for name in ("one", "other")]
    assert [writer.wait() for writer in writers] == [0, 0]
    findings, unreadable = Memory(tmp_path).load()
    assert (len(findings), unreadable) == (100, [])


def test_a_version_1_answer_verifies(tmp_path, capsys):
    (tmp_path / "app.log").write_text(LOG)
    assert main(["verify", str(SAMPLES / "answer-v1.json"), str(tmp_path / "app.log")]) == 0
    assert "3 of 3 references hold" in capsys.readouterr().out


def test_verify_prints_what_its_terminal_cannot_encode(tmp_path, monkeypatch):
    answer = json.loads((SAMPLES / "answer-v1.json").read_text())
    answer["claims"][0]["statement"] = "Café"
    (tmp_path / "answer.json").write_text(json.dumps(answer), encoding="utf-16")
    (tmp_path / "app.log").write_text(LOG)
    monkeypatch.setenv("PYTHONIOENCODING", "ascii")
    command = [sys.executable, "-m", "ipyrlm", "verify", "answer.json", "app.log"]
    assert subprocess.check_output(command, cwd=tmp_path).startswith(rb"Caf\xe9")
