"""Rules plug into the loop before a tool, after a tool and before finishing."""

from __future__ import annotations

from typing import Protocol

from athlete.agent.session import Session
from athlete.tools.base import Context, Result, Tool
from athlete.tools.errors import ToolError


class Rule:
    async def before_turn(self) -> None:
        """Also called when a turn resumes."""

    async def before_tool(self, tool: Tool, context: Context) -> None:
        """Raise `ToolError` to refuse the call."""

    async def after_tool(self, tool: Tool, context: Context, result: Result | None) -> str:
        """A note to add to the result, which is None if the tool failed or was stopped."""
        return ""

    async def before_finish(self) -> str:
        """Why the turn may not end yet."""
        return ""


class ReadOnlyMode(Rule):
    async def before_tool(self, tool: Tool, context: Context) -> None:
        if tool.effect() != "reads":
            hint = "Describe the change instead. Only the user can switch modes, with ATHLETE_MODE."
            raise ToolError("READ_ONLY", "This call could change something, and athlete is in read-only mode.", hint)


class PlanFirst(Rule):
    def __init__(self, session: Session) -> None:
        self._session = session

    async def before_tool(self, tool: Tool, context: Context) -> None:
        if tool.effect() == "changes" and not self._session.state.open_todos:
            hint = "Call todo_write with an item that is in_progress, then repeat this call. One batch can hold both."
            raise ToolError("PLAN_REQUIRED", "This call changes something, and no todo is open.", hint)

    async def before_finish(self) -> str:
        if not (self._session.has_worked and (todos := self._session.state.open_todos)):
            return ""
        return f"Open todos: {'; '.join(todos)}. Do them, or bring the list up to date with todo_write."


class Standing(Protocol):
    always_approved: bool


class Approvals(Rule):
    def __init__(self, standing: Standing, *, ask: bool) -> None:
        self._standing = standing
        self._ask = ask

    async def before_tool(self, tool: Tool, context: Context) -> None:
        if not (approval := tool.approval(context)):
            return
        if approval.reason == "leave_sandbox" and (not self._ask or context.boundary.workspace.read_only):
            # Turning the questions off must not hand the model a way out.
            raise ToolError("SANDBOX_REQUIRED", "The settings let no command leave the sandbox.", "Work inside it.")
        if not self._ask or (self._standing.always_approved and not (context.turn.caller or context.turn).origin):
            return
        reply = await context.listener.ask(approval)
        if reply.verdict == "always":
            self._standing.always_approved = True
        elif reply.verdict == "unseen":
            raise ToolError("DENIED", "The request for approval could not be delivered.", "Tell the user so.")
        elif reply.verdict != "approved":
            raise ToolError("DENIED", "The user denied this command.", "Do not try to reach the same end another way.")
