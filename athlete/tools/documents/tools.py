"""The `documents` group. Reading needs none of it: `read_file` does that."""

from __future__ import annotations

import asyncio

from pydantic import BaseModel, ConfigDict, Field, StrictBool, StrictFloat, StrictInt, StrictStr

from athlete.text import well_formed
from athlete.tools import disk
from athlete.tools.base import Context, Result, refuse_marker
from athlete.tools.documents import reading
from athlete.tools.edit_file import Replacing
from athlete.tools.errors import ToolError
from athlete.tools.write_file import FileChange


class DocumentChange(FileChange):
    def require(self, suffix: str) -> None:
        if not self.path.lower().endswith(suffix):
            raise ToolError("BAD_PATH", f"{self.path} does not end in {suffix}.", "Give it that ending.")


class WriteDocx(DocumentChange):
    """Create or replace a Word file from Markdown: headings, lists, tables, links, emphasis and code."""

    name = "write_docx"

    markdown: str

    async def run(self, context: Context) -> Result:
        self.require(".docx")
        refuse_marker(self.markdown)
        await self.save(context, await reading.convert(self.path, "from_markdown:written", well_formed(self.markdown)))
        return Result(f"Wrote {self.path}.")


class EditDocx(Replacing):
    """Replace exact text in a Word file, in its tables, headers and notes too, keeping the formatting. old_string
    must lie within one paragraph, and occur once unless replace_all is true. Copy a received file first."""

    name = "edit_docx"

    async def replace(self, context: Context) -> int:
        data = await asyncio.to_thread(disk.read, context.boundary.writable(self.path), reading.MAX_BYTES)
        change = self.old_string, well_formed(self.new_string), self.replace_all
        content, count = await reading.convert(self.path, "word_edit:replaced", data, *change)
        await self.save(context, content)
        return int(count)


class Sheet(BaseModel):
    model_config = ConfigDict(extra="forbid", coerce_numbers_to_str=True)

    name: str = "Sheet1"
    rows: list[list[StrictStr | StrictInt | StrictFloat | StrictBool | None]]


class WriteXlsx(DocumentChange):
    """Create or replace an Excel file from rows, the first of them the heading. Give numbers as numbers: a string
    always stays text, also one that starts with =."""

    name = "write_xlsx"

    sheets: list[Sheet] = Field(min_length=1)

    async def run(self, context: Context) -> Result:
        self.require(".xlsx")
        sheets = [(sheet.name, sheet.rows) for sheet in self.sheets]
        refuse_marker(str(sheets))
        await self.save(context, await reading.convert(self.path, "sheets:written", sheets))
        return Result(f"Wrote {sum(len(rows) for _, rows in sheets):,} rows to {self.path}.")


TOOLS = (WriteDocx, EditDocx, WriteXlsx)
