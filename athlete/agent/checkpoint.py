"""What a session must remember beside its history, saved at each step so that a turn can resume."""

from __future__ import annotations

from dataclasses import dataclass, field

from athlete.events import End, Todo
from athlete.store import Database, dump, load


@dataclass
class TurnState:
    id: int
    steps: int = 0
    tokens: int = 0
    pushbacks: int = 0
    planned: bool = False
    started_call: str = ""
    """The key of the last call that began and must not run again."""
    passed_check: str = ""
    failed_check: str = ""
    changed_since_failure: bool = False
    images_unseen: bool = False
    end: End | None = None


@dataclass
class Watched:
    """Places that a running tool may be changing. Still here at the start of a turn, it means a crash."""

    turn: int
    since_ns: int
    places: list[str]


@dataclass
class Checkpoint:
    turn: TurnState | None = None
    todos: list[Todo] = field(default_factory=list)
    watched: Watched | None = None
    always_approved: bool = False
    refused_images: list[str] = field(default_factory=list)
    context_from: int = 0
    """The first history row that requests still carry."""
    context_note: str = ""

    @property
    def open_todos(self) -> list[str]:
        return [todo.text for todo in self.todos if todo.status != "completed"]

    @classmethod
    def read(cls, db: Database, session: str) -> Checkpoint:
        stored = db.value("SELECT state FROM checkpoints WHERE session = ?", session)
        return load(cls, stored) if stored else cls()

    def write(self, db: Database, session: str) -> None:
        db.run("INSERT OR REPLACE INTO checkpoints VALUES (?, ?)", session, dump(self))
