"""What goes into a turn and what comes out of it, whichever runtime runs it.

A `key` names an event within its turn. A resumed turn may report an event again, and the key makes that harmless.
"""

from __future__ import annotations

import asyncio
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal, Protocol


@dataclass(frozen=True)
class Input:
    """One thing that the user said, with its files already on disk."""

    id: int
    text: str
    sent_at: float
    images: tuple[str, ...] = ()


class Inputs:
    """A turn's inputs. Those put in while it runs steer it."""

    def __init__(self) -> None:
        self.taken: list[int] = []
        self._waiting: list[Input] = []
        self._arrived = asyncio.Event()

    def put(self, item: Input, *, urgent: bool = True) -> None:
        """One that is not urgent waits for the next step, and restarts no request."""
        self._waiting.append(item)
        if urgent:
            self._arrived.set()

    def take(self) -> list[Input]:
        taken, self._waiting = self._waiting, []
        self.taken += [item.id for item in taken]
        self._arrived.clear()
        return taken

    async def arrival(self) -> None:
        await self._arrived.wait()


@dataclass(frozen=True)
class TurnRequest:
    id: int
    session: str
    """A session that the runtime has not seen starts here. Any other is resumed."""
    person: str
    inputs: Inputs
    """After a restart it holds all of the turn's inputs again, also those already used."""
    model: str = ""
    """The session's own choice, if it has made one."""
    peer: str = ""
    """The chat that it works for."""
    origin: str = ""
    """What started it, such as `routine:3`, if the user did not."""
    folder: Path | None = None
    """A folder inside the roots that the turn works in, and is confined to."""
    read_only: bool = False
    caller: TurnRequest | None = None
    """The running turn that it does a part of. Its edits and standing approvals are that one's."""
    unverified: tuple[str, ...] = ()
    """Paths that an earlier run at the same work changed, and did not check."""


@dataclass(frozen=True)
class Said:
    id: str
    at: float
    role: Literal["user", "assistant"]
    text: str


@dataclass(frozen=True)
class Todo:
    id: str
    text: str
    status: Literal["pending", "in_progress", "completed"]


@dataclass(frozen=True)
class TextDelta:
    """More of a text that may become the answer. `first` starts a new text."""

    text: str
    first: bool


@dataclass(frozen=True)
class Text:
    """What the model said between tool calls."""

    key: str
    text: str


@dataclass(frozen=True)
class Aside:
    """What the model sent to the user on purpose, and then went on working. It notifies, whatever progress is shown."""

    key: str
    text: str


@dataclass(frozen=True)
class ToolCall:
    key: str
    name: str
    summary: str


@dataclass(frozen=True)
class Todos:
    key: str
    items: list[Todo]


@dataclass(frozen=True)
class Usage:
    """One answered model request. The counts are None where the endpoint reported none."""

    input_tokens: int | None = None
    output_tokens: int | None = None
    cached_tokens: int | None = None
    """Of the input, like `cache_write_tokens`."""
    cache_write_tokens: int | None = None
    model: str = ""
    seconds: float = 0
    estimate: int = 0
    """Stands in for missing counts in a budget, and is never shown."""

    @property
    def total(self) -> int:
        return self.estimate or (self.input_tokens or 0) + (self.output_tokens or 0)


@dataclass(frozen=True)
class Spent:
    kind: Literal["tool", "compaction"]
    name: str = ""
    seconds: float = 0


@dataclass(frozen=True)
class Notice:
    """Something that the user should know, told once in a turn. The gateway has the words for its name."""

    name: str
    values: dict[str, str] = field(default_factory=dict)


Progress = TextDelta | Text | Aside | ToolCall | Todos | Usage | Spent | Notice


@dataclass(frozen=True)
class Question:
    key: str
    text: str
    options: tuple[str, ...] = ()


@dataclass(frozen=True)
class Approval:
    key: str
    command: str
    reason: Literal["no_sandbox", "leave_sandbox"]


Gate = Question | Approval


@dataclass(frozen=True)
class GateReply:
    """`unseen` means that the request could not be delivered, so nobody will answer it in this turn. Its `text`, if it
    has one, tells the model what becomes of it."""

    verdict: Literal["answered", "approved", "always", "denied", "unseen"]
    text: str = ""


@dataclass(frozen=True)
class File:
    key: str
    name: str
    content: bytes
    caption: str


@dataclass(frozen=True)
class FileResult:
    state: Literal["sent", "queued", "refused"]
    reason: str = ""


@dataclass(frozen=True)
class Receipt:
    """What the program, not the model, saw of a turn's work."""

    changed: list[str] = field(default_factory=list)
    read_back: list[str] = field(default_factory=list)
    unverified: list[str] = field(default_factory=list)
    passed_check: str = ""
    failed_check: str = ""
    open_todos: list[str] = field(default_factory=list)
    images_unseen: bool = False


Outcome = Literal[
    "done",
    "unfinished",  # the model answered, but left todos open or changes unverified
    "cut_off",  # the answer hit the model's output limit
    "step_limit",
    "token_limit",
    "daily_limit",
    "looping",
    "model_key",
    "model_credit",
    "model_unknown",
    "model_unreachable",
    "model_refused",
    "model_moderated",
    "model_no_tools",
    "model_empty",
    "model_overflow",
    "no_reply",
    "runtime_missing",
    "runtime_login",
    "runtime_failed",
    "error",  # a fault in athlete itself
    "crashed",  # the service died each time that it resumed the turn
    "stopped",
    "reset",
]


@dataclass(frozen=True)
class End:
    outcome: Outcome
    text: str = ""
    detail: str = ""
    receipt: Receipt = field(default_factory=Receipt)
    used_inputs: list[int] | None = None
    """Inputs not listed came too late to join, and start the next turn. None means that all were used."""


@dataclass(frozen=True)
class Undone:
    turn: int | None = None
    """None if there was nothing to undo."""
    reverted: list[str] = field(default_factory=list)
    refused: list[str] = field(default_factory=list)
    by_commands: list[str] = field(default_factory=list)
    earlier: int | None = None
    """The turn before it that changed something."""
    possible: bool = True
    """False if the runtime keeps no versions."""


Event = Progress | Gate | End


class Listener(Protocol):
    """Where a running turn sends its events. Between turns there is nobody to ask, which is the default."""

    max_file_bytes: int = 0

    def show(self, event: Progress) -> None: ...

    def tokens_today(self) -> int:
        return 0

    async def ask(self, gate: Gate) -> GateReply:
        return GateReply("unseen")

    async def send(self, file: File) -> FileResult:
        return FileResult("refused", "no task is running")
