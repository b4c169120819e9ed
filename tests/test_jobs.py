import asyncio
import os

from tests.support.model_server import hang, shell, todo, use, write
from tests.support.stage import OTHER
from tests.support.waiting import until


def job(command):
    return "job_start", {"command": command}


async def test_a_job_outlives_its_task_and_its_end_is_reported_once(bot):
    os.mkfifo(bot.project / "gate")
    await bot.start()
    await bot.try_calls(job("cat gate & exit 3"))
    assert "Job 1, running" in await bot.ask("/status")
    assert "NO_SUCH_JOB" in (await bot.try_calls(("job_stop", {"id": 1}), user=OTHER))[0]
    (bot.project / "gate").write_text("the output")
    await bot.shown("Job 1 has ended (exit code 3)")
    await bot.restart()
    await bot.ping()
    [status] = await bot.try_calls(("job_status", {"id": 1}))
    assert status.endswith("the output")
    assert bot.model.last.said().count("Job 1 has ended") == 1 and "the output" in bot.model.last.said()
    assert len([bubble for bubble in bot.showing("has ended") if "repeat" not in bubble.text]) == 1


async def test_stop_ends_the_tasks_own_jobs_and_a_restart_reports_the_rest(bot, marker):
    await bot.start()
    await bot.try_calls(job(f"sleep {marker}1"), job(f"sleep {marker}2"))
    bot.model.script(use(todo(), job(f"sleep {marker}3")), hang)
    bot.say("more")
    await until(lambda: all(bot.running(f"{marker}{number}") for number in "123"))
    assert await bot.ask("/stop") == "Stopped.\nJobs ended: 3"
    assert bot.running(f"{marker}1") and not bot.running(f"{marker}3")
    await bot.try_calls(("job_stop", {"id": 2}))
    assert not bot.running(f"{marker}2")
    await bot.restart()
    await bot.shown("Job 1 was interrupted by a restart")
    await until(lambda: not bot.running(f"{marker}1"))


async def test_a_job_needs_a_plan_and_approval_like_any_command(bot):
    bot.model.script(use(job("ls"), todo(), job("ls"), todo("completed")), "Done.")
    await bot.start(sandbox="off", approvals=None)
    assert "May I run" in await bot.ask("go")
    await bot.ask("no")
    assert "PLAN_REQUIRED" in bot.model.last.results[0] and "DENIED" in bot.model.last.results[2]


async def test_what_a_job_keeps_rewriting_is_named_and_sends_no_answer_back(bot):
    state = bot.project / "state.ckpt"

    async def answer(_):
        size = len(await until(lambda: state.exists() and state.read_text()))
        await until(lambda: len(state.read_text()) > size)
        return "Done."

    async def check(request):
        await answer(request)
        return use(write("a.py", ""), shell("sleep 0.1; python a.py", check=True), todo("completed"))

    bot.model.script(use(todo(), job("while :; do echo x >> state.ckpt; sleep 0.02; done")), check, answer)
    bot.model.script(use(todo(), shell("python -c 'import time; time.sleep(0.1)'"), todo("completed")), answer)
    await bot.start()
    assert await bot.ask("train") == "Done.\n\nChanged: a.py, state.ckpt\nNot verified: state.ckpt"
    assert (await bot.ask("something else")).startswith("Done.") and len(bot.model.requests) == 5


async def test_a_script_that_leaves_a_process_is_watched_and_anothers_edit_is_not_counted(bot):
    (bot.project / ".tox").mkdir()
    os.mkfifo(bot.project / ".tox/gate")
    (bot.project / "start.sh").write_text("(cat .tox/gate > a.py) >/dev/null 2>&1 &")
    go = asyncio.Event()

    async def answer(_):
        await go.wait()
        return "Done."

    bot.model.script(use(todo(), shell("sh start.sh"), shell("python a.py", check=True), todo("completed")), answer)
    await bot.start()
    bot.say("go")
    await bot.asked(2)
    await bot.try_calls(write("theirs.md", "x"), user=OTHER)
    (bot.project / ".tox/gate").write_text("broken(")
    await until((bot.project / "a.py").read_text)
    bot.model.brain = "Done."
    go.set()
    assert await bot.next_text() == "Done.\n\nChanged: a.py\nNot verified: a.py"
