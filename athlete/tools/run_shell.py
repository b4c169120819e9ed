from __future__ import annotations

from functools import cached_property
from pathlib import Path

from pydantic import Field

from athlete.events import Approval
from athlete.tools.base import Context, Effect, Result, Tool, refuse_marker
from athlete.tools.shell import checks, confined, read_only
from athlete.tools.shell.syntax import Script

MAX_SECONDS = 3600


class Command(Tool):
    """What the tools that run a command share."""

    command: str = Field(min_length=1, max_length=100_000)
    outside_sandbox: bool = Field(
        False, description="Ask the user to let it run unsandboxed. Only when the sandbox blocks what they asked for."
    )

    def summary(self) -> str:
        return self.command

    def touches(self, context: Context) -> list[Path]:
        return list(context.boundary.workspace.roots)

    def approval(self, context: Context) -> Approval | None:
        if context.shell.has_sandbox:
            return Approval(context.key, self.command, "leave_sandbox") if self.outside_sandbox else None
        return Approval(context.key, self.command, "no_sandbox")


class RunShell(Command):
    """Run a bash command in the project folder and get its output and exit code. Each call is a new shell with no
    input. What you start with & keeps running until you give your answer; redirect its output to a file."""

    name = "run_shell"

    timeout_seconds: float = Field(120, gt=0, description=f"Default 120, at most {MAX_SECONDS}.")
    check: bool = Field(False, description="True if this command verifies your changes and fails when they are wrong.")

    @cached_property
    def script(self) -> Script:
        return Script(self.command)

    @cached_property
    def is_read_only(self) -> bool:
        return read_only.holds(self.script)

    @cached_property
    def is_check(self) -> bool:
        return checks.is_check(self.script, declared=self.check)

    def effect(self) -> Effect:
        if self.is_read_only:
            return "reads"
        return "checks" if (self.check and self.is_check) or checks.only_checks(self.script) else "changes"

    def as_check(self) -> str:
        return self.command if self.is_check else ""

    def approval(self, context: Context) -> Approval | None:
        if (
            not context.shell.has_sandbox
            and self.is_read_only
            and confined.holds(self.script, context.boundary.workspace)
        ):
            return None
        return super().approval(context)

    async def run(self, context: Context) -> Result:
        refuse_marker(self.command)
        seconds = min(self.timeout_seconds, MAX_SECONDS)
        ran = await context.shell.run(
            self.command,
            seconds,
            pipefail=self.is_check,
            read_only=self.is_read_only,
            outside_sandbox=self.outside_sandbox,
        )
        notes = {
            "exit": f"[Exit code {ran.status}]",
            "timeout": f"[Error TIMEOUT: timed out after {seconds:g} s. Raise timeout_seconds, or use &.]",
            "flood": "[Error OUTPUT_LIMIT: killed after 8 MB of output. Redirect the output to a file, or filter it.]",
        }
        lines = [ran.output.rstrip("\n"), notes[ran.ending], *ran.notes]
        if self.check and not self.is_check:
            lines.append("[This is not a check: it would succeed even if your changes were wrong.]")
        ok = ran.ending == "exit" and ran.status == 0
        return Result("\n".join(filter(None, lines)), ok, left_processes=ran.left_processes)
