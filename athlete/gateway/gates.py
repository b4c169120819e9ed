"""A turn's questions and approvals: the stored gate, and what a user's words mean to it."""

from __future__ import annotations

import re
from dataclasses import dataclass

from athlete.events import Approval, Gate, GateReply
from athlete.gateway.turns import Turn
from athlete.store import Database, dump, load

_YES = {"yes", "y", "approve", "同意", "批准", "是"}
_NO = re.compile(
    r"(no|n|deny|拒绝|不同意|不要|不行|不|否)(\s*[,.;:!，。；：！、—\n]|\s+-|\s*$)(?P<rest>.*)", re.I | re.S
)


@dataclass(frozen=True)
class OpenGate:
    delivery: int
    is_approval: bool
    options: list[str]
    shown_at: int | None
    """Its position in the chat, once all of it has been delivered."""
    undeliverable: bool


@dataclass(frozen=True)
class Gates:
    db: Database

    def add(self, turn: Turn, delivery: int, gate: Gate) -> None:
        options = () if isinstance(gate, Approval) else gate.options
        sql = "INSERT OR IGNORE INTO gates VALUES (?, ?, ?, ?, NULL)"
        self.db.run(sql, delivery, turn.id, isinstance(gate, Approval), dump(options))

    def open(self, turn: Turn) -> OpenGate | None:
        row = self.db.row(
            "SELECT * FROM gates JOIN deliveries ON id = delivery WHERE gates.turn = ? AND reply IS NULL ORDER BY id",
            turn.id,
        )
        if not row:
            return None
        shown_at = row["position"] if row["state"] == "sent" else None
        options = load(list[str], row["options"])
        return OpenGate(row["delivery"], bool(row["approval"]), options, shown_at, row["state"] == "failed")

    def answer(self, gate: OpenGate, reply: GateReply) -> None:
        self.db.run("UPDATE gates SET reply = ? WHERE delivery = ?", dump(reply), gate.delivery)

    def withdraw(self, turn: int) -> None:
        self.db.run("UPDATE gates SET reply = ? WHERE turn = ? AND reply IS NULL", dump(GateReply("unseen")), turn)

    def reply(self, delivery: int) -> GateReply | None:
        stored = self.db.value("SELECT reply FROM gates WHERE delivery = ?", delivery)
        return load(GateReply, stored) if stored else None


def as_verdict(text: str) -> GateReply | None:
    """What plain words say to an approval. A denial's `text` is whatever followed the "no"."""
    if text.strip().casefold().rstrip(".!。！") in _YES:
        return GateReply("approved")
    if denial := _NO.fullmatch(text.strip()):
        return GateReply("denied", denial["rest"].strip(" .!。！"))
    return None


def as_answer(text: str, options: list[str]) -> GateReply:
    numbered = {str(number): option for number, option in enumerate(options, 1)}
    return GateReply("answered", text if text.strip() in options else numbered.get(text.strip(), text))
