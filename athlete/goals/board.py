"""The only way to change a goal. Tools, chat and the command line all pass through these checks."""

from __future__ import annotations

import contextlib
import json
import re
import secrets
import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

from athlete.errors import Refused
from athlete.goals.ledger import Event, Json, Ledger, links_in
from athlete.goals.views import LEAD, USER, Goal, Task, Views
from athlete.masking import Secrets
from athlete.store import Database, dump

LEASE_SECONDS = 900
MAX_TEXT = 4000
MAX_OPEN_TASKS = 1000
MAX_FACTS = 200


def require(condition: object, problem: str) -> None:
    if not condition:
        raise Refused(problem)


@dataclass(frozen=True)
class Board:
    db: Database
    secrets: Secrets
    person: str
    actor: str = USER
    event_id: str = ""
    """Of the change about to be made. Repeating the change under it does nothing."""
    now: Callable[[], float] = time.time

    @property
    def views(self) -> Views:
        return Views(self.db, self.person, self.now)

    def record(
        self, goal: int, kind: str, check: Callable[[Goal], object] = lambda _: None, /, **payload: Any
    ) -> Event:
        payload = json.loads(dump(self._clean(payload)))
        event_id, ledger = self.event_id or secrets.token_hex(8), Ledger(self.db)
        with self.db.savepoint():
            if earlier := ledger.find(event_id):
                is_same = (earlier.goal, earlier.kind, earlier.actor, earlier.payload) == (
                    goal,
                    kind,
                    self.actor,
                    payload,
                )
                require(is_same, f"The event id {event_id} was used for another change.")
                return earlier
            if kind != "goal_added":
                state = self.views.goal(goal)
                require(self.actor in (USER, *state.agents), f"{self.actor} is not a registered agent of goal {goal}.")
                require(state.status != "closed" or kind in ("run_ended", "quota_spent"), f"Goal {goal} is closed.")
                check(state)
            return ledger.append(event_id, goal, kind, self.actor, self.now(), payload)

    def _clean(self, value: Any) -> Any:
        if isinstance(value, str):
            require(len(value) <= MAX_TEXT, f"A text here is at most {MAX_TEXT:,} characters. Refer to a file instead.")
            return self.secrets.mask(value.strip())
        if isinstance(value, list):
            require(len(value) <= MAX_OPEN_TASKS, f"A list here has at most {MAX_OPEN_TASKS:,} items.")
            return list(map(self._clean, value))
        return {key: self._clean(each) for key, each in value.items()} if isinstance(value, dict) else value

    # Goals

    def add_goal(
        self,
        objective: str,
        boundary: str = "",
        peer: str = "",
        spawn_limit: int = 3,
        runs: int = 50,
        tokens: int = 20_000_000,
    ) -> int:
        require(objective.strip(), "A goal needs an objective.")
        policy = self._clean({"objective": objective, "boundary": boundary, "spawn_limit": spawn_limit})
        policy |= {"quota_runs": runs, "quota_tokens": tokens}
        with self.db.savepoint():
            earlier = Ledger(self.db).find(self.event_id)
            goal = (
                earlier.goal
                if earlier
                else self.db.insert("goals", person=self.person, peer=peer, agents=dump([LEAD]), **policy)
            )
            return self.record(goal, "goal_added", **policy).goal

    def register(self, goal: int, name: str) -> None:
        is_valid = re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9_-]{0,31}", name) and name != USER
        require(is_valid, f"An agent's name is up to 32 letters, digits, - and _, and is not {USER}.")
        with self.db.savepoint():
            if name not in (agents := self.views.goal(goal).agents):
                self.record(goal, "agent_registered", name=name)
                self.db.run("UPDATE goals SET agents = ? WHERE id = ?", dump([*agents, name]), goal)

    def pause(self, goal: int, reason: str = "") -> None:
        self.record(goal, "goal_paused", reason=reason)

    def resume(self, goal: int) -> None:
        def check(state: Goal) -> None:
            require(self.actor == USER, "Only the user resumes a goal.")
            require(state.status == "paused", f"Goal {goal} is not paused.")

        self.record(goal, "goal_resumed", check)

    def close(self, goal: int, reason: str = "") -> None:
        def check(_: Goal) -> None:
            if self.actor != USER:
                require(self.actor == LEAD and reason.strip(), "Only the lead closes a goal, and says why.")
                require(not (self.views.open_tasks(goal) or self.views.gates(goal)), "Tasks or gates are still open.")

        self.record(goal, "goal_closed", check, reason=reason)

    def set_fact(self, goal: int, key: str, value: str) -> None:
        require(0 < len(key) <= 100 and len(value) <= 500, "A fact's key is 1 to 100 characters, and its value 500.")
        with self.db.savepoint():
            facts = self.views.facts(self.views.goal(goal).id)
            require(key in facts or len(facts) < MAX_FACTS, f"A goal holds at most {MAX_FACTS} facts.")
            if facts.get(key.strip()) != self._clean(value):
                self.record(goal, "fact_set", key=key, value=value)

    # Gates

    def open_gate(self, goal: int, task: int | None, question: str) -> int:
        def check(_: Goal) -> None:
            require(question.strip(), "A gate needs a question.")
            if task:
                self._mine_or_free(self._open(task, goal))

        event = self.record(goal, "gate_opened", check, task=task, question=question)
        return int(self.db.value("SELECT id FROM goal_gates WHERE opened = ?", event.seq))

    def decide(self, gate: int, answer: str) -> int:
        """Returns its goal."""
        sql = "SELECT goal FROM goal_gates JOIN goals ON goals.id = goal WHERE goal_gates.id = ? AND person = ?"
        require(goal := self.db.value(sql, gate, self.person), f"You have no gate {gate}.")

        def check(_: Goal) -> None:
            require(self.actor == USER and answer.strip(), "Only the user's answer decides a gate.")
            require(gate in [each.id for each in self.views.gates(goal)], f"Gate {gate} is decided already.")

        return self.record(goal, "gate_decided", check, gate=gate, answer=answer).goal

    # Tasks

    def add_task(self, goal: int, text: str, **fields: Any) -> int:
        def check(state: Goal) -> None:
            count = self.db.value("SELECT count(*) FROM goal_tasks WHERE goal = ? AND status = 'open'", goal)
            require(count < MAX_OPEN_TASKS, f"A goal has at most {MAX_OPEN_TASKS:,} open tasks.")
            self._check_fields(state, 0, {"text": text, **fields})

        event = self.record(goal, "task_added", check, text=text, **fields)
        return int(self.db.value("SELECT id FROM goal_tasks WHERE added = ?", event.seq))

    def update(self, task: int, **fields: Any) -> None:
        def check(state: Goal) -> None:
            self._mine_or_free(self._open(task))
            self._check_fields(state, task, fields)

        self._about(task, "task_updated", check, **fields)

    def claim(self, task: int, session: str = "", seconds: float = LEASE_SECONDS) -> None:
        """Claiming again renews the lease."""

        def check(state: Goal) -> None:
            found = self._open(task)
            require(self.actor in state.agents, f"{self.actor} is not a registered agent of goal {state.id}.")
            require(state.status == "active", f"Goal {state.id} is {state.status}.")
            is_free = not found.owner or (found.owner, found.session) == (self.actor, session)
            require(is_free, f"Task {task} is claimed by {found.owner}.")
            require(
                found.may_start or found.owner, f"Task {task} cannot start: it is {found.column.replace('_', ' ')}."
            )

        self._about(task, "task_claimed", check, session=session, seconds=seconds)

    def release(self, task: int, note: str = "", *, failed: bool = False) -> None:
        self._about(task, "task_released", lambda _: self._mine_or_free(self._open(task)), note=note, failed=failed)

    def defer(self, task: int, seconds: float, note: str) -> None:
        """For a monitor, until its next look unless a time is given."""
        require(seconds := seconds or self.views.task(task).every_seconds, "Say for how long.")
        self._about(task, "task_deferred", lambda _: self._mine_or_free(self._open(task)), seconds=seconds, note=note)

    def drop(self, task: int, note: str) -> None:
        require(note.strip() and self.actor in (USER, LEAD), "Only the user or the lead drops a task, and says why.")
        self._about(task, "task_dropped", lambda _: self._mine_or_free(self._open(task)), note=note)

    def complete(self, task: int, evidence: str, *successors: Json) -> list[int]:
        """Returns the successors' ids."""

        def check(_: Goal) -> None:
            found = self._open(task)
            require(found.owner == self.actor, f"{self.actor} holds no claim on task {task}. A lease may have lapsed.")
            require(evidence.strip(), "Completing a task needs evidence: what was checked, and where the result is.")
            require(found.may_start, f"Task {task} still waits for another task or for the user.")
            require(all(item["done"] for item in found.checklist), f"Task {task}'s checklist has open items.")

        with self.db.savepoint():
            event = self._about(
                task, "task_completed", check, evidence=evidence, next=[each["text"] for each in successors]
            )
            return [
                replace(self, event_id=f"{event.id}/{number}").add_task(event.goal, **each)
                for number, each in enumerate(successors)
            ]

    def _about(self, task: int, kind: str, check: Callable[[Goal], object], /, **payload: Any) -> Event:
        return self.record(self.views.task(task).goal, kind, check, task=task, **payload)

    def _open(self, number: int, goal: int | None = None) -> Task:
        task = self.views.task(number)
        require(goal in (None, task.goal), f"Task {number} belongs to another goal.")
        require(task.status == "open", f"Task {number} is {task.status}, and stays so. Add a new task instead.")
        return task

    def _mine_or_free(self, task: Task) -> None:
        require(self.actor == USER or task.owner in ("", self.actor), f"Task {task.id} is claimed by {task.owner}.")

    def _check_fields(self, goal: Goal, task: int, fields: Json) -> None:
        require(fields.get("text", "kept").strip(), "A task needs a text.")
        require(
            fields.get("assignee", "") in ("", *goal.agents),
            f"The assignee is not a registered agent of goal {goal.id}.",
        )
        require(not 0 < fields.get("every_seconds", 0) < 60, "A monitor is looked at once a minute at most.")
        links = links_in(task, fields)
        for waiting, blocker in links:
            if waiting != task:
                self._open(waiting, goal.id)
            require(
                blocker == task or self.views.task(blocker).goal == goal.id, f"Task {blocker} belongs to another goal."
            )
        # Every new link touches this task, so a cycle would lead from it back to it.
        is_cycle = links and self.db.value(
            "WITH RECURSIVE new (task, blocker) AS (SELECT json_extract(value, '$[0]'), json_extract(value, '$[1]') "
            "FROM json_each(?2)), reached (id) AS (SELECT blocker FROM goal_links WHERE task = ?1 "
            "UNION SELECT blocker FROM new WHERE task = ?1 "
            "UNION SELECT blocker FROM reached JOIN goal_tasks t ON t.id = reached.id AND status = 'open' "
            "JOIN goal_links ON task = t.id UNION SELECT blocker FROM reached JOIN new ON task = reached.id) "
            "SELECT 1 FROM reached WHERE id = ?1",
            *(task, dump(links)),
        )
        require(not is_cycle, "That would make tasks wait for each other in a cycle.")


def end_runs(db: Database, masking: Secrets) -> None:
    """For a reset. Resumed without its history, a run would do its commands again."""
    for turn, goal, agent, task, person in db.rows("SELECT goal_runs.*, person FROM goal_runs JOIN goals ON id = goal"):
        board = Board(db, masking, person, agent)
        board.record(goal, "run_ended", turn=turn, outcome="reset", read=[])
        with contextlib.suppress(Refused):
            board.release(task, "Its run was cut off. Look at what it had done.")
