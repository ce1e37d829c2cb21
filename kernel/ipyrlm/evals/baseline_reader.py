"""How a baseline prompts its model: numbered lines go in, and JSON that cites them comes out."""

import json
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

from msgspec.structs import replace

from ipyrlm.agent.caveats import with_caveats
from ipyrlm.agent.evidence.checker import Checker
from ipyrlm.agent.schemas import read_json
from ipyrlm.agent.task import Task
from ipyrlm.core.cells import Final
from ipyrlm.core.chat import Message
from ipyrlm.core.errors import Blocked, LimitReached, ModelError, SourceError
from ipyrlm.core.evidence import (
    MAX_CITATIONS,
    MAX_CITED_LINES,
    Citation,
    Claim,
    Evidence,
    content_hash,
)
from ipyrlm.core.text import inert
from ipyrlm.evals.pace import Pace
from ipyrlm.evals.passages import PassageIndex
from ipyrlm.evals.prepared_task import PreparedTask
from ipyrlm.evals.room import MOST_BYTES_OF_NAMES, likely_tokens
from ipyrlm.evals.tasks import read_place

Fields = dict[str, Any]
_MEANINGS = {
    "reasoning": "a few words on what the lines show",
    "notes": "what these lines add to the answer, with exact names, identifiers and counts",
    "search": "the identifier or words to look up next, or an empty string if the answer is proved",
    "answer": "the answer alone, as {form}",
    "lines": 'only the lines that show it, at most {most}, each as "{file}:LINE"',
    "against": "any places that contradict the answer, in the same form; usually []",
}
_FORMS = {"array": "a list of strings", "boolean": "true or false"}
_SMALL_MODELS_CITATIONS = 6
_OUTPUT_TOKENS_FOR_A_CITATION = 80
"""With one against it, and its share of the other fields, so that a reply is not cut off."""
_SHORT_TEXT = {"type": "string", "maxLength": 240}
"""For models that a grammar can constrain, since a small one would otherwise ramble."""
# Not `re.escape`: llama.cpp refuses a pattern with needless escapes, such as that of a hyphen.
_SPECIAL = re.compile(r"[$()*+.?\[\]^{|}]")
_ESCAPED_IN_JSON = re.compile(r'["\\\x00-\x1f]')


