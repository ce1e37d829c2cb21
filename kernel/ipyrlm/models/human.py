"""A person in the place of the model, who is shown each request and types the reply."""

import asyncio
from collections.abc import Callable

from ipyrlm.core.chat import Message, ModelInfo, Reply, Request, Tokens
from ipyrlm.core.errors import ModelError
from ipyrlm.core.progress import Reporter
from ipyrlm.models.scripted import estimate_tokens
from ipyrlm.rpc.protocol import Person, PlayModel


class HumanModel:
    def __init__(self, person: Person | None, window: int | None) -> None:
        self._person = person
        self._window = window or 128_000
        self._shown: set[tuple[Message, ...]] = set()
        """Every prefix of every conversation so far, to tell which messages are new."""
        self._one_at_a_time = asyncio.Lock()

    async def prepare(self, reporter: Reporter) -> ModelInfo:
        return ModelInfo(name="human", window=self._window, human=True, parallel=1)

    async def complete(self, request: Request, on_text: Callable[[str], None]) -> Reply:
        async with self._one_at_a_time:
            messages = request.messages
            seen = max(n for n in range(len(messages)) if not n or messages[:n] in self._shown)
            turn = PlayModel(messages=messages, seen=seen)
            text = await self._person(turn) if self._person else None
            if text is None:
                raise ModelError(
                    "The model is `human`, and there is no one to ask here. Run this in a "
                    "notebook or a terminal, or name another model.",
                    tokens=Tokens(),
                )
            whole = (*messages, Message("assistant", text))
            self._shown.update(whole[: n + 1] for n in range(len(whole)))
        on_text(text)
        read = estimate_tokens(sum(len(message.content) for message in messages))
        return Reply(text=text, tokens=Tokens(input=read, output=estimate_tokens(len(text))))

    async def close(self) -> None:
        self._shown.clear()
