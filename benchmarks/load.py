"""The chat path at the usual size and at ten times that, and the commands."""

import asyncio
import contextlib
import re
import sqlite3
import time

import psutil

from benchmarks.measure import memory, milliseconds, peak, report, run
from tests.support.model_server import hang
from tests.support.stage import OWNER
from tests.support.waiting import until


async def crowd(bot):
    users = range(1, 202)
    await bot.start(telegram_allowed_user_ids=",".join(map(str, users)))
    await bot.ping(1)
    for count in (20, 200):
        began, seen = time.perf_counter(), len(bot.telegram.bubbles)
        for user in users[:count]:
            bot.say("hello", user)
        await until(lambda wanted=seen + count: len(bot.telegram.bubbles) == wanted)
        report(
            f"{count} chats at once, until all are answered",
            1000 * (time.perf_counter() - began),
            f"ms, {memory(bot):.0f} MB",
        )
    bot.model.brain = hang
    bot.model.requests.clear()
    for user in users:
        bot.say("wait", user)
    await until(lambda: len(bot.model.requests) == len(users) <= len(bot.telegram.called("sendChatAction")))
    await asyncio.sleep(1)
    stopping = iter(users)
    report("/stop while 200 tasks run", await milliseconds(lambda: bot.ask("/stop", next(stopping)), 5), "ms")


async def backlog(bot):
    bot.configure(telegram_allowed_user_ids=",".join(map(str, users := range(1, 21))))
    bot.model.brain = lambda request: "Up to " + re.findall(r"number \d+", request.said())[-1]
    for count in (1000, 10_000):
        for number in range(count):
            bot.say(f"number {count + number}", users[number % 20])
        began = time.perf_counter()
        await bot.start()
        last = [f"Up to number {2 * count - number}" for number in range(1, 21)]
        await until(lambda last=last: all(bot.showing(text, users[-1 - n]) for n, text in enumerate(last)), 200)
        report(
            f"a backlog of {count:,} messages in 20 chats",
            1000 * (time.perf_counter() - began),
            f"ms, {memory(bot):.0f} MB",
        )
        await bot.stop()


async def long_answer(bot):
    section = (
        "## Title\n\nSome **bold** words and `code`, 还有中文。\n\n- one\n- two\n\n```py\nprint(1)\n```\n\n"
        + "Prose. " * 60
        + "\n\n"
    )
    await bot.start()
    for size in (10**5, 10**6):
        bot.model.script(section * (size // len(section)) + f"End {size}.")
        bot.say("/new go")
        with peak(bot) as highest:
            taken = await milliseconds(
                lambda size=size: until(lambda: f"End {size}." in "".join(bot.texts()[-1:]), 100)
            )
        report(f"an answer of {size:,} characters", taken, f"ms, peak {highest[0]:.0f} MB")


async def turns(bot):
    bot.model.brain = "Noted, and here is an answer of an ordinary length. " * 2
    await bot.start()
    waits = []
    for number in range(1, 10_001):
        began = time.monotonic()
        await bot.ask(f"This is message {number}, about the usual things.")
        waits.append(1000 * (bot.model.last.at - began))
        for record in (bot.model.requests, bot.model.summaries, bot.telegram.bubbles, bot.telegram.calls):
            record.clear()
        bot.log = ""
        if number in (500, 5000, 10_000):
            report(
                f"message to request, mean of the 400 turns to {number:,}",
                sum(waits[-400:]) / 400,
                f"ms, {memory(bot):.0f} MB",
            )


async def year(bot):
    """100 tasks a day, of five requests each, in one session. The first is real, and the rest are its rows again."""

    def grow(db, table, copies, **changed):
        columns = [row[1] for row in db.execute(f"PRAGMA table_info({table})") if row[1] != "id"]
        db.execute(
            f"WITH RECURSIVE n (i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < {copies}) "
            f"INSERT INTO {table} ({', '.join(columns)}) SELECT {', '.join(changed.get(c, c) for c in columns)} "
            f"FROM n, (SELECT * FROM {table} LIMIT 1)"
        )

    await bot.start()
    await bot.ask("ping-first " + "word " * 100)
    for label in ("a new project", "a year of history"):
        await bot.stop()
        if "year" in label:
            with contextlib.closing(sqlite3.connect(bot.state / "state.db")) as db, db:
                grow(db, "turns", 36_500)
                grow(db, "receipts", 36_500, message_id="'m' || i", input="-i", turn="i")
                grow(db, "deliveries", 5 * 36_500, key="i")
                grow(db, "requests", 5 * 36_500, at="at - 173 * i")
                grow(db, "history", 10 * 36_500, input="NULL")
                db.execute("UPDATE threads SET cursor = (SELECT max(id) FROM history)")
                compacted = "json_set(state, '$.context_from', (SELECT max(id) + 1 FROM history))"
                db.execute(f"UPDATE checkpoints SET state = {compacted}")
        began = time.perf_counter()
        await bot.start()
        await bot.ping()
        report(f"{label}: start to first reply", 1000 * (time.perf_counter() - began), "ms")
        await asyncio.sleep(8)  # the archive and the tidying have had their turn
        report(f"{label}: message to reply", await milliseconds(bot.ping, 15), f"ms, {memory(bot):.0f} MB")
        for command in ("/stop", "/status", "/sessions", "/runtime"):
            report(f"{label}: {command}", await milliseconds(lambda command=command: bot.ask(command), 3), "ms")
        report(f"{label}: athlete status", await milliseconds(lambda: bot.cli("status"), 3), "ms")


async def idle(bot):
    await bot.start()
    await bot.ping(OWNER)
    await bot.json("routine", "add", "x", "--at", "2999-01-01")
    await asyncio.sleep(5)
    service = psutil.Process(bot.process.pid)
    before = sum(service.cpu_times()[:2])
    await asyncio.sleep(60)
    report(
        "CPU in an idle minute",
        1000 * (sum(service.cpu_times()[:2]) - before),
        f"ms, {len(bot.model.requests) - 1} requests",
    )


async def commands(bot):
    for words in ("--version", "status", "config", "memory search x", "goal list", "run hello", "doctor"):
        report(f"athlete {words}", await milliseconds(lambda words=words: bot.cli(*words.split()), 5), "ms")


if __name__ == "__main__":
    run(crowd, backlog, long_answer, turns, year, idle, commands)
