"""One request to the model, made again in a smaller form when the provider refuses its size or its images."""

from __future__ import annotations

import asyncio
import json
import logging

from athlete.agent import window
from athlete.agent.history import tokens_in
from athlete.agent.session import Session
from athlete.events import Inputs, Listener, TextDelta
from athlete.models.contract import Json, Model, ModelError, OnOutput, Prompt, Reply

log = logging.getLogger(__name__)

SMALLEST_ROOM = 500


class Asker:
    def __init__(self, model: Model, session: Session, system: str, tools: list[Json], context_tokens: int) -> None:
        self._model = model
        self._session = session
        self._system = system
        self._tools = tools
        self._fixed = tokens_in(system + json.dumps(tools))
        self._room = max(context_tokens - self._fixed, SMALLEST_ROOM)

    @property
    def estimate(self) -> int:
        return self._fixed + window.size(self._session)

    async def ask(self, inputs: Inputs, listener: Listener, *, stream: bool) -> Reply | None:
        """None if the user wrote before the model had produced anything: the request should start again."""
        produced = False

        def on_output(delta: TextDelta) -> None:
            nonlocal produced
            produced = True
            if stream and delta.text:
                listener.show(delta)

        request = asyncio.ensure_future(self._complete(on_output))
        arrival = asyncio.ensure_future(inputs.arrival())
        try:
            await asyncio.wait([request, arrival], return_when=asyncio.FIRST_COMPLETED)
            return await request if produced or request.done() else None
        finally:
            arrival.cancel()
            if request.cancel():
                await asyncio.wait([request])

    async def _complete(self, on_output: OnOutput) -> Reply:
        state = self._session.state
        refused_before = state.refused_images
        try:
            while True:
                messages = window.fitted(self._session, self._room)
                try:
                    reply = await self._model.complete(Prompt(self._system, messages, self._tools), on_output)
                except ModelError as error:
                    self._adapt(error, [image for message in messages for image in message.images])
                else:
                    self._session.turn.images_unseen |= state.refused_images != refused_before
                    refused_before = state.refused_images
                    return reply
        finally:
            state.refused_images = refused_before  # unless leaving them out helped, they were not the cause

    def _adapt(self, error: ModelError, images: list[str]) -> None:
        if error.outcome == "model_overflow" and self._room > SMALLEST_ROOM:
            self._room = max(min(self._room, window.size(self._session)) * 3 // 4, SMALLEST_ROOM)
            log.warning("the request was too long for the model; trying about %d tokens", self._room + self._fixed)
        elif images and (error.outcome in ("model_refused", "model_overflow") or "image" in error.detail.lower()):
            self._session.state.refused_images = [*self._session.state.refused_images, *images]
        else:
            raise error
