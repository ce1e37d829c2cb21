"""The styles for a small model. It is shown a table and a question, and replies with one SELECT."""

import json
import re
from collections.abc import Mapping
from functools import cache

from msgspec.structs import replace

from ipyrlm.agent.interfaces import Aid, Move, StepResult
from ipyrlm.agent.styles.small import english, grammar, mismatches, query_cell
from ipyrlm.agent.styles.small.flat_table import FlatTable, table_of
from ipyrlm.agent.styles.small.mentions import Mentions, find_mentions
from ipyrlm.agent.styles.small.review import QueryAttempt, Review, SoFar, Uses
from ipyrlm.agent.styles.small.rewriting import RepositoryRewriter, Rewriter
from ipyrlm.agent.styles.small.select_parser import Select, parse
from ipyrlm.core.cells import Question, Variable
from ipyrlm.core.chat import Message, Reply, Request
from ipyrlm.core.errors import Blocked
from ipyrlm.core.text import inert, one_line
from ipyrlm.prompt.section_files import section
from ipyrlm.prompt.transcript import Transcript

_ASKED = "Question: "
_QUERY_TOKENS = 120
_TABLES_SHOWN = 6
_READABLE_BYTES = 4_000
_UNCHECKED = "These are a small model's own words. Nothing has checked them."


@cache
def head(examples: bool) -> tuple[Message, ...]:
    """The rules, then worked examples as turns. Each example's last line is its reply."""
    rules, *paragraphs = section("small").split("\n\n")
    messages = [Message("system", rules)]
    for paragraph in paragraphs if examples else ():
        asked, _, reply = paragraph.rpartition("\n")
        messages += [Message("user", asked), Message("assistant", reply)]
    return tuple(messages)


class QueryStyle:
    """The harness turns each SELECT into a cell, and `Review` judges what that cell finds."""

    def __init__(self, question: Question, variables: Mapping[str, Variable], uses: Uses) -> None:
        self._question = question
        self._uses = uses
        self._so_far = SoFar()
        self._tables = [
            table
            for name, card in question.cards.items()
            if (table := table_of(name, card, variables.get(name), self._uses("columns")))
        ]
        self._mentions: list[Mentions] = []
        self._with_earlier: list[Mentions] = []
        """The same, but with the previous question's mentions too if this one refers back to it."""

    def introduce(self, question: Question, history: Transcript) -> tuple[Message, ...]:
        if not self._tables:
            raise Blocked(
                "A small model can query logs, repositories, DataFrames and strings, and "
                f"{', '.join(f'`{name}`' for name in question.cards)} is none of those. "
                "Name a stronger model with `%rlm model` or --model.",
                "small_model",
            )
        opening = head(self._uses("examples"))
        said = [m.content for m in history.messages[len(opening) :] if m.role == "user"]
        text = one_line(_without_at_signs(question), 2_000)
        mentions = [self._find(text, table) for table in self._tables]
        named = [found for found in mentions if found.names_the_table]
        self._mentions = (named or mentions)[:_TABLES_SHOWN]
        self._with_earlier = self._mentions
        earlier = [message.rpartition(_ASKED)[2] for message in said if _ASKED in message]
        if earlier and {word.lower() for word in mentions[0].words} & {*english.listed("pointers")}:
            both = f"{earlier[-1]} {text}"
            self._with_earlier = [self._find(both, found.table) for found in self._mentions]
        tables = "".join(f"{found.describe()}\n" for found in self._mentions)
        described = [
            message.partition(_ASKED)[0] for message in said if message.startswith("FlatTable")
        ]
        tables = "" if described[-1:] == [tables] else tables
        return (
            *(() if history.messages else opening),
            Message("user", tables + _ASKED + inert(text)),
        )

    def adapt(self, request: Request) -> Request:
        rules = None
        if self._uses("grammar") and self._so_far.repair:
            rules = self._so_far.repair
        elif self._uses("grammar"):
            rules = grammar.for_question(self._with_earlier)
        most = min(request.max_output_tokens, _QUERY_TOKENS)
        return replace(request, grammar=rules, temperature=0.0, max_output_tokens=most)

    def read(self, reply: Reply) -> Move:
        query = None if reply.finish == "length" else parse(reply.text)
        if query is None:
            said = one_line(reply.text, 300) or "(nothing)"
            return Move(said, note="Reply with one short SELECT on one table, and nothing else.")
        place = next((n for n, m in enumerate(self._mentions) if m.table.name == query.table), 0)
        mentions, loose = self._mentions[place], self._so_far.loose
        table = mentions.table
        if self._is_for_reading(table, query):
            return Move(str(query), "The text is short enough to read.", self._reading(table))
        kind = RepositoryRewriter if table.is_code else Rewriter
        rewriter = kind(self._with_earlier[place], forgiving=self._uses("phrases"), loose=loose)
        rewritten = rewriter.rewrite(query)
        unsure = not table.is_code and (loose or mismatches.unsearched(query, mentions))
        look_up = mentions.content if self._uses("lookup") and table.has_lines and unsure else ()
        code = query_cell.answering(table, rewritten, look_up)
        self._so_far.attempts[code] = QueryAttempt(
            query, mentions, look_up, rewritten.most_rows, self._left_out(mentions)
        )
        return Move(str(query), f"The model wrote: {query}", code, " ".join(rewritten.notes))

    def describe(self, result: StepResult) -> str:
        if result.cell.error:
            return inert(one_line(result.cell.error.partition("\n")[0], 200))
        return result.notes[-1] if result.notes else "Try again."

    def aids(self) -> list[Aid]:
        return [Review(self._so_far, self._uses, self._question.schema)]

    def _find(self, text: str, table: FlatTable) -> Mentions:
        return find_mentions(text, table, self._uses("columns"))

    def _left_out(self, mentions: Mentions) -> tuple[str, ...]:
        table = mentions.table
        named = [found.table.variable for found in self._mentions if found.names_the_table]
        alike = [
            name for name, card in self._question.cards.items() if card.kind == table.card.kind
        ]
        others = [f"`{name}`" for name in named or alike if name != table.variable]
        return (f"Only `{table.variable}` was queried, not {', '.join(others)}.",) if others else ()

    def _is_for_reading(self, table: FlatTable, query: Select) -> bool:
        short_text = table.card.kind == "text" and table.card.size_bytes <= _READABLE_BYTES
        return short_text and query.select.lower() != "count(*)"

    def _reading(self, table: FlatTable) -> str:
        schema = "" if self._question.schema is None else f", schema={self._question.schema!r}"
        return _unchecked(f"llm_query({self._question.text!r}, {table.variable}{schema})")