class Reader:
    """One conversation. As for the RLM, a reply that is malformed or cites badly goes back once."""

    def __init__(self, task: Task, prepared: PreparedTask) -> None:
        self._task = task
        self._prepared = prepared
        # Given room, a small model cites line after line until its output runs out.
        most = _SMALL_MODELS_CITATIONS if task.model.info.small else MAX_CITATIONS
        self._most = min(most, task.model.max_output_tokens // _OUTPUT_TOKENS_FOR_A_CITATION or 1)
        self._messages: tuple[Message, ...] = ()

    @property
    def tokens(self) -> int:
        """What the conversation has taken of the window, by the provider's count if it gave one."""
        counted = self._task.caller.counted(self._messages)
        rest = self._messages[counted.messages :]
        return counted.tokens + sum(likely_tokens(message.content) for message in rest)

    async def ask(self, data: str, direction: str, *names: str) -> Fields:
        """The wording that calls share goes first, where a prefix cache can serve it."""
        problem, files = self._prepared.problem, self._prepared.index.files
        form = _FORMS.get(problem.schema["type"], f"a {problem.schema['type']}")
        file = inert(files[0]) if len(files) == 1 else "FILE"
        meanings = (_MEANINGS[n].format(form=form, file=file, most=self._most) for n in names)
        fields = "\n".join(f'"{n}": {meaning}' for n, meaning in zip(names, meanings, strict=True))
        wording = "" if self._messages else f"Reply with only a JSON object that has:\n{fields}\n\n"
        prompt = f"{wording}{data}\n\n{direction}\n\nQuestion: {problem.question}"
        return await self._fields(prompt, names)

    async def conclude(self, reply: Fields) -> Final:
        claim = self._claim(reply)
        if claim.bad_references:
            listed = "\n".join(map(repr, claim.bad_references[:10]))
            with keeping_the_last_answer():
                again = f"These references are wrong:\n{listed}\nSend the JSON again, corrected."
                # A new pace, because a repair reads little and so is quicker than the call before.
                async with Pace(self._task.run.deadline).call():
                    reply = await self._fields(again, tuple(reply))
                claim = self._claim(reply)
        return with_caveats(
            Final(value=reply["answer"], text=claim.statement, claims=(claim,)),
            self._task.sub_calls,
        )

    def cited_text(self, reply: Fields) -> list[str]:
        valid = (found for found in self._checked(reply["lines"]) if found.reference_ok)
        return [f"{found!r}: {found.excerpt}" for found in valid]

    async def _fields(self, prompt: str, names: tuple[str, ...]) -> Fields:
        task, schema = self._task, self._schema(names)
        # As for the RLM: a small model decodes greedily, and any other at its provider's default.
        temperature = 0.0 if task.model.info.small else None
        for _ in range(2):
            asked = (*self._messages, Message("user", prompt))
            request = replace(task.caller.request(asked), schema=schema, temperature=temperature)
            reply = await task.caller.complete(request)
            self._messages = (*asked, Message("assistant", reply.text or "(nothing)"))
            fields, problem = read_json(reply.text, schema)
            if problem is None:
                return dict(fields)
            problem = "it was cut off, so say less" if reply.finish == "length" else problem
            prompt = f"That reply cannot be used: {problem}. Send only the corrected JSON."
        raise Blocked(f"The reply did not fit: {problem}.", "schema")

    def _schema(self, names: tuple[str, ...]) -> dict[str, Any]:
        constrained, text = self._task.model.info.grammars, {"type": "string"}
        words = _SHORT_TEXT if constrained else text
        most = {"maxItems": self._most} if constrained else {}
        place = text | {"pattern": place_pattern(self._prepared.index)} if constrained else text
        places = {"type": "array", "items": place, **most}
        special = {"answer": self._prepared.problem.schema, "lines": places, "against": places}
        return {
            "type": "object",
            "properties": {name: special.get(name, words) for name in names},
            "required": list(names),
            "additionalProperties": False,
        }

    def _claim(self, reply: Fields) -> Claim:
        answer = reply["answer"]
        return Claim(
            statement=answer if isinstance(answer, str) else json.dumps(answer, ensure_ascii=False),
            made_by=self._task.id,
            cell="",
            evidence=self._checked(reply["lines"]),
            counterevidence=self._checked(reply["against"]),
        )

    def _checked(self, places: list[str]) -> list[Evidence]:
        checker = Checker(self._task.corpus)
        return [checker.check(self._cite(p)) for p in list(dict.fromkeys(places))[:MAX_CITATIONS]]

    def _cite(self, place: str) -> Citation:
        """As `cite` does in a REPL: what cannot be read gets no hash, and the checker says why."""
        try:
            file, first, last = read_place(place)
        except ValueError:
            return Citation(place, 1, 1)
        with suppress(SourceError):
            if 0 <= last - first < MAX_CITED_LINES:
                lines = self._prepared.source._read_(file, first, last)
                return Citation(file, first, last, content_hash(lines))
        return Citation(file, first, last)


def place_pattern(index: PassageIndex) -> str:
    """FILE:LINE. Left free, a small model makes up the file, and takes a date for the line."""
    names = "|".join(_SPECIAL.sub(r"\\\g<0>", file) for file in index.files)
    if len(repr(names)) > MOST_BYTES_OF_NAMES or any(map(_ESCAPED_IN_JSON.search, index.files)):
        names = r'[^"\\]{1,200}'
    return f"^({names}):[0-9]{{1,{len(str(index.highest_line))}}}$"


@contextmanager
def keeping_the_last_answer() -> Iterator[None]:
    """Ignore the failure of a call that could only have improved an answer already in hand."""
    try:
        with suppress(Blocked, LimitReached):
            yield
    except ModelError as error:
        if not error.is_about_content:
            raise
