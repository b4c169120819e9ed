"""One turn in a running Claude Code: sends its inputs, and turns the SDK's messages into athlete's events."""

from __future__ import annotations

import asyncio
import contextlib
import uuid
from dataclasses import replace

import claude_agent_sdk as sdk

from athlete.events import End, Spent, Usage
from athlete.host import to_completion
from athlete.runtimes.bridge.host import Host, Message, answered_with, pictures, summary
from athlete.runtimes.bridge.instructions import NOTE
from athlete.runtimes.bridge.program import INTERRUPT_SECONDS, Failure, Json
from athlete.runtimes.bridge.records import Found
from athlete.runtimes.bridge.runtime import model_failure
from athlete.runtimes.claude.client import Client as Client
from athlete.runtimes.claude.gate import Gate

_SUMMARIES = ("command", "file_path", "notebook_path", "pattern", "url", "query")
_STATUSES = {"authentication_failed": 401, "billing_error": 402, "invalid_request": 400, "model_not_found": 404}


def _usage(counts: Json, model: str) -> Usage:
    cached, written = counts.get("cache_read_input_tokens") or 0, counts.get("cache_creation_input_tokens") or 0
    return Usage(
        (counts.get("input_tokens") or 0) + cached + written, counts.get("output_tokens"), cached, written, model
    )


def _compaction_usage(boundary: Json, model: str) -> Usage:
    """Claude Code gives no counts for that request, only the history's size before and after."""
    sizes = boundary.get("compact_metadata") or {}
    return Usage(model=model, estimate=(sizes.get("pre_tokens") or 0) + (sizes.get("post_tokens") or 0))


def _failure(result: sdk.ResultMessage, kind: str = "") -> End | None:
    """A refused request comes as a "success" that is an error."""
    if not result.is_error:
        return None
    message = result.result or "; ".join(result.errors or []) or result.subtype
    if result.subtype != "success":
        return End("runtime_failed", detail=message)
    if kind == "max_output_tokens":
        return End("cut_off")
    return model_failure(result.api_error_status or _STATUSES.get(kind), message)


async def quiet_turn(client: Client, text: str, *, verbatim: bool) -> tuple[str, Usage, bool]:
    """A turn that nobody watches: its answer, its cost, and whether it compacted the history."""
    await client.send(str(uuid.uuid4()), text, verbatim=verbatim)
    model, compaction = "", None
    while not isinstance(message := await client.receive(), sdk.ResultMessage):
        if isinstance(message, sdk.SystemMessage):
            model = message.data.get("model", model)
            if message.subtype == "compact_boundary":
                compaction = _compaction_usage(message.data, model)
            if message.data.get("compact_result") == "failed":
                raise Failure(str(message.data.get("compact_error") or "Claude Code gave no reason"))
    if failure := _failure(message):
        raise Failure(failure.detail, failure.outcome)
    return message.result or "", compaction or _usage(message.usage or {}, model), bool(compaction)


class Turn:
    def __init__(self, client: Client, host: Host, gate: Gate) -> None:
        self._client = client
        self._host = host
        self._gate = gate
        self._sent: list[str] = []
        self._taken: list[str] = []
        self._request: Json = {}
        self._error = ""

    async def run(self) -> Found:
        client, host = self._client, self._host
        async with host.working():
            client.serving = host, self._gate
            try:
                await self._send(host.opening())
                host.spawn(self._steer())
                end = await self._follow()
            except BaseException:  # before the calls are cancelled, or the model would be asked about their failure
                client.serving = None
                await to_completion(self._interrupt())
                raise
            client.serving = None
        if self._taken != self._sent:  # or it would answer them with nobody listening
            await client.close()
        return Found([*host.earlier.messages, *self._taken], end)

    async def _send(self, message: Message) -> None:
        self._sent.append(message.id)
        images = await asyncio.to_thread(pictures, message.images) if message.images else []
        content: list[Json] = [{"type": "text", "text": f"{NOTE} Sent {message.sent}"}]
        content += [{"type": "image", "source": {"type": "base64", "media_type": k, "data": d}} for k, d in images]
        await self._client.send(message.id, content + [{"type": "text", "text": text} for text in message.texts])

    async def _steer(self) -> None:
        while True:
            await self._send(await self._host.steering())

    async def _interrupt(self) -> None:
        """It is only closed if a message is queued, which an interrupt would let it start on, or if a call is open.

        A command runs while Claude Code waits for leave to run it, so an interrupt would record that it never ran.
        """
        if len(self._sent) - len(self._taken) == 1 and self._client.reusable and not self._host.is_calling:
            with contextlib.suppress(Failure, TimeoutError):
                async with asyncio.timeout(INTERRUPT_SECONDS):
                    await self._client.interrupt()
                    while not isinstance(await self._client.receive(), sdk.ResultMessage):
                        pass
        await self._client.close()

    async def _follow(self) -> End:
        """A message that comes during the answer gets a result of its own, so there may be several."""
        host = self._host
        while True:
            match message := await self._client.receive():
                case sdk.StreamEvent():
                    self._streamed(message.event)
                case sdk.AssistantMessage():
                    self._said(message)
                case sdk.UserMessage(content=list(blocks)):
                    for block in blocks:
                        if isinstance(block, sdk.ToolResultBlock):
                            host.tool_ended(block.tool_use_id)
                case sdk.SystemMessage(subtype="compact_boundary"):
                    host.usage(_compaction_usage(message.data, self._request.get("model", host.model)))
                    host.show(Spent("compaction"))
                case sdk.ResultMessage():
                    covered = {self._sent[0], *self._taken, *(message.user_message_uuids or ())}
                    self._taken = [name for name in self._sent if name in covered]
                    if failure := _failure(message, self._error):
                        return replace(failure, text=host.answer())
                    if self._taken == self._sent:
                        return answered_with(host.answer())
                    host.answered_early()

    def _streamed(self, event: Json) -> None:
        match event:
            case {"type": "message_start", "message": message}:
                self._host.check_limits()
                self._request = message
            case {"type": "content_block_delta", "delta": {"type": "text_delta", "text": text}}:
                self._host.delta(f"{self._host.requests}.{event['index']}", text)
            case {"type": "message_delta", "usage": counts}:
                self._request["usage"] = self._request.get("usage", {}) | {k: v for k, v in counts.items() if v}
                if event.get("delta", {}).get("stop_reason") == "max_tokens":  # Claude Code asks for the rest
                    self._host.cut_off()
            case {"type": "message_stop"}:
                self._host.usage(_usage(self._request.get("usage", {}), self._request.get("model", "")))

    def _said(self, message: sdk.AssistantMessage) -> None:
        host = self._host
        self._error = message.error or ""
        for block in [] if message.error else message.content:
            if isinstance(block, sdk.TextBlock):
                host.said(block.text)
            elif isinstance(block, sdk.ToolUseBlock):
                about = next((str(block.input[name]) for name in _SUMMARIES if name in block.input), "")
                folder = f"{host.context.boundary.workspace.folder}/"
                shown = block.name not in ("TodoWrite", "AskUserQuestion")
                name = block.name.removeprefix("mcp__athlete__")
                host.tool(block.id, name, about.removeprefix(folder) or summary(block.input), shown=shown)
