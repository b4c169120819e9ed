"""A chat's delivery queue. A message is stored first, and split into pieces when its turn to be sent comes."""

from __future__ import annotations

import time
from collections import Counter
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

from athlete.gateway.channel import PROGRESS, Kind, Outbound, Part, Piece, Upload
from athlete.gateway.turns import Turn
from athlete.masking import Secrets
from athlete.store import Database, dump, load

_SELECT = (
    "SELECT deliveries.id, kind, deliveries.thread, created_at, state, failure, coalesce(request, '') "
    "FROM deliveries LEFT JOIN turns ON turns.id = turn WHERE "
)
_WAITING = "deliveries.peer = ? AND state = 'waiting'"


@dataclass(frozen=True)
class Delivery:
    id: int
    kind: Kind
    thread: str
    created_at: float
    state: Literal["waiting", "sent", "dropped", "failed"]
    failure: str
    request: str


@dataclass(frozen=True)
class StoredPiece:
    number: str
    body: Piece
    doubts: int
    doubted_at: float

    @property
    def is_first(self) -> bool:
        return not self.number.strip("0.")


@dataclass(frozen=True)
class Outbox:
    db: Database
    peer: str
    secrets: Secrets
    files: Path

    def add(self, kind: Kind, message: Outbound, thread: str, turn: Turn | None = None, key: str | None = None) -> int:
        """With a key that the turn has used before, this adds nothing and returns the earlier delivery."""
        if turn and key and (earlier := self.find(turn, key)):
            return earlier
        message = replace(message, parts=[replace(part, text=self.secrets.mask(part.text)) for part in message.parts])
        columns = {"kind": kind, "thread": thread, "message": dump(message), "turn": turn and turn.id, "key": key}
        return self.db.insert("deliveries", peer=self.peer, created_at=time.time(), **columns)

    def find(self, turn: Turn, key: str) -> int | None:
        found: int | None = self.db.value("SELECT id FROM deliveries WHERE turn = ? AND key = ?", turn.id, key)
        return found

    def get(self, delivery: int) -> Delivery:
        return Delivery(*self.db.rows(_SELECT + "deliveries.id = ?", delivery)[0])

    def message(self, delivery: int) -> Outbound:
        message = load(Outbound, self.db.value("SELECT message FROM deliveries WHERE id = ?", delivery))
        return replace(message, file=message.file and Upload(message.file.name, str(self.files / message.file.path)))

    def next_file(self) -> Delivery | None:
        first = self.oldest()
        return first if first and first.kind == "file" else None

    def next_text(self, *, past_files: bool) -> Delivery | None:
        """The oldest, except that a reply goes ahead of progress and files."""
        first = self.oldest(*PROGRESS, "reply", "gate", "answer") if past_files else self.oldest()
        if first and first.kind == "file":
            return self.oldest("reply")
        return (first and first.kind in PROGRESS and self.oldest("reply")) or first

    def oldest(self, *kinds: Kind) -> Delivery | None:
        of_kind = f" AND kind IN ({', '.join('?' * len(kinds))})" if kinds else ""
        row = self.db.row(f"{_SELECT}{_WAITING}{of_kind} ORDER BY deliveries.id LIMIT 1", self.peer, *kinds)
        return Delivery(*row) if row else None

    def newest(self) -> int:
        """The latest delivery of any chat."""
        return self.db.value("SELECT max(id) FROM deliveries") or 0

    def counts(self, state: str) -> Counter[str]:
        sql = "SELECT kind, count(*) FROM deliveries WHERE peer = ? AND state = ? GROUP BY kind"
        return Counter(dict(map(tuple, self.db.rows(sql, self.peer, state))))

    def last_failure(self) -> str:
        sql = "SELECT failure FROM deliveries WHERE peer = ? AND state = 'failed' ORDER BY id DESC LIMIT 1"
        return self.db.value(sql, self.peer) or ""

    def tool_calls_before(self, delivery: Delivery) -> list[int]:
        sql = f"SELECT id FROM deliveries WHERE {_WAITING} AND kind = 'tool' AND id < ? ORDER BY id"
        return [row["id"] for row in self.db.rows(sql, self.peer, delivery.id)]

    def shrink(self, deliveries: list[int], line: str) -> None:
        """Put one line in the place of the first, and drop the rest."""
        with self.db.transaction():
            for delivery in deliveries:
                self.end(delivery, "dropped")
            sql = "UPDATE deliveries SET state = 'waiting', kind = 'progress', message = ? WHERE id = ?"
            self.db.run(sql, dump(Outbound([Part(line)])), deliveries[0])

    def drop_for_stop(self, turn: Turn | None) -> None:
        sql = f"SELECT id FROM deliveries WHERE {_WAITING} AND (kind IN ('tool', 'progress') OR turn = ?)"
        for row in self.db.rows(sql, self.peer, turn and turn.id):
            self.end(row["id"], "dropped")

    def end(self, delivery: int, state: str, failure: str = "") -> None:
        self.db.run("DELETE FROM pieces WHERE delivery = ?", delivery)
        sql = "UPDATE deliveries SET state = ?, failure = ? WHERE id = ? AND state = 'waiting'"
        self.db.run(sql, state, self.secrets.mask(failure), delivery)

    def piece(self, delivery: Delivery) -> StoredPiece | None:
        row = self.db.row("SELECT * FROM pieces WHERE delivery = ? ORDER BY number LIMIT 1", delivery.id)
        return StoredPiece(row["number"], load(dict, row["body"]), row["doubts"], row["doubted_at"]) if row else None

    def pieces_left(self, delivery: Delivery) -> int:
        return int(self.db.value("SELECT count(*) FROM pieces WHERE delivery = ?", delivery.id))

    def put_pieces(self, delivery: Delivery, bodies: list[Piece], instead_of: StoredPiece | None = None) -> None:
        prefix = f"{instead_of.number}." if instead_of else ""
        with self.db.transaction():
            for number, body in enumerate(bodies):
                self.db.insert("pieces", delivery=delivery.id, number=f"{prefix}{number:05}", body=dump(body))
            if instead_of or not bodies:
                self.remove_piece(delivery, instead_of)

    def set_doubts(self, delivery: Delivery, piece: StoredPiece, doubts: int) -> None:
        sql = "UPDATE pieces SET doubts = ?, doubted_at = ? WHERE delivery = ? AND number = ?"
        self.db.run(sql, doubts, piece.doubted_at if piece.doubts else time.time(), delivery.id, piece.number)

    def remove_piece(self, delivery: Delivery, piece: StoredPiece | None, position: int | None = None) -> None:
        with self.db.transaction():
            self.db.run("DELETE FROM pieces WHERE delivery = ? AND number = ?", delivery.id, piece and piece.number)
            self.db.run("UPDATE deliveries SET position = ? WHERE id = ?", position, delivery.id)
            if not self.piece(delivery):
                self.end(delivery.id, "sent")

    def remove_spent_files(self) -> None:
        """Delete the copies that no waiting delivery needs."""
        sql = f"SELECT json_extract(message, '$.file.path') FROM deliveries WHERE {_WAITING} AND kind = 'file'"
        needed = {row[0] for row in self.db.rows(sql, self.peer)}
        for path in self.files.glob("*.ready"):
            if path.name not in needed:
                path.unlink(missing_ok=True)
