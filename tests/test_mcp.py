import asyncio
import contextlib
import json
import os
import re
import shutil
import socket
import sys
from pathlib import Path

import psutil
import pytest
from aiohttp import web

from athlete.config import load_settings
from athlete.config.mcp import McpServer
from athlete.tools.errors import ToolError
from athlete.tools.groups import Group
from athlete.tools.list_files import ListFiles
from athlete.tools.registry import Registry
from tests.support.model_server import read, todo, use
from tests.support.waiting import until

SERVER = str(Path(__file__).parent / "support" / "mcp_server.py")
TOKEN = "dummy-mcp-token-0123456789"


def configure(bot, **servers):
    bot.state.mkdir()
    (bot.state / "mcp.json").write_text(json.dumps({"mcpServers": servers}))


async def test_a_stdio_server_follows_the_rules_and_its_failures_are_tool_errors(bot, marker):
    bot.env["SOME_TOKEN"] = TOKEN
    configure(
        bot,
        t={"command": sys.executable, "args": [SERVER, marker], "env": {"MY_TOKEN": "${SOME_TOKEN}"}},
        mute={"command": "sleep", "args": [marker], "timeout_seconds": 0.2},
        loud={"command": "sh", "args": ["-c", "echo no database >&2"]},
        absent={"command": "no-such-program"},
    )
    put = "mcp_t_put", {"path": str(bot.project / "a.py")}
    bot.model.script(use(("load_tools", {"group": "mcp_t"}), put, ("mcp_t_look", {})), "Looked.")
    await bot.start()
    assert not bot.running(marker)
    await bot.ask("go")
    loaded, unplanned, looked = bot.model.last.results
    assert "mcp_t_look" in loaded and "PLAN_REQUIRED" in unplanned and "[athlete:secret] [] False" in looked
    assert not re.search(r"\$ref|\$defs|null", json.dumps(bot.model.last.body["tools"]))

    results = await bot.try_calls(
        ("mcp_t_die", {}),
        put,
        ("mcp_t_look", {"repeat": 200_000}),
        ("mcp_t_look", {"repeat": "many"}),
        *(("load_tools", {"group": name}) for name in ("mcp_mute", "mcp_loud", "mcp_absent")),
    )
    causes = ["MCP_FAILED", "put", "Shortened", "MCP_ERROR", "no answer within 0.2 s", "no database", "not installed"]
    assert [cause for cause, result in zip(causes, results, strict=True) if cause not in result] == []
    assert "Not verified: a.py" in bot.texts()[-1]

    bot.model.script(use(("mcp_t_nap", {})))
    bot.say("nap")
    await bot.shown("mcp_t_nap")
    assert await bot.ask("/stop") == "Stopped."
    assert not bot.running(marker)


async def test_a_server_whose_code_the_agent_can_change_is_sandboxed(sandboxed):
    bot = sandboxed
    shutil.copy(SERVER, bot.project / "server.py")
    configure(bot, t={"command": sys.executable, "args": ["server.py"]})
    await bot.start()
    state, own = await bot.try_calls(*(("mcp_t_look", {"path": path}) for path in (".athlete/state.db", "server.py")))
    assert "False" in state and "True" in own


async def test_an_http_server_may_be_down_fail_or_restart(bot):
    for port in range(21_000, 21_100):  # below the ports that the other tests' connections take
        with contextlib.suppress(OSError), socket.create_server(("127.0.0.1", port)):
            break

    async def serve():
        process = await asyncio.create_subprocess_exec(sys.executable, SERVER, str(port))
        await until(lambda: any(each.status == "LISTEN" for each in psutil.Process(process.pid).net_connections()))
        return process

    async def unavailable(_):
        raise web.HTTPServiceUnavailable

    failing = web.Application()
    failing.router.add_route("*", "/mcp", unavailable)
    addresses = {"h": port, "f": await bot.serve(failing)}
    configure(bot, **{name: {"type": "http", "url": f"http://127.0.0.1:{at}/mcp"} for name, at in addresses.items()})
    await bot.start()
    assert all("MCP_FAILED" in result for result in await bot.try_calls(("mcp_h_look", {}), ("mcp_f_look", {})))
    for name in "ab":
        process = await serve()
        try:
            await bot.try_calls(("mcp_h_put", {"path": str(bot.project / f"{name}.txt")}))
        finally:
            process.kill()
            await process.wait()
        assert (bot.project / f"{name}.txt").exists()


