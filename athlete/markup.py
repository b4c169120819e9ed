"""The Markdown parser that the channels share. It is loaded only for a text that has markup."""

from __future__ import annotations

import functools
import re
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from markdown_it import MarkdownIt
    from markdown_it.token import Token

MAX_NESTING = 40
_MARKUP = re.compile(r"[*_`~\[\\|#>]|^[ \t]*([-+=]|\d+[.)])|^( {4}|\t)", re.MULTILINE)
_ESCAPABLE = set("*_`~|#")
_IN_A_PATH = re.compile(r"\b[A-Z]:(\\[\w.-]+)*$")
# CommonMark sees no bold in `**注意：**这里`, where punctuation meets a word with no space. A filler there mends that.
_CJK_EDGE = re.compile(r"(?<=[^\w\s*\\])(?=\*\*[\u3040-\u9fff])|(?<=[\u3040-\u9fff]\*\*)(?=[^\w\s*])")
_FILLER = "\ufdd0"  # reserved by Unicode for a program's own use


def parse(source: str) -> list[Token] | None:
    """What only looks like markup, such as `List<T>` or `2*3*4`, is text. None if it should all be shown as it is."""
    if not has_markup(source):
        return None
    tokens = parser().parse(_CJK_EDGE.sub(_FILLER, source))
    waiting = [tokens]
    while waiting:
        opened: list[int] = []
        for index, token in enumerate(row := waiting.pop()):
            if token.level >= MAX_NESTING - 2:  # the parser drops what lies deeper
                return None
            token.content, token.info = token.content.replace(_FILLER, ""), token.info.replace(_FILLER, "")
            token.attrs = {name: str(value).replace(_FILLER, "") for name, value in token.attrs.items()}
            waiting += [token.children] if token.children else []
            if token.type == "text_special":  # a backslash in a path or a pattern is no escape
                is_escape = token.content in _ESCAPABLE and not _is_in_a_path(row, index)
                _make_text(token, token.content if is_escape else token.markup)
            elif token.type in ("strong_open", "em_open"):
                opened.append(index)
            elif token.type in ("strong_close", "em_close") and _is_literal(row, start := opened.pop(), index):
                _make_text(row[start], token.markup)
                _make_text(token, token.markup)
    return tokens


def _is_in_a_path(row: list[Token], index: int) -> bool:
    return bool(_IN_A_PATH.search("".join(each.content[-100:] for each in row[max(index - 20, 0) : index])))


def _make_text(token: Token, content: str) -> None:
    token.type, token.tag, token.nesting, token.content = "text", "", 0, content


def _is_literal(row: list[Token], start: int, end: int) -> bool:
    """`__init__`, `2*3*4`, `x**2 + y**2` and `*.py and src/*` are not emphasis."""
    text, mark = "".join(token.content for token in row[start + 1 : end]), row[start].markup
    if mark == "__":
        return text.isidentifier() and text.isascii()
    left, right = _beside(row, start, -1)[-1:], _beside(row, end, 1)[:1]
    glued = re.fullmatch(r"[A-Za-z0-9)][A-Za-z0-9(]", left + text[:1]) and re.match(r"[A-Za-z0-9(]", right)
    return mark[0] == "*" and bool(glued or (text.endswith("/") and (left == "/" or text[0] in "./")))


def _beside(row: list[Token], index: int, step: int) -> str:
    """The text next to a token. The parser leaves an empty one beside each `**`."""
    while 0 <= (index := index + step) < len(row) and row[index].type == "text":
        if row[index].content:
            return row[index].content
    return ""


def has_markup(text: str) -> bool:
    return bool(_MARKUP.search(text))


@functools.cache
def parser() -> MarkdownIt:
    from markdown_it import MarkdownIt

    made = MarkdownIt("commonmark", {"html": False, "maxNesting": MAX_NESTING})
    made.normalizeLinkText = made.normalizeLink = str  # type: ignore[method-assign, assignment]
    # The rules that are off would each swallow characters.
    made.enable(["table", "strikethrough"]).disable(["reference", "entity", "text_join"])
    made.parse("*a*")  # its rule tables are built on first use, which is not safe from two threads
    return made
