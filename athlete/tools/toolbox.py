"""What every runtime needs to give a turn athlete's tools under athlete's boundary."""

from __future__ import annotations

import contextlib
import logging
from collections.abc import AsyncIterator, Callable
from dataclasses import dataclass
from typing import TypeVar

from athlete.config import Settings
from athlete.events import Listener, Notice, TurnRequest
from athlete.tools import skills
from athlete.tools.base import Context
from athlete.tools.boundary import Boundary, Workspace
from athlete.tools.groups import Everyday, Group, Provider
from athlete.tools.registry import CORE_TOOLS, Registry
from athlete.tools.sandbox.sandbox import NoSandbox, Sandbox
from athlete.tools.shell.shell import Shell

log = logging.getLogger(__name__)
T = TypeVar("T")


@dataclass(frozen=True)
class Kit:
    """One turn's share of the toolbox."""

    context: Context
    """Each call gets a copy with its own key."""
    registry: Registry
    groups: list[Group]
    skills: str
    briefing: str


class Toolbox:
    def __init__(self, settings: Settings, workspace: Workspace) -> None:
        self.settings = settings
        self.workspace = workspace
        self.secrets = settings.secrets()
        self.sandbox, self.protection = _protection(settings, workspace)
        self.providers: list[Provider] = [Everyday()]
        self._reported: set[tuple[str, str]] = set()

    def boundary(self, turn: TurnRequest) -> Boundary:
        return Boundary(self.workspace.narrowed(turn.folder, read_only=turn.read_only), turn.person, turn.session)

    @contextlib.asynccontextmanager
    async def open(self, turn: TurnRequest, listener: Listener, loaded: list[str]) -> AsyncIterator[Kit]:
        """On leaving, no command of the turn is left running."""
        boundary = self.boundary(turn)
        found, problems = skills.find(boundary)
        if new := [problem for problem in problems if (turn.person, problem) not in self._reported]:
            self._reported.update((turn.person, problem) for problem in new)
            log.warning("skipped skills that are broken: %s", "; ".join(new))
            listener.show(Notice("broken_skills", {"problems": "\n".join(new[:10])}))
        groups = [group for some in self._gather(lambda provider: provider.groups(turn)) for group in some]
        tools = list(CORE_TOOLS)
        if found:
            tools.append(skills.LoadSkill)
        half = 2 * self.settings.context_tokens  # in characters
        registry = Registry(tools, groups, loaded, read_only=boundary.workspace.read_only, room=half)
        shell = Shell(boundary, self.sandbox, self.secrets)
        context = Context(turn, self.settings, boundary, shell, listener, self.secrets, self.providers, registry.load)
        briefing = "\n\n".join(filter(None, self._gather(lambda provider: provider.briefing(turn))))
        try:
            yield Kit(context, registry, groups, self.secrets.mask(skills.listing(found)), self.secrets.mask(briefing))
        finally:
            await shell.close()

    def runs_jobs(self) -> bool:
        return any(self._gather(lambda provider: provider.runs_jobs()))

    def _gather(self, ask: Callable[[Provider], T]) -> list[T]:
        answers = []
        for provider in self.providers:
            try:
                answers.append(ask(provider))
            except Exception as error:  # noqa: BLE001 - the turn goes on without it
                log.error("%s failed, and is left out of this task: %r", type(provider).__name__, error)
        return answers

    async def close(self) -> None:
        for provider in self.providers:
            await provider.close()


def _protection(settings: Settings, workspace: Workspace) -> tuple[Sandbox | None, str]:
    asks = settings.approvals == "ask"
    try:
        if settings.sandbox == "off":
            raise NoSandbox("ATHLETE_SANDBOX=off")
        sandbox = Sandbox(workspace)
    except NoSandbox as reason:
        if asks:
            return None, f"no sandbox ({reason}); commands need approval unless they only read the project"
        return None, f"none: no sandbox ({reason}) and no approvals (ATHLETE_APPROVALS=never)"
    leaving = "leaving it needs approval" if asks and not workspace.read_only else "no command can leave it"
    return sandbox, f"{sandbox.name} sandbox; {leaving}"
