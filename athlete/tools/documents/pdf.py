"""Reads a PDF's text, and draws the pages that have none."""

from __future__ import annotations

import ctypes
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pypdfium2 as pdfium

from athlete.errors import Refused

FEW_CHARS = 100
STAMP_CHARS = 600  # a scanner's or a library's stamp is not the page's text
PAGE_PIXELS = 1600


def lines(data: bytes) -> Iterator[str]:
    document = _open(data)
    for number in range(1, len(document) + 1):
        page = document[number - 1]
        text = page.get_textpage().get_text_range().replace("\r\n", "\n").replace("\ufffe", "-\n").strip()
        if _is_picture(page, len(text)):
            yield f"[Page {number}: a picture, with little or no text]"
        else:
            yield f"[Page {number} of {len(document)}]"
        if text:
            yield text
        yield from _annotations(document, page)
        page.close()


def _is_picture(page: Any, chars: int) -> bool:
    if chars < FEW_CHARS:
        return any(each.type != pdfium.raw.FPDF_PAGEOBJ_TEXT for each in page.get_objects())
    images = page.get_objects([pdfium.raw.FPDF_PAGEOBJ_IMAGE]) if chars < STAMP_CHARS else ()
    area = sum((right - left) * (top - bottom) for left, bottom, right, top in (each.get_bounds() for each in images))
    return bool(area > page.get_width() * page.get_height() / 3)


def _annotations(document: Any, page: Any) -> Iterator[str]:
    """What has been typed into a form, or onto the page, is not part of the page's text."""
    raw = pdfium.raw

    def read(get: Any, *arguments: object) -> str:
        buffer = (ctypes.c_ushort * (get(*arguments, None, 0) // 2))()
        get(*arguments, buffer, ctypes.sizeof(buffer))
        return bytes(buffer).decode("utf-16-le", "replace").partition("\0")[0]

    for index in range(raw.FPDFPage_GetAnnotCount(page)):
        annotation = raw.FPDFPage_GetAnnot(page, index)
        if document.formenv and (value := read(raw.FPDFAnnot_GetFormFieldValue, document.formenv, annotation)):
            yield f"[Field {read(raw.FPDFAnnot_GetFormFieldName, document.formenv, annotation)}: {value}]"
        elif note := read(raw.FPDFAnnot_GetStringValue, annotation, b"Contents"):
            yield f"[Annotation: {note}]"
        raw.FPDFPage_CloseAnnot(annotation)


def render(data: bytes, numbers: list[int], stem: Path) -> list[str]:
    if b"%PDF-" not in data[:1024]:
        raise Refused("only a PDF has pages to show")
    document, paths = _open(data), []
    for number in numbers:
        if not 1 <= number <= len(document):
            raise Refused(f"it has {len(document)} pages")
        page = document[number - 1]
        paths.append(f"{stem}-{number}.jpg")
        page.render(scale=PAGE_PIXELS / max(page.get_size())).to_pil().convert("RGB").save(paths[-1], quality=85)
    return paths


def _open(data: bytes) -> Any:
    try:
        document = pdfium.PdfDocument(data)
    except pdfium.PdfiumError as error:
        is_locked = "password" in str(error).lower() or "security" in str(error).lower()
        raise Refused("it is encrypted, and needs its password removed" if is_locked else "it is damaged") from None
    document.init_forms()
    return document
