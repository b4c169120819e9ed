"""The long connection. The SDK's client has no time-outs, cannot be stopped and acknowledges too early."""

from __future__ import annotations

import asyncio
import json
import logging
import sqlite3
import time
from collections.abc import Awaitable, Callable
from typing import Any, Protocol
from urllib.parse import parse_qs, urlsplit

import tenacity
from websockets.asyncio.client import ClientConnection, connect
from websockets.exceptions import InvalidStatus, WebSocketException

from athlete import net
from athlete.errors import SetupError
from athlete.feishu import errors, sdk
from athlete.feishu.api import Api
from athlete.gateway.channel import Connection

log = logging.getLogger(__name__)

CONTROL, DATA = 0, 1
STEADY_SECONDS = 10  # a connection that ends sooner counts as a failure, so that reconnecting backs off
LONGEST_BACKOFF = 60
FRAGMENT_SECONDS = 5
MAX_FRAME = 16 * 2**20
_FAILURES = (OSError, WebSocketException, *net.FAILURES, ValueError, KeyError, TypeError, AttributeError)


class Events(Protocol):
    def connected(self) -> None: ...

    async def receive(self, event: dict[str, Any]) -> None:
        """The event is acknowledged once this returns."""


class Link:
    def __init__(self, api: Api, connection: Connection, events: Events) -> None:
        self._api = api
        self._connection = connection
        self._events = events
        self._config: dict[str, int] = {"PingInterval": 120, "ReconnectInterval": LONGEST_BACKOFF}
        self._fragments: dict[str, tuple[float, dict[int, bytes]]] = {}
        self._has_connected = False

    async def run(self) -> None:
        retrying = tenacity.AsyncRetrying(retry=tenacity.retry_if_exception_type(_FAILURES), wait=self._wait)
        while True:
            await retrying(self._connect)

    def _wait(self, state: tenacity.RetryCallState) -> float:
        self._note(state.outcome.exception() if state.outcome else None)
        longest = min(max(self._config["ReconnectInterval"], 1), LONGEST_BACKOFF)
        return tenacity.wait_exponential_jitter(initial=0.2, max=longest, jitter=0.2)(state)

    def _note(self, failure: BaseException | None) -> None:
        reason = f"{type(failure).__name__}: {failure}".removesuffix(": ")
        if isinstance(failure, InvalidStatus):
            headers = failure.response.headers
            reason = f"connection refused: {headers.get('handshake-msg')} ({headers.get('handshake-autherrcode')})"
        if reason != self._connection.problem:
            log.warning("feishu: not connected, trying again: %s", reason)
        self._connection.report(reason)

    async def _connect(self) -> None:
        url = await self._discover()
        service = int(parse_qs(urlsplit(url).query)[sdk.const.SERVICE_ID][0])
        options: dict[str, Any] = {"ssl": net.certificates()} if url.startswith("wss") else {}
        proxy = net.proxy_for(url.replace("ws", "http", 1))
        if proxy and not proxy.startswith("https"):
            options["sock"], proxy = await _tunnel(proxy, url), None
        async with connect(url, proxy=proxy, max_size=MAX_FRAME, close_timeout=1, **options) as socket:
            log.info("feishu: listening as %s", self._api.app_id)
            self._has_connected = True
            self._connection.report("")
            self._connection.heard()
            began = time.time()
            self._events.connected()
            try:
                await self._listen(socket, service)
            except _FAILURES as failure:
                if time.time() - began < STEADY_SECONDS:
                    raise
                self._note(failure)

    async def _discover(self) -> str:
        answer = await self._api.endpoint()
        if code := answer["code"]:
            reason = f"{answer.get('msg')} (code {code})"
            if not self._has_connected and code not in (
                sdk.const.SYSTEM_BUSY,
                sdk.const.INTERNAL_ERROR,
                *errors.PASSING,
            ):
                raise SetupError(
                    f"{errors.CREDENTIALS} A Lark app also needs ATHLETE_FEISHU_API_BASE_URL. It said: {reason}"
                )
            raise ConnectionError(reason)
        self._config |= answer["data"].get("ClientConfig") or {}
        return str(answer["data"]["URL"])

    async def _listen(self, socket: ClientConnection, service: int) -> None:
        ping = sdk.Frame(SeqID=0, LogID=0, service=service, method=CONTROL)
        ping.headers.add(key=sdk.const.HEADER_TYPE, value="ping")
        heard = time.monotonic()
        while time.monotonic() - heard < 2 * (interval := max(self._config["PingInterval"], 1)):
            await socket.send(ping.SerializeToString())
            next_ping = time.monotonic() + interval
            while data := await _within(next_ping - time.monotonic(), lambda: socket.recv(decode=False)):
                heard = time.monotonic()
                self._connection.heard()
                if reply := await self._handle(data):
                    await socket.send(reply)
        raise TimeoutError("no answer to two pings")

    async def _handle(self, data: bytes) -> bytes | None:
        """The acknowledgement, if the frame needs one."""
        began = time.monotonic()
        try:
            frame = sdk.Frame.FromString(data)
        except sdk.DecodeError:
            log.warning("feishu: skipped a frame that is malformed")
            return None
        headers = {header.key: header.value for header in frame.headers}
        if frame.method == CONTROL:
            if headers.get(sdk.const.HEADER_TYPE) == "pong" and frame.payload:
                self._config |= json.loads(frame.payload)
            return None
        if (payload := self._joined(headers, frame.payload)) is None:
            return None
        code = 200
        try:
            if headers.get(sdk.const.HEADER_TYPE) == "event":
                await self._events.receive(json.loads(payload))
        except (sqlite3.Error, OSError) as error:
            log.error("feishu: a message could not be stored, so Feishu will send it again: %s", error)
            code = 500
        except ValueError:
            log.warning("feishu: skipped an event that is not JSON")
        frame.headers.add(key=sdk.const.HEADER_BIZ_RT, value=str(round(1000 * (time.monotonic() - began))))
        frame.payload = json.dumps({"code": code}).encode()
        return bytes(frame.SerializeToString())

    def _joined(self, headers: dict[str, str], payload: bytes) -> bytes | None:
        if (count := int(headers.get(sdk.const.HEADER_SUM, 1))) <= 1:
            return payload
        now, key = time.monotonic(), headers[sdk.const.HEADER_MESSAGE_ID]
        self._fragments = {key: held for key, held in self._fragments.items() if now - held[0] < FRAGMENT_SECONDS}
        parts = self._fragments.pop(key, (now, {}))[1]
        parts[int(headers[sdk.const.HEADER_SEQ])] = payload
        if len(parts) < count:
            self._fragments[key] = now, parts
            return None
        return b"".join(part for _, part in sorted(parts.items()))


async def _tunnel(proxy: str, url: str) -> Any:
    """websockets has tunnels of its own, but sends a password such as `p%40ss` without decoding it."""
    import python_socks
    from python_socks.async_.asyncio import Proxy

    parts = urlsplit(url)
    through = Proxy.from_url(proxy.replace("socks5h://", "socks5://"), rdns=True)
    try:
        return await through.connect(parts.hostname or "", parts.port or (443 if parts.scheme == "wss" else 80), 10)
    except (python_socks.ProxyError, EOFError) as error:
        raise ConnectionError(f"the proxy failed: {error}") from None


async def _within(seconds: float, receive: Callable[[], Awaitable[Any]]) -> Any:
    try:
        async with asyncio.timeout(seconds):
            return await receive()
    except TimeoutError:
        return None
