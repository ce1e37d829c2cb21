import pytest

from ipyrlm.core.errors import SourceError
from ipyrlm.sources.repos.syntax import outlines, parser

SAMPLES = {
    "a.py": (
        "MAX = 1\nclass A:\n    size: int\n    async def run(self):\n        def inner(): go()\n",
        "variable MAX 1-1, class A 2-5, variable A.size 3-3, method A.run 4-5, "
        "function run.inner 5-5",
    ),
    "a.js": (
        "const N = 1;\nclass A {\n  run() {}\n  tap = () => 1;\n}\n"
        "export const f = () => go();\nexports.g = function () {};\n",
        "variable N 1-1, class A 2-5, method A.run 3-3, method A.tap 4-4, function f 6-6, "
        "function g 7-7",
    ),
    "a.ts": (
        "interface I { run(): void }\ntype T = 1;\nenum E { X }\nabstract class A {\n"
        "  run() { go(); }\n}\n",
        "interface I 1-1, declaration I.run 1-1, type T 2-2, enum E 3-3, class A 4-6, "
        "method A.run 5-5",
    ),
    "a.tsx": ("export function Page() {\n  return <b>{go()}</b>;\n}\n", "function Page 1-3"),
    "a.go": (
        "package a\ntype S[T any] struct{}\ntype ID int\nvar (\n\tV = 1\n)\n"
        "func (s *S[T]) Run() {\n\tx.go1(go2)\n}\nfunc F() {}\n",
        "struct S 2-2, type ID 3-3, variable V 5-5, method S.Run 7-9, function F 10-10",
    ),
    "a.rs": (
        "struct S;\ntrait T { fn run(&self); }\nimpl<X> T for S<X> {\n"
        "    fn run(&self) { a::go() }\n}\nmod m { fn f() {} }\n",
        "struct S 1-1, interface T 2-2, declaration T.run 2-2, method S.run 4-4, "
        "module m 6-6, function m.f 6-6",
    ),
    "A.java": (
        "class A {\n  int a, b;\n  A() {}\n  @Get\n  void run() { x.go(); }\n}\n",
        "class A 1-6, variable A.a 2-2, variable A.b 2-2, method A.A 3-3, method A.run 4-5",
    ),
    "a.c": (
        "#define N 1\ntypedef struct s { int a; } s_t;\nint *f(void);\nstatic char **\n"
        "g(int a) {\n  go();\n}\n",
        "macro N 1-1, struct s 2-2, type s_t 2-2, declaration f 3-3, function g 4-7",
    ),
    "a.cpp": (
        "namespace n {\nclass A {\n  void run();\n  ~A() {}\n};\n}\n"
        "int &n::A::run() { p->go(); }\n",
        "module n 1-6, class n.A 2-5, declaration A.run 3-3, method A.~A 4-4, method A.run 7-7",
    ),
}


@pytest.mark.parametrize("name", SAMPLES)
def test_definitions_and_calls_in_each_language(repo_of, name):
    code, expected = SAMPLES[name]
    repo = repo_of({name: code})
    found = [
        f"{kind} {f'{parent}.' if parent else ''}{own} {line}-{end}"
        for _, line, end, kind, own, parent, _ in repo.symbols().rows()
    ]
    assert ", ".join(found) == expected
    assert repo.references("go1" if name == "a.go" else "go")["role"].to_list() == ["call"]


def test_symbols_by_name(repo):
    assert repo.symbols("Store.save").rows() == [
        ("shop/store.py", 2, 3, "method", "save", "Store", "def save(self, order)")
    ]
    assert repo.symbols("create")["signature"].item() == "@require_tenant def create(order)"
    assert repo.symbols("*e", "routes.py")["name"].to_list() == ["create", "wipe"]
    assert repo.symbols("sav").is_empty() and repo.symbols("Other.save").is_empty()
    with pytest.raises(SourceError, match="use grep"):
        repo.symbols("^save|load")


