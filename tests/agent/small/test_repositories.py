import pytest

from ipyrlm.repl.functions import rlm_open

FILES = {
    "shop/__init__.py": "",
    "shop/cart.py": "class Cart:\n    def find(self):\n        return 'sold out'\n",
    "shop/till.py": "from shop.cart import Cart\n\n\ndef ring_up():\n    return Cart()\n",
    "workshop/notes.md": "Nothing is sold here.\n",
}
WHERE = "SELECT file FROM repo WHERE "
CART = "shop/cart.py (line: 1, kind: class)"


@pytest.fixture
def ask_repo(ask, tmp_path):
    for name, text in FILES.items():
        path = tmp_path / "project" / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
    repo = rlm_open(str(tmp_path / "project"), kind="repo")
    return lambda *texts, **options: ask(*texts, data={"repo": repo}, **options)


@pytest.mark.parametrize(
    ("question", "query", "text"),
    [
        ("Which file defines Cart?", WHERE + "defines = 'Cart'", CART),
        ("Where is cart declared?", WHERE + "defines = 'cart'", CART),
        (
            "Where is the function find defined?",
            WHERE + "kind = 'function' AND defines = 'find'",
            "shop/cart.py (line: 2, kind: method)",
        ),
        ("Where is 'sold out'?", WHERE + "message LIKE '%sold out%'", "shop/cart.py (line: 3)"),
        ("How many files?", "SELECT count(DISTINCT file) FROM repo", "4"),
        ("How many lines in all files?", "SELECT count(*) FROM repo", "9"),
        ("How many lines in shop?", "SELECT count(*) FROM repo WHERE file = 'shop'", "8"),
        ("Count lines of till.py", "SELECT count(*) FROM repo WHERE file = 'till.py'", "5"),
        ("Count classes defined", "SELECT count(*) FROM repo WHERE kind = 'class'", "1"),
        (
            "How many Python files say sold?",
            "SELECT count(DISTINCT file) FROM repo "
            "WHERE language = 'python' AND message LIKE '%sold%'",
            "1",
        ),
        (
            "Longest file?",
            "SELECT file FROM repo GROUP BY file ORDER BY count(*) DESC LIMIT 1",
            "shop/till.py (5 lines)",
        ),
        ("List the markdown files", WHERE + "language = 'markdown'", "workshop/notes.md (1 line)"),
    ],
)
def test_a_repository_is_one_table_of_lines(ask_repo, question, query, text):
    assert ask_repo(question, query).outcome == ("complete", text)


def test_the_lines_found_are_cited_and_checked(ask_repo):
    [claim] = ask_repo("Which file defines Cart?", WHERE + "defines = 'Cart'").final.claims
    [cited] = claim.evidence
    assert (claim.statement, cited.document_id, cited.start_line) == (CART, "shop/cart.py", 1)
    assert cited.reference_ok


def test_a_search_of_the_text_does_not_pass_for_a_definition(ask_repo):
    search = WHERE + "message LIKE '%Cart%'"
    assert ask_repo("Which file defines Cart?", search, obedient=False).final.status == "partial"
    repaired = ask_repo("Which file defines Cart?", search, WHERE + "defines = 'Cart'")
    assert repaired.outcome == ("complete", CART)


def test_a_definition_does_not_pass_for_a_search_of_the_text(ask_repo):
    replies = WHERE + "defines = 'Cart'", WHERE + "message LIKE '%Cart%'"
    final = ask_repo("Which files mention Cart?", *replies).final
    assert final.status == "complete"
    assert {row["file"] for row in final.value} == {"shop/cart.py", "shop/till.py"}
    assert ask_repo("Where is Cart used?", replies[0], obedient=False).final.status == "partial"


def test_a_name_that_nothing_defines_is_looked_for_in_the_text(ask_repo):
    replies = [WHERE + "defines = 'Nothing'"] * 2 + [WHERE + "message LIKE '%Nothing%'"]
    outcome = ask_repo("Where is Nothing?", *replies).outcome
    assert outcome == ("complete", "workshop/notes.md (line: 1)")


@pytest.mark.parametrize(
    ("question", "query"),
    [
        ("Which file defines Basket?", WHERE + "defines = 'Basket'"),
        (
            "Count the classes in gone.py",
            "SELECT count(*) FROM repo WHERE kind = 'class' AND file = 'gone.py'",
        ),
        ("How does Cart work?", WHERE + "defines = 'Cart'"),
    ],
)
def test_what_is_not_there_or_needs_reading_is_an_admitted_miss(ask_repo, question, query):
    final = ask_repo(question, query).final
    assert (final.status, final.value) == ("partial", None)
