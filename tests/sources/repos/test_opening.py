import json
import os
import shutil
import subprocess
import sys

import pytest

from checkouts import open_repo
from ipyrlm.core.errors import SourceError
from ipyrlm.sources.repos import file_text, repo_packing, shards
from ipyrlm.sources.repos.git import trees
from ipyrlm.sources.repos.git.recognition import is_repository


def skipped(repo):
    return dict(repo.manifest().drop_nulls("skipped").select("file", "skipped").rows())


@pytest.mark.parametrize("packed", [False, True])
def test_revisions_resolve_as_git_resolves_them(project, packed):
    project.git("tag", "-a", "v1", "-m", "First")
    project.git("checkout", "-qb", "side")
    project.commit({"side.py": "s = 1\n"})
    project.git("checkout", "-q", "main")
    short = project.commit({"a.py": "a = 1\n"})[:7]
    project.git("merge", "-q", "side", "-m", "Merge")
    project.commit({"a.py": "a = 2\n"})
    if packed:
        project.git("gc", "-q")
    for rev in [
        "HEAD",
        "@",
        "main",
        "v1",
        "v1^{}",
        short,
        "HEAD~2",
        "HEAD^^2",
        "HEAD^~2",
        "side^0",
    ]:
        repo = project.open(rev)
        assert repo.revision == project.git("rev-parse", f"{rev}^{{commit}}")
        assert repo.files() == project.git("ls-tree", "-r", "--name-only", rev).split()
    assert list(project.open(short).read("a.py")) == ["a = 1"]


@pytest.mark.parametrize(
    ("rev", "message"),
    [
        ("mian", "no revision 'mian'.*'main'"),
        ("HEAD~5", "no such parent"),
        ("HEAD^2", "no such parent"),
        ("", "no revision"),
        ("HEAD~x", "no revision"),
        ("0" * 40, "no revision"),
        ("a name of 20 letters", "no revision"),
        ("../config", "no revision"),
        ("no\0such", "no revision"),
        (3, "is a string"),
    ],
)
def test_a_bad_revision_is_explained(project, rev, message):
    with pytest.raises(SourceError, match=message):
        project.open(rev)


def test_emptiness_and_wrong_places_are_explained(checkout, services, tmp_path):
    with pytest.raises(SourceError, match="no commits yet"):
        checkout.open("HEAD")
    with pytest.raises(SourceError, match="is empty"):
        checkout.open()
    assert checkout.write({"a.py": "x\n"}).open().history().is_empty()
    with pytest.raises(SourceError, match="not in a git repository"):
        open_repo(tmp_path, "main", services)
    with pytest.raises(SourceError, match="is not one"):
        open_repo(checkout.path / "a.py", None, services)


def test_linked_worktrees_bare_and_shallow_clones(project, tmp_path, services):
    head = project.commit({"a.py": "a = 1\n"})
    project.git("worktree", "add", "-q", tmp_path / "linked", "HEAD~1")
    project.git("clone", "-q", "--bare", ".", tmp_path / "bare")
    project.git("clone", "-q", "--depth=1", project.path.as_uri(), tmp_path / "shallow")
    project.git("clone", "-q", "--shared", ".", tmp_path / "shared")
    for rev in (None, "HEAD"):
        assert (
            open_repo(tmp_path / "linked", rev, services).files() == project.open("HEAD~").files()
        )
    assert open_repo(tmp_path / "bare", None, services).revision == head
    assert list(open_repo(tmp_path / "shared", "HEAD", services).read("a.py")) == ["a = 1"]
    shallow = open_repo(tmp_path / "shallow", "HEAD", services)
    assert shallow.history("a.py")["change"].to_list() == ["shallow clone ends"]
    with pytest.raises(SourceError, match="unshallow"):
        shallow.diff("HEAD~1")


def test_sha256_objects(new_checkout):
    checkout = new_checkout("long", "--object-format=sha256")
    head = checkout.commit({"src/a.py": "a = 1\n"})
    assert checkout.open().diff().is_empty()
    checkout.git("gc", "-q")
    repo = checkout.open(head[:8])
    assert (repo.revision, list(repo.read("src/a.py")), len(repo.history("src"))) == (
        head,
        ["a = 1"],
        1,
    )


def lose(project, name):
    """Take an object out of the clone, and return what puts it back."""
    found = project.git("rev-parse", name)
    path = project.path / ".git/objects" / found[:2] / found[2:]
    aside = path.rename(project.path / ".git/aside")
    return lambda: aside.rename(path)


def test_a_missing_folder_is_explained(project):
    lose(project, "HEAD:shop")
    with pytest.raises(SourceError, match="partial or damaged"):
        project.open("HEAD")


