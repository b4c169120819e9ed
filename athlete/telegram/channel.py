"""Telegram behind the channel contract."""

from __future__ import annotations

import asyncio
import logging
from pathlib import Path
from typing import Any

from telegram import BotCommand, InputFile, error

from athlete.config import Settings
from athlete.errors import SetupError
from athlete.gateway.channel import (
    Attachment,
    Channel,
    Connection,
    Envelope,
    Identity,
    Inbound,
    Intake,
    Outbound,
    Part,
    Permanent,
    Piece,
    Policy,
    Reformat,
    TooLarge,
)
from athlete.gateway.words import MENU, Words
from athlete.telegram import api, inbound, outbound
from athlete.telegram.poller import Poller
from athlete.text import utf16_length

log = logging.getLogger(__name__)

_NO_PREVIEW = {"link_preview_options": {"is_disabled": True}}  # a preview would fetch whatever address the model wrote


class TelegramChannel(Channel):
    name = "telegram"

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._bot, self._connections = api.connect(settings)
        self._limit = settings.telegram_message_chunk_chars
        self.connection = Connection()
        self.policy = Policy(
            allowed=settings.telegram_allowed_user_ids,
            allow_list_setting="ATHLETE_TELEGRAM_ALLOWED_USER_IDS",
            progress=settings.progress or "events",
            max_download=20 * 2**20,
            max_upload=50 * 2**20,
            typing_seconds=settings.telegram_typing_interval_ms / 1000,
            max_retries=settings.telegram_delivery_max_retries,
            base_delay=settings.telegram_delivery_base_delay_ms / 1000,
            max_delay=settings.telegram_delivery_max_delay_ms / 1000,
        )

    async def listen(self, intake: Intake) -> None:
        introductions: list[asyncio.Task[None]] = []

        def on_first_poll() -> None:
            introductions.append(asyncio.create_task(self._introduce()))

        try:
            await Poller(self._bot, self._settings, intake, self.connection, on_first_poll).run()
        finally:
            for task in introductions:
                task.cancel()

    async def _introduce(self) -> None:
        try:
            log.info("telegram: listening as @%s", (await self._bot.get_me()).username)
            for code in (None, "zh"):
                words = Words(self._settings.language or code or "en")
                menu = [BotCommand(name, words(about)) for name, about in MENU.items()]
                await self._bot.set_my_commands(menu, language_code=code)
        except error.TelegramError as failure:
            log.warning("telegram: the command menu could not be set: %s", failure)

    async def identify(self) -> Identity:
        with api.sorted_errors():
            try:
                name = (await self._bot.get_me()).username
            except error.InvalidToken:
                raise SetupError(api.REJECTED) from None
        return Identity(f"@{name}", f"https://t.me/{name}?start=")

    async def fetch(self, attachment: Attachment) -> bytes:
        with api.sorted_errors():
            file = await self._bot.get_file(attachment.ref)
            return bytes(await file.download_as_bytearray(read_timeout=60))

    def render(self, message: Outbound) -> list[Piece]:
        return outbound.render(message, self._limit)

    def simplify(self, piece: Piece) -> list[Piece]:
        return outbound.simplify(piece, self._limit)

    async def send(self, envelope: Envelope, piece: Piece) -> int:
        where = _where(envelope.chat, envelope.thread) | {"disable_notification": envelope.silent}
        if envelope.preface:
            whole = outbound.prefaced(piece, envelope.preface)
            if utf16_length(whole["text"]) <= inbound.MAX_TEXT:
                piece = whole
            else:
                await self._post(where, {"text": envelope.preface, "entities": []})
        return await self._post(where, piece)

    async def _post(self, where: dict[str, Any], piece: Piece) -> int:
        try:
            if "file" in piece:
                return await self._upload(where, piece)
            sent = await self._call("sendMessage", **where, **piece, **_NO_PREVIEW)
        except Permanent as refusal:
            if "thread not found" in str(refusal).lower() and where.pop("message_thread_id", None):
                return await self._post(where, piece)
            if piece["entities"] and not isinstance(refusal, TooLarge):
                raise Reformat(str(refusal)) from None
            raise
        return inbound.position(sent["date"], sent["message_id"])

    async def _upload(self, where: dict[str, Any], piece: Piece) -> int:
        content = await asyncio.to_thread(Path(piece["file"]).read_bytes)
        with api.sorted_errors():
            sent = await self._bot.send_document(
                document=InputFile(content, piece["name"]), caption=piece["text"] or None, read_timeout=120, **where
            )
        return inbound.position(int(sent.date.timestamp()), sent.message_id)

    async def acknowledge(self, message: Inbound) -> None:
        reaction = [{"type": "emoji", "emoji": "👀"}]
        message_id = message.id.partition(":")[2]
        await self._call("setMessageReaction", chat_id=message.chat, message_id=message_id, reaction=reaction)

    async def show_typing(self, chat: str, thread: str) -> None:
        await self._call("sendChatAction", action="typing", **_where(chat, thread))

    async def show_draft(self, chat: str, thread: str, draft: int, markdown: str) -> None:
        if pieces := await asyncio.to_thread(outbound.render, Outbound([Part(markdown, "markdown")]), inbound.MAX_TEXT):
            await self._call("sendMessageDraft", draft_id=draft, **_where(chat, thread), **pieces[-1])

    async def _call(self, method: str, **parameters: Any) -> Any:
        """Raw, because the library's objects for a reply cost more time than the request, and none is needed."""
        with api.sorted_errors():
            return await self._bot.do_api_request(method, parameters)

    async def close(self) -> None:
        await self._connections.shutdown()


def _where(chat: str, thread: str) -> dict[str, Any]:
    return {"chat_id": int(chat)} | ({"message_thread_id": int(thread)} if thread else {})
