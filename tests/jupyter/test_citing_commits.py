"""Commits as evidence: the harness reads each from git's objects, as it reads a file's lines."""

import pytest

from checkouts import Checkout
from driving import by_question, cell, in_turn

pytestmark = pytest.mark.slow


@pytest.fixture
def fix(nb, tmp_path):
    checkout = Checkout(tmp_path / "shop", None)
    checkout.commit({"shop.py": "# Prices\nrate = 1\n"}, "Start")
    fix = checkout.commit({"shop.py": "# Prices\nrate = 2\ntax = 3\n"}, "Raise\n\nCosts rose.")
    nb.ok(f"repo = rlm_open({str(checkout.path)!r})")
    return fix[:12]


def claiming(evidence):
    return cell(f"FINAL('ok', claims=[claim('It was raised.', {evidence})])")


def checked(answer):
    return [
        (each["document_id"], each["start_line"], each["end_line"], each.get("problem", ""))
        for each in answer["claims"][0]["evidence"]
    ]


@pytest.mark.parametrize(
    "evidence",
    [
        "repo.history('shop.py', 1)",
        "repo.sql(\"SELECT commit FROM commits WHERE subject = 'Raise'\")",
        "cite('ID', quote='Costs rose')",
        "cite('ID'[:7], 1, 3)",
        "repo.read('ID', 1, 3)",
    ],
)
def test_a_commit_is_cited_by_its_message(nb, server, fix, evidence):
    server.respond = in_turn(claiming(evidence.replace("ID", fix)))
    answer = nb.ok("%%rlm @repo Why?").answer
    assert checked(answer) == [(f"commit {fix}", 1, 3, "")]
    assert answer["claims"][0]["evidence"][0]["excerpt"].endswith("Test: Raise\n\nCosts rose.")


def test_blame_cites_the_lines_and_their_commit_and_a_patch_can_be_cited(nb, server, fix):
    server.respond = in_turn(claiming(f"[repo.blame('shop.py', 2), repo.read('{fix}').grep('^-')]"))
    assert checked(nb.ok("%%rlm @repo Why?").answer) == [
        (f"commit {fix}", 1, 3, ""),
        ("shop.py", 2, 3, ""),
        (f"commit {fix}", 8, 8, ""),
    ]


def test_a_made_up_commit_or_quote_is_not_valid(nb, server, fix):
    server.respond = lambda call: claiming(f"[cite('0123abc'), cite('{fix}', quote='Costs fell')]")
    answer = nb.ok("%%rlm @repo Why?").answer
    unknown, misquoted = (problem for *_, problem in checked(answer))
    assert "no revision '0123abc'" in unknown
    assert "'Costs fell' is not in these lines" in misquoted
    assert answer["status"] == "partial"


def test_a_confined_child_cites_the_history_only_if_it_was_handed_it(nb, server, fix):
    server.respond = by_question(
        Blame=[claiming("context.blame('shop.py', 3)")],
        Guess=[claiming(f"cite('{fix}')")] * 4,
        Read=[claiming("context.grep('Costs')")],
    )
    for call, expected in {
        "'Blame', repo.with_history().partition(1)[0]": (1, 3, ""),
        "'Guess', repo": (1, 1, "these lines are outside what this agent was given"),
        f"'Read', repo.read('{fix}')": (3, 3, ""),
    }.items():
        nb.ok(f"first = sub_RLM({call}).claims[0].evidence[0]")
        found = nb.value("[first.document_id, first.start_line, first.end_line, first.problem]")
        assert found == [f"commit {fix}", *expected]
