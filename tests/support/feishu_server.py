"""A stand-in for Feishu's private chats, with its limits. A user is a number here, as with Telegram's stand-in.

The reply to a repeated uuid and the status of a refused handshake are guesses. Frames are coded by hand, so that
they do not depend on the SDK under test.
"""

import asyncio
import html
import itertools
import json
import re
import time
from collections import defaultdict, deque
from urllib.parse import quote

from aiohttp import web

from tests.support.telegram_server import ACCEPT_AND_CUT, HANG, Bubble, Call
from tests.support.waiting import changed, forever

APP_ID, APP_SECRET = "cli_test", "dummy-app-secret-0123456789"
CONTROL, DATA = 0, 1
BODY_LIMIT = {"text": 150 * 1024}
UPLOAD_LIMIT = {"file": 30 * 2**20, "image": 10 * 2**20}


def _varint(number):
    return bytes([number & 0x7F | 0x80]) + _varint(number >> 7) if number > 0x7F else bytes([number])


def _field(number, value):
    if isinstance(value, int):
        return _varint(number << 3) + _varint(value)
    return _varint(number << 3 | 2) + _varint(len(value)) + value


def _fields(data):
    stream = iter(data)

    def varint(byte):
        return byte if byte < 0x80 else byte & 0x7F | varint(next(stream)) << 7

    for first in stream:
        number, wire = divmod(varint(first), 8)
        value = varint(next(stream))
        yield number, bytes(itertools.islice(stream, value)) if wire == 2 else value


def _encode(method, headers, payload):
    pairs = (_field(5, _field(1, key.encode()) + _field(2, str(value).encode())) for key, value in headers.items())
    return b"".join([_field(1, 1), _field(2, 1), _field(3, 7), _field(4, method), *pairs, _field(8, payload)])


def _decode(data):
    fields = list(_fields(data))
    assert {1, 2, 3, 4} <= dict(fields).keys(), "a required field is missing"
    pairs = (dict(_fields(value)) for number, value in fields if number == 5)
    return dict(fields)[4], {pair[1].decode(): pair[2].decode() for pair in pairs}, dict(fields).get(8, b"")


def refusal(code, status=400, **headers):
    return lambda: web.json_response({"code": code, "msg": "refused"}, status=status, headers=headers)


def bad_gateway():
    return web.Response(status=502, text="<html>Bad Gateway</html>", content_type="text/html")


def _ok(data):
    return web.json_response({"code": 0, "msg": "success", "data": data})


def _shown(kind, content):
    """The text as a client would show it, with bold as the only style."""

    def rendered(markdown):
        return html.unescape(re.sub(r"\*\*(.+?)\*\*", r"\1", markdown))

    if kind == "interactive":
        return "\n\n".join(
            rendered(e["content"]) if "content" in e else e["text"]["content"] for e in content["body"]["elements"]
        )
    if kind == "post":
        return "\n\n".join(
            rendered(e["text"]) if e["tag"] == "md" else e["text"] for row in content["zh_cn"]["content"] for e in row
        )
    return content.get("text", "")


