from pathlib import Path

import pytest

import driving
from driving import by_question, cell, in_turn

LOOK = cell("n = len(log)")
DONE = cell("FINAL(n)")
PLAN = {
    "goal": "Count",
    "context": "A log",
    "sources": ["log"],
    "outputs": "A number",
    "steps": ["Count the lines"],
    "verification": "Compare with the card",
    "risks": [],
}


@pytest.fixture
def env(nb):
    """Set IPYRLM_ variables in the kernel for one test."""
    saved = nb.value("dict(__import__('os').environ)")

    def set_variables(**values):
        named = {f"IPYRLM_{name.upper()}": value for name, value in values.items()}
        nb.ok(f"__import__('os').environ.update({named})")

    yield set_variables
    nb.ok(f"import os; os.environ.clear(); os.environ.update({saved})")


def planning(*after_approval):
    def respond(call):
        latest = next(text for _, text in reversed(call.messages) if "Question: " in text)
        if "approved the plan" in latest:
            return in_turn(*after_approval)(call)
        plan = cell(f"FINAL(dict({PLAN}))")
        return in_turn(cell("llm_query('x')"), cell("open('x', 'w')"), plan)(call)

    return respond


def test_a_planner_only_reads_and_its_plan_can_be_sent_back_then_approved(nb, server):
    server.respond = planning(LOOK, DONE, cell("task_list({'1': True})\nFINAL(n)"))
    ran = nb.ok("%%rlm --plan --approve auto\nHow long?", typed=["be quick", "yes"])
    assert "1. Count the lines" in ran.prompts[0]["prompt"]
    assert "planner has no llm_query" in server.calls[1].prompt
    assert not (nb.folder / "x").exists()
    assert "says: be quick" in server.calls[3].prompt
    assert "steps of the approved plan are open" in server.calls[-1].prompt
    assert (ran.answer["status"], ran.answer["value"]) == ("complete", 6)
    assert [step["step"] for step in ran.steps] == list(range(1, 10))


def test_with_no_one_to_approve_it_the_plan_is_the_partial_answer(nb, server):
    server.respond = planning(DONE)
    answer = nb.ok("%%rlm --plan\nHow long?").answer
    assert (answer["status"], answer["stop_reason"]) == ("partial", "plan")
    assert answer["text"].startswith("Goal: Count")


def test_the_head_is_the_same_in_every_mode(nb, server):
    server.respond = by_question(
        Root=[cell("FINAL(sub_RLM('Child', 'text', agent='reviewer'))")],
        Child=[cell("FINAL(1)")],
        Plan=[cell(f"FINAL({PLAN})")],
    )
    nb.ok("%%rlm\nRoot")
    nb.ok("%rlm reset")
    nb.ok("%%rlm --plan\nPlan")
    (head,) = {call.messages[0][1] for call in server.calls}
    assert head.startswith("# Laws")


def test_the_model_asks_the_user_with_options(nb, server):
    server.respond = in_turn(cell("ask_user('Which?', ['api', 'db'])"), cell("FINAL('ok')"))
    assert "[2] db" in nb.ok("%%rlm\nWhy?", typed=["2"]).prompts[0]["prompt"]
    assert server.calls[1].news == "The user says: db"
    nb.ok("%%rlm\nAnd why?")
    assert "No one can be asked" in server.calls[-1].prompt


def test_tasks_left_open_make_the_answer_partial(nb, server):
    server.respond = in_turn(
        cell("task_list({'count': True, 'explain': False})"), cell("FINAL('ok')")
    )
    answer = nb.ok("%%rlm\nWhy?").answer
    assert (answer["status"], answer["unresolved"]) == ("partial", ["Not done: explain"])


def test_reminders_for_not_looking_and_for_a_refused_action(nb, server, env):
    env(off="repeats")
    write = cell("open('x', 'w')")
    server.respond = in_turn(cell("FINAL('Six.')"), write, write, LOOK, DONE)
    assert len(nb.ok("%%rlm\nHow long?", typed=["n", "n"]).prompts) == 1
    assert "have not looked" in server.calls[1].prompt
    assert "refused before" in server.calls[3].prompt


def test_a_model_that_insists_pauses_for_the_user(nb, server, env):
    env(off="reminders")
    server.respond = in_turn(LOOK, LOOK, LOOK, LOOK, DONE)
    assert nb.ok("%%rlm\nHow long?", typed=["just answer"]).answer["value"] == 6
    assert "The user says: just answer" in server.calls[-1].prompt


def test_roles_have_their_own_models_and_fall_back_to_the_roots(nb, server, env):
    env(child_model="deepseek/deepseek-v4-pro", think_first="low")
    script = by_question(Root=[cell("FINAL(llm_query('x'))")])
    server.respond = lambda call: "Hm." if "Before the next" in call.prompt else script(call)
    nb.ok("%%rlm\nRoot")
    models = [call.json["model"] for call in server.calls]
    assert models == ["deepseek-flash", "deepseek-flash", "deepseek-v4-pro"]


def test_the_users_own_kind_of_child_is_a_file(nb, server):
    folder = Path(f"{nb.folder}-home/config/agents")
    folder.mkdir(parents=True)
    (folder / "counter.toml").write_text(
        'prompt = "Only count."\nmodel = "deepseek/deepseek-v4-pro"\n'
        'functions = []\nstop_when = "you have a number"'
    )
    server.respond = by_question(Child=[cell("llm_query('x')"), cell("FINAL(len(context))")])
    assert nb.value("sub_RLM('Child', log, agent='counter').value") == 6
    (folder / "counter.toml").unlink()
    assert server.calls[0].json["model"] == "deepseek-v4-pro"
    assert "Only count." in server.calls[0].prompt
    assert "Stop when: you have a number" in server.calls[0].prompt
    assert "counter has no llm_query" in server.calls[1].prompt
    assert "explorer, reviewer" in nb.run("sub_RLM('Child', agent='counter')").error


