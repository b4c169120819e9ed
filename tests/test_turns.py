"""Steering, commands, /stop and crashes."""

import asyncio
import signal

import pytest

from tests.support.model_server import Reply, hang, shell, todo, use
from tests.support.stage import OTHER, OWNER
from tests.support.waiting import until

pytestmark = pytest.mark.parametrize("channel", ["telegram", "feishu"])


def waits_for(name):
    return shell(f"touch started.txt; until [ -e {name} ]; do sleep 0.02; done")


async def test_text_during_a_tool_joins_the_turn_at_its_next_step(bot):
    bot.model.script(use(todo(), waits_for("go.txt"), todo("completed")))
    await bot.start()
    bot.say("ping-a")
    await until((bot.project / "started.txt").exists)
    bot.say("ping-b")
    await until(lambda: bot.log.count("message from") == 2)
    (bot.project / "go.txt").touch()
    assert (await bot.next_text()).startswith("pong-a pong-b")
    assert len(bot.model.requests) == 2


async def test_text_during_the_final_answer_starts_the_next_turn(bot):
    go_on = asyncio.Event()
    bot.model.script(Reply("pong-a, at length", pause=go_on.wait()))
    await bot.start()
    bot.say("ping-a")
    await bot.asked()
    await bot.ping(OTHER)  # by now the first half has been read
    bot.say("ping-b")
    await until(lambda: bot.log.count("message from") == 3)
    go_on.set()
    await bot.shown("pong-b")
    assert bot.texts() == ["pong-a, at length", "pong-b"]


async def test_later_queues_separate_tasks_in_order(bot):
    answer = asyncio.Future()
    bot.model.script(lambda _: answer)
    await bot.start()
    bot.say("ping-a")
    await bot.asked()
    await bot.ask("/later ping-b")
    await bot.ask("/LATER ping-c")
    assert await bot.ask("/later") == "1. ping-b\n2. ping-c"
    answer.set_result("pong-a")
    await bot.shown("pong-c")
    assert bot.texts()[-3:] == ["pong-a", "pong-b", "pong-c"]
    assert "/later" not in bot.model.last.said()


async def test_stop_pauses_later_tasks_until_they_are_resumed_or_cleared(bot):
    bot.model.script(hang, hang)
    await bot.start()
    for text in ("ping-a", "/later ping-b", "/later ping-c"):
        bot.say(text)
    await bot.asked()
    await until(lambda: len(bot.chat()) == 2)
    assert "/later resume" in await bot.ask("/stop")
    await bot.restart(signal.SIGTERM)
    assert "Idle" in await bot.ask("/status")
    await bot.ask("/later resume")
    await bot.asked(2)
    await bot.ask("/stop")
    assert await bot.ask("/later clear") == "Queued tasks dropped: 1."
    await bot.ping()
    assert "ping-c" not in bot.model.last.said()


async def test_new_divides_what_was_sent_before_it_from_what_came_after(bot):
    bot.model.script(hang)
    await bot.start()
    bot.say("ping-a")
    await bot.asked()
    await bot.ask("/new")
    bot.say("ping-b")
    await until(lambda: bot.log.count("message from") == 3)
    await bot.restart()
    await bot.shown("pong-b")
    assert bot.texts()[-2:] == ["pong-a", "pong-b"]
    assert "ping-a" not in bot.model.last.said()


async def test_commands_that_only_look_answer_during_a_turn(bot):
    bot.model.script(use(todo(text="The *plan*")), hang)
    await bot.start()
    bot.say("long job")
    await bot.asked(2)
    expected = {
        "/todos": "▶ The *plan*",
        "/STATUS@test_bot": "long job",
        "/Session": "Tasks: 1",
        "/config": "test-model",
        "/runtime": "Requests in this session: 1",
        "/help": "/stop",
        "/start": "/later",
        "/multi": "one message",
        "quit": "/stop",
        "Reset": "/new",
        "/stpo": "not a command",
        "/approve": "No command is waiting",
    }
    for command, part in expected.items():
        assert part in await bot.ask(command)
    assert len(bot.model.requests) == 2


