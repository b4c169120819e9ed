from __future__ import annotations

from pydantic import Field

from athlete.events import Question
from athlete.tools.base import Context, Result, Tool
from athlete.tools.errors import ToolError

ANSWERED = "The user answered: "


class AskUser(Tool):
    """Ask the user and wait for the answer. Use it in mid-task when only they can decide, or before something that
    cannot be undone and that they did not ask for. Otherwise make a sensible choice and say so."""

    name = "ask_user"
    shows_itself = True
    resumable = True

    question: str = Field(pattern=r"\S")
    options: list[str] = Field([], max_length=20, description="Suggested answers. The user may give another.")

    async def run(self, context: Context) -> Result:
        reply = await context.listener.ask(Question(context.key, self.question, tuple(self.options)))
        if reply.verdict == "unseen" and reply.text:
            return Result(reply.text)
        if reply.verdict == "unseen":
            raise ToolError("NOT_DELIVERED", "The question could not be delivered.", "End with what you need to know.")
        return Result(ANSWERED + reply.text)
