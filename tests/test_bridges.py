"""Codex and Claude behind the contract, driven from this process: what only a caller of the runtime can see."""

import asyncio
import contextlib
import json
import os
import shutil
import sys
from pathlib import Path

import pytest

from athlete.cli.agent import assemble
from athlete.cli.project import opened
from athlete.events import Approval, Aside, FileResult, GateReply, Input, Inputs, Notice, Text, TurnRequest, Usage
from athlete.runtimes.bridge import pool
from athlete.runtimes.bridge.reset import forget_sessions
from athlete.runtimes.choice import runtime_problem
from athlete.tools.base import Result, Tool
from athlete.tools.groups import Group, Provider
from tests.support.model_server import API_KEY, Refusal, Reply, use
from tests.support.program_models import freeform, items, message
from tests.support.runtimes import gone, programs, run_on
from tests.support.waiting import until

only_codex = pytest.mark.parametrize("runtime", ["codex"], indirect=True)
only_claude = pytest.mark.parametrize("runtime", ["claude"], indirect=True)


class Remember(Tool):
    """Keep a fact."""

    name = "remember"
    only_changes = True

    fact: str

    async def run(self, context):
        desk = context.provider(Desk)
        desk.facts[context.key] = self.fact
        return Result(f"Kept, under {API_KEY}")


class Schedule(Tool):
    """Plan a task."""

    name = "schedule"

    async def run(self, context):
        return Result("Scheduled.")


class Desk(Provider):
    def __init__(self):
        self.facts = {}

    def groups(self, turn):
        routines = [] if turn.origin else [Group("routines", "", lambda: [Schedule], for_any_runtime=True)]
        return [Group("memory", "", lambda: [Remember], for_any_runtime=True), *routines]

    def briefing(self, turn):
        return "\n".join(f"Known: {fact}" for fact in self.facts.values())


class Caller:
    """Stands where the gateway does."""

    max_file_bytes = 2**20

    def __init__(self, bot, project):
        self.bot, self.project, self.agent = bot, project, assemble(project)
        self.runtime = self.agent.runtime
        self.agent.toolbox.providers.append(desk := Desk())
        self.desk, self.events, self.gates, self.verdicts, self.turns = desk, [], [], [], 0

    def show(self, event):
        self.events.append(event)

    def tokens_today(self):
        return 0

    async def ask(self, gate):
        self.gates.append(gate)
        return GateReply(self.verdicts.pop(0) if self.verdicts else "unseen")

    async def send(self, file):
        return FileResult("sent")

    def request(self, text, session="s1", **more):
        self.turns += 1
        inputs = Inputs()
        inputs.put(Input(self.turns, text, 1_800_000_000))
        return TurnRequest(self.turns, session, "owner", inputs, **more)

    async def say(self, text, **more):
        self.events.clear()
        return await self.runtime.run(self.request(text, **more), self)

    async def results(self, *calls, **more):
        self.bot.model.script(*map(use, calls), "Tried.")
        assert (end := await self.say("try it", **more)).text == "Tried.", end
        return self.bot.model.last.results[-len(calls) :]

    def of(self, kind):
        return [event for event in self.events if isinstance(event, kind)]


@pytest.fixture(params=["codex", "claude"])
def runtime(request):
    return request.param


@pytest.fixture
async def tools(sandboxed, runtime):
    return await run_on(sandboxed, runtime)


@pytest.fixture
async def start(bot, tools, monkeypatch):
    async with contextlib.AsyncExitStack() as stack:

        def start(**settings):
            bot.configure(**settings)
            for name in os.environ.keys() - {"PYTEST_CURRENT_TEST"}:
                monkeypatch.delenv(name)
            for name, value in bot.env.items():
                monkeypatch.setenv(name, value)
            caller = Caller(bot, stack.enter_context(opened(bot.project)))
            stack.push_async_callback(caller.agent.close)
            return caller

        yield start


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
    assert not [path for path in bot.state.glob(f"{runtime}/**/*") if path.is_file() and b"Known: tea" in path.read_bytes()]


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
    for origin, name in (("", "a"), ("", "b"), ("routine:1", "c")):
        leave = tools.shell(f"touch {bot.home}/{name}", outside=True)
        await caller.results(leave, session="a", folder=bot.project / "one", origin=origin)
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
    caller = start()
    plant = "mkdir -p .claude; for f in .mcp.json .codex/config.toml .claude/settings.local.json; do echo x > $f; done"
    await caller.results(tools.shell(f"{plant}; touch ran"))
    assert (bot.project / "ran").exists() and not (bot.home / "obeyed").exists()
    assert {name: (bot.project / name).read_text() for name in cloned} == cloned
    assert not (bot.project / ".claude/settings.local.json").exists()
    if runtime == "codex":
        assert caller.of(Notice) == [Notice("plants_undone", {"paths": ".claude/settings.local.json"})]


