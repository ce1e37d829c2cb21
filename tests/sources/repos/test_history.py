import itertools
import json
import random
import subprocess
from pathlib import Path

import polars as pl
import pytest

from checkouts import open_repo
from ipyrlm.core.errors import SourceError
from ipyrlm.core.source import READING_ONLY
from ipyrlm.sources import identity


def test_history_follows_a_file_through_a_merge_and_a_rename(project):
    store = (project.path / "shop/store.py").read_text()
    project.git("checkout", "-qb", "side")
    project.commit({"shop/store.py": store + "# More.\n"}, "Extend\n\nA body.")
    project.git("checkout", "-q", "main")
    project.commit({"other.py": ""}, "Unrelated")
    project.git("merge", "-q", "side", "-m", "Merge")
    project.git("mv", "shop/store.py", "shop/db.py")
    head = project.commit(message="Rename")
    repo = project.open("HEAD")
    assert repo.history("shop/db.py").select("change", "path", "subject").rows() == [
        ("renamed", "shop/db.py", "Rename"),
        ("modified", "shop/store.py", "Extend"),
        ("added", "shop/store.py", "Open the shop"),
    ]
    assert repo.history("shop/store.py")["change"][0] == "deleted"
    assert repo.history("shop", limit=1).select("commit", "author").rows() == [(head[:12], "Test")]
    assert len(repo.history()) == 5
    with pytest.raises(SourceError, match="does not exist"):
        repo.history("nowhere.py")


def test_diff_locates_each_hunk_in_this_revision(project):
    routes = (project.path / "shop/routes.py").read_text()
    project.git("mv", "web/api.ts", "web/client.ts")
    project.git("rm", "-q", "README.md")
    project.write(
        {"shop/routes.py": routes.replace("@require_tenant\n", ""), "a.png": b"\0", "n.py": "x\n"}
    )
    changes = project.open().diff("HEAD")
    assert changes.drop("patch").rows() == [
        ("README.md", None, None, "deleted", 0, 3),
        ("a.png", None, None, "added", None, None),
        ("n.py", 1, 1, "added", 1, 0),
        ("shop/routes.py", 3, 6, "modified", 0, 1),
        ("web/client.ts", None, None, "renamed", 0, 0),
    ]
    assert "shop/routes.py:3 (modified)\n \n \n-@require_tenant\n def create" in repr(changes)
    project.commit()
    repo = project.open("HEAD")
    assert repo.diff("HEAD~1").rows() == changes.rows()
    assert repo.diff("HEAD~1", "*.md")["file"].to_list() == ["README.md"]
    assert repo.partition(99)[0].diff("HEAD~1")["file"].to_list() == ["n.py"]


def test_line_endings_alone_are_no_change(project):
    assert (
        project.write({"README.md": "# Shop\r\n\r\nOrders need a tenant.\r\n"})
        .open()
        .diff()
        .is_empty()
    )


def gits_blame(checkout, path, rev="HEAD"):
    return [
        line[:12] for line in checkout.git("blame", "-sl", "--root", rev, "--", path).split("\n")
    ]


def as_someone(checkout, name, files, message="Change"):
    checkout.write(files).git("add", "-A")
    checkout.git("commit", "-qm", message, f"--author={name} <{name.split()[0]}@example.com>")
    return checkout.git("rev-parse", "HEAD")[:12]


def numbered(name, count=12):
    return "".join(f"{name} line {number}\n" for number in range(count))


@pytest.fixture
def story(checkout):
    """A file is renamed, while a branch that forked before that is merged after it."""
    text = numbered("app")
    checkout.ids = [as_someone(checkout, "First", {"app.py": text, "x.png": b"\0"}, "Start")]
    checkout.git("tag", "-am", "One", "v1")
    checkout.git("branch", "side")
    text = text.replace("app line 3", "retries = 0")
    checkout.ids += [as_someone(checkout, "Second", {"app.py": text}, "Stop retrying\n\nIt hung.")]
    (checkout.path / "app.py").unlink()
    checkout.ids += [as_someone(checkout, "First", {"src/app.py": text + "end\n"}, "Move")]
    checkout.git("checkout", "-q", "side")
    checkout.ids += [as_someone(checkout, "Third", {"notes.md": "x\n"}, "Note")]
    checkout.git("checkout", "-q", "main")
    checkout.git("merge", "-q", "side", "-m", "Merge")
    return checkout


