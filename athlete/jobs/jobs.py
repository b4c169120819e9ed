"""Runs background jobs, each in a shell of its own, and reports each one's end once."""

from __future__ import annotations

import asyncio
import contextlib
import logging
import os
import shlex
import time
from dataclasses import dataclass
from pathlib import Path

from athlete.events import TurnRequest
from athlete.gateway.chat import Chat
from athlete.gateway.edge import Chats, Edge
from athlete.gateway.turns import Turn
from athlete.store import Database
from athlete.text import one_line, visible
from athlete.tools import disk
from athlete.tools.base import Context, as_data
from athlete.tools.errors import ToolError
from athlete.tools.groups import Group, Provider, in_module
from athlete.tools.shell.shell import Shell
from athlete.tools.toolbox import Toolbox

log = logging.getLogger(__name__)

MAX_RUNNING = 8
MAX_SECONDS = 7 * 24 * 3600
MAX_LOG = 256 * 2**20
TAIL_BYTES = 4000

_ENDED = "Job {id} has ended ({ending}): {command}", "后台任务 {id} 已结束（{ending}）：{command}"
_INTERRUPTED = "Job {id} was interrupted by a restart: {command}", "后台任务 {id} 因重启而中断：{command}"
_RUNNING = "Job {id}, running for {seconds} s: {command}", "后台任务 {id}，已运行 {seconds} 秒：{command}"
_STOPPED = "Jobs ended: {ids}", "已结束后台任务：{ids}"


@dataclass(frozen=True)
class Job:
    id: int
    peer: str
    turn: int
    command: str
    log: str
    started_at: float
    ending: str | None

    @property
    def label(self) -> str:
        return visible(one_line(self.command, 100))


