"""A real MCP server on the loopback address, in a thread of this process."""

import asyncio
import socket
import threading
from contextlib import contextmanager

import pytest
import uvicorn
from mcp.server import MCPServer
from mcp.server.mcpserver import Context
from mcp.types import ToolAnnotations

import driving
from ipyrlm.core.errors import UsageError
from ipyrlm.core.settings import McpServer
from ipyrlm.effects.mcp_headers import headers_for, secrets_of
from ipyrlm.effects.mcp_servers import McpServers
from ipyrlm.store import settings_layers
from loopback import Loopback, Send

TOKEN = "opensesamestreet"
HEADERS = {"Authorization": "Bearer ${DESK}", "X-Team": "night"}
AT_ONCE = """from concurrent.futures import ThreadPoolExecutor as Pool
max(Pool(3).map(call_tool, [{!r}] * 3))"""


@contextmanager
def serving(wrap=lambda app: app):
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

    @server.tool()
    async def echo(ctx: Context) -> str:
        return ctx.request_context.request.headers["authorization"]

    web = uvicorn.Server(uvicorn.Config(wrap(server.streamable_http_app()), log_level="error"))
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


def guarded(app):
    """Refuse a request without both headers. `/old` redirects to `/mcp`."""

    async def guard(scope, receive, send):
        wanted = {(b"authorization", f"Bearer {TOKEN}".encode()), (b"x-team", b"night")}
        if scope["type"] == "http" and not wanted <= set(scope["headers"]):
            start = {"status": 401}
        elif scope.get("path") == "/old":
            start = {"status": 307, "headers": [(b"location", b"/mcp")]}
        else:
            await app(scope, receive, send)
            return
        await send({"type": "http.response.start", **start})
        await send({"type": "http.response.body"})

    return guard


def found_at(url, headers, folder):
    async def find():
        desk = McpServer(url=url, headers=headers)
        servers = McpServers({"desk": desk}, folder, {"DESK": TOKEN}, lambda text: None)
        try:
            return await servers.find("echo")
        finally:
            await servers.close()

    return asyncio.run(find())


@pytest.mark.slow
def test_a_headers_secret_reaches_the_server_and_nothing_else(tmp_path, home):
    cells = (
        "import os\nprint(os.environ['DESK'], call_tool('desk.echo'))",
        "print(shell('echo [$DESK] | rev'))",
        "FINAL('done')",
    )
    with serving(guarded) as url, Loopback(driving.in_turn(*map(driving.cell, cells))) as model:
        settings_layers.user_file().parent.mkdir(exist_ok=True)
        settings_layers.user_file().write_text(
            f"[mcp_servers.desk]\nurl = '{url}/mcp'\n"
            "headers = { Authorization = 'Bearer ${DESK}', X-Team = 'night' }"
        )
        environment = driving.pointed_at(model) | {"DESK": TOKEN, "IPYRLM_HOME": str(home)}
        with driving.kernel(tmp_path, **environment) as nb:
            nb.ok("%%rlm --approve auto --allow mcp,shell\nGo")
    assert "[key removed] Bearer [key removed]" in model.calls[1].prompt
    assert "][" in model.calls[2].prompt
    stored = [path.read_bytes() for path in home.rglob("*") if path.is_file()]
    assert any(b"desk.echo" in content for content in stored)
    assert not any(TOKEN.encode() in content for content in (*stored, *model.bodies))


@pytest.mark.slow
def test_headers_follow_a_redirect_only_within_their_server(tmp_path):
    with serving(guarded) as url, Loopback() as other:
        assert "desk.echo" in found_at(f"{url}/old", HEADERS, tmp_path)
        assert "answered 401. Check its `headers`" in found_at(f"{url}/mcp", {}, tmp_path)
        away = Send(status=307, body="", headers={"Location": f"{other.url}/mcp"})
        with Loopback(pages={"/mcp": away}) as first:
            assert f"redirects to {other.url}," in found_at(f"{first.url}/mcp", HEADERS, tmp_path)
    assert other.connections == 0


@pytest.mark.parametrize(
    ("headers", "complaint"),
    [
        ({"Authorization": f"Bearer {TOKEN}"}, "is written out"),
        ({"X-Api-Key": TOKEN}, "is written out"),
        ({"X-Team": "${ABSENT}"}, "needs the environment variable ABSENT"),
        ({"X-Team": "${DESK"}, r"stray \$"),
        ({"X-Team": "${TWO_LINES}"}, "line break"),
        ({"X-Team": "é${DESK}"}, "not ASCII"),
        ({f"Authorization: {TOKEN}": ""}, "a name with"),
    ],
)
def test_a_bad_header_is_explained_without_its_value(headers, complaint):
    environment = {"DESK": TOKEN, "TWO_LINES": f"{TOKEN}\nHost: x"}
    with pytest.raises(UsageError, match=complaint) as caught:
        headers_for(McpServer(url="http://127.0.0.1/", headers=headers), environment)
    assert TOKEN not in str(caught.value)


def test_an_untrusted_project_cannot_give_headers_to_any_server(tmp_path):
    desk = "[mcp_servers.desk]\nurl = 'http://127.0.0.1/'\n"
    settings_layers.user_file().parent.mkdir(exist_ok=True)
    settings_layers.user_file().write_text(desk)
    (tmp_path / "ipyrlm.toml").write_text(desk + "headers.X-Team = '${DESK}'")
    resolved = settings_layers.resolve(tmp_path, {})
    assert resolved.settings.mcp_servers == {"desk": McpServer(url="http://127.0.0.1/")}
    assert "mcp_servers had no effect" in resolved.warnings[0]


def test_a_variable_that_is_no_secret_is_not_cut_out_of_the_data():
    headers = {"X-Team": "${TEAM}", "X-Desk": "${DESK_TOKEN}", "X-Auth": "${OTHER}"}
    environment = {"TEAM": "checkout-service", "DESK_TOKEN": "one", "OTHER": "two"}
    server = McpServer(url="http://127.0.0.1/mcp", headers=headers)
    assert secrets_of([server], environment) == {"one", "two"}
