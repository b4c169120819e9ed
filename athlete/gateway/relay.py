"""Carries a running turn's events to its chat."""

from __future__ import annotations

import asyncio
import logging
import secrets
import time
from dataclasses import replace

from athlete.events import (
    Approval,
    Aside,
    File,
    FileResult,
    Gate,
    GateReply,
    Listener,
    Notice,
    Progress,
    Spent,
    Text,
    TextDelta,
    Todos,
    ToolCall,
    Usage,
)
from athlete.gateway import compose
from athlete.gateway.channel import Kind, Outbound, Part, Upload
from athlete.gateway.chat import Chat
from athlete.gateway.presence import Presence
from athlete.gateway.turns import Turn
from athlete.store import write_durably
from athlete.text import visible

log = logging.getLogger(__name__)

UPLOAD_PATIENCE = 120
_SHOWN = {"events": ("tool", "progress"), "brief": ("progress",), "off": ()}


class Bookkeeper(Listener):
    """For work between turns, which uses the model but has nothing to show."""

    def __init__(self, chat: Chat, session: str) -> None:
        self.max_file_bytes = chat.channel.policy.max_upload
        self._chat = chat
        self._session = session

    def show(self, event: Progress) -> None:
        if isinstance(event, Usage | Spent):
            self._chat.meter.add(self._session, event)

    def tokens_today(self) -> int:
        return self._chat.meter.today(self._chat.service.settings.timezone)


class Relay(Bookkeeper):
    def __init__(self, chat: Chat, turn: Turn, presence: Presence) -> None:
        super().__init__(chat, turn.session)
        self.called_a_tool = False
        self.muted = False
        self._turn = turn
        self._presence = presence

    def show(self, event: Progress) -> None:
        super().show(event)
        if self.muted:
            return
        self._chat.service.observe(self._turn, event)
        if isinstance(event, TextDelta):
            if not self._turn.origin:
                self._presence.stream(self._turn, event)
            return
        self._presence.end_draft()
        match event:
            case Notice(name, values):
                self._add("reply", name, compose.plain(self._chat.words(name, **values)))
            case Text(key, text) if text.strip():
                self._progress("progress", key, Part(text, "markdown"))
            case Aside(key, text) if text.strip():
                self._add("reply", key, Outbound([Part(text, "markdown")]))
            case Todos(key, items) if items:
                self._progress("progress", key, Part(compose.todos(items)))
            case ToolCall():
                self.called_a_tool = True
                # Masked before it is shortened, or the cut could leave half a secret.
                line = compose.tool_call(replace(event, summary=self._chat.service.secrets.mask(event.summary)))
                log.info("%s: session %s: tool %s", self._chat.peer.id, self._turn.session, line)
                self._progress("tool", event.key, Part(line))

    async def ask(self, gate: Gate) -> GateReply:
        chat = self._chat
        chat.service.observe(self._turn, gate)
        if self._turn.origin or not chat.channel.policy.attended:
            what = gate.command if isinstance(gate, Approval) else gate.text
            self._add("reply", gate.key, compose.plain(chat.words("unattended", what=visible(what))))
            return GateReply("unseen")
        with chat.db.transaction():
            delivery = self._add("gate", gate.key, compose.gate(gate, chat.words))
            chat.gates.add(self._turn, delivery, gate)
        log.info(
            "%s: session %s: waiting for the user (%s)", chat.peer.id, self._turn.session, type(gate).__name__.lower()
        )
        self._presence.idle()
        while not (reply := chat.gates.reply(delivery)):
            if (stored := chat.gates.open(self._turn)) and stored.undeliverable:
                chat.gates.answer(stored, GateReply("unseen"))
                chat.bell.ring()
            else:
                await chat.bell.wait()
        self._presence.working(self._turn)
        return reply

    async def send(self, file: File) -> FileResult:
        chat, outbox = self._chat, self._chat.outbox
        if not (delivery := outbox.find(self._turn, f"file:{file.key}")):
            copy = outbox.files / "next"
            await asyncio.to_thread(write_durably, copy, file.content)
            ready = copy.replace(outbox.files / f"{secrets.token_hex(8)}.ready")
            delivery = self._add("file", file.key, Outbound([Part(file.caption)], Upload(file.name, ready.name)))
        deadline = time.monotonic() + UPLOAD_PATIENCE
        while (stored := outbox.get(delivery)).state == "waiting":
            if chat.send_problem or (left := deadline - time.monotonic()) <= 0:
                return FileResult("queued")
            await chat.bell.wait(left)
        return FileResult("sent") if stored.state == "sent" else FileResult("refused", stored.failure)

    def _progress(self, kind: Kind, key: str, part: Part) -> None:
        if kind in _SHOWN[self._chat.channel.policy.progress] and not self._turn.origin:
            self._add(kind, key, Outbound([part]))

    def _add(self, kind: Kind, key: str, message: Outbound) -> int:
        delivery = self._chat.outbox.add(kind, message, self._turn.thread, self._turn, f"{kind}:{key}")
        self._chat.bell.ring()
        return delivery
