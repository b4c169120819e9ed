"""`athlete codex`: the official Codex CLI, with this assistant's home, on the thread that the owner's chat is in."""

from __future__ import annotations

import asyncio
import sys
from pathlib import Path

from athlete.cli.agent import assemble
from athlete.cli.project import Project, opened
from athlete.errors import SetupError
from athlete.events import File, FileResult, Gate, GateReply, Inputs, Notice, Progress, TurnRequest
from athlete.gateway.lock import session_lock
from athlete.gateway.session_map import OWNER
from athlete.gateway.words import Words
from athlete.runtimes.bridge.program import Failure
from athlete.runtimes.codex import handoff
from athlete.runtimes.codex.runtime import CodexRuntime


def launch(folder: Path, arguments: list[str]) -> int:
    with opened(folder) as project:
        words = Words(project.settings.language or "en")
        try:
            return asyncio.run(_launch(project, arguments, _Terminal(words)))
        except Failure as failure:
            detail = project.settings.secrets().mask(str(failure))
            is_setup = failure.outcome in ("runtime_missing", "runtime_login")
            raise SetupError(words(failure.outcome, detail=detail) if is_setup else detail) from None


async def _launch(project: Project, arguments: list[str], terminal: _Terminal) -> int:
    agent = assemble(project)
    runtime = CodexRuntime(project.db, agent.toolbox)
    try:
        turn = _current(project) if project.settings.runtime == "codex" else None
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


def _current(project: Project) -> TurnRequest | None:
    """The session of the owner's chat that was written in last. A terminal's counts only if there is no other."""
    row = project.db.row(
        "SELECT peers.id, session, model FROM peers JOIN sessions ON sessions.id = session WHERE person = ? "
        "ORDER BY channel = 'terminal', max(created_at, coalesce(used_at, 0)) DESC LIMIT 1",
        OWNER,
    )
    return TurnRequest(0, row["session"], OWNER, Inputs(), row["model"], row["id"]) if row else None


class _Terminal:
    """Hears what happens before the CLI has the screen."""

    max_file_bytes = 0

    def __init__(self, words: Words) -> None:
        self._words = words

    def show(self, event: Progress) -> None:
        if isinstance(event, Notice):
            print(f"athlete: {self._words(event.name, **event.values)}", file=sys.stderr)

    def tokens_today(self) -> int:
        return 0

    async def ask(self, gate: Gate) -> GateReply:
        return GateReply("unseen")

    async def send(self, file: File) -> FileResult:
        return FileResult("refused", "no task is running")