@pytest.mark.parametrize("max_copy", [0, 10**6])
def test_a_missing_file_is_named_by_each_search_until_it_is_fetched(
    project, hand_over, capsys, monkeypatch, max_copy
):
    monkeypatch.setattr(repo_packing, "MAX_COPY_BYTES", max_copy)
    fetch = lose(project, "HEAD:shop/policy.py")
    repo = project.open("HEAD")
    child = hand_over(repo)
    assert skipped(repo) == {"shop/policy.py": "missing from the clone"}
    assert repo.count("tenant") == child.count("tenant") == 3
    assert set(repo.references("require_tenant")["file"]) == {"shop/routes.py"}
    repo.sql("SELECT count(*) FROM lines")
    assert capsys.readouterr().err.count("damaged: shop/policy.py.") == 4
    repo.grep("tenant", "web")
    fetch()
    for whole in (project.open("HEAD"), repo, hand_over(repo)):
        assert (whole.count("tenant"), skipped(whole)) == (5, {})
    assert not capsys.readouterr().err


@pytest.mark.parametrize("rev", [None, "HEAD"])
def test_a_subfolder_is_its_own_root(project, services, rev):
    project.commit({".gitignore": "*.tmp\n"})
    project.write({"web/x.tmp": "x"})
    web = open_repo(project.path / "web", rev, services)
    assert web.files() == ["api.ts", "page.ts"]
    assert web.history("api.ts")["path"].to_list() == ["api.ts"]
    assert web.diff("HEAD~1").is_empty()


def test_the_working_tree_is_what_git_lists(project, services):
    project.commit({"build/kept.py": "k\n", "forced.log": "f\n"})
    rules = "\ufeff*.log\r\n!keep.log\r\nbuild/\r\n/top.txt\r\ndocs/**/*.gen\r\n"
    rules += "out/*\r\n!out/in\r\n[\r\n\\#x\r\n"
    names = (
        "a.log keep.log sub/b.log build/new.py sub/build/c.py top.txt sub/top.txt docs/a.gen "
        "docs/x/y/b.gen out/a out/in/b sub/c.log sub/own.py own.py private.py #x new.py"
    )
    project.write(dict.fromkeys(names.split(), "x\n"))
    project.write({".gitignore": rules, "sub/.gitignore": "!c.log\n/own.py\n"})
    project.write({".git/info/exclude": "private.py\n"})
    listed = project.git("ls-files", "--cached", "--others", "--exclude-standard").split()
    assert project.open().files() == sorted(listed)
    assert {"build/kept.py", "forced.log", "sub/c.log", "out/in/b"} <= set(listed)
    assert open_repo(project.path / "sub/build", None, services).files() == ["c.py"]


def test_a_working_trees_revision_follows_content_alone(project, tmp_path, services):
    before = project.open()
    copy = open_repo(shutil.copytree(project.path, tmp_path / "b/project"), None, services)
    assert (copy.revision, copy._card_()) == (before.revision, before._card_())
    assert str(tmp_path) not in repr(before)
    path = project.path / "shop/policy.py"
    status = path.stat()
    path.write_text(path.read_text().replace("3", "4"))
    os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))
    after = project.open()
    assert after.revision != before.revision
    assert (before.read("shop/policy.py")[0], after.read(path)[0]) == ("LIMIT = 3", "LIMIT = 4")
    anchor = after._anchor_()
    assert (anchor.root, anchor.options, anchor.revision) == (str(project.path), {}, after.revision)
    assert project.open("main").grep("x")._anchor_().options == {
        "rev": project.git("rev-parse", "@")
    }


@pytest.mark.parametrize("change", [lambda path: path.write_text("edited\n"), os.unlink])
def test_a_file_that_changes_before_it_is_read_is_refused(project, monkeypatch, change):
    monkeypatch.setattr(trees, "READ_AT_ONCE_FILES", 0)
    repo = project.open()
    change(project.path / "README.md")
    with pytest.raises(SourceError, match=r"README\.md has changed.*refresh"):
        repo.grep("Orders need")
    assert repo.refresh().count("Orders need") == 0


@pytest.mark.parametrize("state", ["working", "loose", "packed"])
def test_the_manifest_says_what_was_skipped_and_why(project, tmp_path, monkeypatch, state):
    monkeypatch.setattr(file_text, "MAX_BYTES", 3000)
    (tmp_path / "secret").write_text("outside the tree\n")
    (project.path / "out").symlink_to("../secret")
    (project.path / "everything").symlink_to(tmp_path)
    (project.path / "web/in").symlink_to("../README.md")
    (project.path / "vendor").mkdir()
    project.git("update-index", "--add", "--cacheinfo", f"160000,{'1' * 40},vendor")
    pointer = "version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 9\n"
    project.commit({"logo.png": b"\x89PNG\0\0", "big.txt": "x" * 3001, "model.bin": pointer})
    if state == "packed":
        project.git("gc", "-q")
    repo = project.open(None if state == "working" else "HEAD")
    assert skipped(repo) == {
        "big.txt": "too large",
        "everything": "link that leads outside",
        "logo.png": "binary",
        "model.bin": "LFS pointer",
        "out": "link that leads outside",
        "vendor": "submodule",
        "web/in": "link to README.md",
    }
    assert repo.manifest("big.txt")["bytes"].item() == 3001
    assert repo.count("outside the tree") == 0
    assert repo.diff("HEAD").is_empty()
    assert "binary 1" in repr(repo)
    with pytest.raises(SourceError, match=r"skipped.*binary"):
        repo.read("logo.png")


