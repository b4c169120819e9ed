"""The `jobs` group."""

from __future__ import annotations

import time

from pydantic import Field

from athlete.jobs.jobs import Job, Jobs
from athlete.tools.base import Context, Result, Tool, refuse_marker
from athlete.tools.run_shell import Command


def _state(job: Job) -> str:
    return f"Job {job.id} ({job.ending or f'running for {time.time() - job.started_at:.0f} s'}): {job.label}"


class JobStart(Command):
    """Start a long bash command, such as a server, a download or a training run, and return at once. It goes on
    after your answer. You and the user are told when it ends, so do not poll it. It does not count as a check."""

    name = "job_start"
    only_changes = True

    timeout_seconds: float = Field(86_400, gt=0, description="Default one day, at most a week.")

    async def run(self, context: Context) -> Result:
        refuse_marker(self.command)
        jobs = context.provider(Jobs)
        job = jobs.start(context, self.command, self.timeout_seconds, outside_sandbox=self.outside_sandbox)
        note = (
            ""
            if jobs.chat(job.peer).address
            else "\nIt ends when this terminal's athlete does, so wait if you need it."
        )
        return Result(f"Started job {job.id}. Its output goes to {job.log}{note}", left_processes=True)


class JobStatus(Tool):
    """Get a job's state and the end of its output. Without an id, list the jobs."""

    name = "job_status"

    id: int | None = Field(None, ge=0, lt=2**60)
    wait_seconds: float = Field(0, ge=0, le=3600, description="First wait up to this long for it to end.")

    def summary(self) -> str:
        return str(self.id or "")

    async def run(self, context: Context) -> Result:
        jobs, peer = context.provider(Jobs), context.turn.peer
        if not self.id:
            return Result("\n".join(map(_state, jobs.recent(peer))) or "No jobs.")
        await jobs.wait(jobs.get(peer, self.id), self.wait_seconds)
        job = jobs.get(peer, self.id)
        return Result(f"{_state(job)}\n{jobs.tail(job) or '[No output]'}")


class JobStop(Tool):
    """End a job and all that it started."""

    name = "job_stop"

    id: int = Field(ge=0, lt=2**60)

    def summary(self) -> str:
        return str(self.id)

    async def run(self, context: Context) -> Result:
        jobs, peer = context.provider(Jobs), context.turn.peer
        await jobs.end(jobs.get(peer, self.id))
        return Result(_state(jobs.get(peer, self.id)))


TOOLS = (JobStart, JobStatus, JobStop)
