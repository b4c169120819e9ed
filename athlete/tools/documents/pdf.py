"""Reads a PDF's text, and draws the pages that have none."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pypdfium2 as pdfium

from athlete.errors import Refused

FEW_CHARS = 100  # a scanner's stamp or a page number is not the page's text
PAGE_PIXELS = 1600


def lines(data: bytes) -> Iterator[str]:
    document = _open(data)
    for number in range(1, len(document) + 1):
        page = document[number - 1]
        text = page.get_textpage().get_text_range().replace("\r\n", "\n").replace("\ufffe", "-\n").strip()
        is_picture = len(text) < FEW_CHARS and any(
            each.type != pdfium.raw.FPDF_PAGEOBJ_TEXT for each in page.get_objects()
        )
        yield (
            f"[Page {number}: a picture, with little or no text]"
            if is_picture
            else f"[Page {number} of {len(document)}]"
        )
        if text:
            yield text
        yield from _fields(document, page) if document.formenv else ()
        page.close()


def _fields(document: Any, page: Any) -> Iterator[str]:
    """What has been typed into a form is not part of the page's text."""
    import ctypes

    raw, buffer = pdfium.raw, (ctypes.c_ushort * 8192)()
    for index in range(raw.FPDFPage_GetAnnotCount(page)):
        annotation, said = raw.FPDFPage_GetAnnot(page, index), []
        for get in (raw.FPDFAnnot_GetFormFieldName, raw.FPDFAnnot_GetFormFieldValue):
            size = get(document.formenv, annotation, buffer, ctypes.sizeof(buffer))
            said.append(bytes(buffer)[:size].decode("utf-16-le", "replace").partition("\0")[0])
        raw.FPDFPage_CloseAnnot(annotation)
        if all(said):
            yield f"[Field {said[0]}: {said[1]}]"


def render(data: bytes, numbers: list[int], stem: Path) -> list[str]:
    document, paths = _open(data), []
    for number in numbers:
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
