"""Claude Code behind the runtime contract. Each session is one of Claude's, in a process of its own."""

from __future__ import annotations

import asyncio
import functools
import importlib
import logging
import shlex
import tempfile
import uuid
from contextlib import AbstractAsyncContextManager
from pathlib import Path
from typing import TYPE_CHECKING

from athlete.events import Said, Usage
from athlete.host import trusted_program
from athlete.runtimes.bridge import offer
from athlete.runtimes.bridge.host import Host
from athlete.runtimes.bridge.instructions import instructions
from athlete.runtimes.bridge.pool import Pool
from athlete.runtimes.bridge.program import Failure, succeeds
from athlete.runtimes.bridge.records import Found, TurnRecord
from athlete.runtimes.bridge.runtime import Bridge
from athlete.runtimes.claude import gate, log
from athlete.runtimes.claude.setup import Setup
from athlete.store import Database
from athlete.tools.base import Tool
from athlete.tools.toolbox import Toolbox

if TYPE_CHECKING:
    from athlete.runtimes.claude.client import Client

logger = logging.getLogger(__name__)
logging.getLogger("claude_agent_sdk").setLevel(logging.CRITICAL)  # its errors reach the turn too


class ClaudeRuntime(Bridge):
    name = "claude"
    title = "Claude Code"

    def __init__(self, db: Database, toolbox: Toolbox) -> None:
        super().__init__(db, toolbox)
        self.setup = Setup(toolbox)
        self._pool: Pool[Client] = Pool(toolbox.workspace.state)

    async def _play(self, host: Host) -> Found:
        async with self._opened(host) as client:
            from athlete.runtimes.claude.turn import Turn

            if not host.record.sent and (path := self._log(host.session.thread)):
                host.record.offset = path.stat().st_size
            return await Turn(client, host, gate.Gate(host, self.setup.home)).run()

    def _opened(self, host: Host) -> AbstractAsyncContextManager[Client]:
        """Claude Code takes its instructions only when it starts, so a change in them starts it again."""
        workspace = host.context.boundary.workspace
        parts = instructions(host.kit, ("AGENTS.md", "CLAUDE.md"))
        parts["athlete"] += f"\n{gate.HOW}"
        prompt = "\n\n".join(filter(None, parts.values()))
        flags = [
            f"--tools={','.join(gate.READING + (() if workspace.read_only else gate.WRITING))}",
            self.setup.model_flag(host.model),
        ]
        fit = prompt, flags, workspace.folder, [group.name for group in offer.groups(host.context)]
        return self._pool.use(host.context.turn.session, fit, functools.partial(self._open, host, prompt, flags))

    async def _open(self, host: Host, prompt: str, flags: list[str]) -> Client:
        folder, tools = host.context.boundary.workspace.folder, await offer.tools(host.context)
        start = functools.partial(self._start, folder, "--append-system-prompt-file", prompt, tools)
        if self._log(host.session.thread):
            try:
                return await start([*flags, f"--resume={host.session.thread}"])
            except Failure as failure:  # if a new session fails too, the fault is not this one's, and it is kept
                logger.warning("session %s: %s", host.context.turn.session, failure)
        client = await start([*flags, f"--session-id={(name := str(uuid.uuid4()))}"])
        host.begin_thread(name)
        return client

    async def _start(
        self, folder: Path, option: str, prompt: str, tools: dict[str, list[type[Tool]]], flags: list[str]
    ) -> Client:
        self.setup.program()
        try:
            await asyncio.to_thread(importlib.import_module, "athlete.runtimes.claude.turn")
        except ImportError as error:
            raise Failure(f"the Claude Agent SDK cannot be loaded: {error}") from None
        from athlete.runtimes.claude.client import Client

        # In a file, since anyone on the machine can read a command line.
        self.setup.scratch.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=self.setup.scratch) as private:
            (file := Path(private, "prompt")).write_text(prompt, encoding="utf-8")
            return await Client.start(self.setup, folder, [*flags, f"{option}={file}"], tools)

    def _log(self, name: str) -> Path | None:
        return log.path_of(self.setup.home, name)

    async def _find(self, name: str, record: TurnRecord) -> Found:
        return await asyncio.to_thread(lambda: log.find(self._log(name), record))

    async def transcript(self, session: str, after: str) -> list[Said]:
        name = self.records(session).session().thread
        return self._masked(await asyncio.to_thread(lambda: log.transcript(self._log(name), after)))

    async def _compact(self, host: Host) -> bool:
        async with self._opened(host) as client:
            from athlete.runtimes.claude.turn import quiet_turn

            if not host.session.has_history:  # the conversation was gone
                return False
            _, usage, compacted = await quiet_turn(client, "/compact", verbatim=False)
        if compacted:
            host.show(usage)
        return compacted

    async def complete(self, system: str, text: str) -> tuple[str, Usage]:
        flags = ["--tools=", "--no-session-persistence", self.setup.model_flag(self._toolbox.settings.model)]
        client = await self._start(self.setup.scratch, "--system-prompt-file", system, {}, flags)
        try:
            from athlete.runtimes.claude.turn import quiet_turn

            return (await quiet_turn(client, text, verbatim=True))[:2]
        finally:
            await client.close()

    def _login_command(self) -> str:
        program = "claude" if trusted_program("claude", self._toolbox.workspace.roots) else self.setup.program()
        return f"{shlex.quote(program)} auth login"

    async def _is_logged_in(self) -> bool:
        return await succeeds([self.setup.program(), "auth", "status"], self.setup.variables())

    async def close(self) -> None:
        await self._pool.close()
