"""A whole session on Colab's versions of the kernel's packages, and on some later ones."""

import json
import re
import subprocess
import sys
from contextlib import contextmanager
from functools import cache
from pathlib import Path

import nbformat
import pytest

import driving
from driving import LOG, by_question, cell, in_turn, pointed_at, wait_until
from ipyrlm import sandbox
from ipyrlm.core.text import uncoloured
from ipyrlm.headless.kernel_client import kernel_spec
from ipyrlm.jupyter.cells.marks import KEY, ORIGIN
from loopback import Loopback
from paging import Page, words
from tour import run, uv

pytestmark = pytest.mark.packaging

PROJECT = Path(__file__).parent.parent
# From pip-freeze.txt in googlecolab/backend-info, August 2026: what its kernel rests on, and what
# any notebook imports. A new version of one would break Colab, or need a restart.
COLAB = """
    ipykernel==6.17.1 ipython==7.34.0 jupyter_client==7.4.9 jupyter_core==5.9.1 traitlets==5.7.1
    tornado==6.5.7 pyzmq==26.2.1 psutil==5.9.5 debugpy==1.8.15 pygments==2.21.0
    ipywidgets==7.7.1 anywidget==0.9.21 matplotlib==3.10.0 numpy==2.1.3 pandas==2.2.3
    pyarrow==18.1.0 tokenizers==0.22.2 pip==24.1.2
"""
VERSIONS = {"colab": COLAB.split(), "6.29": ["ipykernel==6.29.5"], "7.0": ["ipykernel==7.0.0"]}
COUNT = [cell("n = log.count('ERROR')\nprint('counted')\nn"), cell("FINAL(n)")]
WRITE = [cell("open('note.txt', 'w').write('x')"), cell("FINAL('over')")]
CHILDREN = by_question(
    Parent=[cell("FINAL(sub_RLM('Child', log).value)")], Child=[cell("FINAL(len(context))")]
)
CONTROLS = re.compile(r"<(button|input|textarea|select|form|script)\b")
on_colab = pytest.mark.parametrize("versions", ["colab"], indirect=True)
confined = pytest.mark.skipif(bool(sandbox.unavailable()), reason="cannot confine here")


def environment_with(folder, *requirements):
    uv("venv", "--python", sys.executable, folder)
    uv("pip", "install", "--python", folder, *requirements)
    return folder / "bin" / "python"


@pytest.fixture(scope="module", params=VERSIONS)
def versions(request):
    return request.param


@pytest.fixture(scope="module")
def install(tmp_path_factory):
    @cache
    def with_versions(name):
        return environment_with(tmp_path_factory.mktemp("env"), "-e", PROJECT, *VERSIONS[name])

    return with_versions


@pytest.fixture(scope="module")
def python(install, versions):
    return install(versions)


@pytest.fixture(scope="module")
def server():
    with Loopback() as server:
        yield server


@contextmanager
def stock_kernel(python, folder, server, **environment):
    argv = [str(python), str(Path(__file__).with_name("colab_kernel.py"))]
    spec = {"argv": [*argv, "-f", "{connection_file}"]}
    with driving.kernel(folder, spec=spec, **pointed_at(server), **environment) as driver:
        driver.folder = folder
        yield driver


@pytest.fixture(scope="module")
def loaded(python, server, tmp_path_factory):
    with stock_kernel(python, tmp_path_factory.mktemp("notebook"), server) as driver:
        driver.ok("%load_ext ipyrlm")
        yield driver


@pytest.fixture
def nb(loaded, server):
    """A kernel with `log` open, and a front end that names its cells as Colab does."""
    loaded.naming = lambda cell_id: {"colab": {"cell_id": cell_id}}
    loaded.ok("%reset -f\n%rlm reset\n%rlm clear\nlog = rlm_open('app.log')")
    server.calls.clear()
    return loaded


def pages(ran):
    """The HTML of the cell's outputs, as a front end with nothing of ours is left with it."""
    shown = {}
    for number, message in enumerate(ran.messages):
        content, kind = message["content"], message["msg_type"]
        key = (content.get("transient") or {}).get("display_id", number)
        if "data" in content and (kind != "update_display_data" or key in shown):
            shown[key] = content["data"].get("text/html") or content["data"]["text/plain"]
    assert not [message for message in ran.messages if message["msg_type"] == "comm_open"]
    assert not [html for html in ran.bundles("text/html") if CONTROLS.search(html)]
    return list(shown.values())


