"""Runs channels on one runtime until they end or a signal comes."""

from __future__ import annotations

import asyncio
import gc
import logging
import signal
import sqlite3
from collections.abc import Callable, Coroutine, Mapping
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from athlete.cli.agent import Agent, assemble
from athlete.cli.project import Project
from athlete.errors import SetupError
from athlete.events import Event
from athlete.gateway.channel import Channel
from athlete.gateway.chat import Service
from athlete.gateway.gateway import Gateway
from athlete.gateway.turns import Turn
from athlete.logs import start_logging

log = logging.getLogger(__name__)

THREADS = 64  # made on demand; with the default of a few, slow searches would hold up every chat's disk writes

_ALWAYS = {"always": True}

Job = Callable[[Agent], Coroutine[Any, Any, None]]


def run(project: Project, jobs: Mapping[str, Job], log_level: int) -> None:
    start_logging(project.settings.secrets(), log_level, project.state.logs / f"{'+'.join(jobs)}.log")
    for warning in project.warnings:
        log.warning("%s", warning, extra=_ALWAYS)
    try:
        asyncio.run(_run(project, jobs))
    except (SetupError, sqlite3.Error):
        raise
    except Exception:
        log.exception("athlete failed")  # through the log, which masks secrets
        raise SystemExit(1) from None


async def attend(
    project: Project, agent: Agent, channel: Channel, observe: Callable[[Turn, Event], None] = lambda *_: None
) -> None:
    settings = project.settings
    gateway = Gateway(
        Service(settings, settings.secrets(), project.state, project.db, channel, agent.runtime, observe, agent.edges)
    )
    gc.freeze()  # what was loaded so far stays, so collections need not walk it
    gc.enable()
    await gateway.run()


async def _run(project: Project, jobs: Mapping[str, Job]) -> None:
    asyncio.get_running_loop().set_default_executor(ThreadPoolExecutor(THREADS))
    settings, folder = project.settings, project.workspace.folder
    agent = assemble(project)
    if not settings.allowed_roots and folder != project.folder:
        log.warning(
            "%s is too wide to be an allowed root, so the workspace is %s", project.folder, folder, extra=_ALWAYS
        )
    log.info("working in %s, in %s mode, with the model %s", folder, settings.mode, agent.runtime.health().model)
    log.info("protection: %s", agent.runtime.health().protection)
    try:
        await _until_signal([asyncio.create_task(job(agent), name=name) for name, job in jobs.items()])
    finally:
        await agent.close()
        await project.db.flush()
    log.info("shut down; unfinished work resumes at the next start")


async def _until_signal(channels: list[asyncio.Task[None]]) -> None:
    """A channel that fails leaves the others up. The last one's failure is the service's."""
    loop = asyncio.get_running_loop()
    running = set(channels)

    def stop() -> None:
        for task in running:
            if not task.cancelling():
                task.cancel()

    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: loop.call_soon_threadsafe(stop))
    while running:
        ended, running = await asyncio.wait(running, return_when=asyncio.FIRST_COMPLETED)
        failed = [(task.get_name(), error) for task in ended if not task.cancelled() and (error := task.exception())]
        for name, error in failed if running else failed[:-1]:
            is_setup = isinstance(error, SetupError)
            log.error("%s has stopped: %s", name, " ".join(map(str, error.args)), exc_info=None if is_setup else error)
        if failed and not running:
            raise failed[-1][1]
