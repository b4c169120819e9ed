"""Decides what each message from an allowed person is, and stores its receipt."""

from __future__ import annotations

import logging
from dataclasses import replace

from athlete.gateway import commands, inputs
from athlete.gateway.channel import Inbound
from athlete.gateway.chat import Chat
from athlete.gateway.commands import Handled
from athlete.text import one_line

log = logging.getLogger(__name__)

MAX_IN_HAND = 1000
MAX_UNSENT_REPLIES = 200


def admit(chat: Chat, message: Inbound) -> bool:
    """Call inside a transaction. True if the message will reach a turn."""
    if chat.inbox.has(message) or (not chat.channel.policy.arrives_in_order and chat.inbox.is_forgotten(message)):
        return False
    command, rest = inputs.command_in(message)
    if rest and command != "stop" and not message.group and chat.inbox.continued_by(message):
        message, command = replace(message, is_pasted=True), ""
    chat.sessions.enter(chat.peer, message, lasting=chat.channel.policy.is_lasting)
    handled = _edit(chat, message) or commands.handle(chat, message) or _answer(chat, message) or _task(chat, message)
    if handled.state in ("waiting", "later", "errand"):
        handled = _overtaken(chat, message) or _flood(chat) or handled
    chat.inbox.add(message, handled.state, chat.session)
    if handled.reply and chat.outbox.counts("waiting")["reply"] < MAX_UNSENT_REPLIES:
        chat.reply(handled.reply, message.thread)
    what = f"/{command}" if command else f"{len(message.text)} characters, {len(message.attachments)} files"
    log.info("%s: session %s: message from %s: %s", chat.peer.id, chat.session, message.sender, what)
    return handled.state in ("waiting", "later")


def _edit(chat: Chat, message: Inbound) -> Handled | None:
    """An edit that needs no turn of its own: it changed nothing, or its message has not been read yet."""
    if not message.edited or not (versions := chat.inbox.versions(message)):
        return None
    if _content(versions[-1].message) == _content(message):
        return Handled()
    for receipt in versions:
        same_command = inputs.command_in(receipt.message)[0] == inputs.command_in(message)[0]
        if receipt.state in ("waiting", "later", "paused") and same_command:
            chat.inbox.rewrite(receipt, replace(receipt.message, text=message.text, attachments=message.attachments))
            return Handled()
    return None


def _content(message: Inbound) -> object:
    return message.text, [(attachment.name, attachment.size) for attachment in message.attachments]


def _answer(chat: Chat, message: Inbound) -> Handled | None:
    if not message.text.strip() or message.attachments or message.forwarded_from or message.edited:
        return None
    replies = chat.service.edges.each(chat, lambda edge: edge.hear(chat, message))
    return Handled("\n".join(replies)) if replies else None


def _task(chat: Chat, message: Inbound) -> Handled:
    notice = chat.words("unsupported", kind=message.unsupported) if message.unsupported else ""
    return Handled(notice, "waiting" if message.text.strip() or message.attachments else "done")


def _overtaken(chat: Chat, message: Inbound) -> Handled | None:
    if chat.channel.policy.arrives_in_order or not chat.inbox.is_before_a_stop(message):
        return None
    return Handled(chat.words("overtaken", request=one_line(chat.service.secrets.mask(message.text), 100)))


def _flood(chat: Chat) -> Handled | None:
    told, chat.flooded = chat.flooded, chat.inbox.count("waiting", "later", "paused", "taken", "errand") >= MAX_IN_HAND
    if not chat.flooded:
        return None
    return Handled("" if told else chat.words("flood", limit=MAX_IN_HAND))
