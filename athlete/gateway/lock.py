"""Locks that the operating system releases when their process dies, so that none is ever stale."""

from __future__ import annotations

import asyncio
import contextlib
import itertools
import os
from collections.abc import AsyncIterator, Callable, Iterator
from pathlib import Path

import filelock

from athlete.errors import SetupError


@contextlib.contextmanager
def single_instance(pid_file: Path, service: str) -> Iterator[None]:
    """Two services on one bot would take each other's messages."""

    def write_pid(handle: int) -> None:
        os.ftruncate(handle, 0)
        os.write(handle, f"{os.getpid()}\n".encode())

    lock = filelock.FileLock(pid_file, timeout=0.1, on_acquired=write_pid)  # `holder` may have it for an instant
    try:
        lock.acquire()
    except filelock.Timeout:
        holder = ""
        with contextlib.suppress(OSError):  # Windows lets nobody read a locked file
            holder = f" as PID {pid_file.read_text().strip()}"
        raise SetupError(f"{service} is already running in this project{holder}. Stop it first.") from None
    try:
        yield
    finally:
        with contextlib.suppress(OSError):  # an old number could be mistaken for a live service
            os.truncate(pid_file, 0)
        lock.release()


def holder(pid_file: Path) -> int | None:
    """The process that holds it: 0 if its number cannot be read, and None if there is none."""
    try:
        if not pid_file.stat().st_size:
            return None
        with filelock.FileLock(pid_file, blocking=False):
            return None
    except filelock.Timeout:
        with contextlib.suppress(OSError, ValueError):
            return int(pid_file.read_text())
        return 0
    except FileNotFoundError:
        return None


@contextlib.asynccontextmanager
async def session_lock(path: Path, on_long_wait: Callable[[], object]) -> AsyncIterator[None]:
    """One turn at a time in a session, whichever process runs it."""
    lock = filelock.FileLock(path, blocking=False)
    for attempt in itertools.count():
        try:
            lock.acquire()
            break
        except filelock.Timeout:
            if attempt == 10:
                on_long_wait()
            await asyncio.sleep(0.1)
    try:
        yield
    finally:
        lock.release()
