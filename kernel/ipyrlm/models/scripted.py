"""A model that is a Python function of the messages, for tests and lessons."""

import importlib
import inspect
import math
import runpy
from bisect import bisect_left
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from ipyrlm.core.chat import Message, ModelInfo, Profile, Reply, Request, Tokens
from ipyrlm.core.errors import ModelError, UsageError
from ipyrlm.core.progress import Reporter
from ipyrlm.models.threads import in_thread

CHARS_PER_TOKEN = 4
Script = Callable[[tuple[Message, ...]], Any]


class ScriptedModel:
    def __init__(self, name: str, target: str, window: int | None) -> None:
        self._module, _, self._function = target.rpartition(":")
        if not self._module or not self._function.isidentifier():
            raise UsageError(
                f"{name!r} names no function. "
                "Write scripted/PATH.py:FUNCTION or scripted/package.module:FUNCTION."
            )
        self._name = name
        self._window = window or 128_000
        self._script: Script | None = None
        self._recent: deque[str] = deque(maxlen=64)

    async def prepare(self, reporter: Reporter) -> ModelInfo:
        profile: Profile = "small" if getattr(self._load(), "small", False) else "capable"
        return ModelInfo(name=self._name, window=self._window, scripted=True, profile=profile)

    async def complete(self, request: Request, on_text: Callable[[str], None]) -> Reply:
        size = estimate_tokens(sum(len(message.content) for message in request.messages))
        if size > self._window:
            raise ModelError(
                f"About {size:,} tokens do not fit the {self._window:,}-token window of "
                f"{self._name}. Send less at a time.",
                "overflow",
                tokens=Tokens(),
            )
        cached = self._cached_tokens("".join(message.content for message in request.messages))
        reply = await self._run(request.messages)
        if len(reply.text) > (room := request.max_output_tokens * CHARS_PER_TOKEN):
            reply = replace(reply, text=reply.text[:room], finish="length")
        if reply.text:
            on_text(reply.text)
        estimate = Tokens(input=size, cached=cached, output=estimate_tokens(len(reply.text)))
        return replace(reply, tokens=reply.tokens or estimate)

    async def close(self) -> None:
        self._recent.clear()

    async def _run(self, messages: tuple[Message, ...]) -> Reply:
        script = self._load()

        def call() -> Any:
            with self._script_errors():
                return script(messages)

        result = call() if inspect.iscoroutinefunction(script) else await in_thread(call)
        if inspect.isawaitable(result):
            with self._script_errors():
                result = await result
        if not isinstance(result, str | Reply):
            raise ModelError(
                f"{self._name} returned {type(result).__name__}. Return a str or a Reply.",
                tokens=Tokens(),
            )
        return Reply(text=result) if isinstance(result, str) else result

    def _load(self) -> Script:
        if self._script is None:
            with self._script_errors():
                if self._module.endswith(".py"):
                    names = runpy.run_path(str(Path(self._module).expanduser()))
                else:
                    names = vars(importlib.import_module(self._module))
            if not callable(names.get(self._function)):
                raise ModelError(
                    f"{self._module} has no function {self._function}. Correct the model's name.",
                    "unknown_model",
                    tokens=Tokens(),
                )
            self._script = names[self._function]
        return self._script

    @contextmanager
    def _script_errors(self) -> Iterator[None]:
        """Report a script's errors as its bugs, except a ModelError, which imitates a provider."""
        try:
            yield
        except ModelError:
            raise
        except (Exception, SystemExit) as error:
            raise ModelError(
                f"{self._name} raised {type(error).__name__}: {error}. "
                "Correct the script or the model's name.",
                "invalid" if self._script else "unknown_model",
                tokens=Tokens(),
            ) from error

    def _cached_tokens(self, prompt: str) -> int:
        """Remember the prompt, and count its tokens that an ideal prefix cache already held."""
        # In sorted order, the longest common prefix is always with a neighbour.
        before = max((other for other in self._recent if other <= prompt), default="")
        after = min((other for other in self._recent if other > prompt), default="")
        self._recent.append(prompt)
        return (
            max(_common_prefix_length(prompt, before), _common_prefix_length(prompt, after))
            // CHARS_PER_TOKEN
        )


def _common_prefix_length(one: str, other: str) -> int:
    return bisect_left(range(len(one)), True, key=lambda n: not other.startswith(one[: n + 1]))


def estimate_tokens(chars: int) -> int:
    return math.ceil(chars / CHARS_PER_TOKEN)
