"""A chat's turns: the one that is open, and the results of the rest."""

from __future__ import annotations

import time
from dataclasses import dataclass, fields

from athlete.events import End, Usage
from athlete.gateway.channel import Inbound
from athlete.store import Database, dump


@dataclass(frozen=True)
class Turn:
    id: int
    session: str
    thread: str
    request: str
    """The start of what the user asked, for quoting."""
    position: int
    started_at: float
    resumes: int


@dataclass(frozen=True)
class Totals:
    turns: int
    requests: int
    input_tokens: int | None
    output_tokens: int | None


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
        columns = {"session": session, "thread": message.thread, "request": request, "position": message.position}
        self.db.insert("turns", peer=self.peer, started_at=time.time(), **columns)
        turn = self.open()
        assert turn
        return turn

    def set_resumes(self, turn: Turn, resumes: int) -> None:
        self.db.run("UPDATE turns SET resumes = ? WHERE id = ?", resumes, turn.id)

    def count(self, turn: Turn, usage: Usage) -> None:
        self.db.run(
            "UPDATE turns SET requests = requests + 1, input_tokens = coalesce(input_tokens + ?1, ?1, input_tokens), "
            "output_tokens = coalesce(output_tokens + ?2, ?2, output_tokens) WHERE id = ?3",
            *(usage.input_tokens, usage.output_tokens, turn.id),
        )

    def end(self, turn: Turn, end: End) -> None:
        self.db.run("UPDATE turns SET outcome = ?, result = ? WHERE id = ?", end.outcome, dump(end), turn.id)

    def totals(self, session: str) -> Totals:
        sql = "SELECT count(*), coalesce(sum(requests), 0), sum(input_tokens), sum(output_tokens) FROM turns"
        return Totals(*self.db.rows(f"{sql} WHERE session = ?", session)[0])
