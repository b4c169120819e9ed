"""Chat commands. Each runs at intake, inside its transaction, so it never waits for a turn and never runs twice."""

from __future__ import annotations

import logging
import re
from collections.abc import Callable
from dataclasses import dataclass

from athlete.events import End
from athlete.gateway import inputs
from athlete.gateway.channel import Inbound
from athlete.gateway.chat import Chat
from athlete.gateway.gates import OpenGate
from athlete.gateway.inbox import State
from athlete.gateway.sessions import Sessions
from athlete.gateway.views import VIEWS

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Handled:
    reply: str = ""
    state: State = "done"
    """What becomes of the message's receipt."""


def handle(chat: Chat, message: Inbound) -> Handled | None:
    """None if the message is not a command."""
    name, rest = inputs.command_in(message)
    if name in _ACTIONS:
        return _ACTIONS[name](chat, message, rest)
    if name in VIEWS:
        return Handled(VIEWS[name](chat))
    if reply := name and chat.service.edges.command(chat, name, rest):
        return Handled(reply)
    if (gate := _open_gate(chat)) and not gate.is_approval:  # any text answers a question
        return None
    is_alone = not (rest or message.attachments)
    if name == "multi" or (is_alone and (name or message.text.strip().lower()) in ("quit", "reset")):
        return Handled(chat.words(f"{name or message.text.strip().lower()}_hint"))
    # "/tmp is full" is a sentence, and a lone "/stpo" a slip.
    return Handled(chat.words("unknown_command", name=name)) if name and is_alone else None


def would_stop(chat: Chat, message: Inbound) -> bool:
    """Whether it is a new /stop that covers the running turn."""
    is_new_stop = inputs.command_in(message)[0] == "stop" and not (message.edited or chat.inbox.has(message))
    return is_new_stop and _covers_the_turn(chat, message)


def _covers_the_turn(chat: Chat, stop: Inbound) -> bool:
    return chat.inbox.newest_taken() <= stop.position


def _open_gate(chat: Chat) -> OpenGate | None:
    turn = chat.turns.open()
    return chat.gates.open(turn) if turn else None


def _stop(chat: Chat, message: Inbound, _: str) -> Handled:
    running = chat.turns.open()
    turn = running if running and _covers_the_turn(chat, message) else None
    if turn:
        chat.turns.end(turn, End("stopped"))
        chat.service.edges.each(chat, lambda edge: edge.turn_ended(chat, turn, End("stopped")))
        log.info("%s: session %s: turn %d ended: stopped", chat.peer.id, turn.session, turn.id)
    others = []
    if turn or not running:
        chat.service.edges.interrupt(chat, turn)
        chat.outbox.drop_for_stop(turn)
        others = chat.service.edges.each(chat, lambda edge: edge.stop(chat, turn))
    waiting = chat.inbox.stop(message.position, with_turn=bool(turn))
    lines = [chat.words("stopped" if turn or waiting or others else "stop_too_old" if running else "nothing_to_stop")]
    lines += others
    if paused := len(chat.inbox.all("paused")):
        lines.append(chat.words("paused", count=paused))
    return Handled("\n".join(lines))


def _new(chat: Chat, message: Inbound, rest: str) -> Handled:
    chat.service.edges.each(chat, lambda edge: edge.leaving(chat))
    chat.sessions.start_new(chat.peer)
    reply = chat.words("new_session_busy" if chat.is_busy else "new_session")
    return Handled(reply, "waiting" if rest or message.attachments else "done")


def _later(chat: Chat, message: Inbound, rest: str) -> Handled:
    action = "task" if message.attachments else rest.lower()
    if action not in ("", "resume", "clear"):
        return Handled(chat.words("later_queued"), "later")
    if not (queued := chat.inbox.all("later", "paused")):
        return Handled(chat.words("later_empty"))
    if action == "resume":
        chat.inbox.resume_later(message.position)
        return Handled(chat.words("later_resumed", count=len(queued)))
    if action == "clear":
        chat.inbox.clear_later(message.position)
        return Handled(chat.words("later_cleared", count=len(queued) - len(chat.inbox.all("later", "paused"))))
    lines = [f"{number}. {inputs.label(pieces)}" for number, pieces in enumerate(queued, 1)]
    if paused := sum(pieces[0].state == "paused" for pieces in queued):
        lines.append(chat.words("paused", count=paused))
    return Handled("\n".join(lines))


def _deny(chat: Chat, message: Inbound, rest: str) -> Handled:
    gate = _open_gate(chat)
    return Handled(state="verdict") if gate and gate.is_approval else Handled(chat.words("no_approval"))


def _approve(chat: Chat, message: Inbound, rest: str) -> Handled:
    return _deny(chat, message, rest) if rest.lower() in ("", "always") else Handled(chat.words("approve_usage"))


def _resume(chat: Chat, message: Inbound, rest: str) -> Handled:
    if not (found := Sessions(chat.db, chat.peer.person).find(rest, but_not=chat.session)):
        return Handled(chat.words("no_such_session"))
    chat.sessions.switch(chat.peer, found.id)
    return Handled(chat.words("resumed", id=found.id, title=found.title))


def _model(chat: Chat, message: Inbound, rest: str) -> Handled:
    default = chat.service.runtime.health().model
    if not re.fullmatch(r"\S{1,200}", rest):
        return Handled(chat.words("model_usage", model=chat.sessions.model(chat.session) or default))
    chosen = "" if rest.lower() == "default" else rest
    chat.sessions.set_model(chat.session, chosen)
    return Handled(chat.words("model_set", model=chosen or default))


def _compact(chat: Chat, message: Inbound, rest: str) -> Handled:
    return Handled(chat.words("after_this_task") if chat.turns.open() else "", "errand")


def _undo(chat: Chat, message: Inbound, rest: str) -> Handled:
    if not re.fullmatch(r"[0-9]{0,15}", rest):
        return Handled(chat.words("undo_usage"))
    # During a task, it would undo work that the user has not seen.
    return Handled(chat.words("undo_busy")) if chat.is_busy else Handled(state="errand")


_ACTIONS: dict[str, Callable[[Chat, Inbound, str], Handled]] = {
    "stop": _stop,
    "new": _new,
    "later": _later,
    "approve": _approve,
    "deny": _deny,
    "resume": _resume,
    "model": _model,
    "compact": _compact,
    "undo": _undo,
    "runtime": lambda *_: Handled(state="errand"),
}
