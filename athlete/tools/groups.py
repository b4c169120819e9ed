"""Tools beyond the core come in groups, so that the fixed prompt stays small and libraries load when needed."""

from __future__ import annotations

import importlib
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from athlete.events import TurnRequest

if TYPE_CHECKING:
    from athlete.tools.base import Tool

Tools = Sequence["type[Tool]"]


@dataclass(frozen=True)
class Group:
    name: str
    about: str
    """What the model reads before it loads the group."""
    ready: Callable[[], Tools | None]
    """The tools, if they can be had at once."""
    connect: Callable[[], Awaitable[Tools]] | None = None
    """How to get them otherwise. Their names then start with the group's. Raises `ToolError`."""
    comes_first: bool = False
    is_loaded: bool = False
    """The turn starts with it."""
    outlasts_closeout: Callable[[], bool] = lambda: True
    for_any_runtime: bool = False


def in_module(module: str) -> Callable[[], Tools]:
    """That module's `TOOLS`, imported when first wanted."""
    return lambda: list(importlib.import_module(module).TOOLS)


class Provider:
    """Brings groups of tools, and holds what they share between turns. They find it with `Context.provider`."""

    def groups(self, turn: TurnRequest) -> list[Group]:
        return []

    def briefing(self, turn: TurnRequest) -> str:
        """What the model should know from the start of this turn."""
        return ""

    def runs_jobs(self) -> bool:
        """Whether something that it has started may be changing files, outside any turn."""
        return False

    async def close(self) -> None:
        """End what it has started."""


class Everyday(Provider):
    def groups(self, turn: TurnRequest) -> list[Group]:
        return [
            Group("web", "search the web, read pages, download files", in_module("athlete.tools.web.tools")),
            Group("documents", "write or edit DOCX, write XLSX", in_module("athlete.tools.documents.tools")),
        ]
