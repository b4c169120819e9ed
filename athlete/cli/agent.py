"""Builds the runtime, and what attaches to it and to the chats."""

from __future__ import annotations

from dataclasses import dataclass

from athlete.cli.project import Project
from athlete.desk.recall import Recall
from athlete.desk.scheduler import Scheduler
from athlete.gateway.edge import Edge, Edges
from athlete.goals.goals import Goals
from athlete.jobs.jobs import Jobs
from athlete.operating.tidying import Tidying
from athlete.runtimes.choice import make_runtime
from athlete.runtimes.contract import Runtime
from athlete.tools.mcp.servers import McpServers
from athlete.tools.toolbox import Toolbox


@dataclass(frozen=True)
class Agent:
    runtime: Runtime
    toolbox: Toolbox
    edges: Edges

    async def close(self) -> None:
        await self.toolbox.close()
        await self.runtime.close()


def assemble(project: Project) -> Agent:
    toolbox = Toolbox(project.settings, project.workspace)
    runtime = make_runtime(project.db, toolbox)
    toolbox.providers += [McpServers(toolbox), Jobs(project.db, toolbox)]
    toolbox.providers += [Recall(project.db, toolbox, runtime), Scheduler(project.db, project.settings)]
    toolbox.providers += [Goals(project.db, toolbox, runtime)]
    edges = [each for each in toolbox.providers if isinstance(each, Edge)]
    return Agent(runtime, toolbox, Edges([*edges, Tidying()]))
