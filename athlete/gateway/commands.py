"""Chat commands. Each runs at intake, inside its transaction, so it never waits for a turn and never runs twice."""

from __future__ import annotations

import logging
import time
from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime
from urllib.parse import urlsplit

from athlete.events import End
from athlete.gateway import compose, inputs
from athlete.gateway.channel import Inbound
from athlete.gateway.chat import Chat
from athlete.gateway.gates import OpenGate
from athlete.gateway.inbox import State
from athlete.gateway.words import MENU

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
    if name in _VIEWS:
        return Handled(_VIEWS[name](chat))
    if (gate := _open_gate(chat)) and not gate.is_approval:  # any text answers a question
        return None
    is_alone = not (rest or message.attachments)
    if name == "multi" or (is_alone and (name or message.text.strip().lower()) in ("quit", "reset")):
        return Handled(chat.words(f"{name or message.text.strip().lower()}_hint"))
    # "/tmp is full" is a sentence, and a lone "/stpo" a slip.
    return Handled(chat.words("unknown_command", name=name)) if name and is_alone else None


def _open_gate(chat: Chat) -> OpenGate | None:
    turn = chat.turns.open()
    return chat.gates.open(turn) if turn else None


def _stop(chat: Chat, message: Inbound, _: str) -> Handled:
    running = chat.turns.open()
    turn = running if running and running.position <= message.position else None
    if turn:
        chat.turns.end(turn, End("stopped"))
        log.info("%s: session %s: turn %d ended: stopped", chat.peer.id, turn.session, turn.id)
    if turn or not running:
        chat.outbox.drop_for_stop(turn)
    waiting = chat.inbox.stop(message.position, with_turn=bool(turn))
    lines = [chat.words("stopped" if turn or waiting else "stop_too_old" if running else "nothing_to_stop")]
    if paused := len(chat.inbox.all("paused")):
        lines.append(chat.words("paused", count=paused))
    return Handled("\n".join(lines))


def _new(chat: Chat, message: Inbound, rest: str) -> Handled:
    busy = chat.turns.open() or chat.inbox.count("waiting")
    chat.sessions.start_new(chat.peer)
    reply = chat.words("new_session_busy" if busy else "new_session")
    return Handled(reply, "waiting" if rest or message.attachments else "done")


def _later(chat: Chat, message: Inbound, rest: str) -> Handled:
    action = "task" if message.attachments else rest.lower()
    if action not in ("", "resume", "clear"):
        return Handled(chat.words("later_queued"), "later")
    if not (queued := chat.inbox.all("later", "paused")):
        return Handled(chat.words("later_empty"))
    if action == "resume":
        chat.inbox.resume_later()
        return Handled(chat.words("later_resumed", count=len(queued)))
    if action == "clear":
        chat.inbox.clear_later()
        return Handled(chat.words("later_cleared", count=len(queued)))
    lines = [f"{number}. {inputs.label(pieces)}" for number, pieces in enumerate(queued, 1)]
    if paused := sum(pieces[0].state == "paused" for pieces in queued):
        lines.append(chat.words("paused", count=paused))
    return Handled("\n".join(lines))


def _deny(chat: Chat, message: Inbound, rest: str) -> Handled:
    gate = _open_gate(chat)
    return Handled(state="verdict") if gate and gate.is_approval else Handled(chat.words("no_approval"))


def _approve(chat: Chat, message: Inbound, rest: str) -> Handled:
    return _deny(chat, message, rest) if rest.lower() in ("", "always") else Handled(chat.words("approve_usage"))


def _help(chat: Chat) -> str:
    words = chat.words
    return "\n".join([words("help"), "", *(f"/{name} – {words.pick(about)}" for name, about in MENU.items())])


def _todos(chat: Chat) -> str:
    plan, words = chat.service.runtime.plan(chat.session), chat.words
    unverified = "\n" + words("not_verified", items=compose.listed(plan.unverified, words)) if plan.unverified else ""
    return (compose.todos(plan.todos) or words("no_todos")) + unverified


def _session(chat: Chat) -> str:
    started = datetime.fromtimestamp(chat.sessions.created_at(chat.session)).astimezone(chat.service.settings.timezone)
    turns = chat.turns.totals(chat.session).turns
    return chat.words("session", id=chat.session, started=f"{started:%Y-%m-%d %H:%M}", turns=turns)


def _config(chat: Chat) -> str:
    settings, health = chat.service.settings, chat.service.runtime.health()
    return chat.words(
        "config",
        model=health.model,
        host=urlsplit(settings.base_url).hostname,
        runtime=chat.service.runtime.name,
        mode=settings.mode,
        roots=", ".join(health.roots),
        protection=health.protection,
        progress=chat.channel.policy.progress,
        context=settings.context_tokens,
        steps=settings.max_steps,
    )


def _runtime(chat: Chat) -> str:
    health, totals = chat.service.runtime.health(), chat.turns.totals(chat.session)

    def tokens(count: int | None) -> str:
        return chat.words("not_reported") if count is None and totals.requests else f"{count or 0:,}"

    return chat.words(
        "runtime",
        runtime=chat.service.runtime.name,
        capabilities=", ".join(health.capabilities),
        model=health.model,
        requests=totals.requests,
        input=tokens(totals.input_tokens),
        output=tokens(totals.output_tokens),
    )


def _status(chat: Chat) -> str:
    words, connection, now = chat.words, chat.channel.connection, time.time()
    lines = [words("status_idle")]
    if turn := chat.turns.open():
        stage = "status_gate" if chat.gates.open(turn) else "status_running"
        lines = [words(stage, request=turn.request, seconds=round(now - turn.started_at))]
    if queued := len(chat.inbox.all("waiting", "later")):
        lines.append(words("status_queued", count=queued))
    if paused := len(chat.inbox.all("paused")):
        lines.append(words("paused", count=paused))
    if unsent := chat.outbox.counts("waiting").total():
        lines.append(words("status_unsent", count=unsent))
    if failed := chat.outbox.counts("failed").total():
        lines.append(words("status_failed", count=failed, reason=chat.outbox.last_failure()))
    if connection.last_contact:
        lines.append(words("status_contact", seconds=round(now - connection.last_contact)))
    problems = (connection.problem, chat.send_problem, chat.service.runtime.health().problem)
    return "\n".join(lines + [words("status_problem", reason=problem) for problem in problems if problem])


_ACTIONS: dict[str, Callable[[Chat, Inbound, str], Handled]] = {
    "stop": _stop,
    "new": _new,
    "later": _later,
    "approve": _approve,
    "deny": _deny,
}
_VIEWS: dict[str, Callable[[Chat], str]] = {
    "status": _status,
    "todos": _todos,
    "session": _session,
    "config": _config,
    "runtime": _runtime,
    "help": _help,
    "start": _help,
}
