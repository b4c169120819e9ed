"""How an HTTP client reaches a host: which proxy, and which certificates."""

from __future__ import annotations

import functools
import ipaddress
import ssl
import urllib.request
from collections.abc import AsyncIterator, Awaitable, Callable
from typing import Any
from urllib.parse import urlsplit

import httpx
import socksio

from athlete.errors import SetupError

MAX_IDLE = 32
FAILURES = (httpx.HTTPError, socksio.SOCKSError)
"""httpx lets the latter through when a SOCKS proxy hangs up."""
_BEFORE_SENDING = (httpx.ConnectError, httpx.ConnectTimeout, httpx.PoolTimeout, httpx.ProxyError, socksio.SOCKSError)


def client_options(url: str, proxy: str | None = None) -> dict[str, Any]:
    """Arguments for an `httpx.AsyncClient` that talks only to the host of `url`."""
    return {"transport": _Lines(proxy_for(url, proxy)), "trust_env": False}


class _Lines(httpx.AsyncBaseTransport):
    """Gives each request a pool of its own. httpcore's time for a request grows with the square of a pool's size."""

    def __init__(self, proxy: str | None) -> None:
        limits = httpx.Limits(keepalive_expiry=30)
        self._new = functools.partial(httpx.AsyncHTTPTransport, verify=certificates(), proxy=proxy, limits=limits)
        self._idle: list[httpx.AsyncHTTPTransport] = []

    async def handle_async_request(self, request: httpx.Request) -> httpx.Response:
        line = self._idle.pop() if self._idle else self._new()
        response = await line.handle_async_request(request)  # a failure closes its connection
        response.stream = _Body(response.stream, functools.partial(self._give_back, line))
        return response

    async def _give_back(self, line: httpx.AsyncHTTPTransport) -> None:
        self._idle.append(line)
        if len(self._idle) > MAX_IDLE:
            await self._idle.pop(0).aclose()

    async def aclose(self) -> None:
        while self._idle:
            await self._idle.pop().aclose()


class _Body(httpx.AsyncByteStream):
    def __init__(self, stream: Any, on_close: Callable[[], Awaitable[None]]) -> None:
        self._stream: httpx.AsyncByteStream = stream
        self._on_close = on_close

    def __aiter__(self) -> AsyncIterator[bytes]:
        return aiter(self._stream)

    async def aclose(self) -> None:
        await self._stream.aclose()
        await self._on_close()


def proxy_for(url: str, chosen: str | None = None) -> str | None:
    if not (proxy := chosen or _system_proxy(url)):
        return None
    # Desktop proxy tools write `socks://` or no scheme at all, and the libraries take neither.
    proxy = proxy.replace("socks://", "socks5://", 1) if "://" in proxy else f"http://{proxy}"
    try:
        httpx.Proxy(proxy)
    except (ValueError, httpx.InvalidURL):
        raise SetupError("The proxy in HTTPS_PROXY, HTTP_PROXY or ALL_PROXY must be an http or socks5 URL.") from None
    return proxy


def never_sent(error: BaseException | None) -> bool:
    return isinstance(error, _BEFORE_SENDING)


def _is_loopback(url: str) -> bool:
    host = urlsplit(url).hostname or ""
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def _system_proxy(url: str) -> str | None:
    parts = urlsplit(url)
    if _is_loopback(url) or urllib.request.proxy_bypass(parts.netloc):
        return None
    proxies = urllib.request.getproxies()
    return proxies.get(parts.scheme) or proxies.get("all")


@functools.cache
def certificates() -> ssl.SSLContext:
    """Loading them is the slow part of making a client, so all clients share one copy."""
    try:
        return httpx.create_ssl_context()
    except OSError as error:
        raise SetupError(f"The certificates in SSL_CERT_FILE or SSL_CERT_DIR cannot be loaded: {error}") from None
