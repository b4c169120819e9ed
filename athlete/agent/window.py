"""Turns stored history into the messages of one request. It changes nothing that is stored."""

from __future__ import annotations

from dataclasses import replace

from athlete.agent.checkpoint import View
from athlete.agent.history import Entry
from athlete.agent.session import Session
from athlete.models.contract import Message
from athlete.tools.spill import shortened

MAX_IMAGES = 10
MAX_MESSAGES = 800  # however short: each costs time on every request
FULL = 0.8  # the rest is room for the reply
KEPT = 0.35  # cutting deep and seldom keeps the provider's cache useful
_GAP = "[athlete] Some earlier steps are left out here to fit your context. Read files again if you need them."
_LEFT_OUT = "[athlete] A task is left out here, because the provider refused something in it."


def size(session: Session) -> int:
    return session.state.summary_tokens + sum(entry.tokens for entry in session.history.entries)


def is_full(session: Session, room: int) -> bool:
    return size(session) > room * FULL or len(session.history.entries) > MAX_MESSAGES


def cut_point(session: Session, tokens: float) -> int:
    """The index from which the history fits in `tokens`. It falls between exchanges, and keeps at least the last."""
    history = session.history
    left = sum(entry.tokens for entry in history.entries)
    start = 0
    for index, entry in enumerate(history.entries):
        if entry.message.role != "tool":
            start = index
            if left <= tokens and len(history.entries) - index <= MAX_MESSAGES // 2:
                break
        if not history.is_live_request(entry):
            left -= entry.tokens
    return start


def messages(session: Session, room: int, view: View) -> list[Message]:
    """In about `room` tokens, also where compaction has failed or one exchange is too much."""
    entries, notes = (
        session.history.entries,
        [session.state.summary if session.state.summary != view.refused_summary else ""],
    )
    room = int(room * FULL) - session.state.summary_tokens
    if sum(entry.tokens for entry in entries) > room:
        start = cut_point(session, room * FULL)
        kept = list(filter(session.history.is_live_request, entries[:start]))
        if len(kept) < start:
            notes += [_GAP, session.standing()]
        entries = _squeezed(session, kept + entries[start:], room)
    shown = [Message("user", note) for note in notes if note] + [_as_seen(entry, view) for entry in entries]
    return _with_recent_images(shown, set(view.refused_images))


def transcript(message: Message) -> str:
    calls = [f"[You called {call.name} with {call.arguments}]" for call in message.calls]
    label = {"user": "", "assistant": "[You said:] ", "tool": "[Result:] "}[message.role]
    return "\n".join([label + message.text, *calls] if message.text else calls)


def _as_seen(entry: Entry, view: View) -> Message:
    message = entry.message
    if entry.turn in view.left_out:
        return Message("user", _LEFT_OUT if entry.input is not None else "")
    if entry.id <= view.flat_until:
        return Message("user", transcript(message), message.images)
    return _bare(message) if entry.id <= view.bare_until else message


def _bare(message: Message) -> Message:
    return replace(message, opaque={}, calls=tuple(replace(call, opaque={}) for call in message.calls))


def _squeezed(session: Session, entries: list[Entry], room: int) -> list[Entry]:
    """Shorten results first, and the request only if it alone is too much."""
    if sum(entry.tokens for entry in entries) <= room:
        return entries
    request = {entry.id: entry.tokens for entry in entries if session.history.is_live_request(entry)}
    whole = request if sum(request.values()) < room * 0.9 else {}
    share = fair_share([entry.tokens for entry in entries if entry.id not in whole], room - sum(whole.values()))
    return [entry if entry.id in whole or entry.tokens <= share else _within(entry, share) for entry in entries]


def fair_share(sizes: list[int], room: int) -> int:
    """The largest cap under which these sizes fit in `room`."""
    for done, each in enumerate(sorted(sizes)):
        if each * (len(sizes) - done) > room:
            return max(room, 0) // (len(sizes) - done)
        room -= each
    return max(sizes, default=0)


def _within(entry: Entry, tokens: int) -> Entry:
    message = _bare(entry.message)
    chars = len(message.text) * tokens // entry.tokens
    text = shortened(message.text, max(chars, 40), "[athlete] The middle was left out to fit your context.")
    share = tokens // max(len(message.calls), 1)
    calls = tuple(replace(call, arguments="{}") if len(call.arguments) > share else call for call in message.calls)
    return replace(entry, message=replace(message, text=text, calls=calls))


def _with_recent_images(messages: list[Message], refused: set[str]) -> list[Message]:
    recent = set([image for message in messages for image in message.images][-MAX_IMAGES:]) - refused
    for index, message in enumerate(messages):
        if unseen := [image for image in message.images if image not in recent]:
            note = f"\n[athlete] You cannot see {', '.join(unseen)}. Do not guess what is in it; say so if it matters."
            shown = tuple(image for image in message.images if image in recent)
            messages[index] = replace(message, text=message.text + note, images=shown)
    return messages
