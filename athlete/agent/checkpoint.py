"""What a session must remember beside its history, saved at each step so that a turn can resume."""

from __future__ import annotations

from dataclasses import dataclass, field

from athlete.agent.history import tokens_in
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

    @classmethod
    def read(cls, db: Database, turn: int) -> TurnState:
        stored = db.value("SELECT state FROM turn_states WHERE turn = ?", turn)
        return load(cls, stored) if stored else cls(turn)

    def write(self, db: Database) -> None:
        db.run("INSERT OR REPLACE INTO turn_states VALUES (?, ?)", self.id, dump(self))


@dataclass
class Watched:
    """Places that a running tool may be changing. Still here at the start of a turn, it means a crash."""

    turn: int
    since_ns: int
    places: list[str]


@dataclass(frozen=True)
class View:
    """What requests leave out of the history, because a provider refused it."""

    refused_images: list[str] = field(default_factory=list)
    left_out: list[int] = field(default_factory=list)
    """Whole turns."""
    refused_summary: str = ""
    bare_until: int = 0
    """Rows up to this one go without their reasoning and signatures."""
    flat_until: int = 0
    """Rows up to this one go as a transcript, in place of calls and results."""


@dataclass
class Checkpoint:
    last_turn: int = 0
    todos: list[Todo] = field(default_factory=list)
    users_todos: list[Todo] | None = None
    """Set aside while the session runs a task that the user did not send."""
    watched: Watched | None = None
    always_approved: bool = False
    groups: list[str] = field(default_factory=list)
    """Of tools, loaded so far."""
    view: View = field(default_factory=View)
    refused_turns: list[int] = field(default_factory=list)
    """Those that the provider has refused since it last answered."""
    was_moderated: bool = False
    told_of_truncation: bool = False
    context_from: int = 0
    """The first history row that requests still carry. `summary` stands for those before it."""
    summary: str = ""

    @property
    def summary_tokens(self) -> int:
        return tokens_in(self.summary)

    @property
    def open_todos(self) -> list[str]:
        return [todo.text for todo in self.todos if todo.status != "completed"]

    @classmethod
    def read(cls, db: Database, session: str) -> Checkpoint:
        stored = db.value("SELECT state FROM checkpoints WHERE session = ?", session)
        return load(cls, stored) if stored else cls()

    def write(self, db: Database, session: str) -> None:
        db.run("INSERT OR REPLACE INTO checkpoints VALUES (?, ?)", session, dump(self))
