"""A stand-in for the Telegram Bot API that enforces its limits and can be made to fail."""

import asyncio
import contextlib
import itertools
import json
import re
import time
from dataclasses import dataclass, field
from urllib.parse import unquote

from aiohttp import web

from tests.support.waiting import changed, forever

TOKEN = "7000000001:" + "DummyToken".ljust(35, "x")
MAX_DOWNLOAD = 20 * 2**20
MAX_UPLOAD = 50 * 2**20
HANG = "hang"
ACCEPT_AND_HANG = "accept, and never answer"
ACCEPT_AND_CUT = "accept, and cut the connection"


def error(code, description, **parameters):
    return {"ok": False, "error_code": code, "description": description} | (
        {"parameters": parameters} if parameters else {}
    )


def refusal_of(text, entities):
    """Why Telegram would refuse a text, or mangle it."""
    units = text.encode("utf-16-le")
    if not text.strip():
        return "message text is empty"
    if len(text) > 4096:
        return "message is too long"
    if len(entities) > 100:
        return "entities beyond 100 are ignored"
    spans = [(each["offset"], each["offset"] + each["length"], each["type"]) for each in entities]
    for entity, (start, end, kind) in zip(entities, spans, strict=True):
        if not 0 <= start < end <= len(units) // 2:
            return "can't parse entities: entity ends after the end of the text"
        if any(0xDC <= units[2 * edge + 1] <= 0xDF for edge in (start, end) if 2 * edge < len(units)):
            return "can't parse entities: entity is in the middle of a UTF-16 symbol"
        if kind == "text_link" and not re.match(r"https?://[\w-]+\.", entity["url"], re.IGNORECASE):
            return "wrong HTTP URL"
        for other_start, other_end, other in spans:
            if start < other_start < end < other_end:
                return "can't parse entities: entities intersect"
            if other in ("code", "pre") and kind in ("bold", "italic") and start <= other_start < end:
                return "can't parse entities: code cannot be styled"
    return None


@dataclass
class Bubble:
    """A message from the bot, as the user sees it."""

    chat: int
    text: str
    silent: bool = False
    entities: list = field(default_factory=list)
    thread: str | None = None
    file_name: str | None = None
    content: bytes | None = None
    at: float = field(default_factory=time.monotonic)

    def styled(self, kind):
        units = self.text.encode("utf-16-le")
        spans = [(2 * e["offset"], 2 * (e["offset"] + e["length"])) for e in self.entities if e["type"] == kind]
        return [units[start:end].decode("utf-16-le") for start, end in spans]


@dataclass
class Call:
    method: str
    params: dict
    at: float = field(default_factory=time.monotonic)


