"""What the user and the agent said to each other in a session, without calls, results and the program's notes."""

from __future__ import annotations

from athlete.events import Said
from athlete.store import Database

BATCH = 2000


def said_in(db: Database, session: str, after: int) -> list[Said]:
    rows = db.rows(
        "SELECT id, at, json_extract(message, '$.role') AS role, json_extract(message, '$.text') AS text FROM history "
        "WHERE session = ? AND id > ? AND (input NOTNULL OR role = 'assistant') AND text != '' ORDER BY id LIMIT ?",
        *(session, after, BATCH),
    )
    return [
        # A user's message starts with its time, in brackets.
        Said(str(row), at, role, text.partition("] ")[2] if role == "user" else text)
        for row, at, role, text in rows
    ]
