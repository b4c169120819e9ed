"""One turn's tools: their schemas for the model, and a checked tool for each call that it makes."""

from __future__ import annotations

import json
from collections.abc import Iterable
from typing import Any

from pydantic import ValidationError

from athlete.tools.ask_user import AskUser
from athlete.tools.base import Tool
from athlete.tools.edit_file import EditFile
from athlete.tools.errors import ToolError
from athlete.tools.groups import Group, Tools
from athlete.tools.list_files import ListFiles
from athlete.tools.load_tools import LoadTools
from athlete.tools.read_file import ReadFile
from athlete.tools.run_shell import RunShell
from athlete.tools.schemas import schema_of
from athlete.tools.search_files import SearchFiles
from athlete.tools.send_file import SendFile
from athlete.tools.todo_write import TodoWrite
from athlete.tools.write_file import WriteFile

CORE_TOOLS: Tools = (
    ReadFile,
    WriteFile,
    EditFile,
    ListFiles,
    SearchFiles,
    RunShell,
    TodoWrite,
    SendFile,
    AskUser,
    LoadTools,
)
MAX_TOOLS = 128  # what some providers allow


class Registry:
    def __init__(
        self, tools: Iterable[type[Tool]], groups: list[Group], loaded: list[str], *, read_only: bool, room: int
    ) -> None:
        """`loaded` names the groups that the session has loaded, and is added to. `room` is for them, in characters."""
        self._room = room
        self._core = list(tools)
        self._groups = {group.name: group for group in sorted(groups, key=lambda group: not group.comes_first)}
        self._names = loaded
        self._read_only = read_only
        self._loaded: dict[str, Tools] = {}
        for name in [*(group.name for group in groups if group.is_loaded), *loaded]:
            if name in self._groups and (ready := self._groups[name].ready()):
                self._loaded[name] = ready

    def schemas(self, *, closed_out: bool = False) -> list[dict[str, Any]]:
        tools = list(self._core)
        for name, loaded in self._loaded.items():
            if not closed_out or self._groups[name].outlasts_closeout():
                tools = [*loaded, *tools] if self._groups[name].comes_first else [*tools, *loaded]
        return [self._schema(tool) for tool in tools if not (self._read_only and tool.only_changes)]

    def _schema(self, tool: type[Tool]) -> dict[str, Any]:
        schema = schema_of(tool)
        if tool is not LoadTools:
            return schema
        listed = "".join(f"\n{group.name}: {group.about}" for group in self._groups.values())
        return schema | {"description": schema["description"] + listed}

    async def load(self, name: str) -> Tools:
        if not (group := self._groups.get(name) or self._groups.get(f"mcp_{name}")):
            raise ToolError("UNKNOWN_GROUP", f"There is no group {name!r}.", f"Use one of: {', '.join(self._groups)}.")
        tools = await group.connect() if group.connect else group.ready() or ()
        if not self._fit(tools):
            problem = f"The tools of {group.name} would take over half of the context."
            raise ToolError("GROUP_TOO_LARGE", problem, "Tell the user: it needs a larger ATHLETE_CONTEXT_TOKENS.")
        self._loaded[group.name] = tools
        if group.name not in self._names:
            self._names.append(group.name)
        for oldest in [each for each in self._names if each != group.name]:
            if self._fit([tool for loaded in self._loaded.values() for tool in loaded]):
                break
            self._names.remove(oldest)
            self._loaded.pop(oldest, None)
        return tools

    def _fit(self, tools: Tools) -> bool:
        size = len(json.dumps(list(map(schema_of, tools)), ensure_ascii=False))
        return len(self._core) + len(tools) <= MAX_TOOLS and size <= self._room

    async def parse(self, name: str, arguments: str) -> Tool:
        tool = await self._find(name)
        try:
            values = json.loads(arguments)
        except ValueError:
            values = None
        if not isinstance(values, dict):
            hint = "Send one complete JSON object. If it was cut off, do the work in smaller parts."
            raise ToolError("BAD_ARGUMENTS", "The arguments are not a JSON object, so nothing was run.", hint)
        try:
            return tool.from_arguments(values)
        except ValidationError as invalid:
            problems = "; ".join(f"{'.'.join(map(str, e['loc']))}: {e['msg']}" for e in invalid.errors()[:5])
            hint = f"{name} takes: {', '.join(schema_of(tool)['parameters']['properties'])}."
            raise ToolError("BAD_ARGUMENTS", problems, hint) from None

    async def _find(self, name: str) -> type[Tool]:
        """Calling a tool loads its group, since a model may know the name from its history or a skill."""

        def among(*lists: Tools) -> type[Tool] | None:
            return next((tool for tools in lists for tool in tools if tool.name == name), None)

        if tool := among(self._core, *self._loaded.values()):
            return tool
        for group in sorted(self._groups.values(), key=lambda group: -len(group.name)):
            may_have_it = name.startswith(f"{group.name}_") if group.connect else among(group.ready() or ())
            if may_have_it and (tool := among(await self.load(group.name))):
                return tool
        offered = ", ".join(schema["name"] for schema in self.schemas())
        raise ToolError("UNKNOWN_TOOL", f"There is no tool named {name!r}.", f"Use one of: {offered}.")
