"""One person's MEMORY.md. Each line is a fact, and a change touches one line and keeps the version before."""

from __future__ import annotations

import contextlib
import re
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

import filelock

from athlete.desk.words import folded, terms
from athlete.errors import Refused
from athlete.masking import MARKER, Secrets
from athlete.store import write_durably
from athlete.text import one_line
from athlete.tools import disk
from athlete.tools.errors import ToolError
from athlete.tools.text_files import TextFile, lines_of

MAX_BYTES = 2**20
MAX_FACT_CHARS = 500
SHOWN_CHARS = 4000
VERSIONS = 200
_BULLET = re.compile(r"\s*([-*+•]|\d+[.)])\s+")


@dataclass(frozen=True)
class Memory:
    path: Path
    secrets: Secrets

    def facts(self) -> list[str]:
        return list(filter(None, map(_fact, lines_of(self.secrets.mask(self._file().text)))))

    def shown(self) -> tuple[list[str], int]:
        """As many as fit, from the top and from the newest, and how many are left out between."""
        facts = [one_line(fact, 2 * MAX_FACT_CHARS) for fact in self.facts()]
        room, ends = SHOWN_CHARS, [0, 0]
        while sum(ends) < len(facts):
            side = sum(ends) % 2
            if (room := room - len(facts[-1 - ends[1] if side else ends[0]]) - 3) < 0:
                break
            ends[side] += 1
        return facts[: ends[0]] + facts[len(facts) - ends[1] :], len(facts) - sum(ends)

    def search(self, words: str) -> list[str]:
        wanted = terms(words)
        scored = [(sum(word in folded(fact) for word in wanted), fact) for fact in reversed(self.facts())]
        return [fact for score, fact in sorted(scored, key=lambda pair: -pair[0]) if score][:20]

    def forgotten(self) -> list[str]:
        """The latest that were removed, which a digest must not bring back."""
        with contextlib.suppress(FileNotFoundError):
            return self._forgotten.read_text("utf-8").split("\n")[-51:-1]
        return []

    def add(self, *facts: tuple[str, str]) -> int:
        """Each with its source, if it has one. Returns how many were new."""
        with self._editing() as lines:
            before, known = len(lines), {_essence(line) for line in lines}
            for fact, source in facts:
                if (key := _essence(fact := self._checked(fact))) not in known:
                    known.add(key)
                    lines.append(f"- {fact} (source: {source})" if source else f"- {fact}")
            return len(lines) - before

    def replace(self, old: str, new: str | None) -> str:
        """The one fact that holds `old`; None removes it. Returns what it said."""
        with self._editing() as lines:
            wanted = folded(_fact(old))
            found = [index for index, line in enumerate(lines) if wanted and wanted in folded(_fact(line))]
            found = [index for index in found if _essence(lines[index]) == _essence(old)][:1] or found
            if len(found) != 1:
                some = "".join(f"\n- {_fact(lines[index])}" for index in found[:5])
                raise Refused(self.secrets.mask(f"{len(found)} facts hold those words, and it must be just one.{some}"))
            was = self.secrets.mask(_fact(lines[found[0]]))
            lines[found[0] : found[0] + 1] = [] if new is None else [f"- {self._checked(new)}"]
            write_durably(self._forgotten, "".join(f"{each}\n" for each in [*self.forgotten(), was]).encode())
        return was

    @property
    def _forgotten(self) -> Path:
        return self.path.with_name("versions") / "forgotten"

    def _checked(self, fact: str) -> str:
        fact = _fact(" ".join(self.secrets.mask(fact).split()).lstrip("# "))
        if not 0 < len(fact) <= MAX_FACT_CHARS:
            raise Refused(f"A fact is 1 to {MAX_FACT_CHARS} characters.")
        if MARKER in fact:
            raise Refused("A fact cannot hold one of athlete's keys.")
        return fact

    def _file(self) -> TextFile:
        try:
            return TextFile.parse(str(self.path), disk.read(self.path.resolve(), MAX_BYTES))
        except FileNotFoundError:
            return TextFile(str(self.path), b"", "", "utf-8")
        except ToolError as error:
            raise Refused(f"{self.path} is over 1 MB, or is not text ({error.code}).") from None

    @contextlib.contextmanager
    def _editing(self) -> Iterator[list[str]]:
        versions = self._forgotten.parent
        with filelock.FileLock(versions / "lock", timeout=5):
            file = self._file()
            yield (lines := lines_of(file.text))
            if lines == lines_of(file.text):
                return
            text = file.with_line_ends("".join(f"{line}\n" for line in lines))
            try:
                content = file.saved_as(text)
            except ToolError:  # its code page lacks a character
                content = text.encode()
            if len(content) > MAX_BYTES:
                raise Refused("The memory is full at 1 MB. Remove some facts first.")
            if file.data:
                write_durably(versions / f"{datetime.now(UTC):%Y%m%d-%H%M%S-%f}.md", file.data)
            disk.write(self.path.resolve(), content)
            for old in sorted(versions.glob("*.md"))[:-VERSIONS]:
                old.unlink()


def _fact(line: str) -> str:
    bullet = _BULLET.match(line)
    return "" if re.match(r"\s*#+\s", line) else line[bullet.end() if bullet else 0 :].strip()


def _essence(line: str) -> str:
    return folded(_fact(line)).partition(" (source: ")[0].rstrip(".。")