class PlainStyle:
    """For a question with no data. Nothing can check the reply, so the answer is always partial."""

    def __init__(self, question: Question, uses: Uses) -> None:
        self._schema = question.schema
        self._uses = uses

    def introduce(self, question: Question, history: Transcript) -> tuple[Message, ...]:
        form = (
            "in words" if self._schema is None else f"in JSON that fits {json.dumps(self._schema)}"
        )
        asked = Message("user", f"Table: none. Answer {form}.\n{_ASKED}{inert(question.text)}")
        return (*(() if history.messages else head(self._uses("examples"))), asked)

    def adapt(self, request: Request) -> Request:
        most = min(request.max_output_tokens, 300)
        return replace(request, schema=self._schema, temperature=0.0, max_output_tokens=most)

    def read(self, reply: Reply) -> Move:
        value = said = reply.text.strip()
        if not said or said.startswith("SELECT "):
            return Move(said or "(nothing)", note="There is no table. Answer in words.")
        if self._schema is not None:
            try:
                value = json.loads(said)
            except ValueError:
                return Move(said, note="Reply with JSON only.")
        return Move(
            said, "No data is open, so the model answers from memory.", _unchecked(repr(value))
        )

    def describe(self, result: StepResult) -> str:
        return result.cell.error or " ".join(result.notes)

    def aids(self) -> list[Aid]:
        return []


def _without_at_signs(question: Question) -> str:
    """`@log` before a question only chooses the source; within one, it is the table's name."""
    mention = rf"@({'|'.join(map(re.escape, question.cards))})\b"
    return re.sub(mention, r"\1", re.sub(rf"^(\s*{mention})+(?=\s)", "", question.text))


def _unchecked(value: str) -> str:
    return f'FINAL(\n    {value},\n    status="partial",\n    unresolved=[{_UNCHECKED!r}],\n)'
