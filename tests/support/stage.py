"""The installed `athlete` command as a real process, in a temporary home, between the stand-in servers."""

import asyncio
import contextlib
import json
import os
import signal
import sys
import time
from datetime import datetime
from pathlib import Path

import psutil
from aiohttp import web

from tests.support.feishu_server import APP_ID, APP_SECRET, FeishuServer
from tests.support.model_server import API_KEY, ModelServer, todo, use
from tests.support.telegram_server import TOKEN, TelegramServer
from tests.support.waiting import changed, until

ATHLETE = os.environ.get("ATHLETE_UNDER_TEST") or str(Path(sys.executable).with_name("athlete"))
OWNER, OTHER, STRANGER = 1001, 1002, 6666


async def _end(process):
    with contextlib.suppress(ProcessLookupError):
        process.kill()
    await process.wait()


class Stage:
    def __init__(self, folder, channel="telegram"):
        self.home = folder.resolve() / "home"
        self.project = self.home / "project"
        self.project.mkdir(parents=True)
        self.state = self.project / ".athlete"
        self.telegram, self.feishu = TelegramServer(), FeishuServer()
        self.platform = getattr(self, channel)
        self.model = ModelServer()
        self.command = [channel, "serve"]
        self.log = ""
        self.process = None
        self._cleanup = contextlib.AsyncExitStack()
        self._pings = 0

    async def __aenter__(self):
        self.telegram_port = await self.serve(self.telegram.app)
        self.feishu_port = await self.serve(self.feishu.app)
        self.env = {
            "PATH": f"{Path(sys.executable).parent}:/usr/local/bin:/usr/bin:/bin",
            "HOME": str(self.home),
            "LANG": "C.UTF-8",
            "ATHLETE_TELEGRAM_TOKEN": TOKEN,
            "ATHLETE_TELEGRAM_ALLOWED_USER_IDS": f"{OWNER},{OTHER}",
            "ATHLETE_TELEGRAM_API_BASE_URL": f"http://127.0.0.1:{self.telegram_port}",
            "ATHLETE_TELEGRAM_POLLING_RETRY_BACKOFF_MS": "20",
            "ATHLETE_TELEGRAM_DELIVERY_BASE_DELAY_MS": "20",
            "ATHLETE_FEISHU_APP_ID": APP_ID,
            "ATHLETE_FEISHU_APP_SECRET": APP_SECRET,
            "ATHLETE_FEISHU_ALLOWED_USER_IDS": f"ou_{OWNER},ou_{OTHER}",
            "ATHLETE_FEISHU_API_BASE_URL": f"http://127.0.0.1:{self.feishu_port}",
            "ATHLETE_API_KEY": API_KEY,
            "ATHLETE_BASE_URL": f"http://127.0.0.1:{await self.serve(self.model.app)}/v1",
            "ATHLETE_MODEL": "test-model",
        }
        if self.platform is self.feishu:  # it has no silent messages, by which a test could tell progress from answers
            self.configure(progress="off")
        return self

    async def __aexit__(self, *_):
        await self._cleanup.aclose()

    async def serve(self, app):
        runner = web.AppRunner(app, shutdown_timeout=0.01, handler_cancellation=True, access_log=None)
        await runner.setup()
        await web.TCPSite(runner, "127.0.0.1", 0, backlog=1024).start()
        self._cleanup.push_async_callback(runner.cleanup)
        return runner.addresses[0][1]

    def configure(self, **settings):
        for name, value in settings.items():
            self.env.pop(f"ATHLETE_{name.upper()}", None)
            if value is not None:
                self.env[f"ATHLETE_{name.upper()}"] = str(value)

    def set_clock(self, when):
        """From now on, the command's wall clock runs from that ISO time. Call it first before a start."""
        self.env |= {"PYTHONPATH": str(Path(__file__).with_name("clock")), "CLOCK_OFFSET": str(self.home / "clock")}
        (self.home / "next").write_text(str(datetime.fromisoformat(when).timestamp() - time.time()))
        (self.home / "next").replace(self.home / "clock")

    # The process

    async def spawn(self, *arguments):
        process = await asyncio.create_subprocess_exec(
            *(ATHLETE, *(arguments or self.command)),
            cwd=self.project,
            env=self.env,
            stdin=asyncio.subprocess.DEVNULL,
            stdout=asyncio.subprocess.PIPE,
            stderr=asyncio.subprocess.STDOUT,
            start_new_session=True,
        )
        reading = asyncio.create_task(self._read(process))

        async def end():
            await _end(process)
            await reading

        self._cleanup.push_async_callback(end)
        process.reading = reading
        return process

    async def _read(self, process):
        while data := await process.stdout.readline():
            self.log += data.decode(errors="replace")
            changed()

    async def run(self, *arguments):
        """A command that ends by itself: its exit status and output."""
        seen = len(self.log)
        process = await self.spawn(*arguments)
        await asyncio.wait_for(process.reading, 25)
        return await process.wait(), self.log[seen:]

    async def command_line(self, *arguments):
        """A command with its three streams apart, not yet waited for."""
        pipe = asyncio.subprocess.PIPE
        process = await asyncio.create_subprocess_exec(
            ATHLETE, *arguments, cwd=self.project, env=self.env, stdin=pipe, stdout=pipe, stderr=pipe
        )
        self._cleanup.push_async_callback(_end, process)
        return process

    async def cli(self, *arguments, piped=b""):
        """Its exit status, output and errors."""
        process = await self.command_line(*arguments)
        out, errors = await asyncio.wait_for(process.communicate(piped), 25)
        self.log += errors.decode()
        return process.returncode, out.decode(), errors.decode()

    async def json(self, *arguments):
        status, out, errors = await self.cli(*arguments, "--json")
        assert status == 0, errors
        return json.loads(out)

    async def start(self, **settings):
        self.configure(**settings)
        seen = len(self.log)
        self.process = await self.spawn()
        await until(lambda: "listening" in self.log[seen:] or self.process.reading.done())
        assert not self.process.reading.done(), self.log

    async def stop(self, how=signal.SIGTERM):
        self.process.send_signal(how)
        await asyncio.wait_for(self.process.reading, 10)
        return await self.process.wait()

    async def restart(self, how=signal.SIGKILL, **settings):
        await self.stop(how)
        await self.start(**settings)

    def running(self, marker):
        """Live processes whose command line ends with `marker`."""
        found = psutil.process_iter(["cmdline", "status"])
        return [p for p in found if (p.info["cmdline"] or [""])[-1] == marker and p.info["status"] != "zombie"]

    # The chat

    def say(self, text, user=OWNER, **extra):
        return self.platform.say(user, text, **extra)

    def chat(self, user=OWNER):
        return [bubble for bubble in self.platform.bubbles if bubble.chat == user]

    def texts(self, user=OWNER):
        return [bubble.text for bubble in self.chat(user)]

    def showing(self, needle, user=OWNER):
        return [bubble for bubble in self.chat(user) if needle in bubble.text]

    async def shown(self, needle, user=OWNER):
        return (await until(lambda: self.showing(needle, user)))[-1]

    async def ask(self, text, user=OWNER, **extra):
        """Send a message, and return the next text that notifies."""
        seen = len(self.chat(user))
        self.say(text, user, **extra)
        return await self.next_text(seen, user)

    async def next_text(self, seen=0, user=OWNER):
        def is_new(bubble):  # a kill just after an answer makes the bot send that one again
            return not (bubble.silent or bubble.file_name or "Possible repeat" in bubble.text)

        return (await until(lambda: list(filter(is_new, self.chat(user)[seen:]))))[0].text

    async def ping(self, user=OWNER):
        """A whole exchange. The chat is in order, so all that was due before it has then happened."""
        self._pings += 1
        self.say(f"ping-n{self._pings}x", user)
        await self.shown(f"pong-n{self._pings}x", user)

    async def asked(self, count=1):
        await until(lambda: len(self.model.requests) >= count)

    async def try_calls(self, *calls, user=OWNER):
        """Have the model make these calls under a plan, and return their results."""
        results = []

        def finish(request):
            results.extend(request.results[-len(calls) - 1 : -1])
            return "Tried."

        self.model.script(use(todo(), *calls, todo("completed")), finish)
        brain, self.model.brain = self.model.brain, "Tried."
        answer = await self.ask("try it", user)
        self.model.brain = brain
        assert answer.startswith("Tried."), answer
        return results
