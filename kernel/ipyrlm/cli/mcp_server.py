"""`ipyrlm mcp`: the tools of `headless/agent_tools.py`, served over standard input and output."""

import asyncio
import os
from argparse import Namespace
from collections.abc import Callable
from functools import partial
from importlib.util import find_spec
from itertools import count
from typing import TYPE_CHECKING, Annotated, Any

import anyio.to_thread
from pydantic import Field

from ipyrlm import __version__
from ipyrlm.cli.terminal import exit_cleanly_when_killed
from ipyrlm.core.answer import dollars
from ipyrlm.core.cells import READ_CHARS
from ipyrlm.core.errors import RlmError, UsageError
from ipyrlm.core.text import one_line
from ipyrlm.headless.agent_tools import ANSWER_VARIABLE, MOST_CHARS_READ, AgentTools, Call
from ipyrlm.headless.data import Data
from ipyrlm.headless.session import why_unconfined
from ipyrlm.headless.stderr import say

if TYPE_CHECKING:
    from mcp.server import MCPServer


def mcp(options: Namespace) -> None:
    if find_spec("mcp") is None:
        raise RlmError("The server needs the MCP SDK: install ipyrlm[mcp].")
    data = Data.at(options.paths, options.rev, options.kind)
    if reason := why_unconfined(data):
        danger = f"The kernel cannot be confined ({reason}), so a cell can do whatever you can."
        if not options.allow_unconfined:
            raise UsageError(f"{danger} To accept that, add --allow-unconfined.")
        say(danger)
    tools = AgentTools(data, options.settings)

    def leave(status: int) -> None:
        tools.close()
        os._exit(status)  # An exception would wait for the SDK's thread, which waits for input.

    exit_cleanly_when_killed(leave, ("SIGTERM", "SIGHUP", "SIGINT"))
    try:
        _server(tools, one_line(", ".join(data.titles), 200), confined=not reason).run()
    finally:
        tools.close()


def _server(tools: AgentTools, title: str, *, confined: bool) -> "MCPServer[None]":
    from mcp.server import MCPServer
    from mcp.server.mcpserver import Context
    from mcp.types import CallToolResult, ImageContent, TextContent, ToolAnnotations

    async def serve(context: Context, tool: Callable[..., str], *arguments: Any) -> CallToolResult:
        loop, counter = asyncio.get_running_loop(), count(1)

        def on_progress(text: str) -> None:
            sending = context.report_progress(next(counter), message=one_line(text, 200))
            asyncio.run_coroutine_threadsafe(sending, loop)

        call, failed = Call(on_progress), False
        try:
            work = partial(tool, call, *arguments)
            text = await anyio.to_thread.run_sync(work, abandon_on_cancel=True)
        except RlmError as error:
            text, failed = str(error), True
        finally:
            call.stop.set()  # If the client has cancelled the call, its thread is still at work.
        images = (ImageContent(data=image, mime_type="image/png") for image in call.images)
        words = TextContent(text=tools.as_sent(call, text))
        return CallToolResult(content=[words, *images], is_error=failed)

    async def cards(context: Context) -> CallToolResult:
        return await serve(context, tools.cards)

    async def run_cell(code: str, context: Context) -> CallToolResult:
        return await serve(context, tools.run_cell, code)

    async def read_handle(
        handle: Annotated[str, Field(description="As run_cell named it, such as h_1a2b3c4d")],
        context: Context,
        start: Annotated[int, Field(description="In characters; from the end if negative")] = 0,
        length: Annotated[int, Field(ge=1, le=MOST_CHARS_READ)] = READ_CHARS,
    ) -> CallToolResult:
        return await serve(context, tools.read_handle, handle, start, length)

    async def ask(question: str, context: Context) -> CallToolResult:
        return await serve(context, tools.ask, question)

    settings = tools.settings
    model = f"{settings.model}, for up to {dollars(settings.max_cost)}"
    if settings.model is None:
        model = "a small local model, which is often wrong where a cell of yours would be right"
    limits = " It has no network or shell, and can read no other data." * confined
    descriptions: dict[Callable[..., Any], str] = {
        cards: f"Start here. Describes {title}: the variable that holds each, its size, columns "
        "and first lines, and the methods with which run_cell can search and query it.",
        run_cell: f"Run Python in a kernel that holds {title}, however large, and keeps its "
        f"variables. Returns what is printed, the last value and any plot.{limits}",
        read_handle: "Read part of an output that run_cell had to cut.",
        ask: f"Have an agent answer a question about {title} by writing its own cells. The lines "
        f"that it cites are checked. It uses {model}, and may take minutes. It remembers earlier "
        f"questions. With several sources, begin with @variable to choose. The whole "
        f"result is left in the variable `{ANSWER_VARIABLE}`.",
    }
    about = f"Search, query and ask about {title}, without reading it. Call `cards` first."
    server: MCPServer[None] = MCPServer(
        "ipyrlm", instructions=about, version=__version__, log_level="WARNING"
    )
    for tool, description in descriptions.items():
        # The other two may spend money.
        hints = ToolAnnotations(read_only_hint=tool in (cards, read_handle))
        server.add_tool(tool, description=description, annotations=hints)
    return server
