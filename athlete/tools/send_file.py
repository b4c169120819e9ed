from __future__ import annotations

from athlete.events import File
from athlete.host import in_thread
from athlete.text import well_formed
from athlete.tools import disk
from athlete.tools.base import Context, Result, Tool
from athlete.tools.errors import ToolError


class SendFile(Tool):
    """Send a file to the user's chat as a document, as it is now. This is the only way that they get a file: a path
    in your answer sends nothing."""

    name = "send_file"
    resumable = True

    path: str
    caption: str = ""

    def summary(self) -> str:
        return self.path

    async def run(self, context: Context) -> Result:
        result = await context.listener.send(await in_thread(lambda _: self._file(context)))
        if result.state == "refused":
            raise ToolError("NOT_SENT", f"{self.path} was not sent: {result.reason}", "Tell the user so.")
        if result.state == "queued":
            return Result(f"{self.path} is queued but has not arrived yet. It will be retried: do not send it again.")
        return Result(f"Sent {self.path}.")

    def _file(self, context: Context) -> File:
        path = context.boundary.readable(self.path)
        content = disk.read(path, context.listener.max_file_bytes)
        if not content:
            raise ToolError("EMPTY_FILE", f"{self.path} is empty, and chats refuse empty files.", "Write it first.")
        if context.secrets.occur_in(content):
            problem = f"{self.path} holds one of athlete's own keys, so it cannot be sent."
            raise ToolError("SECRET_IN_FILE", problem, "Tell the user so.")
        return File(context.key, well_formed(path.name), content, self.caption)
