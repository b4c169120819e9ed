"""One turn's shell. It starts on the first command, and nothing that it started outlives `close`."""

from __future__ import annotations

import asyncio
import os
import shutil

from athlete.host import in_thread, to_completion
from athlete.masking import Secrets
from athlete.tools.boundary import Boundary
from athlete.tools.errors import ToolError
from athlete.tools.sandbox.sandbox import Cell, Sandbox
from athlete.tools.shell import environment
from athlete.tools.shell.process import KeeperProcess, Ran


class Shell:
    def __init__(self, boundary: Boundary, sandbox: Sandbox | None, secrets: Secrets) -> None:
        self.has_sandbox = sandbox is not None
        self._boundary = boundary
        self._sandbox = sandbox
        self._secrets = secrets
        self._cell: Cell | None = None
        self._keepers: dict[bool, KeeperProcess] = {}
        self._bash: str | None = None

    async def run(self, command: str, seconds: float, *, pipefail: bool, read_only: bool, outside_sandbox: bool) -> Ran:
        self._bash = self._bash or shutil.which("bash")
        if not self._bash:
            raise ToolError("NO_SHELL", "bash is not installed.", "Tell the user. On Windows it comes with Git.")
        sandboxed = self.has_sandbox and not outside_sandbox
        try:
            if not ((keeper := self._keepers.get(sandboxed)) and keeper.alive):
                keeper = await to_completion(self._start(sandboxed))
            watch = self._cell.watch if self._cell else None
            if watch and watch.armed and not sandboxed:  # it may run git, which would obey what was planted
                await in_thread(lambda _: watch.sweep())
            elif watch and sandboxed and not (read_only or watch.armed):
                await in_thread(lambda _: watch.arm())
            options = ["-o", "pipefail"] if pipefail else []
            arguments = [self._bash, "--noprofile", "--norc", *options, "-c", command]
            ran = await keeper.run(arguments, self._boundary.workspace.folder, seconds)
            if watch and watch.armed and sandboxed:
                ran.notes += await in_thread(lambda _: watch.sweep())
                if not ran.left_processes:
                    watch.rest()
            elif watch and watch.armed:  # what an approved command sets up is the user's wish
                await in_thread(lambda _: watch.arm())
        except asyncio.CancelledError:
            await self.close()
            raise
        return ran

    async def close(self) -> None:
        if self._keepers or self._cell:
            await to_completion(self._close())

    async def _close(self) -> None:
        keepers, self._keepers = self._keepers.values(), {}
        await asyncio.gather(*(keeper.close() for keeper in keepers))
        if cell := self._cell:
            self._cell = None
            await asyncio.to_thread(cell.watch.finish)

    async def _start(self, sandboxed: bool) -> KeeperProcess:
        self._boundary.temporary.mkdir(parents=True, exist_ok=True)
        variables = environment.for_commands(self._secrets) | {"TMPDIR": str(self._boundary.temporary)}
        wrapper = []
        if sandboxed and self._sandbox:
            self._cell = self._cell or await asyncio.to_thread(self._sandbox.cell, self._boundary)
            wrapper, variables = self._cell.wrapper, variables | self._cell.variables
        elif agent := os.environ.get("SSH_AUTH_SOCK"):  # an approved `git push` needs it
            variables["SSH_AUTH_SOCK"] = agent
        self._keepers[sandboxed] = await KeeperProcess.start(wrapper, variables)
        return self._keepers[sandboxed]
