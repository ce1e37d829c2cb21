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
    # Punctuation must agree exactly, so only outlines with the same frame are ever compared.
    frames = outlines.str.replace_all(f"{_INSIDE}+", "w")
    table = pl.DataFrame({"frame": frames, "row": numbers}).group_by("frame").agg("row")
    for rows in table.filter(pl.col("row").list.len() > 1)["row"]:
        words = outlines.gather(rows).str.extract_all(f"{_INSIDE}+").explode()
        ids = (words.rank("dense") * (words != "<*>")).to_numpy().astype(np.int64)
        cued = words.is_in(_CUES).shift(fill_value=False).to_numpy()
        matrix = _generalised(ids.reshape(len(rows), -1), cued.reshape(len(rows), -1))
        _, first, same = np.unique(_hashes(matrix), return_index=True, return_inverse=True)
        numbers[rows.to_numpy()] = rows.to_numpy()[first[same]]
    return numbers


def _generalised(words: Ids, cued: Flags) -> Ids:
    """Rows of word ids, with 0 (a variable) for each word in which enough of them differ."""
    words = _without_rare(words)
    for _ in range(3):
        before = np.count_nonzero(words)
        for column in reversed(range(words.shape[1])):
            _merge_column(words, column, cued[:, column])
        if np.count_nonzero(words) == before:
            break
    return words


def _merge_column(words: Ids, column: int, cued: Flags) -> None:
    whole = _hashes(words)
    others = whole - words[:, column] * _WEIGHTS[column]
    _, family = np.unique(others, return_inverse=True)
    _, distinct = np.unique(whole, return_index=True)
    variants = np.bincount(family[distinct])[family]
    open_already = np.bincount(family, words[:, column] == 0)[family] > 0
    context = np.count_nonzero(words, axis=1) - (words[:, column] != 0)
    needed = np.where(cued, _AFTER_CUE, _ELSEWHERE)
    needed[(context < 2) | (column == 0)] = _SUBJECT
    merge = (variants >= needed) | (open_already & (context >= 2) & (column > 0))
    words[merge & (context > 0), column] = 0


def _without_rare(words: Ids) -> Ids:
    """Hide words that are seen once or twice, where many rows then agree: free text and names."""
    rare = np.bincount(words.ravel())[words] <= 2
    hidden = np.where(rare, 0, words)
    _, family, sizes = np.unique(_hashes(hidden), return_inverse=True, return_counts=True)
    kept = np.count_nonzero(hidden, axis=1)
    agreed = (sizes[family] >= _SUBJECT) & (2 * kept >= np.count_nonzero(words, axis=1))
    return np.where(agreed[:, None], hidden, words)


_WEIGHTS = np.random.default_rng(0).integers(2**63, size=1024) | 1


def _hashes(words: Ids) -> Ids:
    return words @ _WEIGHTS[: words.shape[1]]
