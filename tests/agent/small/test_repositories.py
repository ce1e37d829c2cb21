import pytest

from ipyrlm.repl.functions import rlm_open

pytestmark = pytest.mark.slow

FILES = {
    "shop/__init__.py": "",
    "shop/cart.py": "class Cart:\n    def find(self):\n        return 'sold out'\n",
    "shop/till.py": "from shop.cart import Cart\n\n\ndef ring_up():\n    return Cart()\n",
    "workshop/notes.md": "Nothing is sold here.\n",
}


@pytest.fixture
def ask_repo(ask, tmp_path):
    for name, text in FILES.items():
        path = tmp_path / "project" / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
    repo = rlm_open(str(tmp_path / "project"), kind="repo")
    return lambda *texts, **options: ask(*texts, data={"repo": repo}, **options)


@pytest.mark.parametrize(
    ("question", "plan", "value"),
    [
        ("Which file defines Cart?", 'defined("Cart")', "shop/cart.py"),
        ("Who uses Cart?", 'used("Cart")', "shop/till.py"),
        ("Where is 'sold out'?", 'search("sold out", "all")', "shop/cart.py"),
        ("How many files say sold?", 'search("sold", "all")', 2),
        ("How many lines in the shop folder say sold?", 'search("sold", "shop")', 1),
        ("How many .py files?", 'count("files", ".py")', 3),
        ("Shortest Python file?", 'shortest_file("Python")', "shop/__init__.py"),
        ("Count the methods of Cart", 'count("methods", "Cart")', 1),
        ("How many files?", 'count("files", "all")', 4),
        ("How many lines in shop?", 'count("lines", "shop")', 8),
        ("Count lines of till.py", 'count("lines", "till.py")', 5),
        ("Count the Python classes", 'count("classes", "Python")', 1),
        ("Count the functions", 'count("functions", "all")', 2),
        ("Longest file?", 'longest_file("all")', "shop/till.py"),
        ("List the markdown files", 'files("markdown files")', "workshop/notes.md"),
    ],
)
def test_an_operation_on_code(ask_repo, question, plan, value):
    asked = ask_repo(question, plan)
    assert asked.outcome == ("complete", value)
    assert str(value) in asked.final.text


def test_the_lines_found_are_cited_and_checked(ask_repo):
    asked = ask_repo("Which file defines Cart?", 'defined("Cart")')
    assert asked.final.text == "Cart is defined in shop/cart.py (line 1, a class)."
    assert asked.cited == [1, 2, 3]


def test_a_search_of_the_text_does_not_pass_for_a_definition(ask_repo):
    asked = ask_repo("Where is Nothing?", 'defined("Nothing")', 'search("Nothing", "all")')
    assert asked.outcome == ("partial", "workshop/notes.md")
    assert asked.final.unresolved == ("Nothing defines “Nothing”.",)


@pytest.mark.parametrize(
    "plan", ['used("Basket")', 'count("classes", "gone.py")', 'count("bugs", "all")']
)
def test_what_is_not_there_is_an_admitted_miss(ask_repo, plan):
    assert ask_repo("Tell me.", plan).outcome == ("partial", None)


def test_definitions_are_listed_and_cited(ask_repo):
    asked = ask_repo("Which functions are in till.py?", 'definitions("functions", "till.py")')
    assert (asked.outcome, asked.cited) == (("complete", ["ring_up"]), [4])


@pytest.mark.parametrize(
    "question", ["Which files do not say sold?", "Which files in the workshop folder say sold?"]
)
def test_a_search_that_drops_a_part_of_the_question_is_partial(ask_repo, question):
    assert ask_repo(question, 'search("sold", "all")').final.status == "partial"
