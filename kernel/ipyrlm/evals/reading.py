"""How a baseline speaks to its model: numbered lines go in, and JSON that cites them comes out."""

import json
from bisect import bisect_left
from contextlib import suppress
from typing import Any

from msgspec.structs import replace

from ipyrlm.agent.corpus import Checker
from ipyrlm.agent.delegation import with_caveats
from ipyrlm.agent.run import Task
from ipyrlm.agent.schemas import read_json
from ipyrlm.budget.ledger import Amount
from ipyrlm.budget.meter import Counted, most_input_tokens
from ipyrlm.core.cells import Final
from ipyrlm.core.chat import Message
from ipyrlm.core.errors import Blocked, LimitReached, SourceError
from ipyrlm.core.evidence import MAX_CITATIONS, Citation, Claim, Evidence, content_hash
from ipyrlm.core.source import Source
from ipyrlm.core.text import one_line
from ipyrlm.evals.tasks import Problem

Fields = dict[str, Any]
_PLACE = {
    "type": "object",
    "properties": {"file": {"type": "string"}, "line": {"type": "integer"}},
    "required": ["file", "line"],
    "additionalProperties": False,
}
_MEANINGS = {
    "reasoning": "a few words on what the lines show",
    "notes": "what these lines add to the answer, with exact names, identifiers and counts",
    "search": "keywords for another search if the lines are not enough, or else an empty string",
    "answer": "the answer alone, as {form}",
    "lines": f'up to {MAX_CITATIONS} lines that it rests on, each as {{{{"file": …, "line": …}}}}',
    "against": "any lines that contradict the answer, in the same form; usually none",
}
_FORMS = {"array": "a list of strings", "boolean": "true or false"}
_WORDING_BYTES = 1_400
"""What the directions and the schema add to a request, at most."""
_SMALL_MODELS_CHARS = 240


class Reader:
    """One conversation. A reply that is malformed, or cites badly, goes back once, as an RLM's."""

    def __init__(self, task: Task, problem: Problem, source: Source) -> None:
        self._task = task
        self._problem = problem
        self._source = source
        self._messages: tuple[Message, ...] = ()

    async def ask(self, data: str, direction: str, *names: str) -> Fields:
        kind = self._problem.schema["type"]
        meanings = (_MEANINGS[name].format(form=_FORMS.get(kind, f"a {kind}")) for name in names)
        fields = "\n".join(f'"{n}": {meaning}' for n, meaning in zip(names, meanings, strict=True))
        prompt = f"{data}\n\n{direction}\nReply with only a JSON object that has:\n{fields}"
        return await self._fields(f"{prompt}\n\nQuestion: {self._problem.question}", names)

    async def conclude(self, reply: Fields) -> Final:
        claim = self._claim(reply)
        if claim.bad_references:
            listed = "\n".join(map(repr, claim.bad_references[:10]))
            with suppress(Blocked, LimitReached):
                again = f"These references are wrong:\n{listed}\nSend the JSON again, corrected."
                reply = await self._fields(again, tuple(reply))
                claim = self._claim(reply)
        return with_caveats(Final(value=reply["answer"], text=claim.statement, claims=(claim,)), ())

    def cited_text(self, reply: Fields) -> list[str]:
        places = ((place["file"], place["line"]) for place in reply["lines"][:MAX_CITATIONS])
        return [
            f"File {file}, line {line}: {one_line(text, 300)}"
            for file, line in dict.fromkeys(places)
            for text in self._read(file, line)
        ]

    async def _fields(self, prompt: str, names: tuple[str, ...]) -> Fields:
        task, schema = self._task, self._schema(names)
        # As for the RLM: a small model decodes greedily, and any other at its provider's default.
        temperature = 0.0 if task.voice.info.small else None
        for _ in range(2):
            asked = (*self._messages, Message("user", prompt))
            request = replace(task.request(asked), schema=schema, temperature=temperature)
            reply = await task.complete(request)
            self._messages = (*asked, Message("assistant", reply.text or "(nothing)"))
            fields, problem = read_json(reply.text, schema)
            if problem is None:
                return dict(fields)
            problem = "it was cut off, so say less" if reply.finish == "length" else problem
            prompt = f"That reply cannot be used: {problem}. Send only the corrected JSON."
        raise Blocked(f"The reply did not fit: {problem}.", "schema")

    def _schema(self, names: tuple[str, ...]) -> dict[str, Any]:
        words: dict[str, Any] = {"type": "string"}
        places: dict[str, Any] = {"type": "array", "items": _PLACE}
        if self._task.voice.info.grammars:  # Unless the decoder stops it, a small model rambles.
            words["maxLength"], places["maxItems"] = _SMALL_MODELS_CHARS, MAX_CITATIONS
        special = {"answer": self._problem.schema, "lines": places, "against": places}
        return {
            "type": "object",
            "properties": {name: special.get(name, words) for name in names},
            "required": list(names),
            "additionalProperties": False,
        }

    def _claim(self, reply: Fields) -> Claim:
        checker, answer = Checker(self._task.corpus), reply["answer"]

        def checked(name: str) -> list[Evidence]:
            places = dict.fromkeys((place["file"], int(place["line"])) for place in reply[name])
            return [
                checker.check(Citation(file, line, line, content_hash(self._read(file, line))))
                for file, line in list(places)[:MAX_CITATIONS]
            ]

        return Claim(
            statement=answer if isinstance(answer, str) else json.dumps(answer, ensure_ascii=False),
            made_by=self._task.id,
            cell="",
            evidence=checked("lines"),
            counterevidence=checked("against"),
        )

    def _read(self, file: str, line: int) -> list[str]:
        try:
            return self._source._read_(file, int(line), int(line))
        except SourceError:
            return []


def worst_call(task: Task, problem: Problem, data_bytes: int) -> Amount:
    """What the ledger will reserve for a call that shows this much data."""
    around = most_input_tokens((Message("user", problem.question),), Counted()) + _WORDING_BYTES
    return Amount.of(task.voice.meter.at_worst(data_bytes + around, task.voice.max_output_tokens))


def affordable_bytes(task: Task, problem: Problem) -> int:
    """The most data that one call can show for what is left of the budget."""
    left = task.account.ceiling - task.account.spent

    def is_too_much(size: int) -> bool:
        return worst_call(task, problem, size).first_over(left) is not None

    return max(bisect_left(range(left.parts[0]), True, key=is_too_much) - 1, 0)


def window_bytes(task: Task, bytes_per_token: float) -> int:
    """The data that fits the window, with room for a reply and for its repair."""
    voice = task.voice
    room = (voice.info.window - 2 * voice.max_output_tokens) * bytes_per_token
    return max(int(room) - _WORDING_BYTES, 0)
