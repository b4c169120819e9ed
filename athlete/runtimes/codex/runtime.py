"""Codex behind the runtime contract. Each session is a thread, in an app-server of its own."""

from __future__ import annotations

import contextlib
import functools
import logging
from collections.abc import AsyncIterator, Callable

import tenacity
from tenacity.stop import stop_base

from athlete.events import Notice, Said, Usage
from athlete.runtimes.bridge import offer
from athlete.runtimes.bridge.host import Host
from athlete.runtimes.bridge.pool import Pool
from athlete.runtimes.bridge.program import Failure, Json, has_own_login, succeeds
from athlete.runtimes.bridge.records import Found, TurnRecord
from athlete.runtimes.bridge.runtime import Bridge
from athlete.runtimes.codex import thread
from athlete.runtimes.codex.confinement import Confinement, Placeholders
from athlete.runtimes.codex.server import Refused, Server
from athlete.runtimes.codex.setup import Setup
from athlete.runtimes.codex.turn import Turn, usage_in
from athlete.store import Database
from athlete.tools.schemas import schema_of
from athlete.tools.toolbox import Toolbox

log = logging.getLogger(__name__)

READER_SECONDS = 10
_NO_TOOLS: Json = {
    **dict.fromkeys(("features.shell_tool", "features.view_image", "features.sleep_tool", "agents.enabled"), False),
    **dict.fromkeys(("features.multi_agent", "features.image_generation", "skills.include_instructions"), False),
    **dict.fromkeys(("tools.update_plan.enabled", "tools.experimental_request_user_input.enabled"), False),
    "web_search": "disabled",
    "project_doc_max_bytes": 0,
    "default_permissions": "nothing",
    "permissions.nothing": {"filesystem": {":minimal": "read"}},
}


