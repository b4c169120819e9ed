from __future__ import annotations

import asyncio
import threading
from dataclasses import dataclass, field
from pathlib import Path

from pydantic import Field

from athlete.host import in_thread
from athlete.tools import disk
from athlete.tools.base import Context, Result, Tool, as_data
from athlete.tools.documents import reading
from athlete.tools.errors import ToolError
from athlete.tools.text_files import blocks

PICTURES_A_CALL = 5
FETCHED = "web-"
_ROOM_FOR_NOTE = 600


@dataclass
class _Part:
    lines: list[str] = field(default_factory=list)
    total: int = 0
    cut_from: int = 0
    """The length of its only line, if that was too long."""
    scanned: list[int] = field(default_factory=list)
    guess: str = ""


class ReadFile(Tool):
    """Read a text file, PDF, DOCX, XLSX, XLS, PPTX or image. A long one comes in parts, and the result says where
    to continue."""

    name = "read_file"

    path: str
    start_line: int = Field(default=1, ge=0, description="Counted from 1.")
    end_line: int | None = Field(default=None, description="Inclusive.")
    page: int | None = Field(default=None, description="See this page of a PDF as a picture, for its layout.")

    def summary(self) -> str:
        return self.path

    async def run(self, context: Context) -> Result:
        path = context.boundary.readable(self.path)
        kind = await asyncio.to_thread(reading.kind_of, path)
        if kind == "picture":
            return await reading.picture(context, path)
        if self.page and kind == "document":
            return Result(f"[Page {self.page}, shown next]", images=await reading.pages(context, path, [self.page]))
        source = await reading.as_text(context, path) if kind == "document" else path
        first = max(self.start_line, 1)
        part = await in_thread(lambda give_up: self._part(context, source, first, source != path, give_up))
        if not part.total:
            return Result("[The file is empty.]")
        if not part.lines:
            raise ToolError("BAD_RANGE", f"{self.path} has {part.total} lines.", "Ask for lines within that.")
        last = first + len(part.lines) - 1
        note = f"Lines {first}-{last} of {part.total}." + f" Continue with start_line={last + 1}." * (last < part.total)
        if part.cut_from:
            note = f"Line {first} of {part.total} is cut: it has {part.cut_from:,} characters."
            note += " run_shell can show the rest."
        if source != path:
            note += f" All of the text is in {source} for search_files or a script."
        is_whole = (first, last) == (1, part.total) and not part.cut_from
        images = await reading.pages(context, path, part.scanned) if part.scanned else ()
        text = "\n".join(part.lines)
        if path.parent == context.boundary.results and path.name.startswith(FETCHED):
            text = as_data("a web page", text)
        if part.guess:
            text += f"\n[Not valid UTF-8, so read as {part.guess}. If it is garbled, convert a copy with iconv.]"
        return Result(text if is_whole else f"{text}\n[{note}]", images=images)

    def _part(self, context: Context, source: Path, first: int, is_document: bool, give_up: threading.Event) -> _Part:
        part, room = _Part(), context.result_chars - _ROOM_FOR_NOTE
        last = self.end_line if self.end_line and self.end_line > 0 else 2**62
        with disk.reading(source) as file:
            for block, encoding in blocks(self.path, file, give_up):
                before, part.total = part.total, part.total + block.count("\n")
                if part.total < first or room < 0:
                    continue
                part.guess = part.guess if encoding.startswith("utf") else encoding
                # Masked before it is cut, or the cut could leave half a secret.
                for line in context.secrets.mask(block).split("\n")[:-1][max(first - 1 - before, 0) :]:
                    page = is_document and reading.SCANNED_LINE.fullmatch(line)
                    is_full = first + len(part.lines) > last or (page and len(part.scanned) == PICTURES_A_CALL)
                    if not (is_full or part.lines) and len(line) >= room:
                        part.lines, part.cut_from = [line[:room]], len(line)
                    if (room := -1 if is_full else room - len(line) - 1) < 0:
                        break
                    part.lines.append(line)
                    part.scanned += [int(page[1])] if page else []
        return part
