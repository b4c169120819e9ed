"""`athlete sessions`, `changes`, `undo` and `reset`. None of them needs a model."""

from __future__ import annotations

import asyncio
import contextlib
import secrets
import sys
from pathlib import Path
from typing import TYPE_CHECKING

import typer

from athlete.agent.edits import Edits
from athlete.agent.reset import clear_files, clear_tables
from athlete.cli.project import Project, opened
from athlete.errors import SetupError
from athlete.events import Undone
from athlete.gateway import compose
from athlete.gateway.lock import session_lock, single_instance
from athlete.gateway.reset import clear_sessions
from athlete.gateway.session_map import OWNER
from athlete.gateway.sessions import Sessions
from athlete.goals.board import end_runs
from athlete.runtimes.bridge.reset import forget_sessions
from athlete.text import visible

if TYPE_CHECKING:
    from athlete.desk.archive import Synced

_COLOURS = {"+": "green", "-": "red", "@": "cyan"}


def list_sessions(folder: Path) -> None:
    with opened(folder) as project:
        listed = Sessions(project.db, OWNER).recent()
        for each in listed:
            tasks = f"{each.tasks:>4} task{'s' if each.tasks > 1 else ' '}"
            mark = " (unfinished)" if each.is_unfinished else ""
            typer.echo(f"{each.id}  {each.when(project.settings.timezone)}  {tasks}  {each.title}{mark}")
        if not listed:
            typer.echo("No sessions yet.", err=True)


def show_changes(folder: Path, turn: int | None) -> None:
    with opened(folder) as project:
        edits = Edits(project.db, project.workspace)
        if not (found := _task(project, edits, turn)):
            typer.echo("No changes.")
            return
        turn, session, request = found
        typer.secho(f"Task {turn}, in session {session}: {visible(request)}", bold=True)
        mask = project.settings.secrets().mask
        for line in (line for edit in edits.of(turn) for line in edits.diff(edit)):
            typer.secho(visible(mask(line)) if sys.stdout.isatty() else mask(line), fg=_COLOURS.get(line[0]))
        for path in edits.by_commands(turn):
            typer.echo(f"Changed by a command, which undo cannot revert: {visible(path)}")
        if earlier := edits.latest_turn(Sessions(project.db, OWNER).ids(), before=turn):
            typer.secho(f"The task before: athlete changes {earlier}", dim=True)


def undo(folder: Path, turn: int | None) -> int:
    def refuse() -> None:
        raise SetupError("A task is running in that session. Wait for it, or /stop it.")

    async def revert(turn: int, session: str) -> Undone:
        async with session_lock(project.state.session_lock(session), refuse):
            return await edits.undo(session, turn, secrets.token_hex(8))

    with opened(folder) as project:
        edits = Edits(project.db, project.workspace)
        found = _task(project, edits, turn)
        undone = asyncio.run(revert(*found[:2])) if found else Undone()
        typer.echo(compose.undone(undone, project.words, "athlete undo"))
    return 0 if undone.reverted and not undone.refused else 1


def reset(folder: Path, *, confirmed: bool) -> None:
    with opened(folder) as project, contextlib.ExitStack() as held:
        for pid_file in project.state.pid_files():
            held.enter_context(single_instance(pid_file, f"athlete ({pid_file.parent.name})"))
        if not confirmed:
            question = f"Clear every session in {project.folder}, with its history, todos and undo? Settings stay"
            try:
                typer.confirm(question, abort=True)
            except typer.Abort:
                raise SetupError("Nothing was reset. --yes confirms without asking.") from None
        project.db.run("PRAGMA secure_delete = ON")
        with project.db.transaction():
            clear_sessions(project.db, project.state, project.settings.language)
            end_runs(project.db, project.settings.secrets())
            clear_tables(project.db)
        clear_files(project.state)
        forget_sessions(project.db, project.state)
    typer.echo("The sessions are cleared.")


def sync_threads(folder: Path, thread: str) -> list[Synced]:
    from athlete.desk.recall import Shelf
    from athlete.runtimes.choice import make_runtime
    from athlete.tools.toolbox import Toolbox

    async def sync() -> list[Synced]:
        runtime = make_runtime(project.db, Toolbox(project.settings, project.workspace))
        try:
            for session in sessions:
                archive.mark(session, runtime.name)
            return [each for each in await archive.sync(runtime) if each.thread in sessions]
        finally:
            await runtime.close()

    with opened(folder) as project:
        archive = Shelf(project.db, project.state, project.settings).archive
        sql = "SELECT id FROM sessions WHERE used_at NOTNULL AND substr(id, 1, ?) = ?"
        if not (sessions := {row["id"] for row in project.db.rows(sql, len(thread), thread)}) and thread:
            raise SetupError(f"No session matches {thread}. See athlete sessions.")
        return asyncio.run(sync())


def _task(project: Project, edits: Edits, turn: int | None) -> tuple[int, str, str] | None:
    """The owner's task of that number, or else the latest that changed something: its number, session and request."""
    sessions = Sessions(project.db, OWNER).ids()
    row = project.db.row("SELECT id, session, request FROM turns WHERE id = ?", turn or edits.latest_turn(sessions))
    if turn and not (row and row["session"] in sessions):
        raise SetupError(f"You have no task {turn}. athlete changes shows the latest one's number.")
    return (row["id"], row["session"], row["request"]) if row else None
