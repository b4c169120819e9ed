"""Builds a service out of its parts and runs it until a signal comes."""

from __future__ import annotations

import asyncio
import contextlib
import gc
import logging
import signal
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from athlete.config import Settings, load_settings
from athlete.errors import SetupError
from athlete.gateway.channel import Channel
from athlete.gateway.chat import Service
from athlete.gateway.gateway import Gateway
from athlete.gateway.lock import single_instance
from athlete.logs import start_logging
from athlete.models.chat import ChatModel
from athlete.runtimes.native import NativeRuntime
from athlete.store import Database, StateFolder
from athlete.tools.boundary import Workspace

log = logging.getLogger(__name__)

THREADS = 64  # made on demand; with the default of a few, slow searches would hold up every chat's disk writes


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


def serve(project: Path, only: str | None) -> None:
    """Serve one channel, or else every channel that is set up."""
    if not project.is_dir():
        raise SetupError(f"The project folder {project} does not exist.")
    project = project.resolve()
    settings, warnings = load_settings(project, required=CHANNELS[only][1] if only else [])
    names = (
        [only] if only else [name for name, (_, needs) in CHANNELS.items() if any(getattr(settings, n) for n in needs)]
    )
    if not names:
        raise SetupError("No channel is set up. Set ATHLETE_TELEGRAM_TOKEN, or ATHLETE_FEISHU_APP_ID and its secret.")
    start_logging(settings.secrets())
    for warning in warnings:
        log.warning(warning)
    try:
        asyncio.run(_run(project, settings, names))
    except SetupError:
        raise
    except Exception:
        log.exception("the service failed")  # through the log, which masks secrets
        raise SystemExit(1) from None


async def _run(project: Path, settings: Settings, names: list[str]) -> None:
    loop = asyncio.get_running_loop()
    loop.set_default_executor(ThreadPoolExecutor(THREADS))
    state = StateFolder.create(project)
    workspace = Workspace.create(project, state, settings)
    with contextlib.closing(Database(state.database)) as db:
        key = settings.api_key.get_secret_value() if settings.api_key else None
        runtime = NativeRuntime(settings, db, workspace, ChatModel(settings.base_url, key, settings.model))

        async def run_channel(name: str) -> None:
            make, needs = CHANNELS[name]
            if missing := [f"ATHLETE_{need.upper()} is not set." for need in needs if not getattr(settings, need)]:
                raise SetupError(*missing)
            with single_instance(state.pid_file(name), f"athlete {name} serve"):
                gateway = Gateway(Service(settings, settings.secrets(), state, db, make(settings), runtime))
                gc.freeze()  # what was loaded so far stays, so collections need not walk it
                await gateway.run()

        if not settings.allowed_roots and workspace.folder != project:
            log.warning("%s is too wide to be an allowed root, so the workspace is %s", project, workspace.folder)
        log.info("working in %s, in %s mode, with the model %s", workspace.folder, settings.mode, settings.model)
        log.info("protection: %s", runtime.health().protection)
        try:
            await _until_signal([asyncio.create_task(run_channel(name), name=name) for name in names])
        finally:
            await runtime.close()
            await db.flush()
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
