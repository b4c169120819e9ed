"""Attaches goals to the chats and to the agent."""

from __future__ import annotations

import asyncio
import re
from dataclasses import replace

from athlete.events import TurnRequest
from athlete.gateway.bell import Bell
from athlete.gateway.channel import Inbound
from athlete.gateway.chat import Chat
from athlete.gateway.edge import Chats, Edge
from athlete.gateway.turns import Turn
from athlete.goals import reports, text
from athlete.goals.board import Board
from athlete.goals.driver import Driver
from athlete.goals.views import LEAD, Goal
from athlete.goals.worktrees import Worktrees
from athlete.runtimes.contract import Runtime
from athlete.store import Database
from athlete.text import one_line
from athlete.tools.groups import Group, Provider, in_module
from athlete.tools.toolbox import Toolbox

_PLAN = "Plan the goal: look at the project, and add the tasks that it needs, with what each waits for."
_STARTED = (
    "Goal {id} is set. I will plan it, and work on it between your messages.",
    "已设立目标 {id}。我会先做计划，并在空闲时推进。",
)
_WAITS = "Goal {id} is set. A running service works on it.", "已设立目标 {id}，由运行中的服务推进。"
_NONE = "No goals.", "没有目标。"
_USAGE = (
    "/goal TEXT starts one. /goal pause, resume or close, with its number, changes one; /goal answer GATE TEXT too.",
    "/goal 内容 开始新目标。/goal pause、resume 或 close 加编号可以修改。/goal answer 编号 内容 回复待决事项。",
)
_NOTED = "Your answer to gate {id} is recorded.", "已记录你对待决事项 {id} 的回复。"
_PAUSED = "Goal {id} is paused. /goal resume {id} goes on.", "目标 {id} 已暂停。/goal resume {id} 可以继续。"


