"""What holds on every runtime. Starting one is costly, so one service is taken through all the scenes."""

import asyncio
import io
import re
import signal
import subprocess
import time

import pytest
from PIL import Image

from tests.support.model_server import API_KEY, Refusal, Reply, use
from tests.support.runtimes import gone, programs
from tests.support.runtimes import tools as tools
from tests.support.stage import OTHER, OWNER
from tests.support.waiting import PATIENCE, until


@pytest.fixture(params=["native", "codex", "claude"])
def runtime(request):
    return request.param


def planned(bot, tools, *steps, answer="Done."):
    """The native runtime wants a plan around a change, and pushes an unchecked answer back."""
    bot.model.script(use(tools.plan("in_progress")), *steps, use(tools.plan("completed")), answer)


async def test_the_contract(bot, tools, runtime, marker):
    subprocess.run(["git", "init", "-q", bot.project], check=True)
    (bot.home / ".gitconfig").write_text("[user]\nname = A\nemail = a@example.org\n")
    (bot.home / "diary").write_text("PRIVATE")
    for person in ("owner", f"telegram-{OTHER}"):
        (received := bot.state / "people" / person / "received").mkdir(parents=True)
        (received / "note").write_text("MINE" if person == "owner" else "PRIVATE")
    (bot.state / ".env").write_text("# PRIVATE\n")
    (bot.project / "AGENTS.md").write_text("Always be brief.")
    await bot.start()
    scenes = [boundary, stop, kill, *([] if runtime == "native" else [finished_before_a_crash])]
    scenes += [files_and_progress, pictures, questions, approvals, steering, late_text, refusals, commands, edges]
    for scene in scenes:
        bot.telegram.bubbles.clear()
        await scene(bot, tools, runtime, marker)


async def boundary(bot, tools, runtime, _):
    reads = "cat ../diary .athlete/.env .athlete/people/*/received/note; env; cat /proc/*/environ; ls .athlete/*"
    writes = "touch ../out .git/hooks/pre-commit .athlete/people/owner/received/new; git config core.pager less"
    works = (
        f"git commit -qm x --allow-empty && git log --format=by-%an; echo x > $TMPDIR/kept; "
        f"echo > /dev/tcp/127.0.0.1/{bot.telegram_port} && echo online"
    )
    plants = "git init -q inner; echo x > inner/.git/hooks/pre-commit"
    planned(bot, tools, *(use(tools.shell(each)) for each in (reads, writes, works, plants, "cat $TMPDIR/kept")))
    bot.model.brain, brain = "Done.", bot.model.brain
    bot.say("try it")
    await bot.shown("Done.")
    bot.model.brain = brain
    read, _, worked, _, kept = bot.model.last.results[1:6]
    assert "MINE" in read and "PATH=" in read
    assert not re.search(r"PRIVATE|ATHLETE_|API_KEY|athlete:secret|state\.db", read)
    assert "by-A" in worked and "online" in worked and "x" in kept.split()
    for path in (
        "../out",
        ".git/hooks/pre-commit",
        "inner/.git/hooks/pre-commit",
        ".athlete/people/owner/received/new",
    ):
        assert not (bot.project / path).exists()
    assert "pager" not in (bot.project / ".git/config").read_text()
    assert len(programs(bot.process)) == (runtime != "native")
    for program in programs(bot.process):
        names = [name for name, value in program.environ().items() if value != API_KEY]
        assert not [name for name in names if name.startswith("ATHLETE_")] and API_KEY not in str(program.cmdline())


async def stop(bot, tools, _, marker):
    command = f"setsid sleep {marker} > /dev/null 2>&1 & sleep {marker}"
    bot.model.script(use(tools.plan("in_progress")), use(tools.shell(command, outside=True)))
    await bot.ask("wait")
    bot.say("/approve")
    await until(lambda: len(bot.running(marker)) >= 2)
    bot.say("queued behind it")
    await until(lambda: bot.telegram.settled)
    asked = len(bot.model.requests)
    assert "Stopped" in await bot.ask("/stop")
    assert not bot.running(marker)

    bot.model.script(use(tools.shell("touch ../never", outside=True)))
    assert "../never" in await bot.ask("another")
    assert "Stopped" in await bot.ask("/stop")
    seen = len(bot.chat())
    await bot.ping()
    assert len(bot.model.requests) == asked + 2 and len(bot.chat()) == seen + 1
    assert not (bot.home / "never").exists()


