import gzip
import os
import sqlite3
from contextlib import closing
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread

import pytest

from ipyrlm.core.errors import SourceError
from ipyrlm.core.source import Line
from ipyrlm.sources import as_source, open_source


@pytest.mark.parametrize(
    ("location", "options", "message"),
    [
        ("ap.log", {}, r"no file or folder 'ap\.log'\. Did you mean 'app\.log'"),
        ("*.txt", {}, "No files were found"),
        ("one\ntwo", {}, "@variable"),
        (42, {}, "takes a path"),
        ([], {}, "takes a path"),
        ("pipe", {}, "not a regular file"),
        ("nosuch://x/y", {}, "nosuch"),
        ("app.log", {"kind": "sheet"}, "kind must be"),
        ("app.log", {"rev": "main"}, "(?i)repositor"),
        ("app.log", {"encoding": "klingon"}, "encoding='klingon'"),
        ("app.log", {"tz": "Mars/Olympus"}, "Mars/Olympus"),
    ],
)
def test_a_wrong_location_or_option_is_explained(
    write, tmp_path, monkeypatch, services, location, options, message
):
    write(["hello"])
    os.mkfifo(tmp_path / "pipe")
    monkeypatch.chdir(tmp_path)
    with pytest.raises(SourceError, match=message):
        open_source(location, services, **options)


@pytest.mark.parametrize(
    ("names", "kind"),
    [
        (["a.md"], "repo"),
        (["a.md", "b.rst", "one.png", "two.jpg", "three.pdf", "LICENSE"], "repo"),
        (["notes.md", "timeline.md", "app.log"], "log"),
        (["README.md", "web-1", "web-2"], "log"),
    ],
)
def test_a_folder_of_prose_is_documents_unless_it_has_logs(names, kind, write, services):
    for name in names:
        folder = write("# Title\n", f"sent/{name}").parent
    assert open_source(folder, services)._card_().kind == kind


def test_an_option_of_logs_is_never_ignored_in_silence(write, services, monkeypatch):
    folder, said = write("x = 1\n", "sent/a.py").parent, []
    monkeypatch.setattr(services.reporter, "say", said.append)
    assert open_source(folder, services, dayfirst=False)._card_().kind == "log"
    assert open_source(folder, services, kind="repo", dayfirst=False).files() == ["a.py"]
    assert said == ["This is a repo, so dayfirst= had no effect. That is for a log."]


def test_the_line_that_the_refusal_of_sqlite_gives_loads_it(services, tmp_path):
    with closing(sqlite3.connect(path := tmp_path / "it's.db")) as database:
        database.executescript("""CREATE TABLE "a ""b"(n); INSERT INTO "a ""b" VALUES (7)""")
    with pytest.raises(SourceError, match="SQLite database") as refusal:
        open_source(path, services)
    names = {"rlm_open": lambda frame: frame}
    exec(str(refusal.value).splitlines()[-1], names)
    assert names["table"].rows() == [(7,)]


@pytest.mark.parametrize(
    ("name", "head", "call"),
    [
        ("a.xlsx", b"PK\3\4", "read_excel"),
        ("a.xls", b"\xd0\xcf\x11\xe0", "read_excel"),
        ("a.docx", b"PK\3\4", "extract_raw_text"),
        ("report", b"%PDF-1.7\n", "PdfReader"),
    ],
)
def test_the_refusal_of_a_document_ends_in_a_line_of_code(name, head, call, log_of, tmp_path):
    with pytest.raises(SourceError, match="pip install") as refusal:
        log_of(head + b"text " * 50, name)
    line = str(refusal.value).splitlines()[-1]
    assert f"{call}({str(tmp_path / name)!r}" in line
    compile(line, "line", "exec")


def test_refresh_finds_new_files_from_any_working_folder(write, tmp_path, monkeypatch, services):
    write(["one"], "a.log")
    monkeypatch.chdir(tmp_path)
    log = open_source("*.log", services)
    write(["two"], "b.log")
    monkeypatch.chdir(tmp_path.parent)
    assert list(log.refresh()) == ["one", "two"]


def test_urls_are_sources(services, shop, tmp_path):
    store = pytest.importorskip("fsspec").filesystem("memory")
    root = f"memory://{tmp_path.name}"
    store.pipe(f"{root}/app.log.1.gz", gzip.compress("\n".join(shop[:48]).encode()))
    store.pipe(f"{root}/app.log", "\n".join(shop[48:]).encode())
    for location in (root, f"{root}/app.*"):
        log = open_source(location, services)
        assert list(log) == shop
    assert log.grep("charge 9 ").frame().row(0)[:2] == ("app.log.1.gz", 10)
    with pytest.raises(SourceError, match=r"Cannot open gone\.log"):
        open_source(f"{root}/gone.log", services)


@pytest.mark.parametrize("pack", [bytes, partial(gzip.compress, compresslevel=0)])
def test_a_web_server_need_not_send_parts_of_a_file(services, write, shop, tmp_path, pack):
    pytest.importorskip("aiohttp")
    # Longer than the first part that fsspec would ask for.
    write(pack("".join(f"{line}\n" for line in shop * 800).encode()))
    handler = partial(SimpleHTTPRequestHandler, directory=tmp_path)
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        try:
            log = open_source(f"http://127.0.0.1:{server.server_port}/app.log", services)
            assert (len(log), log[0], log[-1]) == (800 * len(shop), shop[0], shop[-1])
        finally:
            server.shutdown()


def test_a_string_is_a_text_source(services, hand_over):
    source = as_source("one\r\n\nthree \udcff", services)
    assert source._card_().facts == {"size": "13 characters, 3 lines"}
    assert source._page_(1, 5) == [Line("text", 2, ""), Line("text", 3, "three \udcff")]
    assert hand_over(source) == source._text_(13) == "one\r\n\nthree \udcff"
    with pytest.raises(SourceError, match="sub_RLM"):
        source._text_(12)
    assert as_source(source, services) is source
    assert as_source(42, services) is None


def test_a_file_opened_as_text_is_a_string_that_shows_its_card(log_of, services):
    text = log_of("café\r\n".encode("utf-16"), "notes.txt", kind="text")
    assert text.split() == ["café"]
    assert repr(text).startswith("text: notes.txt")
    assert as_source(text, services)._card_().title == "notes.txt"
