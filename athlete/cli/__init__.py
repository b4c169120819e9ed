"""The `athlete` command. It parses arguments, and loads the rest only when a command needs it."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated

import typer

from athlete.errors import SetupError

# Typer's own tracebacks can print local variables, and so secrets.
app = typer.Typer(no_args_is_help=True, pretty_exceptions_enable=False)
telegram = typer.Typer(no_args_is_help=True, help="The Telegram bot.")
feishu = typer.Typer(no_args_is_help=True, help="The Feishu or Lark bot.")
app.add_typer(telegram, name="telegram")
app.add_typer(feishu, name="feishu")

Project = Annotated[
    Path | None, typer.Option("-C", metavar="DIR", help="The project folder. Default: the current one.")
]


def _show_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        typer.echo(f"athlete {version('athlete')}")
        raise typer.Exit


@app.callback()
def main(
    context: typer.Context,
    project: Project = None,
    version: Annotated[bool, typer.Option("--version", callback=_show_version, help="Show the version.")] = False,
) -> None:
    """A personal agent that you reach in a private chat."""
    context.obj = project


@app.command("serve")
def serve_all(context: typer.Context, project: Project = None) -> None:
    """Answer on every channel that is set up, until stopped."""
    _serve(project or context.obj, None)


@telegram.command("serve")
def serve_telegram(context: typer.Context, project: Project = None) -> None:
    """Answer Telegram private chats until stopped."""
    _serve(project or context.obj, "telegram")


@feishu.command("serve")
def serve_feishu(context: typer.Context, project: Project = None) -> None:
    """Answer Feishu or Lark private chats until stopped."""
    _serve(project or context.obj, "feishu")


def _serve(project: Path | None, channel: str | None) -> None:
    from athlete.cli.serve import serve

    with _plain_errors():
        serve(project or Path(), channel)


@contextlib.contextmanager
def _plain_errors() -> Iterator[None]:
    try:
        yield
    except SetupError as error:
        for line in error.args:
            typer.echo(f"athlete: {line}", err=True)
        raise typer.Exit(1) from None
