"""Finds the owner's id: whoever sends the code that only the terminal shows."""

from __future__ import annotations

import asyncio
import contextlib
import re
import secrets
import time
from collections import Counter
from dataclasses import replace

from athlete.errors import SetupError
from athlete.gateway import compose
from athlete.gateway.channel import Channel, ChannelError, Envelope, Inbound, Offset
from athlete.gateway.inbox import Inbox
from athlete.gateway.session_map import SessionMap
from athlete.gateway.words import Words
from athlete.store import Database

LIFE_SECONDS = 600
GUESSES_A_SENDER = 5
_ALPHABET = "ABCDEFGHJKMNPQRSTUVWXYZ23456789"  # none that looks like another
_WELCOME = (
    "Paired: you are my owner. Send me a task, or /help.",
    "配对成功，你是我的主人。发一个任务给我，或发送 /help。",
)


class Pairing:
    """Takes the gateway's place while nobody is allowed yet."""

    def __init__(self, channel: Channel) -> None:
        self.code = "".join(secrets.choice(_ALPHABET) for _ in range(8))
        self._channel = channel
        self._expires_at = time.time() + LIFE_SECONDS
        self._guesses: Counter[str] = Counter()
        self._offsets: dict[str, tuple[int, float]] = {}
        self._winner: asyncio.Future[Inbound] = asyncio.Future()

    async def wait(self) -> Inbound:
        listening = asyncio.create_task(self._channel.listen(self))
        try:
            while not self._winner.done():
                if time.time() > self._expires_at:
                    raise SetupError("The code has expired. Run the command again for a new one.")
                if listening.done():
                    listening.result()
                await asyncio.wait([self._winner], timeout=1)
        finally:
            listening.cancel()
            await asyncio.wait([listening])
        return self._winner.result()

    async def welcome(self, db: Database, message: Inbound) -> None:
        """The platform will offer the code's message again, and its receipt keeps it from becoming a task."""
        sessions = SessionMap(db, self._channel.name, (message.sender,))
        peer = sessions.peer(message.chat, message.sender)
        with db.transaction():
            sessions.enter(peer, message, lasting=True)
            Inbox(db, peer.id).add(replace(message, text=""), "done", sessions.current(peer))
        [piece] = self._channel.render(
            compose.plain(Words(message.language or self._channel.policy.language)(_WELCOME))
        )
        with contextlib.suppress(ChannelError):
            await self._channel.send(Envelope(message.chat, message.thread, message.id, "reply", ""), piece)

    async def receive(self, messages: list[Inbound], offset: Offset | None = None) -> None:
        for message in messages:
            guess = re.sub(r"^/start|\W", "", message.text.strip()).upper()
            if len(guess) != len(self.code) or message.forwarded_from or time.time() > self._expires_at:
                continue
            self._guesses[message.sender] += 1
            if self._guesses[message.sender] <= GUESSES_A_SENDER and secrets.compare_digest(
                guess.encode(), self.code.encode()
            ):
                self._winner.set_result(message)
                await asyncio.Future()  # nothing more is confirmed, so what follows reaches the service
        if offset:
            self._offsets[offset.account] = offset.value, time.time()

    def offset(self, account: str) -> tuple[int, float] | None:
        return self._offsets.get(account)

    def known_chats(self) -> dict[str, int]:
        return {}

    def caught_up(self) -> None:
        """No work waits for that."""

    async def pause(self, chat: str) -> bool:
        return False
