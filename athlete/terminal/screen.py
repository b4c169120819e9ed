"""How messages look in a terminal. Control characters in them are spelt out, so no text can drive the terminal."""

from __future__ import annotations

import os
import shutil

from rich.console import Console, RenderableType
from rich.markdown import Markdown
from rich.text import Text

from athlete import markup
from athlete.gateway.channel import PROGRESS, Kind, Part
from athlete.text import visible

PROMPT = "› "
_STYLES = {"tool": "dim", "progress": "dim", "gate": "yellow", "reply": "cyan", "file": "green", "answer": "dim"}


def message(kind: Kind, parts: list[Part]) -> str:
    shown = [_markdown(p.text) if p.style == "markdown" else Text(visible(p.text), _STYLES[kind]) for p in parts]
    if kind in PROGRESS:
        return _rendered(*shown)
    return "".join(f"\n{_rendered(each)}\n" for each in shown)


def typed(text: str) -> str:
    return _rendered(Text(PROMPT + visible(text).replace("\n", "\n  "), "bold"))


def dim(text: str) -> str:
    return _rendered(Text(text, "dim"))


def _markdown(source: str) -> RenderableType:
    source = visible(source.replace("\r\n", "\n"))
    if (tokens := markup.parse(source)) is None:
        return Text(source)
    markdown = Markdown("", code_theme="ansi_dark", hyperlinks=False)
    markdown.parsed = tokens  # rich's own parser would drop `List<T>`
    for token in (child for block in markdown.parsed for child in block.children or ()):
        token.type = "hardbreak" if token.type == "softbreak" else token.type
    return markdown


def _rendered(*parts: RenderableType) -> str:
    console = Console(
        width=shutil.get_terminal_size().columns,
        force_terminal=True,
        color_system="standard",
        no_color="NO_COLOR" in os.environ,
    )
    with console.capture() as captured:
        console.print(*parts, sep="\n")
    return captured.get().strip("\n")
