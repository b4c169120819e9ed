"""athlete's side of one turn that a program runs: what goes in, what the user is shown, and the limits."""

from __future__ import annotations

import asyncio
import contextlib
import time
import uuid
from collections.abc import AsyncIterator, Coroutine, Iterable
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Any, TypeVar

from athlete.events import Aside, End, Input, Notice, Spent, Text, TextDelta, Todo, Todos, ToolCall, Usage
from athlete.models.replay import picture
from athlete.runtimes.bridge.calls import Calls, new_key
from athlete.runtimes.bridge.instructions import resumed
from athlete.runtimes.bridge.program import Failure
from athlete.runtimes.bridge.records import Found, Records
from athlete.tools.toolbox import Kit

T = TypeVar("T")

MAX_STARTED = 5


@dataclass(frozen=True)
class Message:
    id: str
    texts: list[str]
    images: list[str]
    sent: str
    """When, in the user's time zone."""


def pictures(paths: Iterable[str]) -> list[tuple[str, str]]:
    """The media type and base64 of each that can still be read."""
    found = []
    for path in paths:
        with contextlib.suppress(OSError):
            found.append(picture(path))
    return found


def summary(arguments: object) -> str:
    """What the user is shown beside a tool's name."""
    return " ".join(map(str, arguments.values())) if isinstance(arguments, dict) else ""


class Host:
    def __init__(self, kit: Kit, records: Records, title: str) -> None:
        self.kit = kit
        self.context = kit.context
        self.show = kit.context.listener.show
        self.session = records.session()
        self.record = records.turn(kit.context.turn.id)
        self.calls = Calls(kit, self.session, self.save_session, self._starting)
        self.model = kit.context.turn.model or kit.context.settings.model
        self.requests = 0
        self.given: list[Input] = []
        self.earlier = Found()
        """What reached the program before a restart."""
        self._records = records
        self._title = title
        self._tasks: set[asyncio.Task[Any]] = set()
        self._group = asyncio.TaskGroup()
        self._held = ""
        self._goes_on = False
        self._streaming = ""
        self._tools: dict[str, tuple[str, float]] = {}
        self._tokens = 0
        self._waiting_since = time.monotonic()

    @property
    def heard(self) -> bool:
        """Whether the program has shown any sign of working on the turn."""
        return bool(self.requests or self._tools or self._streaming or self._held)

    @property
    def is_calling(self) -> bool:
        return bool(self._tools)

    def save_session(self) -> None:
        self._records.save_session(self.session)

    async def _starting(self, call: str) -> None:
        self.record.started = [*self.record.started, call][-MAX_STARTED:]
        self._records.save_turn(self.context.turn.id, self.record)
        await self._records.db.flush()

    def begin_thread(self, thread: str) -> None:
        if self.session.has_history:
            self.show(Notice("thread_gone", {"runtime": self._title}))
        self.session.thread, self.session.has_history, self.record.offset = thread, False, 0
        self.save_session()

    def made_history(self) -> None:
        if not self.session.has_history:
            self.session.has_history = True
            self.save_session()

    # What goes in

    def opening(self) -> Message:
        """After a restart, only what the program has not had."""
        used = self.record.inputs_in(self.earlier.messages)
        new = [item for item in self.context.turn.inputs.take() if item.id not in used]
        started, self._waiting_since = self.record.started, time.monotonic()
        return self._message(new, [resumed(started)] if self.earlier.messages or started else [])

    async def steering(self) -> Message:
        inputs = self.context.turn.inputs
        await inputs.arrival()
        return self._message(inputs.take(), [])

    def _message(self, items: list[Input], notes: list[str]) -> Message:
        """It is stored before it is sent, so that a restart knows what to look for."""
        moment = datetime.fromtimestamp(items[-1].sent_at if items else time.time())
        sent = f"{moment.astimezone(self.context.settings.timezone):%a %Y-%m-%d %H:%M %z}"
        texts = [*notes, *(item.text for item in items if item.text.strip())] or ["(An empty message)"]
        message = Message(str(uuid.uuid4()), texts, [image for item in items for image in item.images], sent)
        self.given += items
        self.record.sent[message.id] = [item.id for item in items]
        self._records.save_turn(self.context.turn.id, self.record)
        return message

    # Work beside the program's events

    @contextlib.asynccontextmanager
    async def working(self) -> AsyncIterator[None]:
        """What is spawned inside ends with the block, and its failure is the block's."""
        try:
            async with self._group:
                self._group.create_task(self._records.db.flush())
                yield
                for task in self._tasks:
                    task.cancel()
        except ExceptionGroup as failures:
            raise failures.exceptions[0] from None

    def spawn(self, work: Coroutine[Any, Any, T]) -> asyncio.Task[T]:
        task = self._group.create_task(work)
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)
        return task

    # What the user is shown

    def delta(self, message: str, text: str) -> None:
        if first := message != self._streaming and not self._goes_on:
            self._release()
        self._streaming = message
        self.show(TextDelta(text, first))

    def said(self, text: str, *, may_be_answer: bool = True) -> None:
        """Only what follows tells progress from the answer, so a text is held until then."""
        if not self._goes_on:
            self._release()
        self._held, self._goes_on = self._held + text, False
        if not may_be_answer:
            self._release()

    def cut_off(self) -> None:
        """The held text hit the model's output limit, so the next text is the rest of it."""
        self._goes_on = True

    def answer(self) -> str:
        """Takes the held text, which has turned out to be an answer."""
        text, self._held, self._goes_on = self._held.strip(), "", False
        return text

    def answered_early(self) -> None:
        """The turn goes on with a later message, and may take long, fail or be stopped. So this answer goes out now."""
        if text := self.answer():
            self.show(Aside(new_key(), text))

    def tool(self, call: str, name: str, about: str, *, shown: bool = True) -> None:
        self._release()
        self._tools[call] = name, time.monotonic()
        if shown:
            self.show(ToolCall(new_key(), name, about))

    def tool_ended(self, call: str) -> None:
        if call in self._tools:
            name, began = self._tools.pop(call)
            self._waiting_since = time.monotonic()
            self.show(Spent("tool", name, time.monotonic() - began))

    def todos(self, steps: Iterable[tuple[str, str]]) -> None:
        self._release()
        self.session.todos = [
            Todo(
                str(n),
                text,
                "completed" if state == "completed" else "pending" if state == "pending" else "in_progress",
            )
            for n, (text, state) in enumerate(steps, 1)
        ]
        self.save_session()
        self.show(Todos(new_key(), self.session.todos))

    def usage(self, usage: Usage) -> None:
        self.made_history()
        self.requests += 1
        self._tokens += usage.total
        now = time.monotonic()
        self.show(replace(usage, seconds=now - self._waiting_since))
        self._waiting_since = now

    def _release(self) -> None:
        if text := self.answer():
            self.show(Text(new_key(), text))

    def check_limits(self) -> None:
        settings = self.context.settings
        if self.requests >= settings.max_steps:
            raise Failure(f"{settings.max_steps:,}", "step_limit")
        if self._tokens >= settings.max_task_tokens:
            raise Failure(f"{settings.max_task_tokens:,}", "token_limit")
        if settings.daily_tokens and self.context.listener.tokens_today() >= settings.daily_tokens:
            raise Failure(f"{settings.daily_tokens:,}", "daily_limit")


def answered_with(text: str) -> End:
    return End("done", text.strip()) if text.strip() else End("no_reply")
