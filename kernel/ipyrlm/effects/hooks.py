"""The user's commands, run at set moments. One that fails or hangs is reported and passed over."""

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
from ipyrlm.effects.shell.processes import in_a_shell, kept, without_keys

BLOCKS = 2
_MOST_BYTES = 1 << 20


class _Rewrite(msgspec.Struct):
    code: str | None = None


@dataclass(frozen=True)
class Said:
    objection: str | None = None
    code: str | None = None
    """The cell as the hooks have rewritten it."""


@dataclass(frozen=True)
class Hooks:
    settings: Settings = field(default_factory=Settings)
    folder: Path = Path()
    keys: Collection[str] = ()
    say: Callable[[str], None] = print

    async def fire(self, event: HookEvent, **facts: Any) -> Said:
        for command in self.settings.hooks.get(event, ()):
            name = f"The {event} hook `{one_line(command, 80)}`"
            try:
                async with asyncio.timeout(self.settings.hook_timeout):
                    code, printed, complaint = await self._run(command, event, facts)
            except TimeoutError:
                seconds = self.settings.hook_timeout
                self.say(f"{name} was stopped after {seconds:g} s (hook_timeout), and ignored.")
                continue
            if code == BLOCKS:
                reason = clip(complaint or printed or "It gave no reason.", 2_000)
                return Said(f"A hook of the user's objects: {reason}")
            if code:
                self.say(f"{name} exited with {code}, and was ignored. {clip(complaint, 300)}")
            elif event == "before_cell" and printed:
                try:
                    facts["code"] = (
                        msgspec.json.decode(printed, type=_Rewrite).code or facts["code"]
                    )
                except ValueError:
                    self.say(f'{name} printed something other than {{"code": "…"}}: ignored.')
        return Said(code=facts.get("code"))

    def fire_and_leave(self, event: HookEvent) -> None:
        """For when the harness is about to end."""
        for command in self.settings.hooks.get(event, ()):
            with tempfile.TemporaryFile() as stdin:
                stdin.write(self._input(event, {}))
                stdin.seek(0)
                subprocess.Popen(
                    kept(in_a_shell(command), outliving_us=self.settings.hook_timeout),
                    stdin=stdin,
                    stderr=subprocess.DEVNULL,
                    cwd=self.folder,
                    env=without_keys(self.keys),
                )

    async def _run(self, command: str, event: str, facts: dict[str, Any]) -> tuple[int, str, str]:
        # Files, so that a hook which prints without end cannot fill our memory.
        with tempfile.TemporaryFile() as stdout, tempfile.TemporaryFile() as stderr:
            process = await asyncio.create_subprocess_exec(
                *kept(in_a_shell(command)),
                stdin=subprocess.PIPE,
                stdout=stdout,
                stderr=stderr,
                cwd=self.folder,
                env=without_keys(self.keys),
            )
            try:
                await process.communicate(self._input(event, facts))
            finally:
                with suppress(ProcessLookupError):
                    process.terminate()
            stdout.seek(0)
            stderr.seek(0)
            printed, complaint = (
                file.read(_MOST_BYTES).decode(errors="replace").strip() for file in (stdout, stderr)
            )
            return await process.wait(), printed, complaint

    def _input(self, event: str, facts: dict[str, Any]) -> bytes:
        text = json.dumps({"version": 1, "event": event, **msgspec.to_builtins(facts)})
        return redact(text, self.keys).encode() + b"\n"