def test_a_branch_that_is_merged_after_a_rename_does_not_end_the_history(story):
    found = story.open().history("src/app.py")
    assert found.select("author", "change", "path", "subject", "body").rows() == [
        ("First", "renamed", "src/app.py", "Move", ""),
        ("Second", "modified", "app.py", "Stop retrying", "It hung."),
        ("First", "added", "app.py", "Start", ""),
    ]
    repo = story.open("HEAD")
    assert repo.history("src/app.py", since="v1")["subject"].to_list() == ["Move", "Stop retrying"]
    assert repo.history(None, None, since="v1", until="side")["subject"].to_list() == ["Note"]
    assert repo.history("src/app.py", since="HEAD").is_empty()
    with pytest.raises(SourceError, match="not a range"):
        repo.history(since="v1..main")
    with pytest.raises(SourceError, match="no revision 'v9'"):
        repo.history(since="v9")


@pytest.mark.parametrize("path", ["src/app.py", ""])
def test_the_commits_that_added_or_removed_a_text(story, path):
    repo = story.open("HEAD")
    assert repo.history(path, text="app line 3")["subject"].to_list() == ["Stop retrying", "Start"]
    assert repo.history(path, text="retries")["subject"].to_list() == ["Stop retrying"]
    assert repo.history(path, text="absent").is_empty()


def test_blame_follows_a_rename_and_leaves_out_what_is_not_committed(story, capsys):
    first, second, move, _ = story.ids
    repo = story.open("HEAD")
    assert repo.blame("src/app.py")["commit"].to_list() == gits_blame(story, "src/app.py")
    assert repo.blame("src/app.py", 3, 4).drop("time").rows() == [
        ("src/app.py", 3, first, "First"),
        ("src/app.py", 4, second, "Second"),
    ]
    assert repo.grep("retries|end").blame()["commit"].to_list() == [second, move]
    edited = "new\n" + (story.path / "src/app.py").read_text()
    found = story.write({"src/app.py": edited.replace("\n", "\r\n"), "new.py": "x\n"}).open()
    assert found.blame("src/app.py", 1, 5)["commit"].to_list() == [None, *[first] * 3, second]
    assert found.blame("new.py").rows() == [("new.py", 1, None, None, None)]
    assert "have not been committed yet" in capsys.readouterr().err
    with pytest.raises(SourceError, match="binary"):
        repo.blame("x.png")


def test_the_history_of_some_lines_has_what_replaced_or_removed_any(story, capsys):
    text = (story.path / "src/app.py").read_text()
    story.commit({"src/app.py": text.replace("app line 7\n", "")}, "Remove")
    lines = story.open("HEAD").read("src/app.py")
    assert lines[3:4].history().select("change", "path", "subject").rows() == [
        ("modified", "app.py", "Stop retrying"),
        ("added", "app.py", "Start"),
    ]
    assert lines[6:8].history()["subject"].to_list() == ["Remove", "Start"]
    assert lines[7:9].history()["subject"].to_list() == ["Start"]
    edited = story.write({"src/app.py": text.replace("retries = 0", "retries = 9")}).open()
    assert edited.grep("retries").history(1)["subject"].to_list() == ["Stop retrying"]
    assert "not committed yet" in capsys.readouterr().err


def test_the_tables_count_a_file_under_its_latest_name(story):
    repo = story.open()
    query = "SELECT author, file, path, change, added, removed FROM changes ORDER BY ALL"
    assert repo.sql(query).rows() == [
        ("First", "src/app.py", "app.py", "added", 12, 0),
        ("First", "src/app.py", "src/app.py", "renamed", 1, 0),
        ("First", "x.png", "x.png", "added", None, None),
        ("Second", "src/app.py", "app.py", "modified", 1, 1),
        ("Third", "notes.md", "notes.md", "added", 1, 0),
    ]
    query = "SELECT subject, tags, parents FROM commits WHERE parents != 1 ORDER BY 1"
    assert repo.sql(query).rows() == [("Merge", None, 2), ("Start", "v1", 0)]
    assert repo.part("*.md").sql("SELECT commit FROM commits").rows() == [(story.ids[3],)]
    inner = open_repo(story.path / "src", "HEAD", READING_ONLY)
    assert inner.sql("SELECT DISTINCT file, path FROM changes ORDER BY 2").rows() == [
        ("app.py", "../app.py"),
        ("app.py", "app.py"),
    ]
    assert repo.sql("SELECT a FROM changes", changes=pl.DataFrame({"a": [7]})).item() == 7


