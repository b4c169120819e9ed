"""Hands messages to the gateway: live events, and after each connection what the history shows was missed."""

from __future__ import annotations

import asyncio
import logging
import sqlite3
import time
from typing import Any

import tenacity

from athlete.feishu import content, inbound, sdk
from athlete.feishu.api import Api
from athlete.gateway.channel import ChannelError, Inbound, Intake, NeedsOwner, Offset, Permanent, Reformat

log = logging.getLogger(__name__)

OVERLAP_MS = 300_000  # events can arrive out of order, so the history is read from a little earlier
HOLD_SECONDS = 1.5  # a live event waits this long for the older ones, which still acknowledges it within 3 s
ATTEMPTS = 8
MALFORMED = (*content.UNREADABLE, sdk.UnmarshalException)


class Receiver:
    def __init__(self, api: Api, intake: Intake) -> None:
        self._api = api
        self._intake = intake
        self._behind: dict[str, asyncio.Task[None]] = {}
        """Chats whose history has not been read to its end on this connection."""
        self._hold_until = 0.0
        self._untried: set[str] = set()
        self._turns = asyncio.Semaphore(5)

    def connected(self) -> None:
        self.close()
        self._hold_until = time.monotonic() + HOLD_SECONDS
        chats = self._intake.known_chats()
        self._untried = set(chats)
        self._behind = {chat: asyncio.create_task(self._catch_up(chat, first)) for chat, first in chats.items()}
        if not chats:
            self._intake.caught_up()

    def close(self) -> None:
        for task in self._behind.values():
            task.cancel()

    async def receive(self, event: dict[str, Any]) -> None:
        try:
            if event["header"]["event_type"] != "im.message.receive_v1":
                return
            message = inbound.from_event(sdk.P2ImMessageReceiveV1Data(event["event"]))
        except MALFORMED as problem:
            log.warning("feishu: skipped an event that is malformed: %r", problem)
            return
        if not message:
            return
        if (task := self._behind.get(message.chat)) and task.done():  # it gave up, and Feishu seems to be back
            first = self._intake.known_chats()[message.chat]
            task = self._behind[message.chat] = asyncio.create_task(self._catch_up(message.chat, first))
            self._hold_until = time.monotonic() + HOLD_SECONDS
        if task:
            await asyncio.wait([task], timeout=max(self._hold_until - time.monotonic(), 0))
        # While there is a gap before this message, the offset must not move past the gap.
        await self._intake.receive(
            [message], None if message.chat in self._behind else self._offset(message.chat, message.sent_at)
        )

    async def _catch_up(self, chat: str, first_position: int) -> None:
        retrying = tenacity.AsyncRetrying(
            retry=tenacity.retry_if_exception_type((ChannelError, sqlite3.Error, OSError)),
            wait=tenacity.wait_exponential(),
            stop=tenacity.stop_after_attempt(ATTEMPTS),
            before_sleep=lambda state: self._note(chat, state),
            reraise=True,
        )
        try:
            await retrying(self._read_history, chat, inbound.milliseconds(first_position))
            del self._behind[chat]
        except (ChannelError, sqlite3.Error, OSError) as failure:
            log.warning("feishu: could not look for missed messages, and will at the next message: %s", failure)
        self._tried(chat)

    def _note(self, chat: str, state: tenacity.RetryCallState) -> None:
        if state.outcome and isinstance(
            state.outcome.exception(), NeedsOwner | Permanent | Reformat
        ):  # no use in waiting
            self._tried(chat)

    def _tried(self, chat: str) -> None:
        self._untried.discard(chat)
        if not self._untried:
            self._intake.caught_up()

    async def _read_history(self, chat: str, first_ms: int) -> None:
        stored = self._intake.offset(self._account(chat))
        since = max(stored[0] - OVERLAP_MS if stored else 0, first_ms)
        page = ""
        while True:
            async with self._turns:
                items, page = await self._api.history(chat, since // 1000, page)
            if items:
                messages = [
                    message for message in map(_parsed, items) if message and message.sent_at * 1000 >= since - 1
                ]
                await self._intake.receive(messages, self._offset(chat, int(items[-1].create_time) / 1000))
            if not page:
                return

    def _account(self, chat: str) -> str:
        return f"feishu:{self._api.app_id}:{chat}"

    def _offset(self, chat: str, sent_at: float) -> Offset:
        stored = self._intake.offset(self._account(chat))
        return Offset(self._account(chat), max(round(sent_at * 1000), stored[0] if stored else 0))


def _parsed(item: sdk.Message) -> Inbound | None:
    try:
        return inbound.from_history(item)
    except MALFORMED as problem:
        log.warning("feishu: skipped a message that is malformed: %r", problem)
        return None
