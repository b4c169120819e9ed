"""Streams one model request over HTTP."""

from __future__ import annotations

import asyncio
import contextlib
import json
from collections.abc import Callable

import httpx
from httpx_sse import EventSource

from athlete import net
from athlete.events import Outcome
from athlete.models import failures
from athlete.models.contract import Json, ModelError
from athlete.text import one_line

MAX_REPLY_BYTES = 64 * 2**20


class Transport:
    def __init__(self, origin: str, silence_seconds: float) -> None:
        self._silence = silence_seconds
        self._client = httpx.AsyncClient(
            headers={"Content-Type": "application/json", "Accept": "text/event-stream"},
            timeout=httpx.Timeout(None, connect=15),
            **net.client_options(origin),
        )

    async def stream(self, url: str, headers: dict[str, str], body: bytes, on_event: Callable[[Json], None]) -> bool:
        """Hand over each event of the reply. True if the reply was one document, or was marked with `[DONE]`."""
        try:
            # Only an event puts the deadline off. A gateway can send comments for ever while its model is stuck.
            async with (
                asyncio.timeout(self._silence) as deadline,
                self._client.stream("POST", url, headers=headers, content=body) as response,
            ):
                if response.is_success and "text/event-stream" in response.headers.get("content-type", ""):
                    return await self._read_events(response, deadline, on_event)
                await response.aread()
                if not response.is_success:
                    raise failures.sort(response.status_code, response.text, response.headers.get("retry-after", ""))
                on_event(_event(response.text))  # some servers ignore `stream`
                return True
        except net.FAILURES as error:
            raise ModelError("model_unreachable", f"{type(error).__name__}: {error}") from error
        except TimeoutError:
            raise ModelError("model_unreachable", f"it was silent for {self._silence:g} s") from None

    async def close(self) -> None:
        await self._client.aclose()

    async def _read_events(
        self, response: httpx.Response, deadline: asyncio.Timeout, on_event: Callable[[Json], None]
    ) -> bool:
        now = asyncio.get_running_loop().time
        async with contextlib.aclosing(EventSource(response).aiter_sse()) as events:
            async for event in events:
                if response.num_bytes_downloaded > MAX_REPLY_BYTES:
                    raise ModelError("model_refused", "the reply passed 64 MB")
                if event.data == "[DONE]":
                    # Reading to the end keeps the connection for the next request, if the server does end it.
                    with contextlib.suppress(TimeoutError, httpx.HTTPError):
                        async with asyncio.timeout(0.2):
                            await anext(events, None)
                    return True
                if event.data:
                    deadline.reschedule(now() + self._silence)
                    on_event(_event(event.data))
        return False


def _event(data: str) -> Json:
    try:
        event = json.loads(data)
    except ValueError:
        event = None
    if isinstance(event, list) and event:  # Gemini wraps an error in a list
        event = event[0]
    if not isinstance(event, dict):
        outcome: Outcome = "model_unreachable" if data.startswith("{") else "model_unknown"  # cut, or a web page
        raise ModelError(outcome, f"the endpoint did not answer in JSON: {one_line(data, 100)}")
    # Failures also come inside a 200.
    error = event.get("error") or (event.get("response") or {}).get("error") or (event.get("type") == "error" and event)
    if error:
        code = error.get("code") if isinstance(error, dict) else None
        said = json.dumps(error, ensure_ascii=False)
        is_status = isinstance(code, int) and 400 <= code < 600
        raise failures.sort(int(code or 0) if is_status else 400 if "invalid_" in said else 500, said)
    return event
