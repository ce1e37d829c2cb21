import subprocess
import sys
from pathlib import Path

import msgspec
import pytest

from ipyrlm import sandbox
from ipyrlm.core.errors import SourceError
from ipyrlm.core.source import Parcel
from ipyrlm.sources.repos import repo_packing, shards
from ipyrlm.sources.repos.spec import read_spec


@pytest.fixture(params=["copied", "granted"])
def either_way(request, monkeypatch):
    monkeypatch.setattr(shards, "SHARD_FILES", 2)
    if request.param == "granted":
        monkeypatch.setattr(repo_packing, "MAX_COPY_BYTES", 0)


@pytest.mark.usefixtures("either_way")
def test_a_child_and_its_child_can_search_what_was_pinned(project, hand_over):
    repo = project.write({"logo.png": b"\0"}).open()
    project.write({"shop/store.py": "edited since\n"})
    child = hand_over(hand_over(repo))
    assert (child.revision, child._card_(), child._anchor_()) == (
        repo.revision,
        repo._card_(),
        None,
    )
    for call in (
        lambda source: source.grep("execute", around=1).frame(),
        lambda source: source.manifest(),
        lambda source: source.symbols(),
        lambda source: source.references("save"),
        lambda source: source.match("$A.execute($$$)"),
    ):
        assert call(child).rows() == call(repo).rows() != []
    assert child.map() == repo.map()
    with pytest.raises(SourceError, match="without their history"):
        child.history()


@pytest.mark.usefixtures("either_way")
def test_a_view_keeps_its_lines_and_no_others(repo, hand_over, pack):
    view = repo.grep(
        "def purge|execute.$|delete|^ +.$|Orders need|^# Shop|^$", ["store.py", "*.md"]
    )
    child = hand_over(view)
    assert child.frame().rows() == view.frame().rows()
    assert child.symbols().select("name", "line", "end_line").rows() == [("purge", 5, 8)]
    assert child.match("$A.execute($B)")["line"].to_list() == [6]
    assert hand_over(child.grep("delete"))._read_("shop/store.py", 7, 7) == ['            "delete"']
    with pytest.raises(SourceError, match="outside this view"):
        child._read_("shop/store.py", 3, 4)
    store = {"shop/store.py": [(4, 8)]}
    assert read_spec(pack(view)).files == {"README.md": None, **store}
    assert read_spec(pack(child)).files == {"README.md": [(1, 3)], **store}


def test_a_copy_holds_no_other_bytes(repo, pack):
    repo.symbols()
    for source in (repo.read("shop/store.py", 1, 3), repo.partition(99)[0]):
        parcel = pack(source)
        held = b"".join(Path(path).read_bytes() for path in parcel.paths) + msgspec.json.encode(
            parcel
        )
        assert b"purge" not in held and b"fetchOrders" not in held
    assert read_spec(parcel).scope() == {"README.md": None}


@pytest.mark.parametrize(
    "damage",
    [
        {"version": 99},
        {"card": None},
        {"files": ["a"]},
        {"files": {"a": [[0, 1]]}},
        {"files": {"a": [[5, 6], [1, 2]]}},
        {"files": {"a": [[1, 10**18]]}},
        {"files": {str(number): [[1, 4_000_000]] for number in range(9999)}},
    ],
)
def test_a_malformed_parcel_is_refused(repo, pack, damage):
    with pytest.raises(SourceError, match="not a packed repository"):
        read_spec(Parcel("repo", pack(repo).spec | damage))


CONFINED = """
import sys
from pathlib import Path
import msgspec
from ipyrlm import sandbox
from ipyrlm.core.progress import Silent
from ipyrlm.core.source import Parcel, Services
from ipyrlm.sources import open_source, unpack

root, scratch = Path(sys.argv[1]), Path(sys.argv[2])
parcel = msgspec.json.decode(sys.argv[3], type=Parcel)
sandbox.restrict_files([root, *map(Path, parcel.paths)], scratch)
sandbox.restrict_calls()
services = Services(None, Silent())
repos = [open_source(root, services, kind="repo", rev=rev) for rev in ("HEAD", None)]
for repo in [*repos, unpack(parcel, services)]:
    part = unpack(repo.partition(1)[0]._pack_(scratch), services)
    symbols = part.sql("SELECT count(*) FROM symbols").item()
    assert part.callers("Store.save")["certain"].to_list() == [True]
    print(part.count("execute"), len(part.match("$A.execute($$$)")), symbols)
print(len(repos[0].history()), len(repos[1].diff()))
"""


def test_everything_works_in_a_confined_process(project, repo, pack, tmp_path):
    if reason := sandbox.unavailable():
        pytest.skip(reason)
    settings, scratch = tmp_path / ".gitconfig", tmp_path / "scratch"
    settings.write_text("[user]\nname = Test\n")
    scratch.mkdir()
    project.git("gc", "-q")
    project.git("config", "include.path", str(settings))
    environment = sandbox.clean_environment(scratch) | {"HOME": str(tmp_path)}
    command = [
        sys.executable,
        "-c",
        CONFINED,
        project.path,
        scratch,
        msgspec.json.encode(pack(repo)),
    ]
    assert subprocess.check_output(command, env=environment, text=True) == "2 2 9\n" * 3 + "1 0\n"