class CodexRuntime(Bridge):
    name = "codex"
    title = "Codex"
    extra_capabilities = ("handoff",)

    def __init__(self, db: Database, toolbox: Toolbox) -> None:
        super().__init__(db, toolbox)
        self.setup = Setup(toolbox)
        self._pool: Pool[Server] = Pool(toolbox.workspace.state)
        self._readers: Pool[Server] = Pool(toolbox.workspace.state, READER_SECONDS)
        self._placeholders = Placeholders()

    async def _play(self, host: Host) -> Found:
        async with self._opened(host) as (server, confinement):
            return await Turn(server, host, confinement).run()

    @contextlib.asynccontextmanager
    async def _opened(self, host: Host) -> AsyncIterator[tuple[Server, Confinement]]:
        confinement = Confinement(self.setup, host.context.boundary)
        with self._placeholders.kept(host.context):
            async with confinement.watched(host.context.listener):
                start = functools.partial(self.open_thread, host, confinement)
                fit = confinement.settings(host.model), confinement.approval_policy
                async with self._pool.use(host.context.turn.session, fit, start) as server:
                    yield server, confinement

    async def open_thread(self, host: Host, confinement: Confinement) -> Server:
        """A server with the session's thread in it, which is a new one if there is no other."""
        settings = confinement.settings(host.model)
        server = await Server.start(self.setup, settings)
        workspace = host.context.boundary.workspace
        # All of it again on resuming, or Codex falls back to what the thread last had, or to its defaults.
        params = {
            "cwd": str(workspace.folder),
            "runtimeWorkspaceRoots": list(map(str, workspace.roots)),
            "permissions": settings["default_permissions"],
            "approvalPolicy": confinement.approval_policy,
            "approvalsReviewer": "user",
            "model": settings.get("model"),
            "modelProvider": settings.get("model_provider"),
        }
        try:
            if has_own_login(self._toolbox):
                account = await server.call("account/read")
                if account.get("requiresOpenaiAuth") and not account.get("account"):
                    raise Failure(self._login_command(), "runtime_login")
            if not (opened := await self._resume(server, host, params)):
                schemas = [schema_of(tool) for some in (await offer.tools(host.context)).values() for tool in some]
                tools = [
                    {
                        "type": "function",
                        "name": s["name"],
                        "description": s["description"],
                        "inputSchema": s["parameters"],
                    }
                    for s in schemas
                ]
                opened = await server.call("thread/start", dynamicTools=tools, **params)
                host.begin_thread(opened["thread"]["id"])
        except BaseException:
            await server.close()
            raise
        server.model = opened["model"]
        return server

    async def _resume(self, server: Server, host: Host, params: Json) -> Json | None:
        def tell(state: tenacity.RetryCallState) -> None:
            if state.attempt_number == 6:
                host.show(Notice("thread_in_use", {"runtime": self.title}))

        waiting = _when_free(tell, tenacity.stop_never)
        try:
            if name := host.session.thread:
                return await waiting(server.call, "thread/resume", threadId=name, excludeTurns=True, **params)
        except Refused as refusal:  # if a new thread fails too, the fault is not this one's, and it is kept
            log.warning("session %s: %s", host.context.turn.session, refusal)
        return None

    async def _find(self, name: str, record: TurnRecord) -> Found:
        async with self._without_tools() as server:
            # Codex reads from an index, which a kill can leave behind its log. Resuming brings it up to date.
            with contextlib.suppress(Refused):
                await _when_free(lambda _: None, tenacity.stop_after_delay(2))(
                    server.call, "thread/resume", threadId=name, excludeTurns=True, permissions="nothing"
                )
            return await thread.find(server, name, record)

    @contextlib.asynccontextmanager
    async def _without_tools(self) -> AsyncIterator[Server]:
        server = await Server.start(self.setup, self.setup.settings() | _NO_TOOLS)
        try:
            yield server
        finally:
            await server.close()

    async def transcript(self, session: str, after: str) -> list[Said]:
        if not (name := self.records(session).session().thread):
            return []
        if server := self._pool.running(session):
            with contextlib.suppress(Failure):  # it was closed meanwhile
                return self._masked(await thread.transcript(server, name, after))
        start = functools.partial(Server.start, self.setup, self.setup.settings())
        async with self._readers.use("", None, start, claimed=False) as server:
            return self._masked(await thread.transcript(server, name, after))

    async def _compact(self, host: Host) -> bool:
        async with self._opened(host) as (server, confinement):
            confinement.ran_nothing = True
            if not host.session.has_history:  # the thread was gone
                return False
            await server.call("thread/compact/start", threadId=host.session.thread)
            host.show((await _quiet_turn(server, server.model))[1])
        return True

    async def complete(self, system: str, text: str) -> tuple[str, Usage]:
        async with self._without_tools() as server:
            params = {"cwd": str(self.setup.home / "scratch"), "approvalPolicy": "never", "environments": []}
            opened = await server.call("thread/start", ephemeral=True, baseInstructions=system, **params)
            await server.call("turn/start", threadId=opened["thread"]["id"], input=[{"type": "text", "text": text}])
            return await _quiet_turn(server, opened["model"])

    def _login_command(self) -> str:
        return "athlete codex login"

    async def _is_logged_in(self) -> bool:
        return await succeeds([str(self.setup.program()), "login", "status"], self.setup.variables())

    async def close(self) -> None:
        await self._pool.close()
        await self._readers.close()


def _when_free(tell: Callable[[tenacity.RetryCallState], None], stop: stop_base) -> tenacity.AsyncRetrying:
    """A thread has one writer at a time."""
    return tenacity.AsyncRetrying(
        retry=tenacity.retry_if_exception_message(match=".*active writer"),
        wait=tenacity.wait_exponential(0.05, max=1),
        stop=stop,
        before_sleep=tell,
        reraise=True,
    )


async def _quiet_turn(server: Server, model: str) -> tuple[str, Usage]:
    """Waits for a turn that nobody watches, and returns its answer."""
    turn, usage = None, Usage(model=model)
    while True:
        event = await server.event()
        params = event.get("params") or {}
        if "id" in event:
            server.reply(event, None)
        elif event["method"] == "turn/started":
            turn = params["turn"]["id"]
        elif event["method"] == "thread/tokenUsage/updated" and params["turnId"] == turn:
            usage = usage if usage.total else usage_in(params, model)
        elif event["method"] == "turn/completed" and params["turn"]["id"] == turn:
            if not (end := thread.end_of(params["turn"])) or end.outcome not in ("done", "no_reply"):
                raise Failure(end.detail if end else "Codex broke it off")
            return end.text, usage
