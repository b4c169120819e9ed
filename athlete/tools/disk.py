"""Opens exactly the path that the boundary approved.

A sandboxed process could swap a folder for a symbolic link between the check and the use. Each part of the path
is therefore opened from its parent, and no link is followed.
"""

from __future__ import annotations

import contextlib
import io
import os
import secrets
import stat
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

from athlete.text import megabytes
from athlete.tools.errors import ToolError

MAX_STREAMED = 4 * 2**30


def _flags(*names: str) -> int:
    return sum(getattr(os, name, 0) for name in names)


_READ = _flags("O_RDONLY", "O_NOFOLLOW", "O_NONBLOCK", "O_BINARY")
_CREATE = _flags("O_WRONLY", "O_CREAT", "O_EXCL", "O_BINARY")
_ENTER = _flags("O_RDONLY", "O_NOFOLLOW", "O_DIRECTORY")
_PASS_THROUGH = _ENTER | _flags("O_PATH")


class Folder:
    def __init__(self, path: Path, handle: int | None) -> None:
        self.path = path
        self._handle = handle

    def _at(self, name: str) -> str:
        return name if self._handle is not None else str(self.path / name)

    def entries(self) -> list[os.DirEntry[str]]:
        with os.scandir(self.path if self._handle is None else self._handle) as entries:
            return sorted(entries, key=lambda entry: entry.name)

    @contextlib.contextmanager
    def reading(self, name: str, limit: int = MAX_STREAMED) -> Iterator[BinaryIO]:
        handle = os.open(self._at(name), _READ, dir_fd=self._handle)
        try:
            status = os.fstat(handle)
            if not stat.S_ISREG(status.st_mode):
                hint = "list_files shows a folder. To send one, make an archive of it."
                raise ToolError("NOT_A_FILE", f"{name} is not a regular file.", hint)
            if status.st_size > limit:
                problem = f"{name} is {megabytes(status.st_size)}, over the limit of {megabytes(limit)}."
                hint = "Use run_shell to take a part of it, split it or compress it."
                raise ToolError("FILE_TOO_LARGE", problem, hint)
            with io.FileIO(handle, closefd=False) as file:
                yield file
        finally:
            os.close(handle)

    def read(self, name: str, limit: int) -> bytes:
        with self.reading(name, limit) as file:
            return file.read(os.fstat(file.fileno()).st_size)

    def write(self, name: str, content: bytes, mode: int | None = None) -> None:
        """Replace the file in one step, keeping its permissions. `mode` is for a new file."""
        with contextlib.suppress(FileNotFoundError):
            status = os.stat(self._at(name), dir_fd=self._handle, follow_symlinks=False)
            mode = stat.S_IMODE(status.st_mode) if stat.S_ISREG(status.st_mode) else mode
        draft = f".athlete-{secrets.token_hex(6)}"
        try:
            with open(os.open(self._at(draft), _CREATE, mode or 0o666, dir_fd=self._handle), "wb") as file:
                if mode is not None and self._handle is not None:
                    os.fchmod(file.fileno(), mode)
                file.write(content)
                file.flush()
                os.fsync(file.fileno())
            self.rename(draft, name)
        except OSError:
            with contextlib.suppress(OSError):
                self.remove(draft)
            raise

    def remove(self, name: str) -> None:
        os.unlink(self._at(name), dir_fd=self._handle)

    def reclaim(self) -> None:
        """Make the folder writable for its owner again."""
        if self._handle is not None:
            os.fchmod(self._handle, os.fstat(self._handle).st_mode | stat.S_IRWXU)

    def rename(self, name: str, new_name: str) -> None:
        os.replace(self._at(name), self._at(new_name), src_dir_fd=self._handle, dst_dir_fd=self._handle)


@contextlib.contextmanager
def opened(path: Path, *, create: bool = False) -> Iterator[Folder]:
    """The folder at a resolved path."""
    if os.open not in os.supports_dir_fd:  # Windows, which has no sandbox to escape from
        if create:
            path.mkdir(parents=True, exist_ok=True)
        yield Folder(path, None)
        return
    handle = os.open(path.anchor, _ENTER)
    try:
        for depth, name in enumerate(path.parts[1:], 2):
            if create:
                with contextlib.suppress(FileExistsError):
                    os.mkdir(name, dir_fd=handle)
            parent, handle = handle, os.open(name, _ENTER if depth == len(path.parts) else _PASS_THROUGH, dir_fd=handle)
            os.close(parent)
        yield Folder(path, handle)
    finally:
        os.close(handle)


def read(path: Path, limit: int) -> bytes:
    with opened(path.parent) as folder:
        return folder.read(path.name, limit)


@contextlib.contextmanager
def reading(path: Path) -> Iterator[BinaryIO]:
    with opened(path.parent) as folder, folder.reading(path.name) as file:
        yield file


def write(path: Path, content: bytes) -> None:
    with opened(path.parent, create=True) as folder:
        folder.write(path.name, content)


def remove(path: Path) -> None:
    with opened(path.parent) as folder:
        folder.remove(path.name)
