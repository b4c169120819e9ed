import signal
from datetime import datetime
from zoneinfo import ZoneInfo

import pytest

from athlete.desk.routines import next_run
from athlete.errors import Refused
from tests.support.model_server import Refusal, hang, todo, use, write
from tests.support.stage import OTHER
from tests.support.waiting import until


def once(bot, needle):
    return len([bubble for bubble in bot.showing(needle) if "Possible repeat" not in bubble.text])


async def test_a_reminder_fires_once_with_two_services_and_needs_no_model(bot):
    bot.set_clock("2027-03-01T12:00+08:00")
    await bot.start(timezone="Asia/Shanghai")
    bot.model.script(use(("routine_add", {"prompt": "*stretch*", "kind": "reminder", "cron": "0 9 * * 1-5"})), "Set.")
    assert "next run Tue 2027-03-02 09:00 Asia/Shanghai" in await bot.ask("remind me")
    await bot.shown("Set.")
    assert "no routine 1" in await bot.ask("/routines remove 1", OTHER)
    await bot.spawn("feishu", "serve")
    await until(lambda: "feishu: listening" in bot.log)
    asked = len(bot.model.requests)
    bot.set_clock("2027-03-02T09:00+08:00")
    assert (await bot.shown("Reminder")).text == "Reminder: *stretch*"
    await bot.stop(signal.SIGKILL)
    bot.set_clock("2027-03-05T15:00+08:00")
    assert "Wed 2027-03-03" in (await bot.cli("routine", "list"))[1]  # looking does not skip it
    await bot.start()
    await bot.shown("Late: this was due Wed 2027-03-03 09:00")
    assert "next run Mon 2027-03-08 09:00" in await bot.ask("/routines")
    assert (once(bot, "Reminder"), len(bot.model.requests), bot.feishu.bubbles) == (2, asked, [])
    await bot.ping()
    assert "Reminder: *stretch*" in bot.model.last.said()


async def test_a_run_waits_its_turn_is_unattended_and_can_be_silent_or_stopped(bot):
    bot.set_clock("2027-03-01T12:00Z")
    bot.model.script(use(("ask_user", {"question": "Which?"})), "Mine is done.")
    await bot.start(timezone="UTC")
    await bot.ask("my own task")
    assert (await bot.json("routine", "add", "check the site", "--cron", "0 13 * * *"))["id"] == 1
    forbidden = (
        ("routine_add", {"prompt": "x", "kind": "task", "cron": "* * * * *"}),
        ("ask_user", {"question": "Sure?"}),
    )
    bot.model.script(use(*forbidden), "It is down.", "NO_NEWS", "Noted.", hang)
    bot.set_clock("2027-03-01T13:00Z")
    await until(lambda: "routine 1 is due" in bot.log)
    bot.say("that one")
    await bot.shown("It is down.")
    assert bot.texts()[1:] == ["Mine is done.", "Nobody is there to answer, so this was refused: Sure?", "It is down."]
    assert "UNKNOWN_TOOL" in bot.model.last.results[-2]

    await bot.ask("/routines run 1")
    await bot.asked(5)
    assert await bot.ask("why was it down?") == "Noted."
    assert "It is down." in bot.model.last.said("assistant") and not bot.showing("NO_NEWS")
    await bot.ask("/routines run 1")
    await bot.asked(7)
    assert await bot.ask("/stop") == "Stopped."


async def test_a_run_leaves_the_users_stopped_plan_alone_and_a_removed_one_does_not_run(bot):
    bot.model.script(use(todo(text="Delete the site"), write("a.py", "")), hang)
    await bot.start()
    bot.say("go")
    await bot.asked(2)
    for text in ("keep", "drop"):
        await bot.json("routine", "add", text, "--at", "2999-01-01")
    for number in "12":
        await bot.ask(f"/routines run {number}")
    await until(lambda: bot.log.count("is due") == 2)
    await bot.ask("/routines remove 2")
    assert "Paused /later tasks: 1" in await bot.ask("/stop")
    bot.model.script(use(write("log.txt", ""), todo(), write("log.txt", ""), todo("completed")), "Logged.")
    bot.say("/later resume")
    assert (await bot.shown("Logged.")).text == "Logged.\n\nChanged: log.txt\nRead back: log.txt"
    assert "PLAN_REQUIRED" in bot.model.last.results[-4]
    assert await bot.ask("/todos") == "▶ Delete the site\nNot verified: a.py"
    await bot.ask("/compact")
    await bot.ping()
    assert "Delete the site" in bot.model.last.said()


