"""A session's messages. All are stored; only those that a request can still carry are held in memory."""

from __future__ import annotations

import time
from dataclasses import dataclass

from athlete.models.contract import Message
from athlete.store import Database, dump, load

IMAGE_TOKENS = 1500


def tokens_in(text: str) -> int:
    """A little over what tokenizers give for English and code, and about right for Chinese."""
    return len(text.encode()) * 2 // 7 + 4


@dataclass(frozen=True)
class Entry:
    id: int
    turn: int
    input: int | None
    message: Message
    tokens: int


class History:
    def __init__(self, db: Database, session: str, turn: int, since: int) -> None:
        self._db = db
        self._session = session
        self.turn = turn
        rows = db.rows(
            "SELECT * FROM history WHERE turn = ?1 AND input IS NOT NULL AND id < ?3 "
            "UNION ALL SELECT * FROM history WHERE session = ?2 AND id >= ?3",
            *(turn, session, since),
        )
        self.entries = [
            _entry(row["id"], row["turn"], row["input"], load(Message, row["message"]), row["message"]) for row in rows
        ]

    def add(self, message: Message, input_id: int | None = None) -> Entry:
        stored = dump(message)
        columns = {"session": self._session, "turn": self.turn, "input": input_id, "at": time.time()}
        row = self._db.insert("history", message=stored, **columns)
        self.entries.append(entry := _entry(row, self.turn, input_id, message, stored))
        return entry

    def note(self, text: str) -> None:
        """A word from the program to the model, which the user never sees."""
        self.add(Message("user", f"[athlete] {text}"))

    def inputs(self) -> set[int]:
        """The inputs that this turn has used."""
        return {entry.input for entry in self.entries if entry.input is not None and entry.turn == self.turn}

    def is_live_request(self, entry: Entry) -> bool:
        return entry.turn == self.turn and entry.input is not None

    def unanswered(self) -> tuple[Entry, int] | None:
        """The last step, if it is this turn's and some of its calls have no result, and how many do have one."""
        for results, entry in enumerate(reversed(self.entries)):
            if entry.message.role != "tool":
                return (entry, results) if entry.turn == self.turn and results < len(entry.message.calls) else None
        return None


def _entry(row: int, turn: int, input_id: int | None, message: Message, stored: str) -> Entry:
    return Entry(row, turn, input_id, message, tokens_in(stored) - 18 + IMAGE_TOKENS * len(message.images))
