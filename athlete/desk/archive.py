"""Copies of what was said, pulled from the runtime that owns each conversation, and the search over them."""

from __future__ import annotations

import asyncio
import contextlib
import logging
import os
import sqlite3
from dataclasses import dataclass
from datetime import datetime, tzinfo

from athlete.desk import words
from athlete.events import Said
from athlete.gateway.chat import NO_NEWS
from athlete.gateway.lock import session_lock
from athlete.masking import Secrets
from athlete.runtimes.contract import Runtime
from athlete.store import Database, StateFolder

log = logging.getLogger(__name__)

MAX_HITS = 10
EXCERPT = 300


@dataclass(frozen=True)
class Synced:
    thread: str
    added: int = 0
    error: str = ""


@dataclass(frozen=True)
class Archive:
    db: Database
    state: StateFolder
    zone: tzinfo | None
    secrets: Secrets

    def mark(self, session: str, runtime: str) -> None:
        sql = (
            "INSERT INTO threads VALUES (?, ?, '', 1) ON CONFLICT (session, runtime) DO UPDATE SET behind = behind + 1"
        )
        self.db.run(sql, session, runtime)

    async def sync(self, runtime: Runtime) -> list[Synced]:
        """Of the marked threads. One that fails stays marked."""
        sql = "SELECT session FROM threads WHERE behind AND runtime = ?"
        if not self.db.value(sql, runtime.name):
            return []
        async with session_lock(self.state.session_lock("archive"), lambda: None):
            return [await self._sync(runtime, row["session"]) for row in self.db.rows(sql, runtime.name)]

    async def _sync(self, runtime: Runtime, session: str) -> Synced:
        where, added = "WHERE session = ? AND runtime = ?", 0
        cursor, behind = self.db.rows(f"SELECT cursor, behind FROM threads {where}", session, runtime.name)[0]
        try:
            while batch := await runtime.transcript(session, cursor):
                cursor = batch[-1].id
                with self.db.transaction():
                    added += self.add(session, batch)
                    self.db.run(f"UPDATE threads SET cursor = ? {where}", cursor, session, runtime.name)
                await asyncio.sleep(0)
            for row in self.db.rows("SELECT DISTINCT day FROM archive WHERE session = ? AND NOT written", session):
                await self._write(session, row["day"])
            self.db.run(f"UPDATE threads SET behind = behind - ? {where}", behind, session, runtime.name)
        except Exception as error:  # noqa: BLE001 - the next sync makes it up
            log.warning("session %s could not be archived, and will be later: %s", session, error)
            return Synced(session, added, self.secrets.mask(str(error) or repr(error)))
        return Synced(session, added)

    def add(self, session: str, batch: list[Said]) -> int:
        person, added = self.db.value("SELECT person FROM sessions WHERE id = ?", session), 0
        for said in batch:
            text = self.secrets.mask(said.text)
            if text.startswith("[athlete]") or text.strip() in ("", NO_NEWS):
                continue
            day = f"{datetime.fromtimestamp(said.at, self.zone):%Y-%m-%d}"
            sql = (
                "INSERT OR IGNORE INTO archive (person, session, key, day, at, role, text) VALUES (?, ?, ?, ?, ?, ?, ?)"
            )
            if (cursor := self.db.run(sql, person, session, said.id, day, said.at, said.role, text)).rowcount:
                self.db.run(
                    "INSERT INTO archive_words (rowid, words) VALUES (?, ?)", cursor.lastrowid, words.indexed(text)
                )
                added += 1
        return added

    async def _write(self, session: str, day: str) -> None:
        await asyncio.to_thread(self._write_file, session, day)
        self.db.run("UPDATE archive SET written = 1 WHERE session = ? AND day = ? AND NOT written", session, day)

    def _write_file(self, session: str, day: str) -> None:
        """On a connection of its own, so that a long day holds up no chat and is never all in memory."""
        sql = (
            "SELECT json_object('id', key, 'at', strftime('%Y-%m-%dT%H:%M:%SZ', at, 'unixepoch'), 'role', role, "
            "'text', text) FROM archive WHERE session = ? AND day = ? ORDER BY id"
        )
        path = self.state.archive.joinpath(*day.split("-"), f"{session}.ndjson")
        path.parent.mkdir(parents=True, exist_ok=True)
        draft = path.with_suffix(".new")
        with contextlib.closing(sqlite3.connect(self.state.database)) as reader, draft.open("wb") as file:
            rows = reader.execute(sql, (session, day))
            while batch := rows.fetchmany(500):
                file.write("".join(f"{line}\n" for (line,) in batch).encode())
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)

    def search(self, person: str, wanted: str) -> list[str]:
        """The latest messages with all of the words, or if there are none, with any."""
        for joint in ("AND", "OR"):
            if (query := words.query(wanted, joint)) and (rows := self._matching(person, query)):
                return [f"[{day}, {session}] {role}: {_excerpt(text, wanted)}" for day, session, role, text in rows]
        return []

    def _matching(self, person: str, query: str) -> list[tuple[str, ...]]:
        sql = (
            "SELECT day, session, role, text FROM archive_words CROSS JOIN archive ON archive.id = archive_words.rowid "
            "WHERE archive_words MATCH ? AND person = ? ORDER BY archive_words.rowid DESC LIMIT ?"
        )
        return list(map(tuple, self.db.rows(sql, query, person, MAX_HITS)))


def _excerpt(text: str, wanted: str) -> str:
    lower = text.lower()
    at = min((found for word in wanted.lower().split() if (found := lower.find(word)) >= 0), default=0)
    start = max(at - EXCERPT // 3, 0)
    return "…" * bool(start) + " ".join(text[start : start + EXCERPT].split()) + "…" * (len(text) > start + EXCERPT)
