"""Fetches what a message carries or refers to, once, and keeps it with its metadata."""

from __future__ import annotations

import asyncio
import logging
import re
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, replace
from datetime import datetime
from pathlib import Path
from typing import TypeVar

import tenacity

from athlete import speech
from athlete.gateway.channel import ChannelError, MaybeDelivered, Retry, TooLarge
from athlete.gateway.chat import Chat
from athlete.gateway.inbox import Receipt
from athlete.store import write_durably
from athlete.text import image_format, megabytes, one_line

log = logging.getLogger(__name__)
A = TypeVar("A")
R = TypeVar("R")

ATTEMPTS = 4
LONGEST_WAIT = 30
MAX_NAME_BYTES = 200


@dataclass(frozen=True)
class Kept:
    name: str
    media_type: str
    size: int
    path: Path | None
    failure: str


async def completed(chat: Chat, receipt: Receipt) -> Receipt:
    """With the message that it quotes or forwards."""
    if not (message := receipt.message).refers_to:
        return receipt
    try:
        message = await _with_retries(chat, chat.channel.complete, message)
    except ChannelError as error:
        message = replace(message, quote=f"[It could not be fetched: {error}. Tell the user.]")
    message = replace(message, refers_to="")
    chat.inbox.rewrite(receipt, message)
    return replace(receipt, message=message)


async def keep(chat: Chat, receipt: Receipt, number: int) -> Kept:
    folder = chat.service.state.received(chat.peer.person)
    sql = "SELECT name, media_type, size, path, failure FROM attachments WHERE receipt = ? AND number = ?"
    if not chat.db.row(sql, receipt.id, number):
        await _download(chat, receipt, number, folder)
    name, media_type, size, path, failure = chat.db.rows(sql, receipt.id, number)[0]
    return Kept(name, media_type, size, folder / path if path else None, failure)


async def heard(chat: Chat, receipt: Receipt, number: int, path: Path) -> str:
    """A voice note's words. The user is told once what was heard, or why nothing was."""
    where = "WHERE receipt = ? AND number = ?"
    if (text := chat.db.value(f"SELECT heard FROM attachments {where}", receipt.id, number)) is not None:
        return str(text)
    try:
        text = await speech.transcribe(chat.service.settings, path)
        notice = chat.words("heard", text=text) if text else chat.words("heard_nothing")
    except speech.NotSetUp:
        text, notice = "", chat.words("voice_not_set_up")
    except speech.Failed as error:
        text, notice = "", chat.words("voice_failed", reason=one_line(chat.service.secrets.mask(str(error)), 200))
    with chat.db.transaction():
        chat.db.run(f"UPDATE attachments SET heard = ? {where}", text, receipt.id, number)
        chat.reply(notice, receipt.message.thread)
    return str(text)


async def _download(chat: Chat, receipt: Receipt, number: int, folder: Path) -> None:
    attachment = receipt.message.attachments[number]
    name, size, limit = base_name(attachment.name), attachment.size, chat.channel.policy.max_download
    sent = datetime.fromtimestamp(receipt.message.sent_at).astimezone(chat.service.settings.timezone)
    path, failure = f"{sent:%Y%m%d-%H%M%S}-{receipt.id}-{number}/{name}", ""
    notice = ""
    try:
        if size > limit:
            raise TooLarge
        content = await _with_retries(chat, chat.channel.fetch, attachment)
        if attachment.media_type == "image":
            suffix = "." + image_format(content).replace("jpeg", "jpg")
            name, path = name + suffix, path + suffix
        size = len(content)
        await asyncio.to_thread(write_durably, folder / path, content)
    except TooLarge:
        path, failure = "", f"it is over the {megabytes(limit)} that a bot may download"
        notice = chat.words("too_large", name=name, limit=megabytes(limit))
    except (ChannelError, OSError) as error:
        path, failure = "", one_line(chat.service.secrets.mask(str(error)), 200)
        notice = chat.words("download_failed", name=name, reason=failure)
    log.info(
        "%s: attachment %s %s", chat.peer.id, name, f"is missing: {failure}" if failure else f"stored, {size} bytes"
    )
    with chat.db.transaction():
        columns = {"name": name, "media_type": attachment.media_type, "size": size, "path": path, "failure": failure}
        chat.db.insert("attachments", receipt=receipt.id, number=number, **columns)
        if notice:
            chat.reply(notice, receipt.message.thread)


async def _with_retries(chat: Chat, call: Callable[[A], Awaitable[R]], argument: A) -> R:
    def wait(state: tenacity.RetryCallState) -> float:
        demanded: float = getattr(state.outcome and state.outcome.exception(), "after", 0)
        return min(demanded or chat.channel.policy.base_delay * 2.0 ** (state.attempt_number - 1), LONGEST_WAIT)

    retrying = tenacity.AsyncRetrying(
        retry=tenacity.retry_if_exception_type((Retry, MaybeDelivered)),
        stop=tenacity.stop_after_attempt(ATTEMPTS),
        wait=wait,
        reraise=True,
    )
    return await retrying(call, argument)


def base_name(name: str) -> str:
    """The sender's own name for the file, as far as every file system can hold it."""
    name = re.sub(r'[\x00-\x1f\x7f<>:"|?*]', "_", re.split(r"[/\\]", name)[-1]).rstrip(". ") or "file"
    stem, dot, suffix = name.rpartition(".") if "." in name[-12:] else (name, "", "")
    return stem.encode()[: MAX_NAME_BYTES - len(suffix.encode())].decode(errors="ignore") + dot + suffix
