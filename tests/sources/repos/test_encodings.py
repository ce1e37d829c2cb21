"""Repositories whose files are in an encoding from before UTF-8."""

import pytest

from ipyrlm.core.errors import SourceError
from ipyrlm.sources import open_source
from ipyrlm.sources.registry import kind_named

# The second byte of 表 in Shift-JIS, and of 淺 in GBK, is a backslash.
WORDS = {"shift_jis": "在庫表", "gbk": "库存淺", "euc_kr": "재고", "koi8_r": "склад"}


def order(word):
    return (
        f'class Order {{\n  void save() {{ check("{word}"); }}\n  void load() {{ check(1); }}\n}}\n'
    )


@pytest.mark.parametrize("rev", [None, "HEAD"])
@pytest.mark.parametrize(("encoding", "word"), [*WORDS.items(), ("utf-16-le", "在庫")])
def test_a_named_encoding_holds_everywhere(checkout, services, hand_over, encoding, word, rev):
    checkout.commit({"Order.java": order(word).encode(encoding), "a.png": bytes(100)})
    checkout.open(rev).symbols()  # The cache now holds another reading of the same bytes.
    repo = open_source(checkout.path, services, rev=rev, encoding=encoding)
    reopened = kind_named("repo").reopen(repo._anchor_(), "Order.java")
    for source in repo, hand_over(repo), hand_over(repo.read("Order.java")), reopened:
        assert source.files() == ["Order.java"]
        assert source.count(word) == 1
        assert source.symbols("load")["parent"].to_list() == ["Order"]
        assert source.references("check")["line"].to_list() == [2, 3]
        assert not source._card_().assumptions


def test_both_sides_of_a_diff_have_the_encoding(checkout, services):
    checkout.commit({"a.c": "// склад\n".encode("koi8_r")})
    checkout.write({"a.c": "// склад\nint a;\n".encode("koi8_r")})
    repo = open_source(checkout.path, services, encoding="koi8_r")
    assert repo.diff()["patch"].to_list() == [" // склад\n+int a;"]


@pytest.mark.parametrize(("encoding", "word"), WORDS.items())
def test_the_card_names_files_whose_encoding_is_unknown(repo_of, encoding, word):
    repo = repo_of({"Order.java": order(word).encode(encoding), "a.md": word})
    [note] = repo._card_().assumptions
    assert note.startswith("1 file may be misread, being not UTF-8: Order.java.")


def test_the_card_names_files_that_do_not_fit_the_encoding(checkout, services):
    checkout.write({"a.c": b"\x81 ", "b.c": "在庫", "c.c": "\ufeff在庫"})
    repo = open_source(checkout.path, services, kind="repo", encoding="sjis")
    assert "not all shift_jis: a.c." in repr(repo) and "probably UTF-8: b.c." in repr(repo)
    assert repo.grep("在庫").files() == ["c.c"]
    with pytest.raises(SourceError, match="encoding='klingon'"):
        open_source(checkout.path, services, kind="repo", encoding="klingon")
