"""The service: one chat platform, or all that are set up."""

from __future__ import annotations

import functools
import logging
from collections.abc import Callable
from pathlib import Path

from athlete.cli import running
from athlete.cli.agent import Agent
from athlete.cli.project import Project, opened
from athlete.config import Settings
from athlete.config.load import MODEL_SETTINGS
from athlete.errors import SetupError
from athlete.gateway.channel import Channel
from athlete.gateway.lock import single_instance


def _telegram(settings: Settings) -> Channel:
    from athlete.telegram.channel import TelegramChannel

    return TelegramChannel(settings)


def _feishu(settings: Settings) -> Channel:
    from athlete.feishu.channel import FeishuChannel

    return FeishuChannel(settings)


# Each channel's libraries are imported only if it runs.
CHANNELS: dict[str, tuple[Callable[[Settings], Channel], list[str]]] = {
    "telegram": (_telegram, ["telegram_token"]),
    "feishu": (_feishu, ["feishu_app_id", "feishu_app_secret"]),
}


def serve(folder: Path, only: str | None) -> None:
    with opened(folder, [*MODEL_SETTINGS, *(CHANNELS[only][1] if only else [])]) as project:
        set_up = [name for name, (_, needs) in CHANNELS.items() if any(getattr(project.settings, n) for n in needs)]
        if not set_up:
            raise SetupError(
                "No channel is set up. Set ATHLETE_TELEGRAM_TOKEN, or ATHLETE_FEISHU_APP_ID and its secret."
            )
        jobs = {name: functools.partial(_serve, project, name) for name in ([only] if only else set_up)}
        running.run(project, jobs, logging.INFO)


async def _serve(project: Project, name: str, agent: Agent) -> None:
    make, needs = CHANNELS[name]
    if missing := [f"ATHLETE_{need.upper()} is not set." for need in needs if not getattr(project.settings, need)]:
        raise SetupError(*missing)
    with single_instance(project.state.pid_file(name), f"athlete {name} serve"):
        await running.attend(project, agent, make(project.settings))
