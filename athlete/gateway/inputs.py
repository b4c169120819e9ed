"""Makes one input for the runtime out of the messages that belong together."""

from __future__ import annotations

import re

from athlete.events import Input
from athlete.gateway import attachments
from athlete.gateway.channel import Inbound
from athlete.gateway.chat import Chat
from athlete.gateway.inbox import Pieces
from athlete.text import one_line

MAX_IMAGE_BYTES = 5 * 2**20  # the least that the large providers accept
_IMAGE_SUFFIXES = {".jpg", ".jpeg", ".png", ".webp", ".gif"}
_COMMAND = re.compile(r"\s*[/／]([A-Za-z][A-Za-z0-9_]*)(?:@\w+)?(?:\s+(.*))?", re.DOTALL)


def command_in(message: Inbound) -> tuple[str, str]:
    """Its name in lower case and what follows, or two empty strings. Someone else's words are never a command."""
    is_typed = not (message.forwarded_from or message.origin or message.is_pasted)
    match = _COMMAND.fullmatch(message.text) if is_typed else None
    return (match[1].lower(), (match[2] or "").strip()) if match else ("", "")


def own_text(message: Inbound) -> str:
    name, rest = command_in(message)
    return rest if name in ("later", "deny", "new") else message.text


def label(pieces: Pieces) -> str:
    """A few words that remind the user which request this was."""
    texts = [own_text(piece.message) for piece in pieces]
    if pieces[0].message.origin:
        return one_line(texts[0].partition("\n\n")[0].removeprefix("[athlete] "), 100)
    names = [attachment.name for piece in pieces for attachment in piece.message.attachments]
    return one_line(next(filter(None, texts), ", ".join(names)), 100)


async def build(chat: Chat, pieces: Pieces) -> Input:
    text = ""
    files: list[str] = []
    images: list[str] = []
    for received in pieces:
        piece = await attachments.completed(chat, received)
        message = piece.message
        if said := _said(message):
            text += said + ("" if message.cut_midway else "\n")
        for number, attachment in enumerate(message.attachments):
            kept = await attachments.keep(chat, piece, number)
            if not kept.path:
                files.append(f"[The user sent {kept.name}, but you do not have it: {kept.failure}. They were told.]")
                continue
            kind = "Voice note, not transcribed" if attachment.is_voice else "Attached file"
            if attachment.is_voice and (heard := await attachments.heard(chat, piece, number, kept.path)):
                text, kind = f"{text}{heard}\n", "Transcribed, perhaps with mistakes, from a voice note"
            files.append(f"[{kind}, {kept.size:,} bytes: {kept.path} ]")
            if kept.path.suffix.lower() in _IMAGE_SUFFIXES and 0 < kept.size <= MAX_IMAGE_BYTES:
                images.append(str(kept.path))
    whole = "\n".join(filter(None, [text.removesuffix("\n"), *files]))
    return Input(pieces[0].input, chat.service.secrets.mask(whole), pieces[0].message.sent_at, tuple(images))


def _said(message: Inbound) -> str:
    lines = [
        "[The user edited an earlier message. It now reads:]" if message.edited else "",
        f"[Forwarded from {one_line(message.forwarded_from, 100)}:]" if message.forwarded_from else "",
        "[In reply to:]\n> " + message.quote.replace("\n", "\n> ") + "\n" if message.quote else "",
        own_text(message),
        f"[This came with a {message.unsupported}, which you cannot see.]" if message.unsupported else "",
    ]
    return "\n".join(filter(None, lines))
