"""The rule that changes must be checked. It learns of them by looking at the disk, never from the model."""

from __future__ import annotations

import asyncio
import contextlib
import os
import threading
import time
import zlib
from collections.abc import Callable
from pathlib import Path

from athlete.agent import read_back
from athlete.agent.bystanders import Bystanders
from athlete.agent.changes import Change
from athlete.agent.checkpoint import Watched
from athlete.agent.rules import Rule
from athlete.agent.session import Session
from athlete.host import in_thread
from athlete.text import is_binary, one_line, well_formed
from athlete.tools import disk, tree
from athlete.tools.base import Context, Result, Tool
from athlete.tools.boundary import Workspace
from athlete.tools.errors import ToolError
from athlete.tools.run_shell import Command

_BUILD_FOLDERS = {"build", "dist", "target", "out", "obj", "coverage", "htmlcov", "site", "_build", ".next"}
_BUILD_SUFFIXES = (".lock", "-lock.json", ".sum", ".map", ".tsbuildinfo", ".d")
_CLOCK_SLACK_NS = 10_000_000  # file times follow a coarser clock


class Verification(Rule):
    def __init__(self, session: Session, workspace: Workspace, jobs_run: Callable[[], bool]) -> None:
        self._others = Bystanders(session, workspace.folder, jobs_run)
        self._session = session
        self._workspace = workspace
        self._places: list[Path] = []
        self._before: tree.Snapshot | None = None
        self._before_at = 0
        self._digests: dict[str, int] = {}
        self._background: tree.Snapshot | None = None
        self._background_at = 0
        self._left_processes = False

    async def before_turn(self) -> None:
        if watched := self._session.state.watched:
            now = await self._look([Path(place) for place in watched.places])
            before = now and {path: stamp for path, stamp in now.items() if stamp[0] < watched.since_ns}
            changes = await asyncio.to_thread(self._judge, before, now, by_check=False)
            self._record(watched.turn, [Change(each.path, each.state, problem=each.problem) for each in changes])

    async def before_tool(self, tool: Tool, context: Context) -> None:
        self._places = await asyncio.to_thread(tool.touches, context) if tool.effect() != "reads" else []
        if self._places or tool.as_check():
            await self._catch_up()
        if self._places:
            self._before, self._before_at = await self._look(self._places), time.time_ns()
            pending = list(self._session.changes.pending())[:1000] if tool.as_check() else []
            self._digests = await asyncio.to_thread(self._digest, pending) if pending else {}
            since = time.time_ns() - _CLOCK_SLACK_NS
            self._session.state.watched = Watched(self._session.turn.id, since, list(map(str, self._places)))

    async def after_tool(self, tool: Tool, context: Context, result: Result | None) -> str:
        check = context.secrets.mask(one_line(tool.as_check(), 120))
        changes: list[Change] = []
        if self._places:
            after = await self._look(self._places)
            if after != self._before or after is None:
                changes = await asyncio.to_thread(self._judge, self._before, after, by_check=bool(check))
            if is_command := isinstance(tool, Command):
                changes = self._own(changes, self._before_at, after, between_calls=False)
            self._left_processes |= bool(result and result.left_processes)
            if is_command and (self._left_processes or self._others.jobs_run()):
                self._background, self._background_at = after, time.time_ns()
            elif self._background is not None and after is not None:
                gone = (self._before or {}).keys() - after.keys()
                self._background = {
                    path: stamp for path, stamp in (self._background | after).items() if path not in gone
                }
        turn = self._session.turn
        if not (self._places or check):
            return ""
        with self._session.db.transaction():
            if check and result and result.ok:
                if self._session.changes.clear_pending(turn.id) or self._session.changes.any_in(turn.id) or changes:
                    turn.passed_check = check
                if check == turn.failed_check or turn.changed_since_failure:  # or else it would fail again
                    turn.failed_check = ""
            elif check:
                turn.passed_check, turn.failed_check = "", check
            self._record(turn.id, changes, passed=bool(check and result and result.ok))
            if check and not (result and result.ok):
                turn.changed_since_failure = False
            elif not check and tool.effect() == "changes":  # also one outside the project, as in its environment
                turn.changed_since_failure = True
        return "\n".join(f"[{each.path} does not read back: {each.problem}]" for each in changes[:20] if each.problem)

    async def before_finish(self) -> str:
        await self._catch_up()
        pending = self._session.changes.pending() if self._session.has_worked else {}
        for path in self._others.job_output:  # it stays on the receipt
            pending.pop(path, None)
        if not pending:
            return ""
        listed = ", ".join(f"{path} ({problem})" if problem else path for path, problem in list(pending.items())[:20])
        if all(pending.values()):
            return f"These do not read back: {listed}. Mend them, or say in your answer why they are meant to be so."
        return (
            f"Not verified: {listed}. Run the project's tests, build or linter, or run_shell with check=true and a "
            "command that exercises these changes and fails if they are wrong."
        )

    def _own(
        self, changes: list[Change], since_ns: int, now: tree.Snapshot | None, *, between_calls: bool
    ) -> list[Change]:
        self._others.note(changes, between_calls=between_calls)
        theirs = self._others.edits(since_ns, now)
        return [change for change in changes if change.path not in theirs]

    async def _catch_up(self) -> None:
        """Record what background processes changed between commands."""
        if (before := self._background) is not None:
            since, self._background_at = self._background_at, time.time_ns()
            self._background = await self._look(list(self._workspace.roots))
            if self._background != before:
                changes = await asyncio.to_thread(self._judge, before, self._background, by_check=False)
                changes = self._own(changes, since, self._background, between_calls=True)
                self._record(self._session.turn.id, changes if self._left_processes else [])

    def _record(self, turn: int, changes: list[Change], *, passed: bool = False) -> None:
        with self._session.db.transaction():
            for change in changes:
                if change.state == "checked" and not passed:
                    continue
                if self._session.changes.record(turn, change) and change.state == "pending" and not change.problem:
                    self._session.turn.passed_check = ""
            self._session.state.watched = None
            self._session.save()

    async def _look(self, places: list[Path]) -> tree.Snapshot | None:
        def look(give_up: threading.Event) -> tree.Snapshot | None:
            try:
                return tree.snapshot(filter(self._workspace.holds, places), self._workspace.hidden, give_up)
            except tree.TooManyFiles:
                return None

        return await in_thread(look)

    def _judge(self, before: tree.Snapshot | None, after: tree.Snapshot | None, *, by_check: bool) -> list[Change]:
        if before is None or after is None:  # too many files to tell which changed
            return [] if by_check else [Change(".", "pending")]
        changes = []
        arrived = {stamp[1:]: name for name, stamp in after.items() if name not in before}
        for name in tree.differences(before, after):
            path = Path(name)
            shown = well_formed(self._workspace.shown(path))
            created, deleted = name not in before, name not in after
            if by_check and _is_built(path, shown):
                changes.append(Change(shown, "built", created, deleted))
            elif by_check and shown in self._digests and self._digest([shown]).get(shown) == self._digests[shown]:
                changes.append(Change(shown, "checked"))  # the check wrote it again, just as it was
            else:
                # The old name of a file that was moved needs what its new name needs.
                problem = read_back.problem_with(Path(arrived.get(before[name][1:], name)) if deleted else path)
                changes.append(Change(shown, "read" if problem == "" else "pending", created, deleted, problem or ""))
        return changes

    def _digest(self, paths: list[str]) -> dict[str, int]:
        digests = {}
        for path in paths:
            with contextlib.suppress(OSError, ToolError):
                digests[path] = zlib.crc32(disk.read(self._workspace.folder / path, read_back.MAX_BYTES))
        return digests


def _is_built(path: Path, shown: str) -> bool:
    """What a build or a test run leaves behind. Asking for a check of that would never end."""
    folders = Path(shown).parts[:-1]
    if _BUILD_FOLDERS & set(folders) or any(name.endswith(".egg-info") for name in folders):
        return not read_back.is_data(path) or path.suffix in (".html", ".json", ".txt", ".xml")
    if path.name.endswith(_BUILD_SUFFIXES):
        return True
    try:
        return not read_back.is_data(path) and os.path.isfile(path) and is_binary(disk.read(path, read_back.MAX_BYTES))
    except (OSError, ToolError):
        return True
