"""`athlete goal`, `task` and `history`, for the owner."""

from __future__ import annotations

import contextlib
from datetime import datetime
from typing import TYPE_CHECKING, Annotated

import typer

from athlete.cli.options import AsJson, Id, folder, show

if TYPE_CHECKING:
    from athlete.goals.board import Board

app = typer.Typer()
goal = typer.Typer(no_args_is_help=True, help="Goals that outlast a chat.")
task = typer.Typer(no_args_is_help=True, help="A goal's tasks.")
app.add_typer(goal, name="goal")
app.add_typer(task, name="task")

By = Annotated[str, typer.Option(metavar="NAME", help="A registered agent.")]
OfGoal = Annotated[int | None, typer.Option("--goal", metavar="ID", min=1, max=2**60)]
EventId = Annotated[str, typer.Option(metavar="KEY", help="Makes repeating this very command harmless.")]


def _board(context: typer.Context, as_json: bool, actor: str = "user", event_id: str = "") -> Board:
    from athlete.cli.project import OWNER, opened
    from athlete.goals.board import Board

    project = context.meta["opened"] = context.with_resource(opened(folder(context, as_json)))
    return Board(project.db, project.settings.secrets(), OWNER, actor, event_id)


def _show_goal(context: typer.Context, board: Board, number: int, *, whole: bool = False) -> None:
    from athlete.goals import text

    views, project = board.views, context.meta["opened"]
    found = views.goal(number)
    data = views.status(found)
    if whole:
        data |= {"tasks": views.open_tasks(number) + views.done_tasks(number, -1), "facts": views.facts(number)}
    _write_state(context, board, number)
    show(context.meta["json"], data, text.whole(views, found) if whole else text.summary(views, found, project.words))


def _show_task(context: typer.Context, board: Board, number: int, **more: object) -> None:
    found = board.views.task(number)
    _write_state(context, board, found.goal)
    show(context.meta["json"], vars(found) | more, f"Task {number} ({found.column.replace('_', ' ')}): {found.text}")


def _write_state(context: typer.Context, board: Board, number: int) -> None:
    from athlete.goals import text

    with contextlib.suppress(OSError):  # only a projection
        text.write_state(board.views, context.meta["opened"].state, number)


@goal.command("add")
def add_goal(
    context: typer.Context,
    text: str,
    boundary: Annotated[str, typer.Option(help="What must not be done.")] = "",
    spawn_limit: Annotated[int, typer.Option(min=0, max=16, help="Teammates at once.")] = 3,
    runs: Annotated[int, typer.Option(min=1, max=2**60, help="The quota of runs.")] = 50,
    tokens: Annotated[int, typer.Option(min=1, max=2**60, help="The quota of tokens.")] = 20_000_000,
    event_id: EventId = "",
    as_json: AsJson = False,
) -> None:
    """Add a goal. A running service works on the tasks that you then add."""
    board = _board(context, as_json, event_id=event_id)
    _show_goal(context, board, board.add_goal(text, boundary, "", spawn_limit, runs, tokens))


@goal.command("list")
def list_goals(context: typer.Context, as_json: AsJson = False) -> None:
    """List them."""
    from athlete.goals.text import summary

    views = _board(context, as_json).views
    goals, words = views.goals(closed=True), context.meta["opened"].words
    show(
        as_json,
        list(map(views.status, goals)),
        "\n\n".join(summary(views, each, words) for each in goals) or "No goals.",
    )


@goal.command("close", help="End one for good.")
@goal.command("resume", help="Resume one, with a fresh quota.")
@goal.command("pause", help="Pause one, and end its runs.")
def _change(context: typer.Context, number: Id, as_json: AsJson = False) -> None:
    board = _board(context, as_json)
    getattr(board, context.info_name or "")(number)
    _show_goal(context, board, number)


@goal.command("show")
def show_goal(context: typer.Context, number: Id, as_json: AsJson = False) -> None:
    """Show one, with its board."""
    _show_goal(context, _board(context, as_json), number, whole=True)


@goal.command()
def register(context: typer.Context, number: Id, name: str, as_json: AsJson = False) -> None:
    """Let an agent of that name claim the goal's tasks."""
    board = _board(context, as_json)
    board.register(number, name)
    _show_goal(context, board, number)


