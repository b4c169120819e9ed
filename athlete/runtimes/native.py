"""athlete's own agent behind the runtime contract."""

from __future__ import annotations

import functools

from athlete.agent.asking import Asker
from athlete.agent.calls import CallRunner
from athlete.agent.changes import Changes
from athlete.agent.checkpoint import Checkpoint
from athlete.agent.loop import Loop
from athlete.agent.prompt import system_prompt
from athlete.agent.rules import Approvals, PlanFirst, ReadOnlyMode, Rule
from athlete.agent.session import Session
from athlete.agent.verification import Verification
from athlete.config import Settings
from athlete.events import End, Listener
from athlete.models.contract import Model
from athlete.runtimes.contract import Health, Plan, TurnRequest
from athlete.store import Database
from athlete.tools.base import Context
from athlete.tools.boundary import Boundary, Workspace
from athlete.tools.registry import CORE_TOOLS, Registry
from athlete.tools.sandbox.sandbox import NoSandbox, Sandbox
from athlete.tools.shell.shell import Shell

MAX_RESULT_CHARS = 16_000
_CAPABILITIES = ("streaming", "steering", "gates", "files", "images", "todos", "verification", "resume")


class NativeRuntime:
    name = "native"

    def __init__(self, settings: Settings, db: Database, workspace: Workspace, model: Model) -> None:
        self._settings = settings
        self._db = db
        self._workspace = workspace
        self._model = model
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
        ]
        context = functools.partial(
            Context,
            boundary=boundary,
            shell=shell,
            listener=listener,
            secrets=self._secrets,
            set_todos=session.set_todos,
            result_chars=min(MAX_RESULT_CHARS, settings.context_tokens // 3),
        )
        system = system_prompt(
            boundary, self._secrets, sandboxed=shell.has_sandbox, room_chars=settings.context_tokens // 2
        )
        asker = Asker(self._model, session, system, self._registry.schemas, settings.context_tokens)
        calls = CallRunner(session, self._registry, rules, context)
        try:
            end = await Loop(settings, session, asker, calls, rules, turn.inputs, listener).run()
        finally:
            await shell.close()
        self._problem = end.detail if end.outcome.startswith("model_") else ""
        return end

    async def read_back(self, turn: TurnRequest) -> End | None:
        last = Checkpoint.read(self._db, turn.session).turn
        return last.end if last and last.id == turn.id else None

    def plan(self, session: str) -> Plan:
        return Plan(Checkpoint.read(self._db, session).todos, list(Changes(self._db, session).pending()))

    def health(self) -> Health:
        roots = tuple(map(str, self._workspace.roots))
        return Health(self._model.name, _CAPABILITIES, self._protection, roots, self._problem)

    async def close(self) -> None:
        await self._model.close()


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
