from __future__ import annotations

from pathlib import Path

from athlete.host import in_thread
from athlete.text import well_formed
from athlete.tools import disk
from athlete.tools.base import Context, Result, Tool, refuse_marker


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


class WriteFile(FileChange):
    """Create a UTF-8 text file, with its folders, or replace all of one. To change part of a file, use edit_file."""

    name = "write_file"

    content: str

    async def run(self, context: Context) -> Result:
        refuse_marker(self.content)
        path = context.boundary.writable(self.path)
        content = well_formed(self.content).encode()
        await in_thread(lambda _: disk.write(path, content))
        return Result(f"Wrote {len(content):,} bytes to {self.path}.")