class Jobs(Provider, Edge):
    def __init__(self, db: Database, toolbox: Toolbox) -> None:
        self._db = db
        self._toolbox = toolbox
        self._tasks: dict[int, asyncio.Task[None]] = {}

    def groups(self, turn: TurnRequest) -> list[Group]:
        about = "start, check and end long commands that go on after your answer"
        return [] if turn.origin else [Group("jobs", about, in_module("athlete.jobs.tools"))]

    def runs_jobs(self) -> bool:
        return bool(self._tasks)

    async def run(self, chats: Chats) -> None:
        for chat in chats.chats().values():
            for job in self._running(chat.peer.id):
                if job.id not in self._tasks:
                    self._end(job, "interrupted by a restart, outcome unknown", _INTERRUPTED)

    def interrupt(self, chat: Chat, turn: Turn | None) -> None:
        for job in self._covered(chat, turn):
            if task := self._tasks.get(job.id):
                chat.stopping(task)

    def stop(self, chat: Chat, turn: Turn | None) -> str:
        for job in (jobs := self._covered(chat, turn)):
            self._close_row(job, "stopped by the user")
            chat.note(f"The user stopped job {job.id}.")
        return chat.words(_STOPPED, ids=", ".join(str(job.id) for job in jobs)) if jobs else ""

    def _covered(self, chat: Chat, turn: Turn | None) -> list[Job]:
        """With no task running, the jobs are all that /stop can mean."""
        return [job for job in self._running(chat.peer.id) if not turn or job.turn == turn.id]

    def status(self, chat: Chat) -> str:
        return "\n".join(
            chat.words(_RUNNING, id=job.id, seconds=round(time.time() - job.started_at), command=job.label)
            for job in self._running(chat.peer.id)
        )

    async def close(self) -> None:
        """Their rows stay open, so the next start reports them."""
        for job, task in self._tasks.items():
            log.error("job %d is ended, because athlete is exiting", job)
            task.cancel()
        await asyncio.gather(*self._tasks.values(), return_exceptions=True)

    def start(self, context: Context, command: str, seconds: float, *, outside_sandbox: bool) -> Job:
        peer = context.turn.peer
        if len(self._running(peer)) >= MAX_RUNNING:
            raise ToolError("TOO_MANY_JOBS", f"{MAX_RUNNING} jobs are running already.", "End one, or wait for one.")
        name = f"job-{os.urandom(4).hex()}.log"
        columns = {"turn": context.turn.id, "command": command, "log": str(context.boundary.temporary / name)}
        job = self.get(peer, self._db.insert("jobs", peer=peer, started_at=time.time(), **columns))
        shell = Shell(context.boundary, self._toolbox.sandbox, context.secrets)
        # `wait` keeps the job alive for what it starts with &.
        script = f'exec >"$TMPDIR"/{name} 2>&1; export PYTHONUNBUFFERED=1; trap wait EXIT; eval {shlex.quote(command)}'
        task = asyncio.create_task(self._run(job, shell, script, min(seconds, MAX_SECONDS), outside_sandbox))
        self._tasks[job.id] = task
        task.add_done_callback(lambda _: self._tasks.pop(job.id))
        return job

    def get(self, peer: str, number: int) -> Job:
        if not (row := self._db.row("SELECT * FROM jobs WHERE peer = ? AND id = ?", peer, number)):
            raise ToolError("NO_SUCH_JOB", f"There is no job {number} in this chat.", "job_status lists them.")
        return Job(*row)

    def recent(self, peer: str) -> list[Job]:
        sql = "SELECT * FROM jobs WHERE peer = ? ORDER BY ending IS NULL DESC, id DESC LIMIT 20"
        return [Job(*row) for row in self._db.rows(sql, peer)]

    async def wait(self, job: Job, seconds: float | None) -> None:
        if task := self._tasks.get(job.id):
            await asyncio.wait([task], timeout=seconds)

    async def end(self, job: Job) -> None:
        self._close_row(job, "ended by job_stop")
        if task := self._tasks.get(job.id):
            task.cancel()
        await self.wait(job, None)

    def tail(self, job: Job) -> str:
        with contextlib.suppress(OSError, ToolError), disk.reading(Path(job.log)) as file:
            # Masked before it is cut, or the cut could leave half a secret.
            file.seek(max(os.fstat(file.fileno()).st_size - 2 * TAIL_BYTES, 0))
            return self._toolbox.secrets.mask(file.read(2 * TAIL_BYTES).decode(errors="replace"))[-TAIL_BYTES:].strip()
        return ""

    async def _run(self, job: Job, shell: Shell, script: str, seconds: float, outside_sandbox: bool) -> None:
        running = asyncio.create_task(
            shell.run(script, seconds, pipefail=False, read_only=False, outside_sandbox=outside_sandbox)
        )
        try:
            while not running.done() and not _is_flooded(job):
                await asyncio.wait([running], timeout=0.5)
            if not running.done():
                ending = "killed after 256 MB of output"
            elif error := running.exception():
                ending = one_line(str(error), 200)
            else:
                ran = running.result()
                ending = " ".join([f"exit code {ran.status}" if ran.ending == "exit" else "timed out", *ran.notes])
        finally:
            running.cancel()
            await asyncio.wait([running])
            await shell.close()
        self._end(job, ending, _ENDED)

    def _end(self, job: Job, ending: str, phrase: tuple[str, str]) -> None:
        log.info("%s: job %d ended: %s", job.peer, job.id, ending)
        chat = self.chat(job.peer)
        tail = self.tail(job)
        with self._db.transaction():
            if self._close_row(job, ending):
                news = chat.words(phrase, id=job.id, ending=ending, command=job.label)
                note = f"Job {job.id} has ended ({ending}), and the user was told. Its output ends:"
                chat.announce(news, f"{note}\n{as_data('the job', tail[-1500:])}")

    def _close_row(self, job: Job, ending: str) -> bool:
        return self._db.run("UPDATE jobs SET ending = ? WHERE id = ? AND ending IS NULL", ending, job.id).rowcount > 0

    def _running(self, peer: str) -> list[Job]:
        return [Job(*row) for row in self._db.rows("SELECT * FROM jobs WHERE peer = ? AND ending IS NULL", peer)]


def _is_flooded(job: Job) -> bool:
    with contextlib.suppress(OSError):
        return os.lstat(job.log).st_size > MAX_LOG
    return False
