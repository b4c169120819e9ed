"""Runs what a program asks of athlete during a turn, under the same mode, approvals and masking as a native call."""

from __future__ import annotations

import asyncio
import json
import secrets
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import replace

from athlete.agent.rules import Approvals, ReadOnlyMode, Standing
from athlete.events import Question
from athlete.text import one_line
from athlete.tools.base import Context, Result, Tool
from athlete.tools.errors import ToolError, as_tool_error
from athlete.tools.spill import spill
from athlete.tools.toolbox import Kit

UNANSWERED = "(Nobody is there to answer. Make a sensible choice, or end with what you need to know.)"


def new_key() -> str:
    """Never one that was used before a restart, so that an old approval cannot let a command run twice."""
    return secrets.token_hex(6)


class Calls:
    def __init__(
        self, kit: Kit, standing: Standing, save: Callable[[], None], starting: Callable[[str], Awaitable[None]]
    ) -> None:
        self._kit = kit
        self._save = save
        self._starting = starting
        self._approvals = Approvals(standing, ask=kit.context.settings.approvals == "ask")
        self._gate = asyncio.Lock()  # programs call in parallel, and a reply must mean one request

    async def permit(self, tool: Tool) -> Context:
        """Raises `ToolError` unless the mode and the user allow the call."""
        context = replace(self._kit.context, key=new_key())
        if context.boundary.workspace.read_only:
            await ReadOnlyMode().before_tool(tool, context)
        if tool.approval(context):
            async with self._gate:
                await self._approvals.before_tool(tool, context)
                self._save()
        return context

    async def ask(self, text: str, options: Sequence[tuple[str, str]]) -> str:
        """`options` are labels and what they mean. Returns the label that was chosen, or the user's own words."""
        labels = {f"{label}: {meaning}" if meaning else label: label for label, meaning in options}
        async with self._gate:
            reply = await self._kit.context.listener.ask(Question(new_key(), text, tuple(labels)))
        return UNANSWERED if reply.verdict == "unseen" else labels.get(reply.text, reply.text)

    async def run(self, name: str, arguments: object) -> Result:
        """One of athlete's tools. A failure is a result too."""
        context = self._kit.context
        try:
            tool = await self._kit.registry.parse(name, json.dumps(arguments))
            permitted = await self.permit(tool)
            if tool.effect() != "reads":
                await self._starting(one_line(context.secrets.mask(f"{name} {tool.summary()}"), 300))
            result = await tool.run(permitted)
        except Exception as error:  # noqa: BLE001
            lacking = ToolError("UNKNOWN_TOOL", f"{name} is not available in this task.", "Do without it.")
            failure = as_tool_error(error, name)
            result = Result(str(lacking if failure.code == lacking.code else failure), ok=False)
        text = await spill(context.secrets.mask(result.text), context.result_chars, context.boundary.results)
        return replace(result, text=text)