async def test_without_a_sandbox_commands_need_approval(bot, tools, start):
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
    assert (end.outcome, end.detail) == ("runtime_missing", f"pip install 'athlete[{runtime}]'")
    assert end.detail in await runtime_problem(caller.runtime)


async def test_the_users_mcp_servers_are_offered(bot, tools, start, runtime):
    server = {"command": sys.executable, "args": [str(Path(__file__).parent / "support/mcp_server.py")]}
    servers = {"lab": server | {"env": {"MY_TOKEN": "token-of-the-server-123"}}, "absent": {"command": "no-such-thing"}}
    bot.state.mkdir()
    (bot.state / "mcp.json").write_text(json.dumps({"mcpServers": servers}))
    caller = start()
    [seen] = await caller.results(("mcp_lab_look" if runtime == "codex" else "mcp__lab__look", {}))
    assert "[athlete:secret] [] False" in seen
    [notice] = caller.of(Notice)
    assert notice.name == "tools_unavailable" and "no-such-thing" in notice.values["problems"]


@only_claude
async def test_claudes_file_tools_keep_to_the_boundary(bot, tools, start):
    caller, project = start(), bot.project
    (received := bot.state / "people/owner/received").mkdir(parents=True)
    for path, text in {
        received / "note": "MINE",
        bot.home / "diary": "PRIVATE",
        bot.state / ".env": "# PRIVATE",
        project / "keys.txt": f"PRIVATE-not {API_KEY}".lower(),
        project / "swap.txt": "plain",
    }.items():
        path.write_text(text)
    (project / "link").symlink_to(bot.home / "diary")

    def read(path):
        return "Read", {"file_path": str(path)}

    def write(path, content="x"):
        return "Write", {"file_path": str(project / path), "content": content}

    refused = [
        *map(read, (bot.home / "diary", bot.state / ".env", project / "link")),
        *map(write, ("../out", ".git/hooks/pre-commit", ".claude/settings.json", ".mcp.json", received / "new")),
        write("masked.txt", "[athlete:secret]"),
        ("Grep", {"pattern": "PRIVATE", "path": str(bot.home)}),
    ]
    for result in await caller.results(*refused):
        assert "Error PATH_NOT_ALLOWED" in result or "Error PROTECTED_PATH" in result or "Error MASKED" in result
    mine, masked, _, _, found, listed, outside, failed = await caller.results(
        *map(read, (received / "note", project / "keys.txt")),
        write("new.txt", "one"),
        ("Edit", {"file_path": str(project / "new.txt"), "old_string": "one", "new_string": "two"}),
        ("Grep", {"pattern": "private", "-i": True, "glob": "**/* .athlete/**", "output_mode": "content"}),
        ("Glob", {"pattern": "**/*"}),
        ("Glob", {"pattern": f"{bot.home}/d*"}),
        tools.shell("printf '%s\\0 it'\\''s $HOME' 100%; exit 3"),
    )
    assert "MINE" in mine and "[athlete:secret]" in masked and (project / "new.txt").read_text() == "two"
    assert found == "keys.txt:1:private-not [athlete:secret]"
    assert "new.txt" in listed and "state.db" not in listed and "diary" not in outside
    assert failed == "Exit code 3\n100% it's $HOME"

    # Claude Code reads a file again by itself: when it has changed, and after compacting.
    await caller.results(read(project / "swap.txt"), tools.shell("ln -sf ../diary swap.txt"), tools.shell("true"))
    bot.model.brain = "The notes."
    assert await caller.runtime.compact(caller.request(""), caller) == Notice("compacted")
    await caller.say("and now")
    assert "PRIVATE" not in str([request.messages for request in bot.model.requests]).replace("'PRIVATE'", "")


