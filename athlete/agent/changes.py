"""The stored list of what a session changed, and whether each change has been verified."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal

from athlete.store import Database

State = Literal["pending", "read", "checked", "built"]
"""`read`: read back by the program. `built`: a by-product of a check."""


@dataclass(frozen=True)
class Change:
    path: str
    state: State
    created: bool = False
    deleted: bool = False
    problem: str = ""


class Changes:
    def __init__(self, db: Database, session: str, only_turn: int | None = None) -> None:
        self._only_turn = only_turn
        self._db = db
        self._session = session

    def record(self, turn: int, change: Change) -> bool:
        """False for a scratch file that came and went, which changed nothing."""
        if change.deleted:
            scratch = (
                "DELETE FROM changes WHERE session = ? AND path = ? AND created AND (turn = ? OR state = 'pending')"
            )
            if self._db.run(scratch, self._session, change.path, turn).rowcount:
                return False
        self._db.run(
            "INSERT INTO changes VALUES (?, ?, ?, ?, ?, ?) ON CONFLICT (session, path) DO UPDATE SET "
            "created = CASE WHEN turn = excluded.turn THEN created ELSE excluded.created END, "
            "turn = excluded.turn, state = excluded.state, problem = excluded.problem",
            *(self._session, change.path, turn, change.state, change.created, change.problem),
        )
        return True

    def clear_pending(self, turn: int) -> bool:
        """No check vouches for a file that does not parse, until an answer has told the user of it."""
        sql = (
            "UPDATE changes SET state = 'checked', problem = '' "
            "WHERE session = ? AND state = 'pending' AND (problem = '' OR turn != ?) AND turn = coalesce(?, turn)"
        )
        return self._db.run(sql, self._session, turn, self._only_turn).rowcount > 0

    def forget(self, turn: int, paths: list[str]) -> None:
        for path in paths:
            self._db.run("DELETE FROM changes WHERE session = ? AND path = ? AND turn = ?", self._session, path, turn)

    def pending(self) -> dict[str, str]:
        """Each unverified path, with what reading it back found wrong."""
        sql = "SELECT path, problem FROM changes WHERE session = ? AND state = 'pending' AND turn = coalesce(?, turn)"
        return {
            row["path"]: row["problem"] for row in self._db.rows(f"{sql} ORDER BY path", self._session, self._only_turn)
        }

    def made_in(self, turn: int) -> dict[str, State]:
        sql = "SELECT path, state FROM changes WHERE turn = ? ORDER BY state = 'built', path"
        return {row["path"]: row["state"] for row in self._db.rows(sql, turn)}

    def any_in(self, turn: int) -> bool:
        return bool(self._db.value("SELECT 1 FROM changes WHERE turn = ? AND state != 'built'", turn))
