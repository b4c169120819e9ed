"""A store that is full, locked or damaged."""

import contextlib
import os
import resource
import sqlite3
import sys

import pytest

from tests.support.model_server import shell, todo, use
from tests.support.waiting import until

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="it limits another process's file size")


@contextlib.contextmanager
def full(bot):
    resource.prlimit(bot.process.pid, resource.RLIMIT_FSIZE, (1, resource.RLIM_INFINITY))
    yield
    resource.prlimit(bot.process.pid, resource.RLIMIT_FSIZE, (resource.RLIM_INFINITY, resource.RLIM_INFINITY))


@contextlib.contextmanager
def locked(bot):
    with contextlib.closing(sqlite3.connect(bot.state / "state.db", isolation_level=None)) as other:
        other.execute("BEGIN IMMEDIATE")
        yield


async def test_a_disk_that_takes_no_more_confirms_nothing_and_recovers(bot):
    await bot.start()
    await bot.ping()
    with full(bot):
        bot.say("ping-a")
        await until(lambda: "polling failed" in bot.log)
        assert not bot.telegram.settled
    await bot.shown("pong-a")


@pytest.mark.parametrize(("channel", "failing"), [("telegram", full), ("feishu", full), ("telegram", locked)])
async def test_stop_stops_while_nothing_can_be_stored_and_the_task_does_not_resume(bot, marker, failing):
    bot.model.script(use(todo(), shell(f"sleep {marker}")))
    await bot.start(language="en", progress="off")
    bot.say("go")
    await until(lambda: bot.running(marker))
    with failing(bot):
        bot.say("/stop")
        bot.say("ping-a")
        await until(lambda: not bot.running(marker))
        await until(lambda: ("locked" if failing is locked else "cannot store") in bot.log)
    await bot.shown("pong-a")
    assert bot.texts() == ["Stopped.", "pong-a"] and len(bot.model.requests) == 2


async def test_stop_also_ends_a_job_and_a_goals_run_then(bot, marker):
    await bot.start()
    await bot.try_calls(("job_start", {"command": f"sleep {marker}"}))
    bot.model.script(use(todo(), shell(f"sleep {marker}")))
    await bot.ask("/goal do the thing")
    await until(lambda: len(bot.running(marker)) == 2)
    with full(bot):
        bot.say("/stop")
        await until(lambda: not bot.running(marker))
    await bot.shown("Stopped.\nJobs ended: 1\nGoal 1 is paused")
    await bot.ping()
    assert len(bot.model.requests) == 4


async def test_a_transaction_that_ends_inside_a_command_confirms_nothing(bot):
    await bot.start()
    with contextlib.closing(sqlite3.connect(bot.state / "state.db", isolation_level=None)) as other:
        other.execute("CREATE TRIGGER f BEFORE INSERT ON goals BEGIN SELECT RAISE(ROLLBACK, 'disk full'); END")
        bot.say("ping-a")
        bot.say("/goal do the thing")
        await until(lambda: "disk full" in bot.log)
        other.execute("DROP TRIGGER f")
    await bot.shown("pong-a")
    await bot.shown("Goal 1 is set")


async def test_steering_that_cannot_be_stored_does_not_end_a_command(bot):
    os.mkfifo(bot.project / "gate")
    bot.model.script(use(shell("cat gate")))
    await bot.start()
    bot.say("go")
    await until(lambda: bot.running("gate"))
    with contextlib.closing(sqlite3.connect(bot.state / "state.db", isolation_level=None)) as other:
        other.execute("CREATE TRIGGER f BEFORE UPDATE OF turn ON receipts BEGIN SELECT RAISE(ABORT, 'disk full'); END")
        bot.say("ping-a")
        await until(lambda: "disk full" in bot.log)
        other.execute("DROP TRIGGER f")
    assert bot.running("gate")
    (bot.project / "gate").write_text("it ran on")
    await bot.shown("pong-a")
    assert bot.model.last.results == ["it ran on\n[Exit code 0]"]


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
