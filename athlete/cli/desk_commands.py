"""`athlete memory`, `routine` and `thread-sync`, for the owner."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
from typing import TYPE_CHECKING, Annotated

import typer

from athlete.cli.options import AsJson, Id, folder, show
from athlete.errors import Refused

if TYPE_CHECKING:
    from athlete.desk.routines import Routines
    from athlete.gateway.words import Words

app = typer.Typer()
routine = typer.Typer(no_args_is_help=True, help="Reminders and scheduled tasks. They go to your latest chat.")
app.add_typer(routine, name="routine")


@app.command(context_settings={"ignore_unknown_options": True})
def memory(
    context: typer.Context,
    words: Annotated[list[str] | None, typer.Argument(metavar="[add TEXT | search WORDS | forget WORDS]")] = None,
) -> None:
    """Show, search or change what is remembered of you."""
    from athlete.cli.project import OWNER, opened
    from athlete.desk.recall import Shelf

    action, *text = words or [""]
    if action.lower() not in (("add", "search", "forget") if text else ("",)):
        raise Refused("Use: athlete memory [add TEXT | search WORDS | forget WORDS]")
    with opened(folder(context)) as project:
        show(
            False,
            None,
            Shelf(project.db, project.state, project.settings).act(OWNER, action, " ".join(text), project.words),
        )


@app.command("thread-sync")
def thread_sync(
    context: typer.Context,
    thread: Annotated[str, typer.Option(metavar="ID", help="One session. Default: all.")] = "",
    as_json: AsJson = False,
) -> None:
    """Bring the archive of conversations up to date."""
    from athlete.cli.stored import sync_threads

    results = sync_threads(folder(context, as_json), thread)
    lines = [f"{each.thread}: {each.error or f'{each.added} new messages'}" for each in results]
    show(as_json, {"threads": results}, "\n".join(lines) or "No sessions yet.")
    raise typer.Exit(any(each.error for each in results))


@contextlib.contextmanager
def _routines(context: typer.Context, as_json: bool) -> Iterator[tuple[Routines, Words]]:
    from athlete.cli.project import OWNER, opened
    from athlete.desk.routines import Routines

    with opened(folder(context, as_json)) as project:
        with project.db.transaction():
            yield Routines(project.db, project.settings, OWNER), project.words
        if not project.is_served:
            typer.echo("athlete: no service is running, and routines wait for one.", err=True)


@routine.command()
def add(
    context: typer.Context,
    prompt: str,
    at: Annotated[str, typer.Option(metavar="ISO_TIME", help="Once, as in 2027-03-01T09:00.")] = "",
    cron: Annotated[str, typer.Option(metavar="EXPR", help="Repeatedly, as in '0 8 * * 1-5'.")] = "",
    timezone: Annotated[str, typer.Option(metavar="ZONE", help="An IANA name. Default: yours.")] = "",
    reminder: Annotated[bool, typer.Option("--reminder", help="Send the text as it is, with no model.")] = False,
    as_json: AsJson = False,
) -> None:
    """Add one."""
    with _routines(context, as_json) as (routines, words):
        added = routines.add(prompt, at, cron, timezone, is_reminder=reminder)
    show(as_json, added, added.line(words))


@routine.command("list")
def list_routines(context: typer.Context, as_json: AsJson = False) -> None:
    """List them, with their next runs."""
    with _routines(context, as_json) as (routines, words):
        show(as_json, routines.all(), routines.listing(words))


@routine.command("run", help="Run one now, as well as when it is due.")
@routine.command("remove", help="Remove one.")
@routine.command("resume", help="Resume one. Runs that fell in its pause are skipped.")
@routine.command("pause", help="Pause one.")
def _change(context: typer.Context, number: Id, as_json: AsJson = False) -> None:
    with _routines(context, as_json) as (routines, words):
        said = routines.act(context.info_name or "", number, words)
    show(as_json, {"id": number}, said)
