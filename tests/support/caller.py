"""Drives a runtime from the test's own process, with a provider of tools."""

import contextlib
import os

import pytest

from athlete.cli.agent import assemble
from athlete.cli.project import opened
from athlete.events import FileResult, GateReply, Input, Inputs, TurnRequest
from athlete.tools.base import Result, Tool
from athlete.tools.groups import Group, Provider
from tests.support.model_server import API_KEY, use


class Remember(Tool):
    """Keep a fact."""

    name = "remember"
    only_changes = True

    fact: str

    async def run(self, context):
        desk = context.provider(Desk)
        desk.facts[context.key] = self.fact
        return Result(f"Kept, under {API_KEY}")


class Schedule(Tool):
    """Plan a task."""

    name = "schedule"

    async def run(self, context):
        return Result("Scheduled.")


class Desk(Provider):
    def __init__(self):
        self.facts = {}

    def groups(self, turn):
        routines = [] if turn.origin else [Group("routines", "", lambda: [Schedule], for_any_runtime=True)]
        return [Group("memory", "", lambda: [Remember], for_any_runtime=True), *routines]

    def briefing(self, turn):
        return "\n".join(f"Known: {fact}" for fact in self.facts.values())


class Caller:
    """Stands where the gateway does."""

    max_file_bytes = 2**20

    def __init__(self, bot, project):
        self.bot, self.project, self.agent = bot, project, assemble(project)
        self.runtime = self.agent.runtime
        self.agent.toolbox.providers.append(desk := Desk())
        self.desk, self.events, self.gates, self.verdicts, self.turns = desk, [], [], [], 0

    def show(self, event):
        self.events.append(event)

    def tokens_today(self):
        return 0

    async def ask(self, gate):
        self.gates.append(gate)
        return GateReply(self.verdicts.pop(0) if self.verdicts else "unseen")

    async def send(self, file):
        return FileResult("sent")

    def request(self, text, session="s1", **more):
        self.turns += 1
        inputs = Inputs()
        inputs.put(Input(self.turns, text, 1_800_000_000))
        return TurnRequest(self.turns, session, "owner", inputs, **more)

    async def say(self, text, **more):
        self.events.clear()
        return await self.runtime.run(self.request(text, **more), self)

    async def results(self, *calls, **more):
        self.bot.model.script(*map(use, calls), "Tried.")
        assert (end := await self.say("try it", **more)).text == "Tried.", end
        return self.bot.model.last.results[-len(calls) :]

    def of(self, kind):
        return [event for event in self.events if isinstance(event, kind)]


@contextlib.asynccontextmanager
async def callers(bot, monkeypatch):
    """Gives a function that builds a runtime in the stage's project, with the stage's environment as this process's."""
    async with contextlib.AsyncExitStack() as stack:

        def start(**settings):
            bot.configure(**settings)
            for name in os.environ.keys() - {"PYTEST_CURRENT_TEST"}:
                monkeypatch.delenv(name)
            for name, value in bot.env.items():
                monkeypatch.setenv(name, value)
            caller = Caller(bot, stack.enter_context(opened(bot.project)))
            stack.push_async_callback(caller.agent.close)
            return caller

        yield start


@pytest.fixture
async def start(bot, tools, monkeypatch):
    async with callers(bot, monkeypatch) as start:
        yield start
