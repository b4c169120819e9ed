"""The bot's own words, in English and Chinese."""

from __future__ import annotations

from dataclasses import dataclass

from athlete.gateway.words import bridges, commands, turns

MENU = commands.MENU
_PHRASES = commands.PHRASES | turns.PHRASES | bridges.PHRASES


@dataclass(frozen=True)
class Words:
    language: str

    def __call__(self, phrase: str | tuple[str, str], /, **values: object) -> str:
        """One of the gateway's phrases by its key, or a pair of an edge's own."""
        english_and_chinese = _PHRASES[phrase] if isinstance(phrase, str) else phrase
        return english_and_chinese[self.language.lower().startswith("zh")].format(**values)
