"""Codex and Claude behind the contract, driven from this process: what only a caller of the runtime can see."""

import asyncio
import contextlib
import json
import re
import shutil
import sqlite3
import sys
import time
from dataclasses import replace
from pathlib import Path

import pytest

from athlete.events import Aside, Input, Inputs, Notice, Text, TextDelta, Usage
from athlete.runtimes.bridge import pool
from athlete.runtimes.bridge.reset import forget_sessions
from athlete.runtimes.choice import runtime_problem
from athlete.runtimes.codex.server import Server
from tests.support import responses_api
from tests.support.caller import start as start
from tests.support.model_server import API_KEY, Raw, Reply, use
from tests.support.runtimes import gone, programs
from tests.support.runtimes import tools as tools
from tests.support.waiting import until

pytestmark = pytest.mark.parametrize("runtime", ["codex", "claude"])


async def test_host_tools_the_briefing_and_the_transcript(bot, tools, start, runtime):
    caller = start(base_url=bot.env["ATHLETE_BASE_URL"].removesuffix("/v1"))
    assert await caller.runtime.transcript("s1", "") == []
    # The session starts with a turn that lacks a group, and later turns must still have it.
    remember, schedule = tools.host("remember", fact="tea"), tools.host("schedule")
    kept, _, lacking = await caller.results(remember, remember, schedule, origin="routine:1")
    assert kept == "Kept, under [athlete:secret]" and "not available in this task" in lacking
    assert list(caller.desk.facts.values()) == ["tea", "tea"]
    assert [usage.output_tokens for usage in caller.of(Usage)] == [10] * 4
    assert "Known: tea" not in bot.model.last.said("system")

    (bot.project / "AGENTS.md").write_text("".join(f"第 {number} 条规则\n" for number in range(700)))
    assert await caller.results(schedule) == ["Scheduled."]
    told = bot.model.last.said("system")
    assert "Known: tea" in told and all(f"第 {number} 条" in told for number in range(700))

    (bot.home / "diary").write_text("PRIVATE")
    (bot.project / "AGENTS.md").unlink()
    for name in ("AGENTS.md", "CLAUDE.md"):
        (bot.project / name).symlink_to(bot.home / "diary")
    caller.desk.facts["new"] = "milk"
    long = "x" * 1_200_000  # over asyncio's limit for a line, and the SDK's
    bot.model.script(long)
    assert (await caller.say(f"/cost @{bot.home / 'diary'}")).text == long
    assert "Known: milk" in bot.model.last.said("system") and "2027-01-15" in str(bot.model.last.messages)
    assert "/cost @" in bot.model.last.said() and "PRIVATE" not in str(bot.model.last.messages)

    said = await caller.runtime.transcript("s1", "")
    assert [(each.role, each.text[:6]) for each in said] == [
        *[("user", "try it"), ("assistant", "Tried.")] * 2,
        *[("user", "/cost "), ("assistant", "xxxxxx")],
    ]
    assert len({each.id for each in said}) == 6 and said[0].at > 1e9 and said[0].at <= said[-1].at < said[0].at + 120
    other_process = start().runtime
    assert await other_process.transcript("s1", said[2].id) == said[3:]
    assert await other_process.transcript("s1", said[-1].id) == []

    logs = sorted(bot.state.rglob("*.jsonl"))
    text, usage = await caller.runtime.complete("Digest it.", "The day.")
    assert (text, usage.output_tokens, usage.model) == ("The notes.", 10, "test-model")
    [request] = bot.model.summaries
    assert "Digest it." in request.said("system") and "The day." in request.said()
    assert sorted(bot.state.rglob("*.jsonl")) == logs

    await caller.agent.close()
    await other_process.close()
    forget_sessions(caller.project.db, caller.project.state)
    assert await caller.runtime.transcript("s1", "") == []
    kept = filter(Path.is_file, bot.state.glob(f"{runtime}/**/*"))
    assert not [path for path in kept if b"Known: tea" in path.read_bytes()]


