"""One private chat: its stored facts, and what its tasks share."""

from __future__ import annotations

import asyncio
import secrets
import time
from collections.abc import Callable
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass, field
from typing import Any

from athlete.config import Settings
from athlete.events import Event
from athlete.gateway import compose
from athlete.gateway.bell import Bell
from athlete.gateway.channel import Channel, Inbound
from athlete.gateway.edge import Edges
from athlete.gateway.gates import Gates
from athlete.gateway.inbox import Inbox, State
from athlete.gateway.lock import session_lock
from athlete.gateway.meter import Meter
from athlete.gateway.outbox import Outbox
from athlete.gateway.session_map import Peer, SessionMap, new_session
from athlete.gateway.turns import Turn, Turns
from athlete.gateway.words import Words
from athlete.masking import Secrets
from athlete.runtimes.contract import Runtime
from athlete.store import Database, StateFolder

NO_NEWS = "NO_NEWS"
"""The answer by which a submitted task stays silent."""
MAX_NOTES = 20


@dataclass(frozen=True)
class Service:
    """What all of a channel's chats share."""

    settings: Settings
    secrets: Secrets
    state: StateFolder
    db: Database
    channel: Channel
    runtime: Runtime
    observe: Callable[[Turn, Event], None] = lambda *_: None
    """Hears each event of each turn."""
    edges: Edges = field(default_factory=Edges)


class Chat:
    def __init__(self, service: Service, sessions: SessionMap, peer: Peer) -> None:
        self.service = service
        self.db = service.db
        self.channel = service.channel
        self.peer = peer
        self.sessions = sessions
        self.inbox = Inbox(self.db, peer.id)
        self.turns = Turns(self.db, peer.id)
        self.gates = Gates(self.db)
        self.meter = Meter(self.db)
        self.outbox = Outbox(self.db, peer.id, service.secrets, service.state.outgoing(service.channel.name, peer.chat))
        self.bell = Bell()
        self.send_problems = {"text": "", "files": ""}
        """Why each courier's last send failed, until one succeeds."""
        self.not_before = 0.0
        """On the monotonic clock: the end of a wait that the platform has demanded for this chat."""
        self.file_is_stuck = False
        self.is_held = False
        """A message has come that could not be stored yet. It may be a /stop, so no work starts or resumes."""
        self.flooded = False
        self.winding_down: set[asyncio.Task[Any]] = set()

    @property
    def send_problem(self) -> str:
        return self.send_problems["text"] or self.send_problems["files"]

    @property
    def session(self) -> str:
        return self.sessions.current(self.peer)

    @property
    def words(self) -> Words:
        return Words(
            self.service.settings.language or self.sessions.language(self.peer) or self.channel.policy.language
        )

    def holding(self, session: str, thread: str) -> AbstractAsyncContextManager[None]:
        path = self.service.state.session_lock(session)
        return session_lock(path, lambda: self.reply(self.words("session_in_use"), thread))

    @property
    def is_busy(self) -> bool:
        return bool(self.turns.open() or self.inbox.count("waiting"))

    @property
    def address(self) -> str:
        """What to store in order to reach this person later."""
        return self.peer.id if self.channel.policy.is_lasting else ""

    def side_turn(self, request: str, origin: str) -> Turn:
        """A turn in a fresh session, which its caller runs beside the chat's own."""
        return self.turns.aside(new_session(self.db, self.peer.person), self.inbox.latest().thread, request, origin)

    def stopping(self, task: asyncio.Task[Any]) -> None:
        """Cancel a task. Nothing is sent until it has ended."""
        if task not in self.winding_down:
            task.cancel()
            self.winding_down.add(task)
            task.add_done_callback(self.winding_down.discard)

    def reply(self, text: str, thread: str) -> int:
        self.bell.ring()
        return self.outbox.add("reply", compose.plain(text), thread)

    def announce(self, text: str, note: str = "") -> int:
        """Tell the user something unasked, and the agent at its next step, so that the user can reply to it."""
        with self.db.transaction():
            self.note(note or f"This was sent to the user:\n{text}")
            return self.reply(text, self.inbox.latest().thread)

    def note(self, text: str) -> None:
        self._add(f"[athlete] {text}", "note", "note", secrets.token_hex(8), "")
        self.inbox.keep_notes(MAX_NOTES)

    def submit(self, text: str, origin: str, key: str, heading: str = "") -> None:
        """Queue a task behind the user's own. Nobody attends it: it shows no progress and passes no gate."""
        self._add(text, "later", origin, key, heading)

    def _add(self, text: str, state: State, origin: str, key: str, heading: str) -> None:
        latest = self.inbox.latest()
        place = self.peer.chat, self.peer.sender, origin, key, latest.position, time.time()
        self.inbox.add(Inbound(*place, text, thread=latest.thread, origin=origin, heading=heading), state, self.session)
        self.bell.ring()
