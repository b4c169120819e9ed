"""Answers what Codex asks during a turn: approvals, questions, and calls of athlete's tools."""

from __future__ import annotations

import asyncio
import shlex
from pathlib import Path

from athlete.events import Approval
from athlete.host import trusted_program
from athlete.runtimes.bridge.host import Host, pictures
from athlete.runtimes.bridge.program import Json
from athlete.runtimes.codex.confinement import Confinement
from athlete.tools.base import Context, Tool, refuse_marker
from athlete.tools.errors import ToolError
from athlete.tools.run_shell import RunShell
from athlete.tools.spill import shortened

MAX_DIFF = 1500


class _Deed(Tool):
    """What Codex would do itself, outside any sandbox, as the rules see it."""

    only_changes = True

    shown: str
    unasked: bool = False

    def approval(self, context: Context) -> Approval | None:
        reason = "leave_sandbox" if context.shell.has_sandbox else "no_sandbox"
        return None if self.unasked else Approval(context.key, self.shown, reason)  # type: ignore[arg-type]


def script_of(command: str) -> str:
    """What the model wrote, without the system's shell that Codex puts around it."""
    try:
        shell, option, script = shlex.split(command)
    except ValueError:
        return command
    is_plain = Path(shell).name in ("bash", "sh", "zsh") and str(Path(shell).parent) in ("/bin", "/usr/bin")
    return script if option in ("-c", "-lc") and (is_plain or shell == trusted_program("bash", ())) else command


def paths_in(changes: list[Json]) -> list[str]:
    return [path for change in changes for path in (change["path"], change["kind"].get("move_path")) if path]


class Requests:
    def __init__(self, host: Host, confinement: Confinement) -> None:
        self.approved: set[str] = set()
        """The items that were let run outside a sandbox."""
        self.changes: dict[str, list[Json]] = {}
        """By item, since a request to approve them does not repeat them."""
        self._host = host
        self._confinement = confinement

    async def answer(self, method: str, params: Json) -> Json | None:
        match method:
            case "item/commandExecution/requestApproval":
                return await self._decide(params, self._command(params))
            case "item/fileChange/requestApproval":
                return await self._decide(params, self._patch(self.changes.get(params["itemId"], [])))
            case "item/tool/requestUserInput":
                return {"answers": {each["id"]: {"answers": [await self._ask(each)]} for each in params["questions"]}}
            case "item/tool/call":
                result = await self._host.calls.run(params["tool"], params["arguments"])
                images = await asyncio.to_thread(pictures, result.images)
                content = [{"type": "inputImage", "imageUrl": f"data:{kind};base64,{data}"} for kind, data in images]
                return {"success": result.ok, "contentItems": [{"type": "inputText", "text": result.text}, *content]}
            case "item/permissions/requestApproval":  # only the settings widen the roots
                return {"permissions": {}}
            case "mcpServer/elicitation/request":
                return await self._elicit(params)
        return None

    async def _decide(self, params: Json, deed: Tool | None) -> Json:
        if not deed:
            return {"decision": "decline"}
        try:
            refuse_marker(deed.model_dump_json())
            await self._host.calls.permit(deed)
        except ToolError:
            return {"decision": "decline"}
        await self._confinement.sweep()  # it may run git, which would obey what was planted
        self.approved.add(params["itemId"])
        return {"decision": "accept"}

    def _command(self, params: Json) -> Tool | None:
        context = self._host.context
        if not (command := params.get("command")):
            return None
        script, folder = script_of(command), params.get("cwd")
        if folder and Path(folder) != context.boundary.workspace.folder:
            return _Deed(shown=f"cd {shlex.quote(folder)}\n{script}")
        if context.shell.has_sandbox or script == command or not 0 < len(script) <= 100_000:
            return _Deed(shown=script)
        return RunShell.from_arguments({"command": script})

    def _patch(self, changes: list[Json]) -> Tool | None:
        """The boundary decides, as for athlete's own file tools. What it refuses takes the user's approval."""
        context = self._host.context
        try:
            for path in paths_in(changes):
                context.boundary.writable(path)
            is_inside = True
        except ToolError:
            is_inside = False
        if not changes or not (is_inside or context.settings.approvals == "ask"):
            return None
        lines = [
            f"{change['kind']['type']} {' → '.join(paths_in([change]))}\n{shortened(change['diff'], MAX_DIFF, '[…]')}"
            for change in changes
        ]
        return _Deed(shown="\n".join(["apply_patch", *lines]), unasked=is_inside and not context.shell.has_sandbox)

    async def _ask(self, question: Json) -> str:
        options = [(option["label"], option.get("description", "")) for option in question.get("options") or []]
        return await self._host.calls.ask(question["question"], options)

    async def _elicit(self, params: Json) -> Json:
        """From a server in Codex's own settings. A chat can say yes or no, but fills in no form."""
        if params.get("mode") == "url" or (params.get("requestedSchema") or {}).get("required"):
            return {"action": "decline"}
        answer = await self._host.calls.ask(params.get("message") or "Allow it?", [("Yes", ""), ("No", "")])
        return {"action": "accept", "content": {}} if answer.strip().casefold() == "yes" else {"action": "decline"}