def seen(ran):
    return list(map(words, pages(ran)))


def test_pip_leaves_colabs_packages_alone(tmp_path):
    python = environment_with(tmp_path / "env", *VERSIONS["colab"])
    report = tmp_path / "report.json"
    run(python, "-m", "pip", "install", "--dry-run", "--report", report, PROJECT)
    names = (each["metadata"]["name"] for each in json.loads(report.read_text())["install"])
    wanted = {re.sub("[_.]", "-", name.lower()) for name in names}
    had = {line.split("==")[0] for line in uv("pip", "freeze", "--python", python).split()}
    assert "ipyrlm" in wanted and "jupyter-client" in had
    assert not wanted & had


def test_a_source_shows_its_card(nb):
    (card,) = seen(nb.ok("again = rlm_open('app.log')", cell_id="open"))
    assert "app.log" in card and "connection lost" in card


def test_a_question_shows_its_steps_and_leaves_the_counts_right(nb, server):
    server.respond = in_turn(*COUNT)
    ran = nb.ok("%%rlm\nHow many errors?", cell_id="q")
    panel, first, second, answer = seen(ran)
    asked = ran.reply["execution_count"]
    assert panel.startswith("Complete") and "interrupt" not in panel
    assert first.startswith(f"Step 1 [{asked + 1}]") and first.endswith("counted 3")
    assert second.startswith(f"Step 2 [{asked + 2}]")
    assert ran.answer["value"] == 3 and "3" in answer
    assert ran.stdout == ""
    after = nb.ok(f"Out[{asked + 1}], In[{asked + 2}]")
    assert after.reply["execution_count"] == asked + 3
    assert after.bundles("text/plain") == ["(3, 'FINAL(n)')"]


def test_a_reworded_question_replaces_the_one_that_its_cell_held(nb, server):
    server.respond = in_turn(cell("FINAL(len(log))"))
    nb.ok("%%rlm\nHow many lnies?", cell_id="q")
    nb.ok("%%rlm\nHow many lines?", cell_id="q")
    assert b"lnies" not in server.bodies[-1]


@pytest.mark.parametrize(("typed", "status"), [("yes", "ok"), ("no", "not_run")])
def test_approval_is_asked_by_input(nb, server, typed, status):
    server.respond = in_turn(*WRITE)
    (note := nb.folder / "note.txt").unlink(missing_ok=True)
    ran = nb.ok("%%rlm\nLeave a note.", cell_id="q", typed=[typed])
    assert [prompt["prompt"][:11] for prompt in ran.prompts] == ["Run step 1?"]
    assert any("waiting for approval" in html for html in ran.bundles("text/html"))
    assert (ran.steps[0]["status"], note.exists()) == (status, typed == "yes")
    assert "over" in seen(ran)[-1]


@pytest.mark.parametrize("versions", ["colab", "6.29"], indirect=True)
def test_jupyterlab_is_told_that_buttons_need_ipykernel_7(nb, server):
    nb.naming = lambda cell_id: {"cellId": cell_id, ORIGIN: {"notebook": "a", "page": "b"}}
    server.respond = in_turn(*WRITE)
    ran = nb.ok("%%rlm\nLeave a note.", cell_id="q", typed=["no"])
    first, *_, last = (html for html in ran.bundles("text/html") if "<!-- run" in html)
    (asked,) = ran.prompts
    assert "open('note.txt', 'w')" in asked["prompt"]
    # A page would take the silence of a busy kernel for its death.
    assert "ipykernel 7" in first and "data-view" not in first
    assert "ipykernel 7" not in last and "data-view" in last
    # The step's own cell, queued by Run All, is known by its metadata.
    mark = {"id": "step", "written": "1 / 0", "status": "not_run"}
    nb.naming = lambda cell_id: {"cellId": cell_id, KEY: mark}
    assert "Skipped" in nb.ok("1 / 0", cell_id="step").stdout


