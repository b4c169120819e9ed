"""A text file with what it takes to save it again as it was: encoding, byte order mark and line ends."""

from __future__ import annotations

from dataclasses import dataclass

from athlete.text import decode, is_binary
from athlete.tools.errors import ToolError

MAX_BYTES = 32 * 2**20


@dataclass(frozen=True)
class TextFile:
    name: str
    data: bytes
    text: str
    encoding: str

    @classmethod
    def parse(cls, name: str, data: bytes) -> TextFile:
        if is_binary(data):
            hint = "Use run_shell with a program or a Python library that reads this format."
            raise ToolError("NOT_TEXT", f"{name} is not a text file.", hint)
        return cls(name, data, *decode(data))

    def with_line_ends(self, text: str) -> str:
        """`text` with the line ends that this file mostly uses."""
        pairs = self.text.count("\r\n")
        counts = {"\n": self.text.count("\n") - pairs, "\r\n": pairs, "\r": self.text.count("\r") - pairs}
        return text.replace("\r\n", "\n").replace("\n", max(counts, key=counts.__getitem__))

    def saved_as(self, text: str) -> bytes:
        try:
            old = self.text.encode(self.encoding)
            if self.data.endswith(old):
                return self.data.removesuffix(old) + text.encode(self.encoding)
        except UnicodeEncodeError:
            pass
        problem = f"{self.name} is in {self.encoding}, and this edit cannot be saved in that without loss."
        raise ToolError("ENCODING", problem, "Convert the file to UTF-8 first, if the user would agree to that.")


def lines_of(text: str) -> list[str]:
    """As an editor numbers them: `str.splitlines` would also break at form feeds and the like."""
    return text.replace("\r\n", "\n").replace("\r", "\n").removesuffix("\n").split("\n") if text else []
