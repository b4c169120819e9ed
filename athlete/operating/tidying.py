"""Deletes the program's own leftovers once they are old. What users sent or wrote is never touched."""

from __future__ import annotations

import asyncio
import contextlib
import os
import shutil
import time
from pathlib import Path

from athlete.gateway.edge import Chats, Edge
from athlete.gateway.inbox import KEPT_SECONDS
from athlete.store import Database, StateFolder

DAY = 24 * 3600
RESULT_DAYS = 30
BATCH = 200

# A receipt with a file, or whose text never reached a turn and so the history, stays.
_OLD = {
    "receipts": "state = 'done' AND turn NOTNULL "
    "AND NOT EXISTS (SELECT 1 FROM attachments WHERE receipt = receipts.id) "
    "AND json_extract(message, '$.sent_at') < min(?2, (SELECT json_extract(message, '$.sent_at') FROM receipts latest "
    f"WHERE latest.peer = receipts.peer AND origin = '' ORDER BY id DESC LIMIT 1) - {KEPT_SECONDS})",
    "deliveries": "state != 'waiting' AND created_at < ?2 AND id NOT IN (SELECT delivery FROM gates) "
    "AND id NOT IN (SELECT delivery FROM goal_questions)",
}


class Tidying(Edge):
    async def run(self, chats: Chats) -> None:
        await asyncio.sleep(2)
        while True:
            await tidy(chats.service.db, chats.service.state)
            await asyncio.sleep(DAY)


async def tidy(db: Database, state: StateFolder) -> None:
    now = time.time()
    recent = {
        row[0]
        for row in db.rows("SELECT id FROM sessions WHERE coalesce(used_at, created_at) > ?", now - RESULT_DAYS * DAY)
    }
    await asyncio.to_thread(_remove_files, state, recent, now - RESULT_DAYS * DAY)
    for table, is_old in _OLD.items():
        for start in range(0, db.value(f"SELECT coalesce(max(id), 0) FROM {table}"), BATCH):
            db.run(
                f"DELETE FROM {table} WHERE id > ?1 AND id <= ?1 + {BATCH} AND {is_old}",
                start,
                now - KEPT_SECONDS,
            )
            await asyncio.sleep(0)


def _remove_files(state: StateFolder, recent_sessions: set[str], before: float) -> None:
    results = [*state.path.glob("people/*/results/*"), *state.path.glob("people/*/results/mcp/*")]
    for path in [*results, *(each for each in state.temporary("").glob("*") if each.name not in recent_sessions)]:
        with contextlib.suppress(OSError):
            if os.lstat(path).st_mtime < before:
                _remove(path)


def _remove(path: Path) -> None:
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path)
    else:
        path.unlink()