async def test_a_sentence_that_starts_with_a_slash_is_a_task(bot):
    await bot.start()
    assert await bot.ask("/etc/hosts ping-a") == "pong-a"
    assert await bot.ask("/tmp is full ping-b") == "pong-b"


async def test_the_bot_speaks_the_language_that_is_set(bot):
    await bot.start(language="zh")
    assert await bot.ask("/stop") == "当前没有正在运行的任务。"


async def test_stop_aborts_a_model_request_and_leaves_the_next_turn_alone(bot):
    bot.model.brain = lambda request: "After." if "next one" in request.said() else hang
    await bot.start()
    bot.say("slow one")
    await bot.asked()
    bot.say("steer it")
    bot.say("/stop")
    bot.say("next one")
    await until(lambda: bot.model.requests[0].abandoned and len(bot.chat()) == 2)
    assert bot.texts() == ["Stopped.", "After."]
    assert "stopped before it finished" in bot.model.last.said()


async def test_stop_drops_unsent_progress_but_not_an_earlier_answer(bot):
    bot.model.script("Earlier answer.", use(("list_files", {}), text="Progress."), hang)
    await bot.start()
    bot.platform.break_sending()
    bot.say("one")
    await until(lambda: "ended: done" in bot.log)
    bot.say("two")
    await bot.asked(3)
    bot.say("/stop")
    await until(lambda: "ended: stopped" in bot.log)
    bot.platform.mend()
    await bot.ping()
    assert [text.splitlines()[-1] for text in bot.texts()] == ["Earlier answer.", "Stopped.", "pong-n1x"]


async def test_stop_is_for_ones_own_task_only(bot):
    answer = asyncio.Future()
    bot.model.script(lambda _: answer)
    await bot.start()
    bot.say("mine", OWNER)
    await bot.asked()
    assert await bot.ask("/stop", OTHER) == "Nothing is running."
    assert "mine" not in await bot.ask("/status", OTHER)
    answer.set_result("Finished.")
    assert await bot.next_text() == "Finished."


async def test_a_stop_sent_while_the_service_was_down_comes_before_resuming(bot):
    bot.model.script(hang)
    await bot.start()
    bot.say("ping-a")
    await bot.asked()
    await bot.stop(signal.SIGKILL)
    bot.say("/stop")
    await bot.start()
    assert await bot.next_text() == "Stopped."
    assert len(bot.model.requests) == 1


async def test_continue_works_after_stop(bot, marker):
    bot.model.script(use(todo(), shell(f"echo 'x = 1' > a.py; sleep {marker}")))
    await bot.start()
    bot.say("go")
    await until(lambda: bot.running(marker))
    await bot.ask("/stop")
    assert await bot.ask("/todos") == "▶ Do the job\nNot verified: a.py"
    assert await bot.ask("ping-a") == "pong-a"  # a plain question is not pushed back for them
    bot.model.script(use(todo("completed")), "Too soon.", use(shell("python a.py", check=True)), "Done.")
    assert await bot.ask("continue") == "Done.\n\nChecked: python a.py passed"


async def test_a_command_that_was_running_at_a_crash_is_never_run_again(bot, marker):
    bot.model.script(
        use(todo(), shell(f"echo x=1 >> runs.py; sleep {marker}"), shell("touch next.txt")),
        use(todo("completed")),
        *["Resumed."] * 4,
    )
    await bot.start()
    bot.say("go")
    await until(lambda: bot.running(marker))
    await bot.restart()
    assert await bot.next_text() == "Resumed.\n\nChanged: runs.py\nNot verified: runs.py"
    assert (bot.project / "runs.py").read_text() == "x=1\n"
    assert "interrupted, outcome unknown" in bot.model.last.results[1]
    assert "NOT_RUN" in bot.model.last.results[2]
    assert bot.model.last.said().count("] go") == 1


async def test_an_answer_that_could_not_be_sent_survives_a_crash(bot):
    await bot.start(telegram_delivery_base_delay_ms=20_000)
    bot.platform.break_sending()
    bot.say("ping-a")
    await until(lambda: "sending failed" in bot.log)
    await bot.stop(signal.SIGKILL)
    bot.platform.mend()
    await bot.start()
    assert await bot.next_text() == "Late answer to: “ping-a”\n\npong-a"
    assert len(bot.model.requests) == 1
