from __future__ import annotations

import asyncio
import fnmatch
import functools
import math
import os
import re
import threading
import time
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, BinaryIO

from pydantic import Field

from athlete.host import in_thread
from athlete.tools import disk, tree
from athlete.tools.base import Context, Result, Tool
from athlete.tools.documents import reading
from athlete.tools.errors import ToolError
from athlete.tools.text_files import blocks

if TYPE_CHECKING:
    from regex import Pattern

MAX_MATCHES = 100
MAX_SECONDS = 20
MATCH_SECONDS = 1  # one match attempt cannot be interrupted, so this also bounds the wait after /stop
LINE_CHARS = 240
MAX_UNROLLED = 100_000


class SearchFiles(Tool):
    """Find lines that match a regular expression in a file or under a folder. Start the pattern with (?i) to
    ignore case. Skips .git, node_modules, virtual environments and binary files, but path may be a PDF or
    office file."""

    name = "search_files"

    pattern: str = Field(max_length=2000)
    path: str = "."
    glob: str = Field("*", description="Only files whose name or path matches, such as *.py")

    def summary(self) -> str:
        return self.pattern

    async def run(self, context: Context) -> Result:
        top = context.boundary.readable(self.path)
        if os.path.isfile(top) and await asyncio.to_thread(reading.kind_of, top) == "document":
            top = await reading.as_text(context, top)
        return Result(await in_thread(lambda give_up: self._search(context, top, give_up)))

    def _search(self, context: Context, top: Path, give_up: threading.Event) -> str:
        import regex  # unlike `re`, it takes a time limit and lets other threads run

        if _unrolled(self.pattern) > MAX_UNROLLED:
            raise ToolError("BAD_PATTERN", "Its repeat counts are too large.", "Use + or * in place of {n}.")
        try:
            pattern = regex.compile(self.pattern, regex.MULTILINE)
        except regex.error as error:
            raise ToolError("BAD_PATTERN", str(error), "Escape ( [ * + ? and . with a backslash.") from None
        found: list[str] = []
        skipped: list[str] = []
        guessed: dict[str, str] = {}

        def texts(folder: disk.Folder, name: str, file: BinaryIO) -> Iterator[str]:
            for text, encoding in blocks(name, file, give_up):
                if not (encoding.startswith("utf") or self.pattern.isascii()):
                    guessed[context.boundary.workspace.shown(folder.path / name)] = encoding
                yield context.secrets.mask(text)

        report = functools.partial(_report, found, skipped, guessed)
        deadline = time.monotonic() + MAX_SECONDS
        for folder, name in self._files(context, top):
            if give_up.is_set() or time.monotonic() > deadline:
                return report(f"Stopped after {MAX_SECONDS} s. Narrow the path or the glob.")
            if self.glob != "*" and not self._wanted(folder.path, name):
                continue
            try:
                with folder.reading(name) as file:
                    for number, line in _matches(pattern, texts(folder, name, file), deadline):
                        if len(found) == MAX_MATCHES:
                            return report(f"Only the first {MAX_MATCHES} matches. Narrow the search.")
                        found.append(f"{context.boundary.workspace.shown(folder.path / name)}:{number}: {line}")
            except (OSError, ToolError) as error:
                why = "the pattern is too slow there" if isinstance(error, TimeoutError) else "unreadable or too large"
                if isinstance(error, ToolError) and error.code == "NOT_TEXT":
                    if not name.lower().endswith(reading.SUFFIXES):
                        continue
                    why = "a document: give it as the path"
                skipped.append(f"{context.boundary.workspace.shown(folder.path / name)} ({why})")
        return report("" if found else "No matches.")

    def _files(self, context: Context, top: Path) -> Iterator[tuple[disk.Folder, str]]:
        if top.is_file():
            with disk.opened(top.parent) as folder:
                yield folder, top.name
            return
        waiting = [top]
        while waiting:
            path = waiting.pop()
            try:
                with disk.opened(path) as folder:
                    entries = tree.own_entries(folder.entries(), top=path == top)
                    yield from ((folder, entry.name) for entry in entries if entry.is_file(follow_symlinks=False))
                    inner = [path / entry.name for entry in reversed(entries) if entry.is_dir(follow_symlinks=False)]
                    waiting += [folder for folder in inner if folder not in context.boundary.workspace.hidden]
            except OSError:
                if path == top:
                    raise

    def _wanted(self, folder: Path, name: str) -> bool:
        glob = self.glob.removeprefix("./").replace("**/", "*") or "*"
        head, brace, rest = glob.partition("{")
        choices, _, tail = rest.partition("}")
        globs = [head + choice + tail for choice in choices.split(",")] if brace else [glob]
        if "/" in glob:
            return any(fnmatch.fnmatch(f"{folder.as_posix()}/{name}", f"*/{glob}") for glob in globs)
        return any(fnmatch.fnmatch(name, glob) for glob in globs)


def _unrolled(pattern: str) -> int:
    """At most how many copies of one part the library will make. It unrolls counted repeats, taking memory for each."""
    counts = re.findall(r"(\)?)\s*\{\s*(\d{1,9})", pattern)
    of_groups = math.prod(max(int(count), 1) for is_group, count in counts if is_group)
    return of_groups * max([1, *(int(count) for is_group, count in counts if not is_group)])


def _matches(pattern: Pattern[str], texts: Iterator[str], deadline: float) -> Iterator[tuple[int, str]]:
    first, text = 1, ""
    for following in texts:
        if text and time.monotonic() > deadline:
            raise TimeoutError
        first, text = first + text.count("\n"), following
        yield from _matches_in(pattern, text, first)


def _matches_in(pattern: Pattern[str], text: str, number: int) -> Iterator[tuple[int, str]]:
    counted, position = 0, 0
    while position < len(text) and (match := pattern.search(text, position, concurrent=True, timeout=MATCH_SECONDS)):
        if match.start() == len(text):
            return
        start = text.rfind("\n", 0, match.start()) + 1
        end = text.find("\n", match.start())
        number, counted = number + text.count("\n", counted, start), start
        if end - start > LINE_CHARS:
            start = max(start, match.start() - LINE_CHARS // 3)
        yield number, text[start : min(end, start + LINE_CHARS)]
        position = end + 1


def _report(found: list[str], skipped: list[str], guessed: dict[str, str], note: str) -> str:
    if skipped:
        note += f" Not searched: {', '.join(skipped[:5])} ({len(skipped)} in all)."
    if guessed:
        files = ", ".join(f"{path} as {encoding}" for path, encoding in list(guessed.items())[:5])
        note += f" Not valid UTF-8, so a wrong guess would hide matches: read {files} ({len(guessed)} in all)."
    return "\n".join([*found, f"[{note.strip()}]"] if note else found)