def test_a_commit_reads_as_its_message_and_its_patch(story):
    repo, second = story.open(), story.ids[1]
    first, *rest = repo.read(second[:8])
    assert first.endswith(" UTC, Second: Stop retrying")
    assert rest[:5] == ["", "It hung.", "", "app.py (modified)", "@@ -1,7 +1,7 @@"]
    assert repo.read(second).grep("^[+-]").frame().rows() == [
        (f"commit {second}", 10, "-app line 3"),
        (f"commit {second}", 11, "+retries = 0"),
    ]
    assert "src/app.py (renamed from app.py)" in list(repo.read("commit main~1"))
    assert list(repo.lines([(f"commit {second}", 3, 3)])) == ["It hung."]
    with pytest.raises(SourceError, match="no revision '0000000'"):
        repo.read("0000000")


def test_a_child_has_the_history_only_if_it_is_handed_over(story, pack, hand_over):
    story.git("config", "remote.origin.url", "https://a-token@example.com/x")
    repo = story.open()
    with pytest.raises(SourceError, match="with_history"):
        hand_over(repo).sql("SELECT * FROM commits")
    child = hand_over(hand_over(repo.with_history()).part("src"))
    assert child.blame("src/app.py").equals(repo.blame("src/app.py"))
    assert child.history("src/app.py", since="v1").equals(repo.history("src/app.py", since="v1"))
    assert child.diff("v1")["file"].to_list() == ["src/app.py"]
    assert child.sql("SELECT count(*) FROM changes").item() == 3
    granted = [Path(path) for path in pack(repo.with_history()).paths]
    assert [path for path in granted if path.is_relative_to(story.path)] == [
        story.path / ".git/objects"
    ]
    assert identity(pack(repo)) != identity(pack(repo.with_history()))


def test_a_change_that_a_merge_dropped_is_marked(story):
    story.git("checkout", "-qb", "dropped")
    story.commit({"src/app.py": "other\n"}, "Dropped")
    story.git("checkout", "-q", "main")
    story.git("merge", "-q", "-s", "ours", "dropped", "-m", "Merge")
    found = story.open().history("src/app.py", 2)
    assert found["subject", "change"].rows() == [("Dropped", "discarded"), ("Move", "renamed")]


def test_the_history_of_a_part_a_deleted_folder_and_a_glob(story):
    assert story.open().part("*.md").history()["subject"].to_list() == ["Note"]
    with pytest.raises(SourceError, match=r"part\('\*.py'\)"):
        story.open().history("*.py")
    story.git("rm", "-qr", "src")
    story.commit(message="Clear")
    assert story.open().history("src")["change"].to_list() == ["deleted", "added"]


def test_a_text_is_found_as_grep_finds_it_and_in_each_file(checkout):
    checkout.commit({"a.txt": "thé\n".encode("utf-16"), "b.txt": "1\n"}, "Add")
    checkout.commit({"a.txt": "2\n", "b.txt": "1\nthé\n"}, "Move")
    assert checkout.open().history(text="thé")["subject"].to_list() == ["Move", "Add"]


def test_a_moved_tag_and_a_repack_while_open(story):
    story.git("gc", "-q")
    story.git("tag", "-fam", "Again", "v1")
    story.commit({"notes.md": "y\n"})
    repo = story.open("HEAD")
    story.git("gc", "-q")
    assert repo.sql("SELECT subject FROM commits WHERE tags = 'v1'").item() == "Merge"
    assert "+retries = 0" in list(repo.read(story.ids[1]))
    assert repo._read_("commit v1", 1, 1)[0].endswith("Test: Merge")


def test_merged_projects_are_noted(story, capsys):
    story.git("checkout", "-q", "--orphan", "library")
    story.commit()
    story.git("merge", "-q", "--allow-unrelated-histories", "main", "-m", "Join")
    story.open().sql("SELECT count(*) FROM changes")
    assert "Separate histories" in capsys.readouterr().err


def test_a_shallow_clone_says_that_it_is(story, tmp_path, capsys):
    story.git("clone", "-q", "--depth=2", f"file://{story.path}", tmp_path / "shallow")
    repo = open_repo(tmp_path / "shallow", None, READING_ONLY)
    assert repo.history("src/app.py")["change"][0] == "shallow clone ends"
    for ask in (lambda: repo.blame("src/app.py"), lambda: repo.sql("FROM commits")):
        ask()
        assert "This clone is shallow" in capsys.readouterr().err
    assert repo.sql("FROM changes").is_empty()


