"""Long polling. The library's own updater confirms updates before they are stored, so this one is ours."""

from __future__ import annotations

import asyncio
import hashlib
import logging
import sqlite3
import time
from collections.abc import Callable
from typing import Any

import tenacity
from telegram import Bot, error

from athlete.config import Settings
from athlete.errors import SetupError
from athlete.gateway.channel import Connection, Inbound, Intake, Offset
from athlete.telegram import api, inbound

log = logging.getLogger(__name__)

GRACE_SECONDS = 10  # beyond the poll's own timeout, before it counts as hung
LONGEST_BACKOFF = 30
OFFSET_LIFE = 24 * 3600  # updates expire by then, and after a quiet week their ids start anywhere
PROBLEM_LIFE = 3600  # how long /status mentions a failure that has passed
MALFORMED = (KeyError, TypeError, ValueError, AttributeError, OverflowError)


class Poller:
    def __init__(
        self, bot: Bot, settings: Settings, intake: Intake, connection: Connection, on_first: Callable[[], object]
    ) -> None:
        self._bot = bot
        self._settings = settings
        self._intake = intake
        self._connection = connection
        self._on_first = on_first
        self._bot_id = bot.token.partition(":")[0]
        self._account = "telegram:" + hashlib.sha256(bot.token.encode()).hexdigest()[:16]
        self._catching_up = True
        self._failed_at = 0.0

    async def run(self) -> None:
        first = self._settings.telegram_polling_retry_backoff_ms / 1000
        backoff = tenacity.wait_exponential(multiplier=first, max=max(first, LONGEST_BACKOFF))
        retrying = tenacity.AsyncRetrying(
            retry=tenacity.retry_if_exception_type((error.TelegramError, TimeoutError, sqlite3.Error, OSError)),
            wait=lambda state: self._note_failure(state) or backoff(state),
        )
        await retrying(self._poll)
        self._on_first()
        while True:
            await retrying(self._poll)

    async def _poll(self) -> None:
        limit = self._settings.telegram_polling_limit
        updates = await self._get_updates(0 if self._catching_up else self._settings.telegram_polling_timeout_seconds)
        self._connection.heard()
        if updates:
            # The last id, never the highest seen: ids can start over.
            await self._intake.receive(self._messages(updates), Offset(self._account, updates[-1]["update_id"] + 1))
        if time.time() - self._failed_at > PROBLEM_LIFE:
            self._connection.report("")
        if self._catching_up and len(updates) < limit:
            self._catching_up = False
            self._intake.caught_up()

    async def _get_updates(self, seconds: int) -> list[dict[str, Any]]:
        parameters: dict[str, Any] = {
            "timeout": seconds,
            "limit": self._settings.telegram_polling_limit,
            "allowed_updates": ["message", "edited_message"],
        }
        if (stored := self._intake.offset(self._account)) and time.time() - stored[1] < OFFSET_LIFE:
            parameters["offset"] = stored[0]
        try:
            # Raw, because one update that the library cannot parse would fail its whole batch, for ever.
            # Cancelling at the deadline also closes the connection, so the next poll gets a fresh one.
            async with asyncio.timeout(seconds + GRACE_SECONDS):
                updates: list[dict[str, Any]] = await self._bot.do_api_request(
                    "getUpdates", parameters, read_timeout=None
                )
        except error.InvalidToken:
            raise SetupError(api.REJECTED) from None
        except error.Conflict as conflict:
            if "webhook" not in conflict.message.lower():
                raise error.Conflict("409 conflict: another program is polling with this bot's token") from None
            await self._bot.delete_webhook(drop_pending_updates=False)
            raise error.Conflict("409 conflict: a webhook was set for this bot, and has been removed") from None
        return updates

    def _messages(self, updates: list[dict[str, Any]]) -> list[Inbound]:
        messages = []
        for update in updates:
            try:
                if message := inbound.parse(update, self._bot_id):
                    messages.append(message)
            except MALFORMED as problem:
                log.warning("skipped update %s, which is malformed: %r", update.get("update_id"), problem)
        return messages

    def _note_failure(self, state: tenacity.RetryCallState) -> float:
        """Returns how long to wait, if that is not left to the back-off."""
        failure = state.outcome.exception() if state.outcome else None
        reason = str(failure) or "no answer in time"
        if reason != self._connection.problem or state.attempt_number == 1:
            log.warning("polling failed and will be retried: %s", reason)
        self._connection.report(reason)
        self._failed_at = time.time()
        if isinstance(failure, sqlite3.Error):  # a /stop may follow, and is obeyed even so
            return self._settings.telegram_polling_retry_backoff_ms / 1000
        return getattr(api.sort(failure), "after", 0) if isinstance(failure, error.TelegramError) else 0
