"""English words: splitting a question, stemming, and the word lists in english.toml."""

import re
import tomllib
from functools import cache
from importlib.resources import files
from typing import Any

_WORD = re.compile(r"\w+(?:[-./:$@']\w+)*")
_QUOTE = re.compile(r"""(?<!\w)(?:'(.+?)'|"(.+?)"|`(.+?)`|\u2018(.+?)’|“(.+?)”)(?!\w)""")
_ENDING = re.compile(
    r"(?<=[a-z]{4})(ications?|ations?|ions?|ures?|ments?|ful(ly)?|ly|ie[sd]|es|e|y)$"
    r"|(?<=[a-z]{3})(ings?|ed|(?<![su])s)$"
)
_PLURAL = re.compile(r"(?<=[a-z]{3})(ies|(?<=sh|ch|ss)es|(?<![sui])s)$")
_DOUBLED = re.compile(r"([bgmnprt])\1$")
_SHORT = 3
_ROOT = 5


@cache
def _lists() -> dict[str, Any]:
    return tomllib.loads((files(__package__) / "english.toml").read_text("utf-8"))


@cache
def listed(name: str) -> tuple[str, ...]:
    return tuple(_lists()[name].split())


@cache
def meanings(name: str) -> dict[str, str]:
    """One of the tables in english.toml, from each word to its key."""
    return {word: key for key, words in _lists()[name].items() for word in words.split()}


def split(question: str) -> tuple[list[str], list[str]]:
    """The words outside quotation marks, and the quotations."""
    quotes = [match[match.lastindex or 0] for match in _QUOTE.finditer(question)]
    words = _WORD.findall(_QUOTE.sub(" ", question).replace("’", "'"))
    return [word.removesuffix("'s") for word in words], quotes


def singular(text: str) -> str:
    """What the singular and the plural both begin with."""
    return _PLURAL.sub("", text)


def stem(word: str) -> str:
    """What a word's forms begin with: `retr` for retry, retries and retried."""
    lower = word.lower()
    cut = _ENDING.sub("", lower)
    return cut if cut == lower else _DOUBLED.sub(r"\1", cut)


def look_up(word: str, name: str) -> str | None:
    table, lower = meanings(name), word.lower()
    return table.get(lower) or table.get(singular(lower))


def forms(word: str) -> str:
    """A regular expression, to be matched without case, for the word in any of its forms."""
    if irregular := look_up(word, "irregular"):
        return irregular
    if any(character.isdigit() for character in word):
        return whole(word)
    if len(word) <= _SHORT:
        return f"(^|[^a-z]){re.escape(word.lower())}"
    return ".?".join(map(re.escape, re.split(r"[-_]", _root(word))))


def _root(word: str) -> str:
    """A long stem without its last two letters, where related words differ: refuse, refusal."""
    cut = stem(word)
    return cut[: max(len(cut) - 2, _ROOT)]


def whole(text: str) -> str:
    """A regular expression for the text, in which 10.0.0.1 does not find 10.0.0.12."""
    escaped = re.sub(r"[\\.+*?()|[\]{}^$]", r"\\\g<0>", text)
    before = r"(^|\D)" if text[:1].isdigit() else ""
    after = r"(\D|$)" if text[-1:].isdigit() else ""
    return before + escaped + after


def is_filler(word: str) -> bool:
    return word.lower() in listed("filler") or singular(word.lower()) in listed("filler")


def is_vague(word: str) -> bool:
    return stem(word) in map(stem, listed("vague"))


def cue(word: str) -> str | None:
    """For a word that calls for some SQL, as "average" does, a pattern for that SQL."""
    lower = word.lower()
    superlative = "ORDER BY|max\\(|min\\(" if re.fullmatch(r"[a-z]{3,}iest", lower) else None
    return meanings("cues").get(lower, superlative)


def ranks(word: str) -> bool:
    """Whether it picks out the first of something, as "most" and "earliest" do."""
    return bool(re.search(r"DESC|ASC|ORDER BY|^count", cue(word) or ""))


def fits_one_query(word: str) -> bool:
    """False for a word such as "why" or "percentage", which one plain query cannot answer."""
    return cue(word) != "(?!)"
