"""One session as a running turn sees it."""

from __future__ import annotations

from athlete.agent.changes import Change, Changes
from athlete.agent.checkpoint import Checkpoint, TurnState
from athlete.agent.history import History
from athlete.events import Receipt, Todo
from athlete.store import Database

_ABANDONED = "The task above was stopped before it finished. Do not take it up again unless the user asks."


class Session:
    def __init__(
        self, db: Database, session_id: str, turn: int, *, apart: bool = False, caller: Session | None = None
    ) -> None:
        """A turn that stands `apart` does not answer for what the user's own tasks have left open."""
        self._apart = apart
        self._caller = caller
        self.db = db
        self.id = session_id
        self.state = Checkpoint.read(db, session_id)
        self.history = History(db, session_id, turn, self.state.context_from)
        self.changes = Changes(db, session_id, turn if apart else None)
        self.turn = TurnState.read(db, turn)

    def begin(self) -> None:
        last, self.state.last_turn = self.state.last_turn, self.turn.id
        if last == self.turn.id:
            self._tell_caller()
            return
        users = self.state.todos if self.state.users_todos is None else self.state.users_todos
        self.state.todos, self.state.users_todos = ([], users) if self._apart else (users, None)
        with self.db.transaction():
            if last and not TurnState.read(self.db, last).end:
                self.history.note(_ABANDONED)
            if request := [entry.message.text for entry in self.history.entries if self.history.is_live_request(entry)]:
                # It was cut off by a crash, and another channel has used the session since.
                self.history.note("Now go on with this interrupted task:\n" + "\n".join(request))
            self.save()

    def _tell_caller(self) -> None:
        """Of what was changed before a restart. The caller's own look at the disk finds no deletion across one."""
        if caller := self._caller:
            for path, state in self.changes.made_in(self.turn.id).items():
                caller.changes.record(caller.turn.id, Change(path, "pending" if state == "checked" else state))

    def inherit(self, unverified: tuple[str, ...]) -> None:
        for path in unverified if self.state.last_turn != self.turn.id else ():  # not again on resuming
            self.changes.record(self.turn.id, Change(path, "pending"))

    def save(self) -> None:
        with self.db.transaction():
            self.state.write(self.db, self.id)
            self.turn.write(self.db)
            if self._caller:  # a standing approval that was given here is the caller's
                self._caller.save()

    def standing(self) -> str:
        """What the model must not forget along with older messages."""
        todos = "; ".join(f"{todo.id}. {todo.text} ({todo.status})" for todo in self.state.todos) or "none"
        if set_aside := [todo.text for todo in self.state.users_todos or () if todo.status != "completed"]:
            todos += f". Open in the user's own plan, which scheduled runs leave alone: {'; '.join(set_aside)}"
        pending = list(self.changes.pending())
        paths = ", ".join(pending[:50]) + (f" and {len(pending) - 50} more" if pending[50:] else "") or "none"
        return f"[athlete] At that point your todos were: {todos}. Changes not yet verified: {paths}."

    def set_todos(self, todos: list[Todo]) -> None:
        self.state.todos = todos
        self.turn.planned = True
        self.save()

    @property
    def has_worked(self) -> bool:
        """Only a turn that planned or changed something answers for what is open."""
        return self.turn.planned or self.changes.any_in(self.turn.id)

    @property
    def is_closed_out(self) -> bool:
        return self.turn.planned and not self.state.open_todos and not self.changes.pending()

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
