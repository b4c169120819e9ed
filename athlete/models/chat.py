"""The Chat Completions API, which most providers and local servers speak."""

from __future__ import annotations

import asyncio
import base64
import json
import mimetypes
from pathlib import Path

from athlete.models.chat_stream import ChatStream
from athlete.models.contract import Call, Json, Message, ModelError, OnOutput, Prompt, Reply
from athlete.models.transport import Transport, with_retries


class ChatModel:
    def __init__(self, base_url: str, api_key: str | None, name: str) -> None:
        self.name = name
        headers = {"Authorization": f"Bearer {api_key}"} if api_key else {}
        self._transport = Transport(base_url.removesuffix("/chat/completions"), headers)

    async def complete(self, prompt: Prompt, on_output: OnOutput) -> Reply:
        has_images = any(message.images for message in prompt.messages)
        body = await asyncio.to_thread(self._body, prompt) if has_images else self._body(prompt)

        async def attempt() -> Reply:
            stream = ChatStream(on_output)
            marked_done = await self._transport.stream("chat/completions", body, stream.add)
            if not (marked_done or stream.finish_reason):
                raise ModelError("model_unreachable", "the reply was cut short", transient=True)
            return stream.reply()

        return await with_retries(attempt)

    async def close(self) -> None:
        await self._transport.close()

    def _body(self, prompt: Prompt) -> bytes:
        body: Json = {
            "model": self.name,
            "messages": [{"role": "system", "content": prompt.system}, *map(_message, prompt.messages)],
            "stream": True,
            "stream_options": {"include_usage": True},
        }
        if prompt.tools:
            body["tools"] = [{"type": "function", "function": tool} for tool in prompt.tools]
        return json.dumps(body, separators=(",", ":")).encode()


def _message(message: Message) -> Json:
    wire: Json = {"role": message.role, "content": message.text, **message.opaque}
    if message.role == "tool":
        wire["tool_call_id"] = message.call_id
    if message.images:
        wire["content"] = [{"type": "text", "text": message.text}, *map(_image, message.images)]
    if message.calls:
        wire["content"] = message.text or None
        wire["tool_calls"] = [_call(call) for call in message.calls]
    return wire


def _call(call: Call) -> Json:
    try:
        valid = isinstance(json.loads(call.arguments), dict)
    except ValueError:
        valid = False
    # Providers parse replayed arguments, so one broken call would fail every later request.
    function = {"name": call.name, "arguments": call.arguments if valid else "{}"}
    return {"id": call.id, "type": "function", "function": function, **call.opaque}


def _image(path: str) -> Json:
    try:
        data = base64.b64encode(Path(path).read_bytes()).decode()
    except OSError:
        return {"type": "text", "text": f"[The image {path} is no longer on disk. You cannot see it.]"}
    media_type = mimetypes.guess_type(path)[0] or "image/webp"  # Python 3.11 does not know .webp
    return {"type": "image_url", "image_url": {"url": f"data:{media_type};base64,{data}"}}
