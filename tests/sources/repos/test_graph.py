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
    sizes = {f"d{number % 3}/f{number}": weight for number, weight in enumerate(weights)}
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


def test_a_repository_with_no_code_has_a_map_and_parts(repo_of):
    repo = repo_of({"a.md": "x", "b.md": "y"})
    assert (repo.map(), len(repo.partition(2))) == ("a.md\nb.md", 2)
