"""One `codex app-server`, and JSON-RPC with it."""

from __future__ import annotations

import asyncio
import itertools
import json
from importlib.metadata import version
from typing import Any

from athlete.runtimes.bridge.pool import Claim
from athlete.runtimes.bridge.program import START_SECONDS, Failure, Json, Program
from athlete.runtimes.codex.setup import Setup, flags

_UNWANTED = ["item/commandExecution/outputDelta", "item/reasoning/summaryTextDelta", "item/reasoning/textDelta"]


class Refused(Failure):
    """Codex answered a call with an error."""


class Server:
    def __init__(self) -> None:
        self.model = ""
        self.spent = False
        """Something may be left in it that only closing it ends."""
        self.parts: set[str] = set()
        """The names of the instructions that it has been given."""
        self._program = Program("Codex")
        self._ids = itertools.count(1)
        self._waiting: dict[int, asyncio.Future[Json | None]] = {}
        self._events: asyncio.Queue[Json | None] = asyncio.Queue()
        self._reading: asyncio.Task[None] | None = None
        self._death = ""
        self._tokens: dict[str, int] = {}

    @classmethod
    async def start(cls, setup: Setup, settings: Json) -> Server:
        if (ready := setup.home / "athlete.ready").exists():
            return await cls._start(setup, settings)
        # Killed while it first fills its database, Codex leaves a lock in it that fails every start for minutes.
        claim = Claim(setup.toolbox.workspace.state, "codex-home")
        await claim.take()
        try:
            if not (ready.exists() or (setup.home / "sessions").exists()):
                for path in setup.home.glob("state_*.sqlite*"):
                    path.unlink()
            server = await cls._start(setup, settings)
            ready.touch()
        finally:
            claim.release()
        return server

    @classmethod
    async def _start(cls, setup: Setup, settings: Json) -> Server:
        server = cls()
        try:
            command = [str(setup.program()), "app-server", *flags(settings)]
            variables = setup.variables()
            await server._program.start(command, setup.home, variables)
            server._reading = asyncio.create_task(server._read())
            await server.call(
                "initialize",
                clientInfo={"name": "athlete", "version": version("athlete")},
                capabilities={"experimentalApi": True, "optOutNotificationMethods": _UNWANTED},
            )
            server._send({"method": "initialized"})
        except BaseException:
            await server.close()
            raise
        return server

    @property
    def reusable(self) -> bool:
        return self._program.alive and not self.spent

    async def call(self, method: str, **params: Any) -> Json:
        if self._death:
            raise Failure(self._death)
        number = next(self._ids)
        self._waiting[number] = asyncio.get_running_loop().create_future()
        self._send({"id": number, "method": method, "params": params})
        try:
            async with asyncio.timeout(START_SECONDS):
                reply = await self._waiting[number]
        except TimeoutError:
            raise Failure(f"Codex did not answer {method} in {START_SECONDS} s") from None
        finally:
            del self._waiting[number]
        if reply is None:
            raise Failure(self._death)
        if "error" in reply:
            raise Refused(f"Codex refused {method}: {reply['error'].get('message')}")
        return reply["result"] or {}

    async def event(self) -> Json:
        """The next notification, or request from Codex."""
        if (event := await self._events.get()) is None:
            self._events.put_nowait(None)
            raise Failure(self._death)
        return event

    def reply(self, request: Json, result: Json | None) -> None:
        """None refuses it."""
        refusal = {"error": {"code": -32601, "message": "athlete does not answer this request"}}
        self._send({"id": request["id"]} | (refusal if result is None else {"result": result}))

    def _send(self, message: Json) -> None:
        self._program.write(json.dumps(message) + "\n")

    async def _read(self) -> None:
        try:
            async for message in self._program.messages():
                if "method" in message:
                    if not self._repeats_usage(message):
                        self._events.put_nowait(message)
                elif (waiter := self._waiting.get(message.get("id", 0))) and not waiter.done():
                    waiter.set_result(message)
        except Failure as failure:
            self._death = str(failure)
            self._events.put_nowait(None)
            for waiter in self._waiting.values():
                if not waiter.done():
                    waiter.set_result(None)

    def _repeats_usage(self, event: Json) -> bool:
        """For a request that it drops, Codex reports the one before it again."""
        if event["method"] != "thread/tokenUsage/updated":
            return False
        thread, total = event["params"]["threadId"], event["params"]["tokenUsage"]["total"]["totalTokens"]
        before, self._tokens[thread] = self._tokens.get(thread), total
        return bool(total == before)

    async def close(self) -> None:
        await self._program.close()
        if self._reading:
            await asyncio.wait([self._reading], timeout=1)
