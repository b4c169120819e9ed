"""Turns stored history into messages that fit the model's context and that any provider accepts."""

from __future__ import annotations

from dataclasses import replace

from athlete.agent.history import Entry
from athlete.agent.session import Session
from athlete.models.contract import Call, Message
from athlete.tools.spill import shortened

INTERRUPTED = "Error INTERRUPTED: interrupted, outcome unknown. Look at what it did before you repeat it."
MAX_IMAGES = 10
FULL = 0.8  # the rest is room for the reply
AFTER_CUT = 0.5  # cutting deep and seldom keeps the provider's cache useful


def fitted(session: Session, room: int) -> list[Message]:
    """The messages for the next request, in about `room` tokens. The stored history stays whole."""
    if size(session) > room * FULL:
        _cut(session, int(room * AFTER_CUT))
    entries = session.history.entries
    messages = [entry.message for entry in entries]
    if size(session) > room * FULL:
        messages = _squeezed(session, int(room * FULL))
    if session.state.context_note:
        messages.insert(0, Message("user", session.state.context_note))
    return repaired(_with_recent_images(messages, set(session.state.refused_images)))


def size(session: Session) -> int:
    return sum(entry.tokens for entry in session.history.entries)


def _cut(session: Session, target: int) -> None:
    """Leave out the oldest whole exchanges, but never the live request or the last exchange."""
    history = session.history
    left = size(session)
    start = 0
    for index, entry in enumerate(history.entries):
        if entry.message.role != "tool":
            start = index
            if left <= target:
                break
        if not history.is_live_request(entry):
            left -= entry.tokens
    kept = [entry for entry in history.entries[:start] if history.is_live_request(entry)]
    if len(kept) == start:
        return
    session.state.context_from = history.entries[start].id
    history.entries[:start] = kept
    todos = "; ".join(f"{todo.text} ({todo.status})" for todo in session.state.todos) or "none"
    pending = ", ".join(list(session.changes.pending())[:30]) or "none"
    session.state.context_note = (
        "[athlete] Earlier messages and steps were left out to fit your context; read files again if you need them. "
        f"At that point your todos were: {todos}. Changes not yet verified: {pending}."
    )
    session.save()


def _squeezed(session: Session, room: int) -> list[Message]:
    """The last resort, when even one exchange is too much: shorten results first, and the request only if need be."""
    entries = session.history.entries
    request = sum(entry.tokens for entry in entries if session.history.is_live_request(entry))
    keep_request = request < room * 0.7
    rest = [entry for entry in entries if not (keep_request and session.history.is_live_request(entry))]
    share = (room - request * keep_request) // max(len(rest), 1)
    return [_within(entry, share) if entry in rest else entry.message for entry in entries]


def _within(entry: Entry, tokens: int) -> Message:
    message = entry.message
    if entry.tokens <= tokens:
        return message
    chars = len(message.text) * tokens // entry.tokens
    text = shortened(message.text, chars, "[athlete] The middle was left out to fit your context.")
    calls = tuple(replace(call, arguments="{}") if len(call.arguments) > tokens else call for call in message.calls)
    return replace(
        message, text=text, calls=calls, opaque=dict.fromkeys(message.opaque.keys() & {"reasoning_content"}, "")
    )


def _with_recent_images(messages: list[Message], refused: set[str]) -> list[Message]:
    recent = set([image for message in messages for image in message.images][-MAX_IMAGES:]) - refused
    for index, message in enumerate(messages):
        if unseen := [image for image in message.images if image not in recent]:
            note = f"\n[athlete] You cannot see {', '.join(unseen)}. Do not guess what is in it; say so if it matters."
            shown = tuple(image for image in message.images if image in recent)
            messages[index] = replace(message, text=message.text + note, images=shown)
    return messages


def repaired(messages: list[Message]) -> list[Message]:
    """Each call gets exactly one result, no reply is empty, and the user never speaks twice in a row."""
    result: list[Message] = []
    unanswered: list[Call] = []
    for message in [*messages, None]:
        if message and message.role == "tool":
            if unanswered and unanswered[0].id == message.call_id:
                result.append(message)
                del unanswered[0]
            continue
        result += [Message("tool", INTERRUPTED, call_id=call.id) for call in unanswered]
        unanswered = list(message.calls) if message else []
        if not message or not (message.text.strip() or message.calls or message.images):
            continue
        if message.role == "user" and result and result[-1].role == "user":
            earlier = result.pop()
            message = Message("user", f"{earlier.text}\n\n{message.text}", earlier.images + message.images)
        result.append(message)
    return result
