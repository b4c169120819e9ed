"""One person's routines, and when each is next due."""

from __future__ import annotations

import time
from dataclasses import dataclass, replace
from datetime import datetime
from zoneinfo import ZoneInfo

from athlete.config import Settings
from athlete.errors import Refused
from athlete.gateway.inbox import withdraw
from athlete.gateway.words import Words
from athlete.store import Database
from athlete.text import one_line, visible

MAX_ROUTINES = 200
MAX_PROMPT_CHARS = 8000

_NEXT = "next run {when}", "下次执行：{when}"
_PAUSED = "paused", "已暂停"
_OVER = "it has run", "已执行"
_LINE = "Routine {id} ({schedule}): {prompt}", "定时任务 {id}（{schedule}）：{prompt}"
_NONE = "No routines.", "没有定时任务。"
_REMOVED = "Routine {id} is removed.", "已删除定时任务 {id}。"
_QUEUED = "Routine {id} is queued for the service.", "定时任务 {id} 已排队。"


@dataclass(frozen=True)
class Routine:
    id: int
    person: str
    peer: str
    prompt: str
    is_reminder: int
    cron: str
    zone: str
    due_at: float | None
    paused: int
    run_now: int
    failures: int

    @property
    def origin(self) -> str:
        return f"routine:{self.id}"

    def local(self, at: float) -> str:
        return f"{datetime.fromtimestamp(at, ZoneInfo(self.zone)):%a %Y-%m-%d %H:%M} {self.zone}"

    def line(self, words: Words) -> str:
        state = (
            words(_PAUSED)
            if self.paused
            else words(_NEXT, when=self.local(self.due_at))
            if self.due_at
            else words(_OVER)
        )
        schedule = f"{self.cron}, {state}" if self.cron else state
        return words(_LINE, id=self.id, schedule=schedule, prompt=visible(one_line(self.prompt, 200)))


def next_run(cron: str, zone: str, after: float) -> float:
    """A time that the clocks skip runs right after the gap, and one that they repeat runs the first time only."""
    from cronsim import CronSim, CronSimError

    try:
        if len(cron.split()) != 5:
            raise CronSimError("it needs five fields: minute, hour, day, month and weekday")
        times = CronSim(cron, datetime.fromtimestamp(after, ZoneInfo(zone)))
        is_hourly = cron.split()[1] == "*"
        return next(each.timestamp() for each in times if each.timestamp() > after and (is_hourly or not each.fold))
    except (CronSimError, StopIteration) as error:
        raise Refused(f"{cron!r} is not a usable cron expression: {str(error) or 'it never comes'}.") from None


@dataclass(frozen=True)
class Routines:
    db: Database
    settings: Settings
    person: str

    def add(self, prompt: str, at: str, cron: str, zone: str, *, is_reminder: bool, peer: str = "") -> Routine:
        if bool(at) == bool(cron):
            raise Refused("Give either a time or a cron expression.")
        if not 0 < len(prompt := self.settings.secrets().mask(prompt.strip())) <= MAX_PROMPT_CHARS:
            raise Refused(f"A routine's text is 1 to {MAX_PROMPT_CHARS:,} characters.")
        if len(self.all()) >= MAX_ROUTINES:
            raise Refused(f"There are {MAX_ROUTINES} routines already. Remove some first.")
        zone, cron = self._zone(zone), " ".join(cron.split())
        due_at = next_run(cron, zone, time.time()) if cron else _instant(at, zone)
        columns = {"prompt": prompt, "is_reminder": is_reminder, "cron": cron, "zone": zone, "due_at": due_at}
        return self.get(self.db.insert("routines", person=self.person, peer=peer, **columns))

    def all(self) -> list[Routine]:
        sql = "SELECT * FROM routines WHERE person = ? AND due_at NOTNULL ORDER BY id"
        return [Routine(*row) for row in self.db.rows(sql, self.person)]

    def get(self, number: int) -> Routine:
        if not (row := self.db.row("SELECT * FROM routines WHERE person = ? AND id = ?", self.person, number)):
            raise Refused(f"You have no routine {number}.")
        return Routine(*row)

    def listing(self, words: Words) -> str:
        return "\n".join(routine.line(words) for routine in self.all()) or words(_NONE)

    def act(self, action: str, number: int, words: Words) -> str:
        """`pause`, `resume`, `remove` or `run`."""
        routine = self.get(number)
        if action in ("pause", "remove"):  # with any run that is queued
            if withdraw(self.db, routine.origin) and not routine.due_at:  # its only run is then due again
                routine = replace(routine, due_at=time.time())
            self.db.run("UPDATE routines SET run_now = 0 WHERE id = ?", number)
        if action == "remove":
            self.db.run("DELETE FROM routines WHERE id = ?", number)
            return words(_REMOVED, id=number)
        if action == "run":
            self.db.run("UPDATE routines SET run_now = 1 WHERE id = ?", number)
            return words(_QUEUED, id=number)
        skips = action == "resume" and routine.paused and routine.cron  # what fell in the pause is not caught up
        due_at = next_run(routine.cron, routine.zone, time.time()) if skips else routine.due_at
        self.db.run(
            "UPDATE routines SET paused = ?, due_at = ?, failures = 0 WHERE id = ?", action == "pause", due_at, number
        )
        return self.get(number).line(words)

    def _zone(self, name: str) -> str:
        import tzlocal

        try:
            return ZoneInfo(name or str(self.settings.timezone or tzlocal.get_localzone_name() or "UTC")).key
        except (KeyError, ValueError, OSError):
            raise Refused(f"{name or 'ATHLETE_TIMEZONE'} must be an IANA time zone, such as Asia/Shanghai.") from None


def _instant(at: str, zone: str) -> float:
    try:
        when = datetime.fromisoformat(at.strip().upper())
        instant = (when if when.tzinfo else when.replace(tzinfo=ZoneInfo(zone))).timestamp()
        datetime.fromtimestamp(instant, ZoneInfo(zone))
    except (ValueError, OverflowError):
        raise Refused(f"{at!r} is not a time such as 2027-03-01T09:00.") from None
    if instant < time.time() - 60:
        raise Refused(
            f"{at} has passed: it is {datetime.fromtimestamp(time.time(), ZoneInfo(zone)):%Y-%m-%d %H:%M} in {zone}."
        )
    return instant
