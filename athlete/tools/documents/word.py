"""Reads a DOCX's text."""

from __future__ import annotations

import io
import re
import zipfile
from collections.abc import Iterator
from typing import Any, NamedTuple

from lxml import etree

from athlete.errors import Refused

_PARTS = re.compile(r"word/(document|header|footer|footnotes|endnotes|comments)\d*\.xml")
MARKS = {"tab": "\t", "br": "\n", "cr": "\n", "noBreakHyphen": "-"}
SKIPPED = {"pPr", "rPr", "del", "moveFrom", "Fallback", "txbxContent"}  # a text box's paragraphs are read as their own
_WRAPPED = {
    **dict.fromkeys(("superscript", "sup"), "^({})"),
    **dict.fromkeys(("subscript", "sub"), "_({})"),
    **dict.fromkeys(("strike", "dstrike"), "~~{}~~"),
    "vanish": "[hidden: {}]",
    "num": "({})",
    "den": "/({})",
    "rad": "√({})",
}
_SYMBOLS = {
    "Symbol": dict(zip(b"abdeglmpqstwDSW\xa3\xb0\xb1\xb3\xb4\xb7", "αβδεγλμπθστωΔΣΩ≤°±≥×•", strict=True)),
    "Wingdings": dict(zip(b"\x6f\xa8\xfb\xfc\xfd\xfe", "☐☐✗✓☒☑", strict=True)),
    "Wingdings 2": dict(zip(b"\x4f\x50\x52\x53\x54\xa3", "✗✓☑☒☒☐", strict=True)),
}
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
    for name, root in parts(archive):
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
            if name_of(child) == "p":
                lead, text = self._lead(child), self._text(child)  # an empty item takes a number too
                yield text and lead + text
                for box in child.iter("{*}txbxContent"):
                    yield from () if next(box.iterancestors("{*}Fallback"), None) is not None else self.blocks(box)
            elif name_of(child) == "tr":
                cells = (cell for cell in child.iter("{*}tc") if next(cell.iterancestors("{*}tr")) is child)
                before = min(int(_value(child, "{*}trPr/{*}gridBefore") or 0), 64)
                yield "| " + " | " * before + " | ".join(map(self._cell, cells)) + " |"
            elif name_of(child) in ("footnote", "endnote", "comment"):
                said = " ".join(self.blocks(child)).strip()
                yield said and f"[^{name_of(child)[0]}{_attribute(child, 'id')}]: {said}"
            elif name_of(child) not in SKIPPED:
                yield from self.blocks(child)

    def _cell(self, cell: Any) -> str:
        span = int(_value(cell, "{*}tcPr/{*}gridSpan") or 1)
        return " ".join(" ".join(self.blocks(cell)).split()).replace("|", "\\|") + " |" * (min(span, 64) - 1)

    def _text(self, parent: Any) -> str:
        return "".join(self._piece(child) for child in parent if name_of(child) not in SKIPPED)

    def _piece(self, element: Any) -> str:
        """With a mark wherever the format changes the sense, as in 10^(6) or a price that is struck out."""
        name = name_of(element)
        if name == "t":
            return str(element.text or "")
        if name == "sym":
            return _symbol(_attribute(element, "font"), int(_attribute(element, "char"), 16) % 256)
        if name.endswith(("noteReference", "commentReference")):
            return f"[^{name[0]}{_attribute(element, 'id')}]"
        text = MARKS.get(name) or {"blip": "[Picture]"}.get(name) or self._text(element)
        if name == "hyperlink" and (link := self._links.get(_attribute(element, "id"))) and not text.endswith(link):
            return f"{text} ({link})"
        formats = element.iterfind("{*}rPr/*") if name == "r" and not text.startswith("[^") else ()
        marks = [
            name,
            *(
                _attribute(each, "val") if name_of(each) == "vertAlign" else name_of(each)
                for each in formats
                if _attribute(each, "val") not in ("0", "false", "off")
            ),
        ]
        for mark in marks if text.strip() else ():
            text = _WRAPPED.get(mark, "{}").format(text)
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


def parts(archive: zipfile.ZipFile) -> Iterator[tuple[str, Any]]:
    names = sorted(filter(_PARTS.fullmatch, archive.namelist()), key=lambda name: ("/document" not in name, name))
    if not names:
        raise Refused("it is damaged: it has no main part")
    return ((name, _xml(archive, name)) for name in names)


def _xml(archive: zipfile.ZipFile, name: str) -> Any:
    parser = etree.XMLParser(resolve_entities=False, remove_comments=True, remove_pis=True)
    return etree.fromstring(archive.read(name) if name in archive.NameToInfo else b"<none/>", parser)


def _symbol(font: str, code: int) -> str:
    return _SYMBOLS.get(font, {}).get(code, f"[{font} {code:X}]")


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


def name_of(element: Any) -> str:
    return str(element.tag).rpartition("}")[2]


def _attribute(element: Any, name: str) -> str:
    return next((value for key, value in element.items() if key.rpartition("}")[2] == name), "")


def _value(parent: Any, path: str) -> str:
    found = parent.find(path)
    return "" if found is None else _attribute(found, "val")
