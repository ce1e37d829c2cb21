import re

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from ipyrlm.core.errors import SourceError
from ipyrlm.core.source import Line
from ipyrlm.jupyter.render.bundles import progress_bundle
from ipyrlm.sources.repos import line_frames, shards


@pytest.mark.parametrize("around", [0, 2])
@pytest.mark.parametrize("pattern", ["tenant", "^$", r"^def |\)$", r"\Aclass", r"route\s+def", ""])
def test_grep_agrees_with_a_plain_loop(project, monkeypatch, pattern, around):
    monkeypatch.setattr(shards, "SHARD_FILES", 2)
    monkeypatch.setattr(shards, "BATCH_BYTES", 200)
    monkeypatch.setattr(shards, "MAX_HELD_BYTES", 500)
    repo, expected = project.open("HEAD"), []
    for path in repo.files():
        texts = list(enumerate((project.path / path).read_text().splitlines(), 1))
        hits = [number for number, text in texts if re.search(pattern, text)]
        expected += [
            (path, n, text) for n, text in texts if any(abs(n - h) <= around for h in hits)
        ]
    assert repo.grep(pattern, around=around).frame().rows() == expected
    assert repo.grep("").grep(pattern, around=around).frame().rows() == expected
    assert repo.count(pattern) == len(repo.grep(pattern))


def test_grep_options_and_refusals(repo, monkeypatch):
    assert repo.count("STORE()", ignore_case=True, literal=True) == 2
    assert repo.count("tenant", "*.md") == repo.grep("tenant").count("", "*.md") == 1
    with pytest.raises(SourceError, match="literal=True"):
        repo.grep("save(")
    with pytest.raises(SourceError, match="No file here matches"):
        repo.grep("tenant", "*.rb")
    monkeypatch.setattr(line_frames, "MAX_LINES", 5)
    with pytest.raises(SourceError, match="too many to hold"):
        repo.grep("")


@pytest.mark.parametrize(
    ("glob", "expected"),
    [
        ("*.py", "a.py src/b.py src/x/c.py"),
        ("src/*.py", "src/b.py"),
        ("src/**/*.py", "src/b.py src/x/c.py"),
        ("./src/", "src/b.py src/d.ts src/x/c.py"),
        ("x", "src/x/c.py"),
        ("/*.py", "a.py"),
        ("src/*.{py,ts}", "src/b.py src/d.ts"),
        ("[!ab].??", "src/d.ts src/x/c.py"),
        (["a.py", "*.ts"], "a.py src/d.ts"),
        ("app/[id]", "app/[id]/page.tsx"),
        ("app/[id]/page.tsx", "app/[id]/page.tsx"),
        ("*a" * 40 + "b", ""),
    ],
)
def test_globs(repo_of, glob, expected):
    names = ["a.py", "src/b.py", "src/x/c.py", "src/d.ts", "app/[id]/page.tsx", "a" * 200]
    assert repo_of(dict.fromkeys(names, "x")).files(glob) == expected.split()


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.text("ab*?[]{},!-/\\.^", max_size=8))
def test_any_glob_matches_or_is_refused(repo, glob):
    try:
        assert set(repo.files(glob)) <= set(repo.files())
    except SourceError as error:
        assert "is not a glob" in str(error)


def test_a_view_is_a_sequence_that_keeps_its_numbers(repo):
    view = repo.grep("Store")
    texts = list(view)
    for key in (slice(1, 3), slice(-2, None), slice(None, None, 2), slice(3, 1), slice(9, 99)):
        assert list(view[key]) == texts[key]
    assert (view[-1], list(view.head(1)), list(view.tail(0))) == ("class Store:", texts[:1], [])
    assert list(view._ranges_()) == [
        *(("shop/routes.py", n, n) for n in (2, 7, 11)),
        ("shop/store.py", 1, 1),
    ]
    assert list(view.lines(3, 11, file="shop/routes.py")) == texts[1:3]
    assert view._page_(3, 5) == [Line("shop/store.py", 1, "class Store:")]
    assert len(view.sample(2)) == 2 and "purge" in view and not view.grep("nothing")
    assert (
        view.sql("SELECT max(line) FROM lines").item()
        == view.sql("SELECT max(line) FROM log").item()
        == 11
    )
    with pytest.raises(SourceError, match="`file` must be"):
        view.lines(1, 2)
    with pytest.raises(IndexError):
        view[4]


def test_a_view_of_nothing_still_works(repo, hand_over):
    for view in (
        repo.grep("nothing"),
        repo.read("shop/__init__.py"),
        hand_over(repo.grep("nothing")),
    ):
        assert (repr(view), view._text_(9), view.chunks(9)) == ("0 lines in 0 files", "", [])
        assert view.symbols().is_empty() and view.files() == list(view._ranges_()) == []
        assert view.match("f($A)").is_empty() and not view.sample() and not view.grep("x", around=1)
        assert view.sql("SELECT count(*) FROM lines").item() == view._card_().size_bytes == 0


