"""Builds a service out of its parts and runs it until a signal comes."""

from __future__ import annotations

import asyncio
import contextlib
import gc
import logging
import signal
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from athlete.config import Settings, load_settings
from athlete.errors import SetupError
from athlete.gateway.chat import Service
from athlete.gateway.gateway import Gateway
from athlete.gateway.lock import single_instance
from athlete.logs import start_logging
from athlete.models.chat import ChatModel
from athlete.runtimes.native import NativeRuntime
from athlete.store import Database, StateFolder
from athlete.telegram.channel import TelegramChannel
from athlete.tools.boundary import Workspace

log = logging.getLogger(__name__)

THREADS = 64  # made on demand; with the default of a few, slow searches would hold up every chat's disk writes


def serve(project: Path) -> None:
    if not project.is_dir():
        raise SetupError(f"The project folder {project} does not exist.")
    project = project.resolve()
    settings, warnings = load_settings(project, required=["telegram_token"])
    start_logging(settings.secrets())
    for warning in warnings:
        log.warning(warning)
    state = StateFolder.create(project)
    with single_instance(state.pid_file("telegram"), "athlete telegram serve"):
        try:
            asyncio.run(_run(project, settings, state))
        except SetupError:
            raise
        except Exception:
            log.exception("the service failed")  # through the log, which masks secrets
            raise SystemExit(1) from None


async def _run(project: Path, settings: Settings, state: StateFolder) -> None:
    loop = asyncio.get_running_loop()
    loop.set_default_executor(ThreadPoolExecutor(THREADS))
    workspace = Workspace.create(project, state, settings)
    with contextlib.closing(Database(state.database)) as db:
        channel = TelegramChannel(settings)
        model = ChatModel(
            settings.base_url, settings.api_key.get_secret_value() if settings.api_key else None, settings.model
        )
        runtime = NativeRuntime(settings, db, workspace, model, state.pid_file(channel.name).parent)
        if not settings.allowed_roots and workspace.folder != project:
            log.warning("%s is too wide to be an allowed root, so the workspace is %s", project, workspace.folder)
        log.info("working in %s, in %s mode, with the model %s", workspace.folder, settings.mode, settings.model)
        log.info("protection: %s", runtime.health().protection)

        gateway = Gateway(Service(settings, settings.secrets(), state, db, channel, runtime))
        serving = asyncio.create_task(gateway.run())
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, lambda *_: loop.call_soon_threadsafe(serving.cancel))
        gc.freeze()  # what was loaded so far stays, so collections need not walk it
        with contextlib.suppress(asyncio.CancelledError):
            await serving
        await runtime.close()
        await db.flush()
    log.info("shut down; unfinished work resumes at the next start")