class TelegramServer:
    def __init__(self):
        self.token = TOKEN
        self.updates = []
        self.bubbles = []
        self.calls = []
        self.downloads = []
        self.fault = None
        """Given a method and its parameters, returns an error, one of the constants above, or None."""
        self.webhook = False
        self.next_update_id = 500_000
        self.message_ids = itertools.count(1)
        self._files = {}
        self._waiting_poll = None
        self._arrival = asyncio.Event()
        self.app = web.Application(client_max_size=2 * MAX_UPLOAD)
        self.app.router.add_post("/bot{token}/{method}", self._call)
        self.app.router.add_get("/file/bot{token}/documents/{id}", self._download)

    # What the user does

    def message(self, user, text=None, language="en", **extra):
        sender = {"id": user, "is_bot": False, "first_name": "U", "language_code": language}
        message = {"message_id": next(self.message_ids), "date": int(time.time()), "from": sender}
        return message | {"chat": {"id": user, "type": "private"}} | ({"text": text} if text else {}) | extra

    def say(self, user, text=None, **extra):
        self.push(message=(message := self.message(user, text, **extra)))
        return message

    def send_file(self, user, name, content, caption=None, **extra):
        captioned = {"caption": caption} if caption else {}
        return self.say(user, document=self.store(content, file_name=name), **captioned, **extra)

    def send_photo(self, user, content, caption=None, **extra):
        sizes = [self.store(b"thumbnail", width=90, height=90), self.store(content, width=800, height=800)]
        return self.say(user, photo=sizes, **({"caption": caption} if caption else {}), **extra)

    def edit(self, message, text):
        self.push(edited_message=message | {"text": text, "edit_date": int(time.time())})

    def push(self, **update):
        self.updates.append({"update_id": self.next_update_id, **update})
        self.next_update_id += 1
        self._wake()

    def _wake(self):
        self._arrival.set()
        self._arrival = asyncio.Event()

    def store(self, content, **extra):
        file_id = f"f{len(self._files)}"
        self._files[file_id] = content
        return {"file_id": file_id, "file_unique_id": f"u{file_id}", "file_size": len(content), **extra}

    # What a test arranges and looks at

    def called(self, method):
        return [call for call in self.calls if call.method == method]

    def fail(self, method, *outcomes):
        """The next calls of a method end in these ways, one each."""
        left = list(outcomes)
        self.fault = lambda name, _: left.pop(0) if name == method and left else None

    def break_sending(self):
        self.fault = lambda method, _: error(502, "Bad Gateway") if method.startswith("send") else None

    def mend(self):
        self.fault = None

    @property
    def attempts(self):
        return self.called("sendMessage")

    @property
    def settled(self):
        """The bot has stored and confirmed all that was sent."""
        return not self.updates

    # The Bot API

    async def _call(self, request):
        form = await request.post()
        params = {k: (v.filename, v.file.read()) if isinstance(v, web.FileField) else v for k, v in form.items()}
        method = request.match_info["method"]
        self.calls.append(Call(method, params))
        changed()
        if request.match_info["token"] != self.token:
            return web.json_response(error(401, "Unauthorized"), status=401)
        fault = self.fault and self.fault(method, params)
        body = fault if isinstance(fault, dict) or fault == HANG else await self._answer(method, params)
        changed()
        if fault == ACCEPT_AND_CUT:
            request.transport.abort()
        if isinstance(fault, str):
            await forever()
        return web.json_response(body, status=body.get("error_code", 200))

    async def _answer(self, method, params):
        result = True
        match method:
            case "getMe":
                result = {"id": 7000000001, "is_bot": True, "first_name": "Test", "username": "test_bot"}
            case "getUpdates" if self.webhook:
                return error(409, "Conflict: can't use getUpdates method while webhook is active")
            case "getUpdates":
                if (result := await self._poll(params)) is None:
                    return error(409, "Conflict: terminated by other getUpdates request")
            case "deleteWebhook":
                self.webhook = False
                if params.get("drop_pending_updates", "").lower() == "true":
                    self.updates.clear()
            case "getFile":
                if len(self._files[file_id := params["file_id"]]) > MAX_DOWNLOAD:
                    return error(400, "Bad Request: file is too big")
                result = {"file_id": file_id, "file_unique_id": f"u{file_id}", "file_path": f"documents/{file_id}"}
            case "sendMessage" | "sendMessageDraft":
                entities = json.loads(params.get("entities", "[]"))
                if refusal := refusal_of(params.get("text", ""), entities):
                    return error(400, f"Bad Request: {refusal}")
                if method == "sendMessage":
                    result = self._show(params, params["text"], entities=entities)
                elif not int(params["draft_id"]):
                    return error(400, "Bad Request: RANDOM_ID_INVALID")
            case "sendDocument":
                name, content = params["document"]
                if len(content) > MAX_UPLOAD:
                    return error(413, "Request Entity Too Large")
                if not content or len(params.get("caption", "")) > 1024:
                    return error(400, "Bad Request: file must be non-empty, and its caption short")
                result = self._show(params, params.get("caption", ""), file_name=name, content=content)
            case "setMessageReaction":
                if json.loads(params["reaction"])[0]["emoji"] not in "👀👍👌🤔":
                    return error(400, "Bad Request: REACTION_INVALID")
            case "setMyCommands":
                for entry in json.loads(params["commands"]):
                    if not re.fullmatch("[a-z0-9_]{1,32}", entry["command"]) or len(entry["description"]) > 256:
                        return error(400, "Bad Request: BOT_COMMAND_INVALID")
            case "sendChatAction":
                pass
            case _:
                return error(404, "Not Found")
        return {"ok": True, "result": result}

    async def _poll(self, params):
        if (offset := int(params.get("offset", 0))) <= self.next_update_id + 10:  # one further ahead is ignored
            self.updates = [update for update in self.updates if update["update_id"] >= offset]
            changed()
        self._waiting_poll = params
        self._wake()  # any poll that waits is displaced
        if not self.updates:
            with contextlib.suppress(TimeoutError):
                await asyncio.wait_for(self._arrival.wait(), min(float(params.get("timeout", 0)), 50))
        return self.updates[: min(int(params.get("limit", 100)), 100)] if self._waiting_poll is params else None

    def _show(self, params, text, **content):
        chat, silent = int(params["chat_id"]), params.get("disable_notification") == "true"
        self.bubbles.append(Bubble(chat, text, silent, thread=params.get("message_thread_id"), **content))
        return {"message_id": next(self.message_ids), "date": int(time.time()), "chat": {"id": chat, "type": "private"}}

    async def _download(self, request):
        if unquote(request.match_info["token"]) != self.token:
            raise web.HTTPNotFound
        self.downloads.append(request.match_info["id"])
        return web.Response(body=self._files[request.match_info["id"]])
