"""`athlete` and `athlete run`."""

import asyncio
import json
import re
import signal
from pathlib import Path

import pytest

from tests.support.model_server import Refusal, Reply, hang, read, shell, todo, use, write
from tests.support.screen import Screen
from tests.support.waiting import until

WORK = use(todo(), write("a.py", "x = 1"), shell("python a.py", check=True), todo("completed"), text="On it.")


async def test_run_prints_the_answer_alone_on_stdout(bot):
    bot.model.script(WORK, "It is **done**.")
    status, out, errors = await bot.cli("run", "make", "a.py")
    assert (status, out) == (0, "It is **done**.\n\nChanged: a.py\nChecked: python a.py passed\n")
    assert errors == "On it.\n▶ Do the job\nwrite_file a.py\nrun_shell python a.py\n☑ Do the job\n"
    assert bot.model.last.said().endswith("] make a.py")


async def test_run_reads_piped_input_as_text_or_as_a_file(bot):
    await bot.cli("run", "sum it", piped="数量,2\r\n".encode("utf-16"))
    assert bot.model.last.said().endswith("sum it\n\n数量,2")
    assert (await bot.cli("run", piped=b"ping-a"))[:2] == (0, "pong-a\n")
    await bot.cli("run", "sum it", piped=b"1\n" * 100_000)
    assert Path(re.search(r"bytes: (.+) \]", bot.model.last.said())[1]).stat().st_size == 200_000
    status, _, errors = await bot.cli("run")
    assert status == 1 and "There is no task" in errors


async def test_run_fails_when_the_task_does(bot):
    bot.model.script(Refusal(401, "no"))
    status, out, errors = await bot.cli("run", "go")
    assert (status, out) == (1, "") and "ATHLETE_API_KEY" in errors
    bot.model.script(use(todo(), write("a.py", "")))
    status, out, _ = await bot.cli("run", "go")
    assert status == 1 and "Not verified: a.py" in out


async def test_run_gives_the_events_as_json(bot):
    bot.model.script(WORK, use(("send_file", {"path": "a.py"})), "Done.")
    status, out, errors = await bot.cli("run", "--json", "go")
    events = [json.loads(line) for line in out.splitlines()]
    kinds = [event["type"] for event in events if event["type"] not in ("text_delta", "spent", "usage")]
    assert kinds == ["text", "todos", "tool_call", "tool_call", "todos", "tool_call", "file", "end"]
    assert (status, errors, events[-1]["outcome"], events[-1]["receipt"]["changed"]) == (0, "", "done", ["a.py"])
    [file] = [event for event in events if event["type"] == "file"]
    assert Path(file["path"]).read_text() == "x = 1"
    assert (await bot.cli("run", "--session", events[-1]["session"], "ping-a"))[:2] == (0, "pong-a\n")
    assert "Done." in bot.model.last.said("assistant")


async def test_with_nobody_there_an_approval_is_denied_and_says_so(bot):
    bot.configure(sandbox="off", approvals=None)
    bot.model.script(use(todo(), shell("touch a.txt"), todo("completed")), "Could not.")
    _, out, errors = await bot.cli("run", "go")
    assert out == "Could not.\n" and "Nobody is there to answer, so this was refused: touch a.txt" in errors
    assert not (bot.project / "a.txt").exists()


async def test_ctrl_c_stops_a_run_and_its_processes(bot, marker):
    bot.model.script(use(todo(), shell(f"sleep {marker}")))
    process = await bot.command_line("run", "go")
    process.stdin.close()
    await until(lambda: bot.running(marker))
    process.send_signal(signal.SIGINT)
    _, errors = await process.communicate()
    assert process.returncode == 130 and errors.endswith(b"Stopped.\n")
    assert not bot.running(marker)


async def test_resume_finishes_a_run_that_was_killed_and_repeats_no_command(bot, marker):
    bot.model.script(
        use(todo(), shell(f"echo 1 >> runs.txt; sleep {marker}")), "Other.", use(todo("completed")), "Done."
    )
    process = await bot.command_line("run", "the long one")
    process.stdin.close()
    await until(lambda: bot.running(marker))
    process.kill()
    assert (await bot.cli("run", "another"))[1] == "Other.\n"
    line = (await bot.cli("sessions"))[1].splitlines()[1]
    assert line.endswith("the long one (unfinished)")
    assert "Done." in (await bot.cli("resume", line[:5]))[1]
    assert (bot.project / "runs.txt").read_text() == "1\n"


async def test_a_piped_chat_takes_a_line_at_a_time(bot):
    bot.model.script(use(("ask_user", {"question": "Which?", "options": ["a", "b"]})), lambda r: r.results[0])
    status, out, _ = await bot.cli(piped=b"go\n2\nping-a\n/todos\nquit\nping-b\n")
    assert (status, out) == (0, "Which?\n\n1. a\n2. b\nThe user answered: b\npong-a\nNo todos.\n")


async def test_the_chat_streams_markdown_and_edits_lines(bot):
    go_on = asyncio.Event()
    bot.model.script(use(read("a.txt")), Reply("Use **bold** List<T>, and \x1b]0;x\x07 the rest", pause=go_on.wait()))
    with Screen(bot) as screen:
        await screen.idle()
        screen.type("wrld\x1b[D\x1b[D\x1b[Do\x01你好 \x05\x1b\rsecond\r")
        await screen.shows("Use bold List<T")
        assert "the rest" not in screen.text and "Working" in screen.text
        go_on.set()
        await screen.shows("the rest")
        await screen.idle()
        assert screen.text.count("Use bold List<T>") == 1 and "read_file a.txt" in screen.text
        assert bot.model.last.said().endswith("] 你好 world\nsecond")
        assert b"\x1b]0;x" not in screen.raw
        screen.type("\x04")
        assert await screen.status() == 0


async def test_in_the_chat_text_steers_ctrl_c_stops_and_gates_are_answered(bot, marker):
    bot.configure(sandbox="off", approvals=None)
    bot.model.script(hang, use(todo(), shell(f"touch a.txt; sleep {marker}")))
    with Screen(bot) as screen:
        await screen.idle()
        screen.type("go\r")
        await bot.asked()
        screen.type("faster\r")
        await screen.shows("May I run this command?")
        assert "faster" in bot.model.last.said()
        screen.type("yes\r")
        await until(lambda: bot.running(marker))
        screen.type("\x03")
        await screen.shows("Stopped.")
        assert not bot.running(marker)
        screen.type("ping-a\r")
        await screen.shows("pong-a")
        screen.type("quit\r")
        assert await screen.status() == 0
    assert "go" in (await bot.cli("sessions"))[1]


@pytest.mark.parametrize("arguments", [["run", "go"], []])
async def test_missing_settings_give_plain_lines(bot, arguments):
    bot.configure(model=None)
    status, _, errors = await bot.cli(*arguments)
    assert status == 1 and errors.startswith("athlete: ATHLETE_MODEL is not set.")
