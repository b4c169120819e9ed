"""The Markdown parser that the channels share. It is loaded only for a text that has markup."""

from __future__ import annotations

import functools
import re
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from markdown_it import MarkdownIt

MAX_NESTING = 40
_MARKUP = re.compile(r"[*_`~\[\\|#>]|^[ \t]*([-+=]|\d+[.)])|^( {4}|\t)", re.MULTILINE)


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
