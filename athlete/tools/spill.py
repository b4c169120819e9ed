"""Puts a result that is too long for the model in a file, and leaves a preview in its place."""

from __future__ import annotations

import asyncio
import secrets
from pathlib import Path

from athlete.store import write_durably


async def spill(text: str, limit: int, folder: Path) -> str:
    if len(text) <= limit:
        return text
    path = folder / f"{secrets.token_hex(6)}.txt"
    await asyncio.to_thread(write_durably, path, text.encode())
    lines = text.count("\n") + 1
    note = f"[Shortened. All {len(text):,} characters ({lines:,} lines) are in {path} for read_file or search_files.]"
    return shortened(text, limit // 2, note)


def shortened(text: str, limit: int, note: str) -> str:
    """The start and the end, where a command's errors usually are."""
    half = max(limit // 2, 1)
    return text if len(text) <= limit else f"{text[:half]}\n{note}\n{text[-half:]}"
