"""All that the gateway knows of a runtime."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Protocol

from athlete.events import End, Listener, Notice, Said, Todo, TurnRequest, Undone, Usage

ASKS_AGAIN = "asks again"
"""The capability of a runtime that does not pick up its open gate after a restart."""


@dataclass(frozen=True)
class Plan:
    todos: list[Todo]
    unverified: list[str]


@dataclass(frozen=True)
class Health:
    model: str
    capabilities: tuple[str, ...]
    protection: str
    """One line on what confines commands."""
    roots: tuple[str, ...]
    problem: str = ""
    """Why the last turn could not reach the model."""


class Runtime(Protocol):
    name: str

    async def run(self, turn: TurnRequest, listener: Listener) -> End:
        """Run the turn, or resume it from its last stored step.

        Cancelling is how a turn is interrupted. When this returns or raises, nothing that the turn started is left.
        """

    async def read_back(self, turn: TurnRequest) -> End | None:
        """How the turn ended, if it did so just before a crash."""

    async def compact(self, request: TurnRequest, listener: Listener) -> Notice:
        """Summarise the session's history. Called between turns, so the request's id is 0 and it has no inputs."""

    async def undo(self, session: str, turn: int | None, key: str) -> Undone:
        """Revert a turn's edits, by default the latest's. Called between turns; `key` makes a repeat harmless."""

    async def transcript(self, session: str, after: str) -> list[Said]:
        """Some or all of what was said after the message with that id, or from the start. Empty at the end."""

    async def complete(self, system: str, text: str) -> tuple[str, Usage]:
        """One request to the model, with no tools and in no session. Raises if it fails."""

    def plan(self, session: str) -> Plan: ...

    def health(self) -> Health: ...

    async def close(self) -> None: ...
