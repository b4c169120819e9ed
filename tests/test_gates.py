"""Questions and approvals in the chat."""

import signal

import pytest

from tests.support.model_server import hang, shell, todo, use
from tests.support.stage import OTHER, OWNER
from tests.support.waiting import until

pytestmark = pytest.mark.parametrize("channel", ["telegram", "feishu"])

QUESTION = ("ask_user", {"question": "Which colour?", "options": ["red", "blue"]})
COMMAND = "echo '*ran* <b>' >> runs.txt"
WANTS_TO_RUN = use(todo(), shell(COMMAND), todo("completed")), "Done."


@pytest.fixture
def asking(bot):
    """No sandbox, and a model that wants to run one command."""
    bot.configure(sandbox="off", approvals=None)
    bot.model.script(*WANTS_TO_RUN)
    return bot


def runs(bot):
    path = bot.project / "runs.txt"
    return len(path.read_text().splitlines()) if path.exists() else 0


@pytest.mark.parametrize(("reply", "answer"), [("2", "blue"), ("no, green", "no, green")])
async def test_any_text_answers_a_question_even_after_a_crash(bot, reply, answer):
    bot.model.script(use(QUESTION), "Thanks.")
    await bot.start()
    assert await bot.ask("go") == "Which colour?\n\n1. red\n2. blue"
    await until(lambda: "sent gate" in bot.log)
    await bot.stop(signal.SIGKILL)
    bot.say(reply)
    await bot.start()
    await bot.shown("Thanks.")
    assert bot.model.last.results == [f"The user answered: {answer}"]
    assert len(bot.texts()) == 2


async def test_a_file_answers_a_question(bot):
    bot.model.script(use(QUESTION), "Thanks.")
    await bot.start()
    await bot.ask("go")
    bot.platform.send_file(OWNER, "palette.txt", b"teal")
    await bot.shown("Thanks.")
    assert "palette.txt" in bot.model.last.results[0]


async def test_the_exact_command_is_shown_and_runs_once_approved(asking):
    await asking.start()
    for before, reply in enumerate(["/approve", "Yes.", "同意"]):
        request = await asking.ask("go")
        assert all(part in request for part in (COMMAND, "/approve", "/deny"))
        assert runs(asking) == before
        assert "runs.txt" in await asking.ask(reply)
        assert runs(asking) == before + 1
        asking.model.script(*WANTS_TO_RUN)
    assert "protection: no sandbox (ATHLETE_SANDBOX=off); commands need approval" in asking.log


async def test_a_denial_runs_nothing_and_may_steer(asking):
    await asking.start()
    for reply in ("/deny", "no", "拒绝", "no, use sed", "/deny use sed"):
        await asking.ask("/new")
        await asking.ask("go")
        assert await asking.ask(reply) == "Done."
        assert runs(asking) == 0
        last = asking.model.last
        assert "DENIED" in last.results[1]
        assert (last.messages[-1]["role"] == "user") == ("use sed" in reply) == ("use sed" in last.said())
        asking.model.script(*WANTS_TO_RUN)


async def test_other_text_gets_a_reminder_and_is_kept(asking):
    await asking.start()
    await asking.ask("go")
    assert "still needs /approve" in await asking.ask("yes but what does it do")
    if asking.platform is asking.telegram:
        assert "still needs" in await asking.ask("yes", reply_to_message={"text": "Reminder: did you call?"})
    assert await asking.ask("/approve", OTHER) == "No command is waiting for approval."
    assert runs(asking) == 0
    await asking.ask("/approve")
    assert "what does it do" in asking.model.last.said()


@pytest.mark.parametrize("early", ["yes", "/approve"])
async def test_an_answer_typed_before_the_request_was_shown_approves_nothing(asking, early):
    await asking.start()
    asking.platform.break_sending()
    asking.say("go")
    await until(lambda: "waiting for the user" in asking.log)
    asking.say(early)
    await until(lambda: asking.log.count("message from") == 2)
    asking.platform.mend()
    await asking.shown("May I run")
    asking.say("/deny")
    await asking.shown("Done.")
    assert runs(asking) == 0


async def test_nor_does_one_that_was_typed_before_but_arrives_after(asking):
    await asking.start()
    asking.say("go")
    early = asking.platform.message(OWNER, "/approve")
    await asking.shown("May I run")
    asking.platform.push(message=early)
    await asking.shown("before this request was shown")
    assert runs(asking) == 0


async def test_a_second_approve_does_not_carry_over_to_the_next_command(bot):
    bot.model.script(use(todo(), shell(COMMAND), shell(COMMAND + " # again")), hang)
    await bot.start(sandbox="off", approvals=None)
    await bot.ask("go")
    bot.say("/approve")
    bot.say("/approve")
    await bot.shown("# again\n")
    await bot.ask("/todos")
    assert runs(bot) == 1


async def test_an_approval_survives_any_number_of_restarts_and_is_asked_once(asking):
    await asking.start()
    await asking.ask("go")
    await until(lambda: "sent gate" in asking.log)
    for _ in range(4):
        await asking.restart()
    await asking.ask("yes")
    assert runs(asking) == 1
    assert len(asking.showing("May I run")) == 1


async def test_stop_ends_a_gate(asking):
    await asking.start()
    await asking.ask("go")
    assert await asking.ask("/stop") == "Stopped."
    assert await asking.ask("/approve") == "No command is waiting for approval."
    assert runs(asking) == 0


async def test_always_lasts_for_the_session(asking):
    await asking.start()
    await asking.ask("go")
    await asking.ask("/approve always")
    await asking.restart(signal.SIGTERM)
    await asking.try_calls(shell(COMMAND))
    assert runs(asking) == 2
    await asking.ask("/new")
    asking.model.script(use(todo(), shell(COMMAND)))
    assert "May I run" in await asking.ask("again")


async def test_reading_the_project_needs_no_approval_but_reading_beyond_it_does(bot):
    (bot.project / "a.txt").write_text("inside\n")
    await bot.start(sandbox="off", approvals=None)
    assert await bot.try_calls(shell("cat a.txt | head -1")) == ["inside\n[Exit code 0]"]
    bot.model.script(use(shell("cat .athlete/state.db \u202e\x1b[2K", check=True)))
    assert r"cat .athlete/state.db \u202e\x1b[2K" in await bot.ask("go")


async def test_never_turns_the_asking_off(asking):
    await asking.start(approvals="never")
    assert (await asking.ask("go")).startswith("Done.")
    assert "protection: none" in asking.log


async def test_without_bubblewrap_the_bot_works_on_approvals(asking, tmp_path):
    (tmp_path / "bash").symlink_to("/bin/bash")
    asking.env["PATH"] = str(tmp_path)
    await asking.start(sandbox=None)
    assert "May I run" in await asking.ask("go")
    await asking.ask("yes")
    assert runs(asking) == 1


@pytest.mark.parametrize("answer", ["reset", "/data"])
async def test_an_answer_that_would_otherwise_get_a_hint_answers_the_question(bot, answer):
    bot.model.script(use(("ask_user", {"question": "Which?"})), lambda request: request.results[0])
    await bot.start()
    await bot.ask("go")
    assert await bot.ask(answer) == f"The user answered: {answer}"
