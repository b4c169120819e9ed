from __future__ import annotations

from pydantic import Field

from athlete.host import in_thread
from athlete.tools import disk
from athlete.tools.base import Context, Result, Tool
from athlete.tools.errors import ToolError
from athlete.tools.text_files import MAX_BYTES, TextFile, lines_of

_ROOM_FOR_NOTE = 200


class ReadFile(Tool):
    """Read a text file. A long one comes in parts, and the result says where to continue."""

    name = "read_file"

    path: str
    start_line: int = Field(1, ge=0, description="Counted from 1.")
    end_line: int | None = Field(None, description="Inclusive.")

    def summary(self) -> str:
        return self.path

    async def run(self, context: Context) -> Result:
        return Result(await in_thread(lambda _: self._read(context)))

    def _read(self, context: Context) -> str:
        file = TextFile.parse(self.path, disk.read(context.boundary.readable(self.path), MAX_BYTES))
        # Masked before it is cut, or the cut could leave half a secret.
        lines = lines_of(context.secrets.mask(file.text))
        if not lines:
            return "[The file is empty.]"
        first = max(self.start_line, 1)
        last = min(self.end_line, len(lines)) if self.end_line and self.end_line > 0 else len(lines)
        if first > last:
            raise ToolError("BAD_RANGE", f"{self.path} has {len(lines)} lines.", "Ask for lines within that.")

        room = context.result_chars - _ROOM_FOR_NOTE
        if len(line := lines[first - 1]) >= room:
            note = f"Line {first} of {len(lines)} is cut: it has {len(line):,} characters. run_shell can show the rest."
            return f"{line[:room]}\n[{note}]"
        reached = first - 1
        while reached < last and (room := room - len(lines[reached]) - 1) >= 0:
            reached += 1
        text = "\n".join(lines[first - 1 : reached])
        if (first, reached) == (1, len(lines)):
            return text
        more = f" Continue with start_line={reached + 1}." if reached < len(lines) else ""
        return f"{text}\n[Lines {first}-{reached} of {len(lines)}.{more}]"
