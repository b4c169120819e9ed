"""The web, MCP, skills, jobs, voice, memory, routines and undo, each on a small and a large input."""

import json
import sys
from pathlib import Path

from aiohttp import web

from benchmarks.measure import milliseconds, report, run
from benchmarks.tools import timed
from tests.support.model_server import write
from tests.support.waiting import until


async def serving(bot, answer):
    app = web.Application(client_max_size=2**26)
    app.router.add_route("*", "/{name:.*}", answer)
    return f"http://127.0.0.1:{await bot.serve(app)}"


async def pages(bot):
    async def page(request):
        numbers = range(int(request.match_info["name"]))
        body = "".join(f"<p>Paragraph {n} has <a href='/{n}'>a link</a> and {'some words ' * 8}</p>" for n in numbers)
        return web.Response(text=f"<html><body><article>{body}</article></body></html>", content_type="text/html")

    url = await serving(bot, page)
    await bot.start(progress="off", web_allowed_hosts="127.0.0.1")
    for count in (100, 1000, 10_000):
        await timed(bot, f"web_fetch, {count:,} paragraphs", ("web_fetch", {"url": f"{url}/{count}"}))


async def servers_and_jobs(bot):
    bot.state.mkdir()
    server = {"command": sys.executable, "args": [str(Path(__file__).parents[1] / "tests/support/mcp_server.py")]}
    (bot.state / "mcp.json").write_text(json.dumps({"mcpServers": {"t": server}}))
    await bot.start(progress="off")
    for which in ("the first, which starts its server", "a later one"):
        await timed(bot, f"an MCP call: {which}", ("mcp_t_look", {}))
    await timed(bot, "job_start", ("job_start", {"command": "sleep 60"}))


async def skills(bot):
    await bot.start(progress="off")
    for count in (10, 100):
        for number in range(count):
            (folder := bot.project / f"skills/s{number}").mkdir(parents=True, exist_ok=True)
            (folder / "SKILL.md").write_text(f"---\ndescription: Skill {number}\n---\n" + "A step.\n" * 200)
        report(f"message to reply, {count} skills", await milliseconds(bot.ping, 9), "ms")


async def voice(bot):
    async def transcribe(request):
        await request.read()
        return web.json_response({"text": "Heard."})

    bot.model.brain = "Over."
    await bot.start(progress="off", transcription_base_url=f"{await serving(bot, transcribe)}/v1")

    async def speak(size):
        seen = len(bot.showing("Over."))
        bot.say(None, voice=bot.telegram.store(b"OggS" * (size // 4), mime_type="audio/ogg", file_name="a.oga"))
        await until(lambda: len(bot.showing("Over.")) > seen)

    for size in (10**5, 10**7):
        report(f"a voice note of {size:,} bytes", await milliseconds(lambda size=size: speak(size), 3), "ms")


async def desk(bot):
    await bot.start(progress="off")
    await bot.ask("/memory add I like tea")
    for count in (100, 10_000):
        facts = "".join(f"- Fact {number} is about the usual things\n" for number in range(count))
        (bot.state / "memory/owner/MEMORY.md").write_text(facts)
        report(f"message to reply, {count:,} facts", await milliseconds(bot.ping, 9), "ms")
        report("  /memory search", await milliseconds(lambda: bot.ask("/memory search 77"), 3), "ms")
        report("  athlete memory search", await milliseconds(lambda: bot.cli("memory", "search", "77"), 3), "ms")
    made = 0
    for count in (5, 50):
        reminder = "routine", "add", "Stretch", "--at", "2999-01-01", "--reminder"
        added, made = await milliseconds(lambda reminder=reminder: bot.json(*reminder), count - made), count
        report(f"athlete routine add, up to {count}", added, "ms")
        report("  /routines", await milliseconds(lambda: bot.ask("/routines"), 3), "ms")


async def undo(bot):
    await bot.start(progress="off")
    for count in (5, 50):
        await bot.try_calls(*(write(f"{count}/{number}.md", "A line.\n" * 1000) for number in range(count)))
        report(f"athlete changes, {count} files", await milliseconds(lambda: bot.cli("changes"), 3), "ms")
        report("  /undo", await milliseconds(lambda: bot.ask("/undo"), 1), "ms")
        assert not list(bot.project.glob(f"{count}/*"))


if __name__ == "__main__":
    run(pages, servers_and_jobs, skills, voice, desk, undo)
