"""What the terminal's two faces share: typed text becomes a message, and a delivery is shown."""

from __future__ import annotations

import asyncio
import os
import shutil
import time
from dataclasses import replace
from datetime import datetime
from pathlib import Path

from athlete.config import Settings
from athlete.gateway.channel import (
    Attachment,
    Channel,
    Connection,
    Envelope,
    Identity,
    Inbound,
    Intake,
    Kind,
    Outbound,
    Part,
    Permanent,
    Piece,
    Policy,
)

MAX_FILE = 200 * 2**20
FILE_MARK = "File: "


class TerminalChannel(Channel):
    """Each terminal is a chat of its own, and its user is the owner."""

    name = "terminal"

    def __init__(self, settings: Settings, chat: str, sent_files: Path, opening: list[str]) -> None:
        self.chat = chat
        self.connection = Connection()
        self.policy = Policy(
            allowed=(chat,),
            allow_list_setting="",
            progress=settings.progress or "events",
            max_download=MAX_FILE,
            max_upload=MAX_FILE,
            language=locale_language(),
            is_rationed=False,
            is_lasting=False,
        )
        self._sent_files = sent_files
        self._opening = opening
        self._attached = b""
        self._position = 0

    async def converse(self, intake: Intake) -> None:
        raise NotImplementedError

    def show(self, kind: Kind, parts: list[Part]) -> None:
        raise NotImplementedError

    async def listen(self, intake: Intake) -> None:
        for command in self._opening:
            await self.say(intake, command)
        intake.caught_up()
        await self.converse(intake)

    async def say(self, intake: Intake, text: str, attached: bytes = b"") -> None:
        position = self._next_position()
        message = Inbound(self.chat, self.chat, str(position), "", position, time.time(), text)
        if attached:
            self._attached = attached
            message = replace(message, attachments=[Attachment("", "stdin", size=len(attached))])
        await intake.receive([message])

    def _next_position(self) -> int:
        self._position = max(self._position + 1, time.time_ns() // 1000)
        return self._position

    async def identify(self) -> Identity:
        return Identity(self.name)

    async def fetch(self, attachment: Attachment) -> bytes:
        if not self._attached:
            raise Permanent("the piped input went with the process that read it")
        return self._attached

    def render(self, message: Outbound) -> list[Piece]:
        parts = [vars(part) for part in message.parts if part.text.strip()]
        return [{"parts": parts, "file": message.file and vars(message.file)}]

    async def send(self, envelope: Envelope, piece: Piece) -> int:
        parts = [Part(envelope.preface)] * bool(envelope.preface) + [Part(**part) for part in piece["parts"]]
        if file := piece["file"]:
            parts.append(Part(FILE_MARK + str(await asyncio.to_thread(self._keep, file["path"], file["name"]))))
        self.show(envelope.kind, parts)
        return self._next_position()

    def _keep(self, path: str, name: str) -> Path:
        """The copy that was queued is about to be deleted, and the original may have changed or be temporary."""
        folder = self._sent_files / f"{datetime.now():%Y%m%d-%H%M%S}-{Path(path).stem[:4]}"
        folder.mkdir(parents=True, exist_ok=True)
        return Path(shutil.copyfile(path, folder / name))


def locale_language() -> str:
    return next(filter(None, map(os.environ.get, ("LC_ALL", "LC_MESSAGES", "LANG"))), "en")
