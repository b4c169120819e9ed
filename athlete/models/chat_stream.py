"""Puts a Chat Completions reply together from its chunks, allowing for the ways in which providers differ."""

from __future__ import annotations

import json
import secrets
from dataclasses import dataclass, field

from athlete.events import TextDelta, Usage
from athlete.models.contract import Call, Json, Message, ModelError, OnOutput, Reply
from athlete.text import well_formed

_THINK, _THOUGHT = "<think>", "</think>"


@dataclass
class _OpenCall:
    index: int | None
    id: str
    name: str = ""
    arguments: list[str] = field(default_factory=list)
    opaque: Json = field(default_factory=dict)


class ChatStream:
    def __init__(self, on_output: OnOutput) -> None:
        self.finish_reason = ""
        self._on_output = on_output
        self._held = ""
        self._text: list[str] = []
        self._calls: list[_OpenCall] = []
        self._opaque: Json = {}
        self._usage = Usage()

    def add(self, chunk: Json) -> None:
        choice = (chunk.get("choices") or [{}])[0]
        if usage := chunk.get("usage") or choice.get("usage"):
            self._usage = Usage(usage.get("prompt_tokens"), usage.get("completion_tokens"))
        self.finish_reason = choice.get("finish_reason") or self.finish_reason
        delta = choice.get("delta") or choice.get("message") or {}
        for name in ("reasoning_content", "reasoning_details"):
            if (more := delta.get(name)) is not None:
                self._opaque[name] = self._opaque[name] + more if name in self._opaque else more
        if text := delta.get("content") or delta.get("refusal"):
            self._add_text(text if isinstance(text, str) else "".join(part.get("text", "") for part in text))
        for part in delta.get("tool_calls") or []:
            self._add_call(part)

    def reply(self) -> Reply:
        if not self._text and not self._held.startswith(_THINK):
            self._text.append(self._held)
        text = well_formed("".join(self._text)).rstrip()
        if not text and not self._calls:
            raise ModelError("model_empty", transient=True)
        calls = tuple(
            Call(
                call.id or f"call_{secrets.token_hex(8)}",
                call.name or "unnamed",
                well_formed("".join(call.arguments)).strip() or "{}",
                call.opaque,
            )
            for call in self._calls
        )
        opaque = {name: well_formed(value) if isinstance(value, str) else value for name, value in self._opaque.items()}
        return Reply(
            Message("assistant", text, calls=calls, opaque=opaque), self._usage, self.finish_reason == "length"
        )

    def _add_text(self, text: str) -> None:
        if not self._text:
            # Some servers put reasoning in the text. Only a leading tag is that: a later one is being quoted.
            self._held = text = (self._held + text).lstrip("\r\n")
            if text.startswith(_THINK):
                text = text.partition(_THOUGHT)[2].lstrip()
            elif _THINK.startswith(text):
                return
            if not text:
                return
        self._on_output(TextDelta(text, first=not self._text))
        self._text.append(text)

    def _add_call(self, part: Json) -> None:
        # An index can be missing or always 0, and an id can be repeated or empty. Together they tell calls apart.
        index, call_id = part.get("index"), part.get("id") or ""
        known = (
            call
            for call in reversed(self._calls)
            if index in (None, call.index) and (not call_id or call.id in ("", call_id))
        )
        if not (call := next(known, None)):
            self._calls.append(call := _OpenCall(index, call_id))
        function = part.get("function") or {}
        arguments = function.get("arguments") or ""
        call.id = call.id or call_id
        call.name = call.name or function.get("name") or ""
        call.arguments.append(arguments if isinstance(arguments, str) else json.dumps(arguments))
        if extra := part.get("extra_content"):
            call.opaque["extra_content"] = extra
        self._on_output(TextDelta("", first=False))
