"""Reasons to think that a query answers some other question than the one that was asked."""

import re
from dataclasses import replace
from itertools import pairwise

from ipyrlm.agent.styles.small import english
from ipyrlm.agent.styles.small.flat_table import PERIODS, FlatColumn
from ipyrlm.agent.styles.small.mentions import Mentions
from ipyrlm.agent.styles.small.select_parser import Select


def unsearched(query: Select, mentions: Mentions) -> list[str]:
    """The question's words that could pick out lines, and that the query makes no use of."""
    return [word for word in mentions.content if not _used(word, query, mentions)]


def words_missed(query: Select, mentions: Mentions) -> list[str]:
    """Those of the unsearched words that change what is being asked."""
    return [
        word
        for word in unsearched(query, mentions)
        if not english.is_vague(word)
        # In a table, a lower-case word is most often just what the rows are called.
        and (mentions.table.has_lines or (word in mentions.words[1:] and not word.islower()))
    ]


def columns_missed(query: Select, mentions: Mentions) -> list[str]:
    """The question's words that name a column which the query does not use.

    An unlisted column's name may be meant as an ordinary word, so it counts only if the query
    selects some column that the question does not name.
    """
    used = columns_used(query, mentions)
    used += [mentions.table.columns[column.implies] for column in used if column.implies]
    asks_for_another = any(
        column not in mentions.columns.values() and column.name not in ("message", "time")
        for column in columns_used(replace(query, conditions=()), mentions)
    )
    return [
        word
        for word, column in mentions.columns.items()
        if column not in used
        and (column.listed or asks_for_another)
        and not _used(word, query, mentions)
        and not english.is_vague(word)
    ]


def search_missed(query: Select, mentions: Mentions) -> FlatColumn | None:
    """In a repository, the column to search if the query confuses definitions with uses."""
    if not mentions.table.is_code or not (mentions.content or mentions.quotes):
        return None
    if named_in(mentions, "defines"):
        missed = bool(query.phrases) and "defines" not in query.skeleton
        return mentions.table.columns["defines"] if missed else None
    uses = {english.stem(word) for word in english.listed("uses")}
    missed = not query.phrases and "defines = " in query.skeleton
    asked = any(english.stem(word) in uses for word in mentions.words)
    return mentions.table.columns["message"] if missed and asked else None


def named_in(mentions: Mentions, name: str) -> bool:
    return any(column.name == name for column in mentions.columns.values())


def cues_missed(query: Select, mentions: Mentions) -> list[str]:
    """Words such as "last" or "average" that the query ignores."""
    ignored = (word for word in mentions.words if _is_ignored(word, query, mentions))
    return [word for word in ignored if not _used(word, query, mentions)]


def beyond_one_query(query: Select, mentions: Mentions) -> list[str]:
    """Words that ask for an explanation, a judgement or arithmetic on two results."""
    words = [word for word in cues_missed(query, mentions) if not english.fits_one_query(word)]
    first, second, *_ = [*(word.lower() for word in mentions.words), "", ""]
    asks_how = first == "how" and second in english.listed("auxiliaries")
    return [f"how {second}"] if asks_how else words


def of_shape(query: Select, mentions: Mentions) -> list[str]:
    """The words that the query's shape fails to answer, whatever its WHERE is."""
    unasked = ["the question"] if counts_unasked(query, mentions) else []
    return columns_missed(query, mentions) + cues_missed(query, mentions) or unasked


def counts_unasked(query: Select, mentions: Mentions) -> bool:
    """Whether it counts the different values of a column, when something else is to be counted."""
    counted = re.search(r"count\(DISTINCT (\w+)\)", query.skeleton, re.IGNORECASE)
    if counted is None:
        return False
    column = mentions.names.get(counted[1])
    named = [word for word, other in mentions.columns.items() if other == column]
    if any("DISTINCT" in (english.cue(word) or "") for word in mentions.words):
        return False
    return not any(word.lower().endswith(("s", "ple")) for word in named)


def numbers_reused(query: Select, mentions: Mentions) -> list[str]:
    """Numbers that the query compares with more often than the question gives them."""
    compared = re.findall(r"[=<>] (-?[\d.]+)", query.skeleton)
    return [
        n for n in dict.fromkeys(mentions.numbers) if compared.count(n) > mentions.numbers.count(n)
    ]


def unused(query: Select, mentions: Mentions) -> Mentions:
    """Only those values, quotations, times and numbers that the query leaves out."""
    literals = query.literals
    return replace(
        mentions,
        values=tuple(
            value
            for value in mentions.values
            if value.value not in literals
            and not (_used(value.word, query, mentions) or english.is_vague(value.word))
        ),
        quotes=tuple(quote for quote in mentions.quotes if quote not in literals),
        moments=tuple(moment for moment in mentions.moments if moment not in literals),
        numbers=tuple(
            number
            for number in mentions.numbers
            if number != "1" and not re.search(rf"(?<!\d){re.escape(number)}(?!\d)", str(query))
        ),
    )


def columns_used(query: Select, mentions: Mentions) -> list[FlatColumn]:
    names = mentions.names
    return [names[name] for name in re.findall(r"\w+", query.skeleton.lower()) if name in names]


def _is_ignored(word: str, query: Select, mentions: Mentions) -> bool:
    word, said = word.lower(), " ".join(mentions.words).lower()
    if word == "time" and "what time" in said:
        return not _tells_the_time(query, mentions)
    if word in english.listed("openers"):
        return word in said.split()[:2] and not _fits_opener(word, query, mentions)
    asks_how_often = word in ("often", "frequently") and f"how {word}" in said
    pattern = english.cue("many" if asks_how_often else word)
    # Groups are shown with their counts, which is no answer where one number is wanted.
    if query.group and pattern == english.cue("many"):
        each = set(said.split()) & {*english.listed("breakdowns")}
        return not (each or mentions.asks_for_a_ranking)
    if pattern is None or re.search(pattern, query.skeleton, re.IGNORECASE):
        return False
    # In "most recent" and "at least", the word does not stand alone.
    if word in ("most", "least") and re.search(r"most recent|at (least|most)", said):
        return False
    return word not in map(str.lower, mentions.columns)


def _fits_opener(word: str, query: Select, mentions: Mentions) -> bool:
    if word == "when":
        return _tells_the_time(query, mentions)
    is_a_figure = re.match(r"\w+\(", query.select)
    return not is_a_figure or _tells_the_time(query, mentions)


def _tells_the_time(query: Select, mentions: Mentions) -> bool:
    selected = columns_used(Select(query.select, ""), mentions)
    whole_lines = query.select == "message" and not query.group
    timed = any(column.sort == "time" or column.name in PERIODS for column in selected)
    return whole_lines or (timed and not query.select.lower().startswith("count("))


def _used(word: str, query: Select, mentions: Mentions) -> bool:
    searched = [part for text in query.literals for part in english.split(text)[0]]
    if english.stem(word) in map(english.stem, searched) or word in query.literals:
        return True
    if word in mentions.columns and mentions.columns[word] in columns_used(query, mentions):
        return True
    # In "the mailer service" or "user ana", searching for the name covers the word beside it.
    labels = word in mentions.columns and not mentions.columns[word].takes_words
    for pair in pairwise(mentions.words if labels else ()):
        if word in pair and any(other in mentions.content and other in searched for other in pair):
            return True
    return word.replace(",", "") in re.findall(r"[\d.]+", query.skeleton)
