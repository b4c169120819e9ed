"""The runtime that the settings name. The others are never imported."""

from __future__ import annotations

from athlete.runtimes.contract import Runtime
from athlete.store import Database
from athlete.tools.toolbox import Toolbox


def make_runtime(db: Database, toolbox: Toolbox) -> Runtime:
    if toolbox.settings.runtime == "codex":
        from athlete.runtimes.codex.runtime import CodexRuntime

        return CodexRuntime(db, toolbox)
    if toolbox.settings.runtime == "claude":
        from athlete.runtimes.claude.runtime import ClaudeRuntime

        return ClaudeRuntime(db, toolbox)
    from athlete.runtimes.native import NativeRuntime

    return NativeRuntime(db, toolbox)


async def runtime_problem(runtime: Runtime) -> str:
    """What keeps Codex or Claude from working, and how to mend it. Empty if nothing does. It asks no model."""
    from athlete.runtimes.bridge.runtime import Bridge

    return await runtime.diagnose() if isinstance(runtime, Bridge) else ""
