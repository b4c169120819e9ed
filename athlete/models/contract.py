"""Messages in a form that belongs to no provider, and what an adapter does with them."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, Literal, Protocol

from athlete.events import Outcome, TextDelta, Usage

Json = dict[str, Any]


@dataclass(frozen=True)
class Call:
    id: str
    name: str
    arguments: str
    """As the model wrote them, which may not be JSON."""
    opaque: Json = field(default_factory=dict)


@dataclass(frozen=True)
class Message:
    role: Literal["user", "assistant", "tool"]
    text: str = ""
    images: tuple[str, ...] = ()
    calls: tuple[Call, ...] = ()
    call_id: str = ""
    opaque: Json = field(default_factory=dict)
    """Reasoning and signatures, which a provider wants back unchanged."""


@dataclass(frozen=True)
class Prompt:
    system: str
    messages: list[Message]
    tools: list[Json]
    """Each has a `name`, a `description` and the JSON schema of its `parameters`."""


@dataclass(frozen=True)
class Reply:
    message: Message
    usage: Usage
    cut_off: bool


class ModelError(Exception):
    def __init__(self, outcome: Outcome, detail: str = "", *, transient: bool = False, wait: float = 0) -> None:
        super().__init__(detail or outcome)
        self.outcome = outcome
        self.detail = detail
        self.transient = transient
        self.wait = wait


OnOutput = Callable[[TextDelta], None]
"""Called for each bit of text, and with no text for each bit of a tool call."""


class Model(Protocol):
    name: str

    async def complete(self, prompt: Prompt, on_output: OnOutput) -> Reply:
        """A reply that has text or calls, after any retries. Raises `ModelError`."""

    async def close(self) -> None: ...
