"""Reads a Bot API update into the gateway's form."""

from __future__ import annotations

import hashlib
import json
import mimetypes
from typing import Any

from athlete.gateway.channel import Attachment, Inbound
from athlete.text import utf16_length, well_formed

Json = dict[str, Any]

MAX_TEXT = 4096
PASTE_PIECE = 4000  # clients split a long paste into unmarked pieces of about this size or more
PASTE_SECONDS = 2.0
ALBUM_SECONDS = 1.0

# An animation also comes as a document, so the order matters.
_FILES = {"document": "", "audio": ".mp3", "video": ".mp4", "voice": ".ogg", "video_note": ".mp4", "animation": ".mp4"}
_UNSUPPORTED = ("sticker", "venue", "location", "contact", "poll", "dice", "game", "story", "checklist", "paid_media")
_SERVICE = ("pinned_message", "message_auto_delete_timer_changed", "write_access_allowed", "chat_background_set")


def position(date: int, message_id: int) -> int:
    """Ids alone would do, but they start over with a new bot."""
    return (date << 31) + message_id


def parse(update: Json, bot_id: str) -> Inbound | None:
    """None for what is not a person's message in a private chat."""
    message = update.get("message") or update.get("edited_message")
    if not message or message["chat"]["type"] != "private":
        return None
    if any(key in _SERVICE or key.startswith("forum_topic_") for key in message):
        return None
    edited = "message" not in update
    date = int(message.get("edit_date", message["date"]) if edited else message["date"])
    text, files = _text(message), _attachments(message)
    unsupported = next((kind for kind in _UNSUPPORTED if kind in message), "" if text or files else "unknown kind")
    replied = message.get("reply_to_message") or message.get("external_reply") or {}
    quote = (message.get("quote") or {}).get("text") or _text(replied)
    album = str(message.get("media_group_id") or "")
    length = 0 if edited else utf16_length(message.get("text") or "")
    content = json.dumps([edited, text, [(file.name, file.size) for file in files]])
    return Inbound(
        chat=str(int(message["chat"]["id"])),
        sender=str(int(message["from"]["id"])),
        id=f"{bot_id}:{int(message['message_id'])}",
        version=f"{date}:{hashlib.sha256(content.encode()).hexdigest()[:16]}",
        position=position(date, int(message["message_id"])),
        sent_at=date,
        text=text,
        attachments=files + _attachments(replied),
        unsupported=unsupported.replace("_", " "),
        quote=well_formed(quote),
        forwarded_from=_origin(message["forward_origin"]) if "forward_origin" in message else "",
        edited=edited,
        thread=str(int(message["message_thread_id"])) if "message_thread_id" in message else "",
        language=str(message["from"].get("language_code") or ""),
        group=album,
        more_within=ALBUM_SECONDS if album and not edited else PASTE_SECONDS if length >= PASTE_PIECE else 0,
        cut_midway=length >= MAX_TEXT,
    )


def _text(message: Json) -> str:
    """With the addresses that hide behind linked words."""
    text = well_formed(message.get("text") or message.get("caption") or "")
    entities = message.get("entities") or message.get("caption_entities") or []
    links = dict.fromkeys(entity["url"] for entity in entities if entity.get("type") == "text_link")
    return text + "".join(f"\n[Link: {well_formed(link)}]" for link in links)


def _attachments(message: Json) -> list[Attachment]:
    if sizes := message.get("photo"):
        largest = max(sizes, key=lambda size: (size.get("width", 0), size.get("file_size", 0)))
        return [Attachment(str(largest["file_id"]), "photo.jpg", "image/jpeg", int(largest.get("file_size", 0)))]
    for kind, suffix in _FILES.items():
        if file := message.get(kind):
            media_type = str(file.get("mime_type") or "")
            name = well_formed(file.get("file_name") or kind + (suffix or mimetypes.guess_extension(media_type) or ""))
            return [Attachment(str(file["file_id"]), name, media_type, int(file.get("file_size", 0)), kind == "voice")]
    return []


def _origin(origin: Json) -> str:
    source = origin.get("sender_user") or origin.get("sender_chat") or origin.get("chat") or {}
    name = source.get("title") or " ".join(filter(None, [source.get("first_name"), source.get("last_name")]))
    return well_formed(name or origin.get("sender_user_name") or "someone")
