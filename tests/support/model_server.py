"""A scripted Chat Completions endpoint that refuses a broken history, as real providers do."""

import inspect
import itertools
import json
import re
import time
from collections import deque
from dataclasses import dataclass, field

from aiohttp import web

from tests.support.waiting import changed, forever

API_KEY = "dummy-model-key-0123456789"
NOTHING_ASKED = "Nothing was asked."


@dataclass
class Reply:
    text: str = ""
    calls: list = field(default_factory=list)
    extra: dict = field(default_factory=dict)
    finish: str | None = None
    pause: object = None
    """Awaited after the first half of the text has been streamed."""


@dataclass
class Refusal:
    status: int
    message: str
    headers: dict = field(default_factory=dict)


@dataclass
class Raw:
    """Server-sent events, exactly as given."""

    events: list


@dataclass
class Request:
    body: dict
    headers: dict
    at: float = field(default_factory=time.monotonic)
    abandoned: bool = False

    @property
    def messages(self):
        return self.body["messages"]

    @property
    def tools(self):
        return [tool["function"]["name"] for tool in self.body.get("tools", [])]

    @property
    def results(self):
        return [message["content"] for message in self.messages if message["role"] == "tool"]

    @property
    def images(self):
        parts = (part for m in self.messages if isinstance(m["content"], list) for part in m["content"])
        return [part["image_url"]["url"] for part in parts if part["type"] == "image_url"]

    @property
    def chars(self):
        return len(json.dumps([self.messages, self.body.get("tools")], ensure_ascii=False, separators=(",", ":")))

    def said(self, role="user"):
        return "\n".join(_text(message) for message in self.messages if message["role"] == role)


def _text(message):
    content = message.get("content") or ""
    return content if isinstance(content, str) else "\n".join(part.get("text", "") for part in content)


def use(*calls, text=""):
    return Reply(text, list(calls))


def todo(status="in_progress", text="Do the job"):
    return "todo_write", {"items": [{"id": "1", "text": text, "status": status}]}


def shell(command, **more):
    return "run_shell", {"command": command, **more}


def write(path, content):
    return "write_file", {"path": path, "content": content}


def read(path, **more):
    return "read_file", {"path": str(path), **more}


def echo(request):
    """Answers `pong-X` to each `ping-X` that has no answer yet."""
    answered = set(re.findall(r"pong-(\w+)", request.said("assistant")))
    asked = dict.fromkeys(re.findall(r"ping-(\w+)", request.said()))
    return " ".join(f"pong-{key}" for key in asked if key not in answered) or NOTHING_ASKED


async def hang(_):
    await forever()


def flaw(messages):
    unanswered = set()
    if [message["role"] for message in messages].count("system") != 1 or messages[0]["role"] != "system":
        return "there must be one system message, first"
    if len(messages) < 2 or messages[1]["role"] != "user":
        return "the conversation must start with the user"
    for message in messages:
        if message["role"] == "tool":
            if message["tool_call_id"] not in unanswered:
                return "a tool message answers no preceding call"
            unanswered.remove(message["tool_call_id"])
            continue
        if unanswered:
            break
        for call in message.get("tool_calls", []):
            unanswered.add(call["id"])
            try:
                json.loads(call["function"]["arguments"]).keys()
            except (ValueError, AttributeError):
                return "a call's arguments are not a JSON object"
        if not unanswered and not _text(message).strip():
            return f"a message from the {message['role']} is empty"
    return "a tool call has no tool message" if unanswered else None


class ModelServer:
    def __init__(self):
        self.requests = []
        self.flaws = []
        self.brain = echo
        """Answers once the script has run out."""
        self.window_chars = 2_000_000
        self._script = deque()
        self._ids = itertools.count(1)
        self.app = web.Application(client_max_size=2**28)
        self.app.router.add_post("/v1/chat/completions", self._complete)

    def script(self, *replies):
        """Each is a text, a `Reply`, a `Refusal`, a `Raw`, or a function of the request that gives one."""
        self._script.extend(replies)

    @property
    def last(self):
        return self.requests[-1]

    async def _complete(self, http):
        request = Request(await http.json(), dict(http.headers))
        self.requests.append(request)
        changed()
        try:
            reply = await self._think(request)
            if isinstance(reply, Refusal):
                body = {"error": {"message": reply.message}}
                return web.json_response(body, status=reply.status, headers=reply.headers)
            response = web.StreamResponse(headers={"Content-Type": "text/event-stream"})
            await response.prepare(http)
            async for event in self._events(request, reply):
                await response.write(f"data: {event if isinstance(event, str) else json.dumps(event)}\n\n".encode())
            return response
        except BaseException:
            request.abandoned = True
            changed()
            raise

    async def _think(self, request):
        if problem := flaw(request.messages):
            self.flaws.append(problem)
            return Refusal(400, problem)
        if request.chars > self.window_chars:
            return Refusal(400, f"This model's maximum context length is {self.window_chars // 4} tokens.")
        reply = self._script.popleft() if self._script else self.brain
        while callable(reply) or inspect.isawaitable(reply):
            reply = reply(request) if callable(reply) else await reply
        return Reply(reply) if isinstance(reply, str) else reply

    async def _events(self, request, reply):
        if isinstance(reply, Raw):
            for event in reply.events:
                yield event
            return
        half = len(reply.text) // 2
        yield delta(role="assistant", content=reply.text[:half], **reply.extra)
        if reply.pause:
            await reply.pause
        yield delta(content=reply.text[half:])
        for index, (name, arguments) in enumerate(reply.calls):
            arguments = arguments if isinstance(arguments, str) else json.dumps(arguments)
            opening = {"id": f"call{next(self._ids)}", "function": {"name": name, "arguments": arguments[:5]}}
            yield delta(tool_calls=[{"index": index, **opening}])
            yield delta(tool_calls=[{"index": index, "function": {"arguments": arguments[5:]}}])
        yield {"choices": [{"delta": {}, "finish_reason": reply.finish or ("tool_calls" if reply.calls else "stop")}]}
        yield {"choices": [], "usage": {"prompt_tokens": request.chars // 4, "completion_tokens": 10}}
        yield "[DONE]"


def delta(**fields):
    return {"choices": [{"index": 0, "delta": fields}]}
