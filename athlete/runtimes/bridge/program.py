"""A runtime's program: a child that speaks lines of JSON, and that cannot outlive the bot."""

from __future__ import annotations

import asyncio
import contextlib
import json
import os
import re
import signal
import sys
from collections.abc import AsyncIterator
from pathlib import Path
from typing import Any

from athlete.events import Outcome
from athlete.host import to_completion, within
from athlete.text import one_line
from athlete.tools.shell import environment, keeper
from athlete.tools.toolbox import Toolbox

Json = dict[str, Any]

MAX_LINE = 2**28  # one line can hold pictures, or a whole turn's output
START_SECONDS = 60
INTERRUPT_SECONDS = 0.5  # then it is killed without having noted the interruption
_END_SECONDS = 2
_LEASH = Path(__file__).with_name("leash.py")
_PROXY = re.compile(r"(HTTPS?|ALL)_PROXY", re.IGNORECASE)


class Failure(Exception):
    """The program cannot go on. The text is for the user."""

    def __init__(self, detail: str, outcome: Outcome = "runtime_failed") -> None:
        super().__init__(detail)
        self.outcome = outcome


def has_own_login(toolbox: Toolbox) -> bool:
    return not (toolbox.settings.api_key or toolbox.settings.base_url)


def missing(extra: str) -> Failure:
    return Failure(f"pip install '.[{extra}]', in athlete's source folder", "runtime_missing")


def variables(toolbox: Toolbox, passed_on: str = "") -> dict[str, str]:
    """What commands get, the proxies with their logins, and the variables whose names match `passed_on`."""
    own = {name: value for name, value in os.environ.items() if _PROXY.fullmatch(name) or re.fullmatch(passed_on, name)}
    # It runs outside the sandbox, so it must not find its helpers where a command could have put them.
    roots = [root for root in toolbox.workspace.roots if root != Path(root.anchor)]
    path = [entry for entry in os.get_exec_path() if os.path.isabs(entry) and not within(Path(entry).resolve(), roots)]
    return environment.for_commands(toolbox.secrets) | own | {"PATH": os.pathsep.join(path)}


async def succeeds(command: list[str], env: dict[str, str]) -> bool:
    nothing = asyncio.subprocess.DEVNULL
    process = await asyncio.create_subprocess_exec(*command, env=env, stdin=nothing, stdout=nothing, stderr=nothing)
    try:
        return await asyncio.wait_for(process.wait(), START_SECONDS) == 0
    finally:
        if process.returncode is None:
            process.kill()


class Program:
    def __init__(self, name: str) -> None:
        self._name = name
        self._process: asyncio.subprocess.Process | None = None
        self._lifeline: int | None = None
        self._input: asyncio.WriteTransport | None = None
        self._complaint = b""
        self._listening: asyncio.Task[None] | None = None

    @property
    def alive(self) -> bool:
        return bool(self._process and self._process.returncode is None and self._lifeline is not None)

    async def start(self, command: list[str], folder: Path, env: dict[str, str]) -> None:
        try:
            await to_completion(self._start(command, folder, env))
        except OSError as error:
            raise Failure(f"{self._name} did not start: {error}") from None

    async def _start(self, command: list[str], folder: Path, env: dict[str, str]) -> None:
        held, self._lifeline = os.pipe()
        reading, writing = os.pipe()
        leashed = sys.platform != "win32"
        leash = [sys.executable, "-I", "-S", str(_LEASH), str(held), str(writing), keeper.__file__] if leashed else []
        pipe = asyncio.subprocess.PIPE
        try:
            self._process = await asyncio.create_subprocess_exec(
                *leash,
                *command,
                stdin=reading if leashed else pipe,
                stdout=pipe,
                stderr=pipe,
                cwd=folder,
                env=env,
                limit=MAX_LINE,
                pass_fds=[held, writing] if leashed else [],
                start_new_session=True,  # a signal to the bot's group must leave the leash alive to clean up
            )
            if leashed:
                loop = asyncio.get_running_loop()
                self._input, _ = await loop.connect_write_pipe(asyncio.Protocol, os.fdopen(os.dup(writing), "wb", 0))
            elif self._process.stdin:
                self._input = self._process.stdin.transport
        finally:
            for end in (held, reading, writing):
                os.close(end)
        self._listening = asyncio.create_task(self._listen())

    async def _listen(self) -> None:
        assert self._process and self._process.stderr
        while chunk := await self._process.stderr.read(65536):
            self._complaint = (self._complaint + chunk)[-8000:]

    def write(self, line: str) -> None:
        """A program that has died is noticed by whoever reads."""
        if self._input and not self._input.is_closing():
            self._input.write(line.encode())

    async def messages(self) -> AsyncIterator[Json]:
        """Raises `Failure` when they end."""
        assert self._process and self._process.stdout and self._listening
        with contextlib.suppress(ValueError):  # a line beyond even our limit
            while line := await self._process.stdout.readline():
                with contextlib.suppress(ValueError):  # a stray print
                    if isinstance(message := json.loads(line), dict):
                        yield message
        self._let_go()
        await asyncio.wait([self._listening], timeout=_END_SECONDS)
        said = re.sub(r"\x1b\[[\d;]*m", "", self._complaint.decode(errors="replace")).strip().splitlines()
        last_words = one_line(" ".join(said[-3:]), 2000)
        raise Failure(f"{self._name} ended unexpectedly{': ' if last_words else ''}{last_words}")

    def _let_go(self) -> None:
        if self._lifeline is not None:
            os.close(self._lifeline)
            self._lifeline = None

    async def close(self) -> None:
        """When this returns, it and all that it started are gone."""
        self._let_go()
        if self._input:
            self._input.close()
        if process := self._process:
            await to_completion(_ended(process))


async def _ended(process: asyncio.subprocess.Process) -> None:
    if sys.platform == "win32":  # there is no leash
        await asyncio.to_thread(keeper.signal_group, process.pid, signal.SIGTERM)
    try:
        await asyncio.wait_for(process.wait(), _END_SECONDS)
    except TimeoutError:
        with contextlib.suppress(ProcessLookupError):
            process.kill()
