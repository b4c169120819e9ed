"""The `athlete` command. It parses arguments, and loads the rest only when a command needs it."""

from __future__ import annotations

from typing import Annotated

import typer

from athlete.cli import desk_commands, goal_commands, operating_commands
from athlete.cli.options import Assistant, Project, Root, folder

# Typer's own tracebacks can print local variables, and so secrets.
app = typer.Typer(cls=Root, pretty_exceptions_enable=False, rich_markup_mode=None)
telegram = typer.Typer(no_args_is_help=True, help="The Telegram bot.")
feishu = typer.Typer(no_args_is_help=True, help="The Feishu or Lark bot.")
app.add_typer(telegram, name="telegram")
app.add_typer(feishu, name="feishu")

Task = Annotated[
    int | None, typer.Argument(min=1, max=2**60, help="Its number. Default: your latest task that changed something.")
]


def _show_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        typer.echo(f"athlete {version('athlete')}")
        raise typer.Exit


@app.callback(invoke_without_command=True)
def main(
    context: typer.Context,
    project: Project = None,
    assistant: Assistant = None,
    version: Annotated[bool, typer.Option("--version", callback=_show_version, help="Show the version.")] = False,
) -> None:
    """A personal agent that you reach in a private chat. With no command, chat with it here."""
    if not context.invoked_subcommand:
        from athlete.cli.terminal import converse

        raise typer.Exit(converse(folder(context), None))


@app.command()
def run(
    context: typer.Context,
    prompt: Annotated[list[str] | None, typer.Argument(help="The task. Piped input is added to it.")] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print each event as a line of JSON.")] = False,
    session: Annotated[str | None, typer.Option(metavar="ID", help="Continue this session.")] = None,
) -> None:
    """Do one task and print the answer. The status is 0 only if it was finished."""
    from athlete.cli.terminal import converse

    raise typer.Exit(converse(folder(context), session, " ".join(prompt or []), as_json=as_json))


@app.command()
def resume(
    context: typer.Context,
    session: Annotated[
        str, typer.Argument(metavar="[ID]", help="Its id, or the start of it. Default: the latest.")
    ] = "",
) -> None:
    """Continue one of your sessions here, from whichever channel."""
    from athlete.cli.terminal import converse

    raise typer.Exit(converse(folder(context), session))


@app.command("sessions")
def list_sessions(context: typer.Context) -> None:
    """List your sessions, the latest first."""
    from athlete.cli.stored import list_sessions

    list_sessions(folder(context))


@app.command()
def changes(context: typer.Context, task: Task = None) -> None:
    """Show what a task changed."""
    from athlete.cli.stored import show_changes

    show_changes(folder(context), task)


@app.command()
def undo(context: typer.Context, task: Task = None) -> None:
    """Revert a task's edits, in the files that have not changed since."""
    from athlete.cli.stored import undo

    raise typer.Exit(undo(folder(context), task))


@app.command()
def reset(
    context: typer.Context,
    yes: Annotated[bool, typer.Option("--yes", "-y", help="Do not ask first.")] = False,
) -> None:
    """Clear this project's sessions. Settings, received files and unsent answers stay."""
    from athlete.cli.stored import reset

    reset(folder(context), confirmed=yes)


@app.command(add_help_option=False, context_settings={"ignore_unknown_options": True, "allow_extra_args": True})
def codex(context: typer.Context) -> None:
    """Open your chat's thread in the official Codex CLI, which gets all the arguments."""
    from athlete.cli.codex import launch

    raise typer.Exit(launch(folder(context), context.args))


@app.command("serve")
def serve_all(context: typer.Context) -> None:
    """Answer on every channel that is set up, until stopped."""
    _serve(context, None)


@telegram.command("serve")
def serve_telegram(context: typer.Context) -> None:
    """Answer Telegram private chats until stopped."""
    _serve(context, "telegram")


@feishu.command("serve")
def serve_feishu(context: typer.Context) -> None:
    """Answer Feishu or Lark private chats until stopped."""
    _serve(context, "feishu")


def _serve(context: typer.Context, channel: str | None) -> None:
    from athlete.cli.serve import serve

    serve(folder(context), channel)


for more in (operating_commands, desk_commands, goal_commands):
    app.add_typer(more.app)
