"""A scripted model behind all three APIs. It refuses a broken history, as real providers do.

Tests see each request in the form of Chat Completions, whichever API carried it."""

import functools
import inspect
import itertools
import json
import re
import time
from collections import deque
from dataclasses import dataclass, field

from aiohttp import web

from tests.support import anthropic_api, chat_api, responses_api
from tests.support.chat_api import delta as delta
from tests.support.waiting import changed, forever

API_KEY = "dummy-model-key-0123456789"
NOTHING_ASKED = "Nothing was asked."
APIS = {"/v1/chat/completions": chat_api, "/v1/responses": responses_api, "/v1/messages": anthropic_api}


@dataclass
class Reply:
    text: str = ""
    calls: list = field(default_factory=list)
    extra: dict = field(default_factory=dict)
    finish: str | None = None
    thought: str = ""
    """Reasoning, which each API signs and demands back in its own way."""
    pause: object = None
    """Awaited after the first half of the text has been streamed."""


@dataclass
class Refusal:
    status: int
    message: str
    headers: dict = field(default_factory=dict)
    body: object = None
    """In place of the usual one."""


@dataclass
class Raw:
    """Server-sent events, exactly as given. Bytes go out as they are, and an awaitable is a pause."""

    events: list


@dataclass
class Request:
    body: dict
    headers: dict
    wire: dict
    """As it was sent."""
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
    unanswered, ids = set(), set()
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
            if call["id"] in ids or not re.fullmatch(r"[\w-]{1,64}", call["function"]["name"], re.ASCII):
                return "a call's id is repeated, or its name is not valid"
            ids.add(call["id"])
            unanswered.add(call["id"])
            try:
                json.dumps(
                    dict(json.loads(call["function"]["arguments"]).items()), allow_nan=False, ensure_ascii=False
                ).encode()
            except (ValueError, AttributeError):
                return "a call's arguments are not a JSON object"
        if not unanswered and not _text(message).strip():
            return f"a message from the {message['role']} is empty"
    if messages[-1]["role"] == "assistant" and not unanswered:
        return "the conversation must not end with the assistant"
    return "a tool call has no tool message" if unanswered else None


class ModelServer:
    def __init__(self):
        self.requests = []
        self.flaws = []
        self.brain = echo
        """Answers once the script has run out."""
        self.summariser = "The notes."
        """Answers a request that has no tools."""
        self.summaries = []
        self.window_chars = 2_000_000
        self._script = deque()
        self._ids = itertools.count(1)
        self.app = web.Application(client_max_size=2**28)
        self.app.router.add_get("/v1/models", self._list)
        for path, api in APIS.items():
            self.app.router.add_post(path, functools.partial(self._complete, api))

    async def _list(self, http):
        if http.headers.get("Authorization") != f"Bearer {API_KEY}":
            return web.json_response(chat_api.error(401, "Incorrect API key provided"), status=401)
        return web.json_response({"object": "list", "data": [{"id": "test-model"}, {"id": "other-model"}]})

    def script(self, *replies):
        """Each is a text, a `Reply`, a `Refusal`, a `Raw`, or a function of the request that gives one."""
        self._script.extend(replies)

    @property
    def last(self):
        return self.requests[-1]

    async def _complete(self, api, http):
        wire = await http.json()
        try:
            request = Request(api.read(wire, http.headers), dict(http.headers), wire)
            assert not (problem := flaw(request.messages)), problem
        except (AssertionError, KeyError) as refusal:
            self.flaws.append(repr(refusal))
            return web.json_response(api.error(400, repr(refusal)), status=400)
        (self.requests if request.tools else self.summaries).append(request)
        changed()
        try:
            reply = await self._think(api, request)
            if isinstance(reply, Refusal):
                body = reply.body or api.error(reply.status, reply.message)
                return web.json_response(body, status=reply.status, headers=reply.headers)
            response = web.StreamResponse(headers={"Content-Type": "text/event-stream"})
            await response.prepare(http)
            for event in reply.events if isinstance(reply, Raw) else self._events(api, request, reply):
                await (event if inspect.isawaitable(event) else response.write(_encoded(event)))
            return response
        except BaseException as error:
            request.abandoned = True
            changed()
            if isinstance(error, ConnectionResetError):  # the bot hung up, which aiohttp would log as a fault
                return web.Response()
            raise

    async def _think(self, api, request):
        if request.chars > self.window_chars:
            return Refusal(400, api.OVERFLOW.format(sent=request.chars // 4, limit=self.window_chars // 4))
        reply = self.summariser if not request.tools else self._script.popleft() if self._script else self.brain
        while callable(reply) or inspect.isawaitable(reply):
            reply = reply(request) if callable(reply) else await reply
        return Reply(reply) if isinstance(reply, str) else reply

    def _events(self, api, request, reply):
        calls = [
            (f"call{next(self._ids)}", name, arguments if isinstance(arguments, str) else json.dumps(arguments))
            for name, arguments in reply.calls
        ]
        return filter(None, api.events(reply, calls, request.body["model"], request.chars // 4))


def _encoded(event):
    if isinstance(event, bytes):
        return event
    name = f"event: {event['type']}\n" if isinstance(event, dict) and "type" in event else ""
    return f"{name}data: {event if isinstance(event, str) else json.dumps(event)}\n\n".encode()
