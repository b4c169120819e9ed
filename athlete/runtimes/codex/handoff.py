"""Hands a session's thread to the official CLI for as long as that runs."""

from __future__ import annotations

import asyncio
import contextlib
import os
import signal

from athlete.events import Listener, TurnRequest
from athlete.runtimes.bridge import offer
from athlete.runtimes.bridge.host import Host
from athlete.runtimes.bridge.instructions import NOTE
from athlete.runtimes.bridge.pool import Claim
from athlete.runtimes.codex.confinement import Confinement
from athlete.runtimes.codex.runtime import CodexRuntime
from athlete.runtimes.codex.setup import Setup, flags

_ON_A_THREAD = ("exec", "e", "resume")
_OTHER_COMMANDS = (
    *("agents", "review", "login", "logout", "mcp", "plugin", "app-server", "remote-control", "completion", "update"),
    *("doctor", "sandbox", "debug", "apply", "a", "queue", "archive", "delete", "migrate-rollouts", "unarchive"),
    *("fork", "cloud", "exec-server", "features", "help"),
)
_TERMINAL = ("TERM", "COLORTERM", "TERM_PROGRAM", "TMUX", "TMUX_PANE", "EDITOR", "VISUAL", "DISPLAY", "WAYLAND_DISPLAY")
_UNATTENDED = ("NO_COLOR", "PAGER", "GIT_EDITOR", "GIT_TERMINAL_PROMPT")
_IN_TERMINAL = f"{NOTE} The user may write from a terminal too. athlete's tools, such as send_file, do not work there."


def wants_thread(arguments: list[str]) -> bool:
    asks_about_codex = {"-h", "--help", "-V", "--version"} & set(arguments)
    return not (asks_about_codex or (arguments and arguments[0] in _OTHER_COMMANDS))


def _on_thread(arguments: list[str], thread: str) -> list[str]:
    command, rest = (arguments[0], arguments[1:]) if arguments and arguments[0] in _ON_A_THREAD else ("", arguments)
    if command == "resume" or (command and "resume" in rest):  # the user names one
        return arguments
    return ["exec", "resume", thread, *rest] if command else ["resume", thread, *rest]


async def hand_over(runtime: CodexRuntime, turn: TurnRequest, listener: Listener, arguments: list[str]) -> int:
    """Call under the session's lock. Returns the CLI's status."""
    setup = runtime.setup
    claim = Claim(setup.toolbox.workspace.state, turn.session)
    await claim.take()
    try:
        async with setup.toolbox.open(turn, listener, []) as kit:
            offer.guard_settings(kit.context.boundary)
            host = Host(kit, runtime.records(turn.session), runtime.title)
            confinement = Confinement(setup, kit.context.boundary)
            async with confinement.watched():
                await _make_resumable(runtime, host, confinement)
                settings = confinement.settings(host.model)
                del settings["project_doc_max_bytes"]
                # The shared daemon would keep the thread after the CLI has gone.
                settings["features.daemon_auto_start"] = False
                return await run_cli(setup, [*flags(settings), *_on_thread(arguments, host.session.thread)])
    finally:
        claim.release()


async def _make_resumable(runtime: CodexRuntime, host: Host, confinement: Confinement) -> None:
    """A thread that the CLI started would lack athlete's tools for good, and one that holds nothing is not saved."""
    server = await runtime.open_thread(host, confinement)
    try:
        if not host.session.has_history:
            note = {"type": "message", "role": "developer", "content": [{"type": "input_text", "text": _IN_TERMINAL}]}
            await server.call("thread/inject_items", threadId=host.session.thread, items=[note])
            host.session.has_history = True
            host.save_session()
    finally:
        await server.close()


async def run_cli(setup: Setup, arguments: list[str]) -> int:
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
