"""Reads the projections. Columns are worked out when asked for, since leases and cadences depend on the time."""

from __future__ import annotations

import json
import sqlite3
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from athlete.errors import Refused
from athlete.goals.ledger import Event
from athlete.store import Database

COLUMNS = ("runnable", "claimed", "waiting_on_user", "monitoring", "blocked", "done")
LEAD, USER = "lead", "user"

_GOALS = "SELECT * FROM goals JOIN goal_states ON goal = id"
_TASKS = """
SELECT t.*,
    (SELECT json_group_array(blocker) FROM goal_links WHERE task = t.id) AS blocked_by,
    (SELECT json_group_array(task) FROM goal_links WHERE blocker = t.id) AS blocks,
    EXISTS (SELECT 1 FROM goal_links JOIN goal_tasks b ON b.id = blocker
        WHERE task = t.id AND (b.status = 'open' OR b.worktree != '' AND EXISTS (  -- its work is not merged yet
            SELECT 1 FROM goal_tasks m WHERE m.goal = t.goal AND m.status = 'open' AND m.worktree = b.worktree
        ))) AS held,
    EXISTS (SELECT 1 FROM goal_gates WHERE goal = t.goal AND answer IS NULL AND coalesce(task, t.id) = t.id) AS gated
FROM goal_tasks t WHERE """


@dataclass(frozen=True)
class Goal:
    id: int
    person: str
    peer: str
    objective: str
    boundary: str
    agents: list[str]
    spawn_limit: int
    quota_runs: int
    quota_tokens: int
    reported: int
    status: str
    reason: str
    done: int
    runs: int
    tokens: int
    last_event: int


@dataclass(frozen=True)
class Task:
    id: int
    goal: int
    text: str
    status: str
    column: str
    assignee: str
    owner: str
    """Empty once its lease has lapsed."""
    session: str
    lease_until: float
    priority: int
    parent: int | None
    blocked_by: list[int]
    blocks: list[int]
    checklist: list[dict[str, Any]]
    worktree: str
    every_seconds: int
    not_before: float
    attempts: int
    note: str
    evidence: str
    may_start: bool
    """Nothing but another's claim is in its way."""


@dataclass(frozen=True)
class Gate:
    id: int
    goal: int
    task: int | None
    question: str
    answer: str | None


@dataclass(frozen=True)
class Views:
    db: Database
    person: str
    now: Callable[[], float]

    def goal(self, number: int) -> Goal:
        if not (row := self.db.row(f"{_GOALS} WHERE id = ? AND person = ?", number, self.person)):
            raise Refused(f"You have no goal {number}.")
        return _goal(row)

    def goals(self, *, closed: bool = False) -> list[Goal]:
        sql = f"{_GOALS} WHERE person = ? AND (? OR status != 'closed') ORDER BY id"
        return list(map(_goal, self.db.rows(sql, self.person, closed)))

    def task(self, number: int) -> Task:
        sql = _TASKS + "t.id = ? AND (SELECT person FROM goals WHERE id = t.goal) = ?"
        if not (row := self.db.row(sql, number, self.person)):
            raise Refused(f"You have no task {number}.")
        return self._task(row)

    def open_tasks(self, goal: int) -> list[Task]:
        """In the order in which they should be taken."""
        sql = _TASKS + "goal = ? AND status = 'open' ORDER BY priority DESC, t.id"
        return list(map(self._task, self.db.rows(sql, goal)))

    def done_tasks(self, goal: int, limit: int) -> list[Task]:
        sql = _TASKS + "goal = ? AND status = 'done' ORDER BY t.id DESC LIMIT ?"
        return list(map(self._task, reversed(self.db.rows(sql, goal, limit))))

    def session_before(self, task: Task, turn: int) -> str | None:
        """Of the task's latest run before that turn."""
        session: str | None = self.db.value(
            "SELECT json_extract(payload, '$.session') FROM goal_events WHERE goal = ?1 AND kind = 'run_started' "
            "AND seq > (SELECT added FROM goal_tasks WHERE id = ?2) AND json_extract(payload, '$.task') = ?2 "
            "AND json_extract(payload, '$.turn') < ?3 ORDER BY seq DESC LIMIT 1",
            *(task.goal, task.id, turn),
        )
        return session

    def gates(self, goal: int, *, decided: int = 0) -> list[Gate]:
        """The open ones, or the latest that were decided."""
        which = "answer NOTNULL ORDER BY id DESC" if decided else "answer IS NULL ORDER BY id"
        sql = f"SELECT id, goal, task, question, answer FROM goal_gates WHERE goal = ? AND {which} LIMIT ?"
        return [Gate(*row) for row in self.db.rows(sql, goal, decided or -1)]

    def facts(self, goal: int) -> dict[str, str]:
        return dict(map(tuple, self.db.rows("SELECT key, value FROM goal_facts WHERE goal = ?", goal)))

    def teammates(self, goal: int) -> dict[str, str]:
        return dict(map(tuple, self.db.rows("SELECT name, role FROM goal_teammates WHERE goal = ?", goal)))

    def history(self, goal: int | None, limit: int) -> list[Event]:
        """The latest events of one goal or of all, the oldest first."""
        goals = [self.goal(goal)] if goal else self.goals(closed=True)
        sql = "SELECT * FROM goal_events WHERE goal = ? ORDER BY seq DESC LIMIT ?"
        events = (Event.of(row) for each in goals for row in self.db.rows(sql, each.id, limit))
        return sorted(events, key=lambda event: event.seq)[-limit:]

    def status(self, goal: Goal) -> dict[str, Any]:
        tasks, gates = self.open_tasks(goal.id), self.gates(goal.id)
        counts = {column: sum(task.column == column for task in tasks) for column in COLUMNS} | {"done": goal.done}
        is_gap = goal.status == "active" and not (tasks or gates)
        policy = {
            key: value for key, value in vars(goal).items() if key not in ("person", "peer", "reported", "last_event")
        }
        return policy | {"gap": is_gap, "columns": counts, "gates": list(map(vars, gates))}

    def _task(self, row: sqlite3.Row) -> Task:
        values = {key: row[key] for key in row.keys() if key not in ("added", "held", "gated")}  # noqa: SIM118
        values |= {key: json.loads(row[key]) for key in ("blocked_by", "blocks", "checklist")}
        is_open, is_early = row["status"] == "open", row["not_before"] > self.now()
        if is_open and row["lease_until"] <= self.now():
            values |= {"owner": "", "session": ""}
        tests = {
            "done": not is_open,
            "waiting_on_user": row["gated"],
            "claimed": values["owner"],
            "blocked": row["held"] or (is_early and not row["every_seconds"]),
            "monitoring": is_early,
            "runnable": True,
        }
        column = next(name for name, holds in tests.items() if holds)
        return Task(**values, column=column, may_start=is_open and not (row["gated"] or row["held"] or is_early))


def _goal(row: sqlite3.Row) -> Goal:
    values = dict(row) | {"agents": json.loads(row["agents"])}
    del values["goal"]
    return Goal(**values)
