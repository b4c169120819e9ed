"""The service: one chat platform, or all that are set up."""

from __future__ import annotations

import functools
import logging
from pathlib import Path

from athlete.cli import running
from athlete.cli.agent import Agent
from athlete.cli.project import Project, checked, is_attended, opened
from athlete.config.load import MODEL_SETTINGS, variable
from athlete.errors import SetupError
from athlete.gateway.lock import single_instance
from athlete.operating.channels import PLATFORMS, Platform, set_up


def serve(folder: Path, only: str | None) -> None:
    if is_attended():
        from athlete.operating.wizard import Wizard

        Wizard(checked(folder)).fill_in(only or "any")
    with opened(folder, [*MODEL_SETTINGS, *(PLATFORMS[only].credentials if only else [])]) as project:
        if not (platforms := [PLATFORMS[only]] if only else set_up(project.settings.model_fields_set)):
            settings = " or ".join(variable(next(iter(each.credentials))) for each in PLATFORMS.values())
            raise SetupError(f"No channel is set up. Run athlete init, or set {settings}.")
        jobs = {platform.name: functools.partial(_serve, project, platform) for platform in platforms}
        running.run(project, jobs, logging.INFO)


async def _serve(project: Project, platform: Platform, agent: Agent) -> None:
    with single_instance(project.state.pid_file(platform.name), f"athlete {platform.name} serve"):
        await running.attend(project, agent, platform.open(project.settings))
