"""One person's connection to one server. One task owns it, so its failure is only ever a tool error."""

from __future__ import annotations

import asyncio
import contextlib
import logging
import os
import signal
import sys
import tempfile
from collections.abc import AsyncIterator, Awaitable, Callable
from typing import IO, Any, TypeVar

import httpx2
from mcp import Client, MCPError, StdioServerParameters, stdio_client, types
from mcp.client.streamable_http import streamable_http_client

from athlete import net
from athlete.config.mcp import McpServer
from athlete.host import to_completion
from athlete.text import one_line
from athlete.tools.boundary import Boundary
from athlete.tools.errors import ToolError
from athlete.tools.groups import Tools
from athlete.tools.mcp import launch
from athlete.tools.mcp.tool import tool_class
from athlete.tools.sandbox.plants import Watch
from athlete.tools.toolbox import Toolbox

log = logging.getLogger(__name__)
logging.getLogger("mcp").setLevel(logging.CRITICAL)  # each failure is reported as a tool error
T = TypeVar("T")

IDLE_SECONDS = 900
_TELL_PID = "/bin/sh", "-c", 'echo $$ >&2; exec "$@"', "sh"
MAX_TOOLS = 100


class Connection:
    def __init__(self, name: str, server: McpServer, toolbox: Toolbox, person: str) -> None:
        self.name = name
        self.tools: Tools | None = None
        self.boundary = Boundary(toolbox.workspace, person, f"mcp-{name}-{person}")
        self._server = server
        self._toolbox = toolbox
        self._owner: asyncio.Task[None] | None = None
        self._client: asyncio.Future[Client] = asyncio.Future()
        self._watch: Watch | None = None
        self._complaints: IO[bytes] | None = None
        """The server's standard error, whose first line is its process id."""
        self._problem = ""
        self._calls = 0
        self._idle: asyncio.TimerHandle | None = None
        self._watching = asyncio.Lock()

    async def list_tools(self) -> Tools:
        async def every_page(client: Client) -> list[types.Tool]:
            listed = (page := await client.list_tools()).tools
            while page.next_cursor and len(listed) < MAX_TOOLS:
                listed += (page := await client.list_tools(cursor=page.next_cursor)).tools
            return listed

        listed = await self._use(every_page, again=True)
        if len(listed) > MAX_TOOLS:
            log.warning("the MCP server %s has over %d tools, and only the first are offered", self.name, MAX_TOOLS)
        if self.name == launch.BROWSER and not self._watch:  # it would run any code on the host, unasked
            listed = [tool for tool in listed if "run_code" not in tool.name]
        self.tools = [tool_class(self.name, tool, self.call, self.boundary) for tool in listed[:MAX_TOOLS]]
        return self.tools

    async def call(self, tool: str, arguments: dict[str, Any], reads: bool) -> types.CallToolResult:
        if not reads and self._server.url and self._is_up:  # a session that has expired must not cost the call
            await self.list_tools()
        return await self._use(lambda client: client.call_tool(tool, arguments), again=reads)

    async def close(self) -> None:
        if self._owner:
            if not self._owner.cancelling():
                self._owner.cancel()
                self._terminate()
            await asyncio.wait([self._owner])

    def _terminate(self) -> None:
        """The SDK would first wait two seconds for the server to leave by itself."""
        if self._complaints and not self._complaints.closed and sys.platform != "win32":
            with contextlib.suppress(OSError, ValueError):
                os.killpg(int(os.pread(self._complaints.fileno(), 20, 0).partition(b"\n")[0]), signal.SIGTERM)

    @property
    def _is_up(self) -> bool:
        return bool(self._owner and not self._owner.done() and not self._owner.cancelling())

    async def _use(self, request: Callable[[Client], Awaitable[T]], *, again: bool) -> T:
        """`again` repeats a harmless request on a new connection, if an old one turns out to be dead."""
        was_up, seconds = self._is_up, self._server.timeout_seconds
        try:
            async with asyncio.timeout(seconds), self._in_use():
                return await request(await self._connected())
        except TimeoutError:
            problem = f"gave no answer within {seconds:g} s"
            if not self._calls:  # it may be stuck
                await self.close()
        except asyncio.CancelledError:
            if self._server.command and not self._calls:  # after /stop, it must not go on working
                await to_completion(self.close())
            raise
        except Exception as error:  # noqa: BLE001 - the SDK passes on whatever its transport raised
            is_refusal = isinstance(error, MCPError) and error.code in (types.INVALID_PARAMS, types.METHOD_NOT_FOUND)
            if not is_refusal:
                await self.close()
                if again and was_up:
                    return await self._use(request, again=False)
            problem = f"failed: {_cause(error)} {'' if is_refusal else self._problem}"
        problem = self._toolbox.secrets.mask(f"The MCP server {self.name} {problem}")
        log.warning(problem := one_line(problem, 600))
        raise ToolError("MCP_FAILED", problem, "A call may have taken effect. The next one connects again.")

    @contextlib.asynccontextmanager
    async def _in_use(self) -> AsyncIterator[None]:
        self._calls += 1
        if self._idle:
            self._idle.cancel()
        try:
            await self._survey(Watch.arm if self._calls == 1 else None)
            yield
        finally:
            self._calls -= 1
            if not self._calls and self._owner:
                self._idle = asyncio.get_running_loop().call_later(IDLE_SECONDS, self._owner.cancel)
            await to_completion(self._survey(_sweep_and_rest if not self._calls else None))

    async def _survey(self, act: Callable[[Watch], object] | None) -> None:
        async with self._watching:
            if act and self._watch:
                await asyncio.to_thread(act, self._watch)

    async def _connected(self) -> Client:
        if not self._is_up:
            await self.close()
            if not self._is_up:
                self._client = asyncio.Future()
                self._owner = asyncio.create_task(self._own(self._client))
        client, owner = self._client, self._owner
        assert owner
        waiting: list[asyncio.Future[Any]] = [client, owner]
        await asyncio.wait(waiting, return_when=asyncio.FIRST_COMPLETED)
        if not client.done():
            raise ConnectionError("it did not start.")
        return client.result()

    async def _own(self, ready: asyncio.Future[Client]) -> None:
        self._problem = ""
        with tempfile.TemporaryFile("a+b") as complaints:
            self._complaints = complaints
            try:
                async with contextlib.AsyncExitStack() as stack:
                    transport = await self._transport(stack, complaints)
                    ready.set_result(await stack.enter_async_context(Client(transport, cache=None)))
                    await asyncio.Event().wait()
            except Exception as error:  # noqa: BLE001
                self._problem = _cause(error)
            finally:
                complaints.seek(max(complaints.seek(0, os.SEEK_END) - 4000, 0))
                said = complaints.read().decode(errors="replace").partition("\n")[2]
                self._problem += " " + self._toolbox.secrets.mask(said)[-300:]
                await to_completion(self._survey(Watch.finish))
                self._watch = None

    async def _transport(self, stack: contextlib.AsyncExitStack, complaints: IO[bytes]) -> Any:
        server = self._server
        if server.url:
            timeout = httpx2.Timeout(None, connect=15)
            route: dict[str, Any] = {"proxy": net.proxy_for(server.url), "verify": net.certificates()}
            http = httpx2.AsyncClient(headers=server.headers, timeout=timeout, trust_env=False, **route)
            return streamable_http_client(server.url, http_client=await stack.enter_async_context(http))

        def prepare() -> launch.Launch:
            how = launch.prepare(server, self._toolbox, self.boundary)
            self._watch = how.watch
            return how

        how = await to_completion(asyncio.to_thread(prepare))
        command, *args = how.command if sys.platform == "win32" else [*_TELL_PID, *how.command]
        parameters = StdioServerParameters(command=command, args=args, env=how.variables, cwd=how.folder)
        return stdio_client(parameters, complaints)  # type: ignore[arg-type]


def _sweep_and_rest(watch: Watch) -> None:
    if watch.armed:
        watch.sweep()
        watch.rest()


def _cause(error: BaseException) -> str:
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    return str(getattr(error, "problem", error)) or type(error).__name__
