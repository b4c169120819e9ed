"""Reads a thread: what became of a turn, and what was said. Any Codex process can, whichever one is writing it."""

from __future__ import annotations

import re
from collections.abc import AsyncIterator
from dataclasses import replace

from athlete.events import End, Outcome, Said
from athlete.runtimes.bridge.host import answered_with
from athlete.runtimes.bridge.instructions import NOTE
from athlete.runtimes.bridge.program import Json
from athlete.runtimes.bridge.records import Found, TurnRecord
from athlete.runtimes.bridge.runtime import model_failure
from athlete.runtimes.codex.server import Refused, Server

_GONE = re.compile(r"not loaded|no rollout|not found|not materialized|No such file|invalid thread id|is empty")
_SILENT = ("reasoning", "contextCompaction")
_ERRORS: dict[str, Outcome] = {
    "contextWindowExceeded": "model_overflow",
    "unauthorized": "model_key",
    "modelNotFound": "model_unknown",
    "badRequest": "model_refused",
    **dict.fromkeys(("usageLimitExceeded", "apiKeySpendLimitExceeded", "projectSpendLimitExceeded"), "model_credit"),
    **dict.fromkeys(("cyberPolicy", "bioPolicy"), "model_moderated"),
}


async def _newest_first(server: Server, thread: str, at_once: int) -> AsyncIterator[Json]:
    cursor = None
    try:
        while True:
            page = await server.call(
                "thread/turns/list", threadId=thread, cursor=cursor, limit=at_once, itemsView="full"
            )
            for turn in page["data"]:
                yield turn
            if not (cursor := page.get("nextCursor")):
                return
    except Refused as refusal:
        if not _GONE.search(str(refusal)):
            raise


async def find(server: Server, thread: str, record: TurnRecord) -> Found:
    """One of athlete's turns is several of Codex's if it was resumed, and a terminal's may have come after them."""
    messages: list[str] = []
    ends = []
    async for turn in _newest_first(server, thread, 1):
        if ours := [item["clientId"] for item in turn["items"] if item.get("clientId") in record.sent]:
            messages = ours + messages
            ends.append(end_of(turn))
        if next(iter(record.sent)) in ours or (turn.get("startedAt") or record.started_at) < record.started_at - 60:
            break
    return Found(messages, ends[0] if ends else None)


def end_of(turn: Json) -> End | None:
    if turn["status"] not in ("completed", "failed"):
        return None
    answer = ""
    # A command that was left running is listed where it ended, which can be after the answer.
    for item in sorted(turn["items"], key=lambda item: item.get("startedAtMs") or 0):
        if item["type"] == "agentMessage":
            if item.get("delivery") != "async" and item["text"].strip():
                answer = item["text"] if item.get("phase") != "commentary" else ""
        elif item["type"] not in _SILENT:
            answer = ""
    if turn["status"] == "failed":
        return replace(_failure(turn.get("error") or {}), text=answer.strip())
    return answered_with(answer)


def _failure(error: Json) -> End:
    message, kind = error.get("message") or "Codex gave no reason", error.get("codexErrorInfo")
    if isinstance(kind, str) and kind in _ERRORS:
        return End(_ERRORS[kind], detail=message)
    if message.endswith("reason: max_output_tokens"):
        return End("cut_off")
    status = re.search(r"(?:status:?|'httpStatusCode':) (\d{3})", f"{kind} {message}")
    return model_failure(int(status[1]) if status else 400 if message.startswith("{") else None, message)


async def transcript(server: Server, thread: str, after: str) -> list[Said]:
    said: list[Said] = []
    async for turn in _newest_first(server, thread, 2 if after else 20):
        for item in reversed(turn["items"]):
            if (name := f"{turn['id']}/{item['id']}") == after:
                return said[::-1]
            at = item["startedAtMs"] / 1000 if item.get("startedAtMs") else turn.get("startedAt") or 0
            if item["type"] == "agentMessage" and item["text"].strip():
                said.append(Said(name, at, "assistant", item["text"]))
            elif item["type"] == "userMessage":
                texts = [part["text"] for part in item["content"] if not part.get("text", NOTE).startswith(NOTE)]
                said += [Said(name, at, "user", "\n".join(texts))] if texts else []
    return said[::-1]
