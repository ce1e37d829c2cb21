"""`values` with a small model. Code takes a value that its line names, and asks about the rest."""

import re
from collections.abc import Sequence
from contextlib import suppress

from ipyrlm.agent.meaning.inquiry import Inquiry
from ipyrlm.agent.meaning.readings import Description
from ipyrlm.agent.meaning.rewording import synonyms
from ipyrlm.agent.schemas import grammar_of
from ipyrlm.core.answer import Failure
from ipyrlm.core.chat import Message, Request
from ipyrlm.core.errors import ModelError
from ipyrlm.core.matching import PointAtValue
from ipyrlm.core.text import counted, inert, one_line
from ipyrlm.sources.own_words import Wording

FEW_TEMPLATES = 6
"""So many are each asked about. Among more, a value is sought only where its words are."""

Choices = dict[int, str | None]

_TEXT_CHARS = 300
_NUMBER = re.compile(r"-?[\d.,]+(?: \(.*)?")
_SHAPES = {
    r"\b(?:port|size|count)s?$": r"-?[\d.,]+(?: |$)",
    r"\b(?:address(?:es)?|ips?)$": r"\S*[.:@]|0x|[0-9a-f]{8}",
}
"""How a value of some kinds must start. Offered any other, the model would take it."""
_NONE = "(none)"
_RULE = f"Copy the wanted value from the text. If the text does not have it, reply {_NONE}."
_LESSONS = (
    ("duration", "Snapshot 41 of 7 tables written in 12 s", ["41", "7", "12"], "12"),
    ("duration", "Snapshot 42 started with 3 workers", ["42", "3"], _NONE),
    ("recipient", "Mail 9f2 from carol delivered to dave", ["9f2", "carol", "dave"], "dave"),
    ("pages printed", "Job 88 done: 14 pages, 2 copies", ["88", "14", "2"], "14"),
    ("temperature", "Fan 2 runs at 900 rpm", ["2", "900"], _NONE),
    ("who", "Door 7 unlocked for amy at gate-2", ["7", "amy", "gate-2"], "amy"),
    ("machine", "Waiting 5 s for db-3.local:81", ["5", "db-3.local", "81"], "db-3.local"),
)


