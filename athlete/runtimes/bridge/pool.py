"""Keeps each session's program running between turns, until it is idle for long or another process wants it."""

from __future__ import annotations

import asyncio
import contextlib
import time
from collections import defaultdict
from collections.abc import AsyncIterator, Awaitable, Callable
from dataclasses import dataclass, field
from typing import Generic, Protocol, TypeVar

import filelock
import tenacity

from athlete.host import to_completion
from athlete.store import StateFolder

IDLE_SECONDS = 300
MAX_IDLE = 4  # each takes about 140 MB
_LOOK_SECONDS = 0.2


class Link(Protocol):
    @property
    def reusable(self) -> bool: ...

    async def close(self) -> None: ...


L = TypeVar("L", bound=Link)


class Claim:
    """The right to have a session's conversation open in a program, which one process has at a time."""

    def __init__(self, state: StateFolder, session: str) -> None:
        self._lock = filelock.FileLock(state.session_lock(f"{session}.open"), blocking=False, thread_local=False)
        self._wish = state.session_lock(f"{session}.wanted")

    @property
    def is_wanted(self) -> bool:
        return self._wish.exists()

    async def take(self) -> None:
        """Asks the holder to close its program, and waits for that."""
        waiting = tenacity.AsyncRetrying(
            retry=tenacity.retry_if_exception_type(filelock.Timeout),
            wait=tenacity.wait_fixed(0.05),
            before_sleep=lambda _: self._wish.touch(),
        )
        try:
            async for attempt in waiting:
                with attempt:
                    self._lock.acquire()
        finally:
            self._wish.unlink(missing_ok=True)

    def release(self) -> None:
        self._lock.release()


@dataclass
class _Kept(Generic[L]):
    link: L
    fit: object
    claim: Claim
    used_at: float = field(default_factory=time.monotonic)


class Pool(Generic[L]):
    def __init__(self, state: StateFolder, idle_seconds: float | None = None) -> None:
        self._state = state
        self._idle_seconds = idle_seconds or IDLE_SECONDS
        self._kept: dict[str, _Kept[L]] = {}
        self._in_use: defaultdict[str, asyncio.Lock] = defaultdict(asyncio.Lock)
        self._tending: asyncio.Task[None] | None = None

    def running(self, session: str) -> L | None:
        kept = self._kept.get(session)
        return kept.link if kept else None

    @contextlib.asynccontextmanager
    async def use(
        self, session: str, fit: object, start: Callable[[], Awaitable[L]], *, claimed: bool = True
    ) -> AsyncIterator[L]:
        """`fit` is all that a program takes only when it starts. A use that fails or is cancelled closes it."""
        async with self._in_use[session]:
            if (kept := self._kept.get(session)) and not (kept.fit == fit and kept.link.reusable):
                await self._drop(session)
            if session not in self._kept:
                claim = Claim(self._state, session)
                with contextlib.ExitStack() as unless_started:
                    if claimed:
                        await claim.take()
                        unless_started.callback(claim.release)
                    self._kept[session] = _Kept(await start(), fit, claim)
                    unless_started.pop_all()
            kept, went_well = self._kept[session], False
            if not self._tending or self._tending.done():
                self._tending = asyncio.create_task(self._tend())
            try:
                yield kept.link
                went_well = True
            finally:
                kept.used_at = time.monotonic()
                if not (went_well and kept.link.reusable):
                    await self._drop(session)

    async def _tend(self) -> None:
        while self._kept:
            await asyncio.sleep(_LOOK_SECONDS)
            idle = [pair for pair in self._kept.items() if not self._in_use[pair[0]].locked()]
            for rank, (session, kept) in enumerate(sorted(idle, key=lambda pair: -pair[1].used_at)):
                is_old = rank >= MAX_IDLE or time.monotonic() - kept.used_at > self._idle_seconds
                if (is_old or kept.claim.is_wanted or not kept.link.reusable) and not self._in_use[session].locked():
                    async with self._in_use[session]:
                        await self._drop(session)

    async def _drop(self, session: str) -> None:
        if kept := self._kept.pop(session, None):
            try:
                await to_completion(kept.link.close())
            finally:
                kept.claim.release()

    async def close(self) -> None:
        if self._tending:
            self._tending.cancel()
            await asyncio.wait([self._tending])
        await asyncio.gather(*map(self._drop, list(self._kept)))
