"""One Claude Code process under the SDK's client. Importing this takes a second, so it is done on a thread.

The transport is athlete's: the SDK's own gives the program the bot's whole environment, and lets it outlive a kill.
"""

from __future__ import annotations

import asyncio
import json
from collections.abc import AsyncIterator
from pathlib import Path
from typing import Any

import claude_agent_sdk as sdk

from athlete.runtimes.bridge import offer
from athlete.runtimes.bridge.host import Host, pictures
from athlete.runtimes.bridge.program import Failure, Json, Program
from athlete.runtimes.claude.gate import Gate
from athlete.runtimes.claude.setup import Setup
from athlete.tools.base import Tool
from athlete.tools.schemas import schema_of

_FLAGS = (
    *("--input-format=stream-json", "--output-format=stream-json", "--verbose", "--include-partial-messages"),
    *("--permission-mode=default", "--permission-prompt-tool=stdio", "--system-prompt-snapshot=off"),
    *("--setting-sources=", "--strict-mcp-config"),  # settings can name hooks and servers, and allow tools
)
_IDLE = "No task is running."


class _Transport(sdk.Transport):
    def __init__(self, program: Program) -> None:
        self._program = program

    async def connect(self) -> None:
        """It is running already."""

    async def write(self, data: str) -> None:
        self._program.write(data)

    def read_messages(self) -> AsyncIterator[Json]:
        return self._program.messages()

    async def end_input(self) -> None:
        await self._program.close()

    async def close(self) -> None:
        await self._program.close()

    def is_ready(self) -> bool:
        return self._program.alive


class Client:
    def __init__(self, tools: dict[str, list[type[Tool]]]) -> None:
        self.serving: tuple[Host, Gate] | None = None
        self._program = Program("Claude Code")
        served: dict[str, list[sdk.SdkMcpTool[Any]]] = {}
        for group, some in tools.items():
            server = group.removeprefix("mcp_") if offer.is_server(group) else "athlete"
            prefix = f"{group}_" if offer.is_server(group) else ""
            served.setdefault(server, []).extend(self._served(tool, prefix) for tool in some)
        self._servers = list(served)
        options = sdk.ClaudeAgentOptions(
            mcp_servers={name: sdk.create_sdk_mcp_server(name, tools=some) for name, some in served.items()},
            can_use_tool=self._may_use,
            hooks={
                "PreToolUse": [sdk.HookMatcher(hooks=[self._before], on_failure="block")],
                "PostToolUse": [sdk.HookMatcher(hooks=[self._after])],
            },
        )
        self._sdk = sdk.ClaudeSDKClient(options, _Transport(self._program))
        self._messages = self._sdk.receive_messages()

    @classmethod
    async def start(cls, setup: Setup, folder: Path, flags: list[str], tools: dict[str, list[type[Tool]]]) -> Client:
        client = cls(tools)
        servers = json.dumps({"mcpServers": {name: {"type": "sdk", "name": name} for name in client._servers}})
        try:
            command = [setup.program(), *_FLAGS, f"--mcp-config={servers}", *flags]
            await client._program.start(command, folder, setup.variables())
            try:
                await client._sdk.connect()
            except Exception as error:  # noqa: BLE001 - the SDK raises plain ones
                raise Failure(str(error)) from None
        except BaseException:
            await client.close()
            raise
        return client

    @property
    def reusable(self) -> bool:
        return self._program.alive

    async def send(self, message: str, content: str | list[Json], *, verbatim: bool = True) -> None:
        """Verbatim text is never a slash command, and an `@file` in it reads no file."""

        async def one() -> AsyncIterator[Json]:
            user = {"role": "user", "content": content}
            yield {"type": "user", "uuid": message, "message": user} | ({"client_composed": True} if verbatim else {})

        await self._sdk.query(one())

    async def receive(self) -> sdk.Message:
        try:
            return await anext(self._messages)
        except Exception as error:  # noqa: BLE001 - the SDK raises plain ones
            raise Failure(str(error) or "Claude Code ended unexpectedly") from None

    async def interrupt(self) -> None:
        try:
            await self._sdk.interrupt()
        except Exception as error:  # noqa: BLE001 - the SDK raises plain ones
            raise Failure(str(error)) from None

    async def close(self) -> None:
        await self._program.close()
        await self._sdk.disconnect()

    async def _before(self, *_: object) -> Any:
        """Without this, reads and plain commands would skip the gate."""
        return {"hookSpecificOutput": {"hookEventName": "PreToolUse", "permissionDecision": "ask"}}

    async def _may_use(self, name: str, arguments: Json, _: object) -> sdk.PermissionResult:
        if not self.serving:
            return sdk.PermissionResultDeny(message=_IDLE)
        host, gate = self.serving
        if isinstance(decision := await host.spawn(gate.decide(name, arguments)), str):
            return sdk.PermissionResultDeny(message=decision)
        return sdk.PermissionResultAllow(updated_input=decision)

    async def _after(self, call: Any, *_: object) -> Any:
        output = call["tool_response"]
        if not self.serving or (seen := self.serving[1].seen(call["tool_name"], output)) == output:
            return {}
        return {"hookSpecificOutput": {"hookEventName": "PostToolUse", "updatedToolOutput": seen}}

    def _served(self, tool: type[Tool], prefix: str) -> sdk.SdkMcpTool[Any]:
        async def call(arguments: Json) -> Json:
            if not self.serving:
                return {"content": [{"type": "text", "text": _IDLE}], "is_error": True}
            host = self.serving[0]
            result = await host.spawn(host.calls.run(tool.name, arguments))
            images = await asyncio.to_thread(pictures, result.images)
            content = [{"type": "image", "mimeType": kind, "data": data} for kind, data in images]
            return {"content": [{"type": "text", "text": result.text}, *content], "is_error": not result.ok}

        schema = schema_of(tool)
        return sdk.SdkMcpTool(tool.name.removeprefix(prefix), schema["description"], schema["parameters"], call)
