"""Makes pieces out of the gateway's messages. A piece holds its source, so it can be sent again in a plainer form."""

from __future__ import annotations

import os
import re
from pathlib import Path
from typing import Any

from athlete.feishu import markdown
from athlete.gateway.channel import Outbound, Piece
from athlete.markup import has_markup

MAX_BYTES = 20_000  # of the 30 KB that a card or post may have, since styling counts extra
MAX_IMAGE = 10 * 2**20
SHORTEST_TO_SPLIT = 1000
_IMAGES = {".png", ".jpg", ".jpeg", ".gif", ".webp"}
_PLAINER = {"card": "post", "post": "text", "image": "file"}
_STYLED_IN_TEXT = re.compile(r"<|\]\(|\*\*")  # even a text message has a little markup


def render(message: Outbound) -> list[Piece]:
    pieces: list[Piece] = []
    if file := message.file:
        is_image = Path(file.name).suffix.lower() in _IMAGES and os.path.getsize(file.path) <= MAX_IMAGE
        pieces.append({"form": "image" if is_image else "file", "name": file.name, "path": file.path})
    room = 0
    for part in (part for part in message.parts if part.text.strip()):
        style = "plain" if part.style == "markdown" and not has_markup(part.text) else part.style
        split = markdown.blocks if style == "markdown" else markdown.chunks
        for text in filter(str.strip, split(part.text, MAX_BYTES)):
            if (cost := markdown.cost(text)) > room:
                pieces.append({"parts": []})
                room = MAX_BYTES
            room -= cost
            parts = pieces[-1]["parts"]
            if style == "markdown" and parts and parts[-1][0] == style:
                parts[-1][1] += f"\n\n{text}"
            else:
                parts.append([style, text])
    return [piece if "form" in piece else piece | {"form": _best_form(piece["parts"])} for piece in pieces]


def _best_form(parts: list[list[str]]) -> str:
    if any(style == "markdown" for style, _ in parts):
        return "card"
    return "post" if any(style == "code" or _STYLED_IN_TEXT.search(text) for style, text in parts) else "text"


def simplify(piece: Piece) -> list[Piece]:
    if piece["form"] in _PLAINER:
        return [piece | {"form": _PLAINER[piece["form"]]}]
    text = "\n\n".join(text for _, text in piece.get("parts", []))
    if len(text) < SHORTEST_TO_SPLIT:
        return []
    return [
        {"form": "text", "parts": [["plain", half]]} for half in markdown.chunks(text, markdown.cost(text) * 2 // 3)
    ]


def content(piece: Piece, preface: str) -> tuple[str, dict[str, Any]]:
    """The message's type and content."""
    parts = [(style, markdown.no_mentions(text)) for style, text in [("plain", preface), *piece["parts"]] if text]
    if piece["form"] == "card":
        elements = [_card_element(style, text) for style, text in parts]
        return "interactive", {"schema": "2.0", "body": {"elements": elements}}
    if piece["form"] == "post":
        return "post", {"zh_cn": {"content": [[_post_element(style, text)] for style, text in parts]}}
    text = "\n\n".join(text for _, text in parts)
    return "text", {"text": re.sub(r"<(?=/?[bius]>)", "<\u200b", text)}


def _card_element(style: str, text: str) -> dict[str, Any]:
    if style == "markdown":
        return {"tag": "markdown", "content": markdown.escaped(text, tables=True)}
    return {"tag": "div", "text": {"tag": "plain_text", "content": text}}


def _post_element(style: str, text: str) -> dict[str, Any]:
    if style == "markdown":
        return {"tag": "md", "text": markdown.escaped(text, tables=False)}
    return {"tag": "code_block" if style == "code" else "text", "text": text}