@pytest.mark.parametrize("versions", ["7.0"], indirect=True)
def test_buttons_work_from_ipykernel_7(nb, server):
    nb.naming = lambda cell_id: {"cellId": cell_id}
    server.respond = in_turn(*COUNT)
    page = Page(nb)
    view = page.start("%%rlm --approve manual\nHow many errors?")
    page.act(view, "show")
    page.read("Run step 1?")
    page.act(view, page.reply_action(), "Approve the rest")
    assert page.finish().answer["value"] == 3


def test_errors_reach_the_model_and_stay_in_their_steps(nb, server):
    failing = ["import json\njson.loads('{')", "import no_such_package", "await log.nope"]
    server.respond = in_turn(*map(cell, failing), cell("FINAL(len(log))"))
    ran = nb.ok("%%rlm --approve auto\nTry.", cell_id="q")
    names = ["JSONDecodeError", "ModuleNotFoundError", "AttributeError"]
    for name, page, call in zip(names, seen(ran)[1:4], server.calls[1:], strict=True):
        assert name in page and name in call.news
    assert not [message for message in ran.messages if message["msg_type"] == "error"]
    for step in ran.steps[:3]:
        nbformat.validate(nbformat.from_dict(step["outputs"][0]), "error", version=4)
    traceback = uncoloured("\n".join(ran.steps[0]["outputs"][0]["traceback"]))
    assert "json.loads('{')" in traceback and "decoder.py" not in traceback


@pytest.mark.parametrize("waiting", ["while True: pass", "await asyncio.sleep(99)"])
def test_an_interrupt_ends_a_step_and_its_run(nb, server, waiting):
    (began := nb.folder / "began").unlink(missing_ok=True)
    server.respond = in_turn(cell(f"import asyncio\nkept = 1\nopen('began', 'w')\n{waiting}"))
    request = nb.start("%%rlm --approve auto\nWait.", cell_id="q")
    wait_until(began.exists)
    nb.manager.interrupt_kernel()
    ran = nb.finish(request)
    assert "To stop the run, interrupt the kernel" in ran.bundles("text/html")[0]
    assert ran.answer["stop_reason"] == "interrupted" and "interrupted" in seen(ran)[1]
    assert nb.value("kept") == 1


def test_an_interrupt_ends_an_approval(nb, server):
    server.respond = in_turn(*WRITE)
    request = nb.start("%%rlm\nLeave a note.", cell_id="q", stdin=True)
    nb.client.get_stdin_msg(timeout=60)
    nb.manager.interrupt_kernel()
    ran = nb.finish(request)
    assert (ran.answer["stop_reason"], ran.steps[0]["status"]) == ("interrupted", "not_run")


def test_children_run_under_a_question_and_under_the_users_cell(nb, server):
    server.respond = CHILDREN
    assert nb.ok("%%rlm\nParent", cell_id="q").answer["value"] == 6
    own = nb.ok("print(sub_RLM('Child', log.grep('ERROR')).value)", cell_id="own")
    assert own.stdout == "3\n" and any("Call tree" in page for page in seen(own))


def test_commands_and_completion(nb, server):
    server.respond = in_turn(*COUNT)
    assert nb.ok("%rlm key", typed=["sk-typed-0123456789"]).prompts[0]["password"]
    nb.ok("%%rlm\nHow many errors?", cell_id="q")
    assert server.calls[-1].headers["authorization"] == "Bearer sk-typed-0123456789"
    assert "hidden prompt" in nb.run("%rlm key sk-oops").error
    assert not nb.value("[line for line in In if 'sk-' + 'oops' in line]")
    printed = {"": "deepseek", "cost": "How many", "config": "max_cost", "help": "%%rlm"}
    drawn = {"vars": "app.log", "tree": "Complete", "show log": "slow", "report a.html": "a.html"}
    for command, expected in (printed | drawn).items():
        ran = nb.ok(f"%rlm {command}", cell_id="command")
        assert expected in " ".join([ran.stdout, *seen(ran)]), command
    assert nb.client.complete("%rlm mo", reply=True, timeout=30)["content"]["matches"] == ["model"]


def test_a_person_can_play_the_model(nb):
    nb.ok("%rlm model human")
    try:
        ran = nb.ok("%%rlm\nHow many?", cell_id="q", typed=["n = len(log)", "FINAL(n)"])
    finally:
        nb.ok(f"%rlm model {driving.MODEL}")
    assert ran.answer["value"] == 6 and "Question: How many?" in seen(ran)[1]


