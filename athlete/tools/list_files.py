from __future__ import annotations

import os
from collections import deque
from pathlib import Path

from athlete.host import in_thread
from athlete.tools import disk, tree
from athlete.tools.base import Context, Result, Tool

MAX_ENTRIES = 300


class ListFiles(Tool):
    """List a folder with file sizes in bytes, and its subfolders as far as they fit."""

    name = "list_files"

    path: str = "."

    def summary(self) -> str:
        return self.path

    async def run(self, context: Context) -> Result:
        return Result(await in_thread(lambda _: self._list(context)))

    def _list(self, context: Context) -> str:
        top = context.boundary.readable(self.path)
        lines: list[str] = []
        waiting = deque([top])
        while waiting and len(lines) < MAX_ENTRIES:
            path = waiting.popleft()
            try:
                with disk.opened(path) as folder:
                    entries = tree.own_entries(folder.entries(), top=path == top)
                    entries = [entry for entry in entries if path / entry.name not in context.boundary.workspace.hidden]
                    shown = entries[: MAX_ENTRIES - len(lines)]
                    lines += [_line(path.relative_to(top), entry) for entry in shown]
                    waiting += [path / entry.name for entry in shown if entry.is_dir(follow_symlinks=False)]
            except OSError:
                if path == top:
                    raise
                continue
            if len(shown) < len(entries):
                waiting.append(path)
        more = f"\n[Only the first {MAX_ENTRIES} entries, nearest first. List a subfolder for more.]" if waiting else ""
        return "\n".join(sorted(lines)) + more or "[The folder is empty.]"


def _line(folder: Path, entry: os.DirEntry[str]) -> str:
    if entry.is_symlink():
        return f"{folder / entry.name} (link)"
    if entry.is_dir():
        return f"{folder / entry.name}/"
    return f"{folder / entry.name} ({entry.stat().st_size})"
