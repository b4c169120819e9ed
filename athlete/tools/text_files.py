"""A text file with what it takes to save it again as it was: encoding, byte order mark and line ends."""

from __future__ import annotations

import os
import string
import threading
from collections.abc import Iterator
from dataclasses import dataclass
from typing import BinaryIO

from athlete.text import WIDE_MARKS, decode, is_binary
from athlete.tools.errors import ToolError

MAX_BYTES = 32 * 2**20
MAX_LINE_BYTES = 64 * 2**20
BLOCK_BYTES = 2**21


@dataclass(frozen=True)
class TextFile:
    name: str
    data: bytes
    text: str
    encoding: str

    @classmethod
    def parse(cls, name: str, data: bytes) -> TextFile:
        _require_text(name, data)
        return cls(name, data, *decode(data))

    def with_line_ends(self, text: str) -> str:
        """`text` with the line ends that this file mostly uses."""
        pairs = self.text.count("\r\n")
        counts = {"\n": self.text.count("\n") - pairs, "\r\n": pairs, "\r": self.text.count("\r") - pairs}
        return text.replace("\r\n", "\n").replace("\n", max(counts, key=counts.__getitem__))

    def saved_as(self, text: str) -> bytes:
        if not self.encoding.startswith("utf") and set(text) - set(self.text) - set(string.printable):
            as_utf8 = self.data.decode(errors="replace")
            if 10 * as_utf8.count("\ufffd") < len(as_utf8) - len(as_utf8.encode("ascii", "ignore")):
                problem = (
                    f"{self.name} is UTF-8 with a few damaged bytes, so it reads garbled and an edit would add to that."
                )
                raise ToolError("ENCODING", problem, "Mend it first, as with iconv -c -f utf-8 -t utf-8.")
        try:
            old = self.text.encode(self.encoding)
            if self.data.endswith(old):
                return self.data.removesuffix(old) + text.encode(self.encoding)
        except UnicodeEncodeError:
            pass
        problem = f"{self.name} is in {self.encoding}, and this edit cannot be saved in that without loss."
        raise ToolError("ENCODING", problem, "Convert the file to UTF-8 first, if the user would agree to that.")


def _require_text(name: str, data: bytes) -> None:
    if is_binary(data):
        hint = "Use the documents tools, or run_shell with a program that handles this format."
        raise ToolError("NOT_TEXT", f"{name} is not a text file.", hint)


def blocks(name: str, file: BinaryIO, give_up: threading.Event) -> Iterator[tuple[str, str]]:
    """A file of any size as runs of whole lines, each of which ends in a line feed, with its encoding."""
    left = os.fstat(file.fileno()).st_size  # a file that keeps growing must not keep this going
    data = file.read(min(left, BLOCK_BYTES))
    _require_text(name, data)
    mark = next((mark for mark in WIDE_MARKS if data.startswith(mark)), b"")
    feed = "\n".encode(WIDE_MARKS.get(mark, "ascii"))
    left -= len(data)
    while data and not give_up.is_set():
        more = file.read(min(left, BLOCK_BYTES)) if left > 0 else b""
        left -= len(more)
        end = _after_last(feed, data) if more else len(data)
        if not end and len(data) > MAX_LINE_BYTES:
            raise ToolError("LINE_TOO_LONG", f"{name} has a line of over 64 MB.", "Use run_shell to take a part of it.")
        if end:
            text, encoding = decode(data[:end])
            text = text.replace("\r\n", "\n").replace("\r", "\n") if "\r" in text else text
            if text:
                yield text if text.endswith("\n") else text + "\n", encoding
        data = mark + data[end:] + more if end and more else data[end:] + more


def _after_last(feed: bytes, data: bytes) -> int:
    at = data.rfind(feed)
    while at > 0 and at % len(feed):  # halves of two characters
        at = data.rfind(feed, 0, at + len(feed) - 1)
    return at + len(feed) if at >= 0 else 0


def lines_of(text: str) -> list[str]:
    """As an editor numbers them: `str.splitlines` would also break at form feeds and the like."""
    return text.replace("\r\n", "\n").replace("\r", "\n").removesuffix("\n").split("\n") if text else []