def test_tables_timelines_and_progress_need_no_widget(nb):
    (table,) = seen(nb.ok("log.templates()", cell_id="table"))
    assert "connection lost" in table
    assert nb.ok("log.timeline();", cell_id="timeline").bundles("image/png")
    nb.ok("import ipyrlm.core.progress as bars\nquiet, bars.QUIET_SECONDS = bars.QUIET_SECONDS, 0")
    (nb.folder / "long.log").write_text(LOG * 100_000)
    scan = nb.ok("n = rlm_open('long.log').count('ERROR')\nbars.QUIET_SECONDS = quiet")
    assert any('<progress value="1.0">' in html for html in pages(scan))


@on_colab
def test_a_pager_that_cannot_turn_says_so(nb):
    nb.ok("text = 'line\\n' * 100")
    assert "JupyterLab" in seen(nb.ok("%rlm show text", cell_id="show"))[-1]


@on_colab
def test_without_landlock_children_run_only_what_is_listed(python, server, tmp_path):
    (site := tmp_path / "site").mkdir()
    patch = "from ipyrlm.sandbox import landlock\nlandlock.version = lambda: 0\n"
    (site / "sitecustomize.py").write_text(patch)
    escape = cell(f"open({str(tmp_path / 'note.txt')!r}, 'w')")
    server.respond = by_question(
        Parent=[cell("FINAL(sub_RLM('Child', log).value)")],
        Child=[escape, cell("FINAL(len(context))")],
    )
    with stock_kernel(python, tmp_path, server, PYTHONPATH=str(site)) as nb:
        nb.ok("%load_ext ipyrlm\nlog = rlm_open('app.log')")
        ran = nb.ok("%%rlm\nParent")
        called = nb.ok("import ipyrlm\nprint(ipyrlm.ask('Child', 'app.log').value)")
    assert "not confined" in called.stdout and called.stdout.endswith("6\n")
    assert any("Children cannot be confined here (Landlock" in page for page in seen(ran))
    assert ran.answer["value"] == 6 and not (tmp_path / "note.txt").exists()


@on_colab
def test_a_library_that_was_imported_before_its_upgrade_needs_a_restart(python, server, tmp_path):
    with stock_kernel(python, tmp_path, server) as nb:
        nb.ok("import polars\npolars.__version__ = '1.35.2'")
        assert re.search(r"polars 1\.35\.2.*Restart", nb.run("%load_ext ipyrlm").error)


@pytest.mark.parametrize("name", ["rlm", pytest.param("rlm-confined", marks=confined)])
def test_our_own_kernels_answer_and_shut_down(python, server, tmp_path, name, capfd):
    code = f"from {kernel_spec.__module__} import *; print(json.dumps(kernel_spec({name!r})))"
    spec = json.loads(run(python, "-c", code))
    server.respond = CHILDREN
    with driving.kernel(tmp_path, name, spec=spec, **pointed_at(server)) as nb:
        nb.ok("log = rlm_open('app.log')")
        assert nb.ok("%%rlm\nParent").answer["value"] == 6
        nb.client.shutdown()
        wait_until(lambda: not nb.manager.is_alive())
    assert not re.search("Traceback|debugpy_stream", capfd.readouterr().err)


@on_colab
@pytest.mark.parametrize("module", ["kernel", pytest.param("confined", marks=confined)])
def test_a_server_that_encrypts_is_told_which_version_can(python, tmp_path, module):
    (connection := tmp_path / "connection.json").write_text('{"curve_secretkey": "x"}')
    command = [python, "-m", f"ipyrlm.jupyter.{module}", "-f", connection]
    assert "needs ipykernel 7.3" in subprocess.run(command, capture_output=True, text=True).stderr


def test_the_library_call_works_from_a_cell(nb, server):
    server.respond = by_question(Parent=[cell("FINAL(context.count('ERROR'))")])
    ran = nb.ok("import ipyrlm\nprint(ipyrlm.ask('Parent', 'app.log').value)")
    assert ran.stdout == "3\n"
    assert nb.value("ipyrlm.ask('Parent', log.grep('db')).value") == 2
