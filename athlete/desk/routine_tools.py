"""The `routines` group."""

from __future__ import annotations

from typing import Literal

from pydantic import Field

from athlete.desk.scheduler import Scheduler
from athlete.gateway.words import Words
from athlete.tools.base import Context, Noting, Result, Tool


class RoutineAdd(Noting):
    """Schedule a reminder or a task, once or repeatedly. The user is shown its next run."""

    name = "routine_add"
    shows_itself = True

    prompt: str = Field(description="A reminder's words, or a task complete enough to do without this conversation.")
    kind: Literal["reminder", "task"] = Field(description="A reminder is sent as it is. A task is given to you.")
    at: str = Field("", description="For one run: a local time such as 2027-03-01T09:00.")
    cron: str = Field("", description="To repeat: five fields in local time, such as 0 8 * * 1-5.")
    timezone: str = Field("", description="An IANA name, only if the user's is not that of the messages' times.")

    async def run(self, context: Context) -> Result:
        scheduler = context.provider(Scheduler)
        chat, routines = scheduler.chat(context.turn.peer), scheduler.of(context.turn.person)
        with chat.db.transaction():
            when = self.at, self.cron, self.timezone
            routine = routines.add(self.prompt, *when, is_reminder=self.kind == "reminder", peer=chat.address)
            chat.reply(routine.line(chat.words), chat.inbox.latest().thread)
        return Result(routine.line(Words("en")) + ("" if chat.address else "\nIt fires only while a service runs."))


class RoutineList(Tool):
    """List the user's routines."""

    name = "routine_list"

    async def run(self, context: Context) -> Result:
        return Result(context.provider(Scheduler).of(context.turn.person).listing(Words("en")))


class RoutineUpdate(Noting):
    """Pause, resume or remove a routine, or run it once now. To change one, remove it and add another."""

    name = "routine_update"

    id: int = Field(ge=0, lt=2**60)
    action: Literal["pause", "resume", "remove", "run"]

    def summary(self) -> str:
        return f"{self.action} {self.id}"

    async def run(self, context: Context) -> Result:
        return Result(context.provider(Scheduler).of(context.turn.person).act(self.action, self.id, Words("en")))


TOOLS = (RoutineAdd, RoutineList, RoutineUpdate)
