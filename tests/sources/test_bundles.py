import gzip
import io
import random
import shutil
import tarfile
import zipfile
from functools import partial
from pathlib import Path

import polars as pl
import pytest

from bundling import as_bytes, tarred, zipped
from ipyrlm.core.errors import SourceError
from ipyrlm.core.folders import cache_folder
from ipyrlm.sources import cache_paths, open_source, origin
from ipyrlm.sources.bundles import unpacking
from ipyrlm.sources.locations import find
from ipyrlm.sources.registry import kind_named
from ipyrlm.sources.repos.git.recognition import paths_to_grant

PACKERS = {
    "b.zip": zipped,
    "b.tar": tarred,
    "b.tgz": partial(tarred, compression="gz"),
    "b.tar.bz2": partial(tarred, compression="bz2"),
    "download": zipped,
}
CODE = {"shop-1.2/pay.py": "def charge():\n    pass\n", "shop-1.2/web/app.py": "import pay\n"}


@pytest.fixture
def opened(services):
    return lambda location, **options: open_source(location, services, **options)


def unpack_to(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(as_bytes(content))
    return folder


def notes_of(source):
    return "\n".join(source._card_().assumptions)


@pytest.mark.parametrize("name", PACKERS)
def test_a_bundle_opens_as_its_folder_would(name, log_of, opened, shop, tmp_path):
    files = {
        "var/web/app.log": shop[48:],
        "var/web/app.log.1.gz": gzip.compress(as_bytes(shop[:48])),
        "var/café.log": "2025-03-04 09:00:00 INFO shop.db: up\r\n".encode("utf-16"),
        "var/.hidden": "no",
    }
    log, folder = log_of(PACKERS[name](files), name), opened(unpack_to(tmp_path / "out", files))
    assert list(log) == [*shop, "2025-03-04 09:00:00 INFO shop.db: up"]
    assert log.frame().equals(folder.frame())
    assert log.grep("charge 9 ").frame().row(0)[:2] == ("web/app.log.1.gz", 10)
    assert log._anchor_().revision == folder._anchor_().revision


@pytest.mark.parametrize("pack", [zipped, tarred])
def test_a_members_time_gives_the_year_that_its_lines_lack(pack, log_of):
    log = log_of(pack({"syslog": ["Jun 14 15:16:01 web sshd[7]: session opened"] * 3}), "b")
    assert log.sql("SELECT max(time) FROM log").item().year == 2019


def test_a_path_or_a_glob_selects_what_it_would_on_disk(write, tmp_path):
    chance = random.Random(17)
    folders, names = ["var", "v2", ".old"], ["a.log", "b.log", "a.txt", ".a.log"]
    files = {
        "/".join([*chance.choices(folders, k=chance.randrange(4)), chance.choice(names)]): "x"
        for _ in range(50)
    }
    bundle, folder = write(zipped(files), "b.zip"), unpack_to(tmp_path / "out", files)

    def selected(root, pattern):
        try:
            return {Path(at).relative_to(root) for at in find(f"{root}/{pattern}").files.values()}
        except SourceError:
            return set()

    parts, sizes = [*folders, *names, "*", "**", "*.log", "v?*", "[ab].*", ".*"], set()
    for _ in range(120):
        pattern = "/".join(chance.choices(parts, k=chance.randint(1, 3)))
        on_disk = selected(folder, pattern)
        assert selected(bundle, pattern) == on_disk, pattern
        sizes.add(len(on_disk))
    assert len(sizes) > 4


def test_a_glob_may_lead_into_several_bundles(write, opened, tmp_path):
    for host in ("web1", "web2"):
        write(zipped({"var/app.log": host, "var/other.txt": "no"}), f"{host}.zip")
    rows = opened(tmp_path / "*.zip/var/*.log").frame().select("file", "text").rows()
    assert rows == [("web1.zip/var/app.log", "web1"), ("web2.zip/var/app.log", "web2")]
    with pytest.raises(SourceError, match=r"web1\.zip/app\.log.*holds var/app\.log, var/other"):
        opened(tmp_path / "web1.zip/app.log")


def test_a_bundle_in_a_folder_is_read_but_not_twice(write, opened, tmp_path):
    write(zipped({"a.log": "one", "b.log": "two"}), "sent/b.zip")
    write("one", "sent/a.log")
    write(zipped({"c.log": "three"})[:-30], "sent/cut.zip")
    log = opened(tmp_path / "sent")
    assert log.frame().select("file", "text").rows() == [("a.log", "one"), ("b.zip/b.log", "two")]
    assert "also found unpacked" in notes_of(log)
    assert "cut.zip is damaged" in notes_of(log)


def test_nested_bundles_are_folders_and_mac_litter_is_dropped(log_of, opened, tmp_path):
    deep = zipped({"4.zip": zipped({"5.zip": zipped({"deep.log": "no"})})})
    files = {
        "web.tgz": tarred({"./app.log": "one", "./._app.log": "no", "3.zip": deep}, "gz"),
        "db\\db.log": "two",
        "__MACOSX/db/._db.log": "no",
        ".DS_Store": "no",
        "cut.zip": zipped({"a.log": "no"})[:-30],
    }
    log = log_of(zipped(files), "b.zip")
    rows = log.frame().select("file", "text").rows()
    assert rows == [("db/db.log", "two"), ("web.tgz/app.log", "one")]
    assert notes_of(log).count("Left out") == 2
    assert "(bundle nested too deeply): web.tgz/3.zip/4.zip/5.zip" in notes_of(log)
    assert "(damaged bundle): cut.zip" in notes_of(log)
    assert list(opened(tmp_path / "b.zip/web.tgz/*.log")) == ["one"]


def test_no_path_or_link_leads_outside(log_of, write, tmp_path):
    secret = write("secret", "outside/secret.log")
    links = [
        ("soft.log", tarfile.SYMTYPE, str(secret)),
        ("hard.log", tarfile.LNKTYPE, str(secret)),
        ("door", tarfile.SYMTYPE, str(secret.parent)),
        ("pipe", tarfile.FIFOTYPE, ""),
    ]
    files = {"../outside/secret.log": "up", str(secret): "absolute", "door/secret.log": "through"}
    log = log_of(tarred(files, links=links), "b.tar")
    assert sorted(log) == ["absolute", "through"]
    assert [path.read_text() for path in secret.parent.iterdir()] == ["secret"]
    assert all(why in notes_of(log) for why in ("(link)", "(unsafe path)", "(device or pipe)"))
    assert not any(path.is_symlink() for path in cache_folder().rglob("*"))


@pytest.mark.parametrize("name", ["b.zip", "b.tgz"])
@pytest.mark.parametrize(
    ("limit", "value", "message"),
    [
        ("FREE_EXPANSION", 1000, "over 250 times its size"),
        ("MAX_BYTES", 1000, "expands to over 0 GiB"),
        ("MAX_ENTRIES", 1, "holds over 1 files"),
    ],
)
def test_a_bundle_past_a_limit_is_refused_and_leaves_nothing(
    name, limit, value, message, log_of, monkeypatch
):
    monkeypatch.setattr(unpacking, limit, value)
    with pytest.raises(SourceError, match=message):
        log_of(PACKERS[name]({"a.log": b"a" * 2**21, "b.log": "b"}), name)
    assert not list(cache_folder().glob("logs/*/draft-*"))


def test_compressed_members_share_one_limit(log_of, monkeypatch):
    monkeypatch.setattr(origin, "FREE_EXPANSION", 150_000)
    monkeypatch.setattr(origin, "MAX_EXPANSION", 2)
    member = gzip.compress(b"a\n" * 50_000)
    assert len(log_of(zipped({"a.gz": member}), "one.zip")) == 50_000
    with pytest.raises(SourceError, match="expands to over"):
        len(log_of(zipped({"a.gz": member, "b.gz": member}), "two.zip"))


def test_what_cannot_be_unpacked_is_named(log_of):
    locked = bytearray(zipped({"a.log": "one"}))
    locked[locked.index(b"PK\1\2") + 8] |= 1
    with pytest.raises(SourceError, match=r"\(encrypted\): a\.log.*unpack"):
        log_of(bytes(locked), "locked.zip")
    with pytest.raises(SourceError, match=r"unusual method.*unpack"):
        log_of(zipped({"a.log": "one"}, zipfile.ZIP_BZIP2), "odd.zip")
    with pytest.raises(SourceError, match="holds nothing"):
        log_of(zipped({}), "empty.zip")


@pytest.mark.parametrize("name", ["b.zip", "b.tgz"])
def test_damage_is_reported_and_never_read_as_other_lines(name, log_of, shop):
    chance, whole = random.Random(17), PACKERS[name]({"a.log": shop[:48], "b.log": shop[48:]})
    refused = 0
    for number in range(40):
        at = chance.randrange(4, len(whole))
        damaged = whole[:at] + (bytes([whole[at] ^ 0x55]) + whole[at + 1 :]) * (number % 2)
        try:
            log = log_of(damaged, f"{number}{name}")
            assert list(log) == shop or "Left out" in notes_of(log), at
        except SourceError as error:
            refused += "damaged" in str(error)
    assert refused > 30


def test_a_tar_cut_between_files_is_not_taken_for_whole(log_of):
    with pytest.raises(SourceError, match="cut short"):
        log_of(tarred({"a.log": "one", "b.log": "two"})[:1024], "b.tar")


def test_part_of_a_split_zip_is_not_read_as_text(log_of, shop):
    whole = b"PK\7\x08" + zipped({"a.log": shop}, zipfile.ZIP_STORED)
    for name, part in {"b.z01": whole[:4000], "b.zip": whole[4000:]}.items():
        with pytest.raises(SourceError, match="damaged or cut short"):
            log_of(part, name)


def test_a_tar_of_the_oldest_format_opens(log_of):
    data = bytearray(tarred({"a.log": "one"}))
    data[257:265], data[148:156] = bytes(8), b" " * 8
    data[148:155] = b"%06o\0" % sum(data[:512])
    assert list(log_of(bytes(data), "b.tar")) == ["one"]


def test_a_folder_grants_the_cache_of_its_own_bundles_only(write, tmp_path):
    own, other = write(zipped({"a.log": "one"}), "sent/a.zip"), write(zipped({}), "other.zip")
    (tmp_path / "sent/link.zip").symlink_to(other)
    assert paths_to_grant(own.parent, at_a_commit=False) == cache_paths([own])


def test_a_replaced_bundle_gives_no_stale_result(log_of):
    log = log_of(zipped({"a.log": "one"}), "b.zip")
    assert log.sql("SELECT text FROM log").item() == "one"
    again = log_of(zipped({"a.log": "two"}), "b.zip")
    assert again.sql("SELECT text FROM log").item() == "two"
    for read in (lambda: list(log), lambda: log.count("o"), lambda: log.sql("FROM log")):
        with pytest.raises(SourceError, match=r"bundle that held a\.log has changed.*refresh"):
            read()
    assert list(log.refresh()) == ["two"]


def test_a_bundle_is_unpacked_again_if_the_cache_is_emptied(log_of, shop):
    log = log_of(zipped({"a.log": shop}), "b.zip")
    shutil.rmtree(cache_folder() / "logs")
    assert list(log) == shop


def test_citations_are_checked_in_the_bundle(log_of, hand_over, shop, tmp_path):
    log = log_of(zipped({"var/a.log": shop, "b.log": "x"}), "b.zip")
    anchor = log._anchor_()
    assert anchor.files["var/a.log"] == f"{tmp_path}/b.zip/var/a.log"
    assert kind_named("log").reopen(anchor, "var/a.log")._read_("var/a.log", 2, 3) == shop[1:3]
    assert hand_over(log.grep("charge 9 ")).frame().row(0)[:2] == ("var/a.log", 10)


def test_a_bundle_of_code_is_a_repository(log_of, opened, hand_over, tmp_path):
    repo = log_of(tarred({**CODE, "shop-1.2/.git/HEAD": "x"}, "gz"), "shop.tgz")
    assert repo.files() == hand_over(repo).files() == ["pay.py", "web/app.py"]
    assert repo.symbols("charge").row(0)[:2] == ("pay.py", 1)
    cited = kind_named("repo").reopen(repo._anchor_(), "web/app.py")
    assert cited._read_("web/app.py", 1, 1) == ["import pay"]
    assert opened(tmp_path / "shop.tgz/shop-1.2/web").files() == ["app.py"]
    with pytest.raises(SourceError, match=r"Unpack shop\.tgz to use rev"):
        opened(tmp_path / "shop.tgz", rev="main")


def test_a_member_opens_as_a_table_or_as_text(write, opened, hand_over):
    pl.DataFrame({"city": ["Oslo", "Rome"]}).write_parquet(parquet := io.BytesIO())
    files = {"a.csv": "city\nOslo\nRome\n", "a.parquet": parquet.getvalue(), "notes.txt": "hello"}
    bundle = write(zipped(files), "b.zip")
    for table in (opened(bundle / "a.csv", kind="table"), opened(bundle / "a.parquet")):
        assert hand_over(table).frame()["city"].to_list() == ["Oslo", "Rome"]
    assert opened(bundle / "notes.txt", kind="text") == "hello"
