from __future__ import annotations

from pydantic import Field

from athlete.host import in_thread
from athlete.tools import disk
from athlete.tools.base import Context, Result, refuse_marker
from athlete.tools.errors import ToolError
from athlete.tools.text_files import MAX_BYTES, TextFile
from athlete.tools.write_file import FileChange


class Replacing(FileChange):
    """What the tools that replace text in a file share."""

    old_string: str = Field(min_length=1)
    new_string: str
    replace_all: bool = False

    async def run(self, context: Context) -> Result:
        refuse_marker(self.old_string + "\n" + self.new_string)
        count = await self.replace(context)
        return Result(f"Replaced {count} occurrence{'s' * (count > 1)} in {self.path}.")

    async def replace(self, context: Context) -> int:
        raise NotImplementedError


class EditFile(Replacing):
    """Replace exact text in a file, keeping its encoding and line ends. Read the file first. old_string must
    occur once, whitespace included, unless replace_all is true."""

    name = "edit_file"

    async def replace(self, context: Context) -> int:
        return await in_thread(lambda _: self._edit(context))

    def _edit(self, context: Context) -> int:
        path = context.boundary.writable(self.path)
        file = TextFile.parse(self.path, disk.read(path, MAX_BYTES))
        old, new = self.old_string, file.with_line_ends(self.new_string)
        if file.with_line_ends(old) in file.text:
            old = file.with_line_ends(old)
        count = file.text.count(old)
        if not count:
            hint = "Read the file again and copy the text exactly."
            raise ToolError("NO_MATCH", f"old_string does not occur in {self.path}.", hint)
        if count != context.secrets.mask(file.text).count(old):
            raise ToolError("MASKED_SECRET", "This edit would alter a hidden secret.", "Include more of the line.")
        if count > 1 and not self.replace_all:
            hint = "Include more of the surrounding lines, or set replace_all."
            raise ToolError("MANY_MATCHES", f"old_string occurs {count} times in {self.path}.", hint)
        disk.write(path, file.saved_as(file.text.replace(old, new)))
        return count
