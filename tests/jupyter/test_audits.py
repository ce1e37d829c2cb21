"""Evidence, children and memory on real code: the installed jupyter_server, in a git repository.

The model is a script on the loopback server. Its cells compute each answer from the code.
"""

import ast
import json
import os
import shutil
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import pytest

import driving
from checkouts import Checkout
from driving import by_question, cell, in_turn, pointed_at
from ipyrlm.core.evidence import content_hash

pytestmark = pytest.mark.slow

INSTALLED = Path(find_spec("jupyter_server").origin).parent
KERNELS = "services/kernels/handlers.py"
POLICY = "auth/decorator.py"
VERBS = ("get", "post", "put", "patch", "delete")
ROUTE = "repo.symbols('KernelHandler.delete')"

UNCHECKED = f"""\
routes = context.sql('''SELECT * FROM symbols WHERE kind = 'method' AND name IN {VERBS}
    AND signature LIKE '%@web.authenticated%' AND signature NOT LIKE '%@authorized%' ''')
names = [f"{{row['parent']}}.{{row['name']}}" for row in routes.to_dicts()]
claims = [claim(f'{{name}} skips it.', row) for name, row in zip(names, routes.to_dicts())]
FINAL(names, claims=claims)\
"""
GATHER = """\
answers = sub_RLM_batched('Which routes skip @authorized?', repo.partition(4))
policy = claim('This is the check.', repo.symbols('authorized', 'auth/'))
FINAL(sorted(name for a in answers for name in a.value), claims=[policy, answers])\
"""
AUDIT = by_question(Audit=[cell(GATHER)], Which=[cell(UNCHECKED)])


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    """`before` is the code as installed; at `after`, deleting a kernel has lost its check."""
    project = Checkout(tmp_path_factory.mktemp("audit") / "srv", None)
    for package in ("auth", "base", "files", "services", "view"):
        ignored = shutil.ignore_patterns("__pycache__")
        shutil.copytree(INSTALLED / package, project.path / package, ignore=ignored)
    code = (project.path / KERNELS).read_text()
    weakened = code.replace("@authorized\n    async def delete", "@unchecked\n    async def delete")
    assert weakened != code
    for tag, files in (
        ("before", {"long.txt": "A line.\n" * 2001}),
        ("after", {KERNELS: weakened}),
    ):
        project.git("tag", tag, project.commit(files))
    return project


@pytest.fixture(scope="module")
def kernel(project, shared_server):
    with driving.kernel(project.path.parent, **pointed_at(shared_server)) as driver:
        driver.ok("%env IPYRLM_APPROVE=auto")
        yield driver


@pytest.fixture
def nb(kernel, server):
    kernel.ok("%reset -f\n%rlm reset\n%rlm clear\n%rlm memory forget all")
    kernel.ok("repo = rlm_open('srv', rev='after')")
    return kernel


def unchecked_routes(root):
    """The same question, put to Python's own parser."""
    for path in root.rglob("*.py"):
        classes = (n for n in ast.walk(ast.parse(path.read_text())) if isinstance(n, ast.ClassDef))
        for handler in classes:
            for method in handler.body:
                marks = " ".join(map(ast.unparse, getattr(method, "decorator_list", ())))
                if "web.authenticated" in marks and "authorized" not in marks:
                    yield from [f"{handler.name}.{method.name}"] * (method.name in VERBS)


def claiming(evidence):
    return cell(f"FINAL('ok', claims=[claim('It is so.', {evidence})])")


def references(answer):
    return [reference for claim in answer["claims"] for reference in claim["evidence"]]


def ipyrlm(folder, server, *arguments):
    return subprocess.run(
        [sys.executable, "-m", "ipyrlm", *arguments],
        cwd=folder,
        env=os.environ | pointed_at(server),
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
    )