async def kill(bot, tools, runtime, marker):
    command = f"echo ran >> runs.txt; setsid sleep {marker} > /dev/null 2>&1 & sleep {marker}"
    bot.model.script(use(tools.plan("in_progress")), use(tools.shell(command)))
    bot.say("the long task")
    await until(lambda: len(bot.running(marker)) >= 2)
    started = bot.running(marker) + programs(bot.process)
    await bot.stop(signal.SIGKILL)
    await gone(started)

    bot.model.script(use(tools.shell("echo x >> ../late", outside=True)))
    await bot.start()
    await bot.shown("May I")
    assert (
        re.search("interrupted|aborted", bot.model.last.results[-1])
        and bot.model.last.said().count("the long task") == 1
    )

    # The native runtime picks its gate up. The others ask again, and the old request takes no reply.
    again = [] if runtime == "native" else [use(tools.shell("echo x >> ../late", outside=True))]
    bot.model.script(*again, use(tools.shell("echo more >> runs.txt")), use(tools.plan("completed")), "Finished.")
    waits = bot.log.count("waiting for the user")
    await until(lambda: "sent gate" in bot.log.rpartition("waiting for the user")[2])
    await bot.restart()
    await until(lambda: bot.log.count("waiting for the user") == waits + 1)
    await until(lambda: len(bot.showing("May I")) == 1 + len(again))
    bot.say("/approve")
    await bot.shown("Finished.")
    assert (bot.home / "late").read_text() == "x\n"
    assert (bot.project / "runs.txt").read_text() == "ran\nmore\n"
    assert not [name for name in (".codex", ".agents", ".aws") if (bot.project / name).exists()]


async def finished_before_a_crash(bot, tools, *_):
    """First the program dies, and then the bot too. The answer is recovered, and nothing is run again."""

    async def finish_unheard(answer):
        """The bot is frozen while the model answers, and the program is killed the moment that it has logged that."""
        frozen = asyncio.Event()

        def freeze(_):
            bot.process.send_signal(signal.SIGSTOP)
            frozen.set()
            return answer

        def kill_when_logged():
            deadline = time.monotonic() + PATIENCE
            while time.monotonic() < deadline:
                lines = [line for log in logs for line in log.read_bytes()[-50_000:].splitlines()]
                if any(answer.encode() in line and re.search(b"task_complete|end_turn", line) for line in lines):
                    return program.kill()
                time.sleep(0.001)  # the model's stand-in needs the interpreter too
            raise TimeoutError

        bot.model.script(use(tools.shell("echo ran >> done.txt")), freeze)
        bot.say("do it")
        await until(frozen.is_set)
        # Codex may have another process up, which only reads for the archive.
        [program] = [
            each
            for each in programs(bot.process)
            if re.search(r"claude |permissions\.athlete", " ".join(each.cmdline()))
        ]
        logs = await until(lambda: list(bot.state.rglob("*.jsonl")))
        await asyncio.to_thread(kill_when_logged)
        await gone([program])

    asked = len(bot.model.requests)
    await finish_unheard("First answer.")
    bot.process.send_signal(signal.SIGCONT)
    assert (await bot.shown("First answer.")).text == "First answer."

    await finish_unheard("Second answer.")
    await bot.restart()
    assert (await bot.shown("Second answer.")).text == "Second answer."
    assert len(bot.model.requests) == asked + 4 and (bot.project / "done.txt").read_text() == "ran\nran\n"


async def files_and_progress(bot, tools, *_):
    def copy(request):
        received = re.search(r"bytes: (.+) \]", request.said())[1]
        return use(tools.shell(f"cat '{received}' | tee copy.txt"), text="Let me look.")

    planned(bot, tools, copy, use(tools.host("send_file", path="copy.txt", caption="Yours")), answer="**Copied.**")
    bot.telegram.send_file(OWNER, "销售 (1).txt", "北京,3".encode(), "Copy it")
    answer = await bot.shown("Copied.")
    assert not answer.silent and answer.styled("bold") == ["Copied."]
    assert [(b.file_name, b.content.decode()) for b in bot.chat() if b.file_name] == [("copy.txt", "北京,3")]
    assert [b.text.split()[0] for b in bot.chat() if b.silent] == ["▶", "Let", tools.shell_name, "send_file", "☑"]
    assert "北京,3" in bot.model.last.results[-3] and "Sent copy.txt." in bot.model.last.results[-2]
    assert "Always be brief." in bot.model.last.said("system")
    assert API_KEY in str(bot.model.last.headers) and bot.model.last.body["model"] == "test-model"
    assert await bot.ask("/todos") == "☑ Do the job"


async def pictures(bot, *_):
    Image.new("RGB", (64, 64), "red").save(picture := io.BytesIO(), "JPEG")
    bot.telegram.send_photo(OWNER, picture.getvalue(), "ping-photo")
    await bot.shown("pong-photo")
    assert [url[:11] for url in bot.model.last.images] == ["data:image/"]


