"""Makes pieces out of the gateway's messages: a `text` with its `entities`, or a `file` with its caption."""

from __future__ import annotations

from athlete.gateway.channel import Outbound, Part, Piece
from athlete.telegram import markdown
from athlete.telegram.styled import Styled
from athlete.text import utf16_length

MAX_CAPTION = 800  # of 1024, which leaves room for a preface


def render(message: Outbound, limit: int) -> list[Piece]:
    out = Styled()
    for part in message.parts:
        if part.text.strip():
            out.write("\n\n" * bool(out.length))
            _write(part, out)
    if not out.plain().strip():  # all markup and no content
        out.write("\n\n".join(part.text for part in message.parts))
    if not message.file:
        return out.pieces(limit)
    file = {"file": message.file.path, "name": message.file.name, "text": "", "entities": []}
    if utf16_length(caption := out.plain().strip()) <= MAX_CAPTION:
        return [file | {"text": caption}]
    return [file, *out.pieces(limit)]


def _write(part: Part, out: Styled) -> None:
    start = out.length
    if part.style == "markdown":
        markdown.render(part.text, out)
    else:
        out.write(part.text)
    if part.style == "code":
        out.mark(start, "pre")


def simplify(piece: Piece, limit: int) -> list[Piece]:
    """Plain text, with each link's address written out."""
    if not piece["entities"]:
        return []
    units = piece["text"].encode("utf-16-le")
    for entity in sorted(piece["entities"], key=lambda entity: -entity["offset"] - entity["length"]):
        if "url" in entity:
            end = 2 * (entity["offset"] + entity["length"])
            units = units[:end] + f" ({entity['url']})".encode("utf-16-le") + units[end:]
    return render(Outbound([Part(units.decode("utf-16-le"))]), limit)


def prefaced(piece: Piece, preface: str) -> Piece:
    lead = f"{preface}\n\n"
    entities = [entity | {"offset": entity["offset"] + utf16_length(lead)} for entity in piece["entities"]]
    return piece | {"text": (lead + piece["text"]).rstrip(), "entities": entities}
