"""One agent's run at one task, in a session of its own. Its row in the ledger lets a restart resume it."""

from __future__ import annotations

import asyncio
import contextlib
import logging
import sqlite3
import time
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from athlete.errors import Refused
from athlete.events import End, Gate, GateReply, Input, Inputs, Progress, Question, TurnRequest, Usage
from athlete.gateway import compose
from athlete.gateway.chat import Chat
from athlete.gateway.presence import Presence
from athlete.gateway.relay import Relay
from athlete.gateway.turns import Turn
from athlete.gateway.worker import MAX_RESUMES
from athlete.goals import text
from athlete.goals.board import LEASE_SECONDS, MAX_TEXT, Board
from athlete.goals.views import LEAD, Task
from athlete.goals.worktrees import Worktrees
from athlete.store import dump
from athlete.text import one_line

log = logging.getLogger(__name__)

MAX_ATTEMPTS = 3
OUTAGE_SECONDS = 600
_NOT_THE_TASKS_FAULT = ("daily_limit", "model_key", "model_credit", "model_unknown", "model_no_tools")

_BRIEF = """\
[athlete] You are {agent}, working on a long goal while the user is away. You have claimed task {task.id}, and do only \
that: {task.text}
{details}
Files may have changed since the board was written, so look at them first. End in one of these ways:
- Done and checked: task_update with action complete and the evidence.
- Too large: task_create its parts with it as their parent. It comes back when they are done.
- It needs the user's decision: ask_user, and then end your turn.
- It is a monitor with nothing new, or must wait: task_update with action defer.
{role}

{state}"""
_LEAD = "If yours is the last task, then either add what is still missing, or close the goal with goal_update."
_TEAMMATE = (
    "This folder is your own git worktree. Do not run git: the lead merges your files. team_message reaches the others."
)
_UNCHECKED = (
    "Goal {goal}: changed after task {task} was completed, and not verified: {paths}",
    "目标 {goal}：任务 {task} 完成后又有改动，且未验证：{paths}",
)
_STUCK = "Task {id} was tried {count} times without being completed. Last: {note}\nWhat should be done?"


