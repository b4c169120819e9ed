"""The commands that only look."""

from __future__ import annotations

import time
from collections.abc import Callable
from datetime import datetime
from urllib.parse import urlsplit

from athlete.gateway import compose
from athlete.gateway.chat import Chat
from athlete.gateway.sessions import Sessions
from athlete.gateway.words import MENU

LISTED_SESSIONS = 10


def _help(chat: Chat) -> str:
    words = chat.words
    return "\n".join([words("help"), "", *(f"/{name} – {words(about)}" for name, about in MENU.items())])


def _todos(chat: Chat) -> str:
    plan, words = chat.service.runtime.plan(chat.session), chat.words
    unverified = "\n" + words("not_verified", items=compose.listed(plan.unverified, words)) if plan.unverified else ""
    return (compose.todos(plan.todos) or words("no_todos")) + unverified


def _session(chat: Chat) -> str:
    started = datetime.fromtimestamp(chat.sessions.created_at(chat.session)).astimezone(chat.service.settings.timezone)
    turns = chat.turns.count_in(chat.session)
    return chat.words("session", id=chat.session, started=f"{started:%Y-%m-%d %H:%M}", turns=turns)


def _config(chat: Chat) -> str:
    settings, health = chat.service.settings, chat.service.runtime.health()
    return chat.words(
        "config",
        model=chat.sessions.model(chat.session) or health.model,
        host=urlsplit(settings.base_url).hostname,
        runtime=chat.service.runtime.name,
        mode=settings.mode,
        roots=", ".join(health.roots),
        protection=health.protection,
        progress=chat.channel.policy.progress,
        context=settings.context_tokens,
        steps=settings.max_steps,
    )


def _sessions(chat: Chat) -> str:
    words, current = chat.words, chat.session
    lines = [
        words(
            "session_line", number=number, id=each.id, when=each.when(chat.service.settings.timezone), tasks=each.tasks
        )
        + (words("this_session") if each.id == current else "")
        + f"\n{each.title}"
        for number, each in enumerate(Sessions(chat.db, chat.peer.person).recent(LISTED_SESSIONS), 1)
    ]
    return "\n\n".join([*lines, words("how_to_resume")]) if lines else words("no_sessions")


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
    lines += chat.service.edges.each(chat, lambda edge: edge.status(chat))
    if connection.last_contact:
        lines.append(words("status_contact", seconds=round(now - connection.last_contact)))
    problems = (connection.problem, chat.send_problem, chat.service.runtime.health().problem)
    return "\n".join(lines + [words("status_problem", reason=problem) for problem in problems if problem])


VIEWS: dict[str, Callable[[Chat], str]] = {
    "status": _status,
    "todos": _todos,
    "session": _session,
    "config": _config,
    "sessions": _sessions,
    "help": _help,
    "start": _help,
}
