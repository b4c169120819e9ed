"""The service: one chat platform, or all that are set up."""

from __future__ import annotations

import functools
import logging
from pathlib import Path

from athlete.cli import running
from athlete.cli.agent import Agent
from athlete.cli.project import Project, checked, is_attended, opened
from athlete.config.load import MODEL_SETTINGS
from athlete.errors import SetupError
from athlete.gateway.lock import single_instance
from athlete.operating.channels import CHANNELS, set_up


def serve(folder: Path, only: str | None) -> None:
    if is_attended():
        from athlete.operating.wizard import Wizard

        Wizard(checked(folder)).fill_in(only or "any")
    with opened(folder, [*MODEL_SETTINGS, *(CHANNELS[only][1] if only else [])]) as project:
        if not (names := set_up(project.settings.model_fields_set)):
            raise SetupError(
                "No channel is set up. Run athlete init, or set ATHLETE_TELEGRAM_TOKEN or ATHLETE_FEISHU_APP_ID."
            )
        jobs = {name: functools.partial(_serve, project, name) for name in ([only] if only else names)}
        running.run(project, jobs, logging.INFO)


async def _serve(project: Project, name: str, agent: Agent) -> None:
    make, needs = CHANNELS[name]
    if missing := [f"ATHLETE_{need.upper()} is not set." for need in needs if not getattr(project.settings, need)]:
        raise SetupError(*missing)
    with single_instance(project.state.pid_file(name), f"athlete {name} serve"):
        await running.attend(project, agent, make(project.settings))
