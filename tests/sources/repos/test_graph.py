import pytest
from hypothesis import given
from hypothesis import strategies as st

from ipyrlm.core.errors import SourceError
from ipyrlm.sources.repos.graph.balanced_cut import divide
from ipyrlm.sources.repos.graph.dependencies import Edge

USERS = {
    "python": ("src/p/b.py", "from p.a import f\nf()", "src/p/a.py", "def f(): pass"),
    "python, relative": ("p/q/b.py", "from .. import a\na.f()", "p/a.py", "def f(): pass"),
    "js": ("x/b.js", "const { f } = require('../a');\nf()", "a/index.js", "function f() {}"),
    "ts": ("b.ts", "import { f } from './a.js';\nf()", "a.ts", "export function f() {}"),
    "ts, aliased": (
        "src/b.ts",
        "import { f } from '@/lib/a'",
        "src/lib/a.ts",
        "export const f = 1",
    ),
    "go": (
        "b/b.go",
        'package b\nimport "x.test/m/a"\nvar _ = a.f()',
        "a/z.go",
        "package a\nfunc f() {}",
    ),
    "go, one package": ("b.go", "package a\nvar _ = f()", "a.go", "package a\nfunc f() {}"),
    "rust": ("src/b.rs", "use crate::a::{f, g};", "src/a/mod.rs", "pub fn f() {}"),
    "rust, mod": ("src/main.rs", "mod a;\nfn main() { a::f() }", "src/a.rs", "pub fn f() {}"),
    "rust, sibling": ("b/src/lib.rs", "use my_a::f;", "my-a/src/lib.rs", "pub fn f() {}"),
    "java": ("s/b/B.java", "import a.f;\nclass B { f x; }", "s/a/f.java", "class f {}"),
    "java, one package": ("s/B.java", "class B { f x; }", "s/f.java", "class f {}"),
    "c": ("src/b.c", '#include "a.h"\nint g() { f(); }', "include/a.h", "int f(void);"),
}


@pytest.mark.parametrize("case", USERS)
def test_a_dependency_is_found_in_each_language(repo_of, case):
    user, using, used, defining = USERS[case]
    decoy = "far/away/other." + used.rpartition(".")[2]
    repo = repo_of({user: using, used: defining, decoy: defining})
    assert repo.partition(3).cut.select("file", "target", "names").rows() == [(user, used, "f")]


def test_a_c_function_ties_its_caller_to_where_it_is_defined(repo_of):
    files = {"a.h": "int f(void);", "lib.c": "int f(void) {}", "own.c": "static int f() {}"}
    repo = repo_of(files | {"b.c": '#include "a.h"\nint g() { f(); }'})
    assert repo.partition(4).cut.filter(file="b.c")["target"].to_list() == ["a.h", "lib.c"]


def test_only_the_names_that_were_imported_count(repo_of):
    repo = repo_of({"a.py": "f = 1\nlog = 2", "b.py": "from a import f\ndef g(log): f(log)"})
    assert repo.partition(2).cut["names"].to_list() == ["f"]


def test_a_standard_module_is_not_taken_for_a_packages_own(repo_of):
    repo = repo_of(
        {"p/__init__.py": "", "p/json.py": "def loads(): 1", "p/b.py": "import json\njson.loads()"}
    )
    assert repo.partition(3).cut.is_empty()


def test_a_policy_stays_with_where_it_is_enforced(repo):
    parts = repo.partition(2)
    [shop] = [part for part in parts if part.files("routes.py")]
    assert {"shop/policy.py", "shop/store.py"} <= set(shop.files())
    assert parts.cut.is_empty() and shop.symbols("fetchOrders").is_empty()
    with pytest.raises(SourceError, match="outside this view"):
        shop._read_("web/api.ts", 1, 1)


def test_what_was_cut_is_on_the_result_and_on_both_cards(repo, hand_over):
    parts = repo.partition(99)
    assert [part.files() for part in parts] == [[path] for path in repo.files()]
    cut = parts.cut.filter(names="require_tenant").row(0, named=True)
    note = "shop/routes.py:1 uses shop/policy.py (require_tenant)"
    child = hand_over(parts[cut["target_part"]])
    for shown in (parts, parts[cut["part"]], child, child.partition(1)[0]):
        assert note in repr(shown)


def test_tight_groups_are_parted_at_their_weakest_tie():
    sizes = {f"{member}{group}": 10 for member in "abcdef" for group in range(4)}
    edges = [Edge(a, 1, b, ()) for a in sizes for b in sizes if a < b and a[1] == b[1]]
    edges += [Edge(f"a{group}", 1, f"b{group + 1}", ()) for group in range(3)]
    assert [{path[1] for path in part} for part in divide(sizes, edges, 4)] == [
        {*n} for n in "0123"
    ]


@given(st.lists(st.integers(1, 50), min_size=1, max_size=40), st.integers(1, 9), st.data())
def test_every_file_is_in_one_part_and_no_part_is_outsize(weights, count, data):
    sizes = {
        f"d{number % 3}/{'test_' * (number // 3 % 3)}f{number // 9}.py": weight
        for number, weight in enumerate(weights)
    }
    pairs = data.draw(st.lists(st.tuples(*[st.sampled_from(list(sizes))] * 2), max_size=60))
    parts = divide(sizes, [Edge(a, 1, b, ()) for a, b in pairs if a != b], count)
    assert sorted(path for part in parts for path in part) == sorted(sizes)
    assert len(parts) == min(count, len(sizes))
    share = sum(weights) / len(parts)
    assert all(sum(map(sizes.get, part)) <= 2 * share + max(weights) for part in parts)


