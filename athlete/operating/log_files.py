"""Reads the logs of a project's services as one, across rotations."""

from __future__ import annotations

import contextlib
import os
import re
import time
from pathlib import Path

import typer


def print_logs(folder: Path, count: int, *, follow: bool) -> None:
    read: dict[int, int] = {}
    entries = _new_entries(folder, read)
    if not (entries or follow):
        typer.echo("Nothing has been logged yet.", err=True)
    typer.echo("".join(entries[max(len(entries) - count, 0) :]), nl=False)
    while follow:
        time.sleep(0.2)
        typer.echo("".join(_new_entries(folder, read)), nl=False)


def _new_entries(folder: Path, read: dict[int, int]) -> list[str]:
    """`read` holds how far each file has been read, by its inode, which a rotation keeps."""
    entries, before = [], dict(read)
    read.clear()
    for path in sorted(folder.glob("*.log*"), reverse=True):  # the oldest first
        with contextlib.suppress(FileNotFoundError), path.open("rb") as file:
            status = os.fstat(file.fileno())
            start = before.get(status.st_ino, 0)
            file.seek(start := start if start <= status.st_size else 0)
            whole, end, _ = file.read().rpartition(b"\n")
            read[status.st_ino] = start + len(whole + end)
            entries += re.split(r"(?<=\n)(?=\S)", (whole + end).decode(errors="replace")) if end else []
    return sorted(entries, key=lambda entry: entry[:19])