class SmallPointer:
    """Examples are known by their positions in the request."""

    def __init__(self, inquiry: Inquiry, request: PointAtValue) -> None:
        self._inquiry, self._request = inquiry, request
        self._wanted = (
            Description(request.question).wanted if inquiry.task.run.uses("phrases") else []
        )
        self._names = [
            dict(zip(example.choices, names, strict=True))
            for example, names in zip(request.examples, request.names, strict=True)
        ]
        for wanted, shape in _SHAPES.items():
            if re.search(wanted, request.question, re.IGNORECASE):
                self._names = [
                    {choice: name for choice, name in own.items() if re.match(shape, choice)}
                    for own in self._names
                ]
        self._choices: Choices = {}

    async def point(self) -> tuple[Choices, Failure | None]:
        fits = [{c: self._named(name) for c, name in names.items()} for names in self._names]
        best = max(max(own.values(), default=0) for own in fits)
        named = {
            position: choices
            for position, own in enumerate(fits)
            if best and (choices := [choice for choice in own if own[choice] == best])
        }
        unnamed = [position for position in range(len(fits)) if position not in named]
        # Many lines give a time, but "the time of slow responses" is in those that say so.
        said = {p: self._fit(f"{self._text(p)} {self._names[p][named[p][0]]}") for p in named}
        most = max(said.values(), default=0)
        self._choices |= {position: None for position in named if said[position] < most}
        named = {position: named[position] for position in named if said[position] == most}
        # A value that is named in full, by several words, is not also where nothing names it.
        if len(fits) > FEW_TEMPLATES or best > len(self._wanted) > 1:
            self._choices |= dict.fromkeys(unnamed)
            unnamed = [] if named else await self._likeliest(unnamed)
        open_to = named | {position: [*self._names[position], _NONE] for position in unnamed}
        failure = await self._settle(open_to)
        if doubt := await self._doubt(named):
            self._inquiry.doubt(doubt)
        return self._choices, failure

    async def _settle(self, open_to: dict[int, list[str]]) -> Failure | None:
        announced = False
        for position, choices in open_to.items():
            if len(choices := self._like_those_chosen(position, choices)) > 1:
                request = self._request_for(position, choices)
                if not announced:
                    announced = True
                    self._announce(request, len(open_to))
                [reply] = await self._inquiry.ask("Finding the value", [request])
                if isinstance(reply, Failure):
                    return reply
                if reply.text.strip() not in choices:
                    self._inquiry.reject(reply)
                    return Failure("schema", "The model's reply was not one of the choices.")
                choices = [reply.text.strip()]
            self._choices[position] = None if choices == [_NONE] else choices[0]
        return None

    def _like_those_chosen(self, position: int, choices: list[str]) -> list[str]:
        """A value has one type in every template, and most often the same words beside it."""
        chosen = {choice: self._names[p][choice] for p, choice in self._choices.items() if choice}
        if chosen and all(map(_NUMBER.fullmatch, chosen)):
            choices = [c for c in choices if c == _NONE or _NUMBER.fullmatch(c)] or [_NONE]
        names = set(filter(None, chosen.values()))
        alike = [choice for choice in choices if self._names[position].get(choice) in names]
        return alike if len(alike) == 1 else choices

    def _text(self, position: int) -> str:
        return self._request.examples[position].text

    def _named(self, name: str) -> float:
        """The last word counts for more: a "block size" is a size."""
        return self._fit(name) + 0.5 * self._fit(name, self._wanted[-1:])

    def _fit(self, name: str, words: Sequence[str] = ()) -> int:
        """How many of the description's words it has. A key may join two, as `rhost` does."""
        wording = Wording(name)
        return sum(
            bool(wording.word_for(word))
            or (len(word) > 3 and any(own.endswith(word) for own in wording.words))
            for word in words or self._wanted
        )

    async def _likeliest(self, positions: Sequence[int]) -> list[int]:
        """Those that have the description's words or, if none has, words that mean the same."""
        texts = {p: " ".join([self._text(p), *self._names[p].values()]) for p in positions}
        if not any(map(self._fit, texts.values())):
            with suppress(ModelError):
                names = (
                    word for own in self._names for word in Wording(" ".join(own.values())).words
                )
                instead = await synonyms(self._inquiry, self._wanted, names)
                self._wanted = [instead.get(word, word) for word in self._wanted]
        fits = {position: self._fit(text) for position, text in texts.items()}
        likely = [position for position in positions if fits[position] or not self._wanted]
        return sorted(likely, key=lambda position: -fits[position])[:FEW_TEMPLATES]

    async def _doubt(self, named: dict[int, list[str]]) -> str:
        """Asked for a value that a line lacks, the model will often take another."""
        if not (chosen := [(position, c) for position, c in self._choices.items() if c]):
            return ""
        position, choice = min(chosen)
        text, wanted = self._text(position), one_line(self._request.question, 100)
        is_sure = len(self._wanted) - self._fit(f"{text} {self._names[position][choice]}") < 2
        if not named and len(self._names) > FEW_TEMPLATES:
            return f"No line names {wanted!r}, so it was sought only in the likeliest."
        if len([*filter(_NUMBER.fullmatch, named.get(position, ()))]) > 1:
            return (
                f"Several numbers in {one_line(text, 120)!r} may be {wanted!r}. {choice} was taken."
            )
        has_another_key = f"{self._names[position][choice]}={choice}" in text
        if not named and (has_another_key or _NUMBER.fullmatch(choice)):
            is_sure = False
            with suppress(ModelError):
                beside = Wording(self._names[position][choice]).words
                is_sure = bool(await synonyms(self._inquiry, self._wanted, beside))
        unsure = f"Nothing says that the {choice} in {one_line(text, 120)!r} is {wanted!r}."
        return "" if is_sure else unsure

    def _announce(self, request: Request, examples: int) -> None:
        usage = self._inquiry.expected_usage([request], reply_tokens=15)
        self._inquiry.admit(usage)
        more = f"It makes {examples} calls at most." if examples > 1 else ""
        self._inquiry.announce(f"Finding the value in {counted(examples, 'example')}", usage, more)

    def _request_for(self, position: int, choices: Sequence[str]) -> Request:
        def asking(wanted: str, text: str, choices: Sequence[str]) -> Message:
            listed = " | ".join(choices)
            return Message("user", inert(f"Text: {text}\nChoices: {listed}\nWanted: {wanted}"))

        messages = [Message("system", _RULE)]
        for wanted, text, listed, reply in _LESSONS:
            messages += [asking(wanted, text, [*listed, _NONE]), Message("assistant", reply)]
        text = one_line(self._text(position), _TEXT_CHARS)
        messages.append(asking(self._request.question, text, choices))
        return self._inquiry.request(messages, grammar=grammar_of(choices))
