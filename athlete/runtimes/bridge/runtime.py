"""The runtime contract, as far as it is the same for every program."""

from __future__ import annotations

import contextlib
from abc import ABC, abstractmethod
from collections.abc import AsyncIterator
from dataclasses import replace

from athlete.events import End, Listener, Notice, Said, Spent, TurnRequest, Undone
from athlete.models import failures
from athlete.runtimes.bridge import offer
from athlete.runtimes.bridge.host import Host
from athlete.runtimes.bridge.program import Failure, has_own_login
from athlete.runtimes.bridge.records import Found, Records, TurnRecord
from athlete.runtimes.contract import ASKS_AGAIN, Health, Plan
from athlete.store import Database
from athlete.text import one_line
from athlete.tools.toolbox import Toolbox

_CAPABILITIES = ("streaming", "steering", "gates", ASKS_AGAIN, "files", "images", "todos", "resume", "compact")


def model_failure(status: int | None, message: str) -> End:
    """`status` is None if no HTTP answer came."""
    return End(failures.sort(status or 503, message).outcome, detail=message)


class Bridge(ABC):
    name: str
    title: str
    extra_capabilities: tuple[str, ...] = ()

    def __init__(self, db: Database, toolbox: Toolbox) -> None:
        self._db = db
        self._toolbox = toolbox
        self._problem = ""

    @abstractmethod
    async def _play(self, host: Host) -> Found:
        """Run the turn to its end. Raises `Failure`."""

    @abstractmethod
    async def _find(self, thread: str, record: TurnRecord) -> Found:
        """Read what became of the turn. Raises `Failure`."""

    @abstractmethod
    async def _compact(self, host: Host) -> bool:
        """False if there was too little. Raises `Failure`."""

    @abstractmethod
    def _login_command(self) -> str: ...

    @abstractmethod
    async def _is_logged_in(self) -> bool:
        """Raises `Failure` if the program is missing."""

    def records(self, session: str) -> Records:
        return Records(self._db, self.name, session)

    @contextlib.asynccontextmanager
    async def hosting(self, turn: TurnRequest, listener: Listener) -> AsyncIterator[Host]:
        async with self._toolbox.open(turn, listener, []) as kit:
            offer.guard_settings(kit.context.boundary)
            yield Host(kit, self.records(turn.session), self.title)

    async def run(self, turn: TurnRequest, listener: Listener) -> End:
        async with self.hosting(turn, listener) as host:
            found = await self._attempt(host)
            has_failed = found.end and found.end.outcome == "runtime_failed"
            if has_failed and host.given and not (found.messages or host.heard):
                for item in host.given:  # it had died while idle, and nothing reached it
                    turn.inputs.put(item)
                found = await self._attempt(host := Host(host.kit, self.records(turn.session), self.title))
            if found.messages:
                host.made_history()
        return self._ended(turn, host.record, found)

    async def _attempt(self, host: Host) -> Found:
        try:
            host.check_limits()
            if host.record.sent:
                host.earlier = await self._find(host.session.thread, host.record)
            return await self._play(host)
        except Failure as failure:
            found = Found()
            if host.record.sent:  # it may have finished before it died
                with contextlib.suppress(Failure):
                    found = await self._find(host.session.thread, host.record)
            return replace(found, end=found.end or End(failure.outcome, detail=str(failure)))

    async def read_back(self, turn: TurnRequest) -> End | None:
        records = self.records(turn.session)
        if (record := records.turn(turn.id)).end or not record.sent:
            return record.end
        with contextlib.suppress(Failure):  # `run` meets it again, and reports it
            if (found := await self._find(records.session().thread, record)).end:
                return self._ended(turn, record, found)
        return None

    def _ended(self, turn: TurnRequest, record: TurnRecord, found: Found) -> End:
        end = found.end or End("runtime_failed", detail=f"{self.title} broke the task off")
        if end.outcome == "model_key" and has_own_login(self._toolbox):
            end = End("runtime_login", detail=self._login_command())
        mask = self._toolbox.secrets.mask
        detail = one_line(mask(end.detail), 400)
        record.end = replace(end, text=mask(end.text), detail=detail, used_inputs=record.inputs_in(found.messages))
        self.records(turn.session).save_turn(turn.id, record)
        self._problem = detail if end.outcome.startswith(("model_", "runtime_")) else ""
        return record.end

    def _masked(self, said: list[Said]) -> list[Said]:
        return [replace(each, text=self._toolbox.secrets.mask(each.text)) for each in said]

    async def compact(self, request: TurnRequest, listener: Listener) -> Notice:
        async with self.hosting(request, listener) as host:
            try:
                if not (host.session.has_history and await self._compact(host)):
                    return Notice("nothing_to_compact")
            except Failure as failure:
                return Notice("compact_failed", {"detail": one_line(self._toolbox.secrets.mask(str(failure)), 400)})
        listener.show(Spent("compaction"))
        return Notice("compacted")

    async def undo(self, session: str, turn: int | None, key: str) -> Undone:
        return Undone(possible=False)

    def plan(self, session: str) -> Plan:
        return Plan(self.records(session).session().todos, [])

    def health(self) -> Health:
        model = self._toolbox.settings.model or f"{self.title}'s default"
        roots = tuple(map(str, self._toolbox.workspace.roots))
        return Health(model, _CAPABILITIES + self.extra_capabilities, self._toolbox.protection, roots, self._problem)

    async def diagnose(self) -> str:
        try:
            if await self._is_logged_in() or not has_own_login(self._toolbox):
                return ""
        except Failure as failure:
            return f"{self.title} is not installed. Run: {failure}"
        except (OSError, TimeoutError) as error:
            return f"{self.title} does not start: {error!r}"
        return f"{self.title} is not logged in. Set ATHLETE_API_KEY, or run: {self._login_command()}"
