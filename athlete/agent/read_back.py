"""Verifies prose and data files by reading them, so that they cost the model no check."""

from __future__ import annotations

import csv
import io
import json
import os
import re
import zipfile
from collections.abc import Callable
from pathlib import Path

from athlete.text import decode, is_binary, one_line
from athlete.tools import disk
from athlete.tools.errors import ToolError

MAX_BYTES = 16 * 2**20
# Build settings. These JSON files may hold comments.
_NOT_DATA = re.compile(r"/(CMakeLists\.txt|([tj]sconfig[^/]*|\.eslintrc|\.(vscode|devcontainer)/[^/]*)\.json)$")


def _text(data: bytes) -> str:
    if is_binary(data):
        raise ValueError("it is not text")
    return decode(data)[0]


def _table(data: bytes) -> None:
    text = _text(data)
    if '"' in text:  # without quotes there is nothing to get wrong
        delimiter = max(",;\t", key=text[:20_000].count)
        for _ in csv.reader(io.StringIO(text, newline=""), delimiter=delimiter, strict=True):
            pass


def _json_lines(data: bytes) -> None:
    for line in filter(str.strip, _text(data).split("\n")):
        json.loads(line)


def _toml(data: bytes) -> None:
    import tomllib

    tomllib.loads(_text(data))


def _yaml(data: bytes) -> None:
    import yaml

    try:
        for _ in yaml.parse(_text(data), Loader=getattr(yaml, "CSafeLoader", yaml.SafeLoader)):
            pass
    except yaml.YAMLError as error:
        raise ValueError(error) from None


def _xml(data: bytes) -> None:
    from xml.parsers import expat

    try:
        expat.ParserCreate().Parse(_text(data), True)
    except expat.ExpatError as error:
        raise ValueError(error) from None


def _starts_with(*marks: bytes) -> Callable[[bytes], None]:
    def check(data: bytes) -> None:
        if not data.startswith(marks):
            raise ValueError("its content is not of the kind that its name says")

    return check


def _present(_: bytes) -> None:
    """A format that is not parsed here. That it can be read is all that is known."""


_READERS: dict[str, Callable[[bytes], object]] = {
    **dict.fromkeys((".md", ".markdown", ".txt", ".rst", ".adoc", ".org", ".srt", ".ics", ".html", ".htm"), _text),
    **dict.fromkeys(("readme", "license", "notice", "changelog", ".gitignore"), _text),
    **dict.fromkeys((".tsv", ".vcf", ".vtt", ".bib", ".eml", ".rtf"), _text),
    **dict.fromkeys((".jsonl", ".ndjson"), _json_lines),
    **dict.fromkeys((".yaml", ".yml"), _yaml),
    **dict.fromkeys((".xml", ".svg", ".gpx", ".kml"), _xml),
    **dict.fromkeys((".zip", ".docx", ".xlsx", ".pptx", ".epub"), lambda data: zipfile.ZipFile(io.BytesIO(data))),
    **dict.fromkeys((".jpg", ".jpeg"), _starts_with(b"\xff\xd8")),
    **dict.fromkeys((".log", ".out", ".pid", ".db", ".sqlite", ".parquet", ".xls", ".doc", ".tar", ".gz"), _present),
    **dict.fromkeys((".tgz", ".webp", ".heic", ".mp3", ".m4a", ".ogg", ".wav", ".mp4", ".mov"), _present),
    **dict.fromkeys((".bak", ".tmp", ".ds_store", ".7z", ".rar", ".xz", ".bz2", ".ppt", ".odt", ".ods"), _present),
    **dict.fromkeys((".mkv", ".avi", ".webm", ".flac", ".aac", ".bmp", ".tif", ".tiff", ".ico", ".ttf"), _present),
    **dict.fromkeys((".exe", ".msi", ".dmg", ".iso", ".apk", ".deb"), _present),
    ".csv": _table,
    ".json": lambda data: json.loads(_text(data)),
    ".toml": _toml,
    ".pdf": _starts_with(b"%PDF-"),
    ".png": _starts_with(b"\x89PNG"),
    ".gif": _starts_with(b"GIF8"),
}


def is_data(path: Path) -> bool:
    return _kind(path) in _READERS and not _NOT_DATA.search(path.as_posix())


def _kind(path: Path) -> str:
    return (path.suffix or path.name).lower()


def problem_with(path: Path) -> str | None:
    """Empty if the file reads back well, and None if only a check can verify it, being code or too large."""
    if not is_data(path):
        return None
    reader = _READERS[_kind(path)]
    if not os.path.isfile(path) or os.path.islink(path):
        return ""
    try:
        data = disk.read(path, MAX_BYTES)
        if _kind(path) in (".html", ".htm") and b"<script" in data.lower():
            return None
        reader(data)
    except ToolError:
        return "" if reader is _present else None
    except (ValueError, OSError, RecursionError, csv.Error, zipfile.BadZipFile) as error:
        return one_line(str(error), 200)
    return ""
