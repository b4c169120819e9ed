"""Waiting for something to become true."""

import asyncio
import contextlib

PATIENCE = 25
_waiters = set()


def changed():
    """Called by the stand-ins whenever something happens."""
    for event in _waiters:
        event.set()


async def until(condition, patience=PATIENCE):
    """Returns the condition's first true value. Files and processes raise no event, so it also looks regularly."""
    event = asyncio.Event()
    _waiters.add(event)
    try:
        async with asyncio.timeout(patience):
            while not (value := condition()):
                event.clear()
                with contextlib.suppress(TimeoutError):
                    await asyncio.wait_for(event.wait(), 0.05)
            return value
    finally:
        _waiters.discard(event)


async def forever():
    await asyncio.Event().wait()
