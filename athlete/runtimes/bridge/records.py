"""The little that a bridge stores. The conversation is the program's."""

from __future__ import annotations

import time
from collections.abc import Iterable
from dataclasses import dataclass, field

from athlete.events import End, Todo
from athlete.store import Database, dump, load


@dataclass
class SessionRecord:
    thread: str = ""
    """The program's name for the conversation."""
    has_history: bool = False
    """So losing the thread loses something."""
    always_approved: bool = False
    todos: list[Todo] = field(default_factory=list)


@dataclass
class TurnRecord:
    sent: dict[str, list[int]] = field(default_factory=dict)
    """Each message that may have reached the program, by its id, with the inputs in it."""
    started_at: float = field(default_factory=time.time)
    offset: int = 0
    """Where the turn starts in Claude's log."""
    end: End | None = None
    started: list[str] = field(default_factory=list)
    """The latest calls that athlete began and that may change something. A program writes its own log a moment late."""

    def inputs_in(self, messages: Iterable[str]) -> list[int]:
        return [item for message in messages for item in self.sent[message]]


@dataclass(frozen=True)
class Found:
    """What the program's own record says of a turn."""

    messages: list[str] = field(default_factory=list)
    """Those of athlete's that it took."""
    end: End | None = None


@dataclass(frozen=True)
class Records:
    db: Database
    runtime: str
    id: str
    """The session's."""

    def session(self) -> SessionRecord:
        sql = "SELECT state FROM bridge_sessions WHERE session = ? AND runtime = ?"
        stored = self.db.value(sql, self.id, self.runtime)
        return load(SessionRecord, stored) if stored else SessionRecord()

    def turn(self, turn: int) -> TurnRecord:
        sql = "SELECT state FROM bridge_turns WHERE session = ? AND runtime = ? AND turn = ?"
        stored = self.db.value(sql, self.id, self.runtime, turn)
        return load(TurnRecord, stored) if stored else TurnRecord()

    def save_session(self, record: SessionRecord) -> None:
        self.db.run("INSERT OR REPLACE INTO bridge_sessions VALUES (?, ?, ?)", self.id, self.runtime, dump(record))

    def save_turn(self, turn: int, record: TurnRecord) -> None:
        self.db.run(
            "INSERT OR REPLACE INTO bridge_turns VALUES (?, ?, ?, ?)", self.id, self.runtime, turn, dump(record)
        )
