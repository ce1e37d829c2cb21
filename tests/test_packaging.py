"""The command works outside the checkout, however it was installed and with whichever versions."""

import os
import shutil
import sys
from pathlib import Path

import pytest

from driving import LOG, cell, in_turn, pointed_at
from loopback import Loopback
from tour import ask_about_everything, download_a_model, run, uv

PROJECT = Path(__file__).parent.parent
pytestmark = pytest.mark.packaging
TESTS_AT_THE_LOWEST = (
    "tests/effects/test_mcp_by_url.py",
    "tests/effects/test_extending.py::test_references_and_diagnostics_come_from_a_language_server",
    "tests/sources/logs/test_cluster.py",
    "tests/sources/test_opening.py",
    "tests/models/test_embedder.py",  # tokenizers changed its API at 1.0.
    "tests/cli/test_mcp_server.py::test_an_agent_sees_the_card_runs_cells_and_reads_a_handle",
    # These fail just below the bounds of ast-grep, msgspec, Polars, httpx-sse and genai-prices.
    "tests/sources/repos/test_syntax.py::test_a_bad_shape_is_explained",
    "tests/store/test_memory.py",
    "tests/agent/small/test_checks.py::test_a_tie_is_said",
    "tests/models/test_remote.py::test_streams_text_reasoning_and_usage_past_keep_alives",
    "tests/budget/test_charges.py::test_windows_and_prices_come_from_the_list",
    # pandas 2 and IPython 7 take paths of their own in these.
    "tests/sources/tables/test_table.py::test_a_frame_is_named_by_its_content_and_stays_as_it_was",
    "tests/jupyter/test_questions.py::test_an_exception_is_shown_after_long_output",
)


def install(environment, *arguments):
    uv("pip", "install", "--python", environment / "bin/python", *arguments)


def lowest(environment, extras=""):
    """On a newer Python, the lowest versions are those that have wheels for it."""
    uv("venv", "--python", sys.executable, environment)
    wheels = "--only-binary", ":all:", "--no-binary", "ipyrlm"
    install(environment, "--resolution", "lowest-direct", *wheels, f"{PROJECT}{extras}")
    versions = uv("pip", "freeze", "--python", environment / "bin/python")
    assert "ipykernel==6.17.1\n" in versions
    return versions


@pytest.mark.parametrize("route", ["wheel", "git"])
def test_ask_works_once_installed(route, tmp_path, monkeypatch):
    if route == "wheel":
        run(sys.executable, "-m", "build", "--outdir", tmp_path, PROJECT)
        (package,) = tmp_path.glob("*.whl")
    else:
        package = f"git+{PROJECT.as_uri()}"
    run(sys.executable, "-m", "venv", tmp_path / "env")
    run(tmp_path / "env/bin/pip", "install", package)
    (tmp_path / "app.log").write_text(LOG)
    count = "FINAL(sub_RLM('Child', log).value if 'log' in dir() else context.count('ERROR'))"
    with Loopback(in_turn(cell(count))) as server:
        for name, value in pointed_at(server).items():
            monkeypatch.setenv(name, value)
        assert (
            run(tmp_path / "env/bin/ipyrlm", "ask", "How many?", "app.log", cwd=tmp_path) == "3\n"
        )
    assert (tmp_path / "env/share/jupyter/kernels/rlm/kernel.json").is_file()
    copy = "from ipyrlm.cli.lessons import *; copy_lessons(Path.cwd())"
    monkeypatch.setenv("JUPYTER_DATA_DIR", str(tmp_path / "jupyter"))
    run(tmp_path / "env/bin/python", "-c", copy, cwd=tmp_path)
    copied = tmp_path / "ipyrlm-lessons"
    for shipped in (PROJECT / "notebooks", PROJECT / "notebooks" / "recordings"):
        for path in filter(Path.is_file, shipped.iterdir()):
            assert (copied / path.relative_to(PROJECT / "notebooks")).is_file()


def test_the_lowest_versions_work(tmp_path):
    lowest(tmp_path / "env")
    ask_about_everything(tmp_path / "env", tmp_path)
    download_a_model(tmp_path / "env", tmp_path)


def test_the_lowest_versions_of_the_extras_work(tmp_path):
    """They get an environment of their own, since they raise some of the other bounds."""
    env, pins = tmp_path / "env", tmp_path / "pins.txt"
    pins.write_text(lowest(env, "[lab,remote,dask,mcp,lsp,pandas]"))
    tools = "pytest", "pytest-timeout", "hypothesis", "jedi-language-server"
    install(env, "--constraints", pins, *tools)
    path = {"PATH": f"{env / 'bin'}{os.pathsep}{os.environ['PATH']}"}
    options = "-m", "", "-p", "no:cacheprovider", "--basetemp", tmp_path / "inner"
    command = env / "bin/pytest", *options, *TESTS_AT_THE_LOWEST
    said = run(*command, cwd=PROJECT, env=os.environ | path)
    assert "skipped" not in said
    frame = "import polars; print(polars.DataFrame({'a': [2, 3]}).to_pandas().a.sum())"
    assert run(env / "bin/python", "-c", frame) == "5\n"
    run(env / "bin/jupyter-lab", "--version")


@pytest.mark.skipif(not shutil.which("micromamba"), reason="needs micromamba on PATH")
@pytest.mark.parametrize(("version", "in_a_venv"), [("3.12", True), ("3.14", False)])
def test_conda_forges_python_works(version, in_a_venv, tmp_path):
    env = tmp_path / "conda"
    channel = "--override-channels", "--channel", "conda-forge"
    run("micromamba", "create", "--yes", "--prefix", env, *channel, f"python={version}")
    if in_a_venv:
        uv("venv", "--python", env / "bin/python", env := tmp_path / "venv")
    install(env, PROJECT)
    ask_about_everything(env, tmp_path)
