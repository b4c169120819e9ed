"""How an HTTP client reaches a host: which proxy, and which certificates."""

from __future__ import annotations

import functools
import ipaddress
import ssl
import urllib.request
from typing import Any
from urllib.parse import urlsplit

import httpx
import socksio

from athlete.errors import SetupError

FAILURES = (httpx.HTTPError, socksio.SOCKSError)
"""httpx lets the latter through when a SOCKS proxy hangs up."""
_BEFORE_SENDING = (httpx.ConnectError, httpx.ConnectTimeout, httpx.PoolTimeout, httpx.ProxyError, socksio.SOCKSError)


def client_options(url: str, proxy: str | None = None) -> dict[str, Any]:
    """Arguments for an `httpx.AsyncClient` that talks only to the host of `url`."""
    return {"proxy": proxy_for(url, proxy), "trust_env": False, "verify": certificates()}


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