def test_the_usual_limit_is_not_taken_for_all_there_is(checkout, capsys):
    stream = "".join(
        f"commit refs/heads/main\ncommitter T <t@example.com> {n} +0000\ndata 0\n"
        f"M 644 inline a.py\ndata 3\n{n:02}\n\n"
        for n in range(21)
    )
    subprocess.run(
        ["git", "fast-import", "--quiet"], cwd=checkout.path, input=stream.encode(), check=True
    )
    repo = checkout.open("main")
    assert (len(repo.history("a.py", 5)), len(repo.history(limit=None))) == (5, 21)
    assert not capsys.readouterr().err
    assert len(repo.history("a.py")) == 20
    assert "only the newest 20" in capsys.readouterr().err


def test_a_count_by_author_says_that_someone_has_two_names(checkout, capsys):
    for name in ("One Name", "One Other"):
        as_someone(checkout, name, {"a.py": name})
    repo = checkout.open()
    assert repo.sql("SELECT count(DISTINCT email) FROM changes").item() == 1
    assert not capsys.readouterr().err
    assert repo.sql("SELECT count(DISTINCT author) FROM changes").item() == 2
    assert "such as 'One Other' and 'One Name'" in capsys.readouterr().err


def test_the_mailmap_gives_a_person_one_name(checkout):
    as_someone(checkout, "old name", {"a.py": "1\n"})
    as_someone(checkout, "Other", {"a.py": "1\n2\n"})
    mailmap = "# Names\nnot a line\nProper <proper@example.com> <OLD@example.com>\n"
    checkout.commit({".mailmap": mailmap + "Another <other@example.com>\n"})
    repo = checkout.open("HEAD~1")
    assert repo.blame("a.py")["author"].to_list() == ["Proper", "Another"]
    expected = checkout.git("log", "--format=%aN %aE", "HEAD~1").split("\n")
    assert repo.sql("SELECT author || ' ' || email FROM commits").to_series().to_list() == expected


def test_a_notebook_is_blamed_by_the_lines_that_it_reads_as(new_checkout, hand_over):
    def notebook(*sources):
        return json.dumps({"cells": [{"cell_type": "code", "source": each} for each in sources]})

    checkout = new_checkout("newer", "--object-format=sha256")
    first = as_someone(checkout, "First", {"a.ipynb": notebook("x = 1")})
    second = as_someone(checkout, "Second", {"a.ipynb": notebook("x = 1", "y = 2")})
    for repo in (checkout.open(), hand_over(checkout.open().with_history())):
        assert repo.blame("a.ipynb")["commit"].to_list() == [first, first, second, second]


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(6))
def test_blame_and_history_agree_with_git_on_a_random_story(checkout, seed):
    chance, fresh = random.Random(seed), itertools.count()
    checkout.commit({name: numbered(name, 30) for name in ("a.py", "b c.py", "lib/d.py")})
    checkout.git("branch", "side")
    for _ in range(25):
        checkout.git("checkout", "-q", branch := chance.choice(["main", "side"]))
        name = chance.choice(checkout.git("ls-files").split("\n"))
        lines = (checkout.path / name).read_text().splitlines(keepends=True)
        at = chance.randrange(len(lines))
        lines[at : at + chance.randrange(3)] = [f"new {next(fresh)}\n"] * chance.randrange(1, 3)
        if branch == "main" and chance.random() < 0.3:
            if chance.random() < 0.7:
                (checkout.path / name).unlink()
            name = f"{next(fresh)}/{name.rpartition('/')[2]}"
        checkout.commit({name: "".join(lines)})
        if chance.random() < 0.3:
            other = "side" if branch == "main" else "main"
            checkout.git("merge", "-q", "-Xours", other, "-m", "Merge")
    checkout.git("checkout", "-q", "main")
    repo = checkout.open("HEAD")
    for path in repo.files():
        assert repo.blame(path)["commit"].to_list() == gits_blame(checkout, path)
        followed = checkout.git("log", "--follow", "--format=%H", "--", path).split()
        assert repo.history(path, None)["commit"].to_list() == [each[:12] for each in followed]
