"""Tells a turn's own changes from those that other sessions and background jobs make at the same time."""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path

from athlete.agent.changes import Change
from athlete.agent.session import Session
from athlete.tools import tree


class Bystanders:
    def __init__(self, session: Session, folder: Path, jobs_run: Callable[[], bool]) -> None:
        self.jobs_run = jobs_run
        self.edited: set[str] = set()
        """By this turn's file tools, and so never a job's."""
        self._session = session
        self._folder = folder
        self._seen: set[str] = set()
        self._seen_between_calls: set[str] = set()

    def edits(self, since_ns: int, now: tree.Snapshot | None) -> set[str]:
        """Files that another session's file tools wrote since then, and nothing has written after."""
        sql = "SELECT path, at_ns FROM edits WHERE at_ns > ? AND session != ?"
        rows = self._session.db.rows(sql, since_ns, self._session.id) if now else []
        return {path for path, at in rows if now and (stamp := now.get(str(self._folder / path))) and stamp[0] <= at}

    def job_output(self, changes: list[Change], *, between_calls: bool) -> set[str]:
        """Files that keep changing, also while no tool runs. No check could ever come after their last change."""
        paths = {change.path for change in changes} - self.edited if self.jobs_run() else set()
        if between_calls:
            self._seen_between_calls |= paths
        again = paths & self._seen & self._seen_between_calls
        self._seen |= paths
        return again
