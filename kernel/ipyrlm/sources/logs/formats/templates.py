"""Grouping messages by the statement that wrote them.

`mask` runs on every message, so it does only what is cheap and certain: it hides numbers. A masked
message is called a key. `cluster` runs once, on the distinct keys. It hides whatever else looks
like a value, which gives each key's outline, and then merges the outlines that differ in few words.
"""

import re

import numpy as np
import polars as pl
from numpy.typing import NDArray

from ipyrlm.sources.log_schema import KEY_CHARS, VARIABLE
from ipyrlm.sources.logs.formats.blurring import blurred

_FREE_TEXT = 100  # A template with this many distinct keys has free text in it.
_FEW_KEYS = 1000  # So few are stored and counted far faster by their numbers.

_ALNUM = r"[0-9A-Za-z_]"
# A word with a digit in it, with the sign before it and the dots, colons and dashes within it.
# A name with one digit (ssh2, eth0, log4j) is left for `cluster` to judge.
_NUMBERED = (
    rf"(?:(?-u:\B)[-+])?(?-u:\b)(?:{_ALNUM}+-)*"
    rf"(?:[0-9]|{_ALNUM}*(?:_-?[0-9]|[0-9][A-Za-z]?[0-9])){_ALNUM}*"
    rf"(?:[-.:/+]+{_ALNUM}*[0-9]{_ALNUM}*|-{_ALNUM}+)*"
)

_SEPARATORS = r""" =,;:()\[\]{}"'|"""
_WORD_CHAR = f"[^{_SEPARATORS}]"
_WORD = re.compile(f"({_WORD_CHAR}+)")

_V = r"<\*>"
_DAYS = "Mon|Tue|Wed|Thu|Fri|Sat|Sun"
_MONTHS = "Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec"
_UNITS = "[KMGT]i?B|[kK]b|kB|B|bytes?|[mnuµ]?s|secs?|seconds?|mins?|minutes?"
# Values recognised by their form (URLs, paths, addresses, dates, sizes), hidden in this order.
_VALUES = (
    (r"(?:\s|\.\.+)+", " "),
    (r"""[a-z]+://[^ ,;"')\]]*|(?-u:\b)[A-Za-z]:\\[^ ,;"')\]]*""", "<*>"),
    (rf"(^|[{_SEPARATORS}])[.~]*/{_WORD_CHAR}+", "$1<*>"),
    (rf"{_WORD_CHAR}+\.{_WORD_CHAR}+:{_V}", "<*>"),
    (rf"(?:(?-u:\b)[0-9a-fA-F]{{2,4}}|{_V})(?::+(?:[0-9a-fA-F]{{2,4}}(?-u:\b)|{_V})){{2,}}", "<*>"),
    (
        rf"{_WORD_CHAR}*(?:{_V}|[0-9]|@[a-z]|[a-z]\.[a-z-]+\.[a-z]|/{_WORD_CHAR}+/){_WORD_CHAR}*",
        "<*>",
    ),
    (r"(?-u:\b)(?:[Tt]rue|[Ff]alse|null|None|[a-f]{6,})(?-u:\b)", "<*>"),
    (rf"""=(?:"[^"]*"|'[^']*'|{_WORD_CHAR}+)""", "=<*>"),
    (rf"(?:(?:{_DAYS}),? )?(?:{_V} )?(?:{_MONTHS}) {_V}", "<*>"),
    (rf"{_V} (?:{_UNITS})(?-u:\b)", "<*>"),
    (rf"{_V}(?:(?:,? |[,:]+){_V}| ?\((?:{_V})?\))+", "<*>"),
)

# How many messages must differ in one word alone for it to count as a variable. Few will do after a
# cue such as "user". Elsewhere, a few variants may be different verbs, states or methods. The first
# word, or one with few others around it, needs the most: it is usually the statement's subject.
_AFTER_CUE, _ELSEWHERE, _SUBJECT = 3, 6, 12
_CUES = ["user", "User", "for", "from", "by", "as", "host", "name", "named", "table", "file"]
_WEIGHTS = np.random.default_rng(0).integers(2**63, size=1024) | 1

