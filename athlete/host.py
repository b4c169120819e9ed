"""Running things on the host: threads that a cancelled task does not abandon, and programs that can be trusted."""

from __future__ import annotations

import asyncio
import os
import shutil
import threading
from collections.abc import Awaitable, Callable, Iterable
from pathlib import Path
from typing import TypeVar

T = TypeVar("T")


async def to_completion(work: Awaitable[T], on_cancel: Callable[[], object] = lambda: None) -> T:
    """Await `work`. If the caller is cancelled meanwhile, let the work end first, so that nothing happens late."""
    task = asyncio.ensure_future(work)
    try:
        return await asyncio.shield(task)
    except asyncio.CancelledError:
        on_cancel()
        await asyncio.gather(task, return_exceptions=True)
        raise


async def in_thread(work: Callable[[threading.Event], T]) -> T:
    """Run `work` off the event loop. It gets an event that is set when it should give up."""
    give_up = threading.Event()
    return await to_completion(asyncio.get_running_loop().run_in_executor(None, work, give_up), give_up.set)


def within(path: Path, folders: Iterable[Path]) -> bool:
    return any(path.is_relative_to(folder) for folder in folders)


def trusted_program(name: str, writable: Iterable[Path]) -> str | None:
    """Look on PATH, but not in folders where the agent could have put a program of that name."""
    writable = [folder for folder in writable if folder != Path(folder.anchor)]
    entries = [e for e in os.get_exec_path() if os.path.isabs(e) and not within(Path(e).resolve(), writable)]
    return shutil.which(name, path=os.pathsep.join(entries))
