"""What the user and the agent said to each other in a session, without calls, results and the program's notes."""

from __future__ import annotations

from athlete.agent.loop import NOT_FINISHED
from athlete.events import Said
from athlete.store import Database
from athlete.tools.ask_user import ANSWERED, AskUser

BATCH = 2000

# An answer that was pushed back, which the user never saw, is followed by a note that says so.
# A tool's result counts only as the reply to a question.
_SAID = """
SELECT id, at, role, text FROM (
    SELECT *, json_extract(message, '$.role') AS role, json_extract(message, '$.text') AS text FROM history
) AS said WHERE session = ?1 AND id > ?2 AND text != '' AND CASE role
    WHEN 'user' THEN input NOTNULL
    WHEN 'assistant' THEN NOT EXISTS (
        SELECT 1 FROM history WHERE id = said.id + 1 AND instr(json_extract(message, '$.text'), ?3) = 1
    )
    ELSE instr(text, ?4) = 1 AND EXISTS (
        SELECT 1 FROM json_each((
            SELECT message FROM history WHERE session = ?1 AND id < said.id
            AND json_extract(message, '$.role') = 'assistant' ORDER BY id DESC LIMIT 1
        ), '$.calls') WHERE json_extract(value, '$.name') = ?5
        AND json_extract(value, '$.id') = json_extract(said.message, '$.call_id')
    )
END ORDER BY id LIMIT ?6
"""


def said_in(db: Database, session: str, after: int) -> list[Said]:
    rows = db.rows(_SAID, session, after, f"[athlete] {NOT_FINISHED}", ANSWERED, AskUser.name, BATCH)
    return [
        Said(str(row), at, "assistant", text)
        if role == "assistant"
        # A user's message starts with its time, in brackets.
        else Said(str(row), at, "user", text.partition("] " if role == "user" else ANSWERED)[2])
        for row, at, role, text in rows
    ]