def test_references_leave_out_comments_and_definitions(repo):
    assert repo.references("require_tenant").drop("text").rows() == [
        ("shop/routes.py", 1, "import", None),
        ("shop/routes.py", 5, "call", "create"),
    ]
    assert repo.references("Store.purge")["within"].to_list() == ["wipe"]
    assert repo.references("db").select("role", "within").rows() == [
        ("use", "Store.save"),
        ("use", "Store.purge"),
    ]


def test_match_finds_a_shape_however_it_is_laid_out(repo):
    assert repo.match("$DB.execute($$$ARGS)").drop("file", "text").rows() == [
        (3, 3, "self.db", '"insert", order'),
        (6, 8, "self.db", '"delete"'),
    ]
    assert repo.match("$DB.execute($QUERY, $$$REST)")["REST"].to_list() == ["order", ""]
    assert repo.match("$F($A)", language="ts")["file"].to_list() == ["web/page.ts"]
    assert repo.match("@require_tenant\ndef $F($$$): $$$")["F"].to_list() == ["create"]


@pytest.mark.parametrize(
    ("name", "code"),
    [
        ("a.go", "package a\nfunc g() { /* é */ if db.Run(1) {} }"),
        ("a.c", "int g() {\n /* é */ return db.Run(1); }"),
        ("a.h", "int g() {\n /* é */ return db.Run(1); }"),
        ("a.rs", "fn g() {\n /* é */ db.Run(1); }"),
        ("A.java", "class A {\n /* é */ int a = db.Run(1); }"),
        ("a.js", "// é\nconst a = db.Run(1)"),
    ],
)
def test_a_call_is_matched_in_each_language(repo_of, name, code):
    repo = repo_of({name: code})
    for pattern in ("db.Run($A)", "db.Run($$$A)"):
        assert repo.match(pattern).select("line", "A").rows() == [(2, "1")]


@pytest.mark.parametrize(
    ("name", "code", "pattern"),
    [
        ("a.py", "def f(): pass\nasync def g(a) -> int: pass", "def $F($$$): $$$"),
        ("a.ts", "function f() {}\nfunction g(a: T): T { a }", "function $F($$$) { $$$ }"),
        ("a.rs", "fn f() {}\npub fn g(a: T) -> T { a }", "fn $F($$$) { $$$ }"),
        ("a.rs", "fn f<T>(a: T) {}\npub(crate) async fn g() {}", "fn $F($$$) { $$$ }"),
        ("a.rs", "async fn f() {}\npub async fn g() {}\nfn h() {}", "async fn $F($$$) { $$$ }"),
        ("a.ts", "function f<T>() {}\nexport async function g() {}", "function $F($$$) { $$$ }"),
        ("a.go", "func f() {}\nfunc g(a T) (T, error) { h() }", "func $F($$$) { $$$ }"),
    ],
)
def test_a_function_matches_whatever_its_pattern_leaves_out(repo_of, name, code, pattern):
    assert repo_of({name: code}).match(pattern)["F"].to_list() == ["f", "g"]


@pytest.mark.parametrize(("name", "call"), [("a.cpp", "std::move"), ("a.c", "sizeof")])
def test_a_call_that_reads_as_a_declaration_is_matched(repo_of, name, call):
    repo = repo_of({name: f"int g() {{ return {call}(a); }}"})
    assert repo.match(f"{call}($A)")["A"].to_list() == ["a"]


def test_a_generated_line_is_one_reference(repo_of):
    found = repo_of({"a.js": "f(" * 1000 + ")" * 1000 + "\nx = f"}).references("f")
    assert found.select("line", "role").rows() == [(1, "call"), (2, "use")]


@pytest.mark.parametrize("pattern", ["", "save((", "$$$", "a\nb", None])
def test_a_bad_shape_is_explained(repo, pattern):
    with pytest.raises(SourceError, match="one whole expression"):
        repo.match(pattern)


def test_a_view_finds_only_what_is_in_it(repo):
    view = repo.read("shop/store.py", 2, 7)
    assert view.symbols().select("name", "line", "end_line").rows() == [
        ("save", 2, 3),
        ("purge", 5, 7),
    ]
    assert view.match("$DB.execute($$$)")["line"].to_list() == [3]


