"""Deciding which masked messages came from one statement."""

import re

import numpy as np
import polars as pl
from numpy.typing import NDArray

_MARKS = r""" =,;:()\[\]{}"'|"""
_INSIDE = f"[^{_MARKS}]"
WORD = re.compile(f"({_INSIDE}+)")

_V = r"<\*>"
_DAYS = "Mon|Tue|Wed|Thu|Fri|Sat|Sun"
_MONTHS = "Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec"
_UNITS = "[KMGT]i?B|[kK]b|kB|B|bytes?|[mnuµ]?s|secs?|seconds?|mins?|minutes?"
# What is a value by its form alone, in the order in which it is hidden.
_VALUES = (
    (r"(?:\s|\.\.+)+", " "),
    (r"""[a-z]+://[^ ,;"')\]]*|(?-u:\b)[A-Za-z]:\\[^ ,;"')\]]*""", "<*>"),
    (rf"(^|[{_MARKS}])[.~]*/{_INSIDE}+", "$1<*>"),
    (rf"{_INSIDE}+\.{_INSIDE}+:{_V}", "<*>"),
    (rf"(?:(?-u:\b)[0-9a-fA-F]{{2,4}}|{_V})(?::+(?:[0-9a-fA-F]{{2,4}}(?-u:\b)|{_V})){{2,}}", "<*>"),
    (rf"{_INSIDE}*(?:{_V}|[0-9]|@[a-z]|[a-z]\.[a-z-]+\.[a-z]|/{_INSIDE}+/){_INSIDE}*", "<*>"),
    (r"(?-u:\b)(?:[Tt]rue|[Ff]alse|null|None|[a-f]{6,})(?-u:\b)", "<*>"),
    (rf"""=(?:"[^"]*"|'[^']*'|{_INSIDE}+)""", "=<*>"),
    (rf"(?:(?:{_DAYS}),? )?(?:{_V} )?(?:{_MONTHS}) {_V}", "<*>"),
    (rf"{_V} (?:{_UNITS})(?-u:\b)", "<*>"),
    (rf"{_V}(?:(?:,? |[,:]+){_V}| ?\((?:{_V})?\))+", "<*>"),
)

# How many messages must differ in one word alone to show that it is a variable. Few will do where
# grammar expects a name. Elsewhere they may be a handful of verbs, states or methods, and the first
# word, or one with little around it, is most often what the statement is about.
_AFTER_CUE, _ELSEWHERE, _SUBJECT = 3, 6, 12
_CUES = ["user", "User", "for", "from", "by", "as", "host", "name", "named", "table", "file"]
_WEIGHTS = np.random.default_rng(0).integers(2**63, size=1024) | 1

Ids = NDArray[np.int64]
Flags = NDArray[np.bool_]


def outlines(keys: pl.Series) -> pl.Series:
    """Each key with `<*>` for whatever looks like a value, and one for a run of them."""
    for pattern, replacement in _VALUES:
        keys = keys.str.replace_all(pattern, replacement)
    return keys.str.strip_chars()


def groups(outlines: pl.Series) -> Ids:
    """A number for each of these sorted, distinct outlines: the same for those of one template."""
    numbers = np.arange(len(outlines))
    # Punctuation must agree exactly, so only outlines with the same frame are ever merged.
    frames = outlines.str.replace_all(f"{_INSIDE}+", "w")
    frame_ids = frames.rank("dense").to_numpy().astype(np.int64)
    lengths = frames.str.count_matches("w", literal=True).to_numpy()
    for length in np.unique(lengths[lengths > 0]):
        rows = np.flatnonzero(lengths == length)
        words = outlines.gather(rows).str.extract_all(f"{_INSIDE}+").explode()
        ids = (words.rank("dense") * (words != "<*>")).to_numpy().astype(np.int64)
        cued = words.is_in(_CUES).to_numpy().reshape(-1, length)
        hashes = _generalised(ids.reshape(-1, length), frame_ids[rows], np.roll(cued, 1, axis=1))
        _, first, same = np.unique(hashes, return_index=True, return_inverse=True)
        numbers[rows] = rows[first[same]]
    return numbers


def _generalised(words: Ids, frames: Ids, cued: Flags) -> Ids:
    """The hash of each row of word ids, once 0 stands for each word that proves to be variable."""
    words = _without_rare(words, frames)
    _, first, same = np.unique(_hashes(words, frames), return_index=True, return_inverse=True)
    words, frames, cued = words[first], frames[first], cued[first]
    # Rows that differ in two words may become siblings once one of the two is gone.
    for _ in range(3):
        before = np.count_nonzero(words)
        for column in np.flatnonzero((words != words[0]).any(axis=0))[::-1]:
            words[_varies(words, frames, int(column), cued[:, column]), column] = 0
        if np.count_nonzero(words) == before:
            break
    return _hashes(words, frames)[same]


def _varies(words: Ids, frames: Ids, column: int, cued: Flags) -> Flags:
    """The rows that have enough siblings: rows that differ from them in this column alone."""
    whole = _hashes(words, frames)
    _, family = np.unique(whole - words[:, column] * _WEIGHTS[column], return_inverse=True)
    _, distinct = np.unique(whole, return_index=True)
    variants = np.bincount(family[distinct])[family]
    open_already = np.bincount(family, words[:, column] == 0)[family] > 0
    context = np.count_nonzero(words, axis=1) - (words[:, column] != 0)
    central = (context < 2) | (column == 0)
    needed = np.where(central, _SUBJECT, np.where(cued, _AFTER_CUE, _ELSEWHERE))
    return np.asarray(((variants >= needed) | (open_already & ~central)) & (context > 0))


def _without_rare(words: Ids, frames: Ids) -> Ids:
    """Hide words that are seen once or twice, where many rows then agree: free text and names."""
    hidden = np.where(np.bincount(words.ravel())[words] <= 2, 0, words)
    _, family, sizes = np.unique(_hashes(hidden, frames), return_inverse=True, return_counts=True)
    kept = np.count_nonzero(hidden, axis=1)
    agreed = (sizes[family] >= _SUBJECT) & (2 * kept >= np.count_nonzero(words, axis=1))
    return np.where(agreed[:, None], hidden, words)


def _hashes(words: Ids, frames: Ids) -> Ids:
    # A weighted sum, so that leaving one word out is a subtraction.
    return np.asarray(words @ _WEIGHTS[: words.shape[1]] + frames * _WEIGHTS[-1])
