"""A short run of the campaign that benchmarks/campaign.py runs in full, and a store that fails."""

import contextlib
import os
import resource
import sqlite3
import sys

import pytest

from tests.support.campaign import Campaign
from tests.support.waiting import until


async def test_every_message_has_one_outcome_and_no_command_runs_twice(bot, marker):
    wrong, seen = await Campaign(bot, 1, marker).run(kills=10)
    assert not any(wrong.values()), wrong
    assert seen["answered"] > 5 and seen["commands"] > 5


@pytest.mark.skipif(sys.platform != "linux", reason="it limits another process's file size")
async def test_a_disk_that_takes_no_more_confirms_nothing_and_recovers(bot):
    await bot.start()
    await bot.ping()
    resource.prlimit(bot.process.pid, resource.RLIMIT_FSIZE, (1, resource.RLIM_INFINITY))
    bot.say("ping-a")
    await until(lambda: "polling failed" in bot.log)
    assert not bot.telegram.settled
    resource.prlimit(bot.process.pid, resource.RLIMIT_FSIZE, (resource.RLIM_INFINITY, resource.RLIM_INFINITY))
    await bot.shown("pong-a")


async def test_a_database_that_is_damaged_inside_is_named_and_left_alone(bot):
    await bot.cli("run", "hello")
    path = bot.state / "state.db"
    with contextlib.closing(sqlite3.connect(path)) as db:
        page = db.execute("SELECT rootpage FROM sqlite_master WHERE name = 'peers'").fetchone()[0]
    with path.open("r+b") as file:
        os.pwrite(file.fileno(), b"\xff" * 4096, (page - 1) * 4096)
    before = path.read_bytes()
    for command in (["telegram", "serve"], ["doctor"]):
        status, out, errors = await bot.cli(*command)
        assert status == 1 and f"{path} is damaged" in out + errors
    assert path.read_bytes() == before
