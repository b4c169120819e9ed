"""Signs of life in a chat: a reaction, typing and a draft. All are best effort, and none holds up an answer."""

from __future__ import annotations

import asyncio
import logging
import time
from collections import deque
from collections.abc import Callable, Coroutine
from typing import Any

from athlete.events import TextDelta
from athlete.gateway.channel import ChannelError, Inbound, Permanent, Retry
from athlete.gateway.chat import Chat
from athlete.gateway.turns import Turn

log = logging.getLogger(__name__)

HEAD_START = 0.05  # the request to the model goes out first
FIRST_DRAFT = 0.25  # an answer that is complete by then needs no draft
DRAFT_SECONDS = 1.0
DRAFT_CHARS = 4000


class Presence:
    def __init__(self, chat: Chat) -> None:
        self._chat = chat
        self._unacknowledged: deque[Inbound] = deque(maxlen=10)
        self._draft = ""
        self._drafts_refused = False
        self._quiet_until = 0.0
        self._tasks: dict[str, asyncio.Task[None]] = {}

    def acknowledge(self, message: Inbound) -> None:
        self._unacknowledged.append(message)
        self._start("reactions", self._react)

    def working(self, turn: Turn) -> None:
        self._drafts_refused = False
        self._start("typing", lambda: self._type(turn))

    def stream(self, turn: Turn, delta: TextDelta) -> None:
        self._draft = (("" if delta.first else self._draft) + delta.text)[-DRAFT_CHARS:]
        if not self._drafts_refused:
            self._start("draft", lambda: self._show_drafts(turn))

    def end_draft(self) -> None:
        self._cancel("draft")

    def idle(self) -> None:
        self._cancel("draft", "typing")

    def close(self) -> None:
        self._cancel(*self._tasks)

    def _start(self, name: str, work: Callable[[], Coroutine[Any, Any, None]]) -> None:
        if name not in self._tasks or self._tasks[name].done():
            self._tasks[name] = asyncio.create_task(work())

    def _cancel(self, *names: str) -> None:
        for name in names:
            if task := self._tasks.pop(name, None):
                task.cancel()

    async def _react(self) -> None:
        await _lull()
        while self._unacknowledged:
            await self._try(self._chat.channel.acknowledge, self._unacknowledged.popleft())

    async def _type(self, turn: Turn) -> None:
        await _lull()
        while True:
            await self._try(self._chat.channel.show_typing, self._chat.peer.chat, turn.thread)
            await asyncio.sleep(self._chat.channel.policy.typing_seconds)

    async def _show_drafts(self, turn: Turn) -> None:
        is_rationed = self._chat.channel.policy.is_rationed
        await asyncio.sleep(FIRST_DRAFT if is_rationed else HEAD_START)
        shown = ""
        while shown != self._draft and not self._drafts_refused:
            shown = self._draft
            text = self._chat.service.secrets.mask(shown)
            error = await self._try(self._chat.channel.show_draft, self._chat.peer.chat, turn.thread, turn.id, text)
            self._drafts_refused = isinstance(error, Permanent)
            await asyncio.sleep(DRAFT_SECONDS if is_rationed else 2 * HEAD_START)

    async def _try(self, call: Callable[..., Coroutine[Any, Any, None]], *arguments: object) -> ChannelError | None:
        if self._chat.send_problems["text"] or time.monotonic() < max(self._quiet_until, self._chat.not_before):
            return None
        try:
            await call(*arguments)
        except ChannelError as error:
            log.debug("%s: %s failed: %s", self._chat.peer.id, call.__name__, error)
            if isinstance(error, Retry):
                self._quiet_until = time.monotonic() + error.after
            return error
        return None


async def _lull() -> None:
    """When many chats write at once, wait up to a second for the loop to be done with their requests."""
    for _ in range(round(1 / HEAD_START)):
        used = time.thread_time()
        await asyncio.sleep(HEAD_START)
        if time.thread_time() - used < HEAD_START / 2:
            return
