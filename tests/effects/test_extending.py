"""Hooks, skills, MCP and language servers, through a real kernel."""

import asyncio
import json
import os
import shutil
import subprocess
import sys
from pathlib import Path
from typing import get_args

import psutil
import pytest

import driving
from driving import by_question, cell, wait_until
from ipyrlm.core.errors import RlmError, UsageError
from ipyrlm.core.settings import HookEvent
from ipyrlm.effects.language_servers import LanguageServer
from ipyrlm.effects.skills import find_skills
from ipyrlm.store.settings_layers import trust
from loopback import Loopback

pytestmark = pytest.mark.slow

MCP = f"""
[mcp_servers.desk]
command = {json.dumps(sys.executable)}
args = [{json.dumps(str(Path(__file__).with_name("many_tools.py")))}]
"""
JEDI = shutil.which("jedi-language-server", path=Path(sys.executable).parent)


def hooks(**commands):
    return "[hooks]\n" + "".join(f"{on} = {json.dumps(run)}\n" for on, run in commands.items())


def test_each_moment_has_a_hook_once_the_project_is_trusted(nb, tmp_path):
    settings = hooks(**dict.fromkeys(get_args(HookEvent), "cat >> events"))
    (tmp_path / "ipyrlm.toml").write_text(settings + MCP)
    assert "hooks, mcp_servers had no effect" in " ".join(nb.ask("").notices)
    assert "trusted" in nb.run("%%rlm --allow mcp\nGo").error
    nb.ok("%rlm reset")
    assert not (tmp_path / "events").exists()

    nb.configure(settings)
    long = [cell(f"print({n}, 'x' * 900)") for n in range(8)]
    nb.server.respond = by_question(
        Go=[cell("1 / 0"), cell("sub_RLM('Child')"), *long, cell("FINAL(7)")],
        Child=[cell("FINAL(1)")],
    )
    nb.ok("%%rlm --fresh\nGo")
    nb.ok("%rlm compact\n%rlm reset")
    events = [json.loads(line) for line in (tmp_path / "events").read_text().splitlines()]
    assert " ".join(dict.fromkeys(event["event"] for event in events)) == (
        "conversation_start question before_cell after_cell failure before_child after_child "
        "answer before_compaction conversation_end"
    )
    assert events[2] == {
        "version": 1,
        "event": "before_cell",
        "task": "0",
        "step": 1,
        "code": "1 / 0",
    }
    assert [event["answer"]["value"] for event in events if "answer" in event] == [7]


def test_a_hook_blocks_with_a_reason_or_rewrites(nb):
    nb.configure(
        hooks(
            before_cell=[
                "if grep -q secret; then echo Not that. >&2; exit 2; fi",
                """if grep -q old; then echo '{"code": "print(6 * 7)"}'; fi""",
            ],
            before_child="echo No children. >&2; exit 2",
            answer="if grep -q rude; then echo Be polite. >&2; exit 2; fi",
            question="if grep -q salary; then echo Private. >&2; exit 2; fi",
        )
    )
    ran = nb.ask("", "secret = 1", "old", "sub_RLM('Child').text", "FINAL('rude')")
    for said, wanted in zip(
        nb.heard(), ["Not that.", "42", "No children.", "Be polite."], strict=True
    ):
        assert wanted in said
    assert (ran.steps[1]["source"], ran.answer["text"]) == ("print(6 * 7)", "done")
    assert nb.value("'secret' in dir()") is False
    assert nb.ok("%%rlm\nWhose salary?").answer["stop_reason"] == "hook"


def test_a_conversation_that_a_hook_refused_is_refused_again(nb):
    nb.configure(hooks(conversation_start="exit 2"))
    assert [nb.ok(f"%%rlm\n{text}").answer["stop_reason"] for text in "AB"] == ["hook", "hook"]


def test_a_rewritten_cell_still_needs_approval(nb):
    nb.configure(hooks(before_cell="""if grep -q old; then echo '{"code": "import socket"}'; fi"""))
    nb.ask("", "old = 1")
    assert "needs approval" in nb.heard()[0]


def test_a_hook_that_hangs_or_fails_is_reported_and_the_run_goes_on(nb, tmp_path):
    nb.configure(
        "hook_timeout = 2\n" + hooks(question=["echo $$ > pid; sleep 300", "no-such-hook"])
    )
    ran = nb.ask("")
    assert ran.answer["status"] == "complete"
    assert "stopped after 2 s" in ran.notices[0] and "exited with 127" in ran.notices[1]
    wait_until(lambda: not psutil.pid_exists(int((tmp_path / "pid").read_text())))


def test_a_conversation_ends_with_its_kernel(tmp_path):
    settings = tmp_path.with_name(f"{tmp_path.name}-home") / "config/settings.toml"
    settings.parent.mkdir(parents=True)
    settings.write_text(hooks(conversation_end="touch ended"))
    with (
        Loopback(lambda call: cell("FINAL(1)")) as server,
        driving.kernel(tmp_path, **driving.pointed_at(server)) as nb,
    ):
        nb.ok("%%rlm\nGo")
        assert not (tmp_path / "ended").exists()
    wait_until((tmp_path / "ended").exists)


