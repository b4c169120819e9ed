"""Gets a document's text, or its pictures, from a child process, and keeps them for the next page."""

from __future__ import annotations

import asyncio
import hashlib
import os
import re
from pathlib import Path
from typing import Any

from athlete.child import ChildDied, in_child
from athlete.text import is_binary, one_line
from athlete.tools import disk
from athlete.tools.base import Context, Result
from athlete.tools.errors import ToolError

MAX_BYTES = 200 * 2**20
SECONDS = 120
SCANNED_LINE = re.compile(r"\[Page (\d+): a picture, with little or no text\]")

_PICTURE = re.compile(
    rb"\x89PNG|\xff\xd8\xff|GIF8[79]a|RIFF....WEBP|II\*\0|MM\0\*|BM....\0\0\0\0|....ftyp(avif|hei|mif)", re.S
)
_DOCUMENT = re.compile(rb"\s*%PDF-|PK\x03\x04|\xd0\xcf\x11\xe0")
SUFFIXES = (".pdf", ".docx", ".xlsx", ".xlsm", ".xls", ".ods", ".pptx")


def kind_of(path: Path) -> str:
    """`picture`, `document` or `text`. Content decides, since names lie: many an .xls is HTML or CSV."""
    with disk.reading(path) as file:
        head = file.read(1024)
    if _PICTURE.match(head):
        return "picture"
    is_damaged = path.suffix.lower() in SUFFIXES and (is_binary(head) or b"%PDF-" in head)
    return "document" if _DOCUMENT.match(head) or is_damaged else "text"


async def as_text(context: Context, path: Path) -> Path:
    """A file with all of the document's text."""
    text = _kept(context, path, ".txt")
    if not os.path.exists(text):
        await convert(path.name, "convert:write_text", await _content(path), text)
    return text


async def picture(context: Context, path: Path) -> Result:
    about, copies = await convert(path.name, "pictures:fit", await _content(path), _kept(context, path, ""))
    return Result(f"[{path.name}: {about}]", images=tuple(copies))


async def pages(context: Context, path: Path, numbers: list[int]) -> tuple[str, ...]:
    return tuple(await convert(path.name, "pdf:render", await _content(path), numbers, _kept(context, path, "")))


async def convert(name: str, function: str, *arguments: object) -> Any:
    try:
        return await in_child(f"{__package__}.{function}", *arguments, seconds=SECONDS)
    except TimeoutError:
        problem = f"it took over {SECONDS} s"
    except ChildDied as error:
        kind, _, reason = str(error).partition(": ")
        problem = reason if kind == "Refused" else f"it is damaged or too large ({one_line(str(error), 200)})"
    raise ToolError("BAD_DOCUMENT", f"{name}: {problem}.", "Tell the user what is wrong, if you cannot mend the call.")


async def _content(path: Path) -> bytes:
    return await asyncio.to_thread(disk.read, path, MAX_BYTES)


def _kept(context: Context, path: Path, suffix: str) -> Path:
    status = os.lstat(path)
    version = f"{path} {status.st_ino} {status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}"
    context.boundary.results.mkdir(parents=True, exist_ok=True)
    return context.boundary.results / f"{hashlib.sha256(os.fsencode(version)).hexdigest()[:16]}{suffix}"
