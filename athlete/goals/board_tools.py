"""The `board` group."""

from __future__ import annotations

from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field

from athlete.goals import text
from athlete.goals.board import Board, require
from athlete.goals.goals import Goals
from athlete.goals.views import LEAD
from athlete.store import dump
from athlete.tools.base import Context, Noting, Result, Tool

Id = Annotated[int, Field(gt=0, lt=2**60)]
Seconds = Annotated[int, Field(ge=0, lt=10**9)]
_MERGE = "Merge the work of task {id} with worktree_merge, and check that the project then works: {text}"


def board_of(context: Context, goal: int | None = None) -> Board:
    """A goal's run can change only that goal."""
    goals, origin = context.provider(Goals), context.turn.origin
    require(not (origin and goal) or origin.startswith(f"goal:{goal}:"), f"This run does not work on goal {goal}.")
    goals.bell.ring()
    return goals.board_for(context.turn, context.key)


class GoalCreate(Noting):
    """Start a goal that outlasts this chat, only if the user wants one. Then add its tasks: once you have answered,
    each is done in a fresh session that sees only the goal and the board."""

    name = "goal_create"
    resumable = True

    objective: str
    boundary: str = Field("", description="What must not be done or touched.")

    def summary(self) -> str:
        return self.objective

    async def run(self, context: Context) -> Result:
        require(not context.turn.origin, "Only the user's own chat starts a goal.")
        address = context.provider(Goals).chat(context.turn.peer).address
        return Result(f"Added goal {board_of(context).add_goal(self.objective, self.boundary, address)}.")


class GoalUpdate(Noting):
    """close: end a goal whose tasks are all done, with the outcome as text. ask: put a question that blocks the whole
    goal to the user. fact: keep a small result, such as a pull request's state, under a key."""

    name = "goal_update"
    resumable = True

    goal: Id
    action: Literal["close", "ask", "fact"]
    text: str
    key: str = ""

    def summary(self) -> str:
        return f"{self.goal} {self.action}"

    async def run(self, context: Context) -> Result:
        board = board_of(context, self.goal)
        if self.action == "close":
            board.close(self.goal, self.text)
        elif self.action == "ask":
            board.open_gate(self.goal, None, self.text)
        else:
            board.set_fact(self.goal, self.key, self.text)
        return Result("Recorded.")


class Item(BaseModel):
    model_config = ConfigDict(extra="forbid")

    text: str
    done: bool = False


class TaskFields(Noting):
    resumable = True

    blocked_by: list[Id] | None = Field(None, description="Tasks that must be done first.")
    assignee: str | None = None
    priority: Annotated[int, Field(ge=-1000, le=1000)] | None = Field(None, description="Higher goes first.")
    checklist: list[Item] | None = Field(None, max_length=50)

    def given(self, *names: str) -> dict[str, Any]:
        return self.model_dump(include={*TaskFields.model_fields, *names}, exclude_none=True)


class TaskCreate(TaskFields):
    """Add a task to a goal. Its text must be enough for a fresh session, and say how to check the result."""

    name = "task_create"

    goal: Id
    text: str
    parent: Id | None = Field(None, description="The task that this is a part of, which then waits for it.")
    every_seconds: Seconds | None = Field(None, description="Makes it a monitor, looked at this often.")

    def summary(self) -> str:
        return self.text

    async def run(self, context: Context) -> Result:
        task = board_of(context, self.goal).add_task(self.goal, self.text, **self.given("parent", "every_seconds"))
        return Result(f"Added task {task}.")


class TaskUpdate(TaskFields):
    """Change a task. complete needs your claim, and as text the evidence: which check passed, and where the result
    is. For ask, text is a question that blocks just this task; for edit, a new wording; otherwise the reason."""

    name = "task_update"

    id: Id
    action: Literal["claim", "complete", "release", "defer", "ask", "drop", "edit"]
    text: str = ""
    next: str = Field("", description="With complete: a task that follows from it.")
    seconds: Seconds = Field(0, description="With defer: for how long. A monitor needs none.")

    def summary(self) -> str:
        return f"{self.id} {self.action}"

    async def run(self, context: Context) -> Result:
        goal = board_of(context).views.task(self.id).goal
        board = board_of(context, goal)
        require(self.action == "edit" or not self.given(), "Change a task's fields with the action edit.")
        match self.action:
            case "claim":
                require(not context.turn.folder, "A teammate works on one task at a time, and is given the next.")
                board.claim(self.id, context.turn.session)
            case "complete":
                added = await self._complete(context, board)
                return Result(f"Task {self.id} is done." + "".join(f" Added task {task}." for task in added))
            case "release":
                board.release(self.id, self.text)
            case "defer":
                board.defer(self.id, self.seconds, self.text)
            case "ask":
                board.open_gate(goal, self.id, self.text)
            case "drop":
                board.drop(self.id, self.text)
            case "edit":
                board.update(self.id, **self.given() | ({"text": self.text} if self.text else {}))
        return Result(f"Task {self.id} is {board.views.task(self.id).column}.")

    async def _complete(self, context: Context, board: Board) -> list[int]:
        goals, task = context.provider(Goals), board.views.task(self.id)
        unverified = goals.runtime.plan(context.turn.session).unverified
        require(not unverified, f"Check your changes first: {', '.join(unverified[:20])}.")
        successors: list[dict[str, Any]] = []
        if board.actor == LEAD:
            require(task.worktree not in goals.worktrees.names(), f"The worktree {task.worktree} is not merged yet.")
        elif task.worktree:
            wording = _MERGE.format(id=task.id, text=task.text[:500])
            successors.append({"text": wording, "assignee": LEAD, "worktree": task.worktree, "priority": 1000})
        if self.next:
            successors.append({"text": self.next, "blocked_by": [task.id]})
        return board.complete(self.id, self.text, *successors)


class TaskGet(Tool):
    """Get all of one task."""

    name = "task_get"

    id: Id

    async def run(self, context: Context) -> Result:
        return Result(dump(board_of(context).views.task(self.id)))


class TaskList(Tool):
    """Get a goal with its board, decisions and facts. Without a goal, list the goals."""

    name = "task_list"

    goal: Id | None = None

    async def run(self, context: Context) -> Result:
        views = board_of(context).views
        if self.goal:
            return Result(text.whole(views, views.goal(self.goal)))
        return Result("\n\n".join(text.summary(views, goal, text.ENGLISH) for goal in views.goals()) or "No goals.")


class TeamMessage(Noting):
    """Leave a short message for another of a goal's agents, who reads it at their next step."""

    name = "team_message"
    resumable = True

    goal: Id
    to: str
    text: str = Field(min_length=1)

    def summary(self) -> str:
        return self.to

    async def run(self, context: Context) -> Result:
        board = board_of(context, self.goal)
        agents = board.views.goal(self.goal).agents
        require(self.to in agents, f"The agents are: {', '.join(agents)}.")
        board.record(self.goal, "message_sent", to=self.to, text=self.text)
        return Result("Sent.")


TOOLS = (GoalCreate, GoalUpdate, TaskCreate, TaskGet, TaskList, TaskUpdate, TeamMessage)
