"""Turns a turn's events into messages. Only the model's own prose is Markdown; all else stays literal text."""

from __future__ import annotations

from athlete.events import Approval, End, Gate, Receipt, Todo, ToolCall, Undone
from athlete.gateway.channel import Outbound, Part
from athlete.gateway.words import Words
from athlete.text import one_line, visible

SUMMARY_CHARS = 200
_MARKS = {"pending": "☐", "in_progress": "▶", "completed": "☑"}


def plain(text: str) -> Outbound:
    return Outbound([Part(text)])


def tool_call(call: ToolCall) -> str:
    return f"{call.name} {visible(one_line(call.summary, SUMMARY_CHARS))}".strip()


def todos(items: list[Todo]) -> str:
    return "\n".join(f"{_MARKS[todo.status]} {todo.text}" for todo in items)


def gate(request: Gate, words: Words) -> Outbound:
    if isinstance(request, Approval):
        command = Part(visible(request.command), "code")
        return Outbound([Part(words(request.reason)), command, Part(words("how_to_approve"))])
    options = "\n".join(f"{number}. {option}" for number, option in enumerate(request.options, 1))
    return Outbound([Part(request.text, "markdown"), Part(options)])


def answer(end: End, words: Words, heading: str = "") -> Outbound:
    ending = "" if end.outcome in ("done", "unfinished") else words(end.outcome, detail=end.detail)
    return Outbound([Part(heading), Part(end.text, "markdown"), Part(ending), Part(_receipt(end.receipt, words))])


def undone(result: Undone, words: Words, command: str) -> str:
    if not result.possible:
        return words("undo_impossible")
    if not result.turn:
        return words("nothing_to_undo")
    kinds = {"reverted": result.reverted, "not_reverted": result.refused, "by_commands": result.by_commands}
    lines = [words(key, items=listed(paths, words)) for key, paths in kinds.items() if paths]
    if result.earlier and not result.reverted:
        lines.append(words("undo_earlier", command=command, turn=result.earlier))
    return "\n".join(lines)


def listed(items: list[str], words: Words, separator: str = ", ") -> str:
    shown = separator.join(visible(one_line(item, 100)) for item in items[:8])
    return words("and_more", listed=shown, count=len(items) - 8) if len(items) > 8 else shown


def _receipt(receipt: Receipt, words: Words) -> str:
    def about(key: str, items: list[str], separator: str = ", ") -> str:
        return words(key, items=listed(items, words, separator)) if items else ""

    verdicts = [
        receipt.passed_check and words("checked", command=receipt.passed_check),
        about("read_back", receipt.read_back),
        receipt.failed_check and words("check_failed", command=receipt.failed_check),
        about("not_verified", receipt.unverified),
    ]
    lines = [
        about("changed", receipt.changed),
        " · ".join(filter(None, verdicts)),
        about("still_open", receipt.open_todos, "; "),
        words("images_unseen") if receipt.images_unseen else "",
    ]
    return "\n".join(filter(None, lines))