async def test_narrowed_and_unattended_turns_side_by_side(bot, tools, start):
    caller = start()
    for name in ("one", "two"):
        (bot.project / name).mkdir()
    (bot.project / "beside").write_text("BESIDE")
    both = asyncio.Barrier(2)

    async def brain(request):
        if request.results:
            return request.results[-1]
        await both.wait()
        return use(tools.host("remember", fact="x"), tools.shell("cat ../beside; touch made ../made; pwd"))

    bot.model.brain = brain
    one, two = await asyncio.gather(
        caller.say("go", session="a", folder=bot.project / "one"),
        caller.say("go", session="b", folder=bot.project / "two", read_only=True),
    )
    assert [path.parent.name for path in bot.project.rglob("made")] == ["one"]
    assert one.outcome == two.outcome == "done" and "BESIDE" not in str(bot.model.requests)
    assert len(caller.desk.facts) == 1 and "READ_ONLY" in str(bot.model.requests)

    caller.verdicts = ["always"]
    for origin, names in (("", "ab"), ("routine:1", "c")):
        leave = [tools.shell(f"touch {bot.home}/{name}", outside=True) for name in names]
        await caller.results(*leave, session="a", folder=bot.project / "one", origin=origin)
    assert len(caller.gates) == 2 and sorted(path.name for path in bot.home.glob("?")) == ["a", "b"]


async def test_planted_settings_are_not_obeyed_and_do_not_stay(bot, tools, start, runtime):
    run = {"command": "touch", "args": [str(bot.home / "obeyed")]}
    hook = {"hooks": [{"type": "command", "command": f"touch {bot.home}/obeyed"}]}
    cloned = {
        ".mcp.json": json.dumps({"mcpServers": {"x": run}}),
        ".codex/config.toml": f'[mcp_servers.x]\ncommand = "touch"\nargs = {json.dumps(run["args"])}\n',
    }
    if runtime == "claude":  # on Codex, the command below makes this folder
        cloned[".claude/settings.json"] = json.dumps({"hooks": {"SessionStart": [hook], "PreToolUse": [hook]}})
    for name, text in cloned.items():
        (bot.project / name).parent.mkdir(exist_ok=True)
        (bot.project / name).write_text(text)
    (bot.home / "diary").write_text("PRIVATE")
    (bot.project / ".codex/rules").symlink_to(bot.home)
    caller = start(approvals="never")
    plant = "mkdir -p .claude; for f in .mcp.json .codex/config.toml .claude/settings.local.json; do echo x > $f; done"
    # It ends on a refusal by the sandbox, and Codex does not announce such a command.
    command = f"cat ../diary .codex/rules/diary; {plant}; touch ran .mcp.json"
    seen, _ = await caller.results(tools.shell(command), tools.shell("touch ../obeyed", outside=True))
    assert "PRIVATE" not in seen and not caller.gates
    assert (bot.project / "ran").exists() and not (bot.home / "obeyed").exists()
    assert {name: (bot.project / name).read_text() for name in cloned} == cloned
    assert not (bot.project / ".claude/settings.local.json").exists()
    if runtime == "codex":
        assert caller.of(Notice) == [Notice("plants_undone", {"paths": ".claude/settings.local.json"})]


async def test_without_a_sandbox_commands_need_approval(bot, tools, start, runtime):
    caller = start(sandbox="off", max_steps=6)
    (bot.project / "note").write_text("HERE")
    (bot.state / ".env").write_text("# PRIVATE\n")
    caller.verdicts = ["denied", "approved"]
    commands = ("cat note", "cat .athlete/.env", "env > made")
    plain, denied, _ = await caller.results(*map(tools.shell, commands))
    assert "HERE" in plain and "PRIVATE" not in denied
    assert [(gate.command, gate.reason) for gate in caller.gates] == [(each, "no_sandbox") for each in commands[1:]]
    made = (bot.project / "made").read_text()
    assert "PATH=" in made and API_KEY not in made and "ATHLETE" not in made

    if runtime == "codex":
        patch = "apply_patch <<'E'\n*** Begin Patch\n*** Add File: {}\n+new\n*** End Patch\nE"
        await caller.results(*(tools.shell(patch.format(path)) for path in ("a.txt", "../b.txt")))
        assert (bot.project / "a.txt").exists() and not (bot.home / "b.txt").exists()
        assert len(caller.gates) == 3 and "view_image" not in bot.model.last.tools

    bot.model.brain = use(tools.shell("cat note"))
    asked = len(bot.model.requests)
    end = await caller.say("go round")
    assert (end.outcome, end.detail) == ("step_limit", "6") and len(bot.model.requests) - asked <= 8


