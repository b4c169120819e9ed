"""Makes a copy of a picture that every provider takes."""

from __future__ import annotations

import io
from pathlib import Path

from PIL import Image, ImageOps, UnidentifiedImageError

from athlete.errors import Refused

LONGEST_SIDE = 2000
MAX_PNG_BYTES = 2**20


def fit(data: bytes, stem: Path) -> tuple[int, int, str]:
    """The original's width and height, and the copy's path."""
    try:
        source = Image.open(io.BytesIO(data))
    except UnidentifiedImageError:
        raise Refused("it is damaged, or in a format such as HEIC that needs converting to JPEG") from None
    except Image.DecompressionBombError:
        raise Refused("it is over the limit of 178 million pixels") from None
    width, height = source.size
    source.thumbnail((LONGEST_SIDE, LONGEST_SIDE))
    upright = ImageOps.exif_transpose(source).convert("RGBA")
    flat = Image.alpha_composite(Image.new("RGBA", upright.size, "white"), upright).convert("RGB")
    path = stem.with_suffix(".png" if source.format != "JPEG" and len(data) <= MAX_PNG_BYTES else ".jpg")
    flat.save(path, quality=85, compress_level=3)
    return width, height, str(path)
