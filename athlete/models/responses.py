"""OpenAI's Responses API, with nothing kept on its server: reasoning comes back encrypted and is stored here."""

from __future__ import annotations

from collections.abc import Iterator

from athlete.events import Usage
from athlete.models import replay
from athlete.models.assembly import Assembly, OpenCall
from athlete.models.contract import Json, Message, ModelError, OnOutput, Prompt
from athlete.models.model import Model

_ENDINGS = {"max_output_tokens": "length", "content_filter": "content_filter"}


class _Assembly(Assembly):
    def __init__(self, on_output: OnOutput) -> None:
        super().__init__(on_output)
        self._reasoning: list[Json] = []
        self._has_items = False
        self._in_message = False

    def add(self, event: Json) -> None:
        match event.get("type"):
            case "response.output_text.delta" | "response.refusal.delta":
                self._write(event["delta"])
            case "response.function_call_arguments.delta":
                self.add_arguments(OpenCall(None, ""), "")  # a sign of output: the call comes whole at its end
            case "response.output_item.done":
                self._add_item(event["item"])
            case "response.completed" | "response.incomplete":
                self._end(event["response"])
            case None:
                self._end(event)

    def _write(self, text: str) -> None:
        self.add_text("\n\n" * (self.has_text and not self._in_message) + text)
        self._in_message = True

    def _add_item(self, item: Json) -> None:
        self._has_items = True
        if item["type"] == "reasoning" and item.get("encrypted_content"):
            self._reasoning.append({key: item[key] for key in ("type", "id", "summary", "encrypted_content")})
        elif item["type"] == "function_call":
            self.calls.append(call := OpenCall(None, item["call_id"], item["name"]))
            self.add_arguments(call, item["arguments"])
            self._reasoning_led_to(call.opaque)
        elif item["type"] == "message":
            if not self._in_message:
                self._write("".join(part.get("text") or part.get("refusal") or "" for part in item["content"]))
            self._in_message = False
            self._reasoning_led_to(self.opaque)
            if item.get("phase"):
                self.opaque["phase"] = item["phase"]

    def _reasoning_led_to(self, opaque: Json) -> None:
        if self._reasoning:
            opaque.setdefault("reasoning_items", []).extend(self._reasoning)
            self._reasoning = []

    def _end(self, response: Json) -> None:
        for item in [] if self._has_items else response["output"]:
            self._add_item(item)
        self.ending = _ENDINGS.get((response.get("incomplete_details") or {}).get("reason", ""), "stop")
        if usage := response.get("usage"):
            details = usage.get("input_tokens_details") or {}
            self.usage = Usage(
                usage.get("input_tokens"),
                usage.get("output_tokens"),
                details.get("cached_tokens"),
                details.get("cache_write_tokens"),
            )


class ResponsesModel(Model):
    path = "/responses"
    assembly = _Assembly

    def body(self, prompt: Prompt, habits: Json) -> Json:
        items = [item for message in prompt.messages for item in self._items(message)]
        body: Json = {"model": self.name, "instructions": prompt.system, "input": items, "stream": True, "store": False}
        if not habits.get("no_include"):
            body["include"] = ["reasoning.encrypted_content"]
        if prompt.tools:  # strict is the default, and would make every argument required
            body["tools"] = [{"type": "function", **tool, "strict": False} for tool in prompt.tools]
        return body

    def remedies(self, error: ModelError, habits: Json) -> Iterator[Json]:
        if error.outcome == "model_refused" and '"include"' in error.body:  # a model that does not reason
            yield {"no_include": True}

    def _items(self, message: Message) -> Iterator[Json]:
        if message.role == "tool":
            yield {"type": "function_call_output", "call_id": message.call_id, "output": message.text}
            return
        if message.role == "user":
            content = replay.parts(
                message,
                lambda text: {"type": "input_text", "text": text},
                lambda kind, data: {"type": "input_image", "detail": "auto", "image_url": f"data:{kind};base64,{data}"},
            )
            yield {"type": "message", "role": "user", "content": content}
            return
        is_own = message.model == self.name
        if message.text:
            yield from message.opaque.get("reasoning_items", []) if is_own else []
            phase = {"phase": message.opaque["phase"]} if is_own and "phase" in message.opaque else {}
            yield {"type": "message", "role": "assistant", "content": message.text, **phase}
        for call in message.calls:
            yield from call.opaque.get("reasoning_items", []) if is_own else []
            yield {"type": "function_call", "call_id": call.id, "name": call.name, "arguments": call.arguments}
