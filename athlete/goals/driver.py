"""Starts, resumes and ends the runs of one goal. One process at a time drives it."""

from __future__ import annotations

import asyncio
import logging
from collections.abc import Callable
from dataclasses import replace

import filelock

from athlete.events import End
from athlete.gateway.chat import Chat
from athlete.gateway.turns import Turn
from athlete.goals.board import Board
from athlete.goals.run import Run
from athlete.goals.views import LEAD, Goal, Task
from athlete.goals.worktrees import Worktrees
from athlete.text import one_line

log = logging.getLogger(__name__)

_SPENT = "Its quota is used up.", "配额已用完。"


class Driver:
    def __init__(self, goal: int, board: Board, worktrees: Worktrees, wake: Callable[[], object]) -> None:
        self.runs: dict[str, tuple[Run, asyncio.Task[None]]] = {}
        self._goal = goal
        self._board = board
        self._worktrees = worktrees
        self._wake = wake
        self._lock: filelock.BaseFileLock | None = None

    def tick(self, chat: Chat) -> None:
        if chat.is_held:
            return
        for agent, (_, task) in list(self.runs.items()):
            if task.done():
                del self.runs[agent]
                if not task.cancelled():
                    task.result()
        board, goal = self._board, self._board.views.goal(self._goal)
        stored = board.db.rows("SELECT turn, agent, task FROM goal_runs WHERE goal = ?", goal.id)
        if goal.status == "active" and self._is_spent(goal):
            replace(board, actor=LEAD).pause(goal.id, chat.words(_SPENT))
            self.halt()
            return
        if any(row["agent"] not in self.runs for row in stored) and self._hold(chat):
            for turn, agent, task_id in (row for row in stored if row["agent"] not in self.runs):
                self._launch(chat, chat.turns.get(turn), agent, board.views.task(task_id), resumed=True)
        for run, _ in self.runs.values():
            run.tend()
        if goal.status == "active" and not chat.is_busy:
            self._start_more(chat, goal)
        elif goal.status == "paused" or (goal.status == "closed" and board.views.open_tasks(goal.id)):
            self.halt()
        if not self.runs:
            self.release()

    def interrupt(self) -> None:
        for run, task in self.runs.values():
            run.muted = True
            run.chat.stopping(task)

    def halt(self) -> None:
        self.interrupt()
        for run, _ in self.runs.values():
            run.finish(End("stopped"))

    def release(self) -> None:
        if self._lock:
            self._lock.release()

    def _is_spent(self, goal: Goal) -> bool:
        tokens = goal.tokens + sum(run.tokens for run, _ in self.runs.values())
        wants_more = not self.runs and any(task.column == "runnable" for task in self._board.views.open_tasks(goal.id))
        return (tokens >= goal.quota_tokens and bool(self.runs or wants_more)) or (
            goal.runs >= goal.quota_runs and wants_more
        )

    def _hold(self, chat: Chat) -> bool:
        self._lock = self._lock or filelock.FileLock(
            chat.service.state.session_lock(f"goal-{self._goal}"), blocking=False
        )
        try:
            return self._lock.is_locked or bool(self._lock.acquire())
        except filelock.Timeout:
            return False

    def _start_more(self, chat: Chat, goal: Goal) -> None:
        views = self._board.views
        for agent in [*views.teammates(goal.id), LEAD]:  # teammates get the first pick
            if agent in self.runs or views.goal(goal.id).runs >= goal.quota_runs:
                continue
            if not (any(self._suits(task, agent) for task in views.open_tasks(goal.id)) and self._hold(chat)):
                continue
            board = replace(self._board, actor=agent)
            with board.db.transaction():
                task = next((task for task in views.open_tasks(goal.id) if self._suits(task, agent)), None)
                if not task or views.goal(goal.id).status != "active":
                    continue
                turn = chat.side_turn(one_line(task.text, 100), f"goal:{goal.id}:{agent}:{task.id}")
                board.claim(task.id, turn.session)
                board.record(goal.id, "run_started", turn=turn.id, task=task.id, session=turn.session)
            self._launch(chat, turn, agent, task, resumed=False)

    def _suits(self, task: Task, agent: str) -> bool:
        # A teammate goes on for a moment after it has completed its task, and its worktree is not ready till then.
        in_hand = [self._board.views.task(run.task.id) for run, _ in self.runs.values()]
        is_in_hand = any(
            task.id == other.id or (task.worktree and task.worktree == other.worktree) for other in in_hand
        )
        return (
            task.column == "runnable"
            and not is_in_hand
            and (task.assignee or (LEAD if task.every_seconds else agent)) == agent
        )

    def _launch(self, chat: Chat, turn: Turn, agent: str, task: Task, *, resumed: bool) -> None:
        log.info("goal %d: %s %s task %d", self._goal, agent, "resumes" if resumed else "starts", task.id)
        run = Run(chat, turn, replace(self._board, actor=agent), task, self._wake)
        playing = asyncio.create_task(run.play(self._worktrees, resumed=resumed))
        playing.add_done_callback(lambda _: self._wake())
        self.runs[agent] = run, playing
