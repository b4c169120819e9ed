"""Hands a session's thread to the official CLI for as long as that runs."""

from __future__ import annotations

import asyncio
import contextlib
import os
import signal

from athlete.events import Listener, TurnRequest
from athlete.runtimes.bridge.host import Host
from athlete.runtimes.bridge.instructions import NOTE
from athlete.runtimes.bridge.pool import Claim
from athlete.runtimes.bridge.program import Json
from athlete.runtimes.codex.confinement import Confinement
from athlete.runtimes.codex.runtime import CodexRuntime
from athlete.runtimes.codex.setup import Setup, flags
from athlete.tools.errors import ToolError

_WITH_VALUE = (
    *("-c", "--config", "--enable", "--disable", "-m", "--model", "-p", "--profile", "-s", "--sandbox", "-C", "--cd"),
    *("-a", "--ask-for-approval", "-i", "--image", "--add-dir", "--local-provider", "--remote", "--color"),
    *("-o", "--output-last-message", "--output-schema"),
)
_OTHER_COMMANDS = (
    *("agents", "review", "login", "logout", "mcp", "plugin", "app-server", "remote-control", "completion", "update"),
    *("doctor", "sandbox", "debug", "apply", "a", "queue", "archive", "delete", "migrate-rollouts", "unarchive"),
    *("fork", "cloud", "exec-server", "features", "help", "resume"),
)
_TERMINAL = ("TERM", "COLORTERM", "TERM_PROGRAM", "TMUX", "TMUX_PANE", "EDITOR", "VISUAL", "DISPLAY", "WAYLAND_DISPLAY")
_UNATTENDED = ("NO_COLOR", "PAGER", "GIT_EDITOR", "GIT_TERMINAL_PROMPT")
_IN_TERMINAL = f"{NOTE} The user may write from a terminal too. athlete's tools, such as send_file, do not work there."


def _first_word(arguments: list[str], start: int = 0) -> tuple[int, str]:
    """The place and text of the first argument that is no option."""
    while start < len(arguments) and arguments[start].startswith("-") and arguments[start] != "-":
        start += 2 if arguments[start] in _WITH_VALUE else 1
    return (start, arguments[start]) if start < len(arguments) else (len(arguments), "")


def place_of_thread(arguments: list[str]) -> int | None:
    """Where `resume THREAD` goes. None if the arguments ask for something else, or name a thread themselves."""
    place, word = _first_word(arguments)
    if word in ("exec", "e"):
        place, word = _first_word(arguments, place + 1)
    return None if word in _OTHER_COMMANDS or {"-h", "--help", "-V", "--version"} & set(arguments) else place


async def hand_over(runtime: CodexRuntime, turn: TurnRequest, listener: Listener, arguments: list[str]) -> int:
    """Call under the session's lock. Returns the CLI's status."""
    claim = Claim(runtime.setup.toolbox.workspace.state, turn.session)
    await claim.take()
    try:
        return await run_cli(runtime, turn, listener, arguments, place_of_thread(arguments))
    finally:
        claim.release()


async def run_cli(
    runtime: CodexRuntime, turn: TurnRequest, listener: Listener, arguments: list[str], place: int | None = None
) -> int:
    """Under the same boundary as a chat's turn, and with a `place` on the session's thread."""
    async with runtime.hosting(turn, listener) as host:
        confinement = Confinement(runtime.setup, host.context.boundary)
        async with confinement.watched(listener):
            if place is not None:
                await _make_resumable(runtime, host, confinement)
                arguments = [*arguments[:place], "resume", host.session.thread, *arguments[place:]]
            return await _run(runtime.setup, [*flags(_settings(host, confinement)), *arguments])


def _settings(host: Host, confinement: Confinement) -> Json:
    boundary, settings = host.context.boundary, confinement.settings(host.model)
    with contextlib.suppress(ToolError):  # no turn of athlete's brings them here, so Codex may read them itself
        boundary.readable("AGENTS.md")
        boundary.readable("AGENTS.override.md")
        del settings["project_doc_max_bytes"]
    if host.context.shell.has_sandbox:
        settings["approval_policy"] = confinement.approval_policy
    else:  # athlete is not there to judge each command, so Codex keeps its own sandbox
        settings["default_permissions"] = ":read-only" if boundary.workspace.read_only else ":workspace"
    return settings | {"features.daemon_auto_start": False}  # a daemon would keep the thread after the CLI has gone


async def _make_resumable(runtime: CodexRuntime, host: Host, confinement: Confinement) -> None:
    """A thread that the CLI started would lack athlete's tools for good, and one that holds nothing is not saved."""
    server = await runtime.open_thread(host, confinement)
    try:
        if not host.session.has_history:
            note = {"type": "message", "role": "developer", "content": [{"type": "input_text", "text": _IN_TERMINAL}]}
            await server.call("thread/inject_items", threadId=host.session.thread, items=[note])
            host.made_history()
    finally:
        await server.close()


async def _run(setup: Setup, arguments: list[str]) -> int:
    command = [str(setup.program()), *arguments]
    variables = {name: value for name, value in setup.variables().items() if name not in _UNATTENDED}
    variables |= {name: os.environ[name] for name in _TERMINAL if name in os.environ}
    process = await asyncio.create_subprocess_exec(*command, cwd=setup.toolbox.workspace.folder, env=variables)

    def pass_on(number: int, _: object) -> None:
        with contextlib.suppress(ProcessLookupError):
            os.kill(process.pid, number)

    signal.signal(signal.SIGINT, lambda *_: None)  # Ctrl-C reaches the CLI too, and is its to handle
    signal.signal(signal.SIGTERM, pass_on)
    status = await process.wait()
    return status if status >= 0 else 128 - status
