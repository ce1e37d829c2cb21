import bz2
import gzip
import lzma
import os

import pytest
from xopen import xopen

from ipyrlm.core.errors import SourceError
from ipyrlm.sources import open_source, origin
from ipyrlm.sources.logs.io import index

ROWS = "SELECT line, end_line, time, level, component, message, text FROM log"
FORMS = {
    "crlf": lambda text: text.replace("\n", "\r\n").encode(),
    "cr": lambda text: text.replace("\n", "\r").encode(),
    "crcrlf": lambda text: text.replace("\n", "\r\r\n").encode(),
    "bom": lambda text: text.encode("utf-8-sig"),
    "powershell": lambda text: text.replace("\n", "\r\n").encode("utf-16"),
    "utf-16-be": lambda text: f"\ufeff{text}".encode("utf-16-be"),
    "utf-16-le, no bom": lambda text: text.encode("utf-16-le"),
    "utf-16-be, no bom": lambda text: text.encode("utf-16-be"),
    "cp1252": lambda text: text.encode("cp1252"),
    "nuls": lambda text: b"\0" * 9000 + text.replace("order", "or\0der").encode(),
    "colours": lambda text: text.replace("ERROR", "\x1b[1;31mERROR\x1b[0m").encode(),
    "no final newline": lambda text: text[:-1].encode(),
    "gzip": lambda text: gzip.compress(text[:99].encode()) + gzip.compress(text[99:].encode()),
    "bzip2": lambda text: bz2.compress(text.encode()),
    "xz of utf-16": lambda text: lzma.compress(text.encode("utf-16")),
}


@pytest.mark.parametrize("form", FORMS)
def test_each_form_reads_as_the_clean_file(log, log_of, shop, form):
    other = log_of(FORMS[form]("\n".join(shop) + "\n"), "other.log")
    assert list(other) == shop
    assert other.count("café$") == 54
    assert other.sql(ROWS).equals(log.sql(ROWS))


def test_zstandard(tmp_path, services, shop):
    with xopen(tmp_path / "app.log.zst", "wb", threads=0) as file:
        file.write("\n".join(shop).encode())
    assert list(open_source(tmp_path / "app.log.zst", services)) == shop


def test_invalid_bytes_are_replaced_and_the_card_says_so(log_of, shop):
    log = log_of("\n".join(shop).encode().replace(b"order 3 ", b"order 3\xff "))
    assert log.grep("3\ufffd at the caf.$").frame()["line"].to_list() == [4]
    assert any("Invalid bytes" in note for note in log._card_().assumptions)


def test_a_banner_and_blank_lines_make_no_rows(log, log_of, shop):
    spaced = log_of(["=== shop 2.1 ===", "", *(x for line in shop for x in (line, ""))], "b.log")
    query = "SELECT time, level, message, text FROM log"
    assert spaced.sql(query).equals(log.sql(query))
    assert spaced.sql("SELECT min(line) FROM log").item() == 3


def test_a_line_of_20_megabytes(log_of, shop):
    log = log_of([shop[0], shop[1] + "x" * 20_000_000, *shop[2:]])
    assert log.grep("xx$").frame()["line"].to_list() == [2]
    assert log.sql("SELECT count(*), max(length(text)) > 2e7 FROM log").row(0) == (120, True)
    assert len(repr(log)) + len(repr(log.head(3))) < 5000


def test_a_line_past_the_limit_is_refused(log_of, monkeypatch):
    monkeypatch.setattr(index, "MAX_LINE_BYTES", 2**20)
    with pytest.raises(SourceError, match=r"Line 2 of app\.log is over the limit"):
        len(log_of(["short", "x" * 2**21]))


def test_an_empty_file(log_of, hand_over):
    log = log_of("")
    assert (len(log), bool(log), list(log.grep("x")), log.chunks(10)) == (0, False, [], [])
    assert log.sql("SELECT * FROM log").height == log.templates().height == 0
    assert log.timeline().height == len(log.between("2025-01-01")) == len(hand_over(log)) == 0
    assert log._card_().facts["size"] == "0 bytes, 0 lines"


def test_a_binary_file_is_refused(log_of):
    with pytest.raises(SourceError, match=r"binary file.*Unpack"):
        log_of(bytes(range(256)) * 20)


def test_the_card_of_one_huge_line_shows_its_start(log_of):
    card = log_of("word " * 600_000)._card_()
    assert (card.facts["size"], card.preview[0][:9]) == ("3.0 MB", "word word")


def test_a_cut_archive_is_an_error_not_a_short_count(log_of, shop):
    with pytest.raises(SourceError, match="damaged or still being written"):
        len(log_of(gzip.compress("\n".join(shop * 100).encode())[:-200], "app.log.gz"))


def test_expansion_is_limited(log_of, monkeypatch):
    monkeypatch.setattr(origin, "FREE_EXPANSION", 2**20)
    with pytest.raises(SourceError, match="expands to over"):
        len(log_of(bz2.compress(b"a\n" * 2**20), "app.log.bz2"))


