"""Sessions across channels, undo, and reset."""

import asyncio
import re
import signal

from tests.support.model_server import hang, shell, todo, use, write
from tests.support.stage import OTHER, OWNER
from tests.support.waiting import until


def edit(path, old, new):
    return "edit_file", {"path": path, "old_string": old, "new_string": new}


async def test_the_owner_continues_one_session_from_each_channel_and_the_terminal(bot):
    bot.command = ["serve"]
    await bot.cli("run", "ping-terminal")
    await bot.start()
    await until(lambda: bot.log.count("listening") == 2)
    await bot.ask("ping-other")
    listed = await bot.ask("/sessions")
    assert re.match(r"1\. \w+ · .* · this one\nping-other\n\n2\. \w+ · .*\nping-terminal", listed)
    assert "ping-terminal" in await bot.ask("/resume 2")
    await bot.ask("ping-telegram")
    session = re.search(r"2\. (\w+)", listed)[1]
    bot.platform = bot.feishu
    await bot.ask(f"/resume {session[:6].upper()}")
    await bot.ask("ping-feishu")
    assert (await bot.cli("resume", piped=b"ping-last\n"))[1].endswith("pong-last\n")
    assert re.findall(r"ping-(\w+)", bot.model.last.said()) == ["terminal", "telegram", "feishu", "last"]


async def test_nobody_lists_or_resumes_anothers_session(bot):
    await bot.start()
    await bot.ask("ping-mine", OTHER)
    session = (await bot.ask("/session", OTHER)).split()[1]
    assert await bot.ask("/sessions") == "No sessions yet."
    for name in (session, "1", "0", "%", ""):
        assert "No such session" in await bot.ask(f"/resume {name}")
    assert (await bot.cli("resume", session))[0] == 1
    assert (await bot.cli("sessions"))[1] == ""


async def test_one_session_runs_one_turn_at_a_time_across_processes(bot):
    answer = asyncio.Future()
    bot.model.script(lambda _: answer)
    await bot.start()
    bot.say("ping-a")
    await bot.asked()
    second = await bot.command_line("run", "--session", "1", "ping-b")
    second.stdin.close()
    while b"Another chat or terminal" not in await second.stderr.readline():
        assert second.returncode is None
    assert len(bot.model.requests) == 1
    answer.set_result("pong-a")
    assert (await second.communicate())[0] == b"pong-b\n"


async def test_a_crashed_turn_resumes_after_another_channel_has_used_its_session(bot, marker):
    bot.model.script(use(todo(), shell(f"echo 1 >> runs.txt; sleep {marker}")), "Meanwhile.", use(todo("completed")))
    await bot.start()
    bot.say("ping-a")
    await until(lambda: bot.running(marker))
    await bot.stop(signal.SIGKILL)
    await bot.cli("run", "--session", "1", "other")
    await bot.start()
    await bot.shown("pong-a")
    assert (bot.project / "runs.txt").read_text() == "1\n"


async def test_changes_shows_a_task_and_undo_reverts_it_byte_for_byte(bot):
    original = "名字,数量\r\n苹果和香蕉,1\r\n".encode("utf-16")
    (table := bot.project / "a.csv").write_bytes(original)
    await bot.start()
    await bot.try_calls(write("old.txt", "old"))
    await bot.try_calls(
        edit("a.csv", "1", "2"), edit("a.csv", "2", "3"), write("d/new.txt", "new"), shell("touch c.txt")
    )
    _, shown, _ = await bot.cli("changes")
    assert "-苹果和香蕉,1\n+苹果和香蕉,3\n--- /dev/null\n+++ b/d/new.txt" in shown
    assert "undo cannot revert: c.txt" in shown and "old.txt" not in shown
    assert await bot.ask("/undo") == "Reverted: a.csv, d/new.txt\nI cannot revert what commands changed: c.txt"
    assert table.read_bytes() == original and not (bot.project / "d/new.txt").exists()
    await bot.ping()
    assert "The user undid your edits to a.csv, d/new.txt" in bot.model.last.said()
    assert (await bot.cli("undo"))[:2] == (0, "Reverted: old.txt\n")
    assert (await bot.cli("undo"))[:2] == (1, "There is nothing to undo.\n")


async def test_undo_leaves_a_file_that_has_changed_since_and_never_slips_to_an_earlier_task(bot):
    await bot.start()
    await bot.try_calls(write("first.txt", "1"))
    await bot.try_calls(write("a.txt", "1"), write("b.txt", "1"), shell("echo 2 >> b.txt"), write("b.txt", "3"))
    (bot.project / "a.txt").write_text("the user's")
    for _ in range(2):
        assert await bot.ask("/undo") == (
            "Not reverted, because something else has changed them since: a.txt, b.txt\n"
            "/undo 1 reverts the task before that one."
        )
    assert await bot.ask("/undo 1", OTHER) == "There is nothing to undo."
    assert await bot.ask("/undo 1") == "Reverted: first.txt"
    assert (bot.project / "a.txt").read_text() == "the user's"


async def test_undo_waits_for_no_running_task_and_forgets_what_was_pending(bot):
    bot.model.script(use(todo(), write("a.py", "x")), hang)
    await bot.start()
    bot.say("go")
    await bot.asked(2)
    assert "A task is running" in await bot.ask("/undo")
    assert "A task is running" in (await bot.cli("undo"))[2]
    await bot.ask("/stop")
    assert await bot.ask("/undo") == "Reverted: a.py"
    assert "Not verified" not in await bot.ask("/todos")


async def test_reset_is_confirmed_refused_while_serving_and_clears_only_sessions(bot):
    bot.model.script(use(shell("seq 100000")), "Held answer.", hang)
    await bot.start()
    bot.platform.send_file(OWNER, "kept.txt", b"x", "private request")
    bot.platform.break_sending()
    await until(lambda: "ended: done" in bot.log)
    bot.say("cut off")
    await bot.asked(3)
    status, _, errors = await bot.cli("reset", "--yes")
    assert status == 1 and "already running" in errors
    await bot.stop()
    for answer in (b"", b"n\n"):
        assert (await bot.cli("reset", piped=answer))[0] == 1
    assert list(bot.state.glob("people/owner/results/*"))
    assert (await bot.cli("reset", piped=b"y\n"))[0] == 0
    assert "No session to resume" in (await bot.cli("resume"))[2]
    assert not list(bot.state.glob("people/owner/results/*")) and list(bot.state.glob("people/owner/received/*/*"))
    bot.platform.mend()
    await bot.start()
    await bot.ping()
    assert bot.showing("Held answer.") and bot.showing("“cut off” was not finished")
    assert len(bot.model.requests) == 4 and len(bot.model.last.messages) == 2
