"""Reads Claude Code's log of a session from a given byte on. The SDK's reader parses all of it, and drops the times."""

from __future__ import annotations

import contextlib
import json
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Literal

from athlete.events import Said
from athlete.runtimes.bridge.host import answered_with
from athlete.runtimes.bridge.instructions import NOTE
from athlete.runtimes.bridge.program import Json
from athlete.runtimes.bridge.records import Found, TurnRecord

_NOT_THE_USER = (NOTE, "[Request interrupted", "<command-name>", "<local-command-", "<system-reminder>")


@dataclass(frozen=True)
class _Entry:
    end: int
    id: str
    at: float
    role: Literal["user", "assistant"]
    text: str
    stop_reason: str | None


def path_of(home: Path, session: str) -> Path | None:
    return next(home.glob(f"projects/*/{session}.jsonl"), None) if session else None


def _entries(path: Path | None, offset: int) -> Iterator[_Entry]:
    if not path:
        return
    with contextlib.suppress(FileNotFoundError), path.open("rb") as file:
        file.seek(offset)
        for line in file:
            offset += len(line)
            with contextlib.suppress(ValueError, KeyError, TypeError, AttributeError):  # half written, or unknown
                if entry := _entry(json.loads(line), offset):
                    yield entry


def _entry(row: Json, end: int) -> _Entry | None:
    if row.get("isSidechain") or row.get("isMeta") or row.get("isCompactSummary"):
        return None
    if (steering := row.get("attachment", {})).get("type") == "queued_command":
        name, message = steering["source_uuid"], {"role": "user", "content": steering["prompt"]}
    elif row["type"] in ("user", "assistant") and row["message"].get("model") != "<synthetic>":
        name, message = row["uuid"], row["message"]
    else:
        return None
    content, role = message["content"], message["role"]
    texts = [content] if isinstance(content, str) else [part["text"] for part in content if part["type"] == "text"]
    text = "\n".join(text for text in texts if role == "assistant" or not text.startswith(_NOT_THE_USER))
    at = datetime.fromisoformat(row["timestamp"]).timestamp()
    return _Entry(end, name, at, role, text, message.get("stop_reason"))


def find(path: Path | None, record: TurnRecord) -> Found:
    messages, answer, is_over = [], "", False
    for entry in _entries(path, record.offset):
        if entry.id in record.sent:
            messages.append(entry.id)
        elif not messages or (entry.role == "user" and is_over and not entry.text):
            continue
        elif entry.role == "user" and entry.text:  # a later turn's
            break
        is_over = entry.stop_reason in ("end_turn", "stop_sequence")
        answer = answer + entry.text if is_over or entry.stop_reason == "max_tokens" else ""
    return Found(messages, answered_with(answer) if is_over else None)


def transcript(path: Path | None, after: str) -> list[Said]:
    """An id is the log's name and the byte at which the message ends."""
    name, _, offset = after.rpartition(":")
    return [
        Said(f"{path.stem}:{entry.end}", entry.at, entry.role, entry.text)
        for entry in _entries(path, int(offset) if path and name == path.stem else 0)
        if path and entry.text.strip()
    ]
