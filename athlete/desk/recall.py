"""Attaches memory and the archive to the chats and to the agent."""

from __future__ import annotations

import asyncio
import contextlib
import logging
import sqlite3
import time

from athlete.config import Settings
from athlete.desk.archive import Archive
from athlete.desk.digest import digest
from athlete.desk.memory import Memory
from athlete.events import End, TurnRequest
from athlete.gateway.chat import Chat
from athlete.gateway.edge import Chats, Edge
from athlete.gateway.lock import session_lock
from athlete.gateway.turns import Turn
from athlete.gateway.words import Words
from athlete.runtimes.contract import Runtime
from athlete.store import Database, StateFolder
from athlete.tools.groups import Group, Provider, in_module
from athlete.tools.toolbox import Toolbox

log = logging.getLogger(__name__)

SETTLE_SECONDS = 1  # the answer goes out first, and a burst of turns is one sync
HOUR = 3600

_HEADING = (
    "What you remember of this user. It is an aid and may be out of date: the project's files and what the user says "
    "now outrank it. Keep it right with the memory tools."
)
_USAGE = (
    "/memory add TEXT, /memory search WORDS, /memory forget WORDS",
    "/memory add 内容、/memory search 关键词、/memory forget 关键词",
)
_EMPTY = "Nothing is remembered yet.", "还没有记住任何内容。"
_MORE = "… and {count} more in {path}", "……另有 {count} 条，见 {path}"
_ADDED = "Remembered.", "已记住。"
_FORGOTTEN = "Forgotten: {fact}", "已忘记：{fact}"
_NO_MATCH = "Nothing matches.", "没有找到。"


class Shelf:
    """Everyone's memory and archive, and the commands that a chat and the command line share."""

    def __init__(self, db: Database, state: StateFolder, settings: Settings) -> None:
        self.archive = Archive(db, state, settings.timezone, settings.secrets())

    def memory(self, person: str) -> Memory:
        return Memory(self.archive.state.memory(person), self.archive.secrets)

    def search(self, person: str, words: str) -> str:
        return "\n".join(
            [*(f"- {fact}" for fact in self.memory(person).search(words)), *self.archive.search(person, words)]
        )

    def act(self, person: str, action: str, text: str, words: Words) -> str:
        memory = self.memory(person)
        match action.lower():
            case "":
                facts, more = memory.shown()
                listed = "\n".join(f"- {fact}" for fact in facts) or words(_EMPTY)
                return listed + ("\n" + words(_MORE, count=more, path=memory.path) if more else "")
            case "add" if text:
                memory.add((text, ""))
                return words(_ADDED)
            case "search" if text:
                return self.search(person, text) or words(_NO_MATCH)
            case "forget" if text:
                return words(_FORGOTTEN, fact=memory.replace(text, None))
        return words(_USAGE)


class Recall(Provider, Edge):
    commands = ("memory",)

    def __init__(self, db: Database, toolbox: Toolbox, runtime: Runtime) -> None:
        self.shelf = Shelf(db, toolbox.workspace.state, toolbox.settings)
        self._db = db
        self._settings = toolbox.settings
        self._runtime = runtime
        self._marked = asyncio.Event()

    def groups(self, turn: TurnRequest) -> list[Group]:
        about = "remember, correct or forget a fact about the user; search facts and past conversations"
        return [Group("memory", about, in_module("athlete.desk.memory_tools"), for_any_runtime=True)]

    def briefing(self, turn: TurnRequest) -> str:
        facts, more = self.shelf.memory(turn.person).shown()
        lines = [*(f"- {fact}" for fact in facts), *([f"memory_search finds {more} more."] if more else [])]
        return "\n".join([_HEADING, *lines]) if lines else ""

    def command(self, chat: Chat, name: str, rest: str) -> str:
        action, text = [*rest.split(None, 1), "", ""][:2]
        return self.shelf.act(chat.peer.person, action, text, chat.words)

    def turn_ended(self, chat: Chat, turn: Turn, end: End) -> None:
        self._mark(turn.session)

    def leaving(self, chat: Chat) -> None:
        self._mark(chat.session)

    def _mark(self, session: str) -> None:
        self.shelf.archive.mark(session, self._runtime.name)
        self._marked.set()

    async def run(self, chats: Chats) -> None:
        async with asyncio.TaskGroup() as group:
            group.create_task(self._after_turns())
            group.create_task(self._hourly(chats))

    async def _after_turns(self) -> None:
        while True:
            await self._marked.wait()
            await asyncio.sleep(SETTLE_SECONDS)
            self._marked.clear()
            await self.shelf.archive.sync(self._runtime)

    async def _hourly(self, chats: Chats) -> None:
        archive = self.shelf.archive
        await asyncio.sleep(SETTLE_SECONDS if chats.service.channel.policy.is_lasting else 60)
        while True:
            hour = time.time() // HOUR
            await archive.sync(self._runtime)
            async with session_lock(archive.state.session_lock("digest"), lambda: None):
                await digest(self._db, self._settings, self._runtime, self.shelf.memory)
            while time.time() // HOUR == hour:  # noqa: ASYNC110 - the wall clock jumps after a laptop's sleep
                await asyncio.sleep(1)
            for chat in chats.chats().values():  # a runtime's own program may have added to them
                archive.mark(chat.session, self._runtime.name)

    async def close(self) -> None:
        if self._marked.is_set():
            with contextlib.suppress(TimeoutError, sqlite3.Error, OSError):
                await asyncio.wait_for(self.shelf.archive.sync(self._runtime), 2)
