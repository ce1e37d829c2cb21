"""Score one answer, by code and not by a model, without knowing which strategy gave it."""

import re
import unicodedata
from typing import Any

from ipyrlm.agent.aids.sub_call_checks import conflicting_claims
from ipyrlm.core.answer import Answer, Status
from ipyrlm.core.evidence import MAX_CITATIONS
from ipyrlm.core.settings import Settings
from ipyrlm.evals.results import Outcome
from ipyrlm.evals.tasks import Problem, read_place

_LIMITS = {*Settings.__struct_fields__, "unread"}
"""The stop reason for a limit is the name of its setting."""
_MISSES: dict[Status, Outcome] = {"complete": "wrong", "partial": "unsure", "blocked": "failed"}
_HYPHENS = str.maketrans("\N{HYPHEN}\N{MINUS SIGN}", "--")
_WORDS_TO_SPARE = 40
_LINES_TO_SPARE = 50


def outcome(problem: Problem, answer: Answer) -> Outcome:
    if is_right(problem, answer.value):
        return "right"
    return "limit" if answer.stop_reason in _LIMITS else _MISSES[answer.status]


def is_right(problem: Problem, value: Any) -> bool:
    expected = problem.answer
    if isinstance(expected, bool):
        return value is expected
    if isinstance(expected, int | float):
        return type(value) in (int, float) and _is_near(value, expected, problem.tolerance)
    if isinstance(expected, list):
        return isinstance(value, list) and {*map(_words, value)} == {*map(_words, expected)}
    if not isinstance(value, str):
        return False
    said, wanted = _words(value), _words(expected)
    beyond = said.replace(wanted, " | ")
    # An answer that also names a wrong one is a hedge. A wrong one that is part of the right one,
    # as "disk" is of "disk full", counts only if it occurs elsewhere too.
    hedged = any(r in (beyond if r in wanted else said) for r in map(_words, problem.wrong))
    brief = len(said.split()) <= len(wanted.split()) + _WORDS_TO_SPARE
    return wanted in said and brief and not hedged


def coverage(problem: Problem, answer: Answer) -> float | None:
    """The share of the task's evidence that was validly cited. A claim's worth counts as all."""
    if not problem.evidence:
        return None
    cited = [e for claim in answer.claims for e in claim.evidence if e.reference_ok]
    places = {*map(read_place, problem.evidence)}
    reached: set[tuple[str, int, int]] = set()
    for reference in cited:
        start, end = reference.start_line, reference.end_line
        met = [p for p in places if p[0] == reference.document_id and p[1] <= end and start <= p[2]]
        # Citing a whole file points at nothing.
        if end + 1 - start <= sum(last + 1 - first for _, first, last in met) + _LINES_TO_SPARE:
            reached.update(met)
    return min(len(reached) / min(len(places), MAX_CITATIONS), 1.0)


def contradictions(answer: Answer) -> int:
    """Claims that stand with lines against them, and pairs of claims that oppose each other."""
    opposed = sum(1 for _ in conflicting_claims([answer]))
    return opposed + sum(bool(claim.counterevidence) for claim in answer.claims)


def _is_near(value: float, expected: float, tolerance: float) -> bool:
    # The last digits of a float depend on the order of its sum. A whole number must be exact.
    slack = max(tolerance, abs(expected) * 1e-9 if isinstance(expected, float) else 0)
    return value == expected or (slack > 0 and expected - slack <= value <= expected + slack)


def _words(text: object) -> str:
    """With a space on either side, so that `in` finds only whole words. `10.0.0.1` is one word."""
    plain = unicodedata.normalize("NFKC", str(text)).casefold().translate(_HYPHENS)
    words = re.findall(r"(?:(?<!\S)-(?=\d))?\w+(?:[.\-]\w+)*[+#]*", plain) or plain.split()
    return f" {' '.join(words)} "
