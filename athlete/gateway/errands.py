"""Commands that take a while. Each keeps its receipt open until its reply is stored, so a restart runs it again."""

from __future__ import annotations

import asyncio
import contextlib
import logging
from collections.abc import Awaitable, Callable

from athlete.child import ChildDied, in_child
from athlete.events import Inputs, TurnRequest
from athlete.gateway import compose, inputs
from athlete.gateway.chat import Chat
from athlete.gateway.inbox import Receipt
from athlete.gateway.relay import Bookkeeper
from athlete.gateway.storing import until_stored
from athlete.text import one_line

log = logging.getLogger(__name__)


class Errands:
    def __init__(self, chat: Chat) -> None:
        self._chat = chat
        self._tasks: dict[int, asyncio.Task[None]] = {}

    def sync(self) -> None:
        """Start those that are new, and cancel those that /stop has closed."""
        wanted = {pieces[0].id: pieces[0] for pieces in self._chat.inbox.all("errand")}
        for receipt in self._tasks.keys() - wanted.keys():
            self._tasks.pop(receipt).cancel()
        for receipt in sorted(wanted.keys() - self._tasks.keys()):
            self._tasks[receipt] = asyncio.create_task(self._run(wanted[receipt]))

    def hold_up(self, receipt: Receipt) -> bool:
        """Whether one that was sent earlier will still change the session."""
        earlier = (pieces[0] for pieces in self._chat.inbox.all("errand") if pieces[0].id < receipt.id)
        return any(inputs.command_in(each.message)[0] != "runtime" for each in earlier)

    async def close(self) -> None:
        for task in self._tasks.values():
            task.cancel()
        await asyncio.gather(*self._tasks.values(), return_exceptions=True)

    async def _run(self, receipt: Receipt) -> None:
        chat = self._chat
        try:
            reply = await HANDLERS[inputs.command_in(receipt.message)[0]](chat, receipt)
        except Exception as error:
            log.exception("%s: a command failed", chat.peer.id)
            reply = chat.words("error", detail=one_line(f"{type(error).__name__}: {error}", 200))
        async for attempt in until_stored(chat.peer.id):
            with attempt, chat.db.transaction():
                chat.reply(reply, receipt.message.thread)
                chat.inbox.mark([receipt], "done", None)
        del self._tasks[receipt.id]


async def _between_turns(chat: Chat, receipt: Receipt) -> None:
    def earlier_work() -> bool:
        queued = chat.inbox.first("waiting") or chat.inbox.first("later")
        return bool(chat.turns.open() or (queued and queued[0].id < receipt.id))

    while earlier_work():
        await chat.bell.wait()


async def _compact(chat: Chat, receipt: Receipt) -> str:
    await _between_turns(chat, receipt)
    request = TurnRequest(0, receipt.session, chat.peer.person, Inputs(), chat.sessions.model(receipt.session))
    async with chat.holding(receipt.session, receipt.message.thread):
        notice = await chat.service.runtime.compact(request, Bookkeeper(chat, receipt.session))
    return chat.words(notice.name, **notice.values)


async def _undo(chat: Chat, receipt: Receipt) -> str:
    await _between_turns(chat, receipt)
    turn = inputs.command_in(receipt.message)[1]
    async with chat.holding(receipt.session, receipt.message.thread):
        undone = await chat.service.runtime.undo(receipt.session, int(turn) if turn else None, str(receipt.id))
    return compose.undone(undone, chat.words, "/undo")


async def _runtime(chat: Chat, receipt: Receipt) -> str:
    service, words, session = chat.service, chat.words, receipt.session
    health, (wait, requests) = service.runtime.health(), chat.meter.total(session, "seconds")

    def tokens(name: str) -> str:
        total, count = chat.meter.total(session, name)
        if count == requests:
            return f"{total:,.0f}"
        return words("partly_reported", sum=int(total), count=count) if count else words("not_reported")

    tools = [f"{name} ×{count} ({seconds:.1f} s)" for name, count, seconds in chat.meter.tallies(session, "tool")]
    lines = [
        words(
            "runtime",
            runtime=service.runtime.name,
            capabilities=", ".join(health.capabilities),
            model=chat.sessions.model(session) or health.model,
            requests=requests,
            wait=wait,
            input=tokens("input_tokens"),
            cached=tokens("cached_tokens"),
            output=tokens("output_tokens"),
            tools=", ".join(tools) or "0",
            compactions=sum(count for _, count, _ in chat.meter.tallies(session, "compaction")),
        )
    ]
    if requests:
        with contextlib.suppress(ChildDied, TimeoutError):
            dollars, providers, unknown = await in_child(
                "athlete.gateway.prices:cost", service.state.database, session, service.settings.base_url, seconds=20
            )
            if providers:
                lines.append(words("cost", dollars=dollars, providers=", ".join(providers)))
            if providers and unknown:
                lines.append(words("cost_leaves_out", models=", ".join(unknown)))
    if budget := service.settings.daily_tokens:
        lines.append(words("used_today", used=chat.meter.today(service.settings.timezone), budget=budget))
    return "\n".join(lines)


HANDLERS: dict[str, Callable[[Chat, Receipt], Awaitable[str]]] = {
    "compact": _compact,
    "undo": _undo,
    "runtime": _runtime,
}
