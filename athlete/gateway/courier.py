"""Sends one chat's deliveries in order, and keeps trying until each is delivered or refused for good."""

from __future__ import annotations

import asyncio
import logging
import sqlite3
import time
from collections import Counter
from collections.abc import Coroutine
from typing import Any, Literal

import tenacity

from athlete.gateway.channel import (
    PROGRESS,
    ChannelError,
    Envelope,
    MaybeDelivered,
    NeedsOwner,
    Reformat,
    Retry,
)
from athlete.gateway.chat import Chat
from athlete.gateway.outbox import Delivery, StoredPiece
from athlete.text import one_line

log = logging.getLogger(__name__)

LATE_SECONDS = 30
SLOWEST_SECONDS = 5  # the least wait past the retry limit
DOUBTS_BEFORE_REST = 3
REST_SECONDS = 600  # between sends that may all be arriving
BACKLOG_SECONDS = 1


class Courier:
    """A chat has one for files and one for text, so that a slow or failing upload cannot silence it."""

    def __init__(self, chat: Chat, lane: Literal["text", "files"]) -> None:
        self._chat = chat
        self._lane = lane
        self._problems = chat.send_problems
        self._policy = chat.channel.policy
        self._late_up_to = chat.outbox.newest()
        self._allowance = float(self._policy.progress_burst)
        self._allowance_at = time.monotonic()
        self._nudged = False
        self._doubts = 0
        self._refused_a_piece = False
        self.sending = asyncio.Lock()
        """Held from just before a send until its outcome is stored."""

    def nudge(self) -> None:
        """A message has come in, so the platform may be back."""
        self._nudged = True

    async def run(self) -> None:
        retrying = tenacity.AsyncRetrying(
            retry=tenacity.retry_if_exception_type((Retry, MaybeDelivered, sqlite3.Error, OSError)),
            wait=self._wait,
            sleep=self._sleep,
        )
        if self._lane == "files":
            await retrying(self._tidy)
        while True:
            await retrying(self._step)

    async def _tidy(self) -> None:
        self._chat.outbox.remove_spent_files()

    def _wait(self, state: tenacity.RetryCallState) -> float:
        policy, error = self._policy, state.outcome.exception() if state.outcome else None
        seconds = tenacity.wait_exponential(multiplier=policy.base_delay, max=policy.max_delay)(state)
        if state.attempt_number > policy.max_retries:
            seconds = max(2 * policy.max_delay, SLOWEST_SECONDS)
            self._late_up_to = self._chat.outbox.newest()
        if isinstance(error, Retry) and error.after:
            seconds = error.after
            self._chat.not_before = time.monotonic() + seconds
        elif isinstance(error, MaybeDelivered) and self._doubts >= DOUBTS_BEFORE_REST:
            seconds = REST_SECONDS
        if self._lane == "text":  # then all is down, and the chat may as well stay in order
            self._chat.file_is_stuck = False
        elif state.attempt_number > policy.max_retries or isinstance(error, MaybeDelivered | NeedsOwner):
            self._chat.file_is_stuck = not self._problems["text"]
        if str(error) != self._problems[self._lane] and not isinstance(error, NeedsOwner):
            log.warning("%s: sending failed and will be retried: %s", self._chat.peer.id, error)
        self._problems[self._lane] = str(error)
        self._chat.bell.ring()
        return seconds

    async def _sleep(self, seconds: float) -> None:
        until = time.monotonic() + seconds
        while not self._nudged and (left := until - time.monotonic()) > 0:
            await self._chat.bell.wait(left)

    async def _step(self) -> None:
        chat = self._chat
        if (left := chat.not_before - time.monotonic()) > 0:
            await asyncio.sleep(left)
        self._nudged = False
        if chat.winding_down:  # "Stopped" is sent once it is true
            await asyncio.wait(chat.winding_down)
        elif not (delivery := self._next()):
            self._problems[self._lane] = ""
            if self._lane == "files" and not chat.outbox.oldest("file"):
                chat.file_is_stuck = False
            await chat.bell.wait()
        elif delivery.kind in PROGRESS and self._policy.is_rationed and (pause := self._pace()) is not None:
            await chat.bell.wait(pause)
        else:
            try:
                await self._deliver(delivery)
            except FileNotFoundError:
                self._fail(delivery, "its stored copy has been deleted")
            except (Retry, MaybeDelivered, sqlite3.Error, OSError):
                raise
            except Exception as error:
                if not isinstance(error, ChannelError):
                    log.exception("%s: a message could not be prepared", chat.peer.id)
                self._fail(delivery, str(error))
            if delivery.kind == "file":
                chat.file_is_stuck = False
                chat.outbox.remove_spent_files()
            chat.bell.ring()

    def _next(self) -> Delivery | None:
        outbox = self._chat.outbox
        return outbox.next_file() if self._lane == "files" else outbox.next_text(past_files=self._chat.file_is_stuck)

    def _pace(self) -> float | None:
        """How long progress must wait, so that it never uses up the sends that an answer needs."""
        now = time.monotonic()
        self._allowance = min(self._allowance + now - self._allowance_at, self._policy.progress_burst)
        self._allowance_at = now
        outbox = self._chat.outbox
        if not (behind := outbox.oldest("answer", "gate", "file")):
            return None if self._allowance >= 1 else 1 - self._allowance
        calls = outbox.tool_calls_before(behind)
        if len(calls) > 1 and (len(calls) > self._allowance or time.time() - behind.created_at > BACKLOG_SECONDS):
            names = Counter(outbox.message(call).parts[0].text.partition(" ")[0] for call in calls)
            listed = ", ".join(f"{name} ×{count}" for name, count in names.most_common())
            outbox.shrink(calls, self._chat.words("tool_calls", count=len(calls), names=listed))
            return 0
        return None

    async def _deliver(self, delivery: Delivery) -> None:
        chat, outbox = self._chat, self._chat.outbox
        if not outbox.piece(delivery):
            bodies = await asyncio.to_thread(chat.channel.render, outbox.message(delivery.id))
            if outbox.get(delivery.id).state == "waiting":
                outbox.put_pieces(delivery, bodies)
        if not (piece := outbox.piece(delivery)):
            return
        async with self.sending:
            # Stored beforehand: after a crash in mid-send, nobody knows whether it arrived.
            outbox.set_doubts(delivery, piece, piece.doubts + 1)
            self._doubts = piece.doubts + 1 if self._can_repeat(piece) else 0
            if delivery.kind not in PROGRESS:
                await chat.db.flush()
                if not outbox.piece(delivery):  # dropped by /stop meanwhile
                    return
            try:
                sending = chat.channel.send(self._envelope(delivery, piece), piece.body)
                position = await (self._unless_dropped(delivery, sending) if delivery.kind == "file" else sending)
            except (Retry, Reformat) as refusal:
                if isinstance(refusal, Reformat) and (simpler := chat.channel.simplify(piece.body)):
                    log.warning("%s: the formatting was refused, sending it plainer: %s", chat.peer.id, refusal)
                    outbox.put_pieces(delivery, simpler, instead_of=piece)
                    return
                outbox.set_doubts(delivery, piece, piece.doubts)
                raise
            outbox.remove_piece(delivery, piece, position)
        self._problems[self._lane], self._refused_a_piece = "", False
        self._allowance = max(self._allowance - 1, 0)
        if delivery.kind not in PROGRESS and position is not None:
            log.info("%s: sent %s, piece %d", chat.peer.id, delivery.kind, int(piece.number[:5]) + 1)

    async def _unless_dropped(self, delivery: Delivery, sending: Coroutine[Any, Any, int]) -> int | None:
        """/stop ends an upload that is under way."""
        upload = asyncio.create_task(sending)
        upload.add_done_callback(lambda _: self._chat.bell.ring())
        try:
            while not upload.done() and self._chat.outbox.piece(delivery):
                await self._chat.bell.wait()
            return upload.result() if upload.done() else None
        finally:
            upload.cancel()

    def _can_repeat(self, piece: StoredPiece) -> bool:
        since_first_doubt = time.time() - piece.doubted_at if piece.doubts else 0
        return not 0 <= since_first_doubt < self._policy.drops_repeats_for

    def _envelope(self, delivery: Delivery, piece: StoredPiece) -> Envelope:
        words = self._chat.words
        late = delivery.id <= self._late_up_to or delivery.created_at < time.time() - LATE_SECONDS
        passed = self._chat.outbox.next_file() if delivery.kind == "answer" and piece.is_first else None
        file = self._chat.outbox.message(passed.id).file if passed else None
        notes = [
            words("file_pending", name=file.name) if file else "",
            words("repeat") if piece.doubts and self._can_repeat(piece) else "",
            words("late", request=delivery.request) if late and delivery.kind == "answer" and piece.is_first else "",
        ]
        key = f"{delivery.created_at}/{delivery.id}/{piece.number}"
        return Envelope(self._chat.peer.chat, delivery.thread, key, delivery.kind, "\n".join(filter(None, notes)))

    def _fail(self, delivery: Delivery, reason: str) -> None:
        chat = self._chat
        log.error("%s: a message (%s) was refused for good: %s", chat.peer.id, delivery.kind, reason)
        # Moderation refuses one piece of an answer. Two in a row mean that the rest would fare no better.
        is_partial = delivery.kind == "answer" and not self._refused_a_piece and chat.outbox.pieces_left(delivery) > 1
        self._refused_a_piece = is_partial
        with chat.db.transaction():
            if is_partial:
                chat.outbox.remove_piece(delivery, chat.outbox.piece(delivery))
            else:
                chat.outbox.end(delivery.id, "failed", reason)
            if delivery.kind in ("answer", "file"):
                file = chat.outbox.message(delivery.id).file
                what = file.name if file else chat.words("part_of_my_answer" if is_partial else "my_answer")
                chat.reply(chat.words("undeliverable", what=what, reason=one_line(reason, 200)), delivery.thread)
        self._problems[self._lane] = ""
