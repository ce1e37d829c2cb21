"""Find the errors that an edit made, by parsing and by a language server, and a name's uses."""

import asyncio
from collections.abc import Collection
from pathlib import Path
from typing import TYPE_CHECKING

from ipyrlm.core.errors import RlmError
from ipyrlm.core.settings import Settings
from ipyrlm.core.source import Uses
from ipyrlm.rpc.protocol import FindUses
from ipyrlm.sources.repos.syntax.languages import language_of

if TYPE_CHECKING:
    from ipyrlm.effects.language_servers import LanguageServer
    from ipyrlm.effects.proposals import Proposal

_MOST_PROBLEMS = 5


class CodeChecks:
    def __init__(self, keys: Collection[str]) -> None:
        self._keys = keys
        self._servers: dict[tuple[str, Path], LanguageServer] = {}

    async def after(self, change: "Proposal", settings: Settings, root: Path) -> list[str]:
        from ipyrlm.sources.repos.syntax.parser import new_syntax_errors

        broken = await asyncio.to_thread(
            new_syntax_errors, change.name, change.old_text, change.new_text
        )
        said = [f"New syntax error on line {line}: {what}" for line, what in broken]
        try:
            server = self._server(settings, root, change.name)
            problems = await server.problems(change.path) if server else []
        except RlmError as error:
            return [*said[:_MOST_PROBLEMS], str(error)]
        served = [f"The language server, on line {line}: {what}" for line, what in problems]
        return said[:_MOST_PROBLEMS] + served[:_MOST_PROBLEMS]

    async def uses(self, asked: FindUses, settings: Settings) -> Uses:
        root = Path(asked.root).resolve()
        found: Uses = {}
        for file, line, name in asked.definitions:
            path, server = (root / file).resolve(), self._server(settings, root, file)
            if server and path.is_relative_to(root):
                found.setdefault(language_of(file) or "", []).extend(
                    (place.relative_to(root).as_posix(), number)
                    for place, number in await server.references(path, line, name)
                    if place.is_relative_to(root) and (place, number) != (path, line)
                )
        return found

    def _server(self, settings: Settings, root: Path, file: str) -> "LanguageServer | None":
        language = language_of(file) or ""
        if not (command := settings.language_servers.get(language)):
            return None
        try:
            from ipyrlm.effects.language_servers import LanguageServer
        except ImportError:
            raise RlmError("A language server needs a client: install ipyrlm[lsp].") from None
        from ipyrlm.effects.shell.processes import without_keys

        server = LanguageServer(language, command, root, without_keys(self._keys))
        return self._servers.setdefault((f"{language} {command}", root), server)
