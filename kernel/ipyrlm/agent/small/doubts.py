"""Reasons to think that a query answers some other question than the one that was asked."""

import re

from ipyrlm.agent.small import english
from ipyrlm.agent.small.mentions import Mentions
from ipyrlm.agent.small.query import Query
from ipyrlm.agent.small.tables import Column


def unsearched(query: Query, mentions: Mentions) -> list[str]:
    """The question's words that could pick out lines, and that the query makes no use of."""
    return [word for word in mentions.content if not _used(word, query, mentions)]


def ignored(query: Query, mentions: Mentions) -> list[str]:
    """All that the question says and the query does not."""
    words = [value.word for value in mentions.values if value.value not in query.literals]
    words += [word for word, column in mentions.columns.items() if column.listed]
    words += [
        word
        for word in mentions.content
        # In a table, a lower-case word is most often just what the rows are called.
        if mentions.table.has_lines or (word in mentions.words[1:] and not word.islower())
    ]
    words += [word for word in mentions.words if _unheeded(word, query, mentions)]
    left = [w for w in words if not _used(w, query, mentions) and not english.is_vague(w)]
    left += [text for text in (*mentions.quotes, *mentions.moments) if text not in query.literals]
    left += [
        number
        for number in mentions.numbers
        if number != "1" and not re.search(rf"(?<!\d){re.escape(number)}(?!\d)", str(query))
    ]
    return list(dict.fromkeys(left))


def columns_used(query: Query, mentions: Mentions) -> list[Column]:
    names = mentions.names
    return [names[name] for name in re.findall(r"\w+", query.skeleton.lower()) if name in names]


def _unheeded(word: str, query: Query, mentions: Mentions) -> bool:
    pattern = english.cue(word)
    if pattern is None or re.search(pattern, query.skeleton, re.IGNORECASE):
        return False
    # Groups are always shown with their counts.
    return not (query.group and "count" in pattern) and word not in mentions.columns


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