async def test_the_browser_clicks_and_its_screenshot_reaches_the_chat(bot):
    if not (program := shutil.which("playwright-mcp")) or not shutil.which("chromium"):
        assert not os.environ.get("REQUIRE_ALL"), "playwright-mcp and chromium are needed"
        pytest.skip("playwright-mcp or chromium is not installed")

    async def page(_):
        return web.Response(text="<button onclick='this.innerText=6*7'>Go</button>", content_type="text/html")

    app = web.Application()
    app.router.add_get("/", page)
    bot.env["PATH"] += "".join(f":{Path(each).parent}" for each in (program, shutil.which("node")))
    browser = "mcp_playwright_browser_"

    def last(pattern):
        return re.search(pattern, bot.model.last.results[-1])[1]

    bot.model.script(
        use(todo(), (browser + "navigate", {"url": f"http://127.0.0.1:{await bot.serve(app)}/"})),
        lambda _: use(read(last(r"\((/\S+\.yml)\)"))),
        lambda _: use((browser + "click", {"target": last(r'"Go" \[ref=(\w+)')}), (browser + "snapshot", {})),
        use(todo("completed"), (browser + "take_screenshot", {})),
        lambda _: use(("send_file", {"path": last(r"send_file, as (\S+)")})),
        "Clicked.",
    )
    await bot.start(browser="on")
    assert await bot.ask("go") == "Clicked."
    assert any('button "42"' in result for result in bot.model.last.results)
    assert [bubble.content[:4] for bubble in bot.chat() if bubble.file_name] == [b"\x89PNG"]
    assert bot.model.last.images and bot.model.last.tools[0].startswith(browser)


@pytest.mark.parametrize(
    ("text", "problem"),
    [
        ('\ufeff{\r\n// mine\r\n"McpServers": {"a": {"Command": "x", "args": [1,],},},}', ""),
        ('{"mcpServers": {"a": {"command": "x", "args": ["1"]}, "b": {"url": "http://h", "disabled": true}}}', ""),
        (
            '{"mcpServers": {"a": {"command": "x", "args": ["1"]}, "b": {"command": "x", "args": "1"}}}',
            "b is off: args",
        ),
        (
            '{"mcpServers": {"a": {"command": "x", "args": ["1"]}, "b": {"url": "${UNSET_ONE}"}}}',
            "UNSET_ONE is not set",
        ),
        ('{\n"mcpServers": {"a" {}}}', "is not JSON at line 2"),
        ('{"a": {"command": "x"}}', 'no "mcpServers"'),
    ],
)
def test_the_file_is_read_as_people_type_it(tmp_path, monkeypatch, text, problem):
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path))
    (tmp_path / ".athlete").mkdir()
    (tmp_path / ".athlete" / "mcp.json").write_text(text)
    settings, warnings = load_settings(tmp_path)
    assert [problem in warning for warning in warnings] == [True] * bool(problem)
    expected = {"a": ("x", ["1"])} if '"args"' in text else {}
    assert {name: (each.command, each.args) for name, each in settings.mcp_servers.items()} == expected


def test_a_servers_secrets_are_found_in_the_usual_places():
    headers = {"Cookie": "session=cookie-value-123; theme=dark", "Authorization": "Bearer bearer-value-123"}
    found = McpServer(env={"DB_PASS": "db pass 123", "MODE": "production"}, headers=headers).secrets()
    assert {"cookie-value-123", "bearer-value-123", "db pass 123"} <= set(found) and "production" not in found


@pytest.mark.parametrize(("count", "room"), [(70, 10**6), (10, 3000)], ids=["count", "size"])
async def test_too_many_tools_unload_the_oldest_group(count, room):
    def group(name):
        return Group(name, "", lambda: [ListFiles] * count)

    registry = Registry([], [group("a"), group("b")], loaded := [], read_only=False, room=room)
    await registry.load("a")
    await registry.load("b")
    assert loaded == ["b"] and len(registry.schemas()) == count
    with pytest.raises(ToolError, match="GROUP_TOO_LARGE"):
        await Registry([], [group("a")], [], read_only=False, room=1000).load("a")
