"""What the adapters share: the one retry loop, and learning from a refusal how the endpoint wants its requests."""

from __future__ import annotations

import asyncio
import json
import logging
import re
import time
from collections.abc import Iterator
from dataclasses import replace
from typing import ClassVar

import tenacity

from athlete.models.assembly import Assembly
from athlete.models.contract import Json, ModelError, OnOutput, Prompt, Reply
from athlete.models.replay import repaired
from athlete.models.transport import Transport

log = logging.getLogger(__name__)

ATTEMPTS = 6
FEW_ATTEMPTS = 3


class Model:
    path: ClassVar[str]
    assembly: ClassVar[type[Assembly]]
    valid_id: ClassVar[re.Pattern[str]] = re.compile(r"[\w-]{1,64}", re.ASCII)

    def __init__(self, transport: Transport, base_url: str, key: str, name: str, window: int) -> None:
        self.name = name
        self.window = window
        """Its context in tokens. An overflow lowers it."""
        self._transport = transport
        self._url = self.url(base_url.removesuffix(self.path))
        self._key = key
        self._habits: Json = {}

    def url(self, base_url: str) -> str:
        return base_url + self.path

    @property
    def listing(self) -> tuple[str, dict[str, str]]:
        """Where the endpoint lists its models, and the headers for that."""
        return self._url.removesuffix(self.path.removeprefix("/v1")) + "/models", self.headers(self._key)

    def headers(self, key: str) -> dict[str, str]:
        return {"Authorization": f"Bearer {key}"} if key else {}

    def body(self, prompt: Prompt, habits: Json) -> Json:
        raise NotImplementedError

    def remedies(self, error: ModelError, habits: Json) -> Iterator[Json]:
        """Changes of habit that might mend a failure, the likeliest first."""
        return iter(())

    async def complete(self, prompt: Prompt, on_output: OnOutput, *, patient: bool = True) -> Reply:
        """A reply that has text or calls. Raises `ModelError`."""
        began = time.monotonic()
        prompt = replace(prompt, messages=repaired(prompt.messages, self.valid_id))
        tried = [self._habits]
        first_error = None
        while True:
            try:
                reply = await self._with_retries(prompt, tried[-1], on_output, ATTEMPTS if patient else FEW_ATTEMPTS)
                break
            except ModelError as error:
                first_error = first_error or error
                options = (tried[-1] | change for change in self.remedies(error, tried[-1]))
                if (habits := next((each for each in options if each not in tried), None)) is None:
                    raise (first_error if error.outcome == first_error.outcome else error) from None
                tried.append(habits)
        if len(tried) > 1:  # kept only now that they have helped
            log.info("the endpoint wants requests to %s with %s", self.name, tried[-1])
            self._habits = tried[-1]
        usage = replace(reply.usage, model=self.name, seconds=time.monotonic() - began)
        return replace(reply, usage=usage, reasoning_off="no_reasoning" in tried[-1].keys() - tried[0].keys())

    async def _with_retries(self, prompt: Prompt, habits: Json, on_output: OnOutput, attempts: int) -> Reply:
        def encoded() -> bytes:
            return json.dumps(self.body(prompt, habits), separators=(",", ":")).encode()

        has_images = any(message.images for message in prompt.messages)
        body = await asyncio.to_thread(encoded) if has_images else encoded()
        retrying = tenacity.AsyncRetrying(
            retry=tenacity.retry_if_exception(lambda error: isinstance(error, ModelError) and error.is_passing),
            stop=lambda state: state.attempt_number >= (FEW_ATTEMPTS if _is_empty(state) else attempts),
            wait=lambda state: 0 if _is_empty(state) else _error(state).wait or 0.25 * 2**state.attempt_number,
            before_sleep=lambda state: log.warning("model request failed, trying again: %s", _error(state)),
            reraise=True,
        )
        return await retrying(self._attempt, body, on_output)

    async def _attempt(self, body: bytes, on_output: OnOutput) -> Reply:
        assembly = self.assembly(on_output)
        try:
            marked_done = await self._transport.stream(self._url, self.headers(self._key), body, assembly.add)
        except (KeyError, TypeError, AttributeError, IndexError) as error:
            raise ModelError("model_unknown", f"its reply does not fit ATHLETE_API: {error!r}") from None
        if not (marked_done or assembly.ending):
            raise ModelError("model_unreachable", "the reply was cut short")
        return assembly.reply(self.name)


def _error(state: tenacity.RetryCallState) -> ModelError:
    error = state.outcome.exception() if state.outcome else None
    assert isinstance(error, ModelError)
    return error


def _is_empty(state: tenacity.RetryCallState) -> bool:
    return _error(state).outcome == "model_empty"
