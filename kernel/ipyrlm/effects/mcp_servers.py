"""Search and call the tools of MCP servers, which start at their first use.

Only the tools that match a search are described to the model.
"""

import asyncio
import json
import math
import re
import tempfile
from collections.abc import AsyncIterator, Callable, Mapping
from contextlib import asynccontextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ipyrlm.core.errors import RlmError, UsageError
from ipyrlm.core.settings import McpServer
from ipyrlm.core.text import one_line, redact
from ipyrlm.effects.mcp_headers import headers_for, secrets_of
from ipyrlm.effects.shell.processes import search_path, under_reaper

if TYPE_CHECKING:
    from mcp import Client, Tool

TOOLS_DESCRIBED = 5
SECONDS_TO_START = 30
SECONDS_FOR_A_CALL = 120


class _Connection:
    """A client in its own task, since the task that enters a client must be the one to exit it."""

    def __init__(
        self, name: str, server: McpServer, folder: Path, environment: Mapping[str, str]
    ) -> None:
        self.name = name
        self._secrets = secrets_of([server], environment)
        self.tools: dict[str, Tool] = {}
        self.ready: asyncio.Future[Client] = asyncio.get_running_loop().create_future()
        self._stderr = tempfile.TemporaryFile("w+", errors="replace")  # noqa: SIM115
        self._holder = asyncio.create_task(self._hold(server, folder, environment))

    async def close(self) -> None:
        self._holder.cancel()
        await asyncio.wait([self._holder])
        self._stderr.close()

    def shortened(self, text: str, chars: int) -> str:
        """A server may repeat its headers. Once cut in two, a secret would not be recognised."""
        return one_line(redact(text, self._secrets), chars)

    def failure(self, error: BaseException) -> RlmError:
        while isinstance(error, BaseExceptionGroup):
            error = error.exceptions[0]
        self._stderr.seek(0)
        last_error_line = self._stderr.read().strip().rpartition("\n")[2]
        cause = self.shortened(str(error), 300).rstrip(".") or "it timed out"
        said = f" Its last words: {one_line(last_error_line, 300)}" if last_error_line else ""
        return RlmError(f"The MCP server {self.name} failed: {cause}.{said}")

    async def _hold(self, server: McpServer, folder: Path, environment: Mapping[str, str]) -> None:
        try:
            from mcp import Client, StdioServerParameters, stdio_client

            program, *arguments = under_reaper([server.command, *server.args])
            env = {"PATH": search_path(), **server.env}
            spec = StdioServerParameters(command=program, args=arguments, env=env, cwd=folder)
            transport = (
                _over_http(server.url, headers_for(server, environment))
                if server.url
                else stdio_client(spec, self._stderr)
            )
            async with asyncio.timeout(SECONDS_TO_START) as starting, Client(transport) as client:
                pages = [await client.list_tools()]
                while cursor := pages[-1].next_cursor:
                    pages.append(await client.list_tools(cursor=cursor))
                self.tools = {f"{self.name}.{t.name}": t for page in pages for t in page.tools}
                starting.reschedule(None)
                self.ready.set_result(client)
                await asyncio.Future()
        except ImportError:
            self.ready.set_exception(RlmError("MCP needs its SDK: install ipyrlm[mcp]."))
        except Exception as error:
            if not self.ready.done():
                self.ready.set_exception(self.failure(error))


@asynccontextmanager
async def _over_http(url: str, headers: dict[str, str]) -> AsyncIterator[Any]:
    import httpx2
    from mcp.client.streamable_http import streamable_http_client

    def site(address: httpx2.URL) -> str:
        return f"{address.scheme}://{address.netloc.decode()}"

    async def check(response: httpx2.Response) -> None:
        """Early SDKs follow any redirect, with the headers, and hide the status of a refusal."""
        if response.status_code in (401, 403) and response.request.method == "POST":
            raise RlmError(f"it answered {response.status_code}. Check its `headers`")
        if headers and response.has_redirect_location:
            target = site(response.url.join(response.headers["location"]))
            if target != site(response.url):
                raise RlmError(f"it redirects to {target}, where its headers are not sent")

    async with (
        httpx2.AsyncClient(
            headers=headers,
            timeout=httpx2.Timeout(SECONDS_TO_START, read=None),  # Each call has its own limit.
            follow_redirects=True,
            event_hooks={"response": [check]},
        ) as http,
        streamable_http_client(url, http_client=http) as streams,
    ):
        yield streams


