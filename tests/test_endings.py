"""What is left when a task or the service ends. None of it depends on the channel."""

import signal

import pytest

from tests.support.model_server import hang, shell, todo, use, write
from tests.support.waiting import until


@pytest.mark.parametrize("protection", [{}, {"sandbox": "off", "approvals": "never"}], ids=["default", "bare"])
@pytest.mark.parametrize("ending", ["/stop", signal.SIGTERM, signal.SIGKILL])
async def test_no_process_outlives_its_turn(bot, marker, protection, ending):
    stubborn = f"trap '' TERM; setsid sleep {marker} & (sleep {marker} &); sleep {marker}; touch late.txt"
    bot.model.script(use(todo(), shell(f"nohup sleep {marker} &"), shell(stubborn), write("later.txt", "x")))
    await bot.start(**protection)
    bot.say("go")
    await until(lambda: len(bot.running(marker)) == 4)
    if ending == "/stop":
        assert await bot.ask("/stop") == "Stopped."
        assert not bot.running(marker)
        await bot.ping()
        assert bot.texts()[-2] == "Stopped."
    else:
        await bot.stop(ending)
        await until(lambda: not bot.running(marker))
    assert not list(bot.project.glob("late*"))


async def test_after_three_failed_resumes_the_user_is_told_and_the_queue_moves_on(bot):
    bot.model.script(*[hang] * 4, "Next task.")
    await bot.start()
    bot.say("deadly")
    await bot.ask("/later next")
    for attempt in range(1, 5):
        await bot.asked(attempt)
        await bot.restart()
    await bot.shown("Next task.")
    assert "I gave up on “deadly”" in bot.texts()[-2]


async def test_orderly_restarts_do_not_count_as_failed_resumes(bot):
    bot.model.script(*[hang] * 5)
    await bot.start()
    bot.say("ping-a")
    for attempt in range(1, 6):
        await bot.asked(attempt)
        await bot.restart(signal.SIGTERM)
    assert await bot.next_text() == "pong-a"
