"""The configured servers as groups of tools. Nothing starts, and the SDK is not loaded, until one is wanted."""

from __future__ import annotations

import asyncio
import functools
import importlib
from typing import TYPE_CHECKING

from athlete.events import TurnRequest
from athlete.tools.groups import Group, Provider, Tools
from athlete.tools.mcp.launch import BROWSER, browser
from athlete.tools.toolbox import Toolbox

if TYPE_CHECKING:
    from athlete.tools.mcp.connection import Connection

_BROWSER_ABOUT = "a real browser. Use it first, before a script or web_fetch, for pages that need clicks or JavaScript"


class McpServers(Provider):
    def __init__(self, toolbox: Toolbox) -> None:
        self._toolbox = toolbox
        self.configured = ({BROWSER: browser(toolbox)} if toolbox.settings.browser == "on" else {}) | (
            toolbox.settings.mcp_servers
        )
        self._connections: dict[tuple[str, str], Connection] = {}
        """Each person has their own, since a server keeps state: a browser's pages and logins, say."""

    def groups(self, turn: TurnRequest) -> list[Group]:
        if turn.folder:  # a server works in the whole project
            return []
        return [
            Group(
                f"mcp_{name}",
                _BROWSER_ABOUT if name == BROWSER else f"the user's {name} server",
                functools.partial(self._known, name, turn.person),
                functools.partial(self.tools, name, turn.person),
                comes_first=name == BROWSER,
            )
            for name in self.configured
        ]

    def _known(self, name: str, person: str) -> Tools | None:
        connection = self._connections.get((name, person))
        return connection.tools if connection else None

    async def tools(self, name: str, person: str) -> Tools:
        module = await asyncio.to_thread(importlib.import_module, "athlete.tools.mcp.connection")
        if (name, person) not in self._connections:
            self._connections[name, person] = module.Connection(name, self.configured[name], self._toolbox, person)
        return await self._connections[name, person].list_tools()

    async def close(self) -> None:
        await asyncio.gather(*(connection.close() for connection in self._connections.values()))
