"""Effects through a real kernel, with a model on the loopback server."""

import os
import shutil
import signal
import subprocess
import sys

import nbformat
import psutil
import pytest

import driving
from checkouts import Checkout
from driving import alive, by_question, cell, contents, wait_until
from ipyrlm import sandbox
from loopback import Loopback
from pages import site

AUTO = "--approve auto --allow"
PRICES = "def total(prices):\r\n    return sum(prices[1:])\r\n"
TEST = "from shop import total\n\nassert total([1, 2]) == 3\n"
FIX = "edit_file('shop.py', 'prices[1:]', 'prices')"
DAEMON = "setsid sleep 300 & echo $! > pid"


@pytest.fixture
def shop(nb, tmp_path):
    checkout = Checkout(tmp_path / "shop", None)
    checkout.commit({"shop.py": PRICES, "check.py": TEST, ".gitignore": "*.log\n"})
    nb.ok("repo = rlm_open('shop')")
    return checkout.path


def test_a_bug_is_found_edited_tested_and_undone_to_the_byte(nb, shop):
    before = contents(shop)
    ran = nb.ask(
        f"{AUTO} edit,shell",
        "shell('python check.py')",
        "(bug := repo.grep(r'\\[1:\\]'))",
        "edit_file(bug.frame()['file'][0], 'prices[1:]', 'prices')\nwrite_file('a/b.md', 'Fixed.')",
        "tests = shell('python check.py && echo passed > run.log')",
        "FINAL(tests.returncode, claims=[claim('All are summed.', repo.grep(r'sum.prices.$'))])",
    )
    assert "AssertionError\n[exit code 1]" in nb.heard()[0]
    assert "+    return sum(prices)" in nb.heard()[2]
    assert (ran.answer["status"], ran.answer["value"]) == ("complete", 0)
    assert ran.answer["claims"][0]["evidence"][0]["reference_ok"]
    assert ran.answer["usage"]["tool_calls"] == 5 + 4
    assert (shop / "shop.py").read_bytes() == PRICES.replace("[1:]", "").encode()
    assert "0.2 edit_file shop.py" in nb.ok("%rlm cost").stdout

    nb.ok("%rlm undo")
    assert (shop / "a/b.md").exists() and not (shop / "run.log").exists()
    nb.ok("%rlm undo all")
    shutil.rmtree(shop / "__pycache__", ignore_errors=True)  # Undo leaves tools' caches alone.
    assert contents(shop) == before
    assert nb.value("repo.count('1:')") == 1


def test_what_is_not_granted_is_in_neither_namespace_nor_prompt(nb, shop):
    forged = "from ipyrlm.repl.effect_functions import shell as run\nrun('touch made')"
    nb.ask(f"{AUTO} web", "shell('true')", FIX, forged)
    assert ["NameError" in said for said in nb.heard()] == [True, True, False]
    assert "not granted" in nb.heard()[2] and not (shop / "made").exists()
    opening = "".join(text for _, text in nb.server.calls[0].messages)
    assert "fetch(" in opening and "shell" not in opening and "edit_file" not in opening
    by_hand = nb.run("fetch")
    assert "NameError" in by_hand.everything and "Only the model has `fetch`" in by_hand.notices[0]


def test_children_and_the_planner_have_no_effects(nb, shop):
    plan = dict.fromkeys(["goal", "context", "outputs", "verification"], "x")
    plan |= {"sources": [], "steps": [], "risks": []}
    nb.server.respond = by_question(
        Go=[cell("FINAL(sub_RLM('Child', repo).text)")],
        Child=[cell(FIX), cell("FINAL(list(contexts))")],
        Plan=[cell(FIX), cell(f"plan = {plan}\nFINAL(plan)")],
    )
    nb.ok(f"%%rlm {AUTO} edit\nGo\n")
    nb.ok("%rlm reset")
    nb.ok(f"%%rlm --plan {AUTO} edit\nPlan")
    assert ["edit_file" in call.prompt for call in nb.server.calls] == [1, 0, 1, 0, 1]
    assert "NameError" in nb.heard()[1] and "NameError" in nb.heard()[3]


def test_the_diff_is_shown_for_approval(nb, shop):
    assert "needs approval" in (nb.ask("--allow edit", FIX) and nb.heard()[0])
    declined = nb.ask("--allow edit", FIX, typed=["No, keep it"])
    assert "-    return sum(prices[1:])\n+    return sum(prices)" in declined.prompts[0]["prompt"]
    assert "The user says: No, keep it" in nb.heard()[-1]
    assert (shop / "shop.py").read_bytes() == PRICES.encode()
    nb.ask("--allow edit", FIX, "edit_file('shop.py', '(prices)\\n', '(prices\\n')", typed=["4"])
    assert "New syntax error on line 2" in nb.heard()[-1]
    assert nb.ok("%rlm rules").stdout == f"allow edit shop.py  (only in {shop})\n"


