"""An MCP server with 100 tools."""

import os

from mcp.server import MCPServer

server = MCPServer("many")


@server.tool()
def find_ticket(number: int) -> dict[str, int]:
    """Look up a support ticket by its number."""
    return {"number": number, "process": os.getpid()}


@server.tool()
def crash() -> str:
    """End this server."""
    os._exit(1)


for gauge in range(98):
    server.add_tool(lambda host: host, f"read_gauge_{gauge}", description=f"Read gauge {gauge}.")

server.run()