class McpServers:
    def __init__(
        self,
        servers: Mapping[str, McpServer],
        folder: Path,
        environment: Mapping[str, str],
        say: Callable[[str], None],
    ) -> None:
        self._environment = environment
        self._servers = servers
        self._folder = folder
        self._say = say
        self._open: dict[str, _Connection] = {}

    async def find(self, keywords: str) -> str:
        tools: dict[str, Tool] = {}
        problems = []
        for outcome in await asyncio.gather(
            *map(self._connected, self._servers), return_exceptions=True
        ):
            if isinstance(outcome, _Connection):
                tools |= outcome.tools
            else:
                problems.append(str(outcome))
        found = _ranked(tools, keywords)
        lines = [_described(name, tools[name]) for name in found[:TOOLS_DESCRIBED]]
        more = " Use more exact words for the others." if found[TOOLS_DESCRIBED:] else ""
        return "\n".join([*problems, f"{len(found)} of {len(tools)} tools match.{more}", *lines])

    async def only_reads(self, name: str) -> bool:
        hints = (await self._connection_for(name)).tools[name].annotations
        return bool(hints and hints.read_only_hint)

    async def call(self, name: str, arguments: dict[str, Any]) -> Any:
        connection = await self._connection_for(name)
        tool = connection.tools[name]
        try:
            async with asyncio.timeout(SECONDS_FOR_A_CALL):
                result = await connection.ready.result().call_tool(tool.name, arguments)
        # The SDK raises many kinds of error. The next call restarts the server.
        except Exception as error:
            raise await self._drop(connection, connection.failure(error)) from None
        text = "\n".join(getattr(part, "text", f"({part.type})") for part in result.content)
        if result.is_error:
            raise RlmError(f"{name} failed: {connection.shortened(text, 1_000)}")
        value = text if result.structured_content is None else result.structured_content
        # This is how the SDK wraps a result that is not an object.
        return value["result"] if isinstance(value, dict) and list(value) == ["result"] else value

    async def close(self) -> None:
        await asyncio.gather(*(connection.close() for connection in self._open.values()))

    async def _connection_for(self, tool: str) -> _Connection:
        server = next((name for name in self._servers if tool.startswith(f"{name}.")), None)
        if server is None or tool not in (connection := await self._connected(server)).tools:
            raise UsageError(f"There is no tool {tool!r}. Use a whole name from find_tools.")
        return connection

    async def _connected(self, name: str) -> _Connection:
        if name not in self._open:
            self._open[name] = _Connection(
                name, self._servers[name], self._folder, self._environment
            )
        connection = self._open[name]
        try:
            await asyncio.shield(connection.ready)
        except RlmError as error:
            raise await self._drop(connection, error) from None
        return connection

    async def _drop(self, connection: _Connection, error: RlmError) -> RlmError:
        if self._open.get(connection.name) is connection:
            self._say(str(error))
            await self._open.pop(connection.name).close()
        return error


def _ranked(tools: Mapping[str, "Tool"], keywords: str) -> list[str]:
    """The matching tools, best first. Rare words count more, and words of the name double."""
    texts = {n: (_words(n), _words(f"{n} {tool.description or ''}")) for n, tool in tools.items()}
    scores: dict[str, float] = {}
    for word in sorted(_words(keywords)):
        matching = [name for name, (_, all_words) in texts.items() if word in all_words]
        for name in matching:
            rarity = math.log(1 + len(tools) / len(matching))
            scores[name] = scores.get(name, 0) + rarity * (2 if word in texts[name][0] else 1)
    return sorted(scores, key=lambda name: (-scores[name], name))


def _words(text: str) -> set[str]:
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", text).lower()
    return {word.removesuffix("s") for word in re.findall(r"[^\W_]+", spaced)}


def _described(name: str, tool: "Tool") -> str:
    schema = json.dumps(tool.input_schema, separators=(",", ":"), ensure_ascii=False)
    return f"{name}: {one_line(tool.description or '', 300)}\n  {one_line(schema, 1_500)}"
