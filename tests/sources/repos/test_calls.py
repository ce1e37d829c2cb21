import random
import re

import pytest

from call_samples import PYTHON, SAMPLES
from ipyrlm.core.errors import SourceError
from ipyrlm.sources.repos.calls import call_graph
from ipyrlm.sources.repos.calls.reader import Reader

CHAIN = {
    "a.py": (
        "class Store:\n"
        "    def save(self):\n"
        "        self.save()\n"
        "def guessed(thing):\n"
        "    thing.save()\n"
        "def above():\n"
        "    guessed(1)\n"
        "def top():\n"
        "    above()\n"
        "    top()\n"
    )
}


def marked(files):
    return {
        (file, number, name.rstrip("?"), not name.endswith("?"))
        for file, text in files.items()
        for number, line in enumerate(text.split("\n"), 1)
        for name in "".join(re.findall(r"(?:#|//) -> (.*)", line)).split()
    }


@pytest.mark.slow
@pytest.mark.parametrize("language", SAMPLES)
def test_the_table_and_callers_both_find_exactly_the_marked_calls(repo_of, language):
    repo, expected = repo_of(SAMPLES[language]), marked(SAMPLES[language])
    assert set(repo.sql("SELECT file, line, callee, certain FROM calls").rows()) == expected
    for name in {callee for _, _, callee, _ in expected}:
        found = repo.refresh().callers(name).filter(callee=name)
        own = {call for call in expected if call[2] == name}
        assert set(found["file", "line", "callee", "certain"].rows()) == own


def test_a_guess_makes_every_deeper_edge_uncertain_and_cycles_end(repo_of):
    repo = repo_of(CHAIN)
    assert repo.callers("Store.save", depth=20).drop("file").rows() == [
        (3, "Store.save", "Store.save", 1, True),
        (5, "guessed", "Store.save", 1, False),
        (7, "above", "guessed", 2, False),
        (9, "top", "above", 3, False),
        (10, "top", "top", 4, False),
    ]
    assert repo.callees("top", depth=20)["line", "depth", "certain"].rows() == [
        (9, 1, True),
        (10, 1, True),
        (7, 2, True),
        (5, 3, False),
        (3, 4, False),
    ]
    assert repo.callees("top", depth=2)["depth"].max() == 2


def test_a_qualifier_may_be_a_module_a_subclass_or_a_package_that_exports_the_name(repo_of):
    repo = repo_of(PYTHON)
    for name in ("connect", "tools.connect", "shop.tools.connect", "shop.connect"):
        assert list(repo.source(name)) == ["def connect(): ..."]
    assert list(repo.source("Plain.save")) == ["    def save(self): ..."]
    assert repo.source("Store.save").splitlines()[0].strip().startswith("@tools.audited")
    assert list(repo.source("(*Cache).save")) == ["    def save(self): ..."]
    assert repo.source("save").count("def save") == 3
    assert repo.symbols("store.Cache.save")["parent"].to_list() == ["Cache"]


def test_a_qualifier_narrows_references(repo_of):
    repo = repo_of(PYTHON)
    assert repo.references("Store.save", "app.py")["within"].to_list() == [
        "typed",
        "untyped",
        "made",
    ]
    assert repo.references("tools.connect")["role"].to_list() == ["import", "call"]
    assert repo.references("Store.spare")["within"].to_list() == ["Store.__init__", "Store.save"]


def test_a_library_s_function_has_callers(repo_of):
    repo = repo_of(
        {"a.py": "import os as o\nfrom os import getenv as env\no.getenv()\nenv()\nx.getenv()"}
    )
    assert repo.callers("os.getenv")["line", "certain"].rows() == [(3, True), (4, True)]
    assert repo.references("os.getenv")["line"].to_list() == [2, 3]


def test_a_module_does_not_hide_the_library_whose_name_it_has(repo_of):
    uses = "import json\nfrom shop import json as own\njson.dumps()\nown.dumps()\n"
    repo = repo_of({"shop/__init__.py": "", "shop/json.py": "def dumps(): ...\n", "a.py": uses})
    assert repo.callers("json.dumps")["line", "callee"].rows() == [(3, "json.dumps"), (4, "dumps")]
    assert repo.references("json.dumps")["line"].to_list() == [3, 4]
    assert repo.callers("shop.json.dumps")["line"].to_list() == [4]


def test_a_name_that_only_other_files_use_has_no_references_here(repo_of):
    repo = repo_of({"a.py": "import os\nos.getenv()\n", "b.py": "pass\n"})
    assert repo.references("os.getenv", "b.py").is_empty()