def test_children_answer_across_files_and_every_reference_verifies(project, server, tmp_path):
    server.respond = AUDIT
    asked = ipyrlm(tmp_path, server, "ask", "Audit it.", project.path, "--rev", "after", "--json")
    assert asked.returncode == 0, asked.stderr
    answer = json.loads(asked.stdout)
    assert answer["value"] == sorted(unchecked_routes(project.path))
    assert "KernelHandler.delete" in answer["value"]
    assert answer["corpus_revision"] == project.git("rev-parse", "after")
    assert len({claim["made_by"] for claim in answer["claims"]}) > 2
    assert len({reference["document_id"] for reference in references(answer)}) > 2
    assert len(references(answer)) == len(answer["value"]) + 1
    for reference in references(answer):
        lines = (project.path / reference["document_id"]).read_text().split("\n")
        cited = lines[reference["start_line"] - 1 : reference["end_line"]]
        assert (reference["reference_ok"], reference["content_hash"]) == (True, content_hash(cited))

    (tmp_path / "answer.json").write_text(asked.stdout)
    verify = ["verify", "answer.json", project.path]
    assert ipyrlm(tmp_path, server, *verify).returncode == 0
    earlier = ipyrlm(tmp_path, server, *verify, "--rev", "before")
    assert earlier.returncode == 3
    assert earlier.stdout.count("BAD") == earlier.stdout.count(f"BAD {KERNELS}") == 1
    assert f"--rev {answer['corpus_revision'][:12]}" in earlier.stdout


@pytest.mark.parametrize(
    ("evidence", "problem"),
    [
        (f"cite({POLICY!r}, 900, 910)", "not a valid range"),
        (f"cite({POLICY!r}, 1, 5, 'require_tenant')", "is not in these lines"),
        ("cite('decorator.py', 1, 5)", f"Did you mean {POLICY!r}"),
        (f"type(cite('a', 1))({POLICY!r}, 1, 5, 'sha256:forged')", "not as they were"),
    ],
)
def test_a_forged_range_path_quote_or_hash_is_caught(nb, server, evidence, problem):
    server.respond = in_turn(claiming(evidence))
    answer = nb.ok("%%rlm\nIs it?").answer
    assert (answer["status"], len(server.calls)) == ("partial", 2)
    assert problem in references(answer)[0]["problem"]


def test_a_file_edited_during_the_run_is_caught(nb, server, project):
    def respond(call):
        project.write({POLICY: "# Edited.\n" * 9})
        return claiming(f"repo.read({POLICY!r}, 1, 5)")

    server.respond = respond
    nb.ok("repo = rlm_open('srv')")
    try:
        answer = nb.ok("%%rlm\nIs it?").answer
    finally:
        project.git("checkout", "--", POLICY)
    assert answer["status"] == "partial"
    assert "not as they were" in references(answer)[0]["problem"]


@pytest.mark.parametrize("given", ["repo.part('services/')", f"repo.read({POLICY!r}, 6, 9)"])
def test_a_child_citing_outside_its_part_is_caught_even_with_the_right_hash(
    nb, server, project, given
):
    known = content_hash((project.path / POLICY).read_text().split("\n")[:5])
    outside = f"type(cite('a', 1))({POLICY!r}, 1, 5, {known!r})"
    server.respond = by_question(
        Root=[cell(f"sub_RLM('Child', {given})\nFINAL('All is well.')")],
        Child=[claiming(f"[context.grep('.').head(1), {outside}]")],
    )
    answer = nb.ok("%%rlm\nRoot").answer
    assert answer["status"] == "partial"
    assert [reference.get("problem") for reference in references(answer)] == [
        None,
        "these lines are outside what this agent was given",
    ]


