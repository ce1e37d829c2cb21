"""Labelling with a small model: one text in a call, after examples as turns of a chat."""

import json
from collections.abc import Sequence

from ipyrlm.agent.meaning.labeller import Labeller
from ipyrlm.core.answer import Failure, Usage
from ipyrlm.core.chat import Message, Request
from ipyrlm.core.text import inert


class SmallLabeller(Labeller):
    def expected_usage(self, texts: Sequence[str]) -> Usage:
        return self.inquiry.expected_usage(list(map(self._request, texts)), reply_tokens=4)

    async def label(self, texts: Sequence[str]) -> dict[str, str]:
        found = {}
        replies = await self.inquiry.ask("Labelling", list(map(self._request, texts)))
        for text, reply in zip(texts, replies, strict=True):
            if isinstance(reply, Failure):
                self.failure = reply
            elif reply.text.strip() in self.request.labels:
                found[text] = reply.text.strip()
        return found

    def _request(self, text: str) -> Request:
        request = self.request
        rule = f"{request.question} Reply with one of these labels: {', '.join(request.labels)}."
        messages = [Message("system", rule)]
        for example, label in request.examples.items():
            messages += [Message("user", inert(example)), Message("assistant", label)]
        choices = " | ".join(json.dumps(label, ensure_ascii=False) for label in request.labels)
        messages.append(Message("user", inert(text)))
        return self.inquiry.request(messages, grammar=f"root ::= {choices}")
