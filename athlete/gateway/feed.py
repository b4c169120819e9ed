"""Passes what the user sends during a turn to that turn: as the reply to its gate, or as steering."""

from __future__ import annotations

from athlete.events import GateReply, Input, Inputs
from athlete.gateway import gates, inputs
from athlete.gateway.chat import Chat
from athlete.gateway.gates import OpenGate
from athlete.gateway.inbox import Pieces, seconds_open
from athlete.gateway.storing import until_stored
from athlete.gateway.turns import Turn


class Feed:
    def __init__(self, chat: Chat, turn: Turn) -> None:
        self.inputs = Inputs()
        self._chat = chat
        self._turn = turn

    async def start(self) -> None:
        """Put in what the turn already holds, and what is waiting."""
        for pieces in self._chat.inbox.all("note"):
            self._chat.inbox.mark(pieces, "taken", self._turn.id)
        for pieces in self._chat.inbox.all("taken"):
            self.inputs.put(await inputs.build(self._chat, pieces))
        await self._pass_on()

    async def run(self) -> None:
        retrying = until_stored(self._chat.peer.id)  # a failure here would end a healthy command
        while True:
            await self._chat.bell.wait(await retrying(self._pass_on))

    async def _pass_on(self) -> float | None:
        """Pass on all that is ready. Returns how soon more will be, if that is known."""
        while True:
            gate, pieces = self._next()
            if not pieces:
                return None
            if wait := seconds_open(pieces):
                return wait
            item = await inputs.build(self._chat, pieces)
            if self._next() == (gate, pieces):  # or else something changed during a download
                with self._chat.db.transaction():
                    steers = self._route(gate, pieces, item)
                    self._chat.inbox.mark(pieces, "taken" if steers else "done", self._turn.id)
                if steers:
                    self.inputs.put(item, urgent=pieces[0].state != "note")
                self._chat.bell.ring()

    def _next(self) -> tuple[OpenGate | None, Pieces]:
        inbox, gate = self._chat.inbox, self._chat.gates.open(self._turn)
        if not self._chat.turns.is_open(self._turn):  # stopped, and about to be cancelled
            return None, []
        if note := inbox.first("note"):
            return None, note
        if self._turn.origin:  # what the user writes meanwhile is a task of its own
            return None, []
        if gate and gate.shown_at is None:  # only its position can tell a reply from what was typed before
            return gate, []
        oldest = [inbox.first("waiting", self._turn.session, gate.shown_at if gate else None), inbox.first("verdict")]
        return gate, min(filter(None, oldest), key=lambda pieces: pieces[0].id, default=[])

    def _route(self, gate: OpenGate | None, pieces: Pieces, item: Input) -> bool:
        """Answer the gate if this does. Returns whether it is also an input for the turn."""
        chat, message = self._chat, pieces[0].message
        is_reply = gate and gate.shown_at is not None and message.position > gate.shown_at and not message.edited
        if pieces[0].state == "verdict":
            name, rest = inputs.command_in(message)
            if not gate or not gate.is_approval or not is_reply:
                chat.reply(
                    chat.words("verdict_too_early" if gate and gate.is_approval else "no_approval"), message.thread
                )
                return False
            chat.gates.answer(gate, GateReply("denied" if name == "deny" else "always" if rest else "approved"))
            return name == "deny" and bool(rest)
        if not gate or not is_reply:
            return True
        if not gate.is_approval:
            chat.gates.answer(gate, gates.as_answer(item.text, gate.options))
            return bool(item.images)  # a tool's result cannot carry them
        own_words = not (message.forwarded_from or message.attachments) and len(pieces) == 1
        is_about_it = not message.quote or "/approve" in message.quote  # a "yes" to a reminder approves nothing
        if own_words and (verdict := gates.as_verdict(message.text)) and (is_about_it or verdict.verdict == "denied"):
            chat.gates.answer(gate, verdict)
            return bool(verdict.text)
        chat.reply(chat.words("approval_reminder"), message.thread)
        return True
