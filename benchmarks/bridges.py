"""The time that a bridge adds to a turn, over driving the same program directly.

    python -m benchmarks.bridges [--turns 30] [--folders 0]

Both sides keep one process and one conversation, and take turns against a scripted model that answers at once.
The bridge's time is that of `Runtime.run`. Directly, Claude's Bash has no sandbox, and Codex is run twice: in its
stock workspace sandbox, which lets a command read everything, and under the permission profile that athlete gives it.
"""

import argparse
import asyncio
import contextlib
import itertools
import json
import statistics
import tempfile
import time
from functools import partial
from pathlib import Path

import pytest

from athlete.runtimes.claude import gate
from athlete.runtimes.codex.confinement import Confinement
from athlete.runtimes.codex.setup import flags
from tests.support.caller import callers
from tests.support.model_server import use
from tests.support.runtimes import run_on
from tests.support.stage import Stage


@contextlib.asynccontextmanager
async def direct_codex(bot, caller, confined):
    setup = caller.runtime.setup
    (home := bot.home / f"direct-{confined}").mkdir()
    confinement = Confinement(setup, caller.agent.toolbox.boundary(caller.request("")))
    async with confinement.watched(caller):
        settings = confinement.settings("") if confined else setup.settings() | {"default_permissions": ":workspace"}
    pipe, ids = asyncio.subprocess.PIPE, itertools.count()
    process = await asyncio.create_subprocess_exec(
        *(setup.program(), "app-server", *flags(settings)),
        env=setup.variables() | {"CODEX_HOME": str(home)},
        stdin=pipe,
        stdout=pipe,
        stderr=asyncio.subprocess.DEVNULL,
        limit=2**26,
    )

    async def call(method, until=None, **params):
        process.stdin.write(
            json.dumps({"id": (number := next(ids)), "method": method, "params": params}).encode() + b"\n"
        )
        while True:
            message = json.loads(await process.stdout.readline())
            if message.get("method") == until if until else message.get("id") == number:
                return message

    await call("initialize", clientInfo={"name": "benchmark", "version": "1"})
    started = await call("thread/start", cwd=str(bot.project), approvalPolicy="never")
    thread = started["result"]["thread"]["id"]
    try:
        yield lambda: call("turn/start", "turn/completed", threadId=thread, input=[{"type": "text", "text": "go"}])
    finally:
        process.stdin.close()
        await process.wait()


@contextlib.asynccontextmanager
async def direct_claude(bot, caller):
    import claude_agent_sdk as sdk

    options = sdk.ClaudeAgentOptions(
        cwd=bot.project,
        env=caller.runtime.setup.variables(),
        model="test-model",
        system_prompt={"type": "preset", "preset": "claude_code"},
        tools=[*gate.READING, *gate.WRITING],
        allowed_tools=["Bash"],
        setting_sources=[],
        include_partial_messages=True,
        stderr=lambda _: None,
    )
    async with sdk.ClaudeSDKClient(options) as client:

        async def turn():
            await client.query("go")
            async for _ in client.receive_response():
                pass

        yield turn


async def measure(runtime, drivers, turns, folders):
    with tempfile.TemporaryDirectory() as folder, pytest.MonkeyPatch.context() as monkeypatch:
        async with Stage(Path(folder)) as bot, callers(bot, monkeypatch) as start:
            tools = await run_on(bot, runtime)
            for number in range(folders):
                (bot.project / f"{number // 50}/{number}").mkdir(parents=True)
            caller = start()
            async with contextlib.AsyncExitStack() as stack:
                sides = {name: await stack.enter_async_context(driver(bot, caller)) for name, driver in drivers.items()}
                sides["bridge"] = lambda: caller.say("go")
                for kind, steps in {"an answer": [], "a command and an answer": [use(tools.shell("touch x"))]}.items():
                    times = {side: [] for side in sides}
                    for _, (side, turn) in itertools.product(range(turns + 1), sides.items()):
                        times[side].append(await timed(bot, turn, steps))
                    medians = {side: statistics.median(each[1:]) for side, each in times.items()}
                    bridged = medians.pop("bridge")
                    for side, alone in medians.items():
                        added = f"{bridged - alone:+.0f} ms ({bridged / alone - 1:+.0%})"
                        print(f"{runtime}, {kind}: {side} {alone:.0f} ms, bridge {bridged:.0f} ms, {added}")


async def timed(bot, turn, steps):
    await asyncio.sleep(0.05)  # for what the last program does after its turn
    (bot.project / "x").unlink(missing_ok=True)
    bot.model.script(*steps, "Done.")
    asked, began = len(bot.model.requests), time.perf_counter()
    await turn()
    took = 1000 * (time.perf_counter() - began)
    assert len(bot.model.requests) == asked + len(steps) + 1 and (bot.project / "x").exists() == bool(steps)
    return took


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--turns", type=int, default=30)
    parser.add_argument("--folders", type=int, default=0, help="in the project, which the sweep walks")
    chosen = parser.parse_args()
    codex = {"stock": partial(direct_codex, confined=False), "same profile": partial(direct_codex, confined=True)}
    for name, drivers in (("codex", codex), ("claude", {"direct": direct_claude})):
        asyncio.run(measure(name, drivers, chosen.turns, chosen.folders))
