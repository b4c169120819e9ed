"""Reads a PPTX: each slide's text, tables, charts and notes."""

from __future__ import annotations

import io
from collections.abc import Iterator
from typing import Any

import pptx
from pptx.shapes.group import GroupShape
from pptx.shapes.picture import Picture


def lines(data: bytes) -> Iterator[str]:
    slides = pptx.Presentation(io.BytesIO(data)).slides
    for number, slide in enumerate(slides, 1):
        yield f"[Slide {number} of {len(slides)}{', hidden' * (slide.element.get('show') == '0')}]"
        yield from _shapes(slide.shapes)
        if slide.has_notes_slide and (notes := slide.notes_slide.notes_text_frame) and notes.text.strip():
            yield f"[Notes] {notes.text}"


def _shapes(shapes: Any) -> Iterator[str]:
    for shape in shapes:
        if isinstance(shape, GroupShape):
            yield from _shapes(shape.shapes)
        elif isinstance(shape, Picture):
            yield "[Picture]"
        elif shape.has_text_frame and (text := shape.text_frame.text.strip()):
            yield text.replace("\v", "\n")
        elif getattr(shape, "has_table", False):
            for row in shape.table.rows:
                yield "| " + " | ".join(" ".join(cell.text.split()) for cell in row.cells) + " |"
        elif getattr(shape, "has_chart", False):
            yield "[Chart]"  # from its XML, since python-pptx does not know every kind
            for series in shape.chart.element.xpath(".//c:ser"):
                parts = (", ".join(value.text or "" for value in part.iter("{*}v")) for part in series)
                yield " | ".join(filter(None, parts))
