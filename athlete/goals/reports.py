"""Tells a chat what the ledger has gained, once, and knows a reply to a gate when it sees one."""

from __future__ import annotations

import sqlite3

from athlete.gateway.channel import Inbound
from athlete.gateway.chat import Chat
from athlete.goals import text
from athlete.goals.board import Board
from athlete.goals.ledger import Event, Ledger
from athlete.goals.views import USER
from athlete.text import one_line

ANSWER_SECONDS = 1800

_ASKS = (
    "Goal {goal} needs your decision: {question}\n\nAnswer with /goal answer {gate} TEXT.",
    "目标 {goal} 需要你决定：{question}\n\n请发送 /goal answer {gate} 内容 来回复。",
)
_NEWS = {
    "task_completed": (
        "Goal {goal}: {actor} completed task {task}. {evidence}",
        "目标 {goal}：{actor} 完成了任务 {task}。{evidence}",
    ),
    "merge_conflict": ("Goal {goal}: {problem}", "目标 {goal}：{problem}"),
    "goal_closed": ("Goal {goal} is finished: {reason}", "目标 {goal} 已完成：{reason}"),
    "goal_paused": (
        "Goal {goal} is paused. {reason} /goal resume {goal} goes on.",
        "目标 {goal} 已暂停。{reason}/goal resume {goal} 可以继续。",
    ),
}


def catch_up(chat: Chat, board: Board, number: int) -> None:
    views = board.views
    if (goal := views.goal(number)).reported == goal.last_event:
        return
    with board.db.transaction():
        goal = views.goal(number)
        events = Ledger(board.db).after(number, goal.reported, 1000)
        news = [event for event in events if event.actor != USER and event.kind in _NEWS]
        if lines := [_line(chat, event) for event in news[-20:]]:
            chat.announce("\n".join(lines))
        if any(event.kind == "run_ended" for event in events) and views.status(goal)["gap"]:
            chat.announce(text.summary(views, goal, chat.words))
        for gate in views.gates(number) if goal.status != "closed" else ():
            if not board.db.value("SELECT 1 FROM goal_questions WHERE gate = ?", gate.id):
                asked = chat.announce(chat.words(_ASKS, goal=number, gate=gate.id, question=gate.question))
                board.db.insert("goal_questions", gate=gate.id, delivery=asked)
        board.db.run("UPDATE goals SET reported = ? WHERE id = ?", events[-1].seq if events else goal.reported, number)
    text.write_state(views, chat.service.state, number)


def _line(chat: Chat, event: Event) -> str:
    said = {key: one_line(str(value), 600) for key, value in event.payload.items()}
    return chat.words(_NEWS[event.kind], goal=event.goal, actor=event.actor, **said)


def gate_answered_by(chat: Chat, message: Inbound) -> sqlite3.Row | None:
    """The gate that it quotes. Or else the only open one, if its question was the last thing said, and lately."""
    rows = chat.db.rows(
        "SELECT gate, question, delivery, position, created_at FROM goal_gates JOIN goal_states USING (goal) "
        "JOIN goal_questions ON gate = goal_gates.id JOIN deliveries ON deliveries.id = delivery "
        "WHERE answer IS NULL AND status != 'closed' AND peer = ? AND state = 'sent' AND position < ?",
        *(chat.peer.id, message.position),
    )
    if message.quote:
        return next((row for row in rows if f"/goal answer {row['gate']} " in message.quote), None)
    if len(rows) != 1 or chat.is_busy or message.sent_at - (row := rows[0])["created_at"] > ANSWER_SECONDS:
        return None
    said_since = chat.db.value("SELECT 1 FROM deliveries WHERE id > ? AND +peer = ?", row["delivery"], chat.peer.id)
    return None if said_since or chat.inbox.latest().position > row["position"] else row
