"""Run the user's commands at set events. A hook that fails or hangs is reported and ignored."""

import asyncio
import json
import subprocess
import tempfile
from collections.abc import Callable, Collection
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import msgspec

from ipyrlm.core.settings import HookEvent, Settings
from ipyrlm.core.text import clip, one_line, redact
from ipyrlm.effects.shell.processes import in_a_shell, under_reaper, without_keys

_EXIT_CODE_TO_BLOCK = 2
_MOST_BYTES = 1 << 20


class _Rewrite(msgspec.Struct):
    code: str | None = None


@dataclass(frozen=True)
class HookResult:
    objection: str | None = None
    code: str | None = None
    """The cell as the hooks have rewritten it."""


@dataclass(frozen=True)
class Hooks:
    settings: Settings = field(default_factory=Settings)
    folder: Path = Path()
    keys: Collection[str] = ()
    say: Callable[[str], None] = print

    async def fire(self, event: HookEvent, **details: Any) -> HookResult:
        """Run the event's hooks in order, with `details` as JSON on stdin, until one objects."""
        for command in self.settings.hooks.get(event, ()):
            name = f"The {event} hook `{one_line(command, 80)}`"
            try:
                async with asyncio.timeout(self.settings.hook_timeout):
                    code, printed, errors = await self._run(command, event, details)
            except TimeoutError:
                seconds = self.settings.hook_timeout
                self.say(f"{name} was stopped after {seconds:g} s (hook_timeout), and ignored.")
                continue
            if code == _EXIT_CODE_TO_BLOCK:
                reason = clip(errors or printed or "It gave no reason.", 2_000)
                return HookResult(f"A hook of the user's objects: {reason}")
            if code:
                self.say(f"{name} exited with {code}, and was ignored. {clip(errors, 300)}")
            elif event == "before_cell" and printed:
                try:
                    details["code"] = (
                        msgspec.json.decode(printed, type=_Rewrite).code or details["code"]
                    )
                except ValueError:
                    self.say(f'{name} printed something other than {{"code": "…"}}: ignored.')
        return HookResult(code=details.get("code"))

    def fire_and_leave(self, event: HookEvent) -> None:
        """Start the event's hooks without waiting, because the harness is about to exit."""
        for command in self.settings.hooks.get(event, ()):
            with tempfile.TemporaryFile() as stdin:
                stdin.write(self._input(event, {}))
                stdin.seek(0)
                subprocess.Popen(
                    under_reaper(in_a_shell(command), detached_seconds=self.settings.hook_timeout),
                    stdin=stdin,
                    stderr=subprocess.DEVNULL,
                    cwd=self.folder,
                    env=without_keys(self.keys),
                )

    async def _run(self, command: str, event: str, details: dict[str, Any]) -> tuple[int, str, str]:
        # Output goes to files, so that a hook that prints without end cannot fill our memory.
        with tempfile.TemporaryFile() as stdout, tempfile.TemporaryFile() as stderr:
            process = await asyncio.create_subprocess_exec(
                *under_reaper(in_a_shell(command)),
                stdin=subprocess.PIPE,
                stdout=stdout,
                stderr=stderr,
                cwd=self.folder,
                env=without_keys(self.keys),
            )
            try:
                await process.communicate(self._input(event, details))
            finally:
                with suppress(ProcessLookupError):
                    process.terminate()
            stdout.seek(0)
            stderr.seek(0)
            printed, errors = (
                file.read(_MOST_BYTES).decode(errors="replace").strip() for file in (stdout, stderr)
            )
            return await process.wait(), printed, errors

    def _input(self, event: str, details: dict[str, Any]) -> bytes:
        text = json.dumps({"version": 1, "event": event, **msgspec.to_builtins(details)})
        return redact(text, self.keys).encode() + b"\n"
