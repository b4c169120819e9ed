"""What the benchmarks share."""

import asyncio
import contextlib
import statistics
import sys
import tempfile
import threading
import time
from pathlib import Path

import psutil

from tests.support.stage import Stage


def report(name, value, unit):
    print(f"{name:<58}{value:>10.1f} {unit}", flush=True)


def memory(bot):
    return psutil.Process(bot.process.pid).memory_full_info().pss / 2**20


@contextlib.contextmanager
def peak(bot):
    """Yields a list whose only item becomes the highest RSS, in MB, of the service with its children."""
    highest, over, service = [0], threading.Event(), psutil.Process(bot.process.pid)

    def watch():
        while not over.wait(0.02):
            with contextlib.suppress(psutil.Error):
                total = sum(each.memory_info().rss for each in (service, *service.children(recursive=True)))
                highest[0] = max(highest[0], total / 2**20)

    threading.Thread(target=watch).start()
    try:
        yield highest
    finally:
        over.set()


async def milliseconds(action, times=1):
    """The median."""
    taken = []
    for _ in range(times):
        began = time.perf_counter()
        await action()
        taken.append(1000 * (time.perf_counter() - began))
    return statistics.median(taken)


def run(*scenarios):
    """Those named on the command line, or all, each in a new project."""

    async def one(scenario):
        with tempfile.TemporaryDirectory() as folder:
            async with Stage(Path(folder)) as bot:
                await scenario(bot)
                assert "Traceback" not in bot.log, bot.log[-3000:]

    for scenario in scenarios:
        if scenario.__name__ in sys.argv or len(sys.argv) == 1:
            asyncio.run(one(scenario))
