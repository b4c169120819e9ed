"""One channel's service: takes its messages in, and keeps a worker for each of its chats."""

from __future__ import annotations

import asyncio
import logging
import sqlite3
import time
from collections.abc import Coroutine
from typing import Any

from athlete.gateway import intake
from athlete.gateway.channel import Inbound, Offset
from athlete.gateway.chat import Chat, Service
from athlete.gateway.lock import holder
from athlete.gateway.session_map import Peer, SessionMap, lasting_peers
from athlete.gateway.storing import until_stored
from athlete.gateway.worker import Worker

log = logging.getLogger(__name__)

CATCH_UP_SECONDS = 8  # then work goes on without the backlog, which may hold a /stop


class Gateway:
    def __init__(self, service: Service) -> None:
        self.service = service
        self._db = service.db
        self._policy = service.channel.policy
        self._sessions = SessionMap(service.db, service.channel.name, self._policy.allowed)
        self._workers: dict[str, Worker] = {}
        self._tasks = asyncio.TaskGroup()
        self._working: list[asyncio.Task[None]] = []
        self._caught_up = asyncio.Event()
        self._unstored: dict[tuple[str, str, str], Inbound] = {}
        self._impatience: asyncio.TimerHandle | None = None
        self._retrying: asyncio.Task[None] | None = None

    async def run(self) -> None:
        """Serve until cancelled or the channel ends. A turn under way stays open, to resume at the next start."""
        if not self._policy.allowed:
            log.warning(
                "%s is empty, so nobody is admitted. Write to the bot to see your id here.",
                self._policy.allow_list_setting,
            )
        channel, state = self.service.channel, self.service.state
        channel.connection.contact_file = state.last_contact(channel.name)
        channel.connection.problem_file = state.last_problem(channel.name)
        channel.connection.report("")
        self._wait_for_backlog()
        try:
            async with self._tasks:
                for peer in self._sessions.known():
                    self._worker(peer)
                self._start(self.service.edges.run(self, self._caught_up))
                await self.service.channel.listen(self)
                for task in self._working:
                    task.cancel()
        except ExceptionGroup as failures:
            raise failures.exceptions[0] from None
        finally:
            await self.service.channel.close()

    def chats(self) -> dict[str, Chat]:
        return {peer: worker.chat for peer, worker in self._workers.items()}

    def home(self, person: str, peer: str) -> Chat | None:
        if not peer and (lasting := lasting_peers(self._db, person)):
            pid_file = self.service.state.pid_file
            served = (
                each for each, channel in lasting if each in self._workers or holder(pid_file(channel)) is not None
            )
            peer = next(served, "")
        elif not peer and self._policy.attended:
            peer = next(iter(self._workers), "")  # someone who has only ever used a terminal
        worker = self._workers.get(peer)
        return worker.chat if worker and worker.chat.peer.person == person else None

    def offset(self, account: str) -> tuple[int, float] | None:
        row = self._db.row("SELECT value, stored_at FROM offsets WHERE account = ?", account)
        return (row["value"], row["stored_at"]) if row else None

    def known_chats(self) -> dict[str, int]:
        return {peer.chat: self._worker(peer).chat.inbox.first_position() for peer in self._sessions.known()}

    async def receive(self, messages: list[Inbound], offset: Offset | None = None) -> None:
        if len(messages) > 1 and not self._caught_up.is_set():  # it is still coming in
            self._wait_for_backlog()
        for message in messages:
            if message.sender in self._policy.allowed:
                self._unstored[message.chat, message.id, message.version] = message
            else:
                log.warning(
                    "ignored a message from %s, who is not in %s", message.sender, self._policy.allow_list_setting
                )
        try:
            await self._store(offset)
        except sqlite3.Error:
            for message in self._unstored.values():
                self._worker_for(message).hold(message)
            if not self._retrying or self._retrying.done():  # a platform may take an hour to offer them again
                self._retrying = self._start(until_stored(self.service.channel.name)(self._store))
            raise

    async def _store(self, offset: Offset | None = None) -> None:
        with self._db.transaction():
            heard = [(self._worker_for(message), message) for message in self._unstored.values()]
            are_tasks = [intake.admit(worker.chat, message) for worker, message in heard]
            if offset:
                self._db.run(
                    "INSERT OR REPLACE INTO offsets VALUES (?, ?, ?)", offset.account, offset.value, time.time()
                )
        self._unstored.clear()
        for (worker, message), is_task in zip(heard, are_tasks, strict=True):
            worker.wake()
            if is_task:
                worker.presence.acknowledge(message)
        await self._db.flush()

    def caught_up(self) -> None:
        self._caught_up.set()

    def _wait_for_backlog(self) -> None:
        if self._impatience:
            self._impatience.cancel()
        self._impatience = asyncio.get_running_loop().call_later(CATCH_UP_SECONDS, self.caught_up)

    async def pause(self, chat: str) -> bool:
        workers = [worker for worker in self._workers.values() if worker.chat.peer.chat == chat]
        return bool(workers) and await workers[0].pause()

    def _worker(self, peer: Peer) -> Worker:
        if peer.id not in self._workers:
            self._workers[peer.id] = Worker(Chat(self.service, self._sessions, peer))
            self._start(self._workers[peer.id].run(self._caught_up))
        return self._workers[peer.id]

    def _worker_for(self, message: Inbound) -> Worker:
        return self._worker(self._sessions.peer(message.chat, message.sender))

    def _start(self, work: Coroutine[Any, Any, None]) -> asyncio.Task[None]:
        self._working.append(task := self._tasks.create_task(work))
        return task
