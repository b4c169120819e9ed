"""The installed command: handing a chat's thread to the Codex CLI."""

import asyncio
import subprocess
import sys

import pytest

from athlete.runtimes.codex.handoff import place_of_thread
from tests.support.model_server import Reply, use
from tests.support.runtimes import run_on
from tests.support.screen import Screen
from tests.support.waiting import until


async def test_the_codex_cli_takes_the_chats_thread_and_gives_it_back(sandboxed, unused_tcp_port):
    bot = sandboxed
    tools = await run_on(bot, "codex")
    await bot.start()
    # The CLI fetches announcements from the internet, and does not exit while it is looking the host up.
    bot.env["HTTPS_PROXY"] = f"http://127.0.0.1:{unused_tcp_port}"
    await bot.ask("/new")
    # The chat has no thread yet.
    status, out, errors = await bot.cli(
        "codex", "exec", "--color", "never", "-c", "hide_agent_reasoning=true", "--skip-git-repo-check", "ping-exec"
    )
    assert (status, out) == (0, "pong-exec\n"), errors

    assert await bot.ask("ping-chat") == "pong-chat"
    assert "pong-exec" in bot.model.last.said("assistant") and "send_file" in bot.model.last.tools

    with Screen(bot, "codex") as screen:
        await screen.shows("Open restricted")
        await until(lambda: "Open restricted" not in screen.text or screen.type("\r"))  # it drops early keys
        await screen.shows("pong-chat")
        (bot.state / ".env").write_text("# PRIVATE\n")
        bot.model.script(use(tools.shell("cat .athlete/.env; echo looked")))
        screen.type("\x1b[200~ping-terminal\x1b[201~")
        await screen.shows("ping-terminal")
        screen.type("\r")
        await screen.shows("pong-terminal")
        assert "looked" in bot.model.last.results[-1] and "PRIVATE" not in bot.model.last.results[-1]
        assert "terminal is running a task in this session" in await bot.ask("ping-meanwhile")
        assert "ping-meanwhile" not in bot.model.last.said()
        screen.type("\x04")
        assert await screen.status() == 0
    assert (await bot.shown("pong-meanwhile")).text == "pong-meanwhile"
    assert "ping-terminal" in bot.model.last.said() and "pong-terminal" in bot.model.last.said("assistant")
    assert len(list(bot.state.glob("codex/sessions/**/*.jsonl"))) == 1 and not bot.showing("pong-terminal")

    # Codex's default model can write to the user and go on working.
    await bot.ask("/model gpt-6.2-sol")
    heard = asyncio.Event()
    bot.model.script(use(("send_message_to_user_async", {"message": "Halfway."})), Reply("Done.", pause=heard.wait()))
    assert await bot.ask("go on") == "Halfway."
    heard.set()
    assert not (await bot.shown("Done.")).silent and bot.model.last.body["model"] == "gpt-6.2-sol"
    status, out, _ = await bot.cli("codex", "--version")
    assert status == 0 and out.startswith("codex-cli")


@pytest.mark.parametrize(
    ("arguments", "place"),
    [("", 0), ("-m login hello", 2), ("-c a=b exec --json hi", 4), ("exec -", 1)]
    + [(other, None) for other in ("login", "-c a=b mcp list", "exec resume --last", "resume", "exec --help")],
)
def test_the_thread_goes_where_the_cli_takes_it(arguments, place):
    assert place_of_thread(arguments.split()) == place


async def test_choosing_a_runtime_loads_no_other_and_no_sdk(tmp_path):
    code = (
        "import sys, pathlib; from athlete.cli.project import opened; from athlete.cli.agent import assemble\n"
        "with opened(pathlib.Path()) as project: print(assemble(project).runtime.name)\n"
        "print([name for name in sys.modules if 'claude_agent' in name or name.endswith(('.native', '.codex'))])"
    )
    env = {"HOME": str(tmp_path), "ATHLETE_RUNTIME": "claude", "ATHLETE_SANDBOX": "off"}
    run = await asyncio.to_thread(
        subprocess.check_output, [sys.executable, "-c", code], cwd=tmp_path, env=env, text=True
    )
    assert run == "claude\n['athlete.store.migrations.native']\n"
