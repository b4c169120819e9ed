"""One private chat: its stored facts, and what its tasks share."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass

from athlete.config import Settings
from athlete.events import Event
from athlete.gateway import compose
from athlete.gateway.bell import Bell
from athlete.gateway.channel import Channel
from athlete.gateway.gates import Gates
from athlete.gateway.inbox import Inbox
from athlete.gateway.lock import session_lock
from athlete.gateway.meter import Meter
from athlete.gateway.outbox import Outbox
from athlete.gateway.session_map import Peer, SessionMap
from athlete.gateway.turns import Turn, Turns
from athlete.gateway.words import Words
from athlete.masking import Secrets
from athlete.runtimes.contract import Runtime
from athlete.store import Database, StateFolder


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
        self.file_is_stuck = False
        self.flooded = False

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

    def reply(self, text: str, thread: str) -> None:
        self.outbox.add("reply", compose.plain(text), thread)
        self.bell.ring()
