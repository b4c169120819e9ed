"""Reads the body of each kind of Feishu message into text and attachments."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from athlete.gateway.channel import Attachment
from athlete.text import well_formed

Json = dict[str, Any]

UNREADABLE = (KeyError, TypeError, ValueError, AttributeError, RecursionError)


@dataclass
class Content:
    message_id: str
    text: str = ""
    unsupported: str = ""
    files: dict[str, Attachment] = field(default_factory=dict)

    def attach(self, kind: str, key: str, name: str, *, is_voice: bool = False) -> str:
        """Returns a mark for its place in a text."""
        media_type = "image" if kind == "image" else ""
        attachment = Attachment(f"{kind} {self.message_id} {key}", well_formed(name), media_type, is_voice=is_voice)
        self.files.setdefault(key, attachment)
        return f"[{kind} {list(self.files).index(key) + 1}]"


def read(message_id: str, kind: str, body: str, mentions: list[Any]) -> Content:
    try:
        return _read(message_id, kind, body, mentions)
    except UNREADABLE:
        return Content(message_id, unsupported=f"unreadable {kind}")


def _read(message_id: str, kind: str, body: str, mentions: list[Any]) -> Content:
    content = Content(message_id)
    match kind:
        case "text":
            content.text = json.loads(body)["text"]
        case "post":
            content.text = _post(json.loads(body), content)
        case "image" | "file" | "audio" | "media":
            _element({"tag": kind, **json.loads(body)}, content)
        case "interactive":
            content.text = "\n".join(_texts(json.loads(body)))
        case "merge_forward":
            content.text = "[Forwarded messages]"
    if not (content.text or content.files or kind in ("text", "post")):
        content.unsupported = kind.replace("_", " ")
    names = {mention.key: f"@{mention.name}" for mention in mentions}
    content.text = well_formed(re.sub(r"@_user_\d+", lambda match: names.get(match[0], match[0]), content.text))
    return content


def _post(body: Json, content: Content) -> str:
    locales = [value for value in body.values() if isinstance(value, dict)]
    post = body if "content" in body or "content_v2" in body or not locales else locales[0]

    def lines(rows: list[Any]) -> str:
        rows = [rows] if rows and isinstance(rows[0], dict) else rows  # sometimes a single row, not wrapped
        return "\n".join("".join(_element(element, content) for element in row) for row in rows).strip()

    # Both versions are walked, since each may hold a file that the other lacks.
    older, newer = lines(post.get("content") or []), lines(post.get("content_v2") or [])
    notes = []
    for file in [*(body.get("files") or []), *(post.get("files") or [])]:
        if file.get("is_folder"):
            content.unsupported = "folder"
            notes.append(f"[folder {file.get('file_name')}]")
        else:
            _element({"tag": "file", **file}, content)
    return "\n".join(filter(None, [post.get("title"), newer or older, *dict.fromkeys(notes)]))


def _element(element: Json, content: Content) -> str:
    text = str(element.get("text") or "")
    match element.get("tag"):
        case "text":
            return f"~~{text}~~" if "lineThrough" in (element.get("style") or []) else text  # it reverses the sense
        case "md":
            return re.sub(
                r"!\[[^\]\[]*\]\((img_[\w-]+)\)", lambda match: content.attach("image", match[1], "image"), text
            )
        case "a":
            return text if text == element.get("href") else f"{text} ({element.get('href')})"
        case "at":
            return "@" + str(element.get("user_name") or element.get("user_id")).removeprefix("@")
        case "emotion":
            return f":{element.get('emoji_type')}:"
        case "code_block":
            return f"```{str(element.get('language') or '').lower()}\n{text.rstrip()}\n```"
        case "hr":
            return "---"
        case "img" | "image" if "image_key" in element:
            return content.attach("image", element["image_key"], "image")
        case "audio" if "file_key" in element:
            return content.attach("file", element["file_key"], "voice.ogg", is_voice=True)
        case "file" | "media" as tag if "file_key" in element:
            return content.attach(
                "file", element["file_key"], element.get("file_name") or {"media": "video.mp4"}.get(tag, "file")
            )
        case other:
            return f"[{other}: {text}]" if text else f"[{other}]"


def _texts(card: Any) -> Iterator[str]:
    """Cards come in many shapes. Their words are under these keys in all of them."""
    for key, value in card.items() if isinstance(card, dict) else (("", item) for item in card):
        if isinstance(value, dict | list):
            yield from _texts(value)
        elif key in ("title", "text", "content", "href") and value:
            yield str(value)
