"""The `team` group."""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path

from pydantic import Field

from athlete.events import File, FileResult, Gate, GateReply, Input, Inputs, Progress, Spent, ToolCall, Usage
from athlete.goals.board import require
from athlete.goals.board_tools import Id, board_of
from athlete.goals.goals import Goals
from athlete.goals.views import LEAD
from athlete.text import one_line
from athlete.tools.base import Context, Effect, Noting, Result, Tool


class _Passing:
    """A subagent's costs, calls and gates are its caller's. Its words are not shown."""

    def __init__(self, context: Context) -> None:
        self.max_file_bytes = context.listener.max_file_bytes
        self.tokens = 0
        self._listener = context.listener
        self._key = context.key

    def show(self, event: Progress) -> None:
        self.tokens += event.total if isinstance(event, Usage) else 0
        if isinstance(event, ToolCall):
            self._listener.show(replace(event, key=f"{self._key}/{event.key}"))
        elif isinstance(event, Usage | Spent):
            self._listener.show(event)

    def tokens_today(self) -> int:
        return self._listener.tokens_today()

    async def ask(self, gate: Gate) -> GateReply:
        return await self._listener.ask(replace(gate, key=f"{self._key}/{gate.key}"))

    async def send(self, file: File) -> FileResult:
        return await self._listener.send(replace(file, key=f"{self._key}/{file.key}"))


class Subagent(Tool):
    """Hand one piece of work to a helper with a fresh context, and wait for its report. It sees nothing of this
    conversation, so say all that it needs. Good for a wide search or a review."""

    name = "subagent"
    resumable = True

    task: str = Field(pattern=r"\S")
    may_edit: bool = False

    def summary(self) -> str:
        return self.task

    def effect(self) -> Effect:
        return "changes" if self.may_edit else "reads"

    def touches(self, context: Context) -> list[Path]:
        return list(context.boundary.workspace.roots)

    async def run(self, context: Context) -> Result:
        goals, listener, inputs = context.provider(Goals), _Passing(context), Inputs()
        chat, origin = goals.chat(context.turn.peer), f"subagent:{context.turn.id}:{context.key}"
        turn = chat.turns.find(origin, after=context.turn.id) or chat.side_turn(one_line(self.task, 100), origin)
        brief = f"[athlete] Another agent gives you this, and reads your answer:\n{self.task}"
        inputs.put(Input(1, brief, turn.started_at))
        request = replace(context.turn, id=turn.id, session=turn.session, inputs=inputs, origin=origin)
        request = replace(request, read_only=not self.may_edit, caller=context.turn, unverified=())
        end = await goals.runtime.read_back(request) or await goals.runtime.run(request, listener)
        facts = {"ended": f"{end.outcome} {end.detail}".strip(), "changed": ", ".join(end.receipt.changed[:50])}
        summary = "; ".join(f"{key}: {value}" for key, value in facts.items() if value)
        return Result(f"{end.text}\n[The subagent {summary}]", tokens=listener.tokens)


class TeammateStart(Noting):
    """Start a named teammate on a goal. Teammates take runnable tasks side by side, those assigned to them or to
    nobody, each in a git worktree. Merging and checking each result becomes a task for the lead."""

    name = "teammate_start"

    goal: Id
    teammate: str = Field(alias="name")
    role: str = ""

    def summary(self) -> str:
        return self.teammate

    async def run(self, context: Context) -> Result:
        context.provider(Goals).worktrees.require_repository()
        board = replace(board_of(context, self.goal), event_id="")
        with board.db.savepoint():
            limit, team = board.views.goal(self.goal).spawn_limit, {*board.views.teammates(self.goal), self.teammate}
            require(self.teammate != LEAD and len(team) <= limit, f"The goal allows {limit} teammates, besides {LEAD}.")
            board.register(self.goal, self.teammate)
            board.record(self.goal, "teammate_started", name=self.teammate, role=self.role)
        return Result(f"{self.teammate} takes tasks from now on.")


class TeammateEnd(Noting):
    """Have a teammate take no more tasks. It finishes the one in hand."""

    name = "teammate_end"

    goal: Id
    teammate: str = Field(alias="name")

    async def run(self, context: Context) -> Result:
        board = board_of(context, self.goal)
        require(self.teammate in board.views.teammates(board.views.goal(self.goal).id), "There is no such teammate.")
        board.record(self.goal, "teammate_ended", name=self.teammate)
        return Result("Ended. Its tasks are open to the others.")


TOOLS = (Subagent, TeammateStart, TeammateEnd)
