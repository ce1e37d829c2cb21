"""The answers are worked out again from the files alone, as a reader of them would."""

import re
from pathlib import Path

import pytest

from ipyrlm.evals.generators import generate
from ipyrlm.evals.tasks import Recipe, read_place


def only(pattern, text):
    (found,) = re.findall(pattern, text)
    return found


def needle(question, text):
    return only(rf"issued key (\w+) to {only(r'(?:to|did) (.+?)[ ?]', question)}", text)


def aggregation(question, text):
    if "money" in question:
        return len(re.findall("declined: .*(insufficient|too low|empty|overdrawn)", text))
    return text.count(f"payment by {only('by (.+) were', question)} declined")


def links(question, text):
    request = only(f"{only('that (.+) asked', question)} asked for an export, request (.+)", text)
    return only(
        f"job {only(f'request {request} became job (.+)', text)} wrote to volume (.+)", text
    )


def discovery(question, text):
    far = only(f"{only('no reply from (.+)', text)}: stuck waiting for (.+)", text)
    setting = only(f"{far}: refusing work, (.+) reached", text)
    return only(rf"(\w+) set {setting} to \d on {far}", text)


def generated(kind, **recipe):
    for problem, files in generate(Recipe(generate=kind, **recipe), Path("corpus")):
        yield problem, {path.name: content.decode() for path, content in files.items()}


@pytest.mark.parametrize("lines", [30, 400])
@pytest.mark.parametrize("solve", [needle, aggregation, links, discovery])
def test_the_answer_follows_from_the_files_and_from_the_evidence_alone(solve, lines):
    for problem, files in generated(solve.__name__, count=20, lines=lines):
        whole = "".join(files.values())
        places = map(read_place, problem.evidence)
        cited = [files[file].splitlines()[line - 1] for file, line, _ in places]
        assert whole.count("\n") == lines
        assert solve(problem.question, whole) == problem.answer
        assert solve(problem.question, "\n".join(cited)) == problem.answer
        assert problem.answer not in problem.wrong
        assert all(rival in whole for rival in problem.wrong)


def test_seeds_repeat_and_the_held_out_ones_are_others():
    def logs(seeds):
        return [files["app.log"] for _, files in generated("needle", seeds=seeds, lines=30)]

    assert logs("held-out") == logs("held-out")
    assert len({*logs("held-out"), *logs("development")}) == 20
