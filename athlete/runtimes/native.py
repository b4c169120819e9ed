"""athlete's own agent behind the runtime contract."""

from __future__ import annotations

import functools

from athlete.agent.asking import Asker
from athlete.agent.calls import CallRunner
from athlete.agent.changes import Changes
from athlete.agent.checkpoint import Checkpoint, TurnState
from athlete.agent.edits import Edits, KeepEdits
from athlete.agent.loop import Loop
from athlete.agent.prompt import system_prompt
from athlete.agent.rules import Approvals, PlanFirst, ReadOnlyMode, Rule
from athlete.agent.session import Session
from athlete.agent.verification import Verification
from athlete.config import Settings
from athlete.events import End, Listener, Notice, Undone
from athlete.models.contract import ModelError
from athlete.models.endpoint import Endpoint
from athlete.models.model import Model
from athlete.runtimes.contract import Health, Plan, TurnRequest
from athlete.store import Database
from athlete.tools.base import Context
from athlete.tools.boundary import Boundary, Workspace
from athlete.tools.registry import CORE_TOOLS, Registry
from athlete.tools.sandbox.sandbox import NoSandbox, Sandbox
from athlete.tools.shell.shell import Shell

MAX_RESULT_CHARS = 16_000
_CAPABILITIES = (
    "streaming",
    "steering",
    "gates",
    "files",
    "images",
    "todos",
    "verification",
    "resume",
    "compact",
    "undo",
)


class NativeRuntime:
    name = "native"

    def __init__(self, settings: Settings, db: Database, workspace: Workspace) -> None:
        self._settings = settings
        self._db = db
        self._workspace = workspace
        self._endpoint = Endpoint(settings)
        self._edits = Edits(db, workspace)
        self._secrets = settings.secrets()
        self._registry = Registry(CORE_TOOLS, read_only=workspace.read_only)
        self._sandbox, self._protection = _protection(settings, workspace)
        self._problem = ""

    async def run(self, turn: TurnRequest, listener: Listener) -> End:
        settings = self._settings
        session = Session(self._db, turn.session, turn.id)
        boundary = Boundary(self._workspace, turn.person, turn.session)
        shell = Shell(boundary, self._sandbox, self._secrets)
        rules: list[Rule] = [
            ReadOnlyMode() if self._workspace.read_only else PlanFirst(session),
            Approvals(session, ask=settings.approvals == "ask"),
            Verification(session, self._workspace),
            KeepEdits(session, self._edits),
        ]
        models = self._models(turn)
        context = functools.partial(
            Context,
            boundary=boundary,
            shell=shell,
            listener=listener,
            secrets=self._secrets,
            set_todos=session.set_todos,
            result_chars=min(MAX_RESULT_CHARS, models[0].window // 3),
        )
        system = system_prompt(
            boundary, self._secrets, sandboxed=shell.has_sandbox, room_chars=settings.context_tokens // 2
        )
        asker = Asker(models, session, system, lambda: self._registry.schemas, listener)
        calls = CallRunner(session, self._registry, rules, context)
        try:
            end = await Loop(settings, session, asker, calls, rules, turn.inputs, listener).run()
        finally:
            await shell.close()
        self._problem = end.detail if end.outcome.startswith("model_") else ""
        return end

    async def read_back(self, turn: TurnRequest) -> End | None:
        return TurnState.read(self._db, turn.id).end

    async def compact(self, request: TurnRequest, listener: Listener) -> Notice:
        asker = Asker(self._models(request), Session(self._db, request.session, request.id), "", list, listener)
        try:
            return Notice("compacted" if await asker.compact_all() else "nothing_to_compact")
        except ModelError as error:
            return Notice("compact_failed", {"detail": str(error)})

    async def undo(self, session: str, turn: int | None, key: str) -> Undone:
        return await self._edits.undo(session, turn, key)

    def plan(self, session: str) -> Plan:
        return Plan(Checkpoint.read(self._db, session).todos, list(Changes(self._db, session).pending()))

    def health(self) -> Health:
        roots = tuple(map(str, self._workspace.roots))
        return Health(self._settings.model, _CAPABILITIES, self._protection, roots, self._problem)

    async def close(self) -> None:
        await self._endpoint.close()

    def _models(self, turn: TurnRequest) -> list[Model]:
        names = dict.fromkeys(filter(None, [turn.model or self._settings.model, self._settings.fallback_model]))
        return list(map(self._endpoint.model, names))


def _protection(settings: Settings, workspace: Workspace) -> tuple[Sandbox | None, str]:
    asks = settings.approvals == "ask"
    try:
        if settings.sandbox == "off":
            raise NoSandbox("ATHLETE_SANDBOX=off")
        sandbox = Sandbox(workspace)
    except NoSandbox as reason:
        if asks:
            return None, f"no sandbox ({reason}); commands need approval unless they only read the project"
        return None, f"none: no sandbox ({reason}) and no approvals (ATHLETE_APPROVALS=never)"
    leaving = "leaving it needs approval" if asks and not workspace.read_only else "no command can leave it"
    return sandbox, f"{sandbox.name} sandbox; {leaving}"