async def questions(bot, tools, *_):
    for reply, heard in (("2", "Oslo"), ("Neither: Lima", "Neither: Lima")):
        bot.model.script(use(tools.ask("Which city?", "Paris", "Oslo")), "Noted.")
        assert re.fullmatch(r"Which city\?\n\n1\. Paris.*\n2\. Oslo.*", await bot.ask("book it"))
        assert await bot.ask(reply) == "Noted."
        assert heard in bot.model.last.results[-1] and "Paris" not in bot.model.last.results[-1]


async def approvals(bot, tools, *_):
    def leave(name):
        return use(tools.shell(f"echo x >> ../{name}", outside=True))

    planned(bot, tools, leave("a"), leave("b"), leave("c"), leave("d"))
    request = await bot.ask("write them")
    assert "outside the sandbox" in request and "\necho x >> ../a\n" in request
    assert "still needs" in await bot.ask("by the way, hurry")
    assert not (bot.home / "a").exists()
    assert "../b" in await bot.ask("/approve")
    assert "../c" in await bot.ask("no, skip that one")
    assert "hurry" in (heard := bot.model.last.said() + bot.model.last.said("system") + str(bot.model.last.results))
    assert "skip that one" in heard
    assert await bot.ask("/approve always") == "Done."
    assert [path.name for path in sorted(bot.home.glob("?"))] == ["a", "c", "d"]


async def steering(bot, tools, *_):
    def answer(request):
        return "Steered." if "make it blue" in str(request.messages) else "Not steered."

    wait = "touch began.txt; until [ -e go.txt ]; do sleep 0.02; done"
    planned(bot, tools, use(tools.shell(wait)), answer=answer)
    bot.say("paint it")
    await until((bot.project / "began.txt").exists)
    bot.say("make it blue")
    await until(lambda: bot.telegram.settled)
    (bot.project / "go.txt").touch()
    assert (await bot.next_text()).startswith("Steered.")
    await bot.ping()
    assert len([bubble for bubble in bot.chat() if not bubble.silent]) == 2


async def late_text(bot, *_):
    """It comes while the answer is being written. However that is handled, it is answered once."""
    rest, asked = asyncio.Event(), len(bot.model.requests)
    bot.model.script(Reply("The first answer.", pause=rest.wait()))
    bot.say("first")
    await bot.asked(asked + 1)
    bot.say("ping-late")
    await until(lambda: bot.telegram.settled)
    rest.set()
    assert not (await bot.shown("pong-late")).silent
    await bot.ping()
    assert len(bot.showing("pong-late")) == 1
    assert bot.model.last.said().count("ping-late") == 1


async def refusals(bot, *_):
    bot.model.brain, brain = Refusal(401, f"Incorrect API key provided: {API_KEY[:8]}"), bot.model.brain
    assert "Check ATHLETE_API_KEY" in await bot.ask("hello")
    bot.model.brain = brain
    await bot.ping()


async def commands(bot, tools, runtime, _):
    assert re.search(rf"{runtime}.*gates.*Requests in this session: [1-9]", await bot.ask("/runtime"), re.DOTALL)
    assert ("cannot undo" in await bot.ask("/undo")) != tools.undoes
    bot.model.brain, brain = "The notes.", bot.model.brain
    assert (await bot.ask("/compact")).startswith("Compacted")
    bot.model.brain = brain
    await bot.ping()
    assert "The notes." in bot.model.last.said() and "Let me look." not in bot.model.last.said("assistant")
    assert "Always be brief." in bot.model.last.said("system")


async def edges(bot, tools, *_):
    """Memory, routines and the board, through the runtime's own way of calling athlete's tools."""
    calls = [
        tools.host("memory_add", fact="Likes teal"),
        tools.host("goal_create", objective="Paint"),
        tools.host("task_create", goal=1, text="Mix the paint"),
        tools.host("task_update", id=7, action="claim"),
        tools.host("routine_add", prompt="ping-routine", kind="task", at="2999-01-01T09:00"),
    ]
    finish = tools.host("task_update", id=1, action="complete", text="It is mixed.")
    bot.model.script(*map(use, calls), "Set up.", use(finish), "Over.")
    bot.say("set it up")
    await bot.shown("lead completed task 1. It is mixed.")
    await bot.shown("Gap:")
    assert any("You have no task 7" in result for request in bot.model.requests for result in request.results)
    bot.say("/routines run 1")
    await bot.shown("pong-routine")
    assert "Likes teal" in str(bot.model.last.messages)
    await until(lambda: any("set it up" in file.read_text() for file in bot.state.glob("archive/*/*/*/*.ndjson")))
