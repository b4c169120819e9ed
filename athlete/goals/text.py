"""Goals and tasks as text, for people and for a fresh session alike."""

from __future__ import annotations

from athlete.gateway.words import Words
from athlete.goals.views import COLUMNS, Goal, Task, Views
from athlete.store import StateFolder
from athlete.text import one_line
from athlete.tools import disk

LISTED = 30
_NAMES = {
    "runnable": ("Runnable", "可执行"),
    "claimed": ("Claimed", "进行中"),
    "waiting_on_user": ("Waiting on you", "等待你的回复"),
    "monitoring": ("Monitoring", "监控中"),
    "blocked": ("Blocked", "受阻"),
    "done": ("Done", "已完成"),
    "active": ("active", "进行中"),
    "paused": ("paused", "已暂停"),
    "closed": ("closed", "已结束"),
}
_GOAL = "Goal {id} ({status}): {objective}", "目标 {id}（{status}）：{objective}"
_GATE = "Gate {id}: {question}", "待决事项 {id}：{question}"
_GAP = (
    "Gap: nothing is runnable, no gate is open and no end is stated. Add a task, or close it.",
    "缺口：没有可执行的任务，没有待决事项，也没有结束。请添加任务或结束目标。",
)
_QUOTA = (
    "Quota: {runs} of {quota_runs} runs, {tokens:,} of {quota_tokens:,} tokens",
    "配额：{runs}/{quota_runs} 次运行，{tokens:,}/{quota_tokens:,} tokens",
)
ENGLISH = Words("en")


def summary(views: Views, goal: Goal, words: Words) -> str:
    status = views.status(goal)
    lines = [
        words(_GOAL, id=goal.id, status=words(_NAMES[goal.status]), objective=one_line(goal.objective, 200)),
        goal.reason,
        " · ".join(f"{words(_NAMES[column])} {count}" for column, count in status["columns"].items() if count),
        *(words(_GATE, **gate) for gate in status["gates"][:LISTED] if goal.status != "closed"),
        words(_GAP) if status["gap"] else "",
    ]
    return "\n".join(filter(None, lines))


def task_line(task: Task) -> str:
    notes = [
        task.owner or (task.assignee and f"→ {task.assignee}"),
        f"after {', '.join(map(str, task.blocked_by[:10]))}" if task.blocked_by and task.column == "blocked" else "",
        one_line(task.evidence, 200),
    ]
    said = "; ".join(filter(None, notes))
    return f"- {task.id}. {one_line(task.text, 150)}" + (f" ({said})" if said else "")


def board(views: Views, goal: Goal, words: Words) -> str:
    tasks = views.open_tasks(goal.id) + views.done_tasks(goal.id, LISTED)
    sections = [f"{summary(views, goal, words)}\n{words(_QUOTA, **vars(goal))}"]
    for column in COLUMNS:
        if lines := [task_line(task) for task in tasks if task.column == column]:
            sections.append("\n".join([words(_NAMES[column]), *lines[:LISTED], *["- …"] * (len(lines) > LISTED)]))
    return "\n\n".join(sections)


def whole(views: Views, goal: Goal) -> str:
    """All that a fresh session needs in order to carry on."""
    roles = views.teammates(goal.id)
    sections = {
        "Objective": goal.objective,
        "Boundary": goal.boundary,
        "Agents": "\n".join(f"- {name}" + (f": {roles[name]}" if roles.get(name) else "") for name in goal.agents),
        "Board": board(views, goal, ENGLISH),
        "The user's decisions": "\n".join(
            f"- {gate.question} → {gate.answer}" for gate in views.gates(goal.id, decided=LISTED)
        ),
        "Facts": "\n".join(f"- {key}: {value}" for key, value in views.facts(goal.id).items()),
    }
    return "\n\n".join(f"## {title}\n\n{text}" for title, text in sections.items() if text)


def write_state(views: Views, state: StateFolder, goal: int) -> None:
    heading = f"# Goal {goal}\n\nWritten from the ledger. Editing this file changes nothing.\n\n"
    disk.write(state.goal_state(goal), f"{heading}{whole(views, views.goal(goal))}\n".encode())
