"""Streams a model request over HTTP, sorts its failures, and holds the one retry loop for them."""

from __future__ import annotations

import asyncio
import contextlib
import json
import logging
import re
from collections.abc import Awaitable, Callable
from typing import Any, TypeVar

import httpx
import tenacity
from httpx_sse import EventSource

from athlete import net
from athlete.models.contract import Json, ModelError
from athlete.text import one_line

log = logging.getLogger(__name__)
T = TypeVar("T")

ATTEMPTS = 6
EMPTY_ATTEMPTS = 3
LONGEST_WAIT = 120
SILENCE_SECONDS = 300  # a local model can take minutes over a long prompt
MAX_REPLY_BYTES = 64 * 2**20

_OVERFLOW = re.compile(
    r"context[_ ](length|size|window)|maximum context|too many tokens|input (length|token count)"
    r"|(prompt|input) (is too long|exceeds)|exceeded model token limit|\b1261\b",
    re.IGNORECASE,
)
_NO_CREDIT = re.compile(r"insufficient[_ ](quota|balance|credit)|credit balance|arrearage", re.IGNORECASE)
_BAD_KEY = re.compile(r"(invalid|incorrect|valid)[_ ]api[_ ]key|api key not valid", re.IGNORECASE)
_NO_MODEL = re.compile(r"model.{0,80}(not[_ ]found|not exist)|(unknown|invalid|not a valid) model", re.IGNORECASE)


class Transport:
    def __init__(self, base_url: str, headers: dict[str, str]) -> None:
        self._client = httpx.AsyncClient(
            base_url=base_url,
            headers={"Content-Type": "application/json", "Accept": "text/event-stream", **headers},
            timeout=httpx.Timeout(SILENCE_SECONDS, connect=15),
            limits=httpx.Limits(max_connections=None, keepalive_expiry=60),
            **net.client_options(base_url),
        )

    async def stream(self, path: str, body: bytes, on_event: Callable[[Json], None]) -> bool:
        """Hand over each event of the reply. True if the server marked the end with `[DONE]`."""
        try:
            async with self._client.stream("POST", path, content=body) as response:
                if response.is_success and "text/event-stream" in response.headers.get("content-type", ""):
                    return await _read_events(response, on_event)
                await response.aread()
                if not response.is_success:
                    raise _sorted(response.status_code, response.text, response.headers.get("retry-after", ""))
                on_event(_event(response.text))  # some servers ignore `stream`
                return True
        except httpx.HTTPError as error:
            raise ModelError("model_unreachable", f"{type(error).__name__}: {error}", transient=True) from error

    async def close(self) -> None:
        await self._client.aclose()


async def with_retries(attempt: Callable[[], Awaitable[T]]) -> T:
    retrying = tenacity.AsyncRetrying(
        retry=tenacity.retry_if_exception(lambda error: isinstance(error, ModelError) and error.transient),
        stop=lambda state: state.attempt_number >= (EMPTY_ATTEMPTS if _is_empty(state) else ATTEMPTS),
        wait=lambda state: 0 if _is_empty(state) else _error(state).wait or 0.25 * 2**state.attempt_number,
        before_sleep=lambda state: log.warning("model request failed, trying again: %s", _error(state)),
        reraise=True,
    )
    return await retrying(attempt)


def _error(state: tenacity.RetryCallState) -> ModelError:
    error = state.outcome.exception() if state.outcome else None
    assert isinstance(error, ModelError)
    return error


def _is_empty(state: tenacity.RetryCallState) -> bool:
    return _error(state).outcome == "model_empty"


async def _read_events(response: httpx.Response, on_event: Callable[[Json], None]) -> bool:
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
                on_event(_event(event.data))
    return False


def _event(data: str) -> Json:
    try:
        event = json.loads(data)
    except ValueError:
        event = None
    if not isinstance(event, dict):
        raise ModelError("model_unknown", f"the endpoint did not answer in JSON: {one_line(data, 100)}")
    if error := event.get("error"):  # some providers report failures inside a 200
        code = error.get("code") if isinstance(error, dict) else None
        raise _sorted(code if isinstance(code, int) and 400 <= code < 600 else 500, data, "")
    return event


def _sorted(status: int, body: str, retry_after: str) -> ModelError:
    detail = f"HTTP {status}: {one_line(_message(body), 400)}"
    if status == 402 or _NO_CREDIT.search(body):
        return ModelError("model_credit", detail)
    if status == 401 or _BAD_KEY.search(body):
        return ModelError("model_key", detail)
    if status != 429 and (status == 413 or _OVERFLOW.search(body)):
        return ModelError("model_overflow", detail)
    if status in (408, 429) or status >= 500:
        wait = min(float(retry_after), LONGEST_WAIT) if retry_after.isdigit() else 0
        return ModelError("model_unreachable", detail, transient=True, wait=wait)
    if status == 404 or status < 400 or _NO_MODEL.search(body):
        return ModelError("model_unknown", detail)
    return ModelError("model_refused", detail)


def _message(body: str) -> str:
    try:
        found: Any = json.loads(body)
    except ValueError:
        return body
    while isinstance(found, dict | list) and found:
        found = found[0] if isinstance(found, list) else found.get("error") or found.get("message")
    return found if isinstance(found, str) else body
