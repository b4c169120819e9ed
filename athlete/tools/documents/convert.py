"""Tells a document's format from its content, and writes out its text."""

from __future__ import annotations

import importlib
import io
import os
import zipfile
from pathlib import Path

from athlete.errors import Refused

MAX_UNPACKED = 2**30
MAX_TEXT = 2**29
_BY_PART = {"word/": "word", "ppt/": "slides", "xl/": "sheets"}


def write_text(data: bytes, target: Path) -> None:
    lines = importlib.import_module(f"{__package__}.{format_of(data)}").lines(data)
    draft = target.with_suffix(f".{os.getpid()}")
    try:
        with open(draft, "w", encoding="utf-8", errors="replace", newline="\n") as file:
            size = 0
            for line in lines:
                if (size := size + file.write(line + "\n")) > MAX_TEXT:
                    raise Refused("its text is over the limit of 512 MB")
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)


def format_of(data: bytes) -> str:
    """The module that reads it."""
    if data.startswith(b"\xd0\xcf\x11\xe0"):
        for stream, problem in {
            "EncryptedPackage": "it is encrypted, and needs its password removed",
            "Workbook": "",
            "WordDocument": "it is in Word's old .doc format, and needs saving as .docx",
            "PowerPoint Document": "it is in PowerPoint's old .ppt format, and needs saving as .pptx",
        }.items():
            if f"{stream}\0".encode("utf-16-le") in data:
                if problem:
                    raise Refused(problem)
                break
        return "sheets"
    if not data.startswith(b"PK") and b"%PDF-" in data[:1024]:
        return "pdf"
    try:
        parts = (archive := zipfile.ZipFile(io.BytesIO(data))).infolist()
    except zipfile.BadZipFile:
        raise Refused("it is damaged or cut short") from None
    if sum(part.file_size for part in parts) > MAX_UNPACKED:
        raise Refused("it unpacks to over the limit of 1 GB")
    names = archive.namelist()
    for folder, module in _BY_PART.items():
        if any(name.startswith(folder) for name in names):
            return module
    if "mimetype" in names and archive.read("mimetype").endswith(b"opendocument.spreadsheet"):
        return "sheets"
    raise Refused(f"it is a zip archive of {len(names)} files, which run_shell can unpack")
