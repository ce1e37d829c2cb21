import pytest

from checkouts import MAILER_LOG, write_mailer
from ipyrlm.agent.styles.small import code_question_form
from ipyrlm.repl.functions import rlm_open

pytestmark = pytest.mark.slow


@pytest.fixture
def mailer(tmp_path):
    return write_mailer(tmp_path / "mailer")


@pytest.fixture
def ask_repo(ask, mailer):
    return lambda *texts: ask(*texts, data={"repo": rlm_open(str(mailer.path))})


def documents(asked):
    references = [each for claim in asked.final.claims for each in claim.evidence]
    assert all(each.reference_ok for each in references), references
    return {each.document_id for each in references}


@pytest.mark.parametrize(
    ("question", "plan", "value"),
    [
        ("Who wrote most of sending.py?", 'author("sending.py")', "First Author"),
        ("Who owns the send function in sending.py?", 'author("send")', "First Author"),
        ("Who wrote line 6 of mail/sending.py?", 'author("mail/sending.py")', "Second Author"),
        ("Who made the most commits to the mail folder?", 'committer("mail")', "First Author"),
        ("Who last changed sending.py:10?", 'last_change("sending.py:10")', "Second Author"),
        ("When did deliver() last change?", 'last_change("deliver()")', "2026-03-01"),
        ("When was mail/cli.py last edited?", 'last_change("mail/cli.py")', "2026-03-02"),
        ("Why did send change?", 'last_change("send")', "Try only once"),
        ("When was sending.py created?", 'first_change("sending.py")', "2026-03-01"),
        ("When was main introduced?", 'first_change("main")', "2026-03-02"),
        ("Who added 'tries=1'?", 'first_change("tries=1")', "Second Author"),
        ("How many commits since v2?", 'commits("all")', 2),
        ("What changed between v1 and v2?", 'commits("all")', ["Add the command"]),
        ("Which file changed most often?", 'most_changed("all")', "mail/sending.py"),
        ("Who calls send, outside the tests?", 'callers("send")', ["main"]),
        ("Which tests call send?", 'callers("send")', ["test_send"]),
        ("How many commits between v1 and v3?", 'commits("all")', 2),
        ("Who most recently added to sending.py?", 'last_change("sending.py")', "Second Author"),
        ("When was 'send(' added to cli.py?", 'first_change("send(")', "2026-03-02"),
        ("What does send call?", 'callees("send")', ["deliver"]),
        ("Where is 'Gave up on x after 4 tries' logged?", 'locate("Gave up")', "mail/sending.py"),
        ("Whence Starting with '7' queues?", "locate(\"Starting with '7' queues\")", "mail/cli.py"),
    ],
)
def test_who_when_and_where(ask_repo, question, plan, value):
    asked = ask_repo(question, plan)
    assert asked.outcome == ("complete", value), asked.final
    assert documents(asked) or plan.startswith("most_changed")


def test_why_quotes_and_cites_the_commit(ask_repo, mailer):
    asked = ask_repo("Why was line 6 of sending.py changed?", 'last_change("sending.py")')
    assert "“Retries flooded the relay.”" in asked.final.text
    assert documents(asked) == {f"commit {mailer.git('rev-parse', 'v3')[:12]}", "mail/sending.py"}


def test_a_definition_that_moved_is_as_old_as_its_first_place(ask_repo, mailer):
    text, _, moved = (mailer.path / "mail/sending.py").read_text().partition("def deliver")
    mailer.commit({"mail/sending.py": text, "mail/wire.py": f"def deliver{moved}"})
    asked = ask_repo("When was deliver introduced?", 'first_change("deliver")')
    assert asked.outcome == ("complete", "2026-03-01")


def test_a_name_that_nothing_defines_is_tried_as_a_folder(ask_repo):
    asked = ask_repo("Who maintains tests?", 'author("tests")', 'author("tests/")')
    assert asked.outcome == ("complete", "Second Author")
    assert ask_repo("Who owns nope?", 'author("nope")', 'author("nope/")').outcome[1] is None


def test_what_could_mean_several_things_is_partial(ask_repo, mailer):
    mailer.commit({"other/more/cli.py": "def main():\n    pass\n"})
    for question, plan, doubt in [
        ("Who wrote cli.py?", 'author("cli.py")', "The shortest path was taken"),
        ("When did main last change?", 'last_change("main")', "Several definitions"),
        ("Who made the most commits?", 'committer("all")', "tied"),
        ("Which file changed least?", 'most_changed("all")', "“least”"),
        ("Who calls send in mail/cli.py?", 'callers("send")', "“cli.py”"),
        ("Who last changed mail/cli.py before 2020?", 'last_change("mail/cli.py")', "no account"),
    ]:
        assert doubt in " ".join(ask_repo(question, plan).final.unresolved)


def test_a_message_that_no_line_has_is_matched_to_its_format(ask_repo):
    plans = 'search("Starting with 9 queues", "all")', 'locate("Starting with 9 queues")'
    asked = ask_repo("Where is 'Starting with 9 queues'?", *plans)
    assert asked.outcome == ("complete", "mail/cli.py")


@pytest.mark.parametrize(
    ("question", "plans"),
    [
        ("Where in the code are the errors written?", ['locate("errors written")']),
        ("Why did it fail?", ['explain("errors")', "because(2)"]),
    ],
)
def test_a_log_leads_to_its_code_and_the_commit(ask, log_of, mailer, question, plans):
    data = {"repo": rlm_open(str(mailer.path)), "log": log_of(MAILER_LOG, "mailer.log")}
    asked = ask(question, *plans, data=data)
    commit = f"commit {mailer.git('rev-parse', 'v3')[:12]}"
    assert documents(asked) == {"mailer.log", "mail/sending.py", commit}
    assert "mail/sending.py (line 10)" in asked.final.text
    assert not [doubt for doubt in asked.final.unresolved if doubt.startswith("Only")]


@pytest.mark.parametrize(
    "question",
    [
        "Which status code is the commonest?",
        "Which source address reported the most errors?",
        "Which method was used most by 10.0.0.1?",
        "Where do most requests come from?",
    ],
)
def test_a_question_about_the_log_is_not_taken_for_one_about_its_code(question):
    assert not code_question_form.is_about_code(question)
    assert not code_question_form.asks_for_the_code(question)


def test_beside_a_log_a_question_about_code_goes_to_the_repository(ask, log, mailer):
    data = {"log": log, "repo": rlm_open(str(mailer.path))}
    assert ask("Who calls deliver?", 'callers("deliver")', data=data).final.value == ["send"]


def test_with_two_revisions_the_commits_are_those_between_them(ask, mailer):
    data = {
        name: rlm_open(str(mailer.path), rev=rev) for name, rev in [("new", "v3"), ("old", "v2")]
    }
    asked = ask("What changed in sending.py?", 'commits("sending.py")', data=data)
    assert asked.outcome == ("complete", ["Try only once"])
