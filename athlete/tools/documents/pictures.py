"""Makes a copy of a picture that every provider takes."""

from __future__ import annotations

import io
from collections.abc import Iterator
from pathlib import Path

from PIL import Image, ImageOps, UnidentifiedImageError

from athlete.errors import Refused

LONGEST_SIDE = 2000
MAX_COPIES = 8
MAX_PNG_BYTES = 2**20


def fit(data: bytes, stem: Path) -> tuple[str, list[str]]:
    """What it is, and the copies' paths."""
    try:
        source = Image.open(io.BytesIO(data))
    except UnidentifiedImageError:
        raise Refused("it is damaged, or in a format such as HEIC that needs converting to JPEG") from None
    except Image.DecompressionBombError:
        raise Refused("it is over the limit of 178 million pixels") from None
    frames = getattr(source, "n_frames", 1) if source.format == "TIFF" else 1
    about = f"an image of {source.width}×{source.height}" + (f" with {frames} pages" if frames > 1 else "")
    suffix = ".png" if source.format != "JPEG" and len(data) <= MAX_PNG_BYTES else ".jpg"
    paths: list[str] = []
    for frame in range(min(frames, MAX_COPIES)):
        source.seek(frame)
        for piece in _pieces(source, MAX_COPIES // frames):
            paths.append(f"{stem}-{len(paths)}{suffix}")
            piece.save(paths[-1], quality=85, compress_level=3)
    return f"{about}, shown next" + (f" in {len(paths)} pictures" if paths[1:] else ""), paths


def _pieces(source: Image.Image, most: int) -> Iterator[Image.Image]:
    """A long screenshot is cut up, since shrinking it whole would leave nothing to read."""
    count = max(min(source.height // source.width // 2 + 1 if source.height > 3 * source.width else 1, most), 1)
    scale = min(LONGEST_SIDE / max(source.width, source.height / count), 1)
    source.draft(None, (round(source.width * scale) or 1, round(source.height * scale) or 1))  # a JPEG decodes smaller
    whole = ImageOps.exif_transpose(source)
    if whole.mode.startswith("I"):
        whole = whole.convert("I").point(lambda value: value / 256).convert("L")
    for number in range(count):
        top, bottom = whole.height * number // count, min(whole.height * (number + 1) // count + 40, whole.height)
        piece = whole.crop((0, top, whole.width, bottom)).convert("RGBA" if whole.has_transparency_data else "RGB")
        piece.thumbnail((LONGEST_SIDE, LONGEST_SIDE))
        flat = Image.new("RGB", piece.size, "white")
        flat.paste(piece, mask=piece if piece.mode == "RGBA" else None)
        yield flat
