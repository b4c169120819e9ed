"""The `worktree` group."""

from __future__ import annotations

from pathlib import Path

from pydantic import Field

from athlete.goals.board import require
from athlete.goals.goals import Goals
from athlete.goals.worktrees import Conflict
from athlete.tools.base import Context, Result, Tool
from athlete.tools.errors import ToolError


class WorktreeList(Tool):
    """List the teammates' worktrees."""

    name = "worktree_list"

    async def run(self, context: Context) -> Result:
        worktrees = context.provider(Goals).worktrees
        return Result("\n".join(f"{name}: {worktrees.path(name)}" for name in worktrees.names()) or "No worktrees.")


class WorktreeChange(Tool):
    only_changes = True

    worktree: str = Field(alias="name")

    def summary(self) -> str:
        return self.worktree

    def goal(self, context: Context) -> int:
        """Its goal, if that is this person's and no teammate is at work in it."""
        board = context.provider(Goals).board(context.turn.person)
        task = self.worktree.rpartition("-")[2]
        require(task.isdecimal() and len(task) < 16, f"There is no worktree {self.worktree}.")
        busy = "SELECT 1 FROM goal_runs WHERE task = ? AND agent != 'lead'"
        require(not board.db.value(busy, int(task)), "A teammate is still at work in it.")
        return board.views.task(int(task)).goal


class WorktreeMerge(WorktreeChange):
    """Bring a worktree's work into the project's files, uncommitted, and remove the worktree. Then check the result.
    On a conflict the project stays as it is."""

    name = "worktree_merge"

    def touches(self, context: Context) -> list[Path]:
        return list(context.boundary.workspace.roots)

    async def run(self, context: Context) -> Result:
        goals, goal = context.provider(Goals), self.goal(context)
        try:
            changed = await goals.worktrees.merge(context.turn.person, self.worktree)
        except Conflict as conflict:
            board = goals.board_for(context.turn, context.key)
            if board.views.goal(goal).status != "closed":
                board.record(goal, "merge_conflict", problem=str(conflict))
            hint = f"Settle them in {goals.worktrees.path(self.worktree)}, and merge again. Or ask the user."
            raise ToolError("CONFLICT", str(conflict), hint) from None
        return Result(f"Merged. It changed: {', '.join(changed) or 'nothing'}.")


class WorktreeRemove(WorktreeChange):
    """Remove a worktree that holds no unmerged work."""

    name = "worktree_remove"

    async def run(self, context: Context) -> Result:
        self.goal(context)
        removed = await context.provider(Goals).worktrees.remove(context.turn.person, self.worktree)
        require(removed, f"{self.worktree} holds work that is not merged, so it stays.")
        return Result("Removed.")


TOOLS = (WorktreeList, WorktreeMerge, WorktreeRemove)