def test_what_is_printed_is_bounded_and_located(repo_of):
    name = "a/very/long/way/down/to/the/module/that/matters.py"
    repo = repo_of({name: "def f(): pass\n" * 500, "b.js": "x" * 9000})
    assert f"\n{name}:2: def f(): pass\n" in repr(repo.grep(""))
    assert (
        repr(repo.read(name, 7, 8)) == f"{name}:7-8 (2 lines)\n7: def f(): pass\n8: def f(): pass"
    )
    for shown in (repo.grep(""), repo.read(name), repo.read("b.js"), repo.symbols()):
        assert len(repr(shown)) < 3000
    for rows in (repo.symbols(), repo.symbols().filter(kind="function").sort("line")):
        assert name in repr(rows) and name in rows._repr_html_()


@pytest.mark.parametrize("limit", [90, 150, 10_000])
def test_chunks_cover_a_view_and_each_fits_one_call(repo, limit):
    view = repo.grep("e")
    chunks = view.chunks(limit)
    assert [row for chunk in chunks for row in chunk.frame().rows()] == view.frame().rows()
    assert all(len(chunk._text_(limit)) <= limit for chunk in chunks)
    assert chunks[0]._text_(limit).startswith("==> README.md:3 <==\nOrders")
    with pytest.raises(SourceError, match="chunks"):
        view._text_(80)


def test_a_repository_pages_and_fits_one_call(repo):
    assert repo._page_(2, 2) == [
        Line("README.md", 3, "Orders need a tenant."),
        Line("shop/policy.py", 1, "LIMIT = 3"),
    ]
    assert "==> shop/store.py:1 <==\nclass Store:" in repo._text_(9999)
    with pytest.raises(SourceError, match="partition"):
        repo._text_(100)


def test_lines_are_read_back_exactly_or_not_at_all(repo):
    view = repo.grep("def |order", "shop/store.py")
    assert (
        repo._read_("shop/store.py", 2, 3) == view._read_("shop/store.py", 2, 3) == list(view)[:2]
    )
    for source, arguments, message in [
        (repo, ("store.py", 1, 1), "does not exist at this revision.*'shop/store.py'"),
        (repo, ("shop", 1, 1), "is a folder"),
        (repo, ("shop/store.py", 8, 9), "not a valid range: it has 8 lines"),
        (repo, ("shop/store.py", 1, 10**30), "not a valid range"),
        (repo, ("shop/store.py", 0, 1), "not a valid range"),
        (repo, ("shop/store.py", 3, 2), "not a valid range"),
        (repo, ("shop/store.py", "1", 2), "not a valid range"),
        (view, ("shop/store.py", 2, 5), "outside this view"),
        (view, ("README.md", 1, 1), "outside this view"),
    ]:
        with pytest.raises(SourceError, match=message):
            source._read_(*arguments)


def test_sql_reads_only_the_tables_that_it_names(repo, monkeypatch):
    query = "SELECT name FROM symbols JOIN lines l USING (file) "
    query += "WHERE l.line BETWEEN symbols.line AND end_line AND text LIKE '%purge()%'"
    assert repo.sql(query).item() == "wipe"
    monkeypatch.setattr(line_frames, "MAX_LINES", 5)
    assert repo.sql("SELECT sum(lines) FROM files WHERE language = 'python'").item() == 25
    with pytest.raises(SourceError, match=r"tables are files\(.*symbols\("):
        repo.sql("SELECT path FROM files")
    with pytest.raises(SourceError, match="cannot touch files"):
        repo.sql("FROM read_text('README.md')")


def test_rows_and_ranges_make_a_view(repo):
    rows = repo.symbols(glob="store.py")
    assert repo.lines(rows).splitlines() == repo.read("shop/store.py").splitlines()
    assert repo.lines(repo.references("purge")).splitlines() == ["    Store().purge()"]
    ranges = [("shop/store.py", 5, 99), ("./README.md", 1, 1), ("shop/store.py", 6, 6)]
    for source in (repo, repo.grep("")):
        assert list(source.lines(ranges)._ranges_()) == [
            ("README.md", 1, 1),
            ("shop/store.py", 5, 8),
        ]
    assert len(repo.lines(rows.clear())) == 0
    for wrong in (3, ["README.md"], repo.manifest(), [("nowhere.py", 1, 2)], [("README.md", 2, 1)]):
        with pytest.raises(SourceError):
            repo.lines(wrong)


def test_a_part_has_only_its_files(repo):
    part = repo.part(["web", "README.md"])
    assert (part.files(), part.count("execute")) == (["README.md", "web/api.ts", "web/page.ts"], 0)
    with pytest.raises(SourceError, match="No file here matches"):
        repo.part("*.go")


def test_reading_past_the_end_says_where_that_is(repo):
    assert len(repo.read("README.md", 3, 99)) == 1
    with pytest.raises(SourceError, match="has 3 lines"):
        repo.read("README.md", 4, 99)


def test_progress_through_files_is_shown_as_a_share():
    assert progress_bundle("Parsing files", 5_000, 20_000)["text/plain"] == "Parsing files: 25%"
