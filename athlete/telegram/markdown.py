"""Renders Markdown as styled text."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING

from athlete import markup
from athlete.telegram.styled import Styled

if TYPE_CHECKING:
    from markdown_it.tree import SyntaxTreeNode as Node

PHONE_COLUMNS = 36
_WEB_LINK = re.compile(r"https?://[\w-]+(\.[\w-]+)+(:\d+)?([/?#]\S{0,2000})?", re.IGNORECASE)
_STYLES = {"strong": "bold", "em": "italic", "s": "strikethrough"}


def render(source: str, out: Styled) -> None:
    if (tokens := markup.parse(source)) is None:
        out.write(source)
        return
    from markdown_it.tree import SyntaxTreeNode

    _Renderer(out, re.split(r"\r\n|\r|\n", source)).blocks(SyntaxTreeNode(tokens).children, "", "\n\n")


class _Renderer:
    def __init__(self, out: Styled, lines: list[str]) -> None:
        self.out = out
        self._lines = lines
        self._quoting = False

    def blocks(self, nodes: list[Node], indent: str, gap: str) -> None:
        for number, node in enumerate(nodes):
            if number:
                self.out.write(gap + ("" if node.type in ("fence", "code_block", "table") else indent))
            self._block(node, indent)

    def _block(self, node: Node, indent: str) -> None:
        out = self.out
        match node.type:
            case "heading":
                with out.style("bold"):
                    self._inline(node.children[0].children)
            case "paragraph":
                self._inline(node.children[0].children)
            case "fence" | "code_block":
                language = node.info.strip()
                if not re.fullmatch(r"[\w+#.-]{0,30}", language):
                    out.write(language + "\n")
                    language = ""
                with out.style("pre", language):
                    out.write(node.content.removesuffix("\n") or language)
            case "blockquote":
                start, nested, self._quoting = out.length, self._quoting, True
                out.write("> " * (nested or not node.children))  # Telegram's quotes do not nest
                self.blocks(node.children, indent, "\n\n")
                self._quoting = nested
                if not nested:
                    out.mark(start, "blockquote")
            case "bullet_list" | "ordered_list":
                self.blocks(node.children, indent, "\n")
            case "list_item":
                out.write(f"{node.info}{node.markup} " if node.info else "• ")
                self.blocks(node.children, indent + "    ", "\n")
            case "table":
                self._table(node)
            case "hr":
                out.write("———")

    def _inline(self, nodes: list[Node], *, linked: bool = False) -> None:
        out = self.out
        for node in nodes:
            start = out.length
            match node.type:
                case "softbreak" | "hardbreak":
                    out.write("\n")
                case "code_inline":
                    out.write(node.content)
                    if not linked:
                        out.mark(start, "code")
                case "strong" | "em" | "s":
                    self._inline(node.children, linked=linked)
                    out.mark(start, _STYLES[node.type])
                case "link" | "image":
                    self._link(node, linked)
                case _:
                    out.write(node.content)

    def _link(self, node: Node, linked: bool) -> None:
        out, address = self.out, str(node.attrs.get("href", node.attrs.get("src", "")))
        if node.markup == "autolink":
            out.write(f"<{node.children[0].content}>")
        elif _WEB_LINK.fullmatch(address) and not linked and _text(node).strip():
            with out.style("text_link", address):
                self._inline(node.children, linked=True)
        else:  # Telegram would refuse it, and it may be no link at all, as in `handlers[0](event)`
            out.write("![" if node.type == "image" else "[")
            self._inline(node.children, linked=linked)
            out.write(f"]({address})")
        if title := node.attrs.get("title"):
            out.write(f" ({title})")

    def _table(self, table: Node) -> None:
        from wcwidth import wcswidth

        rows = [[cell.children[0] for cell in row.children] for section in table.children for row in section.children]
        source = self._lines[slice(*(table.map or (0, 0)))]
        if any(len(re.split(r"(?<!\\)\|", line.strip(" \t>").strip("|"))) > len(rows[0]) for line in source):
            self.out.write("\n".join(source))  # the parser drops cells beyond the heading's
            return
        texts = [[self._flat(cell) for cell in row] for row in rows]
        widths = [max(wcswidth(row[column]) for row in texts) for column in range(len(texts[0]))]
        has_links = any(node.type in ("link", "image") for node in table.walk())
        if sum(widths) + 2 * (len(widths) - 1) <= PHONE_COLUMNS and not has_links:
            lines = [[cell + " " * (w - wcswidth(cell)) for cell, w in zip(row, widths, strict=True)] for row in texts]
            lines.insert(1, ["-" * width for width in widths])
            with self.out.style("pre"):
                self.out.write("\n".join("  ".join(line).rstrip() for line in lines))
            return
        for number, row in enumerate(rows[1:] or [[]]):  # too wide for a phone: one group for each row
            for column, heading in enumerate(texts[0]):
                self.out.write("\n" if column else "\n\n" * bool(number))
                start = self.out.length
                self.out.write(f"{heading}: " if heading else "")
                self._inline(row[column].children if row else [])
                if not column:
                    self.out.mark(start, "bold")

    def _flat(self, cell: Node) -> str:
        styled = Styled()
        _Renderer(styled, [])._inline(cell.children)
        return styled.plain()


def _text(node: Node) -> str:
    return "".join(part.content for part in node.walk() if not part.is_nested and part.type != "image")
