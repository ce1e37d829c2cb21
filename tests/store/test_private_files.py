import pytest

from ipyrlm.store.private_files import write_atomically


def test_a_write_that_fails_leaves_no_draft(tmp_path):
    folder = tmp_path / "state"
    (folder / "taken").mkdir(parents=True)
    with pytest.raises(OSError, match="taken"):
        write_atomically(folder / "taken", b"new")
    assert [path.name for path in folder.iterdir()] == ["taken"]
