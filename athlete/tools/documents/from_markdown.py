"""Writes a DOCX from Markdown, with Word's own headings, lists and tables."""

from __future__ import annotations

import io
import re
from typing import Any

import docx
from docx.opc.constants import RELATIONSHIP_TYPE
from docx.oxml import OxmlElement
from docx.oxml.ns import qn
from markdown_it.tree import SyntaxTreeNode

from athlete import markup

_NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")
_BREAK = re.compile(r"<br ?/?>")  # the only way to break a line in a table's cell
_LISTS = {"bullet_list": "List Bullet", "ordered_list": "List Number"}


def written(source: str) -> bytes:
    document = docx.Document()
    document.core_properties.author = document.core_properties.comments = ""
    source = _NOT_XML.sub(" ", source)
    if (tokens := markup.parse(source)) is None:
        for text in re.split(r"\n\s*\n", source):
            document.add_paragraph(text)
    else:
        for node in SyntaxTreeNode(tokens).children:
            _block(document, node, None, 0)
    output = io.BytesIO()
    document.save(output)
    return output.getvalue()


def _paragraph(document: Any, style: str | None) -> Any:
    """Names the style by its id. Looking it up for each paragraph is most of python-docx's time."""
    paragraph = document.add_paragraph()
    paragraph._p.style = style and style.replace(" ", "")
    return paragraph


def _block(document: Any, node: SyntaxTreeNode, style: str | None, depth: int) -> None:
    match node.type:
        case "heading":
            _inline(_paragraph(document, f"Heading {node.tag[1]}"), node, frozenset())
        case "paragraph":
            _inline(_paragraph(document, style), node, frozenset())
        case "fence" | "code_block":
            _paragraph(document, "No Spacing").add_run(node.content.rstrip("\n")).font.name = "Consolas"
        case "bullet_list" | "ordered_list":
            _list(document, node, depth)
        case "table":
            rows = [row.children for section in node.children for row in section.children]
            table = document.add_table(0, len(rows[0]), "Table Grid")
            for row in rows:
                for cell, source in zip(table.add_row().cells, row, strict=False):
                    _inline(cell.paragraphs[0], source, frozenset(["strong"] * (source.type == "th")))
            document.add_paragraph()
        case "hr":
            document.add_paragraph("―" * 20)
        case _:
            for child in node.children:
                _block(document, child, "Quote", depth)


def _list(document: Any, node: SyntaxTreeNode, depth: int) -> None:
    level = f" {min(depth + 1, 3)}" if depth else ""
    style, number = _LISTS[node.type] + level, None
    if node.type == "ordered_list":  # or else Word would count on from the list before
        numbering = document.part.numbering_part.element
        shared = numbering.num_having_numId(document.styles[style].element.pPr.numPr.numId.val)
        number = numbering.add_num(shared.abstractNumId.val)
        number.add_lvlOverride(0).add_startOverride(int(node.attrs.get("start", 1)))
    for item in node.children:
        paragraph, rest = _paragraph(document, style), item.children
        if number is not None:
            paragraph._p.get_or_add_pPr().get_or_add_numPr().get_or_add_numId().val = number.numId
        if rest and rest[0].type == "paragraph":
            _inline(paragraph, rest[0], frozenset())
            rest = rest[1:]
        for child in rest:
            _block(document, child, "List Continue" + level, depth + 1)


def _inline(paragraph: Any, node: SyntaxTreeNode, marks: frozenset[str]) -> None:
    for child in node.children:
        if child.type in ("softbreak", "hardbreak"):
            paragraph.add_run("\n")
        elif child.type == "image":
            paragraph.add_run(f"{child.content} ({child.attrs['src']})")
        elif child.type == "link":
            _link(paragraph, child, marks)
        elif child.children:
            _inline(paragraph, child, marks | {child.type})
        elif child.token and child.content:
            font = paragraph.add_run(
                child.content if child.type == "code_inline" else _BREAK.sub("\n", child.content)
            ).font
            for mark, name in (("strong", "bold"), ("em", "italic"), ("s", "strike"), ("link", "underline")):
                if mark in marks:
                    setattr(font, name, True)
            if child.type == "code_inline":
                font.name = "Consolas"


def _link(paragraph: Any, node: SyntaxTreeNode, marks: frozenset[str]) -> None:
    before, address = len(paragraph.runs), str(node.attrs["href"])
    _inline(paragraph, node, marks | {"link"})
    if not re.match(r"https?://|mailto:", address):
        paragraph.add_run(f" ({address})")
        return
    link = OxmlElement("w:hyperlink")
    link.set(qn("r:id"), paragraph.part.relate_to(address, RELATIONSHIP_TYPE.HYPERLINK, is_external=True))
    link.extend(run._r for run in paragraph.runs[before:])
    paragraph._p.append(link)
