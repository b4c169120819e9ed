"""`athlete codex`: the official Codex CLI, with this assistant's home, on the thread that the owner's chat is in."""

from __future__ import annotations

import asyncio
import sys
from pathlib import Path

from athlete.cli.agent import assemble
from athlete.cli.project import Project, opened
from athlete.errors import SetupError
from athlete.events import Inputs, Listener, Notice, Progress, TurnRequest
from athlete.gateway.lock import session_lock
from athlete.gateway.session_map import OWNER
from athlete.gateway.sessions import Sessions
from athlete.gateway.words import Words
from athlete.runtimes.bridge.program import Failure
from athlete.runtimes.codex import handoff
from athlete.runtimes.codex.runtime import CodexRuntime


def launch(folder: Path, arguments: list[str]) -> int:
    with opened(folder) as project:
        try:
            return asyncio.run(_launch(project, arguments, _Terminal(project.words)))
        except Failure as failure:
            detail = project.settings.secrets().mask(str(failure))
            is_setup = failure.outcome in ("runtime_missing", "runtime_login")
            raise SetupError(project.words(failure.outcome, detail=detail) if is_setup else detail) from None


async def _launch(project: Project, arguments: list[str], terminal: _Terminal) -> int:
    agent = assemble(project)
    runtime = CodexRuntime(project.db, agent.toolbox)
    try:
        current = Sessions(project.db, OWNER).current() if project.settings.runtime == "codex" else None
        turn = current and TurnRequest(0, current.session, OWNER, Inputs(), current.model, current.peer)
        takes_thread = handoff.place_of_thread(arguments) is not None
        if not (turn and (takes_thread or "resume" in arguments)):  # the thread that the user picks may be the chat's
            if takes_thread:
                terminal.show(Notice("handoff_no_chat"))
            return await handoff.run_cli(runtime, TurnRequest(0, "codex", OWNER, Inputs()), terminal, arguments)
        lock = project.state.session_lock(turn.session)
        async with session_lock(lock, lambda: terminal.show(Notice("handoff_waits"))):
            return await handoff.hand_over(runtime, turn, terminal, arguments)
    finally:
        await agent.close()


class _Terminal(Listener):
    """Hears what happens before the CLI has the screen."""

    def __init__(self, words: Words) -> None:
        self._words = words

    def show(self, event: Progress) -> None:
        if isinstance(event, Notice):
            print(f"athlete: {self._words(event.name, **event.values)}", file=sys.stderr)