def test_a_definition_starts_at_those_of_its_decorators_that_are_in_view(repo):
    sources = repo, repo.read("shop/routes.py"), repo.grep("def create")
    spans = [source.symbols("create").row(0)[1:3] for source in sources]
    assert spans == [(5, 7), (5, 7), (6, 6)]


def test_a_second_commit_parses_only_its_changes(project, monkeypatch, home):
    monkeypatch.setattr(outlines, "MAX_ENTRIES", 2)
    before = len(project.open("HEAD").symbols())
    parsed, outline = [], parser.outline
    monkeypatch.setattr(
        parser, "outline", lambda text, name: parsed.append(text) or outline(text, name)
    )
    project.git("mv", "web", "site")
    texts = [f"def new{number}(): pass\n" for number in range(4)]
    for text in texts:
        project.commit({"new.py": text})
        assert len(project.open("HEAD").symbols()) == len(project.open().symbols()) == before + 1
    assert parsed == texts
    assert len(list(home.rglob("*outlines*"))) <= 2


@pytest.mark.parametrize(
    ("name", "code", "pattern"),
    [
        ("a.cpp", "void f(int a, int b) { BODY }", "void f($$$ARGS) { $$$B }"),
        ("a.h", "static int f(void) { BODY }", "$T $F($$$) { $$$B }"),
        ("a.cpp", "int A::f() const { /* é */ BODY }", "int A::f($$$) { $$$B }"),
        ("a.cpp", "class A { A(int a) : b(a) { BODY } };", "A($$$) { $$$B }"),
        ("a.cpp", "auto f = [&](int a) { BODY };", "[&]($$$) { $$$B }"),
        ("a.cpp", "void f() { BODY z(); }\nvoid f() { BODY }", "void f() { $$$B z(); }"),
        ("a.c", "void f(int a) { BODY }\nvoid ff() {}", "void f(int a, $$$) { $$$B }"),
        ("a.c", "void f() { for (;;) { BODY } }", "for ($$$) { $$$B }"),
        ("a.c", "void f() { for (int i = 0; i; i++) { BODY } }", "for ($I; $T; $S) { $$$B }"),
        ("A.java", "class A { public A(int a) { BODY } }", "A($$$) { $$$B }"),
        ("A.java", "class A { public A() {} void f() { BODY } }", "$T $F($$$) { $$$B }"),
        ("A.java", "class A { R r = () -> { BODY }; }", "() -> { $$$B }"),
        ("a.js", "class A { async f(a, b) { BODY } }", "f($$$) { $$$B }"),
        ("a.js", "for (let i = 0; i; i++) { BODY }", "for ($$$H) { $$$B }"),
        ("a.ts", "class A { private f(a: T): void { BODY } }", "f($$$) { $$$B }"),
        ("a.rs", "fn f(a: T) { BODY }", "fn f($$$) { $$$B }"),
    ],
)
def test_any_number_of_statements_make_a_body(repo_of, name, code, pattern):
    body = "x(); if (a) { y(); }"
    assert repo_of({name: code.replace("BODY", body)}).match(pattern)["B"].to_list() == [body]


@pytest.mark.parametrize("name", ["a.c", "a.cpp"])
@pytest.mark.parametrize("pattern", ["struct $N { $$$B }", "struct $N { $$$B };"])
def test_any_number_of_members_make_a_body(repo_of, name, pattern):
    repo = repo_of({name: "struct A { int x; int y; } a;\nstruct B {};\nstruct C c;"})
    assert repo.match(pattern).select("N", "B").rows() == [("A", "int x; int y;"), ("B", "")]


@pytest.mark.parametrize("name", ["a.c", "a.cpp"])
def test_any_number_of_parameters_make_a_prototype(repo_of, name):
    repo = repo_of({name: "void f(int a, int b);\nvoid f();"})
    assert repo.match("void f($$$A);")["A"].to_list() == ["int a, int b", ""]