class FeishuServer:
    def __init__(self):
        self.bubbles = []
        self.sent = []
        self.calls = []
        self.messages = {}
        self.acks = {}
        self.reactions = []
        self.sockets = []
        self.tokens = set()
        self.config = {"ReconnectCount": -1, "ReconnectInterval": 1, "ReconnectNonce": 0, "PingInterval": 120}
        self.answers_pings = True
        self.redelivers = True
        """Whether an event that was not acknowledged comes again on the next connection."""
        self.broken = {}
        self._faults = defaultdict(deque)
        self._unacknowledged = {}
        self._blobs = {}
        self._uuids = {}
        self._numbers = itertools.count(1)
        self._last_time = 0
        self._outgoing = asyncio.Queue()
        self.app = web.Application(middlewares=[self._gate], client_max_size=40 * 2**20)
        im = "/open-apis/im/v1"
        for name, method, path in [
            ("endpoint", "POST", "/callback/ws/endpoint"),
            ("ws", "GET", "/ws/v2"),
            ("token", "POST", "/open-apis/auth/v3/tenant_access_token/internal"),
            ("send", "POST", im + "/messages"),
            ("history", "GET", im + "/messages"),
            ("get", "GET", im + "/messages/{id}"),
            ("react", "POST", im + "/messages/{id}/reactions"),
            ("resource", "GET", im + "/messages/{id}/resources/{key}"),
            ("upload", "POST", im + "/{kind:file|image}s"),
        ]:
            self.app.router.add_route(method, path, getattr(self, f"_{name}"), name=name)

    # What the user does

    def message(self, user, text=None, kind="text", content=None, **extra):
        """Put a message in the chat's history without raising its event."""
        sender = {"id": f"ou_{user}", "id_type": "open_id", "sender_type": "user"}
        return self._store(f"oc_{user}", sender, kind, json.dumps(content or {"text": text}), **extra)

    def say(self, user, text=None, **extra):
        self.push(message=(message := self.message(user, text, **extra)))
        return message

    def send_file(self, user, name, content, caption=None):
        file = {"file_key": self.store(content), "file_name": name}
        if not caption:
            return self.say(user, kind="file", content=file)
        return self.say(user, kind="post", content={"content": [[{"tag": "text", "text": caption}]], "files": [file]})

    def store(self, content, kind="file", name="ignored"):
        self._blobs[key := f"{'img' if kind == 'image' else 'file'}_v3_{next(self._numbers)}"] = name, content
        return key

    def push(self, message, fragments=1, chat_type="p2p", event_type="im.message.receive_v1"):
        """Raise a message's event. Returns the key of its acknowledgement in `acks`."""
        body = {
            key: message[key]
            for key in ("message_id", "chat_id", "create_time", "parent_id", "mentions")
            if key in message
        }
        body |= {"chat_type": chat_type, "message_type": message["msg_type"], "content": message["body"]["content"]}
        sender = {"sender_id": {"open_id": message["sender"]["id"]}, "sender_type": "user"}
        frame_id = f"frame{next(self._numbers)}"
        event = {"schema": "2.0", "header": {"event_id": frame_id, "event_type": event_type}}
        data = json.dumps(event | {"event": {"sender": sender, "message": body}}, ensure_ascii=False).encode()
        cuts = [len(data) * number // fragments for number in range(fragments + 1)]
        headers = {"type": "event", "message_id": frame_id, "sum": fragments}
        frames = [_encode(DATA, headers | {"seq": n}, data[cuts[n] : cuts[n + 1]]) for n in reversed(range(fragments))]
        if self.redelivers:
            self._unacknowledged[frame_id] = frames
        for frame in frames if self.sockets else ():
            self._outgoing.put_nowait(frame)
        return frame_id

    # What a test arranges and looks at

    def called(self, route):
        return [call for call in self.calls if call.method == route]

    def fail(self, route, *outcomes):
        """The next calls end in these ways: a function that gives a response, `HANG` or `ACCEPT_AND_CUT`."""
        self._faults[route].extend(outcomes)

    def break_sending(self):
        self.broken["send"] = bad_gateway

    def mend(self):
        self.broken.clear()

    async def disconnect(self):
        sockets, self.sockets = self.sockets, []
        for socket in sockets:
            await socket.close()

    # The platform

    def _store(self, chat, sender, kind, content, **extra):
        self._last_time = max(int(time.time() * 1000), self._last_time + 1)
        message = {"message_id": f"om_{next(self._numbers)}", "msg_type": kind, "chat_id": chat, "sender": sender}
        message |= {"create_time": str(self._last_time), "deleted": False, "body": {"content": content}, **extra}
        self.messages[message["message_id"]] = message
        return message

    @web.middleware
    async def _gate(self, request, handler):
        route = request.match_info.route.name
        self.calls.append(Call(route, dict(request.query)))
        changed()
        token = request.headers.get("Authorization", "").removeprefix("Bearer ")
        if route not in ("endpoint", "ws", "token") and token not in self.tokens:
            return refusal(99991663)()
        fault = self._faults[route].popleft() if self._faults[route] else self.broken.get(route)
        if callable(fault):
            return fault()
        response = None if fault == HANG else await handler(request)
        changed()
        if fault == ACCEPT_AND_CUT:
            request.transport.abort()
        return await forever() if fault else response

    async def _endpoint(self, request):
        if await request.json() != {"AppID": APP_ID, "AppSecret": APP_SECRET}:
            return refusal(1000040345, 200)()
        return _ok({"URL": f"ws://{request.host}/ws/v2?device_id=1&service_id=7&ticket=t", "ClientConfig": self.config})

    async def _ws(self, request):
        socket = web.WebSocketResponse(timeout=1)
        await socket.prepare(request)
        self.sockets = [socket]
        self._outgoing = outgoing = asyncio.Queue()
        for frame in itertools.chain.from_iterable(self._unacknowledged.values()):
            outgoing.put_nowait(frame)

        async def write():
            while not socket.closed:
                await socket.send_bytes(await outgoing.get())

        writing = asyncio.create_task(write())
        writing.add_done_callback(lambda task: task.cancelled() or task.exception())
        try:
            async for message in socket:
                method, headers, payload = _decode(message.data)
                if method == DATA:
                    assert "biz_rt" in headers
                    code = self.acks[headers["message_id"]] = json.loads(payload)["code"]
                    if code == 200:
                        self._unacknowledged.pop(headers["message_id"], None)
                elif self.answers_pings:
                    outgoing.put_nowait(_encode(CONTROL, {"type": "pong"}, json.dumps(self.config).encode()))
                changed()
        finally:
            writing.cancel()
            self.sockets = [other for other in self.sockets if other is not socket]
        return socket

    async def _token(self, request):
        if await request.json() != {"app_id": APP_ID, "app_secret": APP_SECRET}:
            return refusal(10014, 200)()
        self.tokens.add(token := f"t-{next(self._numbers)}")
        return web.json_response({"code": 0, "tenant_access_token": token, "expire": 7200})

    async def _send(self, request):
        body = await request.json()
        kind, content, uuid = body["msg_type"], json.loads(body["content"]), body["uuid"]
        if request.query["receive_id_type"] != "chat_id" or len(uuid) > 50:
            return refusal(230001)()
        if re.search(r"<at\b", json.dumps(content), re.IGNORECASE):  # a live mention, of nobody who is in this chat
            return refusal(230099)()
        if len(await request.read()) > BODY_LIMIT.get(kind, 30 * 1024):
            return refusal(230025)()
        if kind == "interactive" and any(e.get("content", "").count("\n|---") > 4 for e in content["body"]["elements"]):
            return refusal(230099)()
        if uuid not in self._uuids:
            sender = {"id": APP_ID, "id_type": "app_id", "sender_type": "app"}
            self._uuids[uuid] = self._store(body["receive_id"], sender, kind, body["content"])
            self.sent.append((kind, content))
            name, data = self._blobs[content[f"{kind}_key"]] if kind in UPLOAD_LIMIT else (None, None)
            self.bubbles.append(
                Bubble(int(body["receive_id"][3:]), _shown(kind, content), file_name=name, content=data)
            )
        return _ok(self._uuids[uuid])

    async def _get(self, request):
        wanted = request.match_info["id"]
        items = [
            item for item in self.messages.values() if wanted in (item["message_id"], item.get("upper_message_id"))
        ]
        return _ok({"items": items}) if items else refusal(230001)()

    async def _history(self, request):
        query = request.query
        first, size = int(query.get("page_token", 0)), int(query["page_size"])
        if query["container_id_type"] != "chat" or size > 50 or query["sort_type"] != "ByCreateTimeAsc":
            return refusal(230001)()
        items = [
            item
            for item in self.messages.values()
            if item["chat_id"] == query["container_id"] and int(item["create_time"]) // 1000 >= int(query["start_time"])
        ]
        return _ok(
            {
                "items": items[first : first + size],
                "has_more": first + size < len(items),
                "page_token": str(first + size),
            }
        )

    async def _react(self, request):
        self.reactions.append((request.match_info["id"], (await request.json())["reaction_type"]["emoji_type"]))
        return _ok({"reaction_id": "r"})

    async def _resource(self, request):
        key, message = request.match_info["key"], self.messages[request.match_info["id"]]
        if "upper_message_id" in message:
            return refusal(234043)()
        if (
            request.query["type"] != ("image" if key.startswith("img") else "file")
            or key not in message["body"]["content"]
        ):
            return refusal(234003)()
        name, data = self._blobs[key]
        return web.Response(body=data, headers={"Content-Disposition": f'attachment; filename="{quote(name)}"'})

    async def _upload(self, request):
        kind = request.match_info["kind"]
        form = {part.name: bytes(await part.read()) async for part in await request.multipart()}
        if form[f"{kind}_type"] not in (b"message", b"stream") or not form[kind]:
            return refusal(234010)()
        if len(form[kind]) > UPLOAD_LIMIT[kind]:
            return refusal(234006)()
        return _ok({f"{kind}_key": self.store(form[kind], kind, form.get("file_name", b"(image)").decode())})