Ids = NDArray[np.int64]
Flags = NDArray[np.bool_]


def mask(messages: pl.Series) -> pl.Series:
    """Each message with `<*>` for its numbers and ids. If most are repeats, it is an Enum."""
    if messages.is_empty():
        return messages.cast(pl.String)
    # Once blurred most messages are repeats, and the pattern sees each only once.
    lines = _blurred(messages.fill_null("").str.head(KEY_CHARS))
    distinct = lines.unique()
    keys = distinct.str.replace_all(_NUMBERED, VARIABLE)
    places = lines.cast(pl.Enum(distinct)).to_physical()
    if len(different := keys.unique()) <= _FEW_KEYS:
        keys = keys.cast(pl.Enum(different))
    keys = keys.gather(places).alias(messages.name)
    return keys.set(messages.is_null(), None) if messages.has_nulls() else keys


def _blurred(messages: pl.Series) -> pl.Series:
    """The first line of each message."""
    joined = b"".join([b"\n", messages.str.join("\n").cast(pl.Binary).item(), b"\n\n"])
    lines = pl.read_lines(blurred(joined)).to_series()[1:-1]
    if len(lines) > len(messages):
        return _blurred(messages.str.replace(r"(?s)\n.*", ""))
    return lines


def cluster(keys: pl.Series, counts: pl.Series) -> pl.Series:
    """The template of each distinct key, whatever the order of the keys.

    `counts` is not used: a rare variant of a statement belongs with the common one.
    """
    frame = pl.DataFrame({"key": keys.cast(pl.String).fill_null("").str.head(2 * KEY_CHARS)})
    frame = frame.with_columns(outline=_outlines(frame["key"]))
    outlines = frame["outline"].unique().sort()
    groups = pl.DataFrame({"outline": outlines, "group": _group_numbers(outlines)})
    frame = frame.join(groups, on="outline", maintain_order="left")
    tidy = pl.col("key").str.replace_all(r"\s\s+|\t", " ").str.strip_chars()
    members = frame.group_by("group").agg(tidy, pl.col("outline").unique())
    written = [
        _shared_template(keys) or _shared_template(outlines) or ""
        for keys, outlines in zip(members["key"], members["outline"], strict=True)
    ]
    templates = frame["group"].replace_strict(members["group"], written, return_dtype=pl.String)
    return templates.alias(keys.name).set(keys.is_null(), None)


def free_text_patterns(keys: pl.Series, templates: pl.Series) -> dict[str, str]:
    """For each template with very many keys, a pattern that matches any further key of it."""
    frame = pl.DataFrame({"key": keys, "template": templates})
    groups = frame.group_by("template").agg(pl.col("key").last(), pl.len())
    wide = groups.filter(pl.col("len") >= _FREE_TEXT).sort("len", "template", descending=True)
    patterns = {}
    for template, key, _ in wide.iter_rows():
        shared, own = _WORD.split(template), _WORD.split(key)
        if shared[::2] == own[::2]:
            pairs = zip(shared, own, strict=True)
            words = (pl.escape_regex(a) if a == b else _WORD.pattern for a, b in pairs)
            patterns[template] = f"^{''.join(words)}$"
    return patterns