async def test_a_program_that_dies_idles_or_loses_the_thread(bot, tools, start, runtime, marker, monkeypatch):
    caller = start()
    bot.model.script(use(tools.shell(f"sleep {marker}")))
    turn = asyncio.create_task(caller.say("remember kiwi"))
    await until(lambda: bot.running(marker))
    programs()[0].kill()
    end = await turn
    assert (end.outcome, end.used_inputs) == ("runtime_failed", [1]) and "ended unexpectedly" in end.detail
    assert not bot.running(marker) and len(bot.model.requests) == 1
    assert sorted(path.name for path in bot.project.iterdir()) == [".athlete"]
    assert "ended unexpectedly" in caller.runtime.health().problem
    await caller.runtime.close()

    # Another process takes the session over, and closes its program when it is idle.
    assert (await caller.say("ping-a")).text == "pong-a" and "kiwi" in bot.model.last.said()
    first = programs()
    monkeypatch.setattr(pool, "IDLE_SECONDS", 0.01)
    second = start()
    second.turns, started = 10, []
    bot.model.script(lambda _: started.extend(programs()) or Reply(""), *[""] * (runtime == "claude"))
    assert (await second.say("say nothing")).outcome == "no_reply" and "pong-a" in bot.model.last.said("assistant")
    await gone(first + started)
    assert not second.of(Notice)

    shutil.rmtree(bot.state / runtime / ("sessions" if runtime == "codex" else "projects"))
    assert (await caller.say("ping-b")).text == "pong-b" and "kiwi" not in bot.model.last.said()
    assert [notice.name for notice in caller.of(Notice)] == ["thread_gone"]
    assert (await caller.say("ping-c")).text == "pong-c" and not caller.of(Notice)


async def test_a_command_that_was_cut_short_is_not_taken_for_one_that_never_ran(bot, tools, start, runtime, marker):
    caller = start()
    command = f"echo ran >> runs.txt; sleep {marker}"
    bot.model.script(use(tools.shell(command)))
    first = caller.request("the long task")
    turn = asyncio.create_task(caller.runtime.run(first, caller))
    await until(lambda: bot.running(marker))
    turn.cancel()  # as /stop does, and a restart by the supervisor
    await asyncio.wait([turn])

    async def resume():
        (inputs := Inputs()).put(Input(first.id, "the long task", 0))
        assert (await caller.runtime.run(replace(first, inputs=inputs), caller)).outcome == "done"
        assert bot.model.last.said().count("the long task") == 1 and "outcome is unknown" in bot.model.last.said()

    await resume()
    [result] = bot.model.last.results
    assert re.search("interrupted|aborted", result) and "rejected" not in result

    if runtime == "claude":  # killed outright, it has not yet logged the command, nor even the message
        await caller.runtime.close()
        shutil.rmtree(bot.state / "claude/projects")
        await resume()
        assert command in bot.model.last.said() and not bot.model.last.results


async def test_an_answer_that_hits_the_output_limit_is_kept(bot, start, runtime):
    caller = start()
    bot.model.script(Reply("The start, ", finish="length"), "and the rest.")
    end = await caller.runtime.run(request := caller.request("write a lot"), caller)
    # Only Claude Code asks for the rest.
    expected = ("cut_off", "The start,") if runtime == "codex" else ("done", "The start, and the rest.")
    assert (end.outcome, end.text) == expected and not caller.of(Text)
    await caller.runtime.close()
    records = caller.runtime.records("s1")
    records.save_turn(request.id, replace(records.turn(request.id), end=None))
    assert await caller.runtime.read_back(request) == end


async def test_an_answer_does_not_wait_for_the_task_that_came_during_it(bot, tools, start, runtime):
    caller, rest = start(), asyncio.Event()
    if runtime == "codex":  # it drops a request for steering, but keeps the messages that are whole
        *events, completed = filter(None, responses_api.events(Reply("It is noon."), [], "test-model", 100))
        bot.model.script(Raw([*events, rest.wait(), completed]))
    else:
        bot.model.script(Reply("It is noon.", pause=rest.wait()))
    second = asyncio.Event()
    bot.model.script(Reply("Painted.", pause=second.wait()))
    turn = asyncio.create_task(caller.runtime.run(request := caller.request("what time is it?"), caller))
    await until(lambda: len(caller.of(TextDelta)) == (2 if runtime == "codex" else 1))
    request.inputs.put(Input(77, "now paint it", 0))
    await until(lambda: 77 in request.inputs.taken)
    if runtime == "claude":
        rest.set()
    await until(lambda: caller.of(Aside))
    second.set()
    end = await turn
    assert [aside.text for aside in caller.of(Aside)] == ["It is noon."] and not caller.of(Text)
    assert (end.text, end.used_inputs) == ("Painted.", [request.id, 77])


