"""Reads Feishu's events and stored messages into the gateway's form."""

from __future__ import annotations

import re
from dataclasses import replace
from datetime import datetime
from typing import Any

from athlete.feishu import content, sdk
from athlete.gateway.channel import Inbound

_CHINESE = re.compile(r"[\u4e00-\u9fff]")
_ENGLISH = re.compile(r"[A-Za-z']+,? [A-Za-z']+,? [A-Za-z]+")


def position(create_time: str | int, *, by_user: bool) -> int:
    """Within one millisecond, the user's message counts as the later."""
    return 2 * int(create_time) + by_user


def milliseconds(position: int) -> int:
    return position // 2


def from_event(event: sdk.P2ImMessageReceiveV1Data) -> Inbound | None:
    message = event.message
    if message.chat_type != "p2p" or event.sender.sender_type != "user":
        return None
    return _inbound(message, event.sender.sender_id.open_id, message.message_type, message.content)


def from_history(message: sdk.Message) -> Inbound | None:
    if message.deleted or message.sender.sender_type != "user" or message.msg_type == "system":
        return None
    return _inbound(message, message.sender.id, message.msg_type, message.body.content)


def _inbound(message: Any, sender: str, kind: str, body: str) -> Inbound:
    if not re.fullmatch(r"[\w-]+", message.chat_id):  # it names a folder
        raise ValueError("odd chat id")
    read = content.read(message.message_id, kind, body, message.mentions or [])
    is_forward = kind in ("merge_forward", "interactive")
    typed = "" if is_forward else read.text
    return Inbound(
        chat=message.chat_id,
        sender=sender,
        id=message.message_id,
        version="",
        position=position(message.create_time, by_user=True),
        sent_at=int(message.create_time) / 1000,
        text=read.text,
        attachments=list(read.files.values()),
        unsupported=read.unsupported,
        forwarded_from="another chat" if is_forward else "",
        refers_to=message.message_id if kind == "merge_forward" else message.parent_id or "",
        # Feishu does not say which language a user has chosen.
        language="zh" if _CHINESE.search(typed) else "en" if _ENGLISH.match(typed) else "",
    )


def completed(message: Inbound, fetched: list[sdk.Message]) -> Inbound:
    """With what it quotes or forwards."""
    own = [item for item in fetched if item.message_id == message.refers_to]
    forwarded = [item for item in fetched if item.message_id != message.refers_to]
    lines = "\n".join(map(_forwarded_line, sorted(forwarded, key=lambda item: int(item.create_time or 0))))
    if message.refers_to == message.id:
        return replace(message, text=lines or "[The forwarded messages are not available.]")
    if not own or own[0].deleted:
        return replace(message, quote="[a message that was recalled]")
    quoted = _read(own[0])
    quote = lines or quoted.text or (f"[{quoted.unsupported}]" if quoted.unsupported else "[a file]")
    return replace(message, quote=quote, attachments=[*message.attachments, *quoted.files.values()])


def _read(item: sdk.Message) -> content.Content:
    return content.read(item.message_id, item.msg_type, item.body and item.body.content, item.mentions or [])


def _forwarded_line(item: sdk.Message) -> str:
    read = _read(item)
    sent = datetime.fromtimestamp(int(item.create_time or 0) / 1000).astimezone()
    who = item.sender and (item.sender.sender_name or item.sender.id)
    parts = [read.text, f"[{read.unsupported}]" if read.unsupported else ""]
    parts += [
        f"[{file.name}: Feishu lets no bot download a file from a merged forward]" for file in read.files.values()
    ]
    return f"{who} ({sent:%Y-%m-%d %H:%M %z}): {' '.join(filter(None, parts))}"
