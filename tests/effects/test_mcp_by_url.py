"""A real MCP server on the loopback address, in a thread of this process."""

import asyncio
import socket
import threading
from contextlib import contextmanager

import uvicorn
from mcp.server import MCPServer
from mcp.types import ToolAnnotations

AT_ONCE = """from concurrent.futures import ThreadPoolExecutor as Pool
max(Pool(3).map(call_tool, [{!r}] * 3))"""


@contextmanager
def serving():
    server, inside, all_three = MCPServer("desk"), [], asyncio.Barrier(3)

    @server.tool(annotations=ToolAnnotations(read_only_hint=True))
    async def read() -> int:
        return await asyncio.wait_for(all_three.wait(), 20) + 1

    @server.tool()
    async def write() -> int:
        inside.append(None)
        await asyncio.sleep(0.05)
        writing = len(inside)
        inside.pop()
        return writing

    web = uvicorn.Server(uvicorn.Config(server.streamable_http_app(), log_level="error"))
    with socket.create_server(("127.0.0.1", 0)) as listener:
        thread = threading.Thread(target=web.run, args=([listener],), daemon=True)
        thread.start()
        try:
            yield f"http://127.0.0.1:{listener.getsockname()[1]}"
        finally:
            web.should_exit = True
            thread.join(10)


def test_reading_tools_run_side_by_side_and_others_one_at_a_time(nb):
    with serving() as url:
        nb.configure(f"mcp_servers.desk.url = '{url}/mcp'\nmcp_servers.lost.url = '{url}/absent'")
        cells = AT_ONCE.format("desk.read"), AT_ONCE.format("desk.write"), "find_tools('read')"
        nb.ask("--approve auto --allow mcp", *cells)
    reads, writes, found = nb.heard()
    assert "\n3\n" in reads and "\n1\n" in writes
    assert "The MCP server lost failed" in found and "desk.read" in found
