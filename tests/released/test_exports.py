"""What can be imported from `ipyrlm`."""

import ast
import subprocess
import sys
from pathlib import Path

import pytest

import ipyrlm


def python(code):
    return subprocess.check_output([sys.executable, "-c", code], text=True).split()


def test_type_checkers_see_the_names_that_programs_get():
    nodes = ast.walk(ast.parse(Path(ipyrlm.__file__).read_text("utf-8")))
    imports = [node for node in nodes if isinstance(node, ast.ImportFrom)]
    seen = {name.asname: node.module for node in imports for name in node.names if name.asname}
    assert sorted(seen) == ipyrlm.__all__ == dir(ipyrlm)
    for name, module in seen.items():
        assert getattr(ipyrlm, name) is getattr(sys.modules[module], name)


def test_importing_it_loads_nothing_else_and_offers_a_cell_no_other_module():
    code = "import typing, sys; had = {*sys.modules}; import ipyrlm; print(*{*sys.modules} - had)"
    assert python(code) == ["ipyrlm"]
    plain = python("import ipyrlm; print(*(name for name in vars(ipyrlm) if name[0] != '_'))")
    assert sorted(plain) == ["Any", "TYPE_CHECKING", "load_ipython_extension"]


def test_the_classes_are_those_of_what_users_hold(tmp_path):
    (tmp_path / "a.py").write_text("x = 1\n")
    log, repo = ipyrlm.rlm_open(tmp_path / "a.py"), ipyrlm.rlm_open(tmp_path, kind="repo")
    held = {
        ipyrlm.Log: [log, log.head(1)],
        ipyrlm.Repo: [repo, repo.part("*.py")],
        ipyrlm.View: [repo.read("a.py")],
        ipyrlm.Table: [ipyrlm.rlm_open(log.frame())],
    }
    for cls, values in held.items():
        assert issubclass(cls, ipyrlm.Source)
        assert all(isinstance(value, cls) for value in values)
    assert isinstance(ipyrlm.cite(log, 1), ipyrlm.Citation)
    with pytest.raises(ipyrlm.SourceError):
        repo.read("b.py")
    with pytest.raises(ipyrlm.UsageError):
        ipyrlm.handle_read("missing")
