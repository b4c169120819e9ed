"""The append-only record of what happened, and the projections that follow from it and from nothing else."""

from __future__ import annotations

import json
import sqlite3
from dataclasses import dataclass
from typing import Any

from athlete.store import Database, dump

Json = dict[str, Any]

PROJECTIONS = tuple(
    f"goal_{name}" for name in ("states", "tasks", "links", "gates", "facts", "runs", "teammates", "messages")
)
_UNCLAIMED = {"owner": "", "session": "", "lease_until": 0}


@dataclass(frozen=True)
class Event:
    seq: int
    id: str
    goal: int
    kind: str
    actor: str
    at: float
    payload: Json

    @classmethod
    def of(cls, row: sqlite3.Row) -> Event:
        return cls(**dict(row) | {"payload": json.loads(row["payload"])})


@dataclass(frozen=True)
class Ledger:
    db: Database

    def find(self, event_id: str) -> Event | None:
        row = self.db.row("SELECT * FROM goal_events WHERE id = ?", event_id)
        return Event.of(row) if row else None

    def append(self, event_id: str, goal: int, kind: str, actor: str, at: float, payload: Json) -> Event:
        """Call inside a transaction, with an event that has been validated."""
        seq = self.db.insert(
            "goal_events", id=event_id, goal=goal, kind=kind, actor=actor, at=at, payload=dump(payload)
        )
        self._project(event := Event(seq, event_id, goal, kind, actor, at, payload))
        return event

    def after(self, goal: int, seq: int, limit: int) -> list[Event]:
        sql = "SELECT * FROM goal_events WHERE goal = ? AND seq > ? ORDER BY seq LIMIT ?"
        return list(map(Event.of, self.db.rows(sql, goal, seq, limit)))

    def replay(self) -> None:
        with self.db.transaction():
            for table in PROJECTIONS:
                self.db.run(f"DELETE FROM {table}")
            for row in self.db.run("SELECT * FROM goal_events ORDER BY seq"):
                self._project(Event.of(row))

    def _project(self, event: Event) -> None:
        db, goal, said = self.db, event.goal, event.payload
        match event.kind:
            case "goal_added":
                db.insert("goal_states", goal=goal)
            case "goal_paused" | "goal_closed":
                self._set("goal_states", "goal", goal, status=event.kind.removeprefix("goal_"), reason=said["reason"])
            case "goal_resumed":
                self._set("goal_states", "goal", goal, status="active", reason="", runs=0, tokens=0)
            case "quota_spent":
                db.run("UPDATE goal_states SET tokens = tokens + ? WHERE goal = ?", said["tokens"], goal)
            case "gate_opened":
                db.insert("goal_gates", goal=goal, opened=event.seq, task=said["task"], question=said["question"])
                self._set("goal_tasks", "id", said["task"], attempts=0, **_UNCLAIMED)
            case "gate_decided":
                self._set("goal_gates", "id", said["gate"], answer=said["answer"])
            case "fact_set":
                db.run("INSERT OR REPLACE INTO goal_facts VALUES (?, ?, ?)", goal, said["key"], said["value"])
            case "run_started":
                db.insert("goal_runs", turn=said["turn"], goal=goal, agent=event.actor, task=said["task"])
                db.run("UPDATE goal_states SET runs = runs + 1 WHERE goal = ?", goal)
            case "run_ended":
                db.run("DELETE FROM goal_runs WHERE turn = ?", said["turn"])
                db.run("DELETE FROM goal_messages WHERE seq IN (SELECT value FROM json_each(?))", dump(said["read"]))
            case "teammate_started":
                db.run("INSERT OR REPLACE INTO goal_teammates VALUES (?, ?, ?)", goal, said["name"], said["role"])
            case "teammate_ended":
                db.run("DELETE FROM goal_teammates WHERE goal = ? AND name = ?", goal, said["name"])
                sql = "UPDATE goal_tasks SET assignee = '' WHERE goal = ? AND status = 'open' AND assignee = ?"
                db.run(sql, goal, said["name"])
            case "message_sent":
                db.insert(
                    "goal_messages",
                    seq=event.seq,
                    goal=goal,
                    sender=event.actor,
                    recipient=said["to"],
                    text=said["text"],
                )
            case "task_added":
                self._edit(db.insert("goal_tasks", goal=goal, added=event.seq, text=said["text"]), said)
            case kind if kind.startswith("task_"):
                self._project_task(event, said["task"])
        self._set("goal_states", "goal", goal, last_event=event.seq)

    def _project_task(self, event: Event, task: int) -> None:
        said, columns = event.payload, {}
        match event.kind:
            case "task_updated":
                self._edit(task, said)
            case "task_claimed":
                columns = {"owner": event.actor, "session": said["session"], "lease_until": event.at + said["seconds"]}
            case "task_released":
                self.db.run("UPDATE goal_tasks SET attempts = attempts + ? WHERE id = ?", said["failed"], task)
                columns = {"note": said["note"], **_UNCLAIMED}
            case "task_deferred":
                columns = {"not_before": event.at + said["seconds"], "note": said["note"], "attempts": 0, **_UNCLAIMED}
            case "task_completed":
                self.db.run("UPDATE goal_states SET done = done + 1 WHERE goal = ?", event.goal)
                columns = _UNCLAIMED | {"status": "done", "evidence": said["evidence"], "owner": event.actor}
            case "task_dropped":
                columns = {"status": "dropped", "note": said["note"], **_UNCLAIMED}
        self._set("goal_tasks", "id", task, **columns)

    def _edit(self, task: int, said: Json) -> None:
        columns = {
            key: said[key]
            for key in ("text", "assignee", "priority", "parent", "worktree", "every_seconds")
            if key in said
        }
        self._set(
            "goal_tasks",
            "id",
            task,
            **columns | ({"checklist": dump(said["checklist"])} if "checklist" in said else {}),
        )
        for pair in links_in(task, said):
            self.db.run("INSERT OR IGNORE INTO goal_links VALUES (?, ?)", *pair)

    def _set(self, table: str, key: str, value: object, **columns: object) -> None:
        if columns:
            changes = ", ".join(f"{name} = ?" for name in columns)
            self.db.run(f"UPDATE {table} SET {changes} WHERE {key} = ?", *columns.values(), value)


def links_in(task: int, said: Json) -> list[tuple[int, int]]:
    """Pairs of a task and its blocker. A parent waits for its children."""
    links = [(task, blocker) for blocker in said.get("blocked_by", ())]
    return [*links, (said["parent"], task)] if "parent" in said else links
