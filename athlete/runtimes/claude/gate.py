"""Decides on each call of Claude Code's own tools. The program runs unconfined, so nothing passes unseen.

A file tool gets the path that the boundary has checked. A command runs in athlete's shell, and Claude Code's `Bash`
only prints the result.
"""

from __future__ import annotations

import asyncio
import base64
import os
import re
from pathlib import Path
from typing import Any

from athlete.host import within
from athlete.runtimes.bridge.host import Host
from athlete.runtimes.bridge.program import Json
from athlete.store.folder import NAME as STATE_NAME
from athlete.tools.base import Tool, refuse_marker
from athlete.tools.errors import ToolError

READING = ("Bash", "Read", "Grep", "Glob", "WebFetch", "WebSearch", "TodoWrite", "AskUserQuestion")
WRITING = ("Write", "Edit", "NotebookEdit")
HOW = """\
- Each Bash call is a new shell in the project folder. What you start with & runs on; redirect its output to a file.
- dangerouslyDisableSandbox asks the user to let a command out. Use it only if the sandbox blocks their task."""


class _Change(Tool):
    only_changes = True


class Gate:
    def __init__(self, host: Host, home: Path) -> None:
        self._host = host
        self._home = home
        self._boundary = host.context.boundary
        self._shell = asyncio.Lock()

    async def decide(self, name: str, arguments: Json) -> Json | str:
        """The arguments to run it with, or why it may not run."""
        try:
            return arguments | await self._changed(name, arguments)
        except ToolError as error:
            return self._host.context.secrets.mask(str(error))

    async def _changed(self, name: str, arguments: Json) -> Json:
        if name in WRITING:
            await self._host.calls.permit(_Change())
            refuse_marker(str(arguments))
        match name:
            case "Bash":
                return await self._bash(arguments)
            case "Read" | "Write" | "Edit" | "NotebookEdit":
                field = "notebook_path" if name == "NotebookEdit" else "file_path"
                check = self._readable if name == "Read" else self._boundary.writable
                return {field: str(check(arguments[field]))}
            case "Grep" | "Glob":
                return self._search(name, arguments)
            case "AskUserQuestion":
                return {"answers": {each["question"]: await self._ask(each) for each in arguments["questions"]}}
            case "TodoWrite":
                self._host.todos((todo["content"], todo["status"]) for todo in arguments["todos"])
        if name in READING or name.startswith("mcp__"):  # the only servers are athlete's, which apply the rules
            return {}
        raise ToolError("UNKNOWN_TOOL", f"{name} is not available here.", "Do without it.")

    async def _bash(self, arguments: Json) -> Json:
        call = {
            "command": arguments["command"],
            "timeout_seconds": (arguments.get("timeout") or 120_000) / 1000,
            "outside_sandbox": bool(arguments.get("dangerouslyDisableSandbox")),
        }
        async with self._shell:
            result = await self._host.calls.run("run_shell", call)
        text, status = result.text.replace("\0", ""), int(not result.ok)
        if ending := re.search(r"\n?\[Exit code (\d+)\]$", text):
            text, status = text[: ending.start()], int(ending[1])
        # Encoded, since Claude Code refuses a command with control characters, and quoting it twice makes it too long.
        encoded = base64.b64encode(text.encode()).decode()
        return {"command": f"printf %s '{encoded}' | base64 -d; exit {status}", "timeout": 60_000}

    def _readable(self, given: str) -> Path:
        """Claude Code saves a long result beside its log of the session, and tells the model to read it there."""
        path = Path(os.path.realpath(self._boundary.workspace.folder / given.replace("\0", "")))
        saved = self._home.glob(f"projects/*/{self._host.session.thread}/tool-results")
        return path if within(path, map(Path.resolve, saved)) else self._boundary.readable(given)

    def _search(self, name: str, arguments: Json) -> Json:
        path = self._readable(arguments.get("path") or ".")
        if name == "Glob":  # its pattern can lead anywhere, so `seen` checks what it finds
            return {"path": str(path)}
        if any(hidden.is_relative_to(path) and hidden.name != STATE_NAME for hidden in self._boundary.workspace.hidden):
            raise ToolError("PATH_NOT_ALLOWED", f"{path} holds athlete's settings.", "Search a folder inside it.")
        return {"path": str(path), "glob": f"{arguments.get('glob') or ''} !{STATE_NAME}".strip()}  # the last one wins

    async def _ask(self, question: Json) -> str:
        options = [(option["label"], option.get("description", "")) for option in question.get("options", [])]
        return await self._host.calls.ask(question["question"], options)

    def seen(self, name: str, output: Any) -> Any:
        """A tool's output as the model may have it."""
        if name == "Glob":
            names = list(filter(self._may_read, output["filenames"]))
            if names != output["filenames"]:
                output = output | {"filenames": names, "numFiles": len(names), "totalMatches": len(names)}
        return self._masked(output)

    def _may_read(self, path: str) -> bool:
        try:
            return bool(self._boundary.readable(path))
        except ToolError:
            return False

    def _masked(self, value: Any) -> Any:
        if isinstance(value, dict):
            return {key: self._masked(each) for key, each in value.items()}
        if isinstance(value, list):
            return list(map(self._masked, value))
        return self._host.context.secrets.mask(value) if isinstance(value, str) else value