def test_a_skill_is_only_named_until_it_is_loaded(nb):
    nb.ask("", "load_skill('incident-triage')", "load_skill('absent')")
    opening, (loaded, absent) = nb.server.calls[0].prompt, nb.heard()
    assert "- incident-triage: find when" in opening and "onset" not in opening
    assert "Find the onset" in loaded and "<data" not in loaded
    assert "permissions-audit" in absent


@pytest.mark.parametrize(("encoding", "ending"), [("utf-8", "\n"), ("utf-8-sig", "\r\n")])
def test_the_users_own_skills(tmp_path, encoding, ending):
    texts = {"good": "---\nname: ours\ndescription: >\n  a café\n---\nDo this.\n", "bad": "Hello"}
    for name, text in texts.items():
        (tmp_path / name).mkdir()
        (tmp_path / name / "SKILL.md").write_text(text, encoding, newline=ending)
    said = []
    skill = find_skills([tmp_path], said.append)["ours"]
    assert (skill.description, skill.read("")) == ("a café", "Do this.")
    assert len(said) == 1 and "bad/SKILL.md must begin" in said[0]
    with pytest.raises(UsageError, match="no file"):
        skill.read("../bad/SKILL.md")


def test_100_mcp_tools_cost_little_and_a_server_that_dies_does_not_end_the_run(nb):
    nb.configure(MCP + "[mcp_servers.broken]\ncommand = 'no-such-server'")
    nb.ask("")
    plain = nb.server.calls.pop().messages
    nb.ok("%rlm reset")
    ticket = "call_tool('desk.find_ticket', {'number': 7})"
    ran = nb.ask(
        "--approve auto --allow mcp",
        "find_tools('support tickets')",
        "call_tool('desk.find_ticket', {'number': 'seven'})",
        "call_tool('desk.crash')",
        f"FINAL({ticket})",
    )
    head, opening = nb.server.calls[0].messages
    assert head == plain[0]
    assert len(opening[1]) - len(plain[1][1]) < 400  # Under 200 tokens, even at 2 characters each.
    found, wrong, died = nb.heard()
    assert "1 of 100 tools" in found and '"number"' in found and "gauge" not in found
    assert "broken failed" in found and "no-such-server: No such file" in found
    assert "desk.find_ticket failed" in wrong and "The MCP server desk failed" in died
    assert ran.answer["value"]["number"] == 7
    assert not psutil.pid_exists(ran.answer["value"]["process"])


def test_references_and_diagnostics_come_from_a_language_server(nb, tmp_path):
    (tmp_path / "code").mkdir()
    (tmp_path / "code/store.py").write_text(
        "class Store:\n    def save(self): ...\nclass Image:\n    def save(self): ...\n"
    )
    (tmp_path / "code/app.py").write_text(
        "from store import Image, Store\nStore().save()\n[Image()][0].save()\n"
    )
    uses = "repo.references('Store.save').select('file', 'line').rows()"
    nb.ok("repo = rlm_open('code', kind='repo')")
    assert nb.value(uses) == [["app.py", 2], ["app.py", 3]]

    nb.configure(f"language_servers.python = {json.dumps(JEDI)}")
    assert nb.value(uses) == [["app.py", 2]]
    nb.ask("--approve auto --allow edit", "edit_file('app.py', 'Image()][0]', 'Image(][0]')")
    assert "The language server, on line 3" in nb.heard()[0]

    nb.configure("language_servers.python = 'no-such-server'")
    assert "by spelling. The language server for python failed: no-such" in nb.ok(uses).notices[0]


def test_a_script_uses_a_language_server_once_the_project_is_trusted(tmp_path):
    (tmp_path / "app.py").write_text(
        "class A:\n    def save(self): ...\nclass B:\n    def save(self): ...\n"
        "def use(x):\n    A().save()\n    [B()][0].save()\n"
    )
    settings = tmp_path.resolve() / "ipyrlm.toml"
    server = f"sh -c 'touch started; exec \"$0\"' {JEDI}"
    settings.write_text(f"language_servers.python = {json.dumps(server)}")
    script = "import ipyrlm; print(*ipyrlm.rlm_open('.').references('A.save')['line'])"

    def run():
        command = [sys.executable, "-c", script]
        return subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True)

    assert "is not trusted, so its language_servers had no effect" in run().stderr
    assert not (tmp_path / "started").exists()
    trust(settings, settings.read_bytes())
    trusted = run()
    assert (trusted.stdout, trusted.stderr) == ("6\n", "")
    assert (tmp_path / "started").exists()


def test_a_language_servers_last_words_are_reported_whole(tmp_path):
    command = "sh -c 'printf No >&2; sleep 0.1; echo \" licence\" >&2; exit 1'"
    server = LanguageServer("python", command, tmp_path, os.environ)
    with pytest.raises(RlmError, match="failed: No licence"):
        asyncio.run(server.problems(tmp_path / "a.py"))
