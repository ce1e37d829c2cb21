"""Reasons to think that a query answers some other question than the one that was asked."""

import re
from dataclasses import replace

from ipyrlm.agent.small import english
from ipyrlm.agent.small.mentions import Mentions
from ipyrlm.agent.small.query import Query
from ipyrlm.agent.small.tables import Column


def unsearched(query: Query, mentions: Mentions) -> list[str]:
    """The question's words that could pick out lines, and that the query makes no use of."""
    return [word for word in mentions.content if not _used(word, query, mentions)]


def words_missed(query: Query, mentions: Mentions) -> list[str]:
    """Those of the unsearched words that change what is being asked."""
    return [
        word
        for word in unsearched(query, mentions)
        if not english.is_vague(word)
        # In a table, a lower-case word is most often just what the rows are called.
        and (mentions.table.has_lines or (word in mentions.words[1:] and not word.islower()))
    ]


def columns_missed(query: Query, mentions: Mentions) -> list[str]:
    """Words for columns that the query leaves alone. One read from messages may be a mere word."""
    used = columns_used(query, mentions)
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


def cues_missed(query: Query, mentions: Mentions) -> list[str]:
    """Words such as "last" or "average" that nothing in the query answers to."""
    unheeded = (word for word in mentions.words if _unheeded(word, query, mentions))
    return [word for word in unheeded if not _used(word, query, mentions)]


def counts_unasked(query: Query, mentions: Mentions) -> bool:
    """Whether it counts the different values of a column that the question never brought up."""
    counted = re.fullmatch(r"count\(DISTINCT (\w+)\)", query.select, re.IGNORECASE)
    if counted is None or mentions.names.get(counted[1]) in mentions.columns.values():
        return False
    return not any("DISTINCT" in (english.cue(word) or "") for word in mentions.words)


def unused(query: Query, mentions: Mentions) -> Mentions:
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


def columns_used(query: Query, mentions: Mentions) -> list[Column]:
    names = mentions.names
    return [names[name] for name in re.findall(r"\w+", query.skeleton.lower()) if name in names]


def _unheeded(word: str, query: Query, mentions: Mentions) -> bool:
    words = [other.lower() for other in mentions.words]
    if word.lower() in english.listed("openers"):
        timeless = word.lower() == "when" and query.group in ("message", "component", "level")
        return word.lower() in words[:2] and (timeless or query.select.lower().startswith("count("))
    pattern = english.cue(word)
    if pattern is None or re.search(pattern, query.skeleton, re.IGNORECASE):
        return False
    # In "most recent" and "at least", the word does not stand alone.
    if word in ("most", "least") and re.search(r"most recent|at (least|most)", " ".join(words)):
        return False
    # Groups are shown with their counts, so "the largest number" asks for nothing more.
    if query.group and "count" in pattern:
        return len(set(filter(None, map(english.cue, words)))) == 1
    return word not in mentions.columns


def _used(word: str, query: Query, mentions: Mentions) -> bool:
    searched = [part for text in query.literals for part in english.split(text)[0]]
    if english.stem(word) in map(english.stem, searched) or word in query.literals:
        return True
    if word in mentions.columns and mentions.columns[word] in columns_used(query, mentions):
        return True
    # In "the mailer service", the name says it all.
    before = dict(zip(mentions.words[1:], mentions.words, strict=False)).get(word, "")
    if word in mentions.columns and before in mentions.content and before in searched:
        return True
    return word.replace(",", "") in re.findall(r"[\d.]+", query.skeleton)
