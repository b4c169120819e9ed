"""The installed command in a pseudo-terminal, with an emulator to read what a user would see."""

import asyncio
import contextlib
import os

import pexpect
import pyte

from tests.support.stage import ATHLETE
from tests.support.waiting import changed, until


class Screen:
    def __init__(self, bot, *arguments):
        self.raw = b""
        self._screen = pyte.Screen(100, 60)
        self._stream = pyte.ByteStream(self._screen)
        environment = bot.env | {"TERM": "xterm"}
        self._child = pexpect.spawn(ATHLETE, list(arguments), cwd=bot.project, env=environment, dimensions=(60, 100))
        self._screen.write_process_input = self.type  # it is asked where the cursor is
        asyncio.get_running_loop().add_reader(self._child.child_fd, self._read)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        print(self.text)
        asyncio.get_running_loop().remove_reader(self._child.child_fd)
        self._child.close(force=True)

    def _read(self):
        with contextlib.suppress(OSError):
            self.raw += (data := os.read(self._child.child_fd, 65536))
            self._stream.feed(data)
        changed()

    @property
    def text(self):
        return "\n".join(line.rstrip() for line in self._screen.display).rstrip()

    def type(self, keys):
        os.write(self._child.child_fd, keys.encode())

    async def shows(self, text):
        await until(lambda: text in self.text)

    async def answer(self, question, text):
        await until(lambda: question in self.text.rpartition("\n")[2] and self.text.endswith(":"))
        before = self.text
        self.type(f"{text}\r")
        await until(lambda: self.text != before)

    async def idle(self):
        await until(lambda: self.text.endswith("›") and "Working" not in self.text)

    async def status(self):
        await until(lambda: not self._child.isalive())
        return self._child.exitstatus
