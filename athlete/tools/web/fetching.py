"""Downloads one address, following redirects through the guard."""

from __future__ import annotations

import asyncio
from collections.abc import Callable, Collection
from dataclasses import dataclass

import httpx

from athlete import net
from athlete.text import megabytes
from athlete.tools.errors import ToolError
from athlete.tools.web import guard

MAX_BYTES = 100 * 2**20
MAX_REDIRECTS = 10
SECONDS = 180
_HEADERS = {"User-Agent": "Mozilla/5.0 (compatible; athlete)", "Accept": "text/html,*/*;q=0.8"}


@dataclass(frozen=True)
class Fetched:
    url: httpx.URL
    media_type: str
    charset: str | None
    content: bytes


def _transport(proxy: str | None) -> httpx.AsyncBaseTransport:
    return httpx.AsyncHTTPTransport(proxy=proxy, verify=net.certificates())


@dataclass(frozen=True)
class Fetcher:
    allowed_hosts: Collection[str]
    resolver: guard.Resolver = guard.resolve
    transport: Callable[[str | None], httpx.AsyncBaseTransport] = _transport

    async def get(self, address: str) -> Fetched:
        try:
            async with asyncio.timeout(SECONDS):
                url, cookies = httpx.URL(address if "://" in address else f"https://{address}"), httpx.Cookies()
                for _ in range(MAX_REDIRECTS + 1):
                    if isinstance(answer := await self._hop(url, cookies), Fetched):
                        return answer
                    url = answer
                problem = f"it redirects more than {MAX_REDIRECTS} times"
        except TimeoutError:
            problem = f"it took over {SECONDS} s"
        except (*net.FAILURES, httpx.InvalidURL) as error:
            problem = f"{type(error).__name__}: {error}"
        raise ToolError("FETCH_FAILED", f"{address} could not be fetched: {problem}.", "Try another source.")

    async def _hop(self, url: httpx.URL, cookies: httpx.Cookies) -> Fetched | httpx.URL:
        if url.scheme not in ("http", "https") or not url.host:
            raise ToolError("BAD_URL", f"{url} is not a web address.", "Give an http or https address.")
        host, proxy = url.raw_host.decode(), net.proxy_for(str(url))
        checked = await guard.addresses(host, self.allowed_hosts, self.resolver, proxied=bool(proxy))
        named = httpx.Request("GET", url, headers=_HEADERS, cookies=cookies)
        # One of each family, IPv4 first: a machine often has no route for the other.
        targets = (
            [host]
            if proxy
            else sorted({":" in each: each for each in reversed(checked)}.values(), key=lambda each: ":" in each)
        )
        async with httpx.AsyncClient(transport=self.transport(proxy), timeout=httpx.Timeout(30, connect=10)) as client:
            for target in targets:
                pinned = client.build_request(
                    "GET", url.copy_with(host=target), headers=named.headers, extensions={"sni_hostname": host}
                )
                try:
                    response = await client.send(pinned, stream=True)
                    break
                except (httpx.ConnectError, httpx.ConnectTimeout):
                    if target == targets[-1]:
                        raise
            response.request = named
            cookies.extract_cookies(response)
            return (
                url.join(response.headers["location"]) if response.has_redirect_location else await _read(url, response)
            )


async def _read(url: httpx.URL, response: httpx.Response) -> Fetched:
    if not response.is_success:
        problem = f"{url} answered HTTP {response.status_code}."
        raise ToolError("FETCH_FAILED", problem, "Try another source, or a browser if you have one.")
    declared, content = response.headers.get("content-length", ""), bytearray()
    async for chunk in response.aiter_bytes():
        content += chunk
        if max(len(content), int(declared) if declared.isdecimal() else 0) > MAX_BYTES:
            raise ToolError("TOO_LARGE", f"{url} is over {megabytes(MAX_BYTES)}.", "Download it with run_shell.")
    media_type = response.headers.get("content-type", "").partition(";")[0].strip().lower()
    return Fetched(url, media_type, response.charset_encoding, bytes(content))
