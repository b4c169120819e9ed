"""Reads a DOCX's text, and replaces some of it. It works on the XML, so that all else stays as it was."""

from __future__ import annotations

import io
import itertools
import re
import zipfile
from collections.abc import Iterator
from typing import Any, NamedTuple

from lxml import etree

from athlete.errors import Refused
from athlete.tools.documents.convert import format_of

_PARTS = re.compile(r"word/(document|header|footer|footnotes|endnotes|comments)\d*\.xml")
_MARKS = {"tab": "\t", "br": "\n", "cr": "\n", "noBreakHyphen": "-"}
_SKIPPED = {"pPr", "rPr", "del", "moveFrom", "Fallback", "txbxContent"}  # a text box's paragraphs are read as their own
_NUMERALS = {
    "Letter": list("abcdefghijklmnopqrstuvwxyz"),
    "Roman": [
        tens + ones for tens in ("", "x", "xx") for ones in ("", "i", "ii", "iii", "iv", "v", "vi", "vii", "viii", "ix")
    ][1:],
}


class _Level(NamedTuple):
    counter: str
    start: int
    format: str
    text: str


def lines(data: bytes) -> Iterator[str]:
    archive = zipfile.ZipFile(io.BytesIO(data))
    styles, levels = _styles(archive), _list_levels(archive)
    for name, root in _parts(archive):
        text = list(_Reader(styles, levels, _links(archive, name)).blocks(root))
        if any(text) and not name.startswith("word/document"):
            yield f"[{_PARTS.findall(name)[0].capitalize()}]"
        yield from filter(None, text)


class _Reader:
    def __init__(self, styles: dict[str, Any], levels: dict[tuple[str, int], _Level], links: dict[str, str]) -> None:
        self._styles = styles
        self._levels = levels
        self._links = links
        self._counts: dict[str, dict[int, int]] = {}

    def blocks(self, parent: Any) -> Iterator[str]:
        for child in parent:
            if _name(child) == "p":
                text = self._text(child)
                yield text and self._lead(child) + text
                for box in child.iter("{*}txbxContent"):
                    yield from () if next(box.iterancestors("{*}Fallback"), None) is not None else self.blocks(box)
            elif _name(child) == "tr":
                cells = (cell for cell in child.iter("{*}tc") if next(cell.iterancestors("{*}tr")) is child)
                yield "| " + " | ".join(map(self._cell, cells)) + " |"
            elif _name(child) not in _SKIPPED:
                yield from self.blocks(child)

    def _cell(self, cell: Any) -> str:
        span = int(_value(cell, "{*}tcPr/{*}gridSpan") or 1)
        return " ".join(" ".join(self.blocks(cell)).split()).replace("|", "\\|") + " |" * (min(span, 64) - 1)

    def _text(self, parent: Any) -> str:
        text = ""
        for child in parent:
            if (name := _name(child)) == "t":
                text += child.text or ""
            elif name not in _SKIPPED:
                text += _MARKS.get(name) or {"blip": "[Picture]"}.get(name) or self._text(child)
            if name == "hyperlink" and (link := self._links.get(_attribute(child, "id"))) and not text.endswith(link):
                text += f" ({link})"
        return text

    def _lead(self, paragraph: Any) -> str:
        style = self._styles.get(_value(paragraph, "{*}pPr/{*}pStyle"), paragraph)
        heading = re.fullmatch(r"heading (\d)|title", _value(style, "{*}name").lower())
        lead = "#" * int(heading[1] or 1) + " " if heading else ""
        for source in (paragraph, style):
            if number := _value(source, "{*}pPr/{*}numPr/{*}numId"):
                return lead + self._label(number, int(_value(source, "{*}pPr/{*}numPr/{*}ilvl") or 0))
        return lead

    def _label(self, number: str, depth: int) -> str:
        """Word stores no item's number, and people refer to clauses by them."""
        if not (level := self._levels.get((number, depth))):
            return ""
        counts = {key: count for key, count in self._counts.get(level.counter, {}).items() if key <= depth}
        self._counts[level.counter] = counts = counts | {depth: counts.get(depth, level.start - 1) + 1}

        def written(match: re.Match[str]) -> str:
            outer = self._levels.get((number, at := int(match[1]) - 1), level)
            count = counts.get(at, outer.start)
            symbols = _NUMERALS.get(outer.format.removeprefix("lower").removeprefix("upper"), [])
            text = symbols[count - 1] if 0 < count <= len(symbols) else str(count)
            return text.upper() if outer.format.startswith("upper") else text

        return "  " * depth + ("-" if level.format == "bullet" else re.sub(r"%(\d)", written, level.text)) + " "