def test_a_plain_folder(project, services):
    shutil.rmtree(project.path / ".git")
    project.write({"node_modules/a/b.js": "x", "env/pyvenv.cfg": "", ".gitignore": "web\n"})
    project.write({os.fsdecode(b"caf\xe9.py"): "x = 1\n"})
    os.mkfifo(project.path / "pipe")
    repo = project.open()
    assert list(skipped(repo)) == ["env", "node_modules", "pipe"]
    assert repo.files("*.ts") == []
    assert list(repo.read("caf\\xe9.py")) == ["x = 1"]
    with pytest.raises(SourceError, match="plain folder"):
        repo.history()


def test_nothing_of_the_repositorys_is_run(project, tmp_path):
    project.commit({".gitattributes": "* filter=mark diff=mark ident\n", "id.txt": "$Id$\n"})
    command = f"touch {tmp_path / 'ran'}"
    for key in ("filter.mark.clean", "filter.mark.smudge", "diff.mark.textconv", "core.fsmonitor"):
        project.git("config", key, command)
    project.git("config", "core.worktree", str(tmp_path))
    project.write({"README.md": "changed\n"})
    for repo in (project.open(), project.open("HEAD")):
        assert list(repo.read("id.txt")) == ["$Id$"]
        assert len(repo.history()) == 2
        assert len(repo.diff("HEAD~1")) >= 2
    assert not (tmp_path / "ran").exists()


CODE = "# Größe à la carte, déjà vu\ndef café():\n    return 1\n"


@pytest.mark.parametrize(
    "saved",
    [
        CODE.encode(),
        CODE.rstrip().encode(),
        CODE.replace("\n", "\r\n").encode("utf-8-sig"),
        CODE.replace("\n", "\r\n").encode("utf-16"),
        ("\ufeff" + CODE).encode("utf-16-be"),
        CODE.replace("\n", "\r").encode(),
        CODE.encode("utf-32"),
        CODE.encode("latin-1"),
    ],
)
def test_files_as_people_save_them(repo_of, saved):
    repo = repo_of({"a.py": saved})
    assert list(repo.read("a.py")) == CODE.splitlines()
    assert list(repo.grep(r"^# G|1$")._ranges_()) == [("a.py", 1, 1), ("a.py", 3, 3)]
    assert repo.symbols().select("name", "line", "end_line").rows() == [("café", 2, 3)]


def test_only_a_newline_ends_a_line(repo_of):
    repo = repo_of({"a.py": "# \f \u2028 \r ©\ndef f(): pass\n"})
    assert len(repo.read("a.py")) == 2
    assert repo.symbols("f")["line"].item() == repo.match("pass")["line"].item() == 2


def test_a_notebook_reads_as_its_cells(repo_of):
    cells = [
        {"cell_type": "markdown", "source": ["Intro\n", "def not_code():"]},
        {"cell_type": "code", "source": "%time\ndef fit():\n    pass", "outputs": ["noise"]},
    ]
    repo = repo_of({"a.ipynb": json.dumps({"cells": cells}), "broken.ipynb": "<<<<<<< ours\n"})
    assert repo.read("a.ipynb")[3:].splitlines() == [
        "# %% cell 2",
        "%time",
        "def fit():",
        "    pass",
    ]
    assert repo.symbols().select("name", "line").rows() == [("fit", 6)]
    assert (repo.count("noise"), repo.count("ours")) == (0, 1)


def test_what_counts_as_a_repository(project, tmp_path):
    project.write({"logs/a.log": "", "logs/b.jsonl": "", "logs/rotate.sh": ""})
    project.git("clone", "-q", "--bare", ".", tmp_path / "bare")
    assert all(map(is_repository, [project.path, str(tmp_path / "bare"), project.path / "shop"]))
    others = [project.path / "logs", project.path / "README.md", "", "a\0", "x" * 9999, ["."], None]
    assert not any(map(is_repository, others))


def test_a_damaged_or_unwritable_cache_costs_only_time(project, home, monkeypatch):
    monkeypatch.setattr(shards, "SHARD_FILES", 2)
    expected = project.open("HEAD").symbols().rows()
    entries = list(home.rglob("v*-repo-*"))
    assert len(entries) > 2
    for entry in entries:
        entry.write_bytes(entry.read_bytes()[:50])
    assert project.open("HEAD").symbols().rows() == expected
    monkeypatch.setenv("IPYRLM_HOME", str(project.path / "README.md"))
    assert project.open("HEAD").symbols().rows() == expected


def test_the_package_and_a_card_import_nothing_heavy(project):
    script = (
        "import sys; from ipyrlm.sources import open_source; assert 'dulwich' not in sys.modules;"
        "from ipyrlm.core.source import Services;"
        "repr(repo := open_source(sys.argv[1], Services(None, None), kind='repo'));"
        "print([m for m in ('polars', 'numpy', 'duckdb', 'tree_sitter') if m in sys.modules])"
    )
    project.git("gc", "-q")
    command = [sys.executable, "-c", script, project.path]
    assert subprocess.check_output(command, stderr=subprocess.STDOUT).strip() == b"[]"
