"""The bot's side of a keeper process."""

from __future__ import annotations

import asyncio
import contextlib
import json
import os
import signal
import sys
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from athlete.tools.errors import ToolError

_SOURCE = Path(__file__).with_name("keeper.py").read_text(encoding="utf-8")
_END_SECONDS = 1.5


@dataclass
class Ran:
    ending: Literal["exit", "timeout", "flood"]
    status: int
    output: str
    left_processes: bool
    notes: list[str] = field(default_factory=list)


def keeper_command(*, sandboxed: bool) -> list[str]:
    return [os.path.realpath(sys.executable), "-I", "-S", "-c", _SOURCE, "sandboxed" if sandboxed else "bare"]


class KeeperProcess:
    def __init__(self, process: asyncio.subprocess.Process, sandboxed: bool) -> None:
        self._process = process
        self._sandboxed = sandboxed
        self._groups: list[int] = []

    @classmethod
    async def start(cls, wrapper: list[str], environment: dict[str, str]) -> KeeperProcess:
        pipe = asyncio.subprocess.PIPE
        process = await asyncio.create_subprocess_exec(
            *wrapper,
            *keeper_command(sandboxed=bool(wrapper)),
            stdin=pipe,
            stdout=pipe,
            stderr=pipe,
            env=environment,
            start_new_session=True,  # a signal to the bot's group must leave it alive to clean up
        )
        return cls(process, sandboxed=bool(wrapper))

    @property
    def alive(self) -> bool:
        return self._process.returncode is None

    async def run(self, arguments: list[str], folder: Path, seconds: float) -> Ran:
        requests, replies = self._process.stdin, self._process.stdout
        assert requests and replies
        requests.write(json.dumps({"arguments": arguments, "folder": str(folder), "seconds": seconds}).encode() + b"\n")
        try:
            async with asyncio.timeout(seconds + 10):
                while "group" in (header := json.loads(await replies.readline())):
                    self._groups.append(header["group"])
                output = await replies.readexactly(header["size"])
        except (ValueError, EOFError, TimeoutError):
            problem = f"The shell ended abnormally, and the command's outcome is unknown. {await self.close()}"
            raise ToolError("SHELL_DIED", problem, "Look at what the command did before you run it again.") from None
        return Ran(header["ending"], header["status"], output.decode(errors="replace"), header["left"])

    async def close(self) -> str:
        """End it and all that it started. Returns what it said on its way out."""
        assert self._process.stdin
        self._process.stdin.close()
        try:
            _, complaint = await asyncio.wait_for(self._process.communicate(), _END_SECONDS)
        except TimeoutError:
            with contextlib.suppress(ProcessLookupError):
                self._process.kill()
            complaint = b""
        if self._process.returncode != 0 and not self._sandboxed and sys.platform != "win32":
            while self._groups:  # it was killed before it could clean up
                with contextlib.suppress(OSError):
                    os.killpg(self._groups.pop(), signal.SIGKILL)
        return complaint.decode(errors="replace").strip()[-300:]