@goal.command()
def answer(context: typer.Context, gate: Id, text: str, as_json: AsJson = False) -> None:
    """Decide a gate, by the gate's number."""
    board = _board(context, as_json)
    _show_goal(context, board, board.decide(gate, text))


@goal.command()
def replay(context: typer.Context, as_json: AsJson = False) -> None:
    """Rebuild every projection from the ledger."""
    from athlete.goals.ledger import Ledger

    board = _board(context, as_json)
    Ledger(board.db).replay()
    for each in (goals := board.views.goals(closed=True)):
        _write_state(context, board, each.id)
    show(as_json, {"goals": len(goals)}, "Rebuilt.")


@task.command("add")
def add_task(
    context: typer.Context,
    text: str,
    of_goal: Annotated[int, typer.Option("--goal", metavar="ID", min=1, max=2**60)],
    blocked_by: Annotated[list[int] | None, typer.Option(metavar="ID", min=1, max=2**60)] = None,
    assignee: Annotated[str, typer.Option(metavar="NAME")] = "",
    priority: Annotated[int, typer.Option(min=-1000, max=1000, help="Higher goes first.")] = 0,
    every_seconds: Annotated[int, typer.Option(min=0, max=10**9, help="Makes it a monitor.")] = 0,
    event_id: EventId = "",
    as_json: AsJson = False,
) -> None:
    """Add a task."""
    board = _board(context, as_json, event_id=event_id)
    fields = {"blocked_by": blocked_by, "assignee": assignee, "priority": priority, "every_seconds": every_seconds}
    _show_task(context, board, board.add_task(of_goal, text, **{key: value for key, value in fields.items() if value}))


@task.command("list")
def list_tasks(context: typer.Context, of_goal: OfGoal = None, as_json: AsJson = False) -> None:
    """Show the board of one goal, or of all that are not closed."""
    from athlete.goals import text

    views = _board(context, as_json).views
    goals, words = [views.goal(of_goal)] if of_goal else views.goals(), context.meta["opened"].words
    tasks = (
        [each for one in goals for each in views.open_tasks(one.id) + views.done_tasks(one.id, -1)] if as_json else []
    )
    show(as_json, tasks, "\n\n".join(text.board(views, each, words) for each in goals) or "No goals.")


@task.command()
def claim(context: typer.Context, number: Id, by: By, event_id: EventId = "", as_json: AsJson = False) -> None:
    """Claim a task for 15 minutes, or renew the claim."""
    board = _board(context, as_json, by, event_id)
    board.claim(number)
    _show_task(context, board, number)


@task.command()
def release(context: typer.Context, number: Id, by: By = "user", as_json: AsJson = False) -> None:
    """Give up a claim."""
    board = _board(context, as_json, by)
    board.release(number)
    _show_task(context, board, number)


@task.command()
def complete(
    context: typer.Context,
    number: Id,
    by: By,
    evidence: Annotated[str, typer.Option(metavar="TEXT", help="What was checked, and where the result is.")],
    successor: Annotated[str, typer.Option("--next", metavar="TEXT", help="A task that follows from it.")] = "",
    event_id: EventId = "",
    as_json: AsJson = False,
) -> None:
    """Complete a task that you have claimed."""
    board = _board(context, as_json, by, event_id)
    added = board.complete(number, evidence, *([{"text": successor}] if successor else []))
    _show_task(context, board, number, next=added[0] if added else None)


@app.command()
def history(
    context: typer.Context,
    of_goal: OfGoal = None,
    limit: Annotated[int, typer.Option("--limit", "-n", min=1, max=2**60)] = 100,
    as_json: AsJson = False,
) -> None:
    """Show the latest events in the goals' ledger."""
    from athlete.store import dump

    events, zone = _board(context, as_json).views.history(of_goal, limit), context.meta["opened"].settings.timezone
    lines = [
        f"{each.seq} {datetime.fromtimestamp(each.at, zone):%Y-%m-%d %H:%M} goal {each.goal} "
        f"{each.kind} by {each.actor} {dump(each.payload)}"
        for each in events
    ]
    show(as_json, events, "\n".join(lines) or "No events.")
