"""Labelling with a small model: one text in a call, after examples as turns of a chat.

Examples matter more to a small model than any instruction. A label that has few also gets the
texts that lie plainly nearest to its name. Every call has the same ones, so they are read once.
"""

from collections import Counter
from collections.abc import Mapping, Sequence

from ipyrlm.agent.meaning.forms import in_turn
from ipyrlm.agent.meaning.label_names import LabelNames
from ipyrlm.agent.meaning.labeller import Labeller
from ipyrlm.agent.schemas import grammar_of
from ipyrlm.core.answer import Failure, Usage
from ipyrlm.core.chat import Message, Request
from ipyrlm.core.errors import ModelError
from ipyrlm.core.text import clip, inert

_ENOUGH_EXAMPLES = 5
_FOUND_FOR_A_LABEL = 3
_MOST_FOUND = 48
_EXAMPLE_CHARS = 300
_FEW_LABELS = 3
"""With no examples, a small model chooses well among this many. Among more, it has a favourite."""

Shortlists = Mapping[str, list[str]]


class SmallLabeller(Labeller):
    def expected_usage(self, texts: Sequence[str]) -> Usage:
        # The examples are not found yet, so texts stand in for them, to give about the right size.
        stand_ins = dict(zip(texts, self._lacking() * self._examples_each(), strict=False))
        return self.inquiry.expected_usage(self._requests(texts, stand_ins, {}), reply_tokens=4)

    async def label(self, texts: Sequence[str]) -> dict[str, str]:
        requests = self._requests(texts, *await self._help_from_names(texts))
        found = {}
        for text, reply in zip(texts, await self.inquiry.ask("Labelling", requests), strict=True):
            if isinstance(reply, Failure):
                self.failure = reply
            elif (label := _label_in(reply.text, self.request.labels)) is not None:
                found[text] = label
            else:
                self.inquiry.reject(reply)
        return found

    def _lacking(self) -> list[str]:
        given = Counter(self.request.examples.values())
        return [label for label in self.request.labels if given[label] < _ENOUGH_EXAMPLES]

    def _examples_each(self) -> int:
        """How many to find for a label that lacks them. They take at most half of the window."""
        most = min(_MOST_FOUND, self.inquiry.longest_prompt // 2 // _EXAMPLE_CHARS)
        return min(_FOUND_FOR_A_LABEL, most // len(self.request.labels))

    async def _help_from_names(self, texts: Sequence[str]) -> tuple[dict[str, str], Shortlists]:
        """More examples or, where there are none at all, fewer labels to choose from."""
        labels, lacking, each = self.request.labels, self._lacking(), self._examples_each()
        if not lacking:
            return {}, {}
        try:
            names = LabelNames(labels, texts, await self.inquiry.embed([*labels, *texts]))
        except ModelError as error:
            self.inquiry.say(f"No examples can be found, so labels may be less accurate. {error}")
            return {}, {}
        typical = names.typical(each)
        # Examples of only a few labels would draw every text to those.
        if 2 * len(set(lacking) - set(typical.values())) < len(labels):
            found = typical | names.strays(each)
            return {text: label for text, label in found.items() if label in lacking}, {}
        unaided = len(labels) > _FEW_LABELS and not self.request.examples
        return {}, names.shortlists() if unaided else {}

    def _requests(
        self, texts: Sequence[str], found: Mapping[str, str], shortlists: Shortlists
    ) -> list[Request]:
        request = self.request
        rule = f"{request.question} Reply with one of these labels: {', '.join(request.labels)}."
        shared = [Message("system", inert(rule))]
        for example, label in _in_turns({**found, **request.examples}):
            shown = inert(clip(example, _EXAMPLE_CHARS))
            shared += [Message("user", shown), Message("assistant", inert(label))]
        self.room_for(texts, beside=sum(len(message.content) for message in shared))
        return [self._request(shared, text, shortlists.get(text, request.labels)) for text in texts]

    def _request(self, shared: list[Message], text: str, labels: list[str]) -> Request:
        messages = [*shared, Message("user", inert(text))]
        if not self.inquiry.model.grammars:
            return self.inquiry.request(messages, schema={"type": "string", "enum": labels})
        return self.inquiry.request(messages, grammar=grammar_of(labels))


def _in_turns(examples: Mapping[str, str]) -> list[tuple[str, str]]:
    """One of each label, then another of each. A small model would carry on a run of one label."""
    groups: dict[str, list[tuple[str, str]]] = {}
    for text, label in examples.items():
        groups.setdefault(label, []).append((text, label))
    return in_turn(groups.values())


def _label_in(reply: str, labels: Sequence[str]) -> str | None:
    """A model with no grammar may add quotes, a capital or a full stop."""

    def bare(text: str) -> str:
        return text.strip(" \r\n\"'`*.").casefold()

    if reply.strip() in labels:
        return reply.strip()
    return next((label for label in labels if bare(label) == bare(reply)), None)
