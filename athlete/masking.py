"""Keeps the bot's own secrets out of any text that leaves it."""

from __future__ import annotations

from collections.abc import Iterable

from athlete.text import well_formed

MARKER = "[athlete:secret]"

# Local model servers take any key. Masking such a stand-in would damage ordinary text.
_STAND_INS = {"lm-studio", "not-needed", "no-key-required", "sk-no-key-required"}


class Secrets:
    def __init__(self, values: Iterable[str]) -> None:
        self._values = sorted({value for value in values if _is_secret(value)}, key=len, reverse=True)

    def mask(self, text: str) -> str:
        for value in self._values:
            text = text.replace(value, MARKER)
        return well_formed(text)

    def occur_in(self, data: bytes) -> bool:
        return any(value.encode(codec) in data for value in self._values for codec in ("utf-8", "utf-16-le"))


def _is_secret(value: str) -> bool:
    return len(value) >= (12 if value.isalpha() else 8) and value not in _STAND_INS
