"""References and diagnostics from the language servers that the user has named."""

import asyncio
import os
import re
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager
from pathlib import Path

from lsprotocol import types
from pygls.lsp.client import LanguageClient
from pygls.uris import to_fs_path

from ipyrlm.core.errors import RlmError
from ipyrlm.core.text import one_line
from ipyrlm.core.words import split_words
from ipyrlm.effects.shell.processes import under_reaper

SECONDS = 30


class _Client(LanguageClient):
    def __init__(self) -> None:
        super().__init__("ipyrlm", "1")
        self.last_error_line = ""
        self._draining: asyncio.Task[None] | None = None
        self._texts: dict[Path, tuple[int, str]] = {}
        """Each open document's version and text."""
        self.diagnostics: dict[Path, asyncio.Future[list[types.Diagnostic]]] = {}

        def on_diagnostics(params: types.PublishDiagnosticsParams) -> None:
            path = Path(to_fs_path(params.uri) or "")
            current = path in self._texts and params.version in (None, self._texts[path][0])
            if current and not self.diagnostics[path].done():
                self.diagnostics[path].set_result(list(params.diagnostics))

        self.feature(types.TEXT_DOCUMENT_PUBLISH_DIAGNOSTICS)(on_diagnostics)

    async def launch(self, command: str, root: Path, environment: Mapping[str, str]) -> None:
        await self.start_io(*under_reaper(split_words(command)), cwd=root, env=environment)
        self._draining = asyncio.create_task(self._drain())
        wanted = types.TextDocumentClientCapabilities(
            publish_diagnostics=types.PublishDiagnosticsClientCapabilities()
        )
        await self.initialize_async(
            types.InitializeParams(
                capabilities=types.ClientCapabilities(text_document=wanted),
                process_id=os.getpid(),
                root_uri=root.as_uri(),
                workspace_folders=[types.WorkspaceFolder(root.as_uri(), root.name)],
            )
        )
        self.initialized(types.InitializedParams())

    def sync(self, wanted: Path, language: str) -> str:
        """Open a file, update every open file from the disk, and return this one's text."""
        for path in dict.fromkeys([*self._texts, wanted]):
            text = path.read_text("utf-8-sig", errors="replace") if path.is_file() else ""
            version, known = self._texts.get(path, (0, None))
            if text == known:
                continue
            self._texts[path] = version + 1, text
            self.diagnostics[path] = asyncio.get_running_loop().create_future()
            if known is None:
                item = types.TextDocumentItem(path.as_uri(), language, 1, text)
                self.text_document_did_open(types.DidOpenTextDocumentParams(item))
            else:
                name = types.VersionedTextDocumentIdentifier(version + 1, path.as_uri())
                whole = [types.TextDocumentContentChangeWholeDocument(text)]
                self.text_document_did_change(types.DidChangeTextDocumentParams(name, whole))
        return self._texts[wanted][1]

    async def terminate(self) -> None:
        if self._server and self._server.returncode is None:
            self._server.terminate()
        # The server's exit can be noticed before the end of its stderr has been read.
        if self._draining:
            await asyncio.wait([self._draining], timeout=1)

    async def _drain(self) -> None:
        """Keep reading stderr, or a server that logs a lot would stall on a full pipe."""
        assert self._server and self._server.stderr
        tail = b""
        while chunk := await self._server.stderr.read(1 << 16):
            tail = (tail + chunk)[-2_000:]  # A line may come in pieces.
            self.last_error_line = tail.decode(errors="replace").strip().rpartition("\n")[2]


class LanguageServer:
    """One language's server. It starts at the first request, and again after a failure."""

    def __init__(
        self, language: str, command: str, root: Path, environment: Mapping[str, str]
    ) -> None:
        self._language = language
        self._command = command
        self._root = root
        self._environment = environment
        self._client: _Client | None = None
        self._one_at_a_time = asyncio.Lock()

    async def references(self, path: Path, line: int, name: str) -> list[tuple[Path, int]]:
        """The file and line of each reference to `name`, which is defined on `line`."""
        async with self._running() as client:
            code = client.sync(path, self._language).split("\n")[line - 1]
            before = re.split(rf"\b{re.escape(name)}\b", code)[0]
            column = len(before.encode("utf-16-le")) // 2  # LSP counts in UTF-16 code units.
            found = await client.text_document_references_async(
                types.ReferenceParams(
                    context=types.ReferenceContext(include_declaration=False),
                    text_document=types.TextDocumentIdentifier(path.as_uri()),
                    position=types.Position(line - 1, column),
                )
            )
        return [(Path(to_fs_path(p.uri) or ""), p.range.start.line + 1) for p in found or ()]

    async def problems(self, path: Path) -> list[tuple[int, str]]:
        """A file's errors and warnings, by line."""
        async with self._running() as client:
            client.sync(path, self._language)
            found = await asyncio.shield(client.diagnostics[path])
        serious = (d for d in found if (d.severity or 1) <= types.DiagnosticSeverity.Warning)
        return [(d.range.start.line + 1, one_line(str(d.message), 200)) for d in serious]

    @asynccontextmanager
    async def _running(self) -> AsyncIterator[_Client]:
        async with self._one_at_a_time:
            client = self._client if self._client and not self._client.stopped else _Client()
            try:
                async with asyncio.timeout(SECONDS):
                    if client is not self._client:
                        await client.launch(self._command, self._root, self._environment)
                        self._client = client
                    yield client
            except Exception as error:  # The client raises many kinds of error.
                self._client = None
                await client.terminate()
                cause = client.last_error_line or str(error) or f"no reply in {SECONDS} s"
                raise RlmError(
                    f"The language server for {self._language} failed: {one_line(cause, 200)}"
                ) from None
