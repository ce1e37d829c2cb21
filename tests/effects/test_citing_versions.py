"""Citations of lines that a step went on to change, and of sources that the model opened."""

import json
import subprocess
import sys

import pytest

from checkouts import Checkout

AUTO = "--approve auto --allow edit,shell"


@pytest.fixture
def shop(nb, tmp_path):
    checkout = Checkout(tmp_path / "shop", None)
    checkout.commit({"shop.py": "# Prices\nrate = 1\n"})
    checkout.write({"shop.py": "\ufeff# Prices in €\r\nrate = 2\r\n"})
    nb.ok("repo = rlm_open('shop')")
    return checkout.path


def references(ran):
    return [each for claim in ran.answer["claims"] for each in claim["evidence"]]


@pytest.mark.parametrize(
    "change", ["edit_file('shop.py', '= 2', '= 3')", "shell('echo rate = 3 > shop.py')"]
)
def test_lines_that_a_step_then_changed_are_valid_and_say_when(nb, shop, change):
    final = "FINAL('Fixed', claims=[claim('It was 2.', was), claim('It is 3.', repo.grep('3'))])"
    ran = nb.ask(AUTO, "was = repo.read('shop.py')", change, final)
    assert [(r["reference_ok"], r["excerpt"]) for r in references(ran)] == [
        (True, "# Prices in €\nrate = 2"),
        (True, "rate = 3"),
    ]
    assert ran.answer["status"] == "complete"
    assert "shop.py:1-2 before step 2" in ran.everything
    assert " in the working tree" in ran.everything


def test_lines_that_someone_else_changed_are_not_valid(nb, shop):
    change = "open('shop/shop.py', 'w').write('# Prices\\nrate = 3')"
    final = "FINAL('Two', claims=[was])"
    ran = nb.ask(AUTO, "was = claim('It is 2.', repo.grep('2'))", change, final, final)
    assert [r["reference_ok"] for r in references(ran)] == [False]


def test_a_revision_that_the_model_opened_is_cited_by_name_and_verified(nb, shop):
    old = "rlm_open('shop', rev='HEAD').grep('rate')"
    ran = nb.ask("", f"FINAL('Raised', claims=[claim('It rose.', [{old}, repo.grep('rate')])])")
    commit = subprocess.check_output(["git", "rev-parse", "HEAD"], cwd=shop, text=True).strip()
    assert [(r["reference_ok"], r["excerpt"]) for r in references(ran)] == [
        (True, "rate = 1"),
        (True, "rate = 2"),
    ]
    assert f"shop.py:2 at {commit[:8]}; shop.py:2 in the working tree" in ran.everything

    (saved := shop.parent / "answer.json").write_text(json.dumps(ran.answer))
    verify = [sys.executable, "-m", "ipyrlm", "verify", saved, shop]
    assert "2 of 2 references hold" in subprocess.check_output(verify, text=True)


@pytest.mark.parametrize("kind", ["log", "text"])
def test_a_file_that_the_model_opened_can_be_cited(nb, tmp_path, kind):
    (tmp_path / "notes.txt").write_text("one\ntwo\n")
    opened = f"rlm_open('notes.txt', kind={kind!r})"
    ran = nb.ask("", f"FINAL('Two', claims=[claim('It says two.', [cite({opened}, 2)])])")
    assert [(r["reference_ok"], r["excerpt"]) for r in references(ran)] == [(True, "two")]


def test_a_repository_is_edited_and_cited_in_its_encoding(nb, shop):
    (shop / "shop.py").write_bytes("# 在庫表\nrate = 2\n".encode("shift_jis"))
    nb.ok("repo = rlm_open('shop', encoding='shift_jis')")
    final = "FINAL('Done', claims=[claim('Before.', was), claim('After.', repo.grep('注文'))])"
    ran = nb.ask(AUTO, "was = repo.grep('在庫')", "edit_file('shop.py', '在庫', '注文')", final)
    assert (shop / "shop.py").read_bytes() == "# 注文表\nrate = 2\n".encode("shift_jis")
    assert [(r["reference_ok"], r["excerpt"]) for r in references(ran)] == [
        (True, "# 在庫表"),
        (True, "# 注文表"),
    ]
