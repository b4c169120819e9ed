from __future__ import annotations

from athlete.tools.base import Context, Result, Tool


class LoadTools(Tool):
    """Add a group of tools for the rest of this session. Groups:"""

    name = "load_tools"
    resumable = True

    group: str

    def summary(self) -> str:
        return self.group

    async def run(self, context: Context) -> Result:
        return Result(f"Loaded: {', '.join(tool.name for tool in await context.load_group(self.group))}.")
