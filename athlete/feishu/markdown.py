"""Prepares a model's Markdown for Feishu, which renders it itself: escaping, and splitting by encoded size."""

from __future__ import annotations

import itertools
import json
import re
from collections.abc import Iterator
from typing import TYPE_CHECKING

from athlete.markup import parser

if TYPE_CHECKING:
    from markdown_it.token import Token

_CODE_OR_ADDRESS = re.compile(r"((?<!`)(`{1,3})(?!`).+?(?<!`)\2(?!`)|(?<!<)https?://[\w./:%-]+)", re.DOTALL)
# What Feishu would swallow: tags, entities, images without a key, reference lines, and marks that are not emphasis.
_SWALLOWED = re.compile(
    r"<(?!https?://[^\s<>]+>)(?=[A-Za-z/!?])|&(?=#?\w+;)|!(?=\[)|^\[(?=[^\]]+\]:)|\\(?![*_`~|#\w\s])"
    r"|\b__(?=[A-Za-z0-9_]+__\b)|(?<=\d)\*+(?=\d)",
    re.MULTILINE,
)


def no_mentions(text: str) -> str:
    """Feishu has no escape for a mention that holds in every form of message. An invisible space breaks one."""
    mention = r"<(?=\s*/?at\b|\s*person\s[^<>]{0,200}id\s*=)|@(?=_(all|user_\d))"
    return re.sub(mention, "\\g<0>\u200b", text, flags=re.IGNORECASE)


def encoded_size(text: str) -> int:
    """The text is a JSON string inside a JSON string."""
    return len(json.dumps(json.dumps(text, ensure_ascii=False), ensure_ascii=False).encode())


def escaped(source: str, *, tables: bool) -> str:
    """Without `tables`, they become code blocks."""
    lines = re.split(r"\r\n|\r|\n", source)
    literal: set[int] = set()
    continued: set[int] = set()
    for token in parser().parse(source):
        if token.map and token.type == "paragraph_open":  # inline code can span its lines
            continued.update(range(token.map[0] + 1, token.map[1]))
        if token.map and (token.type in ("fence", "code_block") or (token.type == "table_open" and not tables)):
            literal.update(range(*token.map))
            if token.type == "table_open":
                lines[token.map[0]] = "```\n" + lines[token.map[0]]
                lines[token.map[1] - 1] += "\n```"
    starts = [number for number in range(len(lines)) if number not in continued]
    runs = ((start, "\n".join(lines[start:end])) for start, end in itertools.pairwise([*starts, len(lines)]))
    return "\n".join(run if start in literal else _escaped_prose(run) for start, run in runs)


def _escaped_prose(text: str) -> str:
    parts = _CODE_OR_ADDRESS.split(text)
    del parts[2::3]
    parts[::2] = [_SWALLOWED.sub(lambda match: "".join(f"&#{ord(c)};" for c in match[0]), part) for part in parts[::2]]
    return "".join(parts)


def blocks(source: str, limit: int) -> Iterator[str]:
    """Its top-level blocks, each within `limit`. A fence is reopened across a cut, and a table's heading repeated."""
    lines = re.split(r"\r\n|\r|\n", source)
    starts: dict[int, Token | None] = {}
    for token in parser().parse(source):
        if token.map and token.level == 0:
            starts[token.map[0]] = token
        elif token.map and token.type == "fence" and cost(token.content) > limit // 2:  # lifted out of its list
            starts |= {token.map[0]: token, token.map[1]: None}
    for start, end in itertools.pairwise([*sorted(starts), len(lines)]):
        opening, block = starts[start], "\n".join(lines[start:end]).rstrip()
        head, tail = "", ""
        if (
            opening
            and opening.type == "fence"
            and (opening.level or cost(block) > limit)
            and cost(lines[start]) < limit // 4
        ):
            head, block, tail = (
                f"{opening.markup}{opening.info}\n",
                opening.content.removesuffix("\n"),
                f"\n{opening.markup}",
            )
        elif (
            opening
            and cost(block) > limit
            and opening.type == "table_open"
            and cost("".join(lines[start : start + 2])) < limit // 2
        ):
            head, block = "\n".join(lines[start : start + 2]) + "\n", "\n".join(lines[start + 2 : end]).rstrip()
        yield from (head + chunk + tail for chunk in chunks(block, limit - cost(head + tail)))


def cost(text: str) -> int:
    """The most that it can take in any form of message."""
    return encoded_size(text) + sum(5 * len(mark) + 3 for mark in _SWALLOWED.findall(text)) + 3 * text.count("@_")


def chunks(text: str, limit: int) -> Iterator[str]:
    """Cut at a line's end, or else at a space, where there is one."""
    start = 0
    while start < len(text):
        end = min(start + limit, len(text))
        while (size := cost(text[start:end])) > limit and end > start + 1:
            end = start + max((end - start) * limit // size, 1)
        if end < len(text):
            breaks = (text.rfind(mark, (start + end) // 2, end) + 1 for mark in "\n。 ")
            end = next(filter(None, breaks), end)
        yield text[start:end].removesuffix("\n")
        start = end