def test_a_growing_file_is_pinned_until_refresh(write, services, shop):
    path = write(shop[:3])
    log = open_source(path, services)
    view = log.grep("INFO")
    with path.open("a") as file:
        file.write(shop[3] + "\n")
    assert (len(log), log.sql("SELECT count(*) FROM log").item()) == (3, 3)
    log.refresh()
    assert (len(log), log.sql("SELECT count(*) FROM log").item(), len(list(view))) == (4, 4, 3)
    assert "4 lines" in repr(log)


def rewrite(path):
    with path.open("r+b") as file:
        file.write(b"1999")


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda path: os.truncate(path, 100), "truncated"),
        (lambda path: path.rename(path.with_suffix(".1")) and path.touch(), "replaced"),
        (rewrite, "rewritten"),
        (lambda path: path.unlink(), "no longer be read"),
    ],
)
def test_a_file_changed_under_us_is_an_error(log, tmp_path, change, cause):
    log.templates()
    change(tmp_path / "app.log")
    for use in (list, lambda x: x.count("a"), lambda x: x.sql("FROM log"), lambda x: x.templates()):
        with pytest.raises(SourceError, match=f"{cause}.*refresh"):
            use(log)


def test_a_folder_is_read_in_time_order(write, tmp_path, services, shop):
    write(shop[96:], "logs/a.log")
    write(gzip.compress("\n".join(shop[:48]).encode()), "logs/b.log.gz")
    write(shop[48:96], "logs/c.log")
    write(bytes(range(256)) * 9, "logs/wtmp")
    log = open_source(tmp_path / "logs", services)
    assert list(log) == shop
    assert list(log[47:49]) == shop[47:49]
    assert list(log.lines(1, 2, file="c.log")) == shop[48:50]
    assert [line for chunk in log.chunks(4000) for line in chunk] == shop
    firsts = log.sql("SELECT file, hour(min(time)), min(line) FROM log GROUP BY 1 ORDER BY 1")
    assert firsts.rows() == [("a.log", 10, 1), ("b.log.gz", 9, 1), ("c.log", 9, 1)]
    assert "wtmp is a binary file" in log._card_().assumptions[0]
    with pytest.raises(SourceError, match=r"must be one of 'b\.log\.gz'"):
        log.lines(1, 2)


def test_rotated_files_with_no_times_are_ordered_by_name(write, tmp_path, services):
    for name in ("app.log", "app.log.1", "app.log.2", "app.log.10"):
        write([f"from {name}"], name)
    log = open_source(f"{tmp_path}/app.log*", services)
    assert list(log) == ["from app.log.10", "from app.log.2", "from app.log.1", "from app.log"]


def test_files_of_different_formats_share_one_table(write, services, shop):
    event = '{"time": "2025-03-04T00:00:00", "level": "info", "msg": "hi", "status": 200}'
    log = open_source([write(shop), write([event] * 3, "it's [new].jsonl")], services)
    assert log.sql("SELECT file, sum(status) FROM log GROUP BY 1 ORDER BY 1").rows() == [
        ("app.log", None),
        ("it's [new].jsonl", 600),
    ]


@pytest.mark.parametrize("packed", [False, True])
def test_a_hole_of_nuls_is_no_long_line(tmp_path, services, shop, monkeypatch, packed):
    monkeypatch.setattr(index, "MAX_LINE_BYTES", 2**20)
    content = bytes(5 * 2**20 + 1) + "\n".join(shop).encode()
    (tmp_path / "app.log").write_bytes(gzip.compress(content, 1) if packed else content)
    log = open_source(tmp_path / "app.log", services)
    assert "144 lines, 120 records" in repr(log)
    assert (list(log), log.sql("SELECT count(time) FROM log").item()) == (shop, 120)


def test_traces_of_thousands_of_frames_do_not_hide_the_format(log_of):
    record = ["2025-03-03 09:00:00,000 ERROR [main] shop.Pay: lost", "java.lang.StackOverflowError"]
    log = log_of([*record, *["\tat shop.Pay.send(Pay.java:7)"] * 3000] * 40)
    rows = log.sql("SELECT level, component, count(*) FROM log GROUP BY ALL").rows()
    assert rows == [("ERROR", "shop.Pay", 40)]


def test_a_file_written_again_is_refused_only_if_its_bytes_differ(write, services, shop):
    lines = shop * 3
    log = open_source(path := write(lines), services)
    assert log.count("ERROR") == 36
    write(lines, "draft").replace(path)
    assert log.sql("SELECT count(*) FROM log").item() == 360
    lines[200] = lines[200].replace("0", "1")
    os.utime(write(lines), (0, 0))
    with pytest.raises(SourceError, match="rewritten"):
        log.count("ERROR")


def test_a_line_that_a_hole_cuts_short_is_reported(log_of, shop, capsys):
    log_of([shop[0], shop[1] + "\0" * 500 + shop[2]]).sql("SELECT count(*) FROM log")
    assert "NUL bytes, as a crash leaves them, cut 1 line short" in capsys.readouterr().err
