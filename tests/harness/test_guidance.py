"""The files that guide a model, as people save them and as earlier versions wrote them."""

import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest

from ipyrlm.core.errors import UsageError
from ipyrlm.harness.guidance import project_rules
from ipyrlm.prompt.personas import personas
from ipyrlm.store.playbook import Playbook, Score
from ipyrlm.store.settings_layers import resolve

SAMPLES = Path(__file__).parents[1] / "samples"
ZEBRAS = "Count zebras by their stripes."


def save(path, text, encoding="utf-8-sig"):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text, encoding, newline="\r\n")


@pytest.mark.parametrize("item", ["- ", "* ", "1. ", "  -\t"])
def test_a_playbook_is_any_markdown_list_and_keeps_its_version_1_scores(home, item):
    save(home / "config/playbook.md", f"# Ours\n{item}Count zebras\n  by their stripes.\n\nA note.")
    save(home / "state/playbook.json", (SAMPLES / "playbook-v1.json").read_text(), "utf-8")
    Playbook().mark([ZEBRAS], helpful=True)
    [(text, score)] = Playbook().strategies().items()
    assert (text, score) == (ZEBRAS, Score(4, 1, score.last_used))


def test_a_version_1_agent_opens_beside_an_editors_hidden_file(home):
    save(home / "config/agents/migrations.toml", (SAMPLES / "agent-v1.toml").read_text())
    save(home / "config/agents/._migrations.toml", "\0")
    agent = personas()["migrations"]
    assert (agent.functions, agent.max_turns) == (("llm_query",), 10)


def test_version_1_trust_holds_until_the_file_changes(home, tmp_path):
    trusted = (SAMPLES / "trusted-v1.json").read_text()
    save(home / "config/trusted.json", trusted.replace("/projects/shop", tmp_path.as_posix()))
    for content, depth in ((b"depth = 3\n", 3), (b"depth = 2\n", 1)):
        (tmp_path / "ipyrlm.toml").write_bytes(content)
        assert resolve(tmp_path, {}).settings.depth == depth


@pytest.mark.parametrize(
    ("name", "read"),
    [("playbook.md", lambda: Playbook().strategies()), ("agents/a.toml", personas)],
)
def test_another_encoding_is_named(home, name, read):
    save(home / "config" / name, "# café", "utf-16")
    with pytest.raises(UsageError, match=f"{name} is not UTF-8"):
        read()


@pytest.mark.parametrize(
    ("text", "encoding", "given", "told"),
    [
        ("café", "utf-8-sig", True, "was given"),
        ("café", "utf-16", False, "not UTF-8"),
        ("café" * 3_000, "utf-8", True, "less its middle"),
    ],
    ids=["windows", "utf-16", "long"],
)
def test_the_user_is_told_what_became_of_agents_md(tmp_path, text, encoding, given, told):
    save(tmp_path / "AGENTS.md", text, encoding)
    said = []
    rules = project_rules(tmp_path, [], SimpleNamespace(say=said.append))
    assert ("md\ncafé" in "".join(rules)) == given and told in said[0]


def test_what_acts_is_not_loaded_until_it_is_granted():
    code = "import sys, ipyrlm.harness.server, ipyrlm.jupyter.magics.rlm_magic; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    ours = {name.rpartition(".")[2] for name in loaded if name.startswith("ipyrlm.effects.")}
    ours -= {"shell", "undo"}  # These are packages, with no code of their own.
    assert ours == {"hooks", "processes", "skills", "snapshots"}
    assert not {"mcp", "pygls", "bs4", "markdownify"} & set(loaded)
