"""One session as a running turn sees it."""

from __future__ import annotations

from athlete.agent.changes import Changes
from athlete.agent.checkpoint import Checkpoint, TurnState
from athlete.agent.history import History
from athlete.events import Receipt, Todo
from athlete.store import Database

_ABANDONED = "The task above was stopped before it finished. Do not take it up again unless the user asks."


class Session:
    def __init__(self, db: Database, session_id: str, turn: int) -> None:
        self.db = db
        self.id = session_id
        self.state = Checkpoint.read(db, session_id)
        self.history = History(db, session_id, turn, self.state.context_from)
        self.changes = Changes(db, session_id)
        last = self.state.turn
        self.turn = self.state.turn = last if last and last.id == turn else TurnState(turn)
        if last is not self.turn:
            with db.transaction():
                if last and not last.end:
                    self.history.note(_ABANDONED)
                self.save()

    def save(self) -> None:
        self.state.write(self.db, self.id)

    def set_todos(self, todos: list[Todo]) -> None:
        self.state.todos = todos
        self.turn.planned = True
        self.save()

    @property
    def has_worked(self) -> bool:
        """Only a turn that planned or changed something answers for what is open."""
        return self.turn.planned or self.changes.any_in(self.turn.id)

    def receipt(self) -> Receipt:
        turn = self.turn
        if not (self.has_worked or turn.passed_check):
            return Receipt(images_unseen=turn.images_unseen)
        changed = self.changes.made_in(turn.id)
        return Receipt(
            changed=list(changed),
            read_back=[path for path, state in changed.items() if state == "read"],
            unverified=list(self.changes.pending()),
            passed_check=turn.passed_check,
            failed_check=turn.failed_check,
            open_todos=self.state.open_todos if self.has_worked else [],
            images_unseen=turn.images_unseen,
        )
