"""Keeps each file as it was before and after a file tool changed it, so that a turn can be shown and undone."""

from __future__ import annotations

import asyncio
import difflib
import hashlib
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from athlete.agent.changes import Changes
from athlete.agent.history import History
from athlete.agent.rules import Rule
from athlete.agent.session import Session
from athlete.events import Undone
from athlete.host import in_thread
from athlete.store import Database, dump, write_durably
from athlete.text import decode, is_binary, well_formed
from athlete.tools import disk
from athlete.tools.base import Context, Result, Tool
from athlete.tools.boundary import Workspace
from athlete.tools.errors import ToolError
from athlete.tools.text_files import MAX_BYTES, lines_of

ABSENT, UNKNOWN = "", "?"


@dataclass(frozen=True)
class Edit:
    """All that a turn's file tools did to one path. A version is a hash of the content, `ABSENT` or `UNKNOWN`."""

    path: str
    before: str
    after: str
    undone_by: str | None


class Edits:
    def __init__(self, db: Database, workspace: Workspace) -> None:
        self._db = db
        self._workspace = workspace
        self._folder = workspace.state.versions

    def version(self, path: Path, *, keep: bool) -> str:
        try:
            content = disk.read(path, MAX_BYTES)
        except FileNotFoundError:
            return ABSENT
        except (OSError, ToolError):
            return UNKNOWN
        digest = hashlib.sha256(content).hexdigest()
        if keep and not (self._folder / digest).exists():
            write_durably(draft := self._folder / f"{digest}.{id(content)}", content)
            draft.replace(self._folder / digest)
        return digest

    def record(self, session: str, turn: int, path: Path, before: str, after: str) -> None:
        """If something else changed the file between two edits, going back to the first would lose that."""
        self._db.run(
            "INSERT INTO edits VALUES (?1, ?2, ?3, ?4, ?5, NULL, ?7) ON CONFLICT (turn, path) DO UPDATE SET "
            "before = CASE WHEN after = ?4 THEN before ELSE ?6 END, after = ?5, at_ns = ?7",
            *(session, turn, well_formed(self._workspace.shown(path)), before, after, UNKNOWN, time.time_ns()),
        )

    def latest_turn(self, sessions: list[str], before: int = 2**62) -> int | None:
        """The last turn that changed something, and that has not been undone."""
        found: int | None = self._db.value(
            "WITH own AS (SELECT value FROM json_each(?1)) SELECT max(turn) FROM ("
            "SELECT turn FROM edits WHERE session IN own AND undone_by IS NULL AND before != after UNION ALL "
            "SELECT turn FROM changes WHERE session IN own AND state != 'built' "
            "AND turn NOT IN (SELECT turn FROM edits WHERE session IN own)) WHERE turn < ?2",
            *(dump(sessions), before),
        )
        return found

    def of(self, turn: int) -> list[Edit]:
        sql = "SELECT path, before, after, undone_by FROM edits WHERE turn = ? AND before != after ORDER BY path"
        return [Edit(*row) for row in self._db.rows(sql, turn)]

    def by_commands(self, turn: int) -> list[str]:
        sql = "SELECT path FROM changes WHERE turn = ?1 EXCEPT SELECT path FROM edits WHERE turn = ?1"
        return [row["path"] for row in self._db.rows(sql, turn)]

    def diff(self, edit: Edit) -> Iterator[str]:
        if UNKNOWN in (edit.before, edit.after):
            yield f"{edit.path}: changed, but its earlier version is not known"
            return
        before, after = self._content(edit.before), self._content(edit.after)
        if is_binary(before) or is_binary(after):
            yield f"{edit.path}: a binary file, from {len(before):,} to {len(after):,} bytes"
            return
        old_name = "/dev/null" if edit.before == ABSENT else f"a/{edit.path}"
        old, new = (lines_of(decode(content)[0]) if content else [] for content in (before, after))
        yield from difflib.unified_diff(old, new, old_name, f"b/{edit.path}", lineterm="")

    async def undo(self, session: str, turn: int | None, key: str) -> Undone:
        """Revert a turn, by default the latest. After a crash, the same `key` finishes the same undo."""
        begun = self._db.value("SELECT turn FROM edits WHERE session = ? AND undone_by = ?", session, key)
        turn = begun or turn or self.latest_turn([session])
        if not turn or not (begun or self.latest_turn([session], turn + 1) == turn):
            return Undone()
        edits = [edit for edit in self.of(turn) if edit.undone_by in (None, key)]
        reverted = await in_thread(lambda _: [edit.path for edit in edits if self._revert(edit)])
        refused = [edit.path for edit in edits if edit.path not in reverted]
        with self._db.transaction():
            for path in reverted:
                self._db.run("UPDATE edits SET undone_by = ? WHERE turn = ? AND path = ?", key, turn, path)
            Changes(self._db, session).forget(turn, reverted)
            if reverted and not begun:
                note = f"The user undid your edits to {', '.join(reverted)}. Those files are as they were before."
                History(self._db, session, 0, since=2**62).note(note)
        return Undone(turn, reverted, refused, self.by_commands(turn), self.latest_turn([session], turn))

    def _revert(self, edit: Edit) -> bool:
        path = self._workspace.folder / edit.path
        now = self.version(path, keep=False)
        if UNKNOWN in (edit.before, now) or now not in (edit.before, edit.after):
            return False
        try:
            if now != edit.before and edit.before == ABSENT:
                disk.remove(path)
            elif now != edit.before:
                disk.write(path, self._content(edit.before))
        except OSError:
            return False
        return True

    def _content(self, version: str) -> bytes:
        return (self._folder / version).read_bytes() if version else b""


class KeepEdits(Rule):
    def __init__(self, session: Session, edits: Edits) -> None:
        self._session = session
        self._edits = edits
        self._watched: tuple[Path, str] | None = None

    async def before_tool(self, tool: Tool, context: Context) -> None:
        self._watched = None
        if name := tool.rewrites():
            path = context.boundary.writable(name)
            if not path.is_relative_to(context.boundary.temporary):
                self._watched = path, await asyncio.to_thread(self._edits.version, path, keep=True)

    async def after_tool(self, tool: Tool, context: Context, result: Result | None) -> str:
        if self._watched:
            path, before = self._watched
            if (after := await asyncio.to_thread(self._edits.version, path, keep=True)) != before:
                self._edits.record(self._session.id, self._session.turn.id, path, before, after)
        return ""
