"""A chat's turns: the one that is open, and the results of the rest."""

from __future__ import annotations

import time
from dataclasses import dataclass, fields

from athlete.events import End
from athlete.gateway.channel import Inbound
from athlete.store import Database, dump


@dataclass(frozen=True)
class Turn:
    id: int
    session: str
    thread: str
    request: str
    """The start of what the user asked, for quoting."""
    started_at: float
    resumes: int
    origin: str
    heading: str


_COLUMNS = ", ".join(field.name for field in fields(Turn))


@dataclass(frozen=True)
class Turns:
    db: Database
    peer: str

    def open(self) -> Turn | None:
        row = self.db.row(f"SELECT {_COLUMNS} FROM turns WHERE peer = ? AND outcome IS NULL", self.peer)
        return Turn(*row) if row else None

    def is_open(self, turn: Turn) -> bool:
        return self.db.value("SELECT outcome FROM turns WHERE id = ?", turn.id) is None

    def begin(self, session: str, message: Inbound, request: str) -> Turn:
        columns = {"session": session, "thread": message.thread, "request": request}
        columns |= {"origin": message.origin, "heading": message.heading}
        self.db.insert("turns", peer=self.peer, started_at=time.time(), **columns)
        self.db.run("UPDATE sessions SET used_at = ? WHERE id = ?", time.time(), session)
        turn = self.open()
        assert turn
        return turn

    def aside(self, session: str, thread: str, request: str, origin: str) -> Turn:
        columns = {"session": session, "thread": thread, "request": request, "origin": origin, "outcome": "aside"}
        return self.get(self.db.insert("turns", peer=self.peer, started_at=time.time(), **columns))

    def get(self, turn: int) -> Turn:
        return Turn(*self.db.rows(f"SELECT {_COLUMNS} FROM turns WHERE id = ?", turn)[0])

    def find(self, origin: str, after: int) -> Turn | None:
        row = self.db.row(f"SELECT {_COLUMNS} FROM turns WHERE id > ? AND origin = ?", after, origin)
        return Turn(*row) if row else None

    def set_resumes(self, turn: Turn, resumes: int) -> None:
        self.db.run("UPDATE turns SET resumes = ? WHERE id = ?", resumes, turn.id)

    def end(self, turn: Turn, end: End) -> None:
        self.db.run("UPDATE turns SET outcome = ?, result = ? WHERE id = ?", end.outcome, dump(end), turn.id)

    def count_in(self, session: str) -> int:
        return int(self.db.value("SELECT count(*) FROM turns WHERE session = ?", session))
