"""What all commands share: the choice of project, `--json`, and errors as plain lines."""

from __future__ import annotations

import json
from pathlib import Path
from typing import Annotated, Any

import typer
from typer.core import TyperGroup

from athlete.errors import Refused, SetupError


def _keep(context: typer.Context, parameter: typer.CallbackParam, value: str | None) -> None:
    if value:
        context.meta[parameter.name or ""] = value


_SHARED: dict[str, Any] = {"callback": _keep, "expose_value": False}
Project = Annotated[
    str | None, typer.Option("-C", metavar="DIR", help="The project folder. Default: the current one.", **_SHARED)
]
Assistant = Annotated[str | None, typer.Option(metavar="NAME", help="A project registered by init --name.", **_SHARED)]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON.")]
Id = Annotated[int, typer.Argument(min=1, max=2**60, metavar="ID")]


class Root(TyperGroup):
    def __init__(self, **arguments: Any) -> None:
        """`-C` and `--assistant` can stand before or after any command."""
        super().__init__(**arguments)
        shared = [each for each in self.params if each.name in ("project", "assistant")]
        below = list(self.commands.values())
        for command in below:
            if not command.context_settings.get("allow_extra_args"):  # those are another program's
                command.params = [*command.params, *shared]
            below += getattr(command, "commands", {}).values()

    def invoke(self, context: Any) -> Any:
        try:
            return super().invoke(context)
        except (SetupError, Refused) as error:
            for line in error.args:
                typer.echo(f"athlete: {line}", err=True)
            if context.meta.get("json"):
                typer.echo(json.dumps({"error": " ".join(error.args)}, ensure_ascii=False))
            raise typer.Exit(1) from None


def folder(context: typer.Context, as_json: bool = False) -> Path:
    context.meta["json"] = as_json
    if not (name := context.meta.get("assistant")):
        return Path(context.meta.get("project", "")).expanduser()
    if "project" in context.meta:
        raise SetupError("Give -C or --assistant, not both.")
    from athlete.operating.assistants import find

    return find(name)


def show(as_json: bool, data: object, text: str) -> None:
    from athlete.text import visible

    typer.echo(json.dumps(data, default=vars, ensure_ascii=False) if as_json else visible(text))