def test_the_map_puts_what_is_most_used_first(repo_of):
    users = {f"a{number}.py": "from z import key\ndef own(): key()\n" for number in range(5)}
    repo = repo_of(users | {"z.py": "def idle(): pass\ndef key(): pass\n", "notes.md": "x"})
    assert repo.map(70).startswith("z.py\n  2: def key()\n") and "idle" not in repo.map(70)
    assert all(len(repo.map(size)) <= size for size in range(1, 300, 7))
    assert "notes.md" in repo.map() and repo.map(glob="a1.py") == "a1.py\n  2: def own()"


def first_named(repo, *names):
    outline = repo.map(10_000)
    return min(names, key=outline.index)


def methods(count, form="    def m{}(self): pass\n"):
    return "".join(map(form.format, range(count)))


LEADERS = {
    "an export": {"p/__init__.py": "from .z import lead", "p/z.py": "def lead(): pass"},
    "a main function": {"p/z.py": "def main(lead): pass"},
    "a script": {
        "pyproject.toml": '[project.scripts]\nshop = "p.z:lead"',
        "src/p/z.py": "def lead(): pass",
    },
    "a script in setup.cfg": {"setup.cfg": " shop = p.z:lead", "p/z.py": "def lead(): pass"},
    "package.json": {"package.json": '{"main": "./p/z.js"}', "p/z.js": "function lead() {}"},
    "many methods": {"p/z.py": "class lead:\n" + methods(9)},
    "methods in another file": {
        "p/y.go": "package p\n" + methods(9, "func (l *Lead) M{}() {{}}\n"),
        "p/z.go": "package p\ntype Lead struct{ lead int }",
    },
    "what tests use": {"p/z.py": "def lead(): pass", "tests/a.py": "from p.z import lead\nlead()"},
}


@pytest.mark.parametrize("case", LEADERS)
def test_the_map_opens_with_entry_points_and_central_types(repo_of, case):
    repo = repo_of({"p/a.py": "def plain(): pass"} | LEADERS[case])
    assert first_named(repo, "plain", "lead") == "lead"


@pytest.mark.parametrize("path", ["tests/kit.py", "vendor/kit.py", "examples/kit.py"])
def test_what_is_not_the_product_comes_last_however_much_it_is_used(repo_of, path):
    using = f"from {path[:-3].replace('/', '.')} import Kit\nKit()"
    files = {path: "class Kit:\n" + methods(9), "z.py": "def plain(): pass"}
    repo = repo_of(files | {f"u{number}.py": using for number in range(5)})
    assert first_named(repo, "Kit", "plain") == "plain"


def test_the_map_shows_what_runs_when_an_object_is_called(repo_of):
    parameters = ", ".join(f"option_{number}=None" for number in range(20))
    called = (
        f"    def serve(self, {parameters}): pass\n    def __call__(self):\n        self.serve()"
    )
    outline = repo_of({"app.py": "class App:\n" + methods(30) + called}).map(170)
    assert "def serve(self, option_0=None, option_1=None, option_2=None, …\n" in outline
    assert "__call__" in outline and "m0" not in outline


@pytest.mark.parametrize("text", ["[", "[]", "1", "project = 1\n", '{"main": 1, "bin": "../.."}'])
def test_a_broken_manifest_declares_nothing(repo_of, text):
    repo = repo_of({"package.json": text, "pyproject.toml": text, "a.py": "def f(): pass"})
    assert repo.map().startswith("a.py\n  1: def f()")


def test_a_package_stays_whole_although_its_files_have_ties_elsewhere():
    sizes = {f"{folder}/f{number}.py": 10 for folder in "abc" for number in range(6)}
    edges = [Edge(f"a/f{n}.py", 1, f"{'bc'[n % 2]}/f{n}.py", ("x", "y")) for n in range(6)]
    assert [{path[0] for path in part} for part in divide(sizes, edges, 3)] == [{*f} for f in "abc"]


@pytest.mark.parametrize(
    ("code", "test"),
    [
        ("f{}.go", "f{}_test.go"),
        ("p/f{}.py", "tests/test_f{}.py"),
        ("src/f{}.ts", "src/f{}.spec.ts"),
        ("src/main/F{}.java", "src/test/F{}Test.java"),
    ],
)
def test_a_large_package_is_in_few_parts_with_each_file_beside_its_test(code, test):
    pairs = [(code.format(number), test.format(number)) for number in range(12)]
    sizes = {path: size for pair in pairs for path, size in zip(pair, (16, 4), strict=True)}
    sizes |= {f"docs/{number}.md": 10 for number in range(16)}
    parts = divide(dict(sorted(sizes.items())), [], 4)
    part_of = {path: number for number, part in enumerate(parts) for path in part}
    assert all(part_of[one] == part_of[other] for one, other in pairs)
    assert len({part_of[one] for one, _ in pairs}) == 2


def test_a_repository_with_no_code_has_a_map_and_parts(repo_of):
    repo = repo_of({"a.md": "x", "b.md": "y"})
    assert (repo.map(), len(repo.partition(2))) == ("a.md\nb.md", 2)
