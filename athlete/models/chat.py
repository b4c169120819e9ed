"""The Chat Completions API, which most providers and local servers speak, each in its own way."""

from __future__ import annotations

import re
from collections.abc import Iterator

from athlete.events import Usage
from athlete.models import replay
from athlete.models.assembly import Assembly, OpenCall
from athlete.models.contract import Call, Json, Message, ModelError, OnOutput, Prompt, Reply
from athlete.models.model import Model

_REASONING = ("reasoning_content", "reasoning", "reasoning_details")
_UNSIGNED = {"google": {"thought_signature": "skip_thought_signature_validator"}}


class _Assembly(Assembly):
    def __init__(self, on_output: OnOutput) -> None:
        super().__init__(on_output)
        self._reasoning: dict[str, list[str | Json]] = {}

    def add(self, event: Json) -> None:
        choice = (event.get("choices") or [{}])[0]
        if usage := event.get("usage") or choice.get("usage"):
            details = usage.get("prompt_tokens_details") or usage
            cached = details.get("cached_tokens", usage.get("prompt_cache_hit_tokens"))
            self.usage = Usage(usage.get("prompt_tokens"), usage.get("completion_tokens"), cached)
        self.ending = choice.get("finish_reason") or self.ending
        if self.ending in ("error", "network_error", "insufficient_system_resource"):
            raise ModelError("model_unreachable", f"the reply ended with {self.ending}")
        delta = choice.get("delta") or choice.get("message") or {}
        for name in _REASONING:
            if (more := delta.get(name)) is not None:  # an empty one is kept too
                self._reasoning.setdefault(name, []).extend(more if isinstance(more, list) else [more])
        if text := delta.get("content") or delta.get("refusal"):
            self.add_text(text if isinstance(text, str) else "".join(part.get("text", "") for part in text))
        for part in delta.get("tool_calls") or []:
            self._add_call(part)
        if extra := delta.get("extra_content"):
            (self.calls[-1].opaque if self.calls else self.opaque).setdefault("extra_content", extra)

    def _add_call(self, part: Json) -> None:
        # An index can be missing or always 0, and an id can be repeated or empty. Together they tell calls apart.
        index, call_id = part.get("index"), part.get("id") or ""
        known = (
            call
            for call in reversed(self.calls)
            if index in (None, call.index) and (not call_id or call.id in ("", call_id))
        )
        if not (call := next(known, None)):
            self.calls.append(call := OpenCall(index, call_id))
        function = part.get("function") or {}
        call.id = call.id or call_id
        call.name = call.name or function.get("name") or ""
        self.add_arguments(call, function.get("arguments") or "")
        if extra := part.get("extra_content"):
            call.opaque["extra_content"] = extra

    def reply(self, model: str) -> Reply:
        if len(self._reasoning) > 1:  # then it is a second copy
            self._reasoning.pop("reasoning", None)
        for name, pieces in self._reasoning.items():
            self.opaque[name] = pieces if name == "reasoning_details" else "".join(map(str, pieces))
        return super().reply(model)


class ChatModel(Model):
    path = "/chat/completions"
    assembly = _Assembly
    valid_id = re.compile(r"[!-~]{1,40}")

    def body(self, prompt: Prompt, habits: Json) -> Json:
        messages = [{"role": "system", "content": prompt.system}, *(_message(m, habits) for m in prompt.messages)]
        body: Json = {"model": self.name, "messages": messages, "stream": True}
        if not habits.get("no_usage"):
            body["stream_options"] = {"include_usage": True}
        if habits.get("no_reasoning"):
            body["reasoning_effort"] = "none"
        if prompt.tools:
            body["tools"] = [{"type": "function", "function": tool} for tool in prompt.tools]
        return body

    def remedies(self, error: ModelError, habits: Json) -> Iterator[Json]:
        said = error.body.lower() if error.outcome == "model_refused" else ""
        if "reasoning_effort" in said or ("/v1/responses" in said and "reasoning" in said):
            yield {"no_reasoning": True}
        if "thought_signature" in said or "thought signature" in said:
            yield {"sign": True}
        if "stream_options" in said:
            yield {"no_usage": True}
        if "reasoning_content" in said or (error.outcome == "model_empty" and habits.get("filler") is not None):
            # Providers disagree on what may stand for reasoning that was never there, and some refuse the field.
            yield from ({"filler": "", "plain": False}, {"filler": " ", "plain": False})
        if re.search(r"reasoning(?!_effort)|extra_content", said):
            yield {"filler": None, "plain": True}


def _message(message: Message, habits: Json) -> Json:
    wire: Json = {"role": message.role, "content": message.text}
    if message.role == "tool":
        wire["tool_call_id"] = message.call_id
    if message.images:
        wire["content"] = replay.parts(
            message,
            lambda text: {"type": "text", "text": text},
            lambda kind, data: {"type": "image_url", "image_url": {"url": f"data:{kind};base64,{data}"}},
        )
    if message.opaque and not habits.get("plain"):
        wire |= {name: message.opaque[name] for name in (*_REASONING, "extra_content") if name in message.opaque}
    if message.role == "assistant" and (filler := habits.get("filler")) is not None:
        wire["reasoning_content"] = wire.get("reasoning_content") or wire.pop("reasoning", "") or filler
    if message.calls:
        wire["content"] = message.text or None
        wire["tool_calls"] = [_call(call, habits) for call in message.calls]
        if habits.get("sign"):  # only the first of a batch is ever signed
            wire["tool_calls"][0].setdefault("extra_content", _UNSIGNED)
    return wire


def _call(call: Call, habits: Json) -> Json:
    wire: Json = {"id": call.id, "type": "function", "function": {"name": call.name, "arguments": call.arguments}}
    if "extra_content" in call.opaque and not habits.get("plain"):
        wire["extra_content"] = call.opaque["extra_content"]
    return wire
