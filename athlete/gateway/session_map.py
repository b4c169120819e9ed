"""Which person a chat belongs to, and which session it is in."""

from __future__ import annotations

import secrets
import time
from dataclasses import dataclass

from athlete.gateway.channel import Inbound
from athlete.store import Database

OWNER = "owner"


@dataclass(frozen=True)
class Peer:
    id: str
    chat: str
    sender: str
    person: str


@dataclass(frozen=True)
class SessionMap:
    db: Database
    channel: str
    allowed: tuple[str, ...]

    def peer(self, chat: str, sender: str) -> Peer:
        person = OWNER if sender == self.allowed[0] else f"{self.channel}-{sender}"
        return Peer(f"{self.channel}:{chat}", chat, sender, person)

    def known(self) -> list[Peer]:
        """Those still on the allow-list."""
        rows = self.db.rows("SELECT chat, sender FROM peers WHERE channel = ?", self.channel)
        return [self.peer(row["chat"], row["sender"]) for row in rows if row["sender"] in self.allowed]

    def enter(self, peer: Peer, message: Inbound, *, lasting: bool) -> None:
        """Note a message's sender. Someone who has become, or ceased to be, the owner gets a new session."""
        row = self.db.row("SELECT person FROM peers JOIN sessions ON sessions.id = session WHERE peers.id = ?", peer.id)
        if not row:
            columns = {"channel": self.channel, "chat": peer.chat, "sender": peer.sender, "language": message.language}
            self.db.insert("peers", id=peer.id, session=new_session(self.db, peer.person), **columns)
        elif row["person"] != peer.person:
            self.start_new(peer)
        sql = "UPDATE peers SET heard_at = ?, language = coalesce(nullif(?, ''), language) WHERE id = ?"
        self.db.run(sql, time.time() if lasting else None, message.language, peer.id)

    def current(self, peer: Peer) -> str:
        return str(self.db.value("SELECT session FROM peers WHERE id = ?", peer.id))

    def language(self, peer: Peer) -> str:
        return str(self.db.value("SELECT language FROM peers WHERE id = ?", peer.id))

    def created_at(self, session: str) -> float:
        return float(self.db.value("SELECT created_at FROM sessions WHERE id = ?", session))

    def start_new(self, peer: Peer) -> None:
        self.switch(peer, new_session(self.db, peer.person))

    def switch(self, peer: Peer, session: str) -> None:
        self.db.run("UPDATE peers SET session = ? WHERE id = ?", session, peer.id)

    def model(self, session: str) -> str:
        return str(self.db.value("SELECT model FROM sessions WHERE id = ?", session))

    def set_model(self, session: str, model: str) -> None:
        self.db.run("UPDATE sessions SET model = ? WHERE id = ?", model, session)


def lasting_peers(db: Database, person: str) -> list[tuple[str, str]]:
    """A person's chats with their channels, the latest first."""
    rows = db.rows(
        "SELECT peers.id, channel FROM peers JOIN sessions ON sessions.id = session "
        "WHERE person = ? AND heard_at NOTNULL ORDER BY heard_at DESC",
        person,
    )
    return list(map(tuple, rows))


def new_session(db: Database, person: str) -> str:
    session = secrets.token_hex(6)
    db.insert("sessions", id=session, person=person, created_at=time.time())
    return session
