"""A log's different messages, each with an example and an exact count.

A template may cover several statements, so it is split by all that could tell them apart: the
message's words, its level, its component and its caller.
"""

import re
from collections.abc import Collection, Iterator
from typing import TYPE_CHECKING, NamedTuple

import polars as pl

from ipyrlm.sources import gaps
from ipyrlm.sources.log_schema import KEY
from ipyrlm.sources.records import located
from ipyrlm.sources.repos.syntax.languages import grammar_of

if TYPE_CHECKING:
    from ipyrlm.sources.logs.log import Log

MAX_VARIANTS = 10_000
"""Beyond these, which are shared among the templates, a template stands for its own messages."""
LINE_CHARS = 1000

_CALLER = (
    r"[\w./-]+\.(?:py|go|java|[cm]?[jt]sx?|rs|c|cc|cpp|h)\b(?:[:(]\d+)?"
    r"""|\b[A-Za-z_][A-Za-z_$.]*[@:]\d{1,5}[\] )]|\bline(?:no|_?number)?"?[:=] ?"?\d+"""
)
_NAME = re.compile(r"([A-Za-z_][\w$./-]*)(?:[:@(](\d{1,5})\b)?")
_ERROR_FIELD = r'\b(?:err|error|exception|exc_info|stack|stack_?trace)"?[:=] ?"((?:[^"\\]|\\.)*)"'
_GROUP_MARGIN = r"^ +\| "
"""What Python puts before the lines of an exception group."""
_EXCEPTION = (
    r"^(?:Caused by: |Exception in thread \S+ )?"
    r"(?:(?:[\w$]+\.)+[A-Z][\w$]*|\w*(?:Error|Exception)(?: \[\w+\])?|panic): "
)


class Origin(NamedTuple):
    """A file that a record names, as in `shop.pay`, `pay/card.go:42` or `Card$Reader@42`."""

    folder: str
    stem: str
    line: int | None


class Message(NamedTuple):
    line: str
    """With single spaces, and with its header, which may have been cut from the format."""
    span: range
    """Where the message proper is in that."""
    level: str | None = None
    origins: tuple[Origin, ...] = ()


class Variant(NamedTuple):
    """Records that one statement is taken to have written."""

    template: str
    records: int
    log_file: str | None
    log_line: int
    message: Message
    key: int | None = None
    """Set if the records' messages differ in their numbers."""
    last_line: int = 0


def message_of(text: str, line: str = "", level: str | None = None, origin: str = "") -> Message:
    text, line = " ".join(text[:LINE_CHARS].split()), " ".join(line.split())
    start = line.rfind(text) if text else -1
    if start < 0 or line.startswith("{") or line.endswith('="', 0, start):
        start, line = 0, text
    return Message(line, range(start, start + len(text)), level, tuple(_origins(origin)))


def _origins(text: str) -> Iterator[Origin]:
    field = re.search(r"""\bline\w{0,7}"?[:=] ?"?(\d{1,9})""", text)
    for name, line in _NAME.findall(text[:LINE_CHARS]):
        parts = re.split(r"[./]", name.partition("$")[0])
        folder, stem = ["", "", *(parts[:-1] if grammar_of(name) and parts[1:] else parts)][-2:]
        yield Origin(folder, stem, int(line or (field[1] if field else 0)) or None)


def in_text(number: int, line: str) -> Variant:
    """A line of a pasted text, whose header cannot be told from its message."""
    line = line.strip().removeprefix("| ")[:LINE_CHARS]
    dotted = " ".join(word for word in line.split()[:8] if "." in word or "@" in word)
    text = pl.Series([line]).str.replace(_EXCEPTION, "").item()
    return Variant(line, 1, None, number, message_of(text, origin=dotted))


