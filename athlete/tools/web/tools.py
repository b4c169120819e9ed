"""The `web` group."""

from __future__ import annotations

import asyncio
import hashlib
import re
from dataclasses import replace
from pathlib import Path

import httpx
from pydantic import Field

from athlete import net
from athlete.child import ChildDied, in_child
from athlete.host import in_thread
from athlete.store import write_durably
from athlete.text import decode, is_binary, one_line
from athlete.tools import disk
from athlete.tools.base import Context, Effect, Result, Tool, as_data
from athlete.tools.documents import reading
from athlete.tools.errors import ToolError
from athlete.tools.read_file import FETCHED, ReadFile
from athlete.tools.web.fetching import Fetched, Fetcher

MAX_PAGE_BYTES = 10 * 2**20
LINE_CHARS = 3000
_HTML = re.compile(rb"\s*<(!doctype html|html)", re.IGNORECASE)


class WebFetch(Tool):
    """Get a web page's main text, or read a PDF, office file or image at an address. It runs no JavaScript."""

    name = "web_fetch"

    url: str = Field(min_length=1, max_length=8000)
    save_to: str = Field("", description="Save the download as this file in place of reading it.")

    def summary(self) -> str:
        return self.url

    def effect(self) -> Effect:
        return "changes" if self.save_to else "reads"

    def touches(self, context: Context) -> list[Path]:
        return [context.boundary.writable(self.save_to)]

    def rewrites(self) -> str:
        return self.save_to

    async def run(self, context: Context) -> Result:
        fetched = await Fetcher(context.settings.web_allowed_hosts).get(self.url.strip())
        if self.save_to:
            await in_thread(lambda _: disk.write(context.boundary.writable(self.save_to), fetched.content))
            return Result(f"Saved {len(fetched.content):,} bytes of {fetched.media_type} as {self.save_to}.")
        content = await _readable(fetched)
        path = context.boundary.results / f"{FETCHED}{hashlib.sha256(content).hexdigest()[:12]}"
        await asyncio.to_thread(write_durably, path, content)
        if is_binary(content) and reading.kind_of(path) == "text":
            raise ToolError("NOT_TEXT", f"{self.url} is {fetched.media_type}, which cannot be read.", "Use save_to.")
        source = f"[{fetched.url} is kept, for read_file, as {path} ]"
        room = max(context.result_chars - len(source), context.result_chars // 2)
        read = await ReadFile(path=str(path)).run(replace(context, result_chars=room))
        return replace(read, text=f"{source}\n{read.text}")


async def _readable(fetched: Fetched) -> bytes:
    content = fetched.content
    if is_binary(content):
        return content
    if "html" not in fetched.media_type and not _HTML.match(content):
        text = (await asyncio.to_thread(decode, content, fetched.charset))[0]
        return await asyncio.to_thread(_in_short_lines, text)
    if len(content) > MAX_PAGE_BYTES:
        raise ToolError("TOO_LARGE", f"{fetched.url} is a page of over 10 MB.", "Use save_to, and search the file.")
    try:
        text = await in_child(
            f"{__package__}.parsing:main_text", content, fetched.charset, str(fetched.url), seconds=60
        )
    except (ChildDied, TimeoutError) as error:
        raise ToolError("FETCH_FAILED", f"The page could not be read: {error!r}", "Use save_to.") from None
    return _in_short_lines(text or "[The page has no text. It may need JavaScript.]")


def _in_short_lines(text: str) -> bytes:
    """read_file goes by lines, and JSON often comes as one."""
    lines = (line[at : at + LINE_CHARS] for line in text.split("\n") for at in range(0, len(line) or 1, LINE_CHARS))
    return "\n".join(lines).encode(errors="replace")


class WebSearch(Tool):
    """Search the web. Gives titles, addresses and snippets; read a result with web_fetch before you rely on it."""

    name = "web_search"

    query: str = Field(pattern=r"\S", max_length=1000)
    max_results: int = Field(8, ge=1, le=20)

    def summary(self) -> str:
        return self.query

    async def run(self, context: Context) -> Result:
        try:
            if searxng := context.settings.searxng_url:
                hits = await self._searxng(searxng.removesuffix("/search") + "/search")
            else:
                proxy = net.proxy_for("https://duckduckgo.com")
                hits = await in_child(f"{__package__}.parsing:search", self.query, self.max_results, proxy, seconds=45)
        except (*net.FAILURES, ChildDied, TimeoutError, ValueError, KeyError, TypeError) as error:
            hint = "Try other words once. The user can set ATHLETE_SEARXNG_URL to a SearXNG that allows format=json."
            raise ToolError("SEARCH_FAILED", one_line(str(error) or "It took too long.", 300), hint) from None
        lines = [f"{one_line(title, 200)}\n{url}\n{one_line(text, 500)}" for title, url, text in hits]
        return Result(as_data("a web search", "\n\n".join(lines[: self.max_results])) if lines else "No results.")

    async def _searxng(self, url: str) -> list[tuple[str, str, str]]:
        async with httpx.AsyncClient(timeout=30, follow_redirects=True, **net.client_options(url)) as client:
            response = await client.get(url, params={"q": self.query, "format": "json"})
        results = response.raise_for_status().json()["results"]
        return [(hit.get("title") or "", hit["url"], hit.get("content") or "") for hit in results]


TOOLS = (WebFetch, WebSearch)
