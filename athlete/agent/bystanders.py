"""Tells a turn's own changes from those that other sessions and background jobs make at the same time."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable
from pathlib import Path

from athlete.agent.changes import Change
from athlete.agent.session import Session
from athlete.tools import tree


class Bystanders:
    def __init__(self, session: Session, folder: Path, jobs_run: Callable[[], bool]) -> None:
        self.jobs_run = jobs_run
        self._session = session
        self._folder = folder
        self._seen: Counter[str] = Counter()
        self._seen_between_calls: set[str] = set()

    def edits(self, since_ns: int, now: tree.Snapshot | None) -> set[str]:
        """Files that another session's file tools wrote since then, and nothing has written after."""
        sql = "SELECT path, at_ns FROM edits WHERE at_ns > ? AND session != ?"
        rows = self._session.db.rows(sql, since_ns, self._session.id) if now else []
        return {path for path, at in rows if now and (stamp := now.get(str(self._folder / path))) and stamp[0] <= at}

    def note(self, changes: list[Change], *, between_calls: bool) -> None:
        if self.jobs_run():
            self._seen.update(change.path for change in changes)
            self._seen_between_calls.update(change.path for change in changes if between_calls)

    @property
    def job_output(self) -> set[str]:
        """Files that keep changing, also while no tool runs, so that no check can come last. It is only a guess."""
        return {path for path in self._seen_between_calls if self._seen[path] > 1}
