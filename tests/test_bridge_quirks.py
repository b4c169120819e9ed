"""What only one of the two programs does."""

import asyncio
import importlib
import json
import re
import sys
import time

import pytest

from athlete.events import Approval, Aside, Input, Notice, Text, Usage
from athlete.runtimes.bridge.records import SessionRecord
from athlete.runtimes.codex.server import Server
from tests.support.caller import start as start
from tests.support.model_server import API_KEY, Refusal, use
from tests.support.program_models import freeform, items, message
from tests.support.runtimes import tools as tools
from tests.support.waiting import until

only_codex = pytest.mark.parametrize("runtime", ["codex"])
only_claude = pytest.mark.parametrize("runtime", ["claude"])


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


@only_claude
async def test_claude_gets_the_whole_of_an_odd_or_long_result(bot, tools, start):
    caller = start()
    outputs = {"colours": "\x1b[31m50%\r100%\x1b[0m", "quotes": "'" * 15_000, "long": "汉字\n" * 5000 + "THE END"}
    for name, text in outputs.items():
        (bot.project / name).write_text(text)
    colours, quotes, long = await caller.results(*(tools.shell(f"cat {name}") for name in outputs))
    assert (colours, quotes) == (outputs["colours"], outputs["quotes"])

    saved = re.search(r"saved to: (.+)", long)[1]
    read = "Read", {"file_path": saved, "offset": 5000}
    found = "Grep", {"path": saved, "pattern": "END", "output_mode": "content"}
    assert all("THE END" in result for result in await caller.results(read, found))
    [refused] = await caller.results(read, session="another")
    assert "PATH_NOT_ALLOWED" in refused


@only_codex
async def test_codexs_default_model_with_its_own_tools(bot, start, marker):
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

    # A subagent is confined too, and ends with the turn.
    main = bot.model.last.headers["thread-id"]

    async def brain(request):
        if request.headers["thread-id"] != main:
            if not request.results:
                return use(("no_such_tool", {}))
            return script(f'exec_command({{cmd: "cat .athlete/.env > got; sleep {marker}", yield_time_ms: 30000}})')
        await until(lambda: bot.running(marker))
        return "Delegated."

    task = json.dumps({"task_name": "t", "message": "Do it.", "fork_turns": "none"})
    call = {"type": "function_call", "call_id": "s", "namespace": "collaboration", "name": "spawn_agent"}
    bot.model.script(items(call | {"arguments": task}))
    bot.model.brain = brain
    assert (await caller.say("delegate")).text == "Delegated."
    assert len(caller.of(Usage)) == 2  # the subagent's first request, and the answer
    assert not bot.running(marker) and (bot.project / "got").read_text() == ""
    assert sorted(path.name for path in bot.project.iterdir()) == [".athlete", "a.txt", "got"]


@only_codex
async def test_two_chats_on_codex_share_a_folder_without_git(bot, tools, start):
    caller = start()
    bot.model.script(use(tools.shell("touch began; until [ -e go ]; do sleep 0.02; done; git init -q; ls -A .git")))
    slow = asyncio.create_task(caller.say("wait", session="a"))
    await until((bot.project / "began").exists)
    await caller.results(tools.shell("git init -q; true"), session="b")
    # The first chat's next command would fail if these went while its sandbox is starting.
    for folder in (bot.project, bot.state / "people/owner", bot.state / "people/owner/cache"):
        assert {".git", ".codex", ".agents", ".aws"} <= {path.name for path in folder.iterdir()}
    (bot.project / "go").touch()
    assert (await slow).outcome == "done" and "HEAD" not in bot.model.last.results[-1].split()
    assert sorted(path.name for path in bot.project.iterdir()) == [".athlete", "began", "go"]

    caller.verdicts = ["approved"]
    await caller.results(tools.shell("git init -q", outside=True))
    assert "No commits yet" in (await caller.results(tools.shell("git status")))[0]

    (inner := bot.project / "inner").mkdir()
    bot.model.script(lambda _: " ".join(sorted(path.name for path in inner.iterdir())))
    assert (await caller.say("look", session="c", folder=inner)).text == ".agents .aws .codex"


@only_codex
async def test_codex_ends_what_a_turn_leaves_and_reports_failures(bot, start, marker, monkeypatch, unused_tcp_port):
    (bot.home / "bin").mkdir()  # an installed Codex serves too
    (bot.home / "bin/codex").symlink_to(importlib.import_module("codex_cli_bin").bundled_codex_path())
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

    # This text comes as the turn ends, so Codex refuses it as steering, and it is left for the next turn.
    request = caller.request("first")
    [log] = bot.state.rglob("rollout*.jsonl")
    finished = log.read_text().count("task_complete")

    def write_late(event):
        if isinstance(event, Usage):
            deadline = time.monotonic() + 10
            while log.read_text().count("task_complete") == finished and time.monotonic() < deadline:
                time.sleep(0.005)  # the loop must not hear of the end first
            request.inputs.put(Input(99, "ping-late", 0))

    with monkeypatch.context() as patched:
        patched.setattr(caller, "show", write_late)
        end = await caller.runtime.run(request, caller)
    assert (end.outcome, end.used_inputs) == ("done", [request.id]) and "ping-late" not in bot.model.last.said()

    # A Codex that athlete did not start has the thread.
    await caller.runtime.close()
    other = await Server.start(caller.runtime.setup, caller.runtime.setup.settings())
    thread = caller.runtime.records("s1").session().thread
    await other.call("thread/resume", threadId=thread, excludeTurns=True, permissions=":read-only")
    turn = asyncio.create_task(caller.say("ping-b"))
    await until(lambda: caller.of(Notice))
    unsaved = (await other.call("thread/start"))["thread"]["id"]
    await other.close()
    assert (await turn).text == "pong-b" and [notice.name for notice in caller.of(Notice)] == ["thread_in_use"]

    # A thread that never had a turn can be neither read nor resumed, and nothing is lost with it.
    caller.runtime.records("s3").save_session(SessionRecord(unsaved))
    assert await caller.runtime.transcript("s3", "") == []
    assert (await caller.say("ping-c", session="s3")).text == "pong-c" and not caller.of(Notice)

    closed = start(base_url=f"http://127.0.0.1:{unused_tcp_port}")
    closed.turns = 50
    assert (await closed.say("hello", session="s2")).outcome == "model_unreachable"
