"""Fires routines. A run is queued in the transaction that moves its due time on, so each time fires once."""

from __future__ import annotations

import asyncio
import logging
import re
import secrets
import time

from athlete.config import Settings
from athlete.desk.routines import Routine, Routines, next_run
from athlete.events import End, TurnRequest
from athlete.gateway.chat import NO_NEWS, Chat
from athlete.gateway.edge import Chats, Edge
from athlete.gateway.inbox import withdraw
from athlete.gateway.turns import Turn
from athlete.store import Database
from athlete.tools.groups import Group, Provider, in_module

log = logging.getLogger(__name__)

LATE_SECONDS = 120
MAX_FAILURES = 3

_BRIEF = (
    "This is that routine's scheduled run, so do it now and schedule nothing. Nobody is there to answer a question or "
    f"approve a command. If it only watches for something and there is no news, answer {NO_NEWS} alone."
)
_REMINDER = "Reminder: {text}", "提醒：{text}"
_LATE = "Late: this was due {when}.", "已延迟：原定于 {when}。"
_GAVE_UP = (
    "Routine {id} has failed {count} times in a row, so it is paused. /routines resume {id} starts it again.",
    "定时任务 {id} 已连续失败 {count} 次，因此已暂停。/routines resume {id} 可以恢复。",
)
_USAGE = (
    "To add one, just ask me. /routines pause, resume, run or remove, with its number, changes one.",
    "直接告诉我即可添加。/routines pause、resume、run 或 remove 加编号可以修改。",
)


class Scheduler(Provider, Edge):
    commands = ("routines",)

    def __init__(self, db: Database, settings: Settings) -> None:
        self._db = db
        self._settings = settings

    def of(self, person: str) -> Routines:
        return Routines(self._db, self._settings, person)

    def groups(self, turn: TurnRequest) -> list[Group]:
        tools = in_module("athlete.desk.routine_tools")
        return [] if turn.origin else [Group("routines", "reminders and scheduled tasks", tools, for_any_runtime=True)]

    def command(self, chat: Chat, name: str, rest: str) -> str:
        routines = self.of(chat.peer.person)
        if match := re.fullmatch(r"(pause|resume|remove|run)\s+#?([0-9]{1,15})", rest.lower()):
            return routines.act(match[1], int(match[2]), chat.words)
        return f"{routines.listing(chat.words)}\n\n{chat.words(_USAGE)}"

    async def run(self, chats: Chats) -> None:
        """It looks each second, since another process may add a routine and the wall clock may jump."""
        sql = "SELECT * FROM routines WHERE NOT paused AND due_at <= ? UNION ALL SELECT * FROM routines WHERE run_now"
        while True:
            for routine in (Routine(*row) for row in self._db.rows(sql, time.time())):
                if chat := chats.home(routine.person, routine.peer):
                    with self._db.transaction():
                        current = self._db.row("SELECT * FROM routines WHERE id = ?", routine.id)
                        if current and Routine(*current) == routine:
                            self._fire(chat, routine)
            await asyncio.sleep(1)

    def _fire(self, chat: Chat, routine: Routine) -> None:
        now, due_at, late, origin = time.time(), routine.due_at, "", routine.origin
        if due_at and due_at <= now and not routine.paused:
            late = chat.words(_LATE, when=routine.local(due_at)) if now - due_at > LATE_SECONDS else ""
            due_at = next_run(routine.cron, routine.zone, now) if routine.cron else None
        self._db.run("UPDATE routines SET due_at = ?, run_now = 0 WHERE id = ?", due_at, routine.id)
        log.info("%s: routine %d is due", chat.peer.id, routine.id)
        if routine.is_reminder:
            chat.announce(f"{late}\n{chat.words(_REMINDER, text=routine.prompt)}".strip())
        elif not any(pieces[0].message.origin == origin for pieces in chat.inbox.all("later")):  # runs do not pile up
            withdraw(self._db, origin)  # one that /stop has paused
            text = f"[athlete] Routine {routine.id}: {routine.prompt}\n\n{_BRIEF}"
            chat.submit(text, origin, secrets.token_hex(8), late)

    def turn_ended(self, chat: Chat, turn: Turn, end: End) -> None:
        kind, _, number = turn.origin.partition(":")
        if kind != "routine" or end.outcome == "stopped":
            return
        self._db.run("UPDATE routines SET failures = (failures + 1) * ? WHERE id = ?", end.outcome != "done", number)
        sql = "UPDATE routines SET paused = 1 WHERE id = ? AND failures >= ? AND NOT paused"
        if self._db.run(sql, number, MAX_FAILURES).rowcount:
            chat.announce(chat.words(_GAVE_UP, id=number, count=MAX_FAILURES))