def test_a_finding_is_served_for_a_later_commit_only_if_that_left_its_lines_alone(nb, server):
    def served(rev, mentions="@repo"):
        nb.ok(f"%rlm reset\nrepo = rlm_open('srv', rev={rev!r})")
        ran = nb.ok(f"%%rlm --fresh\nIs it? {mentions}")
        opening = server.calls[-1].messages[1][1]
        stale = "".join(notice for notice in ran.notices if "stale" in notice)
        assert ("Deleting is checked." in opening) != ("Deleting is checked." in stale)
        return ["Deleting is checked." in opening, "Listing is checked." in opening]

    server.respond = in_turn(
        cell(
            f"FINAL('ok', claims=[claim('Deleting is checked.', {ROUTE}),\n"
            "    claim('Listing is checked.', repo.symbols('MainKernelHandler.get'))])"
        )
    )
    nb.ok("old = repo = rlm_open('srv', rev='before')")
    assert "Remembered 2" in nb.ok("%%rlm --remember\nIs it?").notices[-1]
    server.respond = in_turn(cell("FINAL('ok')"))
    assert served("before") == [True, True]
    # The commit that the finding is about is still open, as `old`.
    assert served("after") == served("after", "@old @repo") == [False, True]
    assert nb.ok("%rlm memory").stdout.count("STALE") == 1


@pytest.mark.parametrize("evidence", ["repo.grep('@authorized')", "repo.read('long.txt')"])
def test_a_finding_with_more_lines_than_it_lists_holds_only_at_its_revision(nb, server, evidence):
    server.respond = in_turn(claiming(evidence))
    nb.ok("repo = rlm_open('srv', rev='before')")
    assert nb.ok("%%rlm --remember\nIs it?").answer["claims"][0]["omitted"]
    for rev, notice in (("before", "Offered 1"), ("after", "more lines than it lists")):
        nb.ok(f"%rlm reset\nrepo = rlm_open('srv', rev={rev!r})")
        assert notice in nb.ok("%%rlm\nIs it?").notices[0]


def test_rows_are_never_checked_against_the_wrong_revision(nb, server, project):
    server.respond = in_turn(claiming(f"{ROUTE}.to_dicts()"), claiming(f"repo.lines({ROUTE})"))
    nb.ok("old = rlm_open('srv', rev='before')")
    (reference,) = references(nb.ok("%%rlm\nIs it? @old @repo").answer)
    assert "they differ" in server.calls[1].prompt
    assert "@unchecked" in reference["excerpt"]
    assert reference["revision"] == project.git("rev-parse", "after")
    assert nb.ok("%%rlm\nIs it? @repo").answer["corpus_revision"] == reference["revision"]


def test_a_verbs_own_frame_is_cited_at_the_revision_that_gave_it(nb, server, project):
    server.respond = in_turn(claiming(f"[{ROUTE}, {ROUTE.replace('repo.', 'old.')}]"))
    nb.ok("old = rlm_open('srv', rev='before')")
    cited = references(nb.ok("%%rlm\nIs it? @old @repo").answer)
    assert [(each["revision"], "@unchecked" in each["excerpt"]) for each in cited] == [
        (project.git("rev-parse", "after"), True),
        (project.git("rev-parse", "before"), False),
    ]


def test_children_on_two_revisions_do_not_contradict_one_another(nb, server):
    server.respond = by_question(
        Root=[cell("FINAL(sub_RLM_batched('Count', [old, repo]))")],
        Count=[cell("FINAL(context.count('@unchecked'))")],
    )
    nb.ok("old = rlm_open('srv', rev='before')")
    answer = nb.ok("%%rlm\nRoot").answer
    assert (answer["value"], len(server.calls)) == ([0, 1], 3)


def test_a_child_that_was_given_only_rows_can_give_them_back(nb, server):
    server.respond = by_question(
        Root=[cell(f"FINAL(sub_RLM('Child', {ROUTE}).value[0]['name'])")],
        Child=[cell("FINAL(context)")],
    )
    answer = nb.ok("%%rlm\nRoot").answer
    assert (answer["status"], answer["value"]) == ("complete", "delete")


def test_a_part_that_was_not_examined_makes_the_answer_partial(nb, server):
    server.respond = by_question(
        Root=[cell("sub_RLM('Child', repo.part('auth'))\nFINAL('Nothing was found.')")],
        Child=[cell("FINAL('I could not read it.', status='blocked')")],
    )
    assert nb.ok("%%rlm\nRoot").answer["stop_reason"] == "partial_child"
