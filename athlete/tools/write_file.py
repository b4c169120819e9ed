from __future__ import annotations

import asyncio
import contextlib
from pathlib import Path

from athlete.host import in_thread
from athlete.text import well_formed
from athlete.tools import disk
from athlete.tools.base import Context, Result, Tool, refuse_marker
from athlete.tools.errors import ToolError
from athlete.tools.text_files import MAX_BYTES


class FileChange(Tool):
    """What the tools that change one file share."""

    only_changes = True

    path: str

    def summary(self) -> str:
        return self.path

    def touches(self, context: Context) -> list[Path]:
        return [context.boundary.writable(self.path)]

    def rewrites(self) -> str:
        return self.path

    async def save(self, context: Context, content: bytes) -> None:
        path = context.boundary.writable(self.path)
        await in_thread(lambda _: disk.write(path, content))


class WriteFile(FileChange):
    """Create a UTF-8 text file, with its folders, or replace all of one. To change part of a file, use edit_file."""

    name = "write_file"

    content: str

    async def run(self, context: Context) -> Result:
        refuse_marker(self.content)
        await asyncio.to_thread(self._refuse_to_lose_a_secret, context)
        await self.save(context, content := well_formed(self.content).encode())
        return Result(f"Wrote {len(content):,} bytes to {self.path}.")

    def _refuse_to_lose_a_secret(self, context: Context) -> None:
        path, old = context.boundary.writable(self.path), b""
        with contextlib.suppress(OSError, ToolError):
            old = disk.read(path, MAX_BYTES)
        if context.secrets.occur_in(old):
            problem = f"{self.path} holds a secret that is hidden from you, and replacing the file would destroy it."
            raise ToolError("MASKED_SECRET", problem, "Use edit_file on the other parts of the file.")
