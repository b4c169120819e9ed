"""Which of athlete's tools a program gets, and which files it must not leave for a later run to obey."""

from __future__ import annotations

import asyncio
import logging
import os
from dataclasses import replace
from pathlib import Path

from athlete.events import Notice
from athlete.tools.base import Context, Tool
from athlete.tools.boundary import Boundary
from athlete.tools.errors import ToolError
from athlete.tools.groups import Group, Tools
from athlete.tools.send_file import SendFile
from athlete.tools.skills import LoadSkill

log = logging.getLogger(__name__)

# They can name hooks and servers, which Codex and Claude Code run unsandboxed when the user starts them in the project.
_OBEYED = (".codex", ".codex/rules", ".claude", ".claude/hooks", ".claude/agents", ".claude/commands", ".mcp.json")


def guard_settings(boundary: Boundary) -> None:
    """Has the file tools, the mounts and the sweep treat the programs' settings as they treat git's."""
    paths = [root / name for root in boundary.workspace.roots for name in _OBEYED]
    boundary.git_files += list(dict.fromkeys([*paths, *(Path(os.path.realpath(path)) for path in paths)]))


def groups(context: Context) -> list[Group]:
    """Those of a turn that the user started, since the list is fixed for longer than one turn."""
    found: list[Group] = []
    for provider in context.providers:
        try:
            found += provider.groups(replace(context.turn, origin=""))
        except Exception as error:  # noqa: BLE001 - the turn goes on without it
            log.error("%s failed, and its tools are left out: %r", type(provider).__name__, error)
    return [group for group in found if group.for_any_runtime or is_server(group.name)]


def is_server(group: str) -> bool:
    return group.startswith("mcp_")


async def tools(context: Context) -> dict[str, list[type[Tool]]]:
    """By group. It starts the MCP servers, and tells the user of those that fail."""
    problems = []

    async def load(group: Group) -> Tools:
        try:
            return await group.connect() if group.connect else group.ready() or ()
        except ToolError as error:
            problems.append(f"{group.name}: {context.secrets.mask(error.problem)}")
            return ()

    offered = groups(context)
    loaded = dict(zip([group.name for group in offered], await asyncio.gather(*map(load, offered)), strict=True))
    if problems:
        context.listener.show(Notice("tools_unavailable", {"problems": "\n".join(problems)}))
    read_only = context.settings.mode == "read-only"
    always: dict[str, Tools] = {"": [SendFile, LoadSkill]}
    return {
        name: [tool for tool in some if not (read_only and tool.only_changes)]
        for name, some in (always | loaded).items()
    }
