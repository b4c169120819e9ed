"""Compaction shrinks the request, and never what is stored."""

import contextlib
import re
import sqlite3

import pytest

from tests.support.model_server import Refusal, Reply, hang, read, shell, todo, use, write
from tests.support.stage import OTHER, OWNER
from tests.support.waiting import until

APIS = ["chat", "responses", "anthropic"]


def stored(bot):
    with contextlib.closing(sqlite3.connect(bot.state / "state.db")) as db:
        return "\n".join(row[0] for row in db.execute("SELECT message FROM history"))


def stepping(count):
    """Takes its place in the task from the request alone, as a model must."""

    def brain(request):
        if "Exit code" in request.results[-1]:
            return use(todo("completed", "The plan"))
        if "No todo is open" in request.results[-1]:
            return "Done."
        step = max(map(int, re.findall(r"step-(\d+)", str(request.messages))), default=0) + 1
        return Reply(
            calls=[read(f"step-{step}.txt") if step <= count else shell("python a.py", check=True)], thought="Hm"
        )

    return brain


def lay_out_steps(bot, count):
    for step in range(1, count + 1):
        (bot.project / f"step-{step}.txt").write_text(f"line of file {step}\n" * 40)


@pytest.mark.parametrize("api", APIS)
async def test_500_steps_on_a_small_window_finish_across_a_kill(bot, api):
    lay_out_steps(bot, 500)
    bot.model.script("Old answer.", use(todo(text="The plan"), write("a.py", "")))
    bot.model.brain, bot.model.window_chars = stepping(500), 64_000
    await bot.start(api=api, context_tokens=16_000, progress="off")
    await bot.ask("old task")
    bot.say("the live request")
    await bot.asked(250)
    await bot.restart()
    [answer] = await until(lambda: bot.showing("Done."), patience=90)
    assert answer.text == "Done.\n\nChanged: a.py\nChecked: python a.py passed"
    late = bot.model.requests[-4].said()
    assert all(
        part in late for part in ("The notes.", "] the live request", "The plan (in_progress)", "verified: a.py")
    )
    assert "old task" not in late and "old task" in bot.model.summaries[0].said()
    assert max(request.chars for request in bot.model.requests + bot.model.summaries) < 64_000
    assert len(set(re.findall(r"step-\d+", stored(bot)))) == 500
    assert int(re.search(r"Compactions: (\d+)", await bot.ask("/runtime"))[1]) > 5


@pytest.mark.parametrize("api", APIS)
async def test_the_window_is_learnt_from_an_overflow_and_kept(bot, api):
    lay_out_steps(bot, 120)
    bot.model.script(use(todo(text="The plan"), write("a.py", "")))
    bot.model.brain, bot.model.window_chars = stepping(120), 30_000
    await bot.start(api=api, progress="off")
    assert (await bot.ask("go")).endswith("Checked: python a.py passed")
    assert 1 <= sum(request.chars > 30_000 for request in bot.model.requests) <= 2


async def test_a_code_that_may_mean_overflow_shrinks_only_a_long_request_and_only_for_its_task(bot):
    vague = Refusal(400, "", body={"error": {"code": "1210", "message": "API 调用参数有误"}})
    bot.model.brain = lambda request: vague if request.images or request.chars > 60_000 else "Fine."
    await bot.start()
    bot.telegram.send_photo(OWNER, b"\xff\xd8 a photo", "what is this?")
    assert "has not seen it" in await bot.next_text() and not bot.model.summaries
    for _ in range(16):
        assert await bot.ask("filler " * 500) == "Fine."
    assert bot.model.summaries
    bot.model.brain, bot.model.summaries = "Fine.", []
    for _ in range(20):
        await bot.ask("filler " * 500, OTHER)
    assert not bot.model.summaries


async def test_a_history_many_times_the_window_is_summarised_in_parts(bot):
    await bot.start()
    for number in range(12):
        await bot.ask(f"fact-{number} ping-{number} " + "filler " * 400)
    bot.model.summariser = lambda request: " ".join(dict.fromkeys(re.findall(r"fact-\d+", request.said())))
    bot.model.window_chars = 16_000
    bot.model.brain = lambda request: str(len(set(re.findall(r"fact-\d+", request.said()))))
    assert await bot.ask("count") == "12"
    assert len(bot.model.summaries) > 2


@pytest.mark.parametrize(
    "failure",
    [Refusal(400, "No summaries."), Reply(" "), Reply("Finished:", finish="length")],
    ids=["refused", "empty", "cut"],
)
async def test_a_failed_summary_loses_nothing_and_the_task_goes_on(bot, failure):
    lay_out_steps(bot, 60)
    bot.model.script("Old answer.", use(todo(text="The plan"), write("a.py", "")))
    bot.model.brain, bot.model.window_chars, bot.model.summariser = stepping(60), 32_000, failure
    await bot.start(context_tokens=8000, progress="off")
    await bot.ask("old task")
    assert "could not summarise" in await bot.ask("the live request")
    await bot.shown("Checked: python a.py passed")
    assert all(part in bot.model.requests[-4].said() for part in ("the live request", "The plan", "a.py"))
    assert "nothing was compacted or lost" in await bot.ask("/compact")
    bot.model.summariser, bot.model.summaries = "The notes.", []
    assert "Compacted" in await bot.ask("/compact")
    assert "old task" in bot.model.summaries[0].said()


async def test_compact_forces_it_and_starts_no_turn(bot):
    await bot.start()
    assert "nothing to compact" in await bot.ask("/compact")
    await bot.ask("ping-a")
    bot.say("/compact")
    await bot.ping()
    assert "Compacted" in bot.texts()[-2]
    assert len(bot.model.requests) == 2
    assert "The notes." in bot.model.last.said() and "ping-a" not in bot.model.last.said()
    assert "ping-a" in stored(bot)


async def test_compact_survives_a_kill_and_stop_ends_it(bot):
    bot.model.summariser = hang
    await bot.start()
    await bot.ping()
    bot.say("/compact")
    await until(lambda: bot.model.summaries)
    await bot.restart()
    await until(lambda: bot.model.summaries[1:])
    assert await bot.ask("/stop") == "Stopped."
    await until(lambda: bot.model.summaries[1].abandoned)
    await bot.ping()
    assert "ping-n1x" in bot.model.last.said()


async def test_one_exchange_larger_than_the_window_still_fits(bot):
    (bot.project / "a.txt").write_text("some text\n" * 5000)
    bot.model.script(use(todo(), write("b.txt", "x" * 50_000), *[read("a.txt")] * 6, todo("completed")), "Done.")
    bot.model.window_chars = 20_000
    await bot.start()
    assert (await bot.ask("go")).startswith("Done.")
    await bot.ping()
