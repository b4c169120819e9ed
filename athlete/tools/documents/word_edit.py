"""Replaces text in a DOCX. It works on the XML, so that all else stays as it was."""

from __future__ import annotations

import io
import itertools
import os.path
import re
import zipfile
from collections.abc import Iterator
from typing import Any

from lxml import etree

from athlete.errors import Refused
from athlete.tools.documents.convert import format_of
from athlete.tools.documents.word import MARKS, SKIPPED, name_of, parts


def replaced(data: bytes, old: str, new: str, everywhere: bool) -> tuple[bytes, int]:
    """Word splits a sentence into runs at will. The new text takes the format of the first that it replaces."""
    if format_of(data) != "word":
        raise Refused("it is not a DOCX file")
    archive, count, changed = zipfile.ZipFile(io.BytesIO(data)), 0, {}
    for name, root in parts(archive):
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
    texts = [MARKS.get(name_of(node)) or node.text or "" for node in nodes]
    starts = [0, *itertools.accumulate(map(len, texts))]
    spans = [match.span() for match in re.finditer(re.escape(old), "".join(texts))]
    # What the two texts share is left alone, and so keeps its format. One character stays, to hold an insertion.
    same_start = min(len(os.path.commonprefix([old, new])), len(old) - 1)
    same_end = min(
        len(os.path.commonprefix([old[same_start:][::-1], new[same_start:][::-1]])), len(old) - same_start - 1
    )
    spans, new = [(start + same_start, end - same_end) for start, end in spans], new[same_start : len(new) - same_end]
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
        if name_of(child) in ("t", *MARKS):
            yield child
        elif name_of(child) not in SKIPPED:
            yield from _text_nodes(child)
