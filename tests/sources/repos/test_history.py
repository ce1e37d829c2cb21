import pytest

from ipyrlm.core.errors import SourceError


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
