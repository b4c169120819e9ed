"""How a stdio server is started: where, with which variables, and whether in the sandbox."""

from __future__ import annotations

import os
import shutil
from dataclasses import dataclass
from pathlib import Path

from athlete.config.mcp import McpServer
from athlete.host import trusted_program, within
from athlete.tools.boundary import Boundary
from athlete.tools.errors import ToolError
from athlete.tools.sandbox.plants import Watch
from athlete.tools.shell import environment
from athlete.tools.toolbox import Toolbox

BROWSER = "playwright"
BROWSER_PACKAGE = "@playwright/mcp@0.0.88"
_OUTPUT = "{athlete:output}"  # stands for a folder that the person's file tools can read
_CHROMES = ("chromium", "chromium-browser", "google-chrome", "google-chrome-stable")


@dataclass(frozen=True)
class Launch:
    command: list[str]
    variables: dict[str, str]
    folder: Path
    watch: Watch | None
    """Only for a server in the sandbox."""


def browser(toolbox: Toolbox) -> McpServer:
    roots = toolbox.workspace.roots
    installed = trusted_program("playwright-mcp", roots)
    command, *args = [installed] if installed else ["npx", "--yes", BROWSER_PACKAGE]
    args += ["--headless", "--isolated", "--file-paths", "absolute", "--output-dir", _OUTPUT]
    if chrome := next(filter(None, (trusted_program(name, roots) for name in _CHROMES)), None):
        args += ["--executable-path", chrome]
    if toolbox.sandbox or (hasattr(os, "geteuid") and os.geteuid() == 0):  # Chromium's own does not start there
        args.append("--no-sandbox")
    return McpServer(command, args, sandbox=True)


def prepare(server: McpServer, toolbox: Toolbox, boundary: Boundary) -> Launch:
    """A server that runs or serves the project's files is sandboxed, since the agent can change those. Any other is
    the owner's own program, and is kept away from them."""
    workspace = boundary.workspace
    words = [os.path.expanduser(word) for word in (server.command, server.cwd, *server.args) if word]
    places = [Path(os.path.abspath(workspace.folder / word.rpartition("=")[2])) for word in words]
    places = [place for place in places if os.path.lexists(place)]
    in_project = any(within(each, workspace.roots) for place in places for each in (place, place.resolve()))
    sandbox = toolbox.sandbox if (in_project if server.sandbox is None else server.sandbox) else None
    folder = workspace.folder / os.path.expanduser(server.cwd) if in_project or sandbox or server.cwd else Path.home()
    program = words[0] if os.path.dirname(words[0]) else trusted_program(words[0], () if sandbox else workspace.roots)
    if not (program and shutil.which(program := str(folder / program))):
        raise ToolError("MCP_UNAVAILABLE", f"{server.command} is not installed, or not on PATH.", "Tell the user.")
    boundary.temporary.mkdir(parents=True, exist_ok=True)
    variables = environment.for_commands(toolbox.secrets) | {"TMPDIR": str(boundary.temporary)}
    output = boundary.results / "mcp"
    output.mkdir(parents=True, exist_ok=True)
    args = [str(output) if word == _OUTPUT else word for word in server.args]
    if not sandbox:
        return Launch([program, *args], variables | server.env, folder, None)
    cell = sandbox.cell(boundary, [Path(program), *filter(os.path.isfile, places)], [output])
    # The shell stays as process 1, which a server does not expect to be.
    enter = ["/bin/sh", "-c", 'cd "$0" && "$@"; exit', str(folder)]
    return Launch([*cell.wrapper, *enter, program, *args], variables | cell.variables | server.env, folder, cell.watch)
