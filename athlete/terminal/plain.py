"""The terminal without a screen of its own: `athlete run`, and a chat whose lines are piped in."""

from __future__ import annotations

import asyncio
import concurrent.futures
import contextlib
import io
import json
import re
import signal
import sys
import threading
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TextIO

from athlete.config import Settings
from athlete.errors import SetupError
from athlete.events import End, Event, Text
from athlete.gateway.channel import PROGRESS, Intake, Kind, Part
from athlete.gateway.turns import Turn
from athlete.terminal.channel import FILE_MARK, MAX_FILE, TerminalChannel
from athlete.text import decode, is_binary, megabytes, visible, well_formed

MAX_INLINE_BYTES = 20_000
QUIT = ("quit", "exit", "/quit", "/exit")


@dataclass(frozen=True)
class Task:
    text: str
    attached: bytes = b""

    @classmethod
    def read(cls, prompt: str) -> Task:
        """With what is piped in: short text as part of the request, and anything else as a file."""
        piped = b"" if not sys.stdin or sys.stdin.isatty() else sys.stdin.buffer.read(MAX_FILE + 1)
        if len(piped) > MAX_FILE:
            raise SetupError(f"The piped input is over {megabytes(MAX_FILE)}. Put it in the project folder instead.")
        if piped and len(piped) <= MAX_INLINE_BYTES and not is_binary(piped):
            prompt, piped = f"{prompt}\n\n{decode(piped)[0]}", b""
        if not (prompt.strip() or piped):
            raise SetupError('There is no task. Give one as in: athlete run "summarise README.md"')
        return cls(well_formed(prompt.strip()), piped)


class PlainChannel(TerminalChannel):
    def __init__(
        self, settings: Settings, chat: str, sent_files: Path, opening: list[str], task: Task | None, as_json: bool
    ) -> None:
        super().__init__(settings, chat, sent_files, opening)
        self.policy = replace(self.policy, attended=not task or bool(sys.stdin and sys.stdin.isatty()))
        self.last_end: End | None = None
        self._task = task
        self._as_json = as_json
        self._secrets = settings.secrets()
        self._is_under_way = False

    def observe(self, turn: Turn, event: Event) -> None:
        if isinstance(event, End):
            self.last_end = event
        if self._as_json and not (isinstance(event, Text) and not event.text):
            kind = re.sub(r"\B(?=[A-Z])", "_", type(event).__name__).lower()
            self._emit({"type": kind, "session": turn.session, **vars(event)})

    def _emit(self, event: dict[str, object]) -> None:
        _print(self._secrets.mask(json.dumps(event, default=vars, ensure_ascii=False)), sys.stdout)

    async def converse(self, intake: Intake) -> None:
        interrupted = asyncio.Event()
        with _on_interrupt(interrupted):
            talking = asyncio.create_task(self._talk(intake))
            talking.add_done_callback(lambda _: interrupted.set())
            try:
                await interrupted.wait()
                if talking.done():
                    talking.result()
                    return
            finally:
                talking.cancel()
            await self.say(intake, "/stop")
            await intake.pause(self.chat)

    async def _talk(self, intake: Intake) -> None:
        at_gate = await intake.pause(self.chat)
        self._is_under_way = True
        if self._task:
            await self.say(intake, self._task.text, self._task.attached)
            at_gate = await intake.pause(self.chat)
        while at_gate or not self._task:
            line = await _next_line()
            if not line or (not at_gate and line.strip().lower() in QUIT):
                if at_gate:  # nobody is left to answer
                    await self.say(intake, "/stop")
                    await intake.pause(self.chat)
                return
            await self.say(intake, line.strip())
            at_gate = await intake.pause(self.chat)

    def show(self, kind: Kind, parts: list[Part]) -> None:
        text = "\n\n".join(part.text for part in parts)
        if self._as_json and kind == "file":
            *caption, path = (part.text for part in parts)
            self._emit({"type": kind, "path": path.removeprefix(FILE_MARK), "caption": "\n".join(caption)})
        elif self._as_json and kind == "reply":
            self._emit({"type": kind, "text": text})
        elif self._as_json and kind != "gate":
            return
        elif kind in PROGRESS or not self._is_output(kind, parts):
            _print(text, sys.stderr)
        else:
            _print(text, sys.stdout)

    def _is_output(self, kind: Kind, parts: list[Part]) -> bool:
        """For one task, only the model's answer is, or the reply if the task was a command."""
        if not self._task:
            return True
        if kind == "answer":
            return self._is_under_way and any(part.style == "markdown" for part in parts)
        return self._is_under_way and kind == "reply" and self._task.text.startswith("/")


def _print(text: str, stream: TextIO) -> None:
    with contextlib.suppress(BrokenPipeError):  # as after `| head`
        print(visible(text) if stream.isatty() else text, file=stream, flush=True)


async def _next_line() -> str:
    """On a daemon thread, so that waiting for a line never keeps the process from ending."""
    line: concurrent.futures.Future[bytes] = concurrent.futures.Future()
    line.set_running_or_notify_cancel()
    stdin = io.FileIO(0, closefd=False)  # Python aborts at exit if a thread holds the buffered one
    threading.Thread(target=lambda: line.set_result(stdin.readline()), daemon=True).start()
    return (await asyncio.wrap_future(line)).decode(errors="replace")


@contextlib.contextmanager
def _on_interrupt(event: asyncio.Event) -> Iterator[None]:
    loop = asyncio.get_running_loop()
    before = signal.signal(signal.SIGINT, lambda *_: loop.call_soon_threadsafe(event.set))
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, before)
