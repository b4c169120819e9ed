"""Splits text into searchable words. Chinese and Japanese have no spaces, so each pair of characters is one."""

from __future__ import annotations

import re
import unicodedata

_UNSPACED = re.compile("[\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af\U00020000-\U0003134f]+")


def folded(text: str) -> str:
    return unicodedata.normalize("NFKC", text).casefold()


def indexed(text: str) -> str:
    return _UNSPACED.sub(lambda run: f" {' '.join(_pairs(run[0]))} {run[0][-1]} ", folded(text))


def terms(words: str) -> list[str]:
    """Each word as it was typed, and the pairs within unspaced ones."""
    text = folded(words)
    return [*text.split(), *(pair for run in _UNSPACED.findall(text) if run[2:] for pair in _pairs(run))]


def query(words: str, joint: str) -> str:
    """For FTS5. Each term is quoted, so none is taken for syntax."""
    text = folded(words)
    terms = [f'"{word}"' for word in re.findall(r"[^\W_]+", _UNSPACED.sub(" ", text))]
    for run in _UNSPACED.findall(text):
        pairs = _pairs(run)
        terms += (
            [f'"{run}"*']
            if not pairs
            else [f'"{pair}"' for pair in pairs]
            if joint == "OR"
            else [f'"{" ".join(pairs)}"']
        )
    return f" {joint} ".join(terms[:32])


def _pairs(run: str) -> list[str]:
    return [run[start : start + 2] for start in range(len(run) - 1)]
