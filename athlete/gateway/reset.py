"""The gateway's side of `athlete reset`. Receipts, offsets and waiting deliveries stay."""

from __future__ import annotations

from athlete.events import End
from athlete.gateway import compose
from athlete.gateway.inbox import Inbox
from athlete.gateway.outbox import Outbox
from athlete.gateway.session_map import new_session
from athlete.gateway.turns import Turns
from athlete.gateway.words import Words
from athlete.masking import Secrets
from athlete.store import Database, StateFolder


def clear_sessions(db: Database, state: StateFolder, language: str | None) -> None:
    """Call inside a transaction, with no service running."""
    for peer in db.rows("SELECT peers.*, person FROM peers JOIN sessions ON sessions.id = session"):
        turns = Turns(db, peer["id"])
        if turn := turns.open():  # resumed without its history, it would run its commands again
            turns.end(turn, end := End("reset", detail=turn.request))
            outbox = Outbox(db, peer["id"], Secrets([]), state.outgoing(peer["channel"], peer["chat"]))
            outbox.add("answer", compose.answer(end, Words(language or peer["language"])), turn.thread, turn)
            Inbox(db, peer["id"]).complete(None)
        Inbox(db, peer["id"]).keep_notes(0)
        session = new_session(db, peer["person"])
        db.run("UPDATE peers SET session = ? WHERE id = ?", session, peer["id"])
        db.run("UPDATE receipts SET session = ? WHERE peer = ? AND state != 'done'", session, peer["id"])
    db.run("UPDATE sessions SET used_at = NULL")
    db.run("DELETE FROM tallies")
