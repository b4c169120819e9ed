"""Anthropic's Messages API."""

from __future__ import annotations

import json
from collections.abc import Iterator

from athlete.events import Usage
from athlete.models import replay
from athlete.models.assembly import Assembly, OpenCall
from athlete.models.contract import Json, Message, ModelError, OnOutput, Prompt
from athlete.models.model import Model

REPLY_TOKENS = (32_000, 8192, 4096, 1024)  # the API demands a limit, and refuses one above the model's own
_CACHE = {"cache_control": {"type": "ephemeral"}}
_ENDINGS = {"max_tokens": "length", "model_context_window_exceeded": "length", "refusal": "content_filter"}


class _Assembly(Assembly):
    def __init__(self, on_output: OnOutput) -> None:
        super().__init__(on_output)
        self._thinking: list[Json] = []
        self._blocks: dict[int, Json] = {}
        self._counts: Json = {}

    def add(self, event: Json) -> None:
        match event["type"]:
            case "message_start":
                self._count(event["message"].get("usage"))
            case "content_block_start":
                self._open(event["index"], event["content_block"])
            case "content_block_delta":
                self._extend(event["index"], event["delta"])
            case "message_delta":
                self._end(event["delta"], event.get("usage"))
            case "message":
                for index, block in enumerate(event["content"]):
                    self._open(index, block)
                self._end(event, event.get("usage"))

    def _open(self, index: int, block: Json) -> None:
        if block["type"] in ("thinking", "redacted_thinking"):
            self._blocks[index] = block
            self._thinking.append(block)
            return
        opaque = self.opaque
        if block["type"] == "tool_use":
            self.calls.append(call := OpenCall(index, block["id"], block["name"]))
            self.add_arguments(call, block.get("input") or "")
            opaque = call.opaque
        elif block["type"] == "text":
            self.add_text("\n\n" * self.has_text + block["text"])
        if self._thinking:  # kept with what it led to, so that it goes back in its place
            opaque.setdefault("thinking", []).extend(self._thinking)
            self._thinking = []

    def _extend(self, index: int, delta: Json) -> None:
        match delta["type"]:
            case "text_delta":
                self.add_text(delta["text"])
            case "input_json_delta":
                self.add_arguments({call.index: call for call in self.calls}[index], delta["partial_json"])
            case "thinking_delta" | "signature_delta":
                name = delta["type"].removesuffix("_delta")
                self._blocks[index][name] = self._blocks[index].get(name, "") + delta[name]

    def _end(self, result: Json, usage: Json | None) -> None:
        if reason := result.get("stop_reason"):
            self.ending = _ENDINGS.get(reason, "stop")
        self._count(usage)

    def _count(self, usage: Json | None) -> None:
        counts = self._counts = self._counts | {key: n for key, n in (usage or {}).items() if n is not None}
        read, written = counts.get("cache_read_input_tokens"), counts.get("cache_creation_input_tokens")
        total = counts["input_tokens"] + (read or 0) + (written or 0) if "input_tokens" in counts else None
        self.usage = Usage(total, counts.get("output_tokens"), read, written)


class AnthropicModel(Model):
    path = "/v1/messages"
    assembly = _Assembly

    def url(self, base_url: str) -> str:
        return base_url.removesuffix("/v1") + self.path

    def headers(self, key: str) -> dict[str, str]:
        return {"anthropic-version": "2023-06-01"} | ({"x-api-key": key} if key else {})

    def body(self, prompt: Prompt, habits: Json) -> Json:
        turns: list[Json] = []
        for message in prompt.messages:
            role = "assistant" if message.role == "assistant" else "user"
            if not turns or turns[-1]["role"] != role:
                turns.append({"role": role, "content": []})
            turns[-1]["content"] += self._content(message)
        # The last mark writes the cache. The one before finds the previous request's, however long this step was.
        for turn in turns[-3::2] if len(turns) > 2 else turns[-1:]:
            turn["content"][-1] |= _CACHE
        body: Json = {
            "model": self.name,
            "max_tokens": habits.get("max_tokens") or min(max(self.window // 5, REPLY_TOKENS[1]), REPLY_TOKENS[0]),
            "system": [{"type": "text", "text": prompt.system, **_CACHE}],
            "messages": turns,
            "stream": True,
        }
        if prompt.tools:
            body["tools"] = [
                {"name": tool["name"], "description": tool["description"], "input_schema": tool["parameters"]}
                for tool in prompt.tools
            ]
        return body

    def remedies(self, error: ModelError, habits: Json) -> Iterator[Json]:
        if error.outcome == "model_refused" and "max_tokens" in error.body:
            yield from ({"max_tokens": tokens} for tokens in REPLY_TOKENS[1:])

    def _content(self, message: Message) -> Iterator[Json]:
        def thinking(opaque: Json) -> list[Json]:
            return opaque.get("thinking", []) if message.model == self.name else []

        if message.role == "tool":
            yield {"type": "tool_result", "tool_use_id": message.call_id, "content": message.text}
            return
        yield from thinking(message.opaque)
        if message.text:
            yield from replay.parts(
                message,
                lambda text: {"type": "text", "text": text},
                lambda kind, data: {"type": "image", "source": {"type": "base64", "media_type": kind, "data": data}},
            )
        for call in message.calls:
            yield from thinking(call.opaque)
            yield {"type": "tool_use", "id": call.id, "name": call.name, "input": json.loads(call.arguments)}
