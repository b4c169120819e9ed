"""`athlete`, `athlete resume` and `athlete run`."""

from __future__ import annotations

import contextlib
import logging
import secrets
import sys
from collections.abc import Iterator
from pathlib import Path

from athlete.cli import running
from athlete.cli.agent import Agent
from athlete.cli.project import Project, checked, is_attended, opened
from athlete.config.load import MODEL_SETTINGS
from athlete.errors import SetupError
from athlete.gateway.lock import single_instance
from athlete.gateway.session_map import OWNER
from athlete.gateway.sessions import Sessions
from athlete.gateway.turns import Turns
from athlete.terminal.plain import PlainChannel, Task

STOPPED = 130


def converse(folder: Path, resume: str | None, prompt: str | None = None, *, as_json: bool = False) -> int:
    """A chat, or with a prompt one task. `resume` names a session, or is empty for the latest. Returns the status."""
    if is_attended() and not as_json:
        from athlete.operating.wizard import Wizard

        Wizard(checked(folder)).fill_in("")
    with opened(folder, MODEL_SETTINGS) as project, _own_chat(project, resume) as (chat, opening):
        settings, sent = project.settings, project.state.sent(OWNER)
        task = None if prompt is None else Task.read(prompt)
        plain = PlainChannel(settings, chat, sent, opening, task, as_json)

        async def job(agent: Agent) -> None:
            if task or not is_attended():
                return await running.attend(project, agent, plain, plain.observe)
            from athlete.terminal.interactive import InteractiveChannel

            health = agent.runtime.health()
            greeting = f"{health.model} · {project.workspace.folder} · {health.protection}"
            return await running.attend(project, agent, InteractiveChannel(settings, chat, sent, opening, greeting))

        running.run(project, {"terminal": job}, logging.ERROR)
        if turn := Turns(project.db, f"terminal:{chat}").open():
            print(f"athlete: the task is unfinished. To go on: athlete resume {turn.session}", file=sys.stderr)
            return 1 if task else 0
    outcome = plain.last_end.outcome if plain.last_end and task else "done"
    return {"done": 0, "stopped": STOPPED}.get(outcome, 1)


@contextlib.contextmanager
def _own_chat(project: Project, resume: str | None) -> Iterator[tuple[str, list[str]]]:
    """A chat's name, and the commands that put it in the session. One that was left in that session is taken over,
    with whatever it had not finished."""
    sessions = Sessions(project.db, OWNER)
    if (found := None if resume is None else sessions.find(resume)) is None and resume is not None:
        raise SetupError(f"No session matches {resume}. See athlete sessions." if resume else "No session to resume.")
    for chat in [*(sessions.chats_in(found.id, "terminal") if found else []), secrets.token_hex(4)]:
        pid_file = project.state.terminal_pid_file(chat)
        with contextlib.ExitStack() as held:
            try:
                held.enter_context(single_instance(pid_file, "athlete"))
            except SetupError:  # still open in another terminal
                continue
            yield chat, [f"/resume {found.id}"] if found else []
            with contextlib.suppress(OSError):
                pid_file.unlink()
            return
