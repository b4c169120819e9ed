"""Undoes what a sandboxed command planted for git or athlete to obey later, outside the sandbox.

Mounts protect the files that exist when the sandbox starts. They cannot protect a repository that a command makes,
and `git init` and `git clone` must work. So such files are surveyed before, and compared after each command.
What changes while nothing runs in the sandbox is the user's own doing, and is left alone.
"""

from __future__ import annotations

import contextlib
import json
import logging
import os
import secrets
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

import filelock

from athlete.host import within
from athlete.store.folder import NAME as STATE_NAME
from athlete.tools import disk
from athlete.tools.boundary import Workspace
from athlete.tools.errors import ToolError
from athlete.tools.sandbox import git_config

log = logging.getLogger(__name__)

MAX_FOLDERS = 200_000
_MAX_BYTES = 2**20
_POINTERS = (".git", "commondir")
_CONFIGS = ("config", "config.worktree")


@dataclass
class _Survey:
    trusted: dict[str, str] = field(default_factory=dict)
    mounted: dict[str, int] = field(default_factory=dict)
    """Read-only mounts, by inode. Only the user can change one, but replacing the file takes its mount away."""
    named: list[str] = field(default_factory=list)
    """Hook folders and included settings outside `.git`."""


class Watch:
    """While it is armed, `record` keeps the survey on disk, so that the next start can sweep up after a crash."""

    def __init__(self, workspace: Workspace, git: str | None, record: Path) -> None:
        self._workspace = workspace
        self._git = git
        self._record = record
        self._lock = filelock.FileLock(record.with_suffix(".lock"), blocking=False, thread_local=False)
        self._lock.acquire()
        self._resting = record.with_suffix(".idle")
        self.armed = record.exists()
        self._known = _Survey(**json.loads(record.read_text())) if self.armed else _Survey()
        self._written = ""
        self.state_folders: list[Path] = []

    def begin(self, mounted: list[Path], named: list[Path]) -> None:
        self._known = _Survey({}, {str(path): _inode(path) for path in mounted}, list(map(str, named)))
        self.arm()

    def arm(self) -> None:
        """Take what is there now as the user's own, and answer for what changes from here on."""
        self._known.trusted = {key: content for _, key, content in self._survey()}
        self._save()

    def rest(self) -> None:
        """Call when nothing is running in the sandbox and nothing is left to sweep."""
        self._record.replace(self._resting)
        self.armed = False

    def _save(self) -> None:
        self._known.mounted = {path: inode for path, inode in self._known.mounted.items() if _inode(path) == inode}
        if self._written and not self.armed:
            self._resting.replace(self._record)
        if (text := json.dumps(vars(self._known))) != self._written:
            disk.write(self._record, text.encode())
        self._written, self.armed = text, True

    def sweep(self) -> list[str]:
        """Set aside what is new and dangerous. Returns a note for the model about each."""
        notes = []
        for path, key, content in list(self._survey()):
            if self._known.trusted.get(key) == content:
                continue
            if within(path, map(Path, self._known.mounted)) or self._is_harmless(path, key, content):
                self._known.trusted[key] = content
                continue
            try:
                self._set_aside(path, key, content)
            except OSError as error:
                log.error("%s was planted from the sandbox and cannot be removed: %s", path, error.strerror)
            else:
                log.warning("%s was planted from the sandbox and has been set aside", path)
            shown = self._workspace.shown(path)
            notes.append(f"[The change to {shown} was undone: it could run outside the sandbox. Tell the user.]")
        self._save()
        return notes[:10]

    def finish(self) -> None:
        if self.armed:
            self.sweep()
        for path in (self._record, self._resting):
            path.unlink(missing_ok=True)
        self._lock.release()
        Path(self._lock.lock_file).unlink(missing_ok=True)

    def _is_harmless(self, path: Path, key: str, content: str) -> bool:
        if path.name in _POINTERS:  # git follows it, so it must lead to somewhere that is surveyed
            target = content.removeprefix("gitdir: ").rstrip("\r\n")
            redirects_repository = path.name == "commondir" and path.parent.parent.name != "worktrees"
            return "\0" not in content and not redirects_repository and self._leads_inside(path.parent / target)
        if path.name not in _CONFIGS or path.is_symlink():
            return False
        entries = git_config.parse(self._git, content)
        return entries is not None and entries == self._allowed(path, key, entries)

    def _allowed(self, path: Path, key: str, entries: list[git_config.Entry]) -> list[git_config.Entry]:
        before = git_config.parse(self._git, self._known.trusted.get(key, "")) or []
        return [
            entry
            for entry in entries
            if entry in before
            or git_config.is_harmless(entry)
            or (entry[0] == "core.worktree" and self._leads_inside(path.parent / entry[1]))
        ]

    def _leads_inside(self, path: Path) -> bool:
        return self._workspace.holds(Path(os.path.realpath(path)))

    def _set_aside(self, path: Path, key: str, content: str) -> None:
        with disk.opened(path.parent) as folder:
            folder.reclaim()
            folder.rename(path.name, f"{path.name}.{secrets.token_hex(3)}.refused")
            if not (before := self._known.trusted.get(key, "\0")).startswith("\0"):
                folder.write(path.name, before.encode("latin-1"), 0o644 if path.name in _CONFIGS else 0o755)
            elif path.name in _CONFIGS:
                entries = git_config.parse(self._git, content) or []
                folder.write(path.name, git_config.render(self._allowed(path, key, entries)))

    def _survey(self) -> Iterator[tuple[Path, str, str]]:
        """Each file that git or athlete would obey, a key that survives moving its folder, and its content."""
        for named in map(Path, self._known.named):
            is_folder = named.is_dir() and not named.is_symlink()
            for path in [Path(hook.path) for hook in _entries(str(named))] if is_folder else [named]:
                if os.path.lexists(path) and path.suffix != ".refused" and not (is_folder and path.is_dir()):
                    yield path, str(path), _content(path)
        self.state_folders = []
        hidden = set(map(str, self._workspace.hidden))
        waiting = deque(map(str, self._workspace.roots))
        for _ in range(MAX_FOLDERS):
            if not waiting:
                return
            entries = _entries(folder := waiting.popleft())
            names = {entry.name.lower(): entry for entry in entries}
            found = []
            if ".git" in names and not names[".git"].is_dir(follow_symlinks=False):
                found.append(".git")
            if STATE_NAME in names and names[STATE_NAME].path not in hidden:
                if names[STATE_NAME].is_dir(follow_symlinks=False):
                    self.state_folders.append(Path(names[STATE_NAME].path))
                    found.append(f"{STATE_NAME}/.env")
                else:
                    found.append(STATE_NAME)
            if ("objects" in names and "refs" in names) or ("head" in names and "commondir" in names):
                found += [*_CONFIGS, "commondir", *_hooks(names.get("hooks"))]
            for name in found:
                with contextlib.suppress(FileNotFoundError):
                    yield Path(folder, name), f"{os.stat(folder).st_ino}:{name}", _content(Path(folder, name))
            inner = (entry for entry in entries if entry.is_dir(follow_symlinks=False))
            waiting += [entry.path for entry in inner if entry.name != STATE_NAME and entry.path not in hidden]


def _inode(path: str | Path) -> int:
    return os.lstat(path).st_ino if os.path.lexists(path) else 0


def _entries(folder: str) -> list[os.DirEntry[str]]:
    try:
        if not os.access(folder, os.R_OK) and os.access(folder, os.X_OK):  # git can use a folder that it cannot list
            os.chmod(folder, os.stat(folder).st_mode | 0o400)
        with os.scandir(folder) as entries:
            return list(entries)
    except OSError:
        return []


def _hooks(folder: os.DirEntry[str] | None) -> list[str]:
    if not folder:
        return []
    if folder.is_symlink():
        return ["hooks"]
    return [f"hooks/{hook.name}" for hook in _entries(folder.path) if not hook.name.endswith((".sample", ".refused"))]


def _content(path: Path) -> str:
    """What cannot be read as a plain file starts with NUL, and is never restored."""
    if path.is_symlink():
        return f"\0{os.readlink(path)}"
    try:
        return disk.read(path, _MAX_BYTES).decode("latin-1")
    except FileNotFoundError:
        raise
    except (OSError, ToolError):
        return f"\0{path.lstat().st_mtime_ns}"