def replaced(data: bytes, old: str, new: str, everywhere: bool) -> tuple[bytes, int]:
    """Word splits a sentence into runs at will. The new text takes the format of the first that it replaces."""
    if format_of(data) != "word":
        raise Refused("it is not a DOCX file")
    archive, count, changed = zipfile.ZipFile(io.BytesIO(data)), 0, {}
    for name, root in _parts(archive):
        for paragraph in list(root.iter("{*}p")):
            if found := _replace_in(paragraph, old, new):
                changed[name] = root
                count += found * (next(paragraph.iterancestors("{*}Fallback"), None) is None)  # a copy for old readers
    if not count:
        raise Refused("old_string does not occur within one paragraph or cell; leave out any # or list mark")
    if count > 1 and not everywhere:
        raise Refused(f"old_string occurs {count} times; include more of the text, or set replace_all")
    output = io.BytesIO()
    with zipfile.ZipFile(output, "w", zipfile.ZIP_DEFLATED) as copy:
        for name in archive.namelist():
            root = changed.get(name)
            xml = root is not None and etree.tostring(root, encoding="UTF-8", xml_declaration=True, standalone=True)
            copy.writestr(name, xml or archive.read(name))
    return output.getvalue(), count


def _replace_in(paragraph: Any, old: str, new: str) -> int:
    nodes = list(_text_nodes(paragraph))
    texts = [_MARKS.get(_name(node)) or node.text or "" for node in nodes]
    starts = [0, *itertools.accumulate(map(len, texts))]
    spans = [match.span() for match in re.finditer(re.escape(old), "".join(texts))]
    edited = list(texts)
    for start, end in reversed(spans):
        hit = [index for index, text in enumerate(texts) if text and starts[index] < end and starts[index + 1] > start]
        for index in hit:
            left, right = max(start - starts[index], 0), min(end - starts[index], len(texts[index]))
            edited[index] = edited[index][:left] + (new if index == hit[0] else "") + edited[index][right:]
    for node, before, after in zip(nodes, texts, edited, strict=True):
        if after != before:
            _put(node, after)
    return len(spans)


def _put(node: Any, text: str) -> None:
    space = node.tag.rpartition("}")[0] + "}"
    for piece in filter(None, re.split(r"([\t\n])", text)):
        added = node.makeelement(space + {"\t": "tab", "\n": "br"}.get(piece, "t"))
        if piece not in ("\t", "\n"):
            added.text = piece
            added.set("{http://www.w3.org/XML/1998/namespace}space", "preserve")
        node.addprevious(added)
    node.getparent().remove(node)


def _text_nodes(parent: Any) -> Iterator[Any]:
    for child in parent:
        if _name(child) in ("t", *_MARKS):
            yield child
        elif _name(child) not in _SKIPPED:
            yield from _text_nodes(child)


def _parts(archive: zipfile.ZipFile) -> Iterator[tuple[str, Any]]:
    names = sorted(filter(_PARTS.fullmatch, archive.namelist()), key=lambda name: ("/document" not in name, name))
    if not names:
        raise Refused("it is damaged: it has no main part")
    return ((name, _xml(archive, name)) for name in names)


def _xml(archive: zipfile.ZipFile, name: str) -> Any:
    parser = etree.XMLParser(resolve_entities=False, remove_comments=True, remove_pis=True)
    return etree.fromstring(archive.read(name) if name in archive.NameToInfo else b"<none/>", parser)


def _styles(archive: zipfile.ZipFile) -> dict[str, Any]:
    return {_attribute(style, "styleId"): style for style in _xml(archive, "word/styles.xml").iter("{*}style")}


def _list_levels(archive: zipfile.ZipFile) -> dict[tuple[str, int], _Level]:
    """By list and depth."""
    root, levels = _xml(archive, "word/numbering.xml"), {}
    kinds = {_attribute(kind, "abstractNumId"): kind for kind in root.iter("{*}abstractNum")}
    for each in root.iter("{*}num"):
        number, kind = _attribute(each, "numId"), _value(each, "{*}abstractNumId")
        starts = {_attribute(own, "ilvl"): _value(own, "{*}startOverride") for own in each.iter("{*}lvlOverride")}
        for level in kinds.get(kind, each).iter("{*}lvl"):
            start = starts.get(depth := _attribute(level, "ilvl")) or _value(level, "{*}start") or 1
            counter = number if any(starts.values()) else f"shared {kind}"
            levels[number, int(depth)] = _Level(
                counter, int(start), _value(level, "{*}numFmt"), _value(level, "{*}lvlText")
            )
    return levels


def _links(archive: zipfile.ZipFile, name: str) -> dict[str, str]:
    return {each.get("Id"): each.get("Target") for each in _xml(archive, name.replace("/", "/_rels/") + ".rels")}


def _name(element: Any) -> str:
    return str(element.tag).rpartition("}")[2]


def _attribute(element: Any, name: str) -> str:
    return next((value for key, value in element.items() if key.rpartition("}")[2] == name), "")


def _value(parent: Any, path: str) -> str:
    found = parent.find(path)
    return "" if found is None else _attribute(found, "val")
