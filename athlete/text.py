"""Small text helpers that every layer shares."""

from __future__ import annotations

import codecs
import re

_INVISIBLE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u200b\u200e\u200f\u2028-\u202e\u2060-\u2069\ufeff]")
WIDE_MARKS = {
    codecs.BOM_UTF32_LE: "utf-32-le",
    codecs.BOM_UTF32_BE: "utf-32-be",
    codecs.BOM_UTF16_LE: "utf-16-le",
    codecs.BOM_UTF16_BE: "utf-16-be",
}
# Code pages that Western text, with its few accents, is mistaken for.
_UNLIKELY = [
    *("windows-1250", "windows-1257", "macroman", "maclatin2", "maciceland", "hp-roman8"),
    *(f"cp{number}" for number in (437, 737, 775, 850, 852, 855, 856, 857, 858, *range(860, 866), 869)),
    *(f"iso-8859-{number}" for number in (1, 2, 3, 4, 10, 13, 14, 15, 16)),
]


def is_binary(data: bytes) -> bool:
    return data.startswith(b"%PDF-") or (b"\0" in data[:8192] and not data.startswith(tuple(WIDE_MARKS)))


def image_format(data: bytes) -> str:
    """Of a picture in one of the four formats that chats and models share."""
    return {b"\x89PNG": "png", b"GIF8": "gif", b"RIFF": "webp"}.get(data[:4], "jpeg")


def decode(data: bytes, declared: str | None = None) -> tuple[str, str]:
    """The text of a file as a person saved it, without any byte order mark, and its encoding."""
    if data.isascii() and not declared:  # most files, which then cost no import
        return data.decode(), "utf-8"
    from bs4.dammit import UnicodeDammit

    known = [declared] if declared else []
    decoded = UnicodeDammit(data, known, user_encodings=["utf-8", "gb2312"], exclude_encodings=_UNLIKELY)
    if decoded.original_encoding == "gb2312":  # strict enough to tell by, but Windows means its superset
        return data.decode("gb18030"), "gb18030"
    return decoded.unicode_markup or "", decoded.original_encoding or "utf-8"


def well_formed(text: str) -> str:
    """Join surrogate pairs and replace lone ones, which JSON can carry but SQLite and UTF-8 cannot."""
    return text if text.isascii() else text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def visible(text: str) -> str:
    """Spell out the characters that would hide or reorder what a reader sees."""
    return _INVISIBLE.sub(lambda match: ascii(match[0])[1:-1], text)


def one_line(text: str, limit: int) -> str:
    line = " ".join(text.split(None, limit))
    return line if len(line) <= limit else line[: limit - 1] + "…"


def megabytes(size: int) -> str:
    return f"{size / 2**20:.1f}".removesuffix(".0") + " MB"


def utf16_length(text: str) -> int:
    return len(text) if text.isascii() else len(text.encode("utf-16-le", "surrogatepass")) // 2