def later_lines(log: "Log") -> Iterator[Variant]:
    """What records hold besides their messages: lines that are not indented, and error fields."""
    with log._records(("text",)) as database:
        found = database.fetch(
            rf"""WITH lines AS (
                    SELECT _place, _last, regexp_replace(left(unnest(
                    string_split(text, chr(10))[2:] ||
                    string_split(regexp_extract(text, '{_ERROR_FIELD}', 1), '\n')), {LINE_CHARS}),
                    '{_GROUP_MARGIN}', '')
                    AS words FROM _records WHERE contains(text, chr(10)) OR contains(text, '"')),
                counted AS (
                    SELECT arg_min(words, _place) AS example, count(*) AS n, min(_place) AS _place,
                    arg_min(_last, _place) AS last
                    FROM lines WHERE regexp_matches(words, '^[^\s\\]')
                    GROUP BY regexp_replace(words, '\w*\d\w*', '0', 'g'))
                SELECT replace(regexp_replace(example, '{_EXCEPTION}', ''), '\"', '"'), n, _place,
                last FROM counted ORDER BY n DESC, _place, example LIMIT {MAX_VARIANTS + 1}"""
        )
    if len(found) > MAX_VARIANTS:
        gaps.note(f"Of the records' later lines, the {MAX_VARIANTS:,} commonest were looked for.")
    for text, count, file, first, last in located(found[:MAX_VARIANTS], log._files()).iter_rows():
        yield Variant(text, count, file, first, message_of(text), last_line=last)


def at_own_line(log: "Log", later: Variant) -> Variant:
    """A later line under its own number, and not its record's. `text` omits blank lines."""
    record = log._within({later.log_file or "": [(later.log_line, later.last_line)]}).frame()[1:]
    found = record.filter(pl.col("text").str.contains(later.template, literal=True))
    return later._replace(log_line=found["line"][0]) if len(found) else later


def variants(log: "Log", by_number: Collection[int] = ()) -> Iterator[Variant]:
    """The messages with the keys `by_number` are also told apart by their numbers."""
    exact = f"hash({KEY}) IN ({', '.join(map(str, by_number))})" if by_number else "false"
    with log._records(("template", KEY, "level", "component", "message", "text")) as database:
        database.define(
            "_lines",
            f"""SELECT _place, template, level, component, {KEY},
                left(split_part(coalesce(message, text), chr(10), 1), {LINE_CHARS}) AS words,
                left(split_part(text, chr(10), 1), {2 * LINE_CHARS}) AS line,
                if({exact}, hash(words), hash({KEY})) AS variant,
                replace(line, words, '') || ' ' || split_part(words, ' ', 1) AS header,
                array_to_string(regexp_extract_all(header, '{_CALLER}'), ' ') AS caller
                FROM _records""",
        )
        # Only numbers are held for each variant, since there may be millions.
        database.keep(
            "_variants",
            f"""WITH counted AS (
                    SELECT hash(template) AS family, count(*) AS records, min(_place) AS _place,
                    min(hash(words)) < max(hash(words)) AS varies
                    FROM _lines GROUP BY family, variant, hash(level, component, caller)),
                ranked AS (
                    SELECT *, row_number() OVER (PARTITION BY family ORDER BY records DESC, _place)
                    AS rank FROM counted),
                chosen AS (
                    SELECT *, row_number() OVER (ORDER BY rank, _place) <= {MAX_VARIANTS}
                    OR rank = 1 AS is_read FROM ranked)
                SELECT min(_place) AS _place, sum(records) AS records, bool_or(varies) AS varies,
                is_read FROM chosen GROUP BY family, is_read, if(is_read, _place, 0)""",
        )
        found = database.fetch(
            f"""SELECT template, records, _place, if(is_read, words, template),
                if(is_read, line, ''), if(is_read, level, NULL),
                if(is_read, concat_ws(' ', component, caller), ''),
                if(is_read AND varies, hash({KEY}), NULL)
                FROM _lines JOIN _variants USING (_place) ORDER BY _place"""
        )
    found.columns = ["template", "records", "_place", "words", "text", "level", "origin", "key"]
    for template, records, file, line, *example, key in located(found, log._files()).iter_rows():
        yield Variant(template, records, file, line, message_of(*example), key)