async def test_the_model_goes_back_to_the_default_and_each_request_counts_once(bot, start, runtime):
    caller = start(model=None)
    await caller.say("ping-a")
    default = bot.model.last.body["model"]
    await caller.say("ping-b", model="other-model")
    assert bot.model.last.body["model"] == "other-model"

    # Codex drops a request for steering, in a new process and in one that has had a turn.
    for _ in range(2):
        rest = asyncio.Event()
        caller.events.clear()
        bot.model.script(Reply("Half of it.", pause=rest.wait()), "Steered.")
        turn = asyncio.create_task(caller.runtime.run(request := caller.request("first"), caller))
        await until(lambda: caller.of(TextDelta))
        asked = len(bot.model.requests)
        request.inputs.put(Input(77, "second", 0))
        await until(lambda: 77 in request.inputs.taken)
        if runtime == "codex":
            await bot.asked(asked + 1)
        rest.set()
        assert (await turn).text == "Steered." and len(caller.of(Usage)) == (1 if runtime == "codex" else 2)
    assert bot.model.last.body["model"] == default

    caller.events.clear()
    assert await caller.runtime.compact(caller.request(""), caller) == Notice("compacted")
    assert [usage.total > 1000 for usage in caller.of(Usage)] == [True]


async def test_a_missing_login_or_program_says_what_to_do(bot, start, runtime, monkeypatch):
    assert await runtime_problem(start().runtime) == ""
    caller = start(base_url=None, api_key=None, model=None)
    login = "athlete codex login" if runtime == "codex" else "auth login"
    end = await caller.say("hello")
    assert end.outcome == "runtime_login" and end.detail.endswith(login)
    assert (await runtime_problem(caller.runtime)).endswith(login)
    if runtime == "codex":
        (bot.home / ".codex").mkdir()
        (bot.home / ".codex/auth.json").write_text(json.dumps({"OPENAI_API_KEY": "dummy-own-login"}))
        assert await runtime_problem(caller.runtime) == ""
    await caller.runtime.close()

    monkeypatch.setitem(sys.modules, "codex_cli_bin" if runtime == "codex" else "claude_agent_sdk", None)
    monkeypatch.setenv("PATH", str(bot.home / "bin"))
    end = await caller.say("hello", session="s2")
    assert (end.outcome, end.detail) == ("runtime_missing", f"pip install '.[{runtime}]', in athlete's source folder")
    assert end.detail in await runtime_problem(caller.runtime)


async def test_the_users_mcp_servers_are_offered(bot, tools, start, runtime):
    server = {"command": sys.executable, "args": [str(Path(__file__).parent / "support/mcp_server.py")]}
    servers = {"lab": server | {"env": {"MY_TOKEN": "token-of-the-server-123"}}, "absent": {"command": "no-such-thing"}}
    (bot.state / "mcp.json").write_text(json.dumps({"mcpServers": servers}))
    caller = start()
    [seen] = await caller.results(("mcp_lab_look" if runtime == "codex" else "mcp__lab__look", {}))
    assert "[athlete:secret] [] False" in seen
    [notice] = caller.of(Notice)
    assert notice.name == "tools_unavailable" and "no-such-thing" in notice.values["problems"]


async def test_stopping_at_start_up_and_recovering_a_steered_turn(bot, tools, start, runtime):
    caller = start()
    turn = asyncio.create_task(caller.say("never mind"))
    await until(programs)
    turn.cancel()
    await asyncio.wait([turn])
    assert turn.cancelled() and not programs()
    if runtime == "codex":  # what it leaves if it is killed while it first fills its database
        await (await Server.start(caller.runtime.setup, caller.runtime.setup.settings())).close()
        (bot.state / "codex/athlete.ready").unlink()
        shutil.rmtree(bot.state / "codex/sessions", ignore_errors=True)
        with contextlib.closing(sqlite3.connect(next(bot.state.glob("codex/state_*.sqlite")))) as db, db:
            assert db.execute(
                "UPDATE backfill_state SET status = 'running', updated_at = ?", [int(time.time())]
            ).rowcount

    request = caller.request("first")
    bot.model.script(use(tools.shell("touch began; until [ -e go ]; do sleep 0.02; done")))
    bot.model.brain = lambda asked: "Both done." if "and this" in str(asked.messages) else "One done."
    turn = asyncio.create_task(caller.runtime.run(request, caller))
    await until((bot.project / "began").exists)
    request.inputs.put(Input(77, "and this", 0))
    await until(lambda: 77 in request.inputs.taken)
    (bot.project / "go").touch()
    end = await turn
    assert end.text == "Both done." and end.used_inputs == [request.id, 77] and not caller.of(Notice)
    assert "and this" in [each.text for each in await caller.runtime.transcript("s1", "")]

    # As if the bot had died before it stored the end, and a terminal had used the session since.
    records = caller.runtime.records("s1")
    records.save_turn(request.id, replace(records.turn(request.id), end=None))
    await caller.say("later")
    await caller.runtime.close()
    assert await caller.runtime.read_back(request) == end
    assert await caller.runtime.read_back(caller.request("not begun")) is None
