"""Labelling with a small model: one text in a call, after examples as turns of a chat.

Examples matter more to a small model than any instruction. A label that has few also gets the
texts that lie plainly nearest to its name. Every call has the same ones, so they are read once.
"""

import json
from collections import Counter
from collections.abc import Mapping, Sequence
from itertools import zip_longest

import numpy as np

from ipyrlm.agent.meaning.classifier import Vectors
from ipyrlm.agent.meaning.labeller import Labeller
from ipyrlm.core.answer import Failure, Usage
from ipyrlm.core.chat import Message, Request
from ipyrlm.core.errors import ModelError, UsageError
from ipyrlm.core.text import clip, inert

_ENOUGH_EXAMPLES = 5
_FOUND_FOR_A_LABEL = 3
_MOST_FOUND = 48
_MOST_CANDIDATES = 1_000
_EXAMPLE_CHARS = 300
_NEAR = 0.3
"""A cosine. Names such as "yes" or "negative" say little to an embedding, and stay below it."""
_CLEAR_LEAD = 0.05
_REPEAT = 0.75


class SmallLabeller(Labeller):
    def expected_usage(self, texts: Sequence[str]) -> Usage:
        # The examples are not found yet, so texts stand in for them, to give about the right size.
        stand_ins = dict(zip(texts, self._lacking() * self._examples_each(), strict=False))
        return self.inquiry.expected_usage(self._requests(texts, stand_ins), reply_tokens=4)

    async def label(self, texts: Sequence[str]) -> dict[str, str]:
        requests = self._requests(texts, await self._find_examples(texts))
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

    async def _find_examples(self, texts: Sequence[str]) -> dict[str, str]:
        labels, lacking = self.request.labels, self._lacking()
        if not (lacking and self._examples_each()):
            return {}
        texts = texts[:: len(texts) // _MOST_CANDIDATES + 1]
        try:
            vectors = await self.inquiry.embed([*labels, *texts])
        except ModelError as error:
            self.inquiry.say(f"No examples can be found, so labels may be less accurate. {error}")
            return {}
        typical = _typical(vectors[len(labels) :], vectors[: len(labels)], self._examples_each())
        found = {texts[row]: labels[n] for row, n in typical.items() if labels[n] in lacking}
        # Examples of only a few labels would draw every text to those.
        without = set(lacking) - set(found.values())
        return found if 2 * len(without) < len(labels) else {}

    def _requests(self, texts: Sequence[str], found: Mapping[str, str]) -> list[Request]:
        request = self.request
        rule = f"{request.question} Reply with one of these labels: {', '.join(request.labels)}."
        shared = [Message("system", inert(rule))]
        for example, label in _in_turns({**found, **request.examples}):
            shown = inert(clip(example, _EXAMPLE_CHARS))
            shared += [Message("user", shown), Message("assistant", inert(label))]
        room = self.inquiry.longest_prompt - sum(len(message.content) for message in shared)
        if room < max(map(len, texts), default=0):
            raise UsageError(
                "The question, the labels and the examples leave no room for a text in this "
                "model's window. Give fewer examples, or shorter ones."
            )
        choices = " | ".join(json.dumps(label, ensure_ascii=False) for label in request.labels)
        form: dict[str, object] = {"grammar": f"root ::= {choices}"}
        if not self.inquiry.model.grammars:
            form = {"schema": {"type": "string", "enum": request.labels}}
        return [self.inquiry.request([*shared, Message("user", inert(t))], **form) for t in texts]


def _typical(texts: Vectors, names: Vectors, each: int) -> dict[int, int]:
    """The rows that are near one name and clearly less near any other, with that name's number."""
    cosines = texts @ names.T
    ranked = np.sort(cosines, axis=1)
    leads = ranked[:, -1] - ranked[:, :-1].max(axis=1, initial=0)
    chosen: dict[int, int] = {}
    for row in np.argsort(-leads, kind="stable").tolist():
        name = int(cosines[row].argmax())
        clear = cosines[row, name] >= _NEAR and leads[row] >= _CLEAR_LEAD
        others = [other for other, its_name in chosen.items() if its_name == name]
        if clear and len(others) < each and (texts[others] @ texts[row] < _REPEAT).all():
            chosen[row] = name
    return chosen


def _in_turns(examples: Mapping[str, str]) -> list[tuple[str, str]]:
    """One of each label, then another of each. A small model would carry on a run of one label."""
    groups: dict[str, list[tuple[str, str]]] = {}
    for text, label in examples.items():
        groups.setdefault(label, []).append((text, label))
    return [pair for turn in zip_longest(*groups.values()) for pair in turn if pair]


def _label_in(reply: str, labels: Sequence[str]) -> str | None:
    """A model with no grammar may add quotes, a capital or a full stop."""

    def bare(text: str) -> str:
        return text.strip(" \r\n\"'`*.").casefold()

    if reply.strip() in labels:
        return reply.strip()
    return next((label for label in labels if bare(label) == bare(reply)), None)