class Goals(Provider, Edge):
    commands = ("goal", "tasks")

    def __init__(self, db: Database, toolbox: Toolbox, runtime: Runtime) -> None:
        self.runtime = runtime
        self.worktrees = Worktrees(toolbox)
        self.bell = Bell()
        self._db = db
        self._toolbox = toolbox
        self._drivers: dict[int, Driver] = {}

    def board(self, person: str) -> Board:
        return Board(self._db, self._toolbox.secrets, person)

    def board_for(self, turn: TurnRequest, key: str) -> Board:
        """An agent never acts as the user: outside a goal's run, it is the lead."""
        agent = turn.origin.split(":")[2] if turn.origin.startswith("goal:") else LEAD
        return replace(self.board(turn.person), actor=agent, event_id=key and f"{turn.id}/{key}")

    def groups(self, turn: TurnRequest) -> list[Group]:
        in_goal = turn.origin.startswith("goal:")
        if turn.origin and not in_goal:
            return []

        def holds_a_task() -> bool:
            return in_goal or bool(
                self._db.value("SELECT 1 FROM goal_tasks WHERE session = ? AND session != ''", turn.session)
            )

        about = "goals and their task board, for work that takes days or should go on while the user is away"
        tools = in_module("athlete.goals.board_tools")
        groups = [Group("board", about, tools, is_loaded=in_goal, outlasts_closeout=holds_a_task, for_any_runtime=True)]
        if not turn.folder:
            team, trees = in_module("athlete.goals.team_tools"), in_module("athlete.goals.worktree_tools")
            groups += [
                Group("team", "hand work to a subagent with a fresh context, or start a goal's teammates", team),
                Group("worktree", "merge teammates' work", trees, is_loaded=in_goal and bool(self.worktrees.names())),
            ]
        return groups

    async def run(self, chats: Chats) -> None:
        """It looks each second too, since another process may write to the ledger and cadences fall due."""
        sql = (
            "SELECT id, person, peer FROM goals JOIN goal_states ON goal = id "
            "WHERE status = 'active' OR reported < last_event OR id IN (SELECT goal FROM goal_runs)"
        )
        while True:
            for goal, person, peer in self._db.rows(sql):
                driver = self._drivers.get(goal)
                busy_in = next((run.chat for run, _ in driver.runs.values()), None) if driver else None
                if chat := chats.home(person, busy_in.peer.id if busy_in else peer):
                    driver = driver or Driver(goal, self.board(person), self.worktrees, self.bell.ring)
                    self._drivers[goal] = driver
                    driver.tick(chat)
                    reports.catch_up(chat, self.board(person), goal)
            for goal, driver in list(self._drivers.items()):
                if all(task.done() for _, task in driver.runs.values()):
                    self._drivers.pop(goal).release()
            await self.bell.wait(1)

    async def close(self) -> None:
        """Their rows stay, so the next start resumes them."""
        tasks = [task for driver in self._drivers.values() for _, task in driver.runs.values()]
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)

    def command(self, chat: Chat, name: str, rest: str) -> str:
        board, words = self.board(chat.peer.person), chat.words
        views = board.views
        self.bell.ring()
        if number := re.fullmatch(r"(?:show\s+)?#?([0-9]{1,15})", rest.lower()):
            return text.board(views, views.goal(int(number[1])), words)
        if name == "tasks":
            return "\n\n".join(text.board(views, goal, words) for goal in views.goals()) or words(_NONE)
        if answer := re.fullmatch(r"answer\s+#?([0-9]{1,15})\s+(.+)", rest, re.I | re.S):
            board.decide(int(answer[1]), answer[2])
            return words(_NOTED, id=answer[1])
        if change := re.fullmatch(r"(pause|stop|resume|close)(?:\s+#?([0-9]{1,15}))?", rest.lower()):
            chosen = [views.goal(int(change[2]))] if change[2] else views.goals()
            if len(chosen) == 1:
                goal = chosen[0].id
                getattr(board, change[1].replace("stop", "pause"))(goal)
                return text.summary(views, views.goal(goal), words)
        if change or re.fullmatch(r"[a-z]*(\s+#?[0-9]+)?", rest.lower()):
            return "\n\n".join(
                [*([text.summary(views, goal, words) for goal in views.goals()] or [words(_NONE)]), words(_USAGE)]
            )
        goal = board.add_goal(rest, peer=chat.address)
        board.add_task(goal, _PLAN, assignee=LEAD)
        return words(_STARTED if self._is_driven_here(board.views.goal(goal), chat) else _WAITS, id=goal)

    def hear(self, chat: Chat, message: Inbound) -> str:
        if not (gate := reports.gate_answered_by(chat, message)):
            return ""
        self.board(chat.peer.person).decide(gate["gate"], message.text)
        self.bell.ring()
        return f"{chat.words(_NOTED, id=gate['gate'])}\n{one_line(gate['question'], 200)}"

    def interrupt(self, chat: Chat, turn: Turn | None) -> None:
        for driver in self._drivers_of(chat.peer.person):
            driver.interrupt()

    def _drivers_of(self, person: str) -> list[Driver]:
        drivers = self._drivers.values()
        return [each for each in drivers if any(run.board.person == person for run, _ in each.runs.values())]

    def stop(self, chat: Chat, turn: Turn | None) -> str:
        board = self.board(chat.peer.person)
        goals = [
            goal
            for goal in board.views.goals()
            if goal.status == "active" and (chat.address or self._is_driven_here(goal, chat))
        ]
        for goal in goals:
            board.pause(goal.id)
        for driver in self._drivers_of(board.person):
            driver.halt()
        return "\n".join(chat.words(_PAUSED, id=goal.id) for goal in goals)

    def _is_driven_here(self, goal: Goal, chat: Chat) -> bool:
        driver = self._drivers.get(goal.id)
        is_running_here = driver and any(run.chat is chat for run, _ in driver.runs.values())
        return bool(is_running_here or self.channels[chat.channel.name].home(goal.person, goal.peer) is chat)

    def status(self, chat: Chat) -> str:
        views = self.board(chat.peer.person).views
        return "\n".join(text.summary(views, goal, chat.words) for goal in views.goals())
