"""How features at the edge attach to a chat. The chat works when one of them fails."""

from __future__ import annotations

import asyncio
import functools
import logging
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, ClassVar, Protocol

import tenacity

from athlete.errors import Refused

if TYPE_CHECKING:
    from athlete.events import End
    from athlete.gateway.channel import Inbound
    from athlete.gateway.chat import Chat, Service
    from athlete.gateway.turns import Turn

log = logging.getLogger(__name__)


class Chats(Protocol):
    """One channel's service."""

    service: Service

    def chats(self) -> dict[str, Chat]:
        """Those of allowed people, by peer."""

    def home(self, person: str, peer: str) -> Chat | None:
        """Where to reach a person: in that chat, or else in their latest that is served. None if not served here."""


class Edge:
    """All but `run` and `interrupt` are called inside one of the gateway's transactions, so they must be quick."""

    commands: ClassVar[tuple[str, ...]] = ()

    @functools.cached_property
    def channels(self) -> dict[str, Chats]:
        """Those that this process serves."""
        return {}

    def chat(self, peer: str) -> Chat:
        """The chat that a running turn works for."""
        return self.channels[peer.partition(":")[0]].chats()[peer]

    async def run(self, chats: Chats) -> None:
        """Runs beside each channel, once its backlog is in. After a failure it is started again."""

    def command(self, chat: Chat, name: str, rest: str) -> str:
        raise NotImplementedError

    def interrupt(self, chat: Chat, turn: Turn | None) -> None:
        """Cancel what a /stop covers, and write nothing: the store may be failing. `stop` follows when it works."""

    def stop(self, chat: Chat, turn: Turn | None) -> str:
        """Act on a /stop that ended `turn`, or found none. Returns what else was stopped."""
        return ""

    def status(self, chat: Chat) -> str:
        return ""

    def hear(self, chat: Chat, message: Inbound) -> str:
        """A reply, if this text answers something that the edge asked. It then starts no turn."""
        return ""

    def turn_ended(self, chat: Chat, turn: Turn, end: End) -> None:
        """Also for one that was stopped."""

    def leaving(self, chat: Chat) -> None:
        """The chat is about to start a new session."""


@dataclass(frozen=True)
class Edges:
    all: Sequence[Edge] = ()

    def each(self, chat: Chat, call: Callable[[Edge], str | None]) -> list[str]:
        said = []
        for edge in self.all:
            try:
                with chat.db.savepoint():
                    said.append(call(edge))
            except Refused as refusal:
                said.append(str(refusal))
            except Exception:
                if not chat.db.in_transaction:  # what the gateway had written has gone with it
                    raise
                log.exception("%s: %s failed", chat.peer.id, type(edge).__name__)
        return list(filter(None, said))

    def interrupt(self, chat: Chat, turn: Turn | None) -> None:
        for edge in self.all:
            try:
                edge.interrupt(chat, turn)
            except Exception:
                log.exception("%s: %s failed", chat.peer.id, type(edge).__name__)

    def command(self, chat: Chat, name: str, rest: str) -> str | None:
        """None if no edge has such a command."""
        if not (owners := [edge for edge in self.all if name in edge.commands]):
            return None
        replies = Edges(owners).each(chat, lambda edge: edge.command(chat, name, rest))
        return replies[0] if replies else chat.words("command_failed", name=name)

    async def run(self, chats: Chats, caught_up: asyncio.Event) -> None:
        def note(state: tenacity.RetryCallState) -> None:
            name = getattr(state.fn, "__qualname__", "")
            log.error("%s failed and will start again: %r", name, state.outcome and state.outcome.exception())

        for edge in self.all:
            edge.channels[chats.service.channel.name] = chats
        await caught_up.wait()
        async with asyncio.TaskGroup() as group:
            for edge in self.all:
                retrying = tenacity.AsyncRetrying(
                    retry=tenacity.retry_if_exception_type(Exception),
                    wait=tenacity.wait_exponential(max=30),
                    before_sleep=note,
                )
                group.create_task(retrying(edge.run, chats))
