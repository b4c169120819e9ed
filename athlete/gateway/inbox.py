"""A chat's receipts: one for each message received, which also makes it the chat's queue."""

from __future__ import annotations

import sqlite3
import time
from dataclasses import dataclass
from typing import Literal

from athlete.gateway.channel import Inbound
from athlete.store import Database, dump, load

State = Literal["waiting", "verdict", "errand", "later", "paused", "note", "taken", "done"]
"""`verdict` is an /approve or /deny that has not met its gate yet. `errand` is a slow command that is under way.
`note` is for the agent's next step, and starts no turn. `taken` belongs to the running turn."""

KEPT_SECONDS = 90 * 24 * 3600
"""How long before a chat's latest message a receipt may be deleted. Both times are the platform's."""

_QUEUED = ("waiting", "later", "paused")
_LATEST = "origin = '' ORDER BY id DESC LIMIT 1"
_PIECE_GAP = 3  # seconds between sending times, which are whole seconds on some platforms


@dataclass(frozen=True)
class Receipt:
    id: int
    input: int
    state: State
    session: str
    open_until: float
    message: Inbound


Pieces = list[Receipt]
"""The messages that make one input, in order."""


@dataclass(frozen=True)
class Inbox:
    db: Database
    peer: str

    def has(self, message: Inbound) -> bool:
        sql = "SELECT 1 FROM receipts WHERE peer = ? AND message_id = ? AND version = ?"
        return bool(self.db.value(sql, self.peer, message.id, message.version))

    def versions(self, message: Inbound) -> list[Receipt]:
        return self._select("message_id = ? ORDER BY id", message.id)

    def first_position(self) -> int:
        return int(self.db.value("SELECT min(position) FROM receipts WHERE peer = ?", self.peer))

    def latest(self) -> Inbound:
        """The last message from the user."""
        return self._select(_LATEST)[0].message

    def keep_notes(self, count: int) -> None:
        newest = "SELECT id FROM receipts WHERE peer = ?2 AND state = 'note' ORDER BY id DESC LIMIT ?3"
        self._move("done", f"state = 'note' AND id NOT IN ({newest})", count)

    def close_notes(self, inputs: list[int]) -> None:
        self._move("done", "state = 'note' AND input IN (SELECT value FROM json_each(?))", dump(inputs))

    def is_forgotten(self, message: Inbound) -> bool:
        """Too old to tell from a replay."""
        latest = self._select(_LATEST)
        return bool(latest) and message.sent_at < latest[0].message.sent_at - KEPT_SECONDS

    def is_before_a_stop(self, message: Inbound) -> bool:
        return bool(self.db.value("SELECT stopped_at > ? FROM peers WHERE id = ?", message.position, self.peer))

    def add(self, message: Inbound, state: State, session: str) -> None:
        before = self.continued_by(message) if state in _QUEUED and not message.origin else None
        if before and before.state != "waiting":
            state = before.state
        receipt = self.db.insert(
            "receipts",
            peer=self.peer,
            message_id=message.id,
            version=message.version,
            message=dump(message),
            position=message.position,
            state=state,
            origin=message.origin,
            session=session,
            open_until=time.time() + message.more_within if message.more_within else 0,
        )
        first = before.input if before else receipt
        self.db.run("UPDATE receipts SET input = ? WHERE id = ?", first, receipt)
        if before:  # an album's caption, and so its /later, can be on any piece
            self._move(state, "state = 'waiting' AND input = ?", first)

    def continued_by(self, message: Inbound) -> Receipt | None:
        newest = (self._select("state = ? ORDER BY input DESC, id DESC LIMIT 1", state) for state in _QUEUED)
        last = max((receipt for found in newest for receipt in found), key=lambda receipt: receipt.id, default=None)
        if not last or not last.message.more_within or last.message.group != message.group or message.edited:
            return None
        return last if message.group or message.sent_at - last.message.sent_at <= _PIECE_GAP else None

    def rewrite(self, receipt: Receipt, message: Inbound) -> None:
        self.db.run("UPDATE receipts SET message = ? WHERE id = ?", dump(message), receipt.id)
        self.db.run("DELETE FROM attachments WHERE receipt = ?", receipt.id)

    def first(self, state: State, session: str | None = None, or_after: int | None = None) -> Pieces:
        """The oldest input in a state; given a session, only one from it or from after a position in the chat."""
        return self._select(
            "state = ?2 AND input = (SELECT input FROM receipts WHERE peer = ?1 AND state = ?2 "
            "AND (?3 IS NULL OR session = ?3 OR position > ?4) ORDER BY position, input LIMIT 1) ORDER BY id",
            *(state, session, or_after),
        )

    def all(self, *states: State) -> list[Pieces]:
        inputs: dict[int, Pieces] = {}
        for receipt in self._select(f"state IN ({', '.join('?' * len(states))}) ORDER BY input, id", *states):
            inputs.setdefault(receipt.input, []).append(receipt)
        return list(inputs.values())

    def count(self, *states: State) -> int:
        marks = ", ".join("?" * len(states))
        return int(
            self.db.value(f"SELECT count(*) FROM receipts WHERE peer = ? AND state IN ({marks})", self.peer, *states)
        )

    def mark(self, pieces: Pieces, state: State, turn: int | None) -> None:
        for piece in pieces:
            self.db.run("UPDATE receipts SET state = ?, turn = ? WHERE id = ?", state, turn, piece.id)

    def complete(self, used: list[int] | None) -> None:
        """Close the running turn's receipts. Those that it did not use wait for the next."""
        if used:
            unused = "state = 'taken' AND input NOT IN (SELECT value FROM json_each(?))"
            self._move("note", f"origin = 'note' AND {unused}", dump(used))
            self._move("waiting", unused, dump(used))
        self._move("done", "state = 'taken'")

    def stop(self, position: int, *, with_turn: bool) -> int:
        """Cancel what was sent up to a position, and pause the /later tasks. Returns how many were waiting."""
        self.db.run("UPDATE peers SET stopped_at = max(stopped_at, ?) WHERE id = ?", position, self.peer)
        if with_turn:
            self._move("note", "state = 'taken' AND origin = 'note'")  # the model may not have got to them
            self._move("done", "state = 'taken'")
        self._move("done", "state = 'verdict' AND position <= ?", position)
        self._move("paused", "state = 'later' AND position <= ?", position)
        return self._move("done", "state IN ('waiting', 'errand') AND position <= ?", position)

    def newest_taken(self) -> int:
        """The position of the last message that joined the running turn."""
        return self.db.value("SELECT max(position) FROM receipts WHERE peer = ? AND state = 'taken'", self.peer) or 0

    def resume_later(self, position: int) -> None:
        """As if they had all been sent at that position, so that no earlier /stop covers them."""
        sql = "UPDATE receipts SET state = 'later', position = ? WHERE peer = ? AND state IN ('later', 'paused')"
        self.db.run(sql, position, self.peer)

    def clear_later(self, position: int) -> None:
        self._move("done", "state IN ('later', 'paused') AND position <= ?", position)

    def _move(self, state: State, condition: str, *parameters: object) -> int:
        sql = f"UPDATE receipts SET state = ? WHERE peer = ? AND {condition}"
        return self.db.run(sql, state, self.peer, *parameters).rowcount

    def _select(self, condition: str, *parameters: object) -> list[Receipt]:
        rows = self.db.rows(f"SELECT * FROM receipts WHERE peer = ?1 AND {condition}", self.peer, *parameters)
        return list(map(_receipt, rows))


def withdraw(db: Database, origin: str) -> bool:
    """Drop the queued tasks that were submitted under `origin`, in whichever chat. True if there were any."""
    sql = "UPDATE receipts SET state = 'done' WHERE peer IN (SELECT id FROM peers) AND origin = ? AND state IN (?, ?)"
    return db.run(sql, origin, "later", "paused").rowcount > 0


def _receipt(row: sqlite3.Row) -> Receipt:
    message = load(Inbound, row["message"])
    return Receipt(row["id"], row["input"], row["state"], row["session"], row["open_until"], message)


def seconds_open(pieces: Pieces) -> float:
    """How long another piece may still follow."""
    last = pieces[-1]
    return max(min(last.open_until - time.time(), last.message.more_within), 0)
