"""Tells a chat what the ledger has gained, once, and knows a reply to a gate when it sees one."""

from __future__ import annotations

from athlete.gateway.channel import Inbound
from athlete.gateway.chat import Chat
from athlete.goals import text
from athlete.goals.board import Board
from athlete.goals.ledger import Event, Ledger
from athlete.goals.views import USER
from athlete.text import one_line

_ASKS = (
    "Goal {goal} needs your decision: {question}\n\nYour next message answers it. Or send /goal answer {gate} TEXT.",
    "目标 {goal} 需要你决定：{question}\n\n你的下一条消息就是回复。之后也可以发送 /goal answer {gate} 内容。",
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


def gate_answered_by(chat: Chat, message: Inbound) -> int | None:
    """The latest open gate that was shown before this message and after the user's last, unless a task is running."""
    row = chat.db.row(
        "SELECT gate, position FROM goal_gates JOIN goal_states USING (goal) "
        "JOIN goal_questions ON gate = goal_gates.id "
        "JOIN deliveries ON deliveries.id = delivery WHERE answer IS NULL AND status != 'closed' AND peer = ? "
        "AND state = 'sent' AND position < ? ORDER BY position DESC",
        *(chat.peer.id, message.position),
    )
    return row["gate"] if row and not chat.is_busy and chat.inbox.latest().position < row["position"] else None
