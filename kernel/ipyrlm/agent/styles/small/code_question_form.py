"""What code can tell from the form of a question about a repository."""

import re
from collections.abc import Collection

from ipyrlm.agent.styles.small.question_form import without_quotations
from ipyrlm.sources.repos.syntax.languages import is_code

_OF_A_COMMIT = r"^(?=.*\b(?:who|whom|whose|when|why|date|reason|commit|author|person)\b)"
_CHANGE = r"\b(?:added|chang|modif|touch|edit|updat|commit)"
_FORMS_ON_CODE = {
    r"^(?:what|which)\b.*\bdoes\b.* (?:call|invoke)\b|\bcallees\b": "callees",
    r"^(?:who|what|which(?: \w+){1,2}) (?:calls?|invokes?)\b|\bcallers\b": "callers",
    r"^where\b.* (?:defined|implemented|declared)\W*$|^definition of\b": "defined",
    r"^where\b.* (?:called|invoked)(?: from)?\W*$": "callers",
    r"\b(?:who|author|person|contributor)\b.*\bmost\b(?! recent).*\bcommits\b": "committer",
    r"\b(?:many|number of|count the) (?:\w+ )?commits\b": "commits",
    r"^who\b.*\bmost (?:lines|code)\b": "author",
    rf"{_OF_A_COMMIT}(?=.*{_CHANGE}).*\b(?:last|latest|recent|recently|newest)\b": "last_change",
    r"^when (?:is|are|does|do)\b": "explain",
    rf"{_OF_A_COMMIT}.*\b(?:added|introduced|created|originally|first)\b": "first_change",
    r"^(?:why|when)\b.*\b(?:changed?|modified|edited|touched|updated)\b": "last_change",
    r"^(?:why|explain)\b|^(?:what|how) (?:does|do)\b.* (?:do|work)\b": "explain",
}
_FOR_THE_CODE = (
    r"\b(?:where|which|what|who)\b.*\b(?:in|of) (?:the )?(?:code|codebase|source|repo(sitory)?)\b",
    r"\b(?:which|what|who wrote the) (?:source )?(?:code|function|commit)\b",
    r"^where\b.*\b(?:written|logged|printed|raised|thrown)\W*$",
    r"^where\b.*\b(?:message|error|warning|exception|it)s?\b.* comes? from\b",
)
_OF_A_LOG = r"\b(?:logs?|logged|errors?|warnings?|fail\w*|crash\w*|messages?|exceptions?)\b"


def fitting_on_code(question: str, known: Collection[str]) -> list[str]:
    asked = without_quotations(question).lower()
    only = [name for form, name in _FORMS_ON_CODE.items() if re.search(form, asked)]
    return only[:1] or list(known)


def is_about_code(question: str) -> bool:
    """For a question about both a log and a repository: whether the repository alone answers it."""
    asked = without_quotations(question).lower()
    about = r"\b(?:commits?|committed|wrote|owns|author|callers?|who calls|defined|function)\b|\(\)"
    names_code = re.search(about, asked) or any(map(is_code, re.findall(r"\w+\.\w+", asked)))
    return bool(names_code) and not re.search(_OF_A_LOG, asked)


def asks_for_the_code(question: str) -> bool:
    """For a question about a log: whether it asks which code wrote some of its lines."""
    asked = without_quotations(question).lower()
    return not asked.startswith("why") and any(re.search(form, asked) for form in _FOR_THE_CODE)


def leaves_out_tests(question: str) -> bool:
    return bool(re.search(r"(?i)\b(?:non|outside|not|excluding|other than)\b[\w -]*test", question))


def revisions_in(question: str) -> tuple[str, str]:
    """The two ends of a range of commits. Either may be empty."""
    rev = r"(?:the )?(?:tag |version |release |commit )?[`'\"]?([\w./~^-]*\w)[`'\"]?"
    found = re.search(
        rf"\b(?:since|after|between|from) {rev}(?: (?:and|to|until) {rev})?", question
    )
    if found is None or (found[0].startswith(("from", "between")) and not found[2]):
        return "", ""
    if found[0].startswith("between") and _numbers(found[1]) > _numbers(found[2]) > []:
        return found[2], found[1]
    return found[1], found[2] or ""


def _numbers(version: str) -> list[int]:
    return list(map(int, re.findall(r"\d+", version))) if "." in version else []


def beyond_history(question: str) -> list[str]:
    """Words that ask for something else than the most, the first or the last of all commits."""
    words = r"(?i)\b(?:fewest|least|rarely|merges?|average|each|per|bots?|reverts?|reverted)\b"
    return re.findall(words, without_quotations(question))


def part_of_a_commit_in(question: str) -> str:
    """The column that holds what is asked for."""
    cues = {"subject": "why|reason|message", "author": "who|whom|whose|author", "time": "when|date"}
    asked = without_quotations(question).lower()
    return next(
        (part for part, cue in cues.items() if re.search(rf"\b(?:{cue})\b", asked)), "commit"
    )
