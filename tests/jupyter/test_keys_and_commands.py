from pathlib import Path

import pytest

import driving
from driving import cell, in_turn
from ipyrlm.core.commands import COMMANDS, CommandSpec, handles_commands
from ipyrlm.harness.command_handlers import Commands
from loopback import Send

KEY = "sk-planted-0123456789"


@pytest.fixture
def own(tmp_path, server):
    with driving.kernel(tmp_path, DEEPSEEK_API_KEY=KEY, **driving.pointed_at(server)) as driver:
        yield driver


def stored(folder):
    return b"".join(p.read_bytes() for p in Path(f"{folder}-home").rglob("*") if p.is_file())


def test_a_key_reaches_no_notebook_journal_or_message(own, server, tmp_path):
    server.respond = in_turn(
        cell("import os\nkey = os.environ['DEEPSEEK_API_KEY']\nprint(key)\nkey"),
        cell("llm_query(key)\nFINAL(key)"),
    )
    ran = own.ok("%%rlm --approve auto\nWhat is the key?")
    assert ran.answer["text"] == "[key removed]"
    assert KEY not in ran.everything
    assert not [body for body in server.bodies if KEY.encode() in body]
    assert KEY.encode() not in stored(tmp_path)

    # The provider's key went nowhere, as the base URL is not the provider's.
    assert not [call for call in server.calls if "authorization" in call.headers]
    own.ok("%rlm config send_key_to_base_url true")
    own.ok("llm_query('now')")
    assert server.calls[-1].headers["authorization"] == f"Bearer {KEY}"

    typed = own.ok("%rlm key", typed=["sk-typed-0123456789"])
    own.ok("llm_query('and now')")
    assert typed.prompts[0]["password"]
    assert server.calls[-1].headers["authorization"] == "Bearer sk-typed-0123456789"
    assert "sk-typed" not in typed.everything
    assert b"sk-typed" not in stored(tmp_path)


def test_a_limit_is_named_as_the_caller_can_set_it(own, server):
    server.respond = lambda call: "ok"
    own.ok("%rlm config token_budget 1000")
    assert "`%rlm config token_budget VALUE`" in own.run("llm_query('a')").error
    assert "with --token-budget." in own.ok("%%rlm\nHow many?").answer["text"]


def test_raising_the_lifetime_limit_needs_the_user(own, server):
    server.respond = lambda call: "ok"
    own.ok("kept = 1\n%rlm config lifetime_cost 0.001")
    assert "lifetime limit" in own.run("llm_query('a')").error
    assert "Not confirmed" in own.run("%rlm config lifetime_cost 5").error
    own.ok("%rlm config lifetime_cost 5", typed=["y"])
    assert own.value("[llm_query('a'), kept]") == ["ok", 1]


@pytest.mark.parametrize(
    ("send", "words"),
    [
        (Send(status=401), "key"),
        (Send(status=402), "credit"),
        (Send(status=404, body={"error": {"message": "No such model"}}), "model"),
    ],
)
def test_a_provider_error_is_one_line(nb, server, send, words):
    server.respond = lambda call: send
    (line,) = nb.run("%%rlm\nWhy?").reply["traceback"]
    assert words in line
    assert len(server.calls) == 1


def test_no_cell_can_raise_a_limit_or_start_a_new_allowance(nb, server):
    script = "import ipyrlm; ipyrlm.llm_query('free')"
    server.respond = in_turn(
        cell("%rlm config max_calls 999"),
        cell("get_ipython().run_cell_magic('rlm', '', 'Again?')"),
        cell(f"import subprocess, sys\nsubprocess.check_call([sys.executable, '-c', {script!r}])"),
        cell("%env IPYRLM_MAX_CALLS=999\nfor letter in 'abcdefg': llm_query(letter)"),
    )
    ran = nb.ok("%%rlm --approve auto --max-calls 8\nGo.")
    nb.ok("import os; del os.environ['IPYRLM_MAX_CALLS']")
    assert [step["status"] for step in ran.steps] == ["error"] * 4
    assert len(server.calls) == ran.answer["usage"]["model_calls"] == 8


def test_commands_show_the_state_and_call_no_model(nb, server):
    assert "deepseek/deepseek-flash" in nb.ok("%rlm").stdout
    assert "IPYRLM_BASE_URL" in nb.ok("%rlm config").stdout
    assert "--token-budget" in nb.ok("%rlm help").stdout
    assert "Did you mean max_cost" in nb.run("%rlm config max_cots 2").error
    assert "hidden prompt" in nb.run("%rlm key sk-oops").error
    assert server.calls == []


def test_a_command_without_a_handler_is_caught(monkeypatch):
    monkeypatch.setitem(COMMANDS, "sing", CommandSpec("", "sing a song", "both"))
    with pytest.raises(TypeError, match="Commands has no method for: sing"):
        handles_commands("harness")(Commands)


def test_each_completion_belongs_to_a_placeholder_of_its_command():
    for spec in COMMANDS.values():
        assert set(spec.completions) <= set(spec.arguments.strip("[]").split())


def test_a_model_with_no_price_never_counts_as_free(nb, server):
    server.respond = in_turn(cell("FINAL('ok')"))
    assert "No price is known" in nb.run("%%rlm --model deepseek/unlisted --max-cost 1 Go.").error
    assert server.calls == []
    ran = nb.ok("%%rlm --model deepseek/unlisted --token-budget 50000 Go.")
    assert ran.answer["usage"]["cost"] is None
