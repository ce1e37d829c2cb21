"""Hide what looks like a key or a token before a request leaves for a hosted model.

It uses detect-secrets' rules for known services, a few general rules, and the user's patterns.
"""

import re
from collections.abc import Iterator, Sequence
from functools import cache, lru_cache

from ipyrlm.core.errors import UsageError

MASK = "[masked secret]"
_SECRET_NAME = r"(?i:password|passwd|secret|token|(?:api|access|secret|private)[_-]?key)[\"']?"
_GENERAL = re.compile(
    r"(?<=PRIVATE KEY-----)(?:[\w+/=\s]|\\n|(?<=\d):)+(?<=[\w=])"
    r"|\b(?:sk-|github_pat_|glpat-|hf_|AIza)(?=[\w-]{0,200}\d)[\w-]{20,}"
    r"|(?i:\b(?:bearer|authorization: basic) )(?P<bearer>(?=[\w.~+/-]{0,200}\d)[\w.~+/=-]{16,})"
    # A string in source code, which may hold any punctuation; then a bare value in a log or a URL.
    rf"|{_SECRET_NAME}(?:: ?&?\w{{1,12}})? {{0,20}}(?::=|=>|[:=]) ?[\"'`]"
    r"(?P<literal>(?=[^\s\"'`]{0,200}\d)[^\s\"'`]{8,200}+)[\"'`]"
    rf"|{_SECRET_NAME}(?:=|: ?| = (?=[\"']))[\"']?"
    r"(?P<value>(?=[^\s\"'&,;(\[]{0,200}\d)[^\s\"'&,;(){}\[\]]{8,}+(?![(\[]))"
)
# The services' rules are slow, so they run only near a match of this, which each of them needs.
_CANDIDATE = re.compile(r"(?=[A-Za-z0-9]{16})(?=[A-Za-z0-9]{0,60}?[A-Z0-9])[\w+/=.-]+|://[^/\s]+@")
_AROUND = 120


class Masker:
    def __init__(self, patterns: Sequence[str]) -> None:
        try:
            self._own = [re.compile(pattern) for pattern in patterns]
        except re.error as error:
            raise UsageError(
                f"mask_patterns has a bad pattern, {error.pattern!r}: {error}."
            ) from None
        self.secrets: set[str] = set()
        # Cached, because the whole transcript is sent again on every turn.
        self.mask = lru_cache(maxsize=512)(self._mask)

    def _mask(self, text: str) -> str:
        pieces, position = [], 0
        for start, end in sorted(self._spans(text)):
            if start >= position and end > start:
                pieces += [text[position:start], MASK]
                self.secrets.add(text[start:end])
            position = max(position, end) if end > start else position
        return "".join(pieces) + text[position:]

    def _spans(self, text: str) -> Iterator[tuple[int, int]]:
        yield from (match.span(match.lastgroup or 0) for match in _GENERAL.finditer(text))
        yield from (match.span() for rule in self._own for match in rule.finditer(text))
        for start, end in _windows(text):
            for rule in _service_rules():
                for match in rule.finditer(text, start, end):
                    # A rule's last group is the secret, unless it starts the match and so is a
                    # prefix.
                    is_prefix = match.lastindex and match.start(match.lastindex) == match.start()
                    yield match.span(0 if is_prefix else match.lastindex or 0)


def _windows(text: str) -> Iterator[tuple[int, int]]:
    """The spans of text around possible secrets, merged where they overlap."""
    start = end = 0
    for match in _CANDIDATE.finditer(text):
        if match.start() - _AROUND > end:
            if end:
                yield start, end
            start = match.start() - _AROUND
        end = match.end() + _AROUND
    if end:
        yield start, end


@cache
def _service_rules() -> list[re.Pattern[str]]:
    from detect_secrets.core.plugins.util import get_mapping_from_secret_type_to_class

    # The keyword and entropy detectors have no `denylist`, so they are skipped. They would mask
    # every hash.
    detectors = get_mapping_from_secret_type_to_class()
    return [
        rule
        for name, detector in detectors.items()
        if not name.startswith(("Public IP", "Private Key"))
        for rule in getattr(detector, "denylist", ())
    ]
