"""Walks a project without the folders that belong to tools, and tells what changed in it."""

from __future__ import annotations

import contextlib
import os
import threading
from collections.abc import Collection, Iterable
from pathlib import Path

MAX_FILES = 500_000

WORKTREES = ".athlete-worktrees"
_TOOL_FOLDERS = {
    ".athlete",
    WORKTREES,
    ".git",
    ".hg",
    ".svn",
    "__pycache__",
    "node_modules",
    ".hypothesis",
    ".tox",
    ".gradle",
}
_TOOL_FOLDER_MARKS = {"pyvenv.cfg", "CACHEDIR.TAG", "conda-meta"}

Snapshot = dict[str, tuple[int, int, int, int]]
"""For each file: when it last changed in any way, its modification time, its size and its inode."""


class TooManyFiles(Exception):
    pass


def own_entries(entries: list[os.DirEntry[str]], *, top: bool) -> list[os.DirEntry[str]]:
    """A folder's entries without environments, caches and version control."""
    if not top and any(entry.name in _TOOL_FOLDER_MARKS for entry in entries):
        return []
    return [entry for entry in entries if entry.name not in _TOOL_FOLDERS]


def snapshot(places: Iterable[Path], hidden: Collection[Path], give_up: threading.Event) -> Snapshot:
    files: Snapshot = {}
    skipped = set(map(str, hidden))
    folders = []
    for place in places:
        if os.path.isdir(place):
            folders.append((str(place), True))
        else:
            with contextlib.suppress(OSError):
                files[str(place)] = _stamp(os.lstat(place))
    while folders and not give_up.is_set():
        folder, top = folders.pop()
        try:
            with os.scandir(folder) as listing:
                entries = own_entries(list(listing), top=top)
        except OSError:
            continue
        for entry in entries:
            try:
                if not entry.is_dir(follow_symlinks=False):
                    files[entry.path] = _stamp(entry.stat(follow_symlinks=False))
                elif entry.path not in skipped:
                    folders.append((entry.path, False))
            except OSError:  # deleted since the listing
                continue
        if len(files) > MAX_FILES:
            raise TooManyFiles
    return files


def differences(before: Snapshot, after: Snapshot) -> list[str]:
    return sorted(
        [path for path, stamp in after.items() if before.get(path) != stamp] + [*before.keys() - after.keys()]
    )


def _stamp(status: os.stat_result) -> tuple[int, int, int, int]:
    return status.st_ctime_ns, status.st_mtime_ns, status.st_size, status.st_ino
