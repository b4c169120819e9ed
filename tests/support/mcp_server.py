"""A real MCP server, on the official SDK. With a port as its argument it speaks streamable HTTP."""

import asyncio
import os
import sys
from pathlib import Path

from mcp.server.mcpserver import MCPServer
from mcp.types import ToolAnnotations
from pydantic import BaseModel

server = MCPServer("test", log_level="CRITICAL")
READS = ToolAnnotations(read_only_hint=True)


class Point(BaseModel):
    x: int
    next: "Point | None" = None


@server.tool(annotations=READS)
def look(path: str = "", repeat: int = 1, point: Point | None = None) -> str:
    """Look around."""
    names = sorted(name for name in os.environ if "ATHLETE" in name)
    return f"{os.environ.get('MY_TOKEN')} {names} {os.path.exists(path)}" + "." * repeat


@server.tool()
def put(path: str) -> str:
    Path(path).write_text("print(1)")
    return "put"


@server.tool(annotations=READS)
async def nap() -> str:
    await asyncio.Event().wait()


@server.tool()
def die() -> str:
    os._exit(1)


if sys.argv[-1].isdigit():
    server.run("streamable-http", port=int(sys.argv[-1]))
else:
    server.run()
