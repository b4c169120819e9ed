"""One turn on a thread that is open: sends its inputs, and turns Codex's events into athlete's."""

from __future__ import annotations

import asyncio
import contextlib
from pathlib import Path

from athlete.events import Aside, Spent, Usage
from athlete.host import to_completion
from athlete.runtimes.bridge.calls import new_key
from athlete.runtimes.bridge.host import Host, Message, summary
from athlete.runtimes.bridge.instructions import instructions
from athlete.runtimes.bridge.program import INTERRUPT_SECONDS, Failure, Json
from athlete.runtimes.bridge.records import Found
from athlete.runtimes.codex import thread
from athlete.runtimes.codex.confinement import Confinement
from athlete.runtimes.codex.requests import Requests, paths_in, script_of
from athlete.runtimes.codex.server import Refused, Server

PART_BYTES = 3500  # Codex cuts a part of the context at 4,000


def usage_in(params: Json, model: str) -> Usage:
    last = params["tokenUsage"]["last"]
    counts = (last.get(name) for name in ("inputTokens", "outputTokens", "cachedInputTokens", "cacheWriteInputTokens"))
    return Usage(*counts, model=model)  # type: ignore[misc]


def _pieces(text: str) -> list[str]:
    pieces = []
    while text:
        piece = text[:PART_BYTES].encode()[:PART_BYTES].decode(errors="ignore")
        if len(piece) < len(text):
            piece = piece[: piece.rfind("\n") + 1] or piece
        pieces.append(piece)
        text = text[len(piece) :]
    return pieces


def _concerns_the_parent(method: str, params: Json) -> bool:
    """What a subagent spends counts against the limits, and what it does is shown and swept."""
    kind = params.get("item", {}).get("type")
    return method == "thread/tokenUsage/updated" or kind in ("commandExecution", "fileChange")


class Turn:
    def __init__(self, server: Server, host: Host, confinement: Confinement) -> None:
        self._server = server
        self._host = host
        self._confinement = confinement
        self._requests = Requests(host, confinement)
        self._thread = host.session.thread
        self._id = ""
        self._eventful = False

    async def run(self) -> Found:
        server, host = self._server, self._host
        params = self._input(host.opening())
        self._id = (await server.call("turn/start", **params))["turn"]["id"]
        try:
            async with host.working():
                host.spawn(self._steer())
                status = await self._follow()
        except BaseException:
            await to_completion(self._interrupt())
            raise
        # A command that the sandbox refuses has no item, but it does lead to a second request.
        one_request = status == "completed" and host.requests == len(host.record.sent) == 1
        self._confinement.ran_nothing = one_request and not self._eventful
        if not self._confinement.ran_nothing:
            await server.call("thread/backgroundTerminals/clean", threadId=self._thread)
        found = await thread.find(server, self._thread, host.record)
        # What was approved may have left a daemon, and steering that was not used must not turn up later.
        server.spent |= bool(self._requests.approved) or next(reversed(host.record.sent)) not in found.messages
        return found

    def _input(self, message: Message) -> Json:
        parts = instructions(self._host.kit, ("AGENTS.md",))
        # Codex repeats a part only when it has changed, and never says that one has gone.
        parts |= {name: "There is none now." for name in self._server.parts if not parts[name]}
        self._server.parts |= {name for name, text in parts.items() if text}
        parts["time"] = f"The next message was sent {message.sent}."
        context = {
            f"{name}_{number}": {"kind": "application", "value": piece}
            for name, text in parts.items()
            for number, piece in enumerate(_pieces(text), 10)  # the names are sorted as text
        }
        items = [{"type": "text", "text": text} for text in message.texts]
        items += [{"type": "localImage", "path": path} for path in message.images]
        return {
            "threadId": self._thread,
            "input": items,
            "clientUserMessageId": message.id,
            "additionalContext": context,
        }

    async def _steer(self) -> None:
        with contextlib.suppress(Refused):  # too late: the thread will not show it, so it starts the next turn
            while True:
                params = self._input(await self._host.steering())
                await self._server.call("turn/steer", expectedTurnId=self._id, **params)

    async def _interrupt(self) -> None:
        with contextlib.suppress(Failure, TimeoutError):
            async with asyncio.timeout(INTERRUPT_SECONDS):
                await self._server.call("turn/interrupt", threadId=self._thread, turnId=self._id)
                await self._server.call("thread/backgroundTerminals/clean", threadId=self._thread)

    async def _follow(self) -> str:
        while True:
            event = await self._server.event()
            method, params = event["method"], event.get("params") or {}
            turn = params.get("turnId") or params.get("turn", {}).get("id")
            is_subagent = params.get("threadId", self._thread) != self._thread
            self._server.spent |= is_subagent
            if turn and turn != self._id and not is_subagent:  # late, from an earlier turn
                if "id" in event:
                    self._server.reply(event, None)
            elif "id" in event:
                self._host.spawn(self._answer(event))
            elif method == "turn/completed" and not is_subagent:
                return str(params["turn"]["status"])
            elif not is_subagent or _concerns_the_parent(method, params):
                await self._notified(method, params)

    async def _answer(self, request: Json) -> None:
        if request["method"] == "item/tool/requestUserInput":
            self._host.tool(request["params"]["itemId"], "request_user_input", "", shown=False)
        self._server.reply(request, await self._requests.answer(request["method"], request["params"]))

    async def _notified(self, method: str, params: Json) -> None:
        host = self._host
        match method:
            case "item/agentMessage/delta":
                host.delta(params["itemId"], params["delta"])
            case "item/started":
                self._started(params["item"])
            case "item/completed":
                await self._completed(params["item"])
            case "error":  # a request that broke off, and is tried again
                self._eventful = True
            case "turn/plan/updated":
                host.todos((step["step"], step["status"]) for step in params["plan"])
            case "thread/tokenUsage/updated":
                host.check_limits()  # also where no call is announced
                host.usage(usage_in(params, self._server.model))

    def _started(self, item: Json) -> None:
        shown = self._host.context.boundary.workspace.shown
        match item["type"]:
            case "commandExecution":
                name, about = "exec_command", script_of(item["command"])
            case "fileChange":
                self._requests.changes[item["id"]] = item["changes"]
                name, about = "apply_patch", " ".join(shown(Path(path)) for path in paths_in(item["changes"]))
            case "dynamicToolCall" | "mcpToolCall" | "collabAgentToolCall":
                name, about = item["tool"], summary(item.get("arguments"))
            case "webSearch":
                name, about = "web_search", item.get("query") or ""
            case "imageView":
                name, about = "view_image", shown(Path(item["path"]))
            case "userMessage":
                return self._host.answered_early()
            case _:
                return None
        self._eventful = True
        return self._host.tool(item["id"], name, about)

    async def _completed(self, item: Json) -> None:
        host = self._host
        host.tool_ended(item["id"])
        match item["type"]:
            case "agentMessage" if item.get("delivery") == "async":
                host.show(Aside(new_key(), item["text"]))
            case "agentMessage" if item["text"].strip():
                host.said(item["text"], may_be_answer=item.get("phase") != "commentary")
            case "contextCompaction":
                host.show(Spent("compaction"))
            case "commandExecution" | "fileChange":
                await (
                    self._confinement.trust() if item["id"] in self._requests.approved else self._confinement.sweep()
                )
