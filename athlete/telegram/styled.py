"""Text with styled spans, and its division into messages that Telegram accepts."""

from __future__ import annotations

import bisect
import contextlib
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from athlete.text import utf16_length

MAX_ENTITIES = 100
_BREAKS = ("\n\n", "\n", "。", ". ", " ")


@dataclass(frozen=True)
class Span:
    start: int
    end: int
    type: str
    detail: str = ""
    """A link's address or a code block's language."""


class Styled:
    def __init__(self) -> None:
        self._parts: list[str] = []
        self._spans: list[Span] = []
        self.length = 0

    def write(self, text: str) -> None:
        self._parts.append(text)
        self.length += len(text)

    def mark(self, start: int, kind: str, detail: str = "") -> None:
        """Style what has been written since `start`."""
        if start < self.length:
            self._spans.append(Span(start, self.length, kind, detail))

    @contextlib.contextmanager
    def style(self, kind: str, detail: str = "") -> Iterator[None]:
        start = self.length
        yield
        self.mark(start, kind, detail)

    def plain(self) -> str:
        return "".join(self._parts)

    def pieces(self, limit: int) -> list[dict[str, Any]]:
        """Each has a `text` of at most `limit` UTF-16 units and its `entities`. A style goes on across a cut."""
        text = self.plain()
        spans = sorted(_without_styled_code(self._spans), key=lambda span: (span.start, -span.end))
        starts = [span.start for span in spans]
        pieces = []
        start, seen = 0, 0
        carried: list[Span] = []
        while start < len(text):
            if text[start] == "\n":
                start += 1
                continue
            end = min(start + limit, len(text))
            while (excess := utf16_length(text[start:end]) - limit) > 0:
                end -= (excess + 1) // 2
            if (one_too_many := seen + MAX_ENTITIES - len(carried)) < len(spans):
                end = max(min(end, starts[one_too_many]), start + 1)
            if end < len(text):
                end = _best_cut(text, start, end, limit, carried + spans[seen : bisect.bisect_left(starts, end)])
            reached = bisect.bisect_left(starts, end)
            here, seen = carried + spans[seen:reached], reached
            if body := text[start:end].rstrip():
                pieces.append({"text": body, "entities": _entities(body, start, here)})
            start, carried = end, [span for span in here if span.end > end]
        return pieces


def _best_cut(text: str, start: int, end: int, limit: int, spans: list[Span]) -> int:
    for span in spans:  # a block or a link that would fit in one piece moves to the next
        whole = span.type in ("pre", "code", "text_link") and span.end - span.start <= limit
        if whole and start < span.start < end < span.end:
            return span.start
    for mark in _BREAKS:
        if (found := text.rfind(mark, (start + end) // 2, end)) > start:
            return found + len(mark)
    return end


def _without_styled_code(spans: list[Span]) -> Iterator[Span]:
    """Telegram allows no bold, italic or strikethrough around code, so these go on either side of it."""
    code = sorted((span for span in spans if span.type in ("code", "pre")), key=lambda span: span.start)
    starts = [span.start for span in code]
    for span in spans:
        start = span.start
        if span.type in ("bold", "italic", "strikethrough"):
            for inner in code[bisect.bisect_left(starts, span.start) : bisect.bisect_left(starts, span.end)]:
                if start < inner.start:
                    yield Span(start, inner.start, span.type)
                start = inner.end
        if start < span.end:
            yield Span(start, span.end, span.type, span.detail)


def _entities(body: str, at: int, spans: list[Span]) -> list[dict[str, Any]]:
    entities = []
    for span in spans:
        start, end = max(span.start - at, 0), max(span.end - at, 0)
        if length := utf16_length(body[start:end]):
            entity = {"type": span.type, "offset": utf16_length(body[:start]), "length": length}
            if span.detail:
                entity["url" if span.type == "text_link" else "language"] = span.detail
            entities.append(entity)
    return entities[:MAX_ENTITIES]