def test_without_the_conversation_a_question_is_asked_as_if_it_were_the_first(nb, server, env):
    server.respond = lambda call: cell("FINAL('ok')")
    env(off="conversation")
    nb.ok("%%rlm\nWhen?")
    nb.ok("%%rlm\nWhere?")
    asked = [str(call.messages) for call in server.calls if "Where?" in str(call.messages)]
    assert asked and not any("When?" in request for request in asked)


def test_the_projects_agents_md_directs_unless_it_is_under_inspection(nb, server):
    server.respond = in_turn(cell("FINAL('ok')"))
    (nb.folder / "AGENTS.md").write_text("Times are in Lisbon.")
    nb.ok("%%rlm\nWhen?")
    nb.ok("%rlm reset\nrepo = rlm_open('.', kind='repo')")
    nb.ok("%%rlm\nWhen?")
    (nb.folder / "AGENTS.md").unlink()
    assert "own AGENTS.md\nTimes are in Lisbon." in server.calls[0].prompt
    assert "own AGENTS.md" not in server.calls[1].prompt


@pytest.mark.parametrize(
    ("code", "gist"),
    [
        ("print('\\n'.join(f'took {n} ms' for n in range(900)))", "900 are like took # ms"),
        ("import json; print(json.dumps([{'id': n} for n in range(900)]))", "900 items"),
    ],
)
def test_long_output_is_summarised_by_kind(nb, server, code, gist):
    server.respond = in_turn(cell(code), cell("FINAL('ok')"))
    nb.ok("%%rlm\nLook.")
    assert gist in server.calls[1].prompt


def test_compact_restarts_the_prefix_and_the_whole_history_stays_open(nb, server):
    server.respond = in_turn(*(cell(f"print('{n}' * 900)") for n in range(9)), cell("FINAL('ok')"))
    nb.ok("%%rlm\nFirst.")
    nb.ok("%%rlm\nSecond.")
    before = len(server.bodies[-1])
    assert "Compacted from" in nb.ok("%rlm compact").stdout
    server.respond = in_turn(cell("FINAL(rlm_open('session://active/transcript').count('0{900}'))"))
    assert nb.ok("%%rlm\nThird.").answer["value"] == 2
    assert len(server.bodies[-1]) < before * 0.7


@pytest.mark.slow
def test_resume_goes_on_after_a_restart_and_says_which_variables_are_gone(server, tmp_path):
    server.respond = by_question(
        One=[LOOK, DONE], Two=[cell("m = 1\nFINAL(m)")], Three=[DONE, LOOK, DONE]
    )
    with driving.kernel(tmp_path, **driving.pointed_at(server)) as first:
        assert "No question" in first.run("%rlm resume").error
        first.ok("log = rlm_open('app.log')")
        first.ok("%%rlm\nOne")
        first.ok("%%rlm\nTwo")
    earlier = server.calls[-1].messages
    with driving.kernel(tmp_path, **driving.pointed_at(server)) as second:
        second.ok("log = rlm_open('app.log')")
        assert "from: Two" in second.ok("%rlm resume").stdout
        assert second.ok("%%rlm\nThree").answer["value"] == 6
    assert server.calls[3].messages[: len(earlier)] == earlier
    assert "gone, as are all handles: n, m" in server.calls[3].prompt


@pytest.mark.parametrize("window", ["100000", "4500"])
def test_resume_has_the_whole_history_of_a_compacted_conversation(server, tmp_path, window):
    long = [cell(f"print('{n}' * 900)") for n in range(9)]
    cells = iter([*long, *long, cell("FINAL(1)"), *long, cell("FINAL(2)")])
    server.respond = lambda call: "A summary." if "Summarise it" in call.prompt else next(cells)
    whole = "list(rlm_open('session://active/transcript'))"
    with driving.kernel(tmp_path, **driving.pointed_at(server), IPYRLM_WINDOW=window) as nb:
        nb.ok("%%rlm\nOne")
        nb.ok("%rlm compact")
        nb.ok("%%rlm\nTwo")
        before = nb.value(whole)
        nb.ok("%rlm reset\n%rlm resume")
        assert nb.value(whole) == before
        assert "Compacted from" in nb.ok("%rlm compact").stdout or window == "4500"


def test_the_playbook_is_opt_in_editable_and_scored_by_how_runs_end(nb, server, env):
    server.respond = by_question(Zebras=[LOOK, DONE], Fail=["No code."])
    nb.ok("%%rlm\nZebras")
    assert "Strategies" not in server.calls[0].prompt

    env(playbook="true")
    nb.ok("%rlm playbook\n%rlm reset")
    with Path(f"{nb.folder}-home/config/playbook.md").open("a") as playbook:
        playbook.write("- Count zebras by their stripes.\n")
    nb.ok("%%rlm\nZebras")
    assert "may help\n- Count zebras" in server.calls[2].prompt
    nb.ok("%%rlm\nFail")
    assert "+1 -1  Count zebras" in nb.ok("%rlm playbook").stdout


def test_reading_a_repositorys_file_is_a_deliberate_read(nb, server, tmp_path):
    (tmp_path / "a.py").write_text("".join(f"name_{n} = {n}\n" for n in range(100)))
    nb.ok(f"repo = rlm_open({str(tmp_path)!r}, kind='repo')")
    server.respond = in_turn(cell("repo.read('a.py')"), cell("FINAL(1)"))
    nb.ok("%%rlm @repo\nWhat is there?")
    assert all(f"name_{n} " in server.calls[1].prompt for n in range(100))