class Run(Relay):
    def __init__(self, chat: Chat, turn: Turn, board: Board, task: Task, on_usage: Callable[[], object]) -> None:
        super().__init__(chat, turn, Presence(chat))
        self.board = board
        self.task = task
        self.chat = chat
        self.tokens: int = chat.db.value("SELECT coalesce(sum(total), 0) FROM requests WHERE session = ?", turn.session)
        self._on_usage = on_usage
        self._inputs = Inputs()
        self._offered: set[int] = set()

    def show(self, event: Progress) -> None:
        super().show(event)
        if isinstance(event, Usage):
            self.tokens += event.total
            self._on_usage()

    async def ask(self, gate: Gate) -> GateReply:
        if not isinstance(gate, Question):
            return await super().ask(gate)
        question = "\n".join([gate.text, *(f"- {option}" for option in gate.options)])[:MAX_TEXT]
        replace(self.board, event_id=f"{self._turn.id}/{gate.key}").open_gate(self.task.goal, self.task.id, question)
        return GateReply("unseen", "The question is on its way. The task will start again with the answer, so end now.")

    def tend(self) -> None:
        """Pass on messages, and keep the claim."""
        board, sql = self.board, "SELECT seq, sender, text FROM goal_messages WHERE goal = ? AND recipient = ?"
        for seq, sender, said in board.db.rows(sql, self.task.goal, board.actor):
            if seq not in self._offered:
                self._offered.add(seq)
                self._inputs.put(Input(seq + 1, f"[athlete] A message from {sender}: {said}", time.time()))
        task = board.views.task(self.task.id)
        if task.column in ("claimed", "runnable") and 0 < task.lease_until < time.time() + LEASE_SECONDS / 2:
            with contextlib.suppress(Refused):  # it lapsed, and another has it now
                board.claim(task.id, self._turn.session)

    async def play(self, worktrees: Worktrees, *, resumed: bool) -> None:
        chat, turn, runtime = self.chat, self._turn, self.chat.service.runtime
        if resumed:
            chat.turns.set_resumes(turn, turn.resumes + 1)
        try:
            folder = await self._folder(worktrees, refresh=not resumed)
            request = TurnRequest(
                turn.id, turn.session, chat.peer.person, self._inputs, "", chat.peer.id, turn.origin, folder
            )
            if earlier := self.board.views.session_before(self.task, turn.id):
                request = replace(request, unverified=tuple(runtime.plan(earlier).unverified))
            end = await runtime.read_back(request)
            if not end and turn.resumes < MAX_RESUMES:
                self._inputs.take()
                self._offered.clear()
                self._inputs.put(Input(1, self._brief(), turn.started_at))
                self.tend()
                end = await runtime.run(request, self)
        except asyncio.CancelledError:
            chat.turns.set_resumes(turn, turn.resumes)  # an orderly end is not the run's doing
            raise
        except sqlite3.Error:
            raise
        except Exception as error:
            log.error(
                "goal %d: task %d failed: %r",
                self.task.goal,
                self.task.id,
                error,
                exc_info=not isinstance(error, Refused),
            )
            end = End("error", detail=str(error))
        self.finish(end or End("crashed"))

    def finish(self, end: End) -> None:
        board, goal = self.board, self.task.goal
        read = [number - 1 for number in end.used_inputs or () if number > 1]
        with board.db.transaction():
            if not board.db.value("SELECT 1 FROM goal_runs WHERE turn = ?", self._turn.id):
                return
            board.record(goal, "quota_spent", turn=self._turn.id, tokens=self.tokens)
            board.record(goal, "run_ended", turn=self._turn.id, outcome=end.outcome, read=read)
            self.tokens = 0
            with contextlib.suppress(Refused):  # the goal or the task has gone on without it
                self._give_back(end)

    def _give_back(self, end: End) -> None:
        board, task = self.board, self.board.views.task(self.task.id)
        note = one_line(board.secrets.mask(f"{end.outcome}: {end.text or end.detail}"), 300)
        if end.outcome in _NOT_THE_TASKS_FAULT:
            board.pause(task.goal, self.chat.words(end.outcome, detail=one_line(end.detail, 300)))
        if task.status == "done" and (paths := self.chat.service.runtime.plan(self._turn.session).unverified):
            words = self.chat.words
            self.chat.announce(words(_UNCHECKED, goal=task.goal, task=task.id, paths=compose.listed(paths, words)))
        if task.status != "open" or not task.lease_until:  # completed, deferred or put to the user
            return
        if end.outcome == "model_unreachable" or (task.every_seconds and end.outcome == "done"):
            board.defer(task.id, 0 if end.outcome == "done" else OUTAGE_SECONDS, note)
            return
        failed = task.may_start and end.outcome not in ("stopped", *_NOT_THE_TASKS_FAULT)
        board.release(task.id, note, failed=failed)
        if task.attempts + failed >= MAX_ATTEMPTS:
            board.open_gate(task.goal, task.id, _STUCK.format(id=task.id, count=MAX_ATTEMPTS, note=note))

    async def _folder(self, worktrees: Worktrees, *, refresh: bool) -> Path | None:
        if self.board.actor == LEAD:
            return None
        if not (name := self.board.views.task(self.task.id).worktree):
            self.board.update(self.task.id, worktree=(name := f"{self.board.actor}-{self.task.id}"))
        return await worktrees.ensure(self.board.person, name, refresh=refresh)

    def _brief(self) -> str:
        views, task = self.board.views, self.task
        details = [
            f"Checklist: {dump(task.checklist)}" if task.checklist else "",
            f"How its last run ended: {task.note}" if task.note else "",
            f"It is a monitor, looked at every {task.every_seconds} s." if task.every_seconds else "",
            f"There is work for it in the worktree {task.worktree}." if task.worktree else "",
        ]
        role, state = _LEAD if self.board.actor == LEAD else _TEAMMATE, text.whole(views, views.goal(task.goal))
        said = "".join(f"{line}\n" for line in details if line)
        return _BRIEF.format(agent=self.board.actor, task=task, details=said, role=role, state=state)
