"""Runs one chat's turns, one at a time."""

from __future__ import annotations

import asyncio
import logging
import sqlite3
import time
from dataclasses import replace

from athlete.events import End, TurnRequest
from athlete.gateway import commands, compose, inputs
from athlete.gateway.channel import Inbound
from athlete.gateway.chat import NO_NEWS, Chat
from athlete.gateway.courier import Courier
from athlete.gateway.errands import Errands
from athlete.gateway.feed import Feed
from athlete.gateway.inbox import seconds_open
from athlete.gateway.presence import Presence
from athlete.gateway.relay import Relay
from athlete.gateway.storing import until_stored
from athlete.gateway.turns import Turn
from athlete.runtimes.contract import ASKS_AGAIN
from athlete.text import one_line

log = logging.getLogger(__name__)

MAX_RESUMES = 3
SEND_GRACE = 2  # at shutdown, so that a send under way need not be repeated


class Worker:
    def __init__(self, chat: Chat) -> None:
        self.chat = chat
        self.presence = Presence(chat)
        self._couriers = [Courier(chat, "text"), Courier(chat, "files")]
        self._errands = Errands(chat)
        self._running: tuple[Turn, Relay, asyncio.Task[None]] | None = None

    def wake(self) -> None:
        """Act on what intake has just stored."""
        self.chat.is_held = False
        if self._running and not self.chat.turns.is_open(self._running[0]):
            self._cancel()
        self._errands.sync()
        for courier in self._couriers:
            courier.nudge()
        self.chat.bell.ring()

    def hold(self, unstored: Inbound) -> None:
        """Start and resume nothing until that message is stored. A /stop does not wait for that."""
        self.chat.is_held = True
        if commands.would_stop(self.chat, unstored):
            self._cancel()
            self.chat.service.edges.interrupt(self.chat, self.chat.turns.open())

    def _cancel(self) -> None:
        if self._running and not self._running[1].muted:
            turn, relay, task = self._running
            relay.muted = True
            self.presence.idle()
            self.chat.service.observe(turn, End("stopped"))
            self.chat.stopping(task)

    async def pause(self) -> bool:
        """Wait until it is the user's move. True if that is because a gate is open."""
        chat = self.chat
        while True:
            gate = chat.gates.open(turn) if (turn := chat.turns.open()) else None
            in_transit = chat.outbox.oldest() or chat.inbox.count("waiting", "verdict")
            if not in_transit and (gate or not (turn or self._running or chat.inbox.count("errand", "later"))):
                return bool(gate)
            await chat.bell.wait()

    async def run(self, caught_up: asyncio.Event) -> None:
        delivering = [asyncio.create_task(courier.run()) for courier in self._couriers]
        retrying = until_stored(self.chat.peer.id)
        try:
            await caught_up.wait()  # a /stop sent while the service was down comes before any resuming
            self._errands.sync()
            while True:
                await retrying(self._step)
        finally:
            self.presence.close()
            await self._errands.close()
            between_sends = [asyncio.create_task(courier.sending.acquire()) for courier in self._couriers]
            await asyncio.wait(between_sends, timeout=SEND_GRACE)
            for task in delivering:
                task.cancel()
            await asyncio.wait(delivering)

    async def _step(self) -> None:
        chat = self.chat
        pieces = chat.inbox.first("waiting") or chat.inbox.first("later")
        if chat.is_held:
            await chat.bell.wait()
        elif turn := chat.turns.open():
            await self._supervise(turn, resumed=True)
        elif not pieces or self._errands.hold_up(pieces[0]):
            await chat.bell.wait()
        elif wait := seconds_open(pieces):
            await chat.bell.wait(wait)
        else:
            with chat.db.transaction():
                session = pieces[0].session if pieces[0].state == "waiting" else chat.session
                turn = chat.turns.begin(session, pieces[0].message, chat.service.secrets.mask(inputs.label(pieces)))
                chat.inbox.mark(pieces, "taken", turn.id)
            await self._supervise(turn, resumed=False)

    async def _supervise(self, turn: Turn, *, resumed: bool) -> None:
        chat = self.chat
        log.info("%s: session %s: turn %d %s", chat.peer.id, turn.session, turn.id, "resumed" if resumed else "started")
        # Going down while it waits for the user is no failure of the turn.
        on_trial = resumed and not chat.gates.open(turn)
        if on_trial:
            chat.turns.set_resumes(turn, turn.resumes + 1)
        relay = Relay(chat, turn, self.presence)
        task = asyncio.create_task(self._run(turn, relay, give_up=on_trial and turn.resumes >= MAX_RESUMES))
        self._running = turn, relay, task
        if not turn.origin:
            self.presence.working(turn)
        try:
            await asyncio.wait([task])
            if not task.cancelled():
                task.result()
        except asyncio.CancelledError:
            if not relay.muted:
                task.cancel()
            await asyncio.wait([task])
            if on_trial and not relay.called_a_tool:  # so the turn cannot have caused this shutdown
                chat.turns.set_resumes(turn, turn.resumes)
            raise
        finally:
            self._running = None
            chat.bell.ring()
            self.presence.idle()

    async def _run(self, turn: Turn, relay: Relay, *, give_up: bool) -> None:
        chat, runtime = self.chat, self.chat.service.runtime
        feed = Feed(chat, turn)
        model = chat.sessions.model(turn.session)
        request = TurnRequest(turn.id, turn.session, chat.peer.person, feed.inputs, model, chat.peer.id, turn.origin)
        try:
            async with chat.holding(turn.session, turn.thread):
                end = await runtime.read_back(request)
                if not end:
                    end = End("crashed", detail=turn.request) if give_up else await self._play(request, feed, relay)
        except asyncio.CancelledError:
            if not chat.turns.is_open(turn):
                chat.inbox.close_notes(feed.inputs.taken)
            raise
        except sqlite3.Error:
            raise  # the turn stays open, and resumes once the store works again
        except Exception as error:
            log.exception("%s: turn %d failed", chat.peer.id, turn.id)
            detail = one_line(chat.service.secrets.mask(f"{type(error).__name__}: {error}"), 200)
            end = End("error", detail=detail, used_inputs=feed.inputs.taken)
        if relay.muted:
            return
        with chat.db.transaction():
            chat.turns.end(turn, end)
            is_quiet = turn.origin and end.outcome == "done" and end.text.strip(" \n.*`。") == NO_NEWS
            if not is_quiet or end.receipt.changed:
                shown = replace(end, text=turn.request) if is_quiet else end
                chat.outbox.add("answer", compose.answer(shown, chat.words, turn.heading), turn.thread, turn)
            chat.inbox.complete(end.used_inputs)
            chat.service.edges.each(chat, lambda edge: edge.turn_ended(chat, turn, end))
        chat.bell.ring()
        chat.service.observe(turn, end)
        seconds = time.time() - turn.started_at
        log.info(
            "%s: session %s: turn %d ended: %s (%.1f s) %s",
            chat.peer.id,
            turn.session,
            turn.id,
            end.outcome,
            seconds,
            end.detail,
        )

    async def _play(self, request: TurnRequest, feed: Feed, relay: Relay) -> End:
        if ASKS_AGAIN in self.chat.service.runtime.health().capabilities:
            self.chat.gates.withdraw(request.id)  # or one from before a restart would take the user's next reply
        await feed.start()
        try:
            async with asyncio.TaskGroup() as group:
                feeding = group.create_task(feed.run())
                end = await self.chat.service.runtime.run(request, relay)
                feeding.cancel()
        except ExceptionGroup as failures:
            raise failures.exceptions[0] from None
        return end