async def test_stop_neither_piles_up_runs_nor_loses_a_reminder_and_a_quiet_run_owns_up_to_changes(bot):
    bot.set_clock("2027-03-01T12:00Z")
    bot.model.brain = hang
    await bot.start(timezone="UTC")
    bot.say("mine")
    await bot.json("routine", "add", "watch", "--at", "2027-03-01T13:00")
    await bot.json("routine", "add", "call Zed", "--at", "2027-03-01T13:00", "--reminder")
    bot.set_clock("2027-03-01T13:00Z")
    await bot.shown("Reminder")
    await bot.ask("/routines pause 1")
    await bot.ask("/routines resume 1")
    await until(lambda: bot.log.count("routine 1 is due") == 2)
    assert "Paused /later tasks: 1" in await bot.ask("/stop")
    bot.model.script(use(todo(), write("seen.txt", "1"), todo("completed")), "NO_NEWS")
    await bot.ask("/routines run 1")
    assert (await bot.shown("seen.txt")).text == "Routine 1: watch\n\nChanged: seen.txt\nRead back: seen.txt"
    assert "call Zed" in bot.model.last.said() and "No task is queued" in await bot.ask("/later")
    await bot.ask("/routines run 2")
    await until(lambda: len(bot.showing("Reminder")) == 2)
    for _ in range(2):  # one that the model has read is not given again
        seen = len(bot.model.requests)
        bot.say("more")
        await bot.asked(seen + 1)
        await bot.ask("/stop")
    assert bot.model.last.said().count("call Zed") == 2


async def test_repeated_failure_pauses_a_routine(bot):
    await bot.start()
    await bot.ping()
    await bot.json("routine", "add", "report", "--at", "2999-01-01T09:00")
    bot.model.brain = Refusal(401, "bad key")
    for count in (1, 2, 3):
        bot.say("/routines run 1")
        await until(lambda count=count: once(bot, "refused the key") == count)
    await bot.shown("failed 3 times in a row, so it is paused")
    status, _, errors = await bot.cli("routine", "add", "x", "--at", "2020-01-01T09:00")
    assert status == 1 and "has passed" in errors


@pytest.mark.parametrize(
    ("cron", "start", "runs"),
    [
        ("30 2 * * *", "2027-03-27T12:00", ["28 03:00+0200", "29 02:30+0200"]),
        ("30 2 * * *", "2027-10-30T12:00", ["31 02:30+0200", "01 02:30+0100"]),
        ("*/30 2 * * *", "2027-10-30T12:00", ["31 02:00+0200", "31 02:30+0200", "01 02:00+0100"]),
        ("0 * * * *", "2027-10-31T01:30", ["31 02:00+0200", "31 02:00+0100", "31 03:00+0100"]),
    ],
)
def test_skipped_and_repeated_hours_fire_once(cron, start, runs):
    zone = ZoneInfo("Europe/Berlin")
    at = datetime.fromisoformat(start).replace(tzinfo=zone).timestamp()
    assert [f"{datetime.fromtimestamp(at := next_run(cron, zone.key, at), zone):%d %H:%M%z}" for _ in runs] == runs


@pytest.mark.parametrize("cron", ["* * * * * *", "0 9 30 2 *", "daily", "61 * * * *"])
def test_a_bad_schedule_is_refused(cron):
    with pytest.raises(Refused, match="not a usable cron"):
        next_run(cron, "UTC", 0)
