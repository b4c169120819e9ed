"""`athlete init`, `doctor`, `config`, `status`, `logs` and `service`."""

from __future__ import annotations

from pathlib import Path
from typing import Annotated, Any

import typer

from athlete.cli.options import AsJson, folder, show
from athlete.errors import SetupError

app = typer.Typer()
service = typer.Typer(no_args_is_help=True, help="Have systemd or launchd keep athlete serve running.")
app.add_typer(service, name="service")


@app.command()
def init(
    context: typer.Context,
    name: Annotated[str, typer.Option("--name", metavar="NAME", help="Register the project, for --assistant.")] = "",
) -> None:
    """Ask for the settings that are missing, and pair with your account."""
    from athlete.cli.project import checked, is_attended, opened
    from athlete.config.load import MODEL_SETTINGS
    from athlete.operating import assistants
    from athlete.operating.channels import set_up

    project = checked(folder(context))
    if name:
        assistants.register(name, project)
        typer.echo(f"Registered as {name}.")
    if is_attended():
        from athlete.operating.wizard import Wizard

        Wizard(project).fill_in("optional")
    with opened(project, MODEL_SETTINGS) as ready:
        serving = "athlete serve answers your chats, and " if set_up(ready.settings.model_fields_set) else ""
        typer.echo(f"Ready. {serving}athlete is a chat here.")


@app.command()
def doctor(context: typer.Context) -> None:
    """Check the settings and all that they name. It makes one small request to the model."""
    from athlete.cli.project import checked
    from athlete.operating.doctor import examine

    raise typer.Exit(0 if examine(checked(folder(context))) else 1)


@app.command()
def config(context: typer.Context, as_json: AsJson = False) -> None:
    """Show each setting and where it came from. Secrets are masked."""
    from athlete.cli.project import checked
    from athlete.operating.listing import settings_in

    rows, warnings = settings_in(checked(folder(context, as_json)))
    show(as_json, rows, "\n".join(f"{name}={row['value']}  ({row['from']})" for name, row in rows.items()))
    for warning in warnings:
        typer.echo(f"athlete: {warning}", err=True)


@app.command()
def status(
    context: typer.Context,
    everyone: Annotated[bool, typer.Option("--all", help="Of every registered assistant.")] = False,
    as_json: AsJson = False,
) -> None:
    """Show what is running and waiting."""
    from athlete.cli.project import checked, opened
    from athlete.operating import assistants, status
    from athlete.store.folder import NAME

    def look(path: Path) -> tuple[dict[str, Any], str]:
        if not (checked(path) / NAME).exists():
            raise SetupError(f"athlete has not been used in {path.resolve()}. Name the project with -C or --assistant.")
        with opened(path) as project:
            return status.of(project.db, project.state, project.settings, project.words)

    here = folder(context, as_json)
    if not everyone:
        show(as_json, *look(here))
        return
    found = {}
    for name, path in assistants.registered().items():
        try:
            found[name] = look(path)
        except SetupError as error:
            found[name] = {"error": " ".join(error.args)}, " ".join(error.args)
    text = "\n\n".join(f"== {name}\n{text}" for name, (_, text) in found.items())
    show(
        as_json,
        {name: data for name, (data, _) in found.items()},
        text or "None is registered. See athlete init --name.",
    )


@app.command()
def logs(
    context: typer.Context,
    follow: Annotated[bool, typer.Option("--follow", "-f", help="Keep printing what is added.")] = False,
    lines: Annotated[int, typer.Option("--lines", "-n", min=0, help="How many of the latest entries.")] = 200,
) -> None:
    """Print the log."""
    from athlete.cli.project import checked
    from athlete.operating.log_files import print_logs
    from athlete.store.folder import NAME, StateFolder

    print_logs(StateFolder(checked(folder(context)) / NAME).logs, lines, follow=follow)


@service.command()
def install(context: typer.Context) -> None:
    """Write a systemd user unit or a launchd agent, and start it."""
    from athlete.cli.project import checked
    from athlete.operating import supervisor

    typer.echo(supervisor.install(checked(folder(context))))


@service.command()
def uninstall(context: typer.Context) -> None:
    """Stop it, and remove that file."""
    from athlete.operating import supervisor

    typer.echo(supervisor.uninstall(folder(context).resolve()))
