"""What each session has used: model requests, tool calls and compactions."""

from __future__ import annotations

import time
from dataclasses import dataclass
from datetime import datetime, tzinfo

from athlete.events import Spent, Usage
from athlete.store import Database

_COUNTS = ("input_tokens", "output_tokens", "cached_tokens", "cache_write_tokens")


@dataclass(frozen=True)
class Meter:
    db: Database

    def add(self, session: str, event: Usage | Spent) -> None:
        if isinstance(event, Usage):
            columns = {name: getattr(event, name) for name in ("model", "seconds", "total", *_COUNTS)}
            self.db.insert("requests", session=session, at=time.time(), **columns)
            return
        self.db.run(
            "INSERT INTO tallies VALUES (?, ?, ?, 1, ?) "
            "ON CONFLICT (session, kind, name) DO UPDATE SET count = count + 1, seconds = seconds + excluded.seconds",
            *(session, event.kind, event.name, event.seconds),
        )

    def today(self, zone: tzinfo | None) -> int:
        """Everyone's tokens since midnight."""
        midnight = datetime.now(zone).replace(hour=0, minute=0, second=0, microsecond=0).timestamp()
        return int(self.db.value("SELECT total(total) FROM requests WHERE at >= ?", midnight))

    def total(self, session: str, column: str) -> tuple[float, int]:
        """Its sum over the session's requests, and how many of them reported it."""
        total, count = self.db.rows(
            f"SELECT total({column}), count({column}) FROM requests WHERE session = ?", session
        )[0]
        return total, count

    def tallies(self, session: str, kind: str) -> list[tuple[str, int, float]]:
        sql = "SELECT name, count, seconds FROM tallies WHERE session = ? AND kind = ? ORDER BY count DESC, name"
        return list(map(tuple, self.db.rows(sql, session, kind)))
