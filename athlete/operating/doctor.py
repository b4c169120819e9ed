"""`athlete doctor`. It takes no lock of a service's and fetches no message, so it can run beside one."""

from __future__ import annotations

import asyncio
import contextlib
import logging
from collections.abc import Awaitable
from pathlib import Path
from urllib.parse import urlsplit

import typer

from athlete import net
from athlete.config import Settings, load_settings
from athlete.config.load import MODEL_SETTINGS, gather, variable
from athlete.errors import SetupError
from athlete.gateway.session_map import OWNER
from athlete.operating import probes
from athlete.operating.channels import PLATFORMS, Platform, set_up
from athlete.runtimes.choice import make_runtime, runtime_problem
from athlete.store import Database, StateFolder
from athlete.text import visible
from athlete.tools.boundary import Workspace
from athlete.tools.errors import ToolError
from athlete.tools.mcp.servers import McpServers
from athlete.tools.toolbox import Toolbox

_COLOURS = {"ok": "green", "note": "yellow", "FAIL": "red"}


def examine(project: Path) -> bool:
    logging.getLogger().addHandler(logging.NullHandler())
    try:
        settings, warnings = load_settings(project)
        state = StateFolder.create(project)
        toolbox = Toolbox(settings, Workspace.create(project, state, settings))
    except SetupError as error:
        return all([_say("FAIL", "settings", line) for line in error.args])  # noqa: C419 - each is printed
    missing = gather(project).missing(MODEL_SETTINGS)
    problems = [*warnings, *(f"{variable(field)} is not set. Run athlete init." for field in missing)]
    results = [_say("FAIL", "settings", problem) for problem in problems] or [_say("ok", "settings", "valid")]
    fix = "" if toolbox.sandbox else ". For one, install bubblewrap and leave ATHLETE_SANDBOX at auto."
    _say("ok" if toolbox.sandbox else "note", "sandbox", toolbox.protection + fix)
    return asyncio.run(_probe(settings, state, toolbox)) and all(results)


async def _probe(settings: Settings, state: StateFolder, toolbox: Toolbox) -> bool:
    async def outcome(subject: str, check: Awaitable[str]) -> bool:
        try:
            return _say("ok", subject, settings.secrets().mask(await check))
        except SetupError as error:
            return _say("FAIL", subject, settings.secrets().mask(" ".join(error.args)))

    servers = McpServers(toolbox)
    checks = {"database": _database(state), "proxy": _proxy(settings), "runtime": _runtime(state, toolbox)}
    if settings.runtime == "native" and settings.base_url:
        checks |= {
            f"model {name}": _model(settings, name) for name in filter(None, (settings.model, settings.fallback_model))
        }
    checks |= {each.name: _channel(settings, each) for each in set_up(settings.model_fields_set)}
    checks |= {f"mcp {name}": _server(servers, name) for name in servers.configured}
    try:
        return all(await asyncio.gather(*(outcome(*each) for each in checks.items())))
    finally:
        await servers.close()


def _say(verdict: str, subject: str, text: str) -> bool:
    typer.echo(f"{typer.style(f'{verdict:<4}', fg=_COLOURS[verdict])}  {subject}: {visible(text)}")
    return verdict != "FAIL"


async def _database(state: StateFolder) -> str:
    with contextlib.closing(Database(state.database)) as db:
        db.check()
    return f"{state.database} is sound"


async def _proxy(settings: Settings) -> str:
    routes = {"HTTPS_PROXY": net.proxy_for(settings.base_url or "https://example.invalid")}
    for platform in PLATFORMS.values():
        if own := platform.proxy and getattr(settings, platform.proxy):
            routes[variable(platform.proxy)] = net.proxy_for("", own.get_secret_value())
    for setting, parts in (used := {name: urlsplit(proxy) for name, proxy in routes.items() if proxy}).items():
        port = parts.port or {"http": 80, "https": 443}.get(parts.scheme, 1080)
        try:
            (await asyncio.wait_for(asyncio.open_connection(parts.hostname, port), 10))[1].close()
        except OSError:
            raise SetupError(
                f"Nothing answers at {parts.hostname}:{port}. Start the proxy, or mend {setting}."
            ) from None
    return f"{' and '.join(used)} can be reached" if used else "none is used"


async def _runtime(state: StateFolder, toolbox: Toolbox) -> str:
    if toolbox.settings.runtime != "native":
        with contextlib.closing(Database(state.database)) as db:
            if problem := await runtime_problem(make_runtime(db, toolbox)):
                raise SetupError(f"{problem} (ATHLETE_RUNTIME)")
    return toolbox.settings.runtime


async def _model(settings: Settings, name: str) -> str:
    await probes.try_model(settings, name)
    return "it answers"


async def _channel(settings: Settings, platform: Platform) -> str:
    identity = await probes.try_channel(settings, platform)
    if not getattr(settings, platform.allow_list):
        raise SetupError(f"{variable(platform.allow_list)} is empty, so nobody is admitted. Run athlete init.")
    return f"connected as {identity.name}"


async def _server(servers: McpServers, name: str) -> str:
    try:
        return f"{len(await servers.tools(name, OWNER))} tools"
    except ToolError as error:
        raise SetupError(f"{error.problem} Mend it in mcp.json, or for playwright see ATHLETE_BROWSER.") from None