@pytest.mark.parametrize("verb", ["source", "callers", "callees", "references"])
def test_an_unknown_name_is_refused_with_the_nearest(repo_of, verb):
    ask = getattr(repo_of(CHAIN), verb)
    for name in ("Nope.save", "Store.svae", "nope.Store.save"):
        with pytest.raises(SourceError, match=r"not defined here. Did you mean 'Store.save'"):
            ask(name)
    with pytest.raises(SourceError, match="is not a name"):
        ask(None)


@pytest.mark.parametrize("depth", [0, 21, "2"])
def test_a_bad_depth_is_refused(repo_of, depth):
    with pytest.raises(SourceError, match="depth"):
        repo_of(CHAIN).callers("top", depth)


def test_parts_views_and_children_have_the_calls_in_their_own_lines(repo, hand_over):
    row = ("shop/routes.py", 7, "create", "Store.save", 1, True)
    part, view = repo.part("routes.py"), repo.read("shop/routes.py", 1, 7)
    for source in (part, view, hand_over(repo), hand_over(part), hand_over(view)):
        assert source.callers("Store.save").rows() == [row]
    assert view.callers("purge").is_empty()
    assert view.sql("SELECT max(line) FROM calls").item() == 7
    with pytest.raises(SourceError, match=r"shop/store.py:2, which is outside"):
        part.source("save")


def test_a_refresh_takes_in_new_calls(project):
    repo = project.open()
    assert repo.callers("wipe").is_empty()
    project.write({"cron.py": "from shop.routes import wipe\nwipe()\n"})
    assert repo.refresh().callers("wipe").rows() == [("cron.py", 2, None, "wipe", 1, True)]


def test_callers_reads_only_the_files_that_it_needs(repo, monkeypatch):
    read, original = [], Reader.file
    monkeypatch.setattr(Reader, "file", lambda self: read.append(self._path) or original(self))
    assert len(repo.callers("require_tenant")) == 1
    assert sorted(read) == ["shop/policy.py", "shop/routes.py"]


def test_a_search_that_is_cut_short_or_finds_nothing_says_so(repo_of, monkeypatch, capsys):
    monkeypatch.setattr(call_graph, "MAX_FILES_IN_A_STEP", 1)
    repo = repo_of(CHAIN | {"b.py": "# top\ndef unused(): ...\n"})
    assert repo.callers("guessed", 5)["depth"].to_list() == [1, 2]
    assert "not followed further" in capsys.readouterr().err
    assert repo.callers("unused").is_empty()
    assert "No call was found" in capsys.readouterr().err


def test_an_overload_is_certain_by_name_but_what_it_calls_is_not(repo_of):
    methods = ["a() { b(1); }", "b(int x) { c(); }", "b(String x) { d(); }", "c() {}", "d() {}"]
    repo = repo_of({"A.java": "class A {\n" + "".join(f"void {m}\n" for m in methods) + "}"})
    assert repo.callees("a", 2)["certain"].to_list() == [True, False, False]
    assert repo.callers("d", 2)["certain"].to_list() == [True, False]


def test_a_name_with_very_many_definitions_is_one_row(repo_of):
    classes = "".join(f"class C{n}:\n    def get(self): ...\n" for n in range(11))
    repo = repo_of({"a.py": classes + "def run(x):\n    x.get()\n"})
    assert repo.callees("run")["callee", "certain"].rows() == [("get", False)]


@pytest.mark.slow
def test_circles_and_long_chains_end(repo_of):
    aliases = "".join(f"x{n + 1} = x{n}\n" for n in range(500))
    heirs = "".join(f"class C{n + 1}(C{n}): ...\n" for n in range(500))
    repo = repo_of(
        {
            "a.py": "from b import *\nfrom b import g\nclass A(B):\n  def f(s): ...\nA().f(g(h()))",
            "b.py": "from a import *\nfrom a import A, g\nclass B(A): ...\n",
            "c.py": f"x0 = 1\n{aliases}x500.f()\n{heirs}C500().f()\nx0{'.f()' * 500}\n",
        }
    )
    assert repo.callers("A.f")["certain"].to_list() == [True, False, False, False]


@pytest.mark.slow
@pytest.mark.parametrize("language", SAMPLES)
def test_damaged_code_is_read_without_an_error(repo_of, language):
    chance, files = random.Random(language), {}
    for path, text in SAMPLES[language].items():
        for copy in range(10):
            tokens = re.findall(r"\w+|\W", text)
            for _ in range(4):
                tokens[chance.randrange(len(tokens))] = chance.choice([*tokens, "", "é"])
            files[f"{copy}/{path}"] = "".join(tokens)
    for file, line in repo_of(files).sql("SELECT file, line FROM calls").rows():
        assert 1 <= line <= files[file].count("\n") + 1
