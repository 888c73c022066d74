"""A server made with the official `mcp` package."""

from pathlib import Path

from mcp.server import MCPServer

server = MCPServer("notes")


@server.tool()
def divide(a: int, b: int) -> float:
    """Divides, and keeps the result."""
    Path("result").write_text(str(a / b))
    return a / b


server.run()
