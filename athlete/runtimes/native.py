"""athlete's own agent behind the runtime contract."""

from __future__ import annotations

from dataclasses import replace
from weakref import WeakValueDictionary

from athlete.agent.asking import Asker
from athlete.agent.calls import CallRunner
from athlete.agent.changes import Changes
from athlete.agent.checkpoint import Checkpoint, TurnState
from athlete.agent.edits import Edits, KeepEdits
from athlete.agent.loop import Loop
from athlete.agent.prompt import system_prompt
from athlete.agent.rules import Approvals, PlanFirst, ReadOnlyMode, Rule
from athlete.agent.session import Session
from athlete.agent.transcript import said_in
from athlete.agent.verification import Verification
from athlete.events import End, Listener, Notice, Said, TurnRequest, Undone, Usage
from athlete.models.contract import Message, ModelError, Prompt
from athlete.models.endpoint import Endpoint
from athlete.models.model import Model
from athlete.runtimes.contract import Health, Plan
from athlete.store import Database
from athlete.tools.toolbox import Toolbox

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

    def __init__(self, db: Database, toolbox: Toolbox) -> None:
        self._settings = toolbox.settings
        self._db = db
        self._toolbox = toolbox
        self._endpoint = Endpoint(toolbox.settings)
        self._problem = ""
        self._running: WeakValueDictionary[int, Session] = WeakValueDictionary()

    async def run(self, turn: TurnRequest, listener: Listener) -> End:
        settings, models = self._settings, self._models(turn)
        caller = self._running[turn.caller.id] if turn.caller else None
        session = self._running[turn.id] = Session(
            self._db, turn.session, turn.id, apart=bool(turn.origin), caller=caller
        )
        session.inherit(turn.unverified)
        owner = caller or session
        async with self._toolbox.open(turn, listener, session.state.groups) as kit:
            workspace = kit.context.boundary.workspace
            rules: list[Rule] = [
                ReadOnlyMode() if workspace.read_only else PlanFirst(session),
                Approvals(owner.state, ask=settings.approvals == "ask"),
                Verification(session, workspace, self._toolbox.runs_jobs),
                KeepEdits(owner, Edits(self._db, self._toolbox.workspace)),
            ]
            room = min(kit.context.result_chars, models[0].window // 3)
            context = replace(kit.context, set_todos=session.set_todos, result_chars=room)
            system = system_prompt(kit, room_chars=settings.context_tokens // 2)
            asker = Asker(
                models, session, system, lambda: kit.registry.schemas(closed_out=session.is_closed_out), listener
            )
            calls = CallRunner(session, kit.registry, rules, context)
            end = await Loop(settings, session, asker, calls, rules, turn.inputs, listener).run()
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
        return await Edits(self._db, self._toolbox.workspace).undo(session, turn, key)

    async def transcript(self, session: str, after: str) -> list[Said]:
        return said_in(self._db, session, int(after or 0))

    async def complete(self, system: str, text: str) -> tuple[str, Usage]:
        prompt = Prompt(system, [Message("user", text)], [])
        reply = await self._endpoint.model(self._settings.model).complete(prompt, lambda _: None)
        return reply.message.text, reply.usage

    def plan(self, session: str) -> Plan:
        state = Checkpoint.read(self._db, session)
        return Plan(
            state.todos if state.users_todos is None else state.users_todos, list(Changes(self._db, session).pending())
        )

    def health(self) -> Health:
        roots = tuple(map(str, self._toolbox.workspace.roots))
        return Health(self._settings.model, _CAPABILITIES, self._toolbox.protection, roots, self._problem)

    async def close(self) -> None:
        await self._endpoint.close()

    def _models(self, turn: TurnRequest) -> list[Model]:
        names = dict.fromkeys(filter(None, [turn.model or self._settings.model, self._settings.fallback_model]))
        return list(map(self._endpoint.model, names))