def test_a_rule_made_for_one_repository_does_not_hold_in_another(nb, shop):
    other = shutil.copytree(shop, shop.with_name("other"))
    nb.ask("--allow edit,shell", FIX, "shell('touch made')", typed=["4", "4"])
    nb.ask("--allow shell", "shell('touch made again')")
    assert (shop / "again").exists()
    nb.ok("del repo\nrepo = rlm_open('other')")
    nb.ask("--allow edit,shell", FIX, "shell('touch made')")
    assert ["needs approval" in said for said in nb.heard()[-2:]] == [True, True]
    assert (other / "shop.py").read_bytes() == PRICES.encode() and not (other / "made").exists()


def test_a_large_file_and_a_repository_are_moved_back_and_the_user_is_warned(nb, shop):
    with (shop / "big.log").open("wb") as file:
        file.truncate(20_000_000)
    inodes = [(shop / name).stat().st_ino for name in ("big.log", ".git")]
    move = "shell('mkdir archive && mv big.log archive/ && mv .git .git.bak')"
    ran = nb.ask("--allow shell", move, typed=["1"])
    plan = nb.run("%rlm undo all --dry-run").stdout
    assert (shop / "archive/big.log").exists()
    nb.ok("%rlm undo all")
    assert [(shop / name).stat().st_ino for name in ("big.log", ".git")] == inodes
    assert f"{shop}/archive/big.log back to {shop}/big.log" in plan
    assert f"overwrites a large file: {shop}/big.log." in ran.prompts[0]["prompt"]


def test_undo_passes_over_caches_and_asks_before_an_earlier_question(nb, shop):
    nb.ask(f"{AUTO} edit", "write_file('first.md', 'one')")
    nb.ask(f"{AUTO} edit,shell", FIX, "shell('mkdir .pytest_cache; touch .pytest_cache/README.md')")
    said = nb.ok("%rlm undo").stdout
    assert (shop / "shop.py").read_bytes() == PRICES.encode()
    assert f"{shop}/shop.py" in said and "README" not in said
    declined = nb.run("%rlm undo", typed=["n"])
    assert "an earlier one" in declined.prompts[0]["prompt"] and (shop / "first.md").exists()
    assert "an earlier one" in nb.ok("%rlm undo").stdout and not (shop / "first.md").exists()


def test_a_run_outlives_its_folder_which_undo_brings_back(nb, tmp_path):
    (tmp_path / "notes.txt").write_text("mine")
    hidden = f"echo {tmp_path} | xargs rm -r"
    ran = nb.ask(
        f"{AUTO} shell", f"shell('rm -rf {tmp_path}')", f"shell({hidden!r})", "shell('ls')"
    )
    assert "always refused" in nb.heard()[0] and not tmp_path.exists()
    assert ran.answer["status"] == "complete"
    nb.ok("%rlm undo")
    assert nb.value("open('notes.txt').read()") == "mine"


@pytest.mark.parametrize(
    "read", ["repo.read('shop.py')", "repo.grep('sum')", "rlm_open('shop/shop.py', kind='text')"]
)
def test_a_file_that_the_user_changed_must_be_read_again(nb, shop, read):
    meddle = "print('# mine', file=open('shop/shop.py', 'a'), flush=True)"
    nb.ask(f"{AUTO} edit", read, meddle, FIX, f"{read}\n{FIX}")
    assert "changed since it was read" in nb.heard()[2]
    assert (shop / "shop.py").read_text().endswith("sum(prices)\n# mine\n")


@pytest.mark.slow
def test_a_command_has_timeouts_and_long_output_becomes_a_handle(nb):
    nb.ask(
        f"{AUTO} shell",
        "shell('cat; echo hello; sleep 300', idle_timeout=1)",
        "shell('while :; do sleep 0.05; done', timeout=0.3)",
        "shell('seq 1250000')",
        "shell('true', timeout=-1)",
    )
    idle, total, long, wrong, *_ = nb.heard()
    assert "hello\n[ended because it printed nothing for 1 s" in idle
    assert "timed out after 0.3 s" in total
    assert "1250000\n[exit code 0]" in long and "var_handle" in long and len(long) < 9_000
    assert "timeout" in wrong and "UsageError" in wrong


def test_no_process_is_left_and_background_changes_are_undone(nb, tmp_path):
    nb.ask(
        f"{AUTO} shell",
        f"shell({DAEMON!r})",
        "job = shell('sleep 0.2; echo $$ > late; sleep 300', background=True)\njob",
        "shell('until [ -s late ]; do sleep 0.05; done', background=True).wait()",
    )
    assert "[still running]" in nb.heard()[1]
    assert not any(psutil.pid_exists(int((tmp_path / f).read_text())) for f in ("pid", "late"))
    nb.ok("%rlm undo all")
    assert not contents(tmp_path)


def test_a_command_of_an_earlier_question_is_not_taken_for_a_new_one(nb):
    nb.ask(f"{AUTO} shell", "old = shell('sleep 300', background=True)")
    nb.ask(f"{AUTO} shell", "print(shell('[[ -n bash ]]'))\nold.wait()")
    assert "[exit code 0]" in nb.heard()[2] and "ended with the question" in nb.heard()[2]


