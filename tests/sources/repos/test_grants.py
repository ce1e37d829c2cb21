from checkouts import open_repo
from ipyrlm.sources.repos.git import object_store
from ipyrlm.sources.repos.git.recognition import paths_to_grant


def test_a_subfolder_gets_the_ignore_files_above_it_and_the_objects_only_for_a_commit(project):
    root = project.write({".gitignore": "*.env\n"}).path
    assert set(paths_to_grant(root / "shop", at_a_commit=False)) <= {
        root / ".gitignore",
        root / ".git/info/exclude",
    }
    assert root / ".gitignore" in paths_to_grant(root / "shop", at_a_commit=False)
    assert paths_to_grant(root / "shop", at_a_commit=True) == [root / ".git"]
    assert paths_to_grant(root / "README.md", at_a_commit=False) == []


def test_ignore_files_above_hold_where_git_data_cannot_be_read(project, services, monkeypatch):
    def refuse(root):
        raise PermissionError(13, "Permission denied", str(root))

    project.write({".gitignore": "/shop/*.env\n", "shop/keys.env": "KEY=1\n"})
    with_git = open_repo(project.path / "shop", None, services)
    monkeypatch.setattr(object_store, "Repo", refuse)
    without = open_repo(project.path / "shop", None, services)
    assert "plain folder" in repr(without)
    assert (without.files("*.env"), without.revision) == ([], with_git.revision)


def test_a_git_file_is_followed_only_to_data_that_is_its_own(project, new_checkout, tmp_path):
    linked, forged = tmp_path / "linked", tmp_path / "forged"
    project.git("worktree", "add", "-q", linked)
    assert paths_to_grant(linked, at_a_commit=False) == [linked / ".git", project.path / ".git"]

    outer = new_checkout("outer")
    outer.git("-c", "protocol.file.allow=always", "submodule", "add", "-q", project.path, "inner")
    assert outer.path / ".git/modules/inner" in paths_to_grant(
        outer.path / "inner", at_a_commit=True
    )

    forged.mkdir()
    for target in (".", ".git", ".git/worktrees/linked"):
        (forged / ".git").write_text(f"gitdir: {project.path / target}\n")
        assert paths_to_grant(forged, at_a_commit=True) == [forged / ".git"]
