import asyncio
import contextlib
import graphlib
import sqlite3
import tempfile
from dataclasses import replace
from pathlib import Path

import pytest
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, rule

from athlete.errors import Refused
from athlete.goals.board import Board
from athlete.goals.ledger import PROJECTIONS, Ledger
from athlete.masking import Secrets
from athlete.store import Database


class Desk:
    def __init__(self, folder):
        self.time = 1000.0
        self.db = Database(Path(folder) / "state.db")
        self.user = Board(self.db, Secrets(["dummy-secret-123"]), "owner", now=lambda: self.time)
        self.lead, self.ann = replace(self.user, actor="lead"), replace(self.user, actor="ann")
        self.user.register(self.user.add_goal("Ship"), "ann")

    def columns(self):
        return {task.id: task.column for task in self.user.views.open_tasks(1)}

    def projections(self):
        return {table: sorted(map(repr, map(tuple, self.db.rows(f"SELECT * FROM {table}")))) for table in PROJECTIONS}


@pytest.fixture
def desk(tmp_path):
    with contextlib.closing((made := Desk(tmp_path)).db):
        yield made


def refused(problem, change, *arguments, **more):
    with pytest.raises(Refused, match=problem):
        change(*arguments, **more)


def test_claims_leases_and_completion(desk):
    first, second = desk.user.add_task(1, "a dummy-secret-123"), desk.user.add_task(1, "b", blocked_by=[1])
    refused("cannot start", desk.ann.claim, second)
    refused("not a registered", replace(desk.user, actor="bob").claim, first)
    refused("no task 1", replace(desk.lead, person="other").claim, first)
    refused("cycle", desk.user.update, first, blocked_by=[second])
    refused("cycle", desk.user.add_task, 1, "c", parent=first, blocked_by=[second])
    desk.ann.claim(first)
    refused("claimed by ann", desk.lead.claim, first)
    desk.time += 901
    refused("lapsed", desk.ann.complete, first, "done")
    desk.lead.claim(first)
    refused("evidence", desk.lead.complete, first, " ")
    refused("needs a text", desk.lead.complete, first, "tests pass", {"text": ""})
    assert desk.columns() == {1: "claimed", 2: "blocked"}
    assert desk.lead.complete(first, "tests pass", {"text": "next"}) == [3]
    assert desk.columns() == {2: "runnable", 3: "runnable"}
    refused("stays so", desk.ann.claim, first)
    assert "dummy-secret" not in repr(desk.user.views.history(1, 100))


def test_gates_monitors_and_gaps(desk):
    assert desk.user.views.status(desk.user.views.goal(1))["gap"]
    desk.user.add_task(1, "a")
    desk.user.add_task(1, "watch", every_seconds=600)
    gate = desk.lead.open_gate(1, 1, "May I?")
    assert desk.columns() == {1: "waiting_on_user", 2: "runnable"}
    refused("Only the user", desk.lead.decide, gate, "yes")
    refused("still open", desk.lead.close, 1, "enough")
    desk.user.decide(gate, "yes")
    desk.lead.defer(2, 0, "nothing new")
    assert desk.columns() == {1: "runnable", 2: "monitoring"}
    desk.time += 600
    assert desk.columns()[2] == "runnable"
    desk.lead.open_gate(1, None, "Go on at all?")
    assert set(desk.columns().values()) == {"waiting_on_user"}


def test_the_ledger_is_idempotent_and_append_only(desk):
    keyed = replace(desk.user, event_id="e1")
    assert keyed.add_task(1, "a") == keyed.add_task(1, "a") == 1
    refused("another change", keyed.add_task, 1, "b")
    for _ in range(2):
        desk.lead.set_fact(1, "pr", "open")
    assert [event.kind for event in desk.user.views.history(1, 2)] == ["task_added", "fact_set"]
    with pytest.raises(sqlite3.IntegrityError, match="append-only"):
        desk.db.run("DELETE FROM goal_events")


TASK, WHO = st.integers(1, 4), st.sampled_from(["user", "lead", "ann"])


class Replay(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        self.folder = tempfile.TemporaryDirectory()
        self.desk = Desk(self.folder.name)
        self.desk.user.add_task(1, "first")

    def attempt(self, who, change, *arguments, **more):
        before = self.desk.projections()
        try:
            getattr(getattr(self.desk, who), change)(*arguments, **more)
        except Refused:
            assert self.desk.projections() == before

    @rule(
        who=WHO,
        links=st.fixed_dictionaries({}, optional={"blocked_by": st.lists(TASK, max_size=2), "parent": TASK}),
        task=TASK,
    )
    def add_or_link(self, who, links, task):
        self.attempt(who, "add_task", 1, "task", **links)
        self.attempt(who, "update", task, **links)

    @rule(who=WHO, task=TASK, then=st.sampled_from(["complete", "release", "drop", ""]))
    def work(self, who, task, then):
        self.attempt(who, "claim", task)
        if then:
            self.attempt(who, then, task, "why", *([{"text": "next"}] if then == "complete" else []))

    @rule(who=WHO, task=TASK, seconds=st.integers(0, 1000))
    def wait(self, who, task, seconds):
        self.attempt(who, "defer", task, 500, "later")
        self.desk.time += seconds

    @rule(who=WHO, task=TASK, gate=st.integers(1, 2))
    def ask(self, who, task, gate):
        self.attempt(who, "open_gate", 1, task, "Well?")
        self.attempt(who, "decide", gate, "yes")
        self.attempt(who, "set_fact", 1, "key", str(task))

    @rule(who=WHO, change=st.sampled_from(["pause", "resume", "resume"]))
    def steer(self, who, change):
        self.attempt(who, change, 1)

    @invariant()
    def replay_equals_live_and_nothing_waits_for_itself(self):
        live = self.desk.projections()
        self.desk.db.run("UPDATE goal_tasks SET text = 'edited'")
        Ledger(self.desk.db).replay()
        assert self.desk.projections() == live
        graphlib.TopologicalSorter({task.id: task.blocked_by for task in self.desk.user.views.open_tasks(1)}).prepare()

    def teardown(self):
        self.desk.db.close()
        self.folder.cleanup()


TestReplay = Replay.TestCase
TestReplay.settings = settings(max_examples=25, stateful_step_count=20)


async def test_the_command_line_lets_one_claim_win(bot):
    goal = str((await bot.json("goal", "add", "Ship"))["id"])
    task = str((await bot.json("task", "add", "Build", "--goal", goal))["id"])
    await bot.json("goal", "register", goal, "ann")
    claims = await asyncio.gather(*(bot.cli("task", "claim", task, "--by", name) for name in ("lead", "ann")))
    assert sorted(status for status, _, _ in claims) == [0, 1]
    winner = "ann" if claims[0][0] else "lead"
    (file := bot.state / "goals/1/ACTIVE_GOAL_STATE.md").write_text("All is done.")
    done = await bot.json("task", "complete", task, "--by", winner, "--evidence", "it builds", "--next", "Test")
    assert (done["column"], done["next"]) == ("done", 2) and "- 2. Test" in file.read_text()
    assert [event["kind"] for event in await bot.json("history")][-2:] == ["task_completed", "task_added"]
    assert (await bot.json("status"))["goals"][0]["columns"]["runnable"] == 1
