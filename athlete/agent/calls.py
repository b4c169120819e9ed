"""Runs the calls of one step through the rules, and stores exactly one result for each."""

from __future__ import annotations

import logging
import time
from dataclasses import replace

from athlete.agent.history import Entry
from athlete.agent.rules import Rule
from athlete.agent.session import Session
from athlete.events import Spent, ToolCall
from athlete.host import to_completion
from athlete.models.contract import Call, Message
from athlete.models.replay import INTERRUPTED
from athlete.tools.base import Context, Result, Tool
from athlete.tools.errors import as_tool_error
from athlete.tools.registry import Registry
from athlete.tools.spill import spill

log = logging.getLogger(__name__)

RESULTS_PER_STEP = 3  # a step's results together get this many times the room of one
SMALLEST_ROOM = 1000
_SKIPPED = "Error NOT_RUN: an earlier call in this batch was interrupted. Repeat this one if it is still right."


class CallRunner:
    def __init__(self, session: Session, registry: Registry, rules: list[Rule], context: Context) -> None:
        self._session = session
        self._registry = registry
        self._rules = rules
        self._context = context

    async def run(self, step: Entry, answered: int = 0) -> int:
        """Run the calls that have no result yet. Returns a hash of them and their results."""
        seen = []
        used = 0
        interrupted = False
        for number, call in list(enumerate(step.message.calls))[answered:]:
            context = replace(self._context, key=f"{step.id}.{number}")
            if self._session.turn.started_call == context.key:
                result, interrupted = Result(INTERRUPTED), True
            else:
                result = Result(_SKIPPED) if interrupted else await self._result(call, context)
            text = context.secrets.mask(result.text)
            self._session.turn.tokens += result.tokens
            seen.append((call.name, call.arguments, text))
            room = min(context.result_chars, max(RESULTS_PER_STEP * context.result_chars - used, SMALLEST_ROOM))
            text = await spill(text, room, context.boundary.results)
            used += len(text)
            self._session.history.add(Message("tool", text, result.images, call_id=call.id))
        return hash(tuple(seen))

    async def _result(self, call: Call, context: Context) -> Result:
        try:
            tool = await self._registry.parse(call.name, call.arguments)
            if not tool.shows_itself:
                context.listener.show(ToolCall(context.key, tool.name, tool.summary()))
            for rule in self._rules:
                await rule.before_tool(tool, context)
            return await self._run(tool, context)
        except Exception as error:  # noqa: BLE001
            failure = as_tool_error(error, call.name)
            log.info("session %s: %s was refused or failed: %s", self._session.id, call.name, failure.code)
            return Result(str(failure))

    async def _run(self, tool: Tool, context: Context) -> Result:
        if not tool.resumable:
            self._session.turn.started_call = context.key
        if not tool.resumable or tool.effect() == "changes":
            self._session.save()
            if tool.effect() != "reads":
                await self._session.db.flush()
        result: Result | None = None
        began = time.monotonic()
        try:
            result = await tool.run(context)
        finally:
            context.listener.show(Spent("tool", tool.name, time.monotonic() - began))
            notes = await to_completion(self._after(tool, context, result))
        return replace(result, text="\n".join(filter(None, [result.text, *notes])))

    async def _after(self, tool: Tool, context: Context, result: Result | None) -> list[str]:
        return [await rule.after_tool(tool, context, result) for rule in self._rules]