def test_looking_again_after_a_change_is_no_repeat(nb, shop):
    look, there, back = "repo.count('1:')", FIX, "edit_file('shop.py', 'm(prices', 'm(prices[1:]')"
    nb.ask(f"{AUTO} edit", look, there, look, back, look, there, back, there)
    assert ["third time" in said for said in nb.heard()] == [False] * 7 + [True]


def test_an_interrupt_at_an_approval_writes_nothing_and_one_in_a_command_is_undone(nb, shop):
    before = contents(shop)
    nb.server.respond = driving.in_turn(cell(FIX))
    request = nb.start("%%rlm --allow edit\nGo", stdin=True)
    nb.client.get_stdin_msg(timeout=30)
    nb.manager.interrupt_kernel()
    assert nb.finish(request).answer["stop_reason"] == "interrupted"
    assert contents(shop) == before

    nb.server.respond = driving.in_turn(cell("shell('rm shop.py; sleep 300')"))
    request = nb.start(f"%%rlm {AUTO} shell\nGo on")
    wait_until(lambda: not (shop / "shop.py").exists())
    nb.manager.interrupt_kernel()
    nb.finish(request)
    nb.ok("%rlm undo")
    assert contents(shop) == before


def test_writes_go_one_at_a_time_and_each_is_charged(nb):
    alone = "mkdir lock && sleep 0.1 && rmdir lock"
    nb.ask(
        f"{AUTO} shell",
        "from concurrent.futures import ThreadPoolExecutor as Pool\n"
        f"[ran.returncode for ran in Pool().map(shell, [{alone!r}] * 3)]",
    )
    assert "[0, 0, 0]" in nb.heard()[0]
    nb.configure("max_tool_calls = 3")
    ran = nb.ask(f"{AUTO} shell", "for _ in range(9): shell('true')")
    assert (ran.answer["stop_reason"], ran.answer["usage"]["tool_calls"]) == ("max_tool_calls", 3)


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGKILL])
def test_a_command_has_no_keys_and_ends_with_the_run(tmp_path, how):
    key, pid = "sk-0123456789abcdef", tmp_path / "pid"
    keys = {"DEEPSEEK_API_KEY": key, "COPY": key}
    with Loopback() as server, driving.kernel(tmp_path, **driving.pointed_at(server), **keys) as nb:
        server.respond = driving.in_turn(cell(f"shell('env > env; {DAEMON}; sleep 300')"))
        nb.start(f"%%rlm {AUTO} shell\nGo")
        wait_until(lambda: pid.exists() and pid.read_text())
        daemon = psutil.Process(int(pid.read_text()))
        nb.process.send_signal(how)
        wait_until(lambda: not alive([daemon]))
    assert "PATH=" in (seen := (tmp_path / "env").read_text()) and key not in seen


def test_a_fetched_page_can_be_cited(nb):
    cited = "FINAL(8, claims=[claim('It is 8.', [cite(page, 3, 3, 'max_size is 8')])])"
    with site() as (url, _):
        nb.ask(f"{AUTO} web", f"fetch('{url}/notes')")
        ran = nb.ask(f"{AUTO} web,private", f"page = fetch('{url}/notes')", cited)
    assert "private address" in nb.heard()[0]
    [evidence] = ran.answer["claims"][0]["evidence"]
    assert (evidence["document_id"], evidence["reference_ok"]) == (f"{url}/notes", True)


@pytest.mark.slow
def test_the_command_edits_and_undoes_and_its_notebook_repeats_no_effect(nb, shop):
    def ipyrlm(*arguments):
        command = [sys.executable, "-m", "ipyrlm", *arguments]
        environment = os.environ | driving.pointed_at(nb.server)
        subprocess.run(command, cwd=shop.parent, env=environment, check=True)

    steps = f"{FIX}\ntests = shell('true')", "tests.returncode", "FINAL(repo.count('1:'))"
    nb.server.respond = driving.in_turn(*map(cell, steps))
    ipyrlm("ask", *AUTO.split(), "edit,shell", "Go", "shop", "--notebook", "run.ipynb")
    assert "[1:]" not in (shop / "shop.py").read_text()
    ipyrlm("undo")
    _, opening, fixed, looked, final, _ = nbformat.read(shop.parent / "run.ipynb", 4).cells
    assert [step.cell_type for step in (fixed, looked, final)] == ["markdown", "markdown", "code"]
    assert "+    return sum(prices)" in fixed.source and "<code>tests</code>" in looked.source
    nb.ok(f"{opening.source}\n{final.source}")
    assert (shop / "shop.py").read_bytes() == PRICES.encode()


@pytest.mark.skipif(bool(sandbox.unavailable()), reason="needs confinement")
def test_a_confined_kernel_cannot_grant_itself_an_effect(tmp_path):
    with driving.kernel(tmp_path, "rlm-confined") as nb:
        for code in (
            "%%rlm --allow shell\nGo",
            "%rlm config allow edit",
            "%rlm rules allow shell *",
        ):
            assert "A confined kernel can" in nb.run(code).error
