"""A person's sessions, from whichever channel: listing them, and finding the one that the person means."""

from __future__ import annotations

from dataclasses import dataclass
from datetime import datetime, tzinfo
from typing import NamedTuple

from athlete.store import Database
from athlete.text import one_line, visible


@dataclass(frozen=True)
class Listed:
    id: str
    used_at: float
    tasks: int
    first_request: str
    is_unfinished: bool

    def when(self, zone: tzinfo | None) -> str:
        return f"{datetime.fromtimestamp(self.used_at, zone):%Y-%m-%d %H:%M}"

    @property
    def title(self) -> str:
        return visible(one_line(self.first_request, 50))


class Current(NamedTuple):
    peer: str
    session: str
    model: str


@dataclass(frozen=True)
class Sessions:
    db: Database
    person: str

    def recent(self, limit: int = -1, prefix: str = "") -> list[Listed]:
        """The latest first. One that has had no task is not listed."""
        rows = self.db.rows(
            "SELECT id, used_at, (SELECT count(*) FROM turns WHERE session = s.id), "
            "(SELECT request FROM turns WHERE session = s.id ORDER BY id), "
            "EXISTS (SELECT 1 FROM turns WHERE session = s.id AND outcome IS NULL) "
            "FROM sessions s WHERE person = ? AND used_at NOTNULL AND substr(id, 1, ?) = ? "
            "ORDER BY used_at DESC LIMIT ?",
            *(self.person, len(prefix), prefix, limit),
        )
        return [Listed(*row) for row in rows]

    def ids(self) -> list[str]:
        """Also those of runs that went on beside a chat, but not of subagents, whose work is their callers'."""
        sql = (
            "SELECT id FROM sessions s WHERE person = ? "
            "AND (used_at NOTNULL OR (SELECT origin FROM turns WHERE session = s.id) NOT LIKE 'subagent%')"
        )
        return [row["id"] for row in self.db.rows(sql, self.person)]

    def find(self, name: str, but_not: str = "") -> Listed | None:
        """By its number in the list, or the start of its id. With no name, the latest."""
        if not name:
            return next((each for each in self.recent(2) if each.id != but_not), None)
        if name.isdecimal() and len(name) <= 2:
            found = self.recent(int(name))[int(name) - 1 :]
        else:
            found = self.recent(2, name.lower())
        return found[0] if len(found) == 1 else None

    def current(self) -> Current | None:
        """Of the chat that was written in last. A terminal's counts only if there is no other."""
        row = self.db.row(
            "SELECT peers.id, session, model FROM peers JOIN sessions ON sessions.id = session WHERE person = ? "
            "ORDER BY heard_at IS NULL, max(created_at, coalesce(used_at, 0)) DESC LIMIT 1",
            self.person,
        )
        return Current(*row) if row else None

    def chats_in(self, session: str, channel: str) -> list[str]:
        """A channel's chats that are in the session or have a task open in it, the latter first."""
        rows = self.db.rows(
            "SELECT chat FROM peers LEFT JOIN turns ON peer = peers.id AND outcome IS NULL "
            "WHERE channel = ?2 AND ?1 = coalesce(turns.session, peers.session) ORDER BY turns.id DESC",
            *(session, channel),
        )
        return [row["chat"] for row in rows]