def _shared_template(texts: pl.Series) -> str | None:
    """The texts with `<*>` for each word in which they differ, if they differ in words only."""
    if len(texts) == 1:
        return str(texts[0])
    shared: list[str] = []
    while len(texts):
        for text in texts.gather_every(len(texts) // 20 + 1):
            parts = _WORD.split(text)
            if shared and parts[::2] != shared[::2]:
                return None
            shared = [
                a if a == b else VARIABLE for a, b in zip(parts, shared or parts, strict=True)
            ]
        if len(texts) < 20:
            break
        # Only the texts that this template does not yet cover can change it.
        words = (_WORD.pattern if p == VARIABLE else pl.escape_regex(p) for p in shared)
        texts = texts.filter(~texts.str.contains(f"^{''.join(words)}$"))
    return "".join(shared)


def _outlines(keys: pl.Series) -> pl.Series:
    """Each key with `<*>` in place of each value or run of values."""
    for pattern, replacement in _VALUES:
        keys = keys.str.replace_all(pattern, replacement)
    return keys.str.strip_chars()


def _group_numbers(outlines: pl.Series) -> Ids:
    """A number for each of these sorted, distinct outlines: the same for those of one template."""
    numbers = np.arange(len(outlines))
    # Punctuation must agree exactly, so the words are blanked out to compare it.
    punctuation = outlines.str.replace_all(f"{_WORD_CHAR}+", "w")
    punctuation_ids = punctuation.rank("dense").to_numpy().astype(np.int64)
    lengths = punctuation.str.count_matches("w", literal=True).to_numpy()
    for length in np.unique(lengths[lengths > 0]):
        rows = np.flatnonzero(lengths == length)
        words = outlines.gather(rows).str.extract_all(f"{_WORD_CHAR}+").explode()
        ids = (words.rank("dense") * (words != "<*>")).to_numpy().astype(np.int64)
        cued = words.is_in(_CUES).to_numpy().reshape(-1, length)
        hashes = _generalised(
            ids.reshape(-1, length), punctuation_ids[rows], np.roll(cued, 1, axis=1)
        )
        _, first, same = np.unique(hashes, return_index=True, return_inverse=True)
        numbers[rows] = rows[first[same]]
    return numbers


def _generalised(words: Ids, punctuation: Ids, cued: Flags) -> Ids:
    """The hash of each row of word ids, once 0 stands for each word that proves to be variable."""
    words = _without_rare(words, punctuation)
    _, first, same = np.unique(_hashes(words, punctuation), return_index=True, return_inverse=True)
    words, punctuation, cued = words[first], punctuation[first], cued[first]
    # Rows that differ in two words may become siblings once one of the two is gone.
    for _ in range(3):
        before = np.count_nonzero(words)
        for column in np.flatnonzero((words != words[0]).any(axis=0))[::-1]:
            words[_varies(words, punctuation, int(column), cued[:, column]), column] = 0
        if np.count_nonzero(words) == before:
            break
    return _hashes(words, punctuation)[same]


def _varies(words: Ids, punctuation: Ids, column: int, cued: Flags) -> Flags:
    """The rows that have enough siblings: rows that differ from them in this column alone."""
    whole = _hashes(words, punctuation)
    _, family = np.unique(whole - words[:, column] * _WEIGHTS[column], return_inverse=True)
    _, distinct = np.unique(whole, return_index=True)
    variants = np.bincount(family[distinct])[family]
    already_variable = np.bincount(family, words[:, column] == 0)[family] > 0
    context = np.count_nonzero(words, axis=1) - (words[:, column] != 0)
    central = (context < 2) | (column == 0)
    needed = np.where(central, _SUBJECT, np.where(cued, _AFTER_CUE, _ELSEWHERE))
    return np.asarray(((variants >= needed) | (already_variable & ~central)) & (context > 0))


def _without_rare(words: Ids, punctuation: Ids) -> Ids:
    """Hide words seen only once or twice (free text, names), if that makes many rows equal."""
    hidden = np.where(np.bincount(words.ravel())[words] <= 2, 0, words)
    _, family, sizes = np.unique(
        _hashes(hidden, punctuation), return_inverse=True, return_counts=True
    )
    kept = np.count_nonzero(hidden, axis=1)
    agreed = (sizes[family] >= _SUBJECT) & (2 * kept >= np.count_nonzero(words, axis=1))
    return np.where(agreed[:, None], hidden, words)


def _hashes(words: Ids, punctuation: Ids) -> Ids:
    # A weighted sum, so that leaving one word out is a subtraction.
    return np.asarray(words @ _WEIGHTS[: words.shape[1]] + punctuation * _WEIGHTS[-1])
