import sys
from pathlib import Path

import pytest

from ipyrlm.core.chat import Reply
from ipyrlm.core.events import Notice, TaskFinished
from ipyrlm.store import clear_all, journal, reply_cache
from ipyrlm.store.journal import Journal, read_journal
from ipyrlm.store.reply_cache import ReplyCache, replies_folder

SAMPLES = Path(__file__).parent.parent / "samples"


def test_a_journal_cut_at_any_byte_opens_with_its_whole_events(tmp_path):
    written, events = Journal(), [Notice(text=f"é\n{n}") for n in range(3)]
    for event in events:
        written.append(event)
    content = written.path.read_bytes()
    for size in range(len(content) + 1):
        (tmp_path / "cut").write_bytes(content[:size])
        whole = max(content[:size].count(b"\n") - 1, 0)
        assert list(read_journal(tmp_path / "cut")) == events[:whole]


def test_a_version_1_journal_opens():
    last = list(read_journal(SAMPLES / "journal-v1.jsonl"))[-1]
    assert isinstance(last, TaskFinished)
    assert (last.answer.status, last.answer.usage.model_calls) == ("complete", 3)


@pytest.mark.parametrize("damage", [b"\0" * 9, b"\xff\xfe", b"[]", b'{"type": "Unknown"}'])
def test_a_journal_is_read_up_to_its_damage(damage):
    written = Journal()
    written.append(Notice(text="before"))
    with written.path.open("ab") as file:
        file.write(damage + b"\n")
    written.append(Notice(text="after"))
    assert list(read_journal(written.path)) == [Notice(text="before")]


def test_old_journals_make_room(monkeypatch):
    monkeypatch.setattr(Journal, "_bytes_until_pruning", 0)
    monkeypatch.setattr(journal, "MAX_BYTES", 1_000)
    for _ in range(10):
        newest = Journal()
        newest.append(Notice(text="x" * 400))
    assert 2 <= len(list(newest.path.parent.iterdir())) <= 3
    assert newest.path.exists()


def test_the_least_recently_used_replies_make_room(monkeypatch):
    monkeypatch.setattr(reply_cache, "MAX_BYTES", 100_000)
    cache = ReplyCache()
    for n in range(257):
        cache.put(str(n), Reply(text="x" * 1_000))
        assert cache.get("0", Reply)
    assert cache.get("1", Reply) is None
    assert cache.get("256", Reply)


@pytest.mark.parametrize("sound_bytes", [0, 4_096])
def test_a_damaged_cache_is_replaced(sound_bytes):
    cache, file = ReplyCache(), replies_folder() / "v1.sqlite"
    cache.put("key", Reply(text="lost"))
    cache._db.close()
    file.write_bytes(file.read_bytes()[:sound_bytes].ljust(file.stat().st_size, b"\xff"))
    ReplyCache().put("key", Reply(text="kept"))
    assert ReplyCache().get("key", Reply).text == "kept"


@pytest.mark.skipif(sys.platform == "win32", reason="no modes there")
def test_both_are_private_and_can_be_cleared(home):
    cache = ReplyCache()
    cache.put("key", Reply(text="confidential"))
    Journal().append(Notice(text="confidential"))
    assert {path.stat().st_mode & 0o777 for path in home.rglob("*") if path.is_file()} == {0o600}
    clear_all()
    assert cache.get("key", Reply) is None
    assert not [p for p in home.rglob("*") if p.is_file() and b"confidential" in p.read_bytes()]
