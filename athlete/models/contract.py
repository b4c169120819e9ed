"""Messages in a form that belongs to no provider, and what an adapter does with them."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, Literal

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
    """Reasoning and signatures, which a provider wants back unchanged. Each adapter replays only the keys it wrote."""
    model: str = ""
    """Which model wrote it. Most signatures are valid for that one only."""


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
    reasoning_off: bool = False
    """The endpoint has just made the adapter turn reasoning off."""


class ModelError(Exception):
    def __init__(self, outcome: Outcome, detail: str = "", *, body: str = "", wait: float = 0) -> None:
        super().__init__(detail or outcome)
        self.outcome = outcome
        self.detail = detail
        self.body = body
        """All that the endpoint said."""
        self.wait = wait

    @property
    def is_passing(self) -> bool:
        return self.outcome in ("model_unreachable", "model_empty")


OnOutput = Callable[[TextDelta], None]
"""Called for each bit of text, and with no text for each bit of a tool call."""
