"""Gets the model's next step, whatever that takes: a summary, a smaller or plainer request, or the fallback model."""

from __future__ import annotations

import asyncio
import json
import logging
from collections.abc import Callable, Iterator
from dataclasses import replace

from athlete.agent import compaction, window
from athlete.agent.checkpoint import View
from athlete.agent.history import tokens_in
from athlete.agent.session import Session
from athlete.events import Inputs, Listener, Notice, Spent, TextDelta
from athlete.models import failures
from athlete.models.contract import Json, Message, ModelError, OnOutput, Prompt, Reply
from athlete.models.model import Model

log = logging.getLogger(__name__)

SMALLEST_ROOM = 500
SMALLEST_DOUBTED = 8000  # tokens; a shorter request is not too long unless the endpoint plainly says so
STEPS_BETWEEN_FAILED_SUMMARIES = 10


class Asker:
    def __init__(
        self, models: list[Model], session: Session, system: str, tools: Callable[[], list[Json]], listener: Listener
    ) -> None:
        self._model, *self._fallbacks = models
        self._session = session
        self._system = system
        self._tools = tools
        self._listener = listener
        self._window = self._model.window
        self._fixed = tokens_in(system)
        self._next_summary_at = 0
        self._window_is_a_guess = False

    @property
    def _room(self) -> int:
        return max(self._window - self._fixed, SMALLEST_ROOM)

    async def ask(self, inputs: Inputs, *, stream: bool) -> Reply | None:
        """None if the user wrote before the model had produced anything: the request should start again."""
        produced = False

        def on_output(delta: TextDelta) -> None:
            nonlocal produced
            produced = True
            if stream and delta.text:
                self._listener.show(delta)

        request = asyncio.ensure_future(self._complete(on_output))
        arrival = asyncio.ensure_future(inputs.arrival())
        try:
            await asyncio.wait([request, arrival], return_when=asyncio.FIRST_COMPLETED)
            return await request if produced or request.done() else None
        finally:
            arrival.cancel()
            if request.cancel():
                await asyncio.wait([request])

    async def compact_all(self) -> bool:
        while True:
            try:
                return await self._compact(len(self._session.history.entries))
            except ModelError as error:
                if not self._shrink(error):
                    raise

    async def _complete(self, on_output: OnOutput) -> Reply:
        session, tools = self._session, self._tools()
        self._fixed = tokens_in(self._system + json.dumps(tools))
        view, first_refusal = session.state.view, None
        whole = session.state.summary, session.state.context_from, list(session.history.entries)
        while True:
            messages: list[Message] = []
            try:
                await self._compact_if_full()
                messages = window.messages(session, self._room, view)
                reply = await self._request(Prompt(self._system, messages, tools), on_output)
            except ModelError as error:
                if error.is_passing and self._fallbacks:
                    self._fall_back(error)
                elif (plainer := next(self._plainer(error, view, messages), None)) is not None:
                    view, first_refusal = plainer, first_refusal or error
                elif self._shrink(error):
                    view = session.state.view if error.outcome == "model_refused" else view
                else:
                    if error.outcome == "model_overflow" or self._window_is_a_guess:
                        # Shrinking did not help, so it must cost nothing.
                        session.state.summary, session.state.context_from, session.history.entries = whole
                        session.state.groups.clear()
                    self._suspect(error)
                    raise (first_refusal if first_refusal and error.outcome == "model_refused" else error) from None
            else:
                self._learn(view, messages, reply)
                return reply

    async def _request(self, prompt: Prompt, on_output: OnOutput, *, patient: bool = True) -> Reply:
        reply = await self._model.complete(prompt, on_output, patient=patient and not self._fallbacks)
        usage = reply.usage
        if usage.input_tokens is None or usage.output_tokens is None:
            said = [*prompt.messages, reply.message]
            usage = replace(usage, estimate=self._fixed + sum(tokens_in(window.transcript(each)) for each in said))
        self._session.turn.tokens += usage.total
        self._listener.show(usage)
        return reply

    async def _compact_if_full(self) -> None:
        session = self._session
        if session.turn.steps < self._next_summary_at or not window.is_full(session, self._room):
            return
        try:
            await self._compact(window.cut_point(session, self._room * window.KEPT))
        except ModelError as error:
            if error.outcome == "model_overflow" and self._room > SMALLEST_ROOM:
                raise
            log.warning("session %s: the history could not be summarised, and is kept: %s", session.id, error)
            self._tell("summary_failed", detail=str(error))
            self._next_summary_at = session.turn.steps + STEPS_BETWEEN_FAILED_SUMMARIES

    async def _compact(self, start: int) -> bool:
        before = window.size(self._session)
        done = await compaction.compact(
            self._session, self._room, start, lambda prompt: self._request(prompt, lambda _: None, patient=False)
        )
        if done:
            log.info(
                "session %s: compacted about %d tokens to %d", self._session.id, before, window.size(self._session)
            )
            self._listener.show(Spent("compaction"))
        return done

    def _fall_back(self, error: ModelError) -> None:
        failed, self._model = self._model, self._fallbacks.pop(0)
        self._window, self._next_summary_at = self._model.window, 0
        log.warning("%s does not answer, so %s takes over: %s", failed.name, self._model.name, error)
        self._tell("fallback", failed=failed.name, model=self._model.name, detail=str(error))

    def _shrink(self, error: ModelError) -> bool:
        sent = min(self._window, self._fixed + window.size(self._session))
        is_doubted = failures.may_be_overflow(error) and sent > SMALLEST_DOUBTED
        if not (error.outcome == "model_overflow" or is_doubted) or self._room <= SMALLEST_ROOM:
            return False
        self._window_is_a_guess |= is_doubted
        stated = failures.window_in(error)
        # Where it has been told the size and still overflows, this model's tokens are smaller than estimated.
        self._window = stated if stated and stated < sent else self._fixed + (sent - self._fixed) * 3 // 4
        log.warning("the request was too long for %s; trying a context of %d tokens", self._model.name, self._window)
        return True

    def _plainer(self, error: ModelError, view: View, messages: list[Message]) -> Iterator[View]:
        """Ways to leave out what a provider may have refused, the least loss first."""
        refused = error.outcome == "model_refused"
        images = [image for message in messages for image in message.images]
        too_large = error.outcome == "model_overflow" and ("HTTP 413" in error.detail or self._room <= SMALLEST_ROOM)
        if images and (refused or too_large or "image" in error.detail.lower()):
            yield replace(view, refused_images=[*view.refused_images, *images])
        if error.outcome == "model_moderated" and self._session.state.was_moderated:
            yield from self._with_less_history(view)
        if not refused or not messages:
            return
        last = self._session.history.entries[-1].id
        if any(message.opaque or any(call.opaque for call in message.calls) for message in messages):
            yield replace(view, bare_until=last)
        if any(message.calls for message in messages):
            yield replace(view, flat_until=last)
        if suspects := set(self._session.state.refused_turns) - set(view.left_out):
            yield replace(self._session.state.view, left_out=[*view.left_out, *sorted(suspects)])

    def _with_less_history(self, view: View) -> Iterator[View]:
        """Two tasks in a row were refused, so the cause lies further back. Each try leaves out twice as much."""
        session = self._session
        turns = dict.fromkeys(entry.turn for entry in reversed(session.history.entries))
        if earlier := [turn for turn in turns if turn != session.turn.id and turn not in view.left_out]:
            tried = len(view.left_out) - len(session.state.view.left_out)
            yield replace(view, left_out=[*view.left_out, *earlier[: tried + 1]])
        elif view.refused_summary != session.state.summary:
            yield replace(view, refused_summary=session.state.summary)

    def _suspect(self, error: ModelError) -> None:
        """So that what was refused in this turn does not fail the next one too."""
        state, turn = self._session.state, self._session.turn.id
        if error.outcome == "model_moderated":
            state.view = replace(state.view, left_out=[*state.view.left_out, turn])
            state.was_moderated = True
        elif error.outcome == "model_refused":
            state.refused_turns.append(turn)

    def _learn(self, view: View, messages: list[Message], reply: Reply) -> None:
        """Only what has helped is kept."""
        state = self._session.state
        self._session.turn.images_unseen |= view.refused_images != state.view.refused_images
        if view.left_out != state.view.left_out:
            self._tell("history_left_out")
        state.view, state.refused_turns, state.was_moderated = view, [], False
        if not self._window_is_a_guess:  # every chat shares it
            self._model.window = min(self._model.window, self._window)
        if reply.reasoning_off:
            self._tell("reasoning_off")
        sent, counted = self._fixed + sum(tokens_in(each.text) for each in messages), reply.usage.input_tokens or 0
        if 1000 < counted < sent / 3 and not state.told_of_truncation:
            state.told_of_truncation = True
            log.warning("the endpoint counted %d tokens of about %d, so it may be truncating requests", counted, sent)
            self._tell("truncating", counted=f"{counted:,}", sent=f"{sent:,}")

    def _tell(self, name: str, **values: str) -> None:
        self._listener.show(Notice(name, values))
