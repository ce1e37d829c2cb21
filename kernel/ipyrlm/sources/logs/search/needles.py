"""A prefilter for searches. A needle is a literal text that a pattern needs in order to match.

Finding needles is as fast as reading, and leaves few lines to try the pattern itself on.
"""

import re
from collections.abc import Iterator

import stringzilla
from msgspec import Struct

MAX_NEEDLES = 12

_TOKEN = re.compile(
    r"""(?: (?P<open> \( (?: \?: | \?P?<\w+> | (?!\?) ) )
          | (?P<close> \) )
          | (?P<bar> \| )
          | (?P<other> [.^$\n\ufffd] | \\[dDsSwWbB] | \[ \^? \]?+ (?: \\. | [^][\\] )* \] )
          | (?P<letter> \\[ -/:;=?@\[-^`{-~] | [^][\\(){}*+?] )
          | (?P<unknown> . ) )
        (?P<repeat> (?: [*+?] | \{ [^}]* \} )* )""",
    re.VERBOSE | re.DOTALL,
)
_CASE_BIT = 0x20
# The only non-ASCII letters that match an ASCII letter when case is ignored.
_TWINS = {"k": "\N{KELVIN SIGN}", "s": "\N{LATIN SMALL LETTER LONG S}"}


class Needles(Struct, frozen=True):
    """Each matching line holds one of `texts`."""

    texts: list[bytes]
    any_case: bool
    exact: bool = False
    """Whether the reverse is true too: each line that holds one matches."""

    @staticmethod
    def of(regex: str) -> "Needles | None":
        """None if the pattern needs no text, or has syntax that is not understood here."""
        any_case = regex.startswith("(?i)")
        tokens = list(_TOKEN.finditer(regex.removeprefix("(?i)")))
        if any(token["unknown"] for token in tokens):
            return None
        words, _ = _alternatives(iter(tokens), any_case)
        if not words or len(words) > MAX_NEEDLES:
            return None
        if not any_case:
            exact = all(
                (token["letter"] or token["bar"]) and not token["repeat"] for token in tokens
            )
            return Needles([word.encode() for word in words], any_case, exact)
        words += [twin for letter, twin in _TWINS.items() if letter in "".join(words).lower()]
        return Needles([bytes(_folded(word.encode())) for word in words], any_case)

    def count(self, page: bytes) -> int:
        haystack = _folded(page) if self.any_case else page
        return sum(stringzilla.count(haystack, text) for text in self.texts)

    def offsets(self, page: bytes) -> list[int]:
        """Where each needle is first found in each line, in order."""
        find = stringzilla.Str(_folded(page) if self.any_case else page).find
        found = []
        for text in self.texts:
            at = -1
            while (at := find(text, at + 1)) >= 0:
                found.append(at)
                at = page.index(b"\n", at)
        return sorted(found)


def _alternatives(tokens: Iterator[re.Match[str]], any_case: bool) -> tuple[list[str], bool]:
    """Read to the end of a group: the texts of which it needs one, and whether it is quantified."""
    # Each branch of the group has candidates, and a candidate is some texts of which it needs one.
    branches: list[list[list[str]]] = [[[""]]]
    repeated = False
    for token in tokens:
        candidates, letter = branches[-1], (token["letter"] or "")[-1:]
        if token["close"]:
            repeated = bool(token["repeat"])
            break
        if token["bar"]:
            branches.append([[""]])
        elif token["open"]:
            inner, optional = _alternatives(tokens, any_case)
            candidates += [[""]] if optional or not inner else [inner, [""]]
        elif letter and not token["repeat"] and (letter.isascii() or not any_case):
            candidates[-1][0] += letter
        else:
            candidates.append([""])
    best = [max(candidates, key=lambda words: min(map(len, words))) for candidates in branches]
    words = [word for branch in best for word in branch]
    return words if all(words) else [], repeated


def _folded(data: bytes) -> memoryview:
    """Lower case for letters. Other bytes change too, which only lets more lines through."""
    import numpy as np

    return (np.frombuffer(data, np.uint8) | np.uint8(_CASE_BIT)).data
