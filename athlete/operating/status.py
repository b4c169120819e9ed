"""What a project's services are doing, read from its state folder."""

from __future__ import annotations

import time
from typing import Any

from athlete.config import Settings
from athlete.desk.routines import Routines
from athlete.gateway.lock import holder
from athlete.gateway.session_map import OWNER
from athlete.gateway.words import Words
from athlete.goals import text
from athlete.goals.views import Views
from athlete.masking import Secrets
from athlete.operating.channels import PLATFORMS
from athlete.store import Database, StateFolder

# Other people's requests are not shown.
_TASKS = (
    "SELECT turns.id, peer, turns.session, started_at, iif(person = ?, request, '') AS request, "
    "EXISTS (SELECT 1 FROM gates WHERE turn = turns.id AND reply IS NULL) AS at_gate "
    "FROM turns JOIN sessions ON sessions.id = turns.session WHERE turns.id IN (SELECT turn FROM goal_runs "
    "UNION SELECT turns.id FROM peers CROSS JOIN turns ON peer = peers.id AND outcome IS NULL)"
)
_DELIVERIES = "FROM peers CROSS JOIN deliveries ON peer = peers.id AND state = ?"


def of(db: Database, state: StateFolder, settings: Settings, words: Words) -> tuple[dict[str, Any], str]:
    """As data, and as text."""
    now = time.time()
    services = {name: _service(state, name, settings.secrets()) for name in PLATFORMS}
    tasks = [dict(row) | {"at_gate": bool(row["at_gate"])} for row in db.rows(_TASKS, OWNER)]
    deliveries = {kind: db.value(f"SELECT count(*) {_DELIVERIES}", kind) for kind in ("waiting", "failed")}
    deliveries["last_failure"] = db.value(f"SELECT failure {_DELIVERIES} ORDER BY deliveries.id DESC", "failed")
    routines, views = Routines(db, settings, OWNER), Views(db, OWNER, time.time)
    data = {
        "project": str(state.path.parent),
        "services": services,
        "tasks": tasks,
        "open_gates": sum(task["at_gate"] for task in tasks) + sum(len(views.gates(goal.id)) for goal in views.goals()),
        "deliveries": deliveries,
        "routines": routines.all(),
        "goals": list(map(views.status, views.goals())),
    }
    lines = [
        f"{name}: "
        + (f"running as PID {service['pid']}" if service["running"] else "not running")
        + (f", last successful poll {now - service['last_poll']:.0f} s ago" if service["last_poll"] else "")
        + (f", last problem: {service['problem']}" if service["problem"] else "")
        for name, service in services.items()
    ]
    lines += [
        f"Task {task['id']} in {task['peer']}, {'waiting for a reply' if task['at_gate'] else 'under way'}, "
        f"started {now - task['started_at']:.0f} s ago: {task['request']}"
        for task in tasks
    ] or ["No task is running."]
    failure = f", the last with: {deliveries['last_failure']}" if deliveries["failed"] else ""
    lines += [
        f"Deliveries: {deliveries['waiting']} waiting, {deliveries['failed']} failed{failure}",
        routines.listing(words),
    ]
    lines += [text.summary(views, goal, words) for goal in views.goals()] or ["No goals."]
    return data, "\n".join(lines)


def _service(state: StateFolder, name: str, secrets: Secrets) -> dict[str, Any]:
    pid, contact = holder(state.pid_file(name)), state.last_contact(name)
    problem = state.last_problem(name)
    return {
        "running": pid is not None,
        "pid": pid,
        "last_poll": contact.stat().st_mtime if contact.exists() else None,
        "problem": secrets.mask(problem.read_text("utf-8")) if pid is not None and problem.exists() else "",
    }