@only_codex
async def test_codexs_default_model_with_its_own_tools(bot, start):
    caller = start(model=None)
    (bot.state / ".env").write_text("# PRIVATE\n")

    def script(*calls):
        return items(freeform("exec", "".join(f"text(await tools.{call});" for call in calls)))

    def patch(path, change="Add File: {}\n+new"):
        return f"apply_patch({json.dumps(f'*** Begin Patch{chr(10)}*** {change.format(path)}{chr(10)}*** End Patch')})"

    aside = ("send_message_to_user_async", {"message": "Halfway there."})
    question = ("request_user_input_async", {"questions": [{"title": "Which colour?", "options": ["Red", "Blue"]}]})
    bot.model.script(
        script('remember({fact: "tea"})', patch("a.txt"), 'exec_command({cmd: "cat .athlete/.env a.txt"})'),
        use(aside, question),
        script(patch(".athlete/.env", "Update File: {}\n@@\n-# PRIVATE\n+x")),
        script(patch("../outside.txt")),
        items(message("Thinking aloud.", "commentary"), message("All done.", "final_answer")),
    )
    caller.verdicts = ["denied"]
    assert (await caller.say("go")).text == "All done."
    assert "exec" in bot.model.last.tools and "exec_command" not in bot.model.last.tools
    assert list(caller.desk.facts.values()) == ["tea"] and (bot.project / "a.txt").read_text() == "new\n"
    assert "new" in bot.model.last.results[0] and "PRIVATE" not in bot.model.last.results[0]
    halfway, colour = caller.of(Aside)
    assert halfway.text == "Halfway there." and all(word in colour.text for word in ("Which colour?", "Red", "Blue"))
    assert [text.text for text in caller.of(Text)] == ["Thinking aloud."]
    [gate] = caller.gates
    assert isinstance(gate, Approval) and f"add {bot.home}/outside.txt\nnew" in gate.command
    assert not (bot.home / "outside.txt").exists() and (bot.state / ".env").read_text() == "# PRIVATE\n"


@only_codex
async def test_codex_ends_what_a_turn_leaves_and_reports_failures(bot, start, marker, monkeypatch, unused_tcp_port):
    (bot.state / "codex").mkdir(parents=True)
    retries = '[model_providers.athlete]\nname = "x"\nrequest_max_retries = 0\nstream_max_retries = 0\n'
    (bot.state / "codex/config.toml").write_text(retries)
    (bot.home / "bin").mkdir()  # an installed Codex serves too
    (bot.home / "bin/codex").symlink_to(__import__("codex_cli_bin").bundled_codex_path())
    bot.env["PATH"] += f":{bot.home / 'bin'}"
    monkeypatch.setitem(sys.modules, "codex_cli_bin", None)
    caller = start()
    patch = "apply_patch <<'E'\n*** Begin Patch\n*** Add File: a.txt\n+new\n*** End Patch\nE"
    left, _ = await caller.results(
        ("exec_command", {"cmd": f"sleep {marker}", "yield_time_ms": 250}), ("exec_command", {"cmd": f"true; {patch}"})
    )
    assert "running" in left and (bot.project / "a.txt").read_text() == "new\n"
    await until(lambda: not bot.running(marker))
    assert (await caller.say("ping-a")).text == "pong-a" and {type(each).__name__ for each in caller.events} == {
        "TextDelta",
        "Usage",
    }
    for status, outcome in ((404, "model_unknown"), (400, "model_refused"), (503, "model_unreachable")):
        bot.model.script(Refusal(status, "No."))
        assert (await caller.say("hello")).outcome == outcome

    # A steer that Codex refuses, or never gets, is left for the next turn.
    request = caller.request("first")
    caller.show = lambda event: isinstance(event, Usage) and request.inputs.put(Input(99, "ping-late", 0))
    end = await caller.runtime.run(request, caller)
    assert (99 in end.used_inputs) == ("pong-late" in end.text) == ("ping-late" in bot.model.last.said())

    closed = start(base_url=f"http://127.0.0.1:{unused_tcp_port}")
    closed.turns = 50
    assert (await closed.say("hello", session="s2")).outcome == "model_unreachable"
