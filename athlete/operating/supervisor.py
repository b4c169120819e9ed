"""Hands `athlete serve` to systemd or launchd, which only start it and start it again."""

from __future__ import annotations

import hashlib
import os
import plistlib
import re
import shlex
import subprocess
import sys
from pathlib import Path

from athlete.config import load, user_config_folder
from athlete.errors import SetupError
from athlete.operating.channels import set_up

_PASSED_ON = re.compile(r"PATH|LANG|XDG_CONFIG_HOME|(HTTPS?|ALL|NO)_PROXY|SSL_CERT_(FILE|DIR)", re.IGNORECASE)
_UNIT = """\
[Unit]
Description=athlete ({name})
StartLimitIntervalSec=0

[Service]
ExecStart={command}
Environment={variables}
Restart=always
RestartSec=10

[Install]
WantedBy=default.target
"""


def install(project: Path) -> str:
    _require_saved_settings(project)
    path = _file(project)
    command = [sys.executable, "-P", "-m", "athlete", "-C", str(project), "serve"]
    variables = {name: value for name, value in os.environ.items() if _PASSED_ON.fullmatch(name)}
    if sys.platform == "darwin":
        agent = {"Label": path.stem, "ProgramArguments": command, "EnvironmentVariables": variables, "KeepAlive": True}
        content = plistlib.dumps(agent)
        steps, more = [["launchctl", "bootstrap", f"gui/{os.getuid()}", str(path)]], ""
    else:
        content = _UNIT.format(
            name=path.stem,
            command=" ".join([_quoted(command[0]), *(_quoted(word).replace("$", "$$") for word in command[1:])]),
            variables=" ".join(_quoted(f"{name}={value}") for name, value in variables.items()),
        ).encode()
        steps = [
            ["systemctl", "--user", *words]
            for words in (["daemon-reload"], ["enable", path.name], ["restart", path.name])
        ]
        more = "\nTo keep it running while you are logged out: loginctl enable-linger"
    path.parent.mkdir(parents=True, exist_ok=True)
    path.touch(0o600)  # a proxy's address can hold a password
    path.write_bytes(content)
    if problem := next(filter(None, map(_failure, steps)), ""):
        by_hand = " && ".join(map(shlex.join, steps))
        raise SetupError(f"Wrote {path}, but could not start it: {problem}", f"To start it: {by_hand}{more}")
    return f"Wrote {path}, and started it. See athlete status and athlete logs.{more}"


def uninstall(project: Path) -> str:
    if not (path := _file(project)).exists():
        raise SetupError(f"No service is installed for {project}.")
    is_mac = sys.platform == "darwin"
    step = (
        ["launchctl", "bootout", f"gui/{os.getuid()}/{path.stem}"]
        if is_mac
        else ["systemctl", "--user", "disable", "--now", path.name]
    )
    stopped = not _failure(step)
    path.unlink()
    return f"Removed {path}." + ("" if stopped else f" If it still runs, stop it with: {shlex.join(step)}")


def _require_saved_settings(project: Path) -> None:
    """The service would otherwise run with other settings than the owner has tried, such as without read-only."""
    settings, _ = load.load_settings(project, load.MODEL_SETTINGS)
    saved, current = load.gather(project, environment=False).values, load.gather(project).values
    if unsaved := [load.variable(field) for field, value in current.items() if saved.get(field) != value]:
        raise SetupError(
            f"A service does not see your shell's variables. Put {', '.join(unsaved)} in {load.settings_file(project)}."
        )
    if not any(getattr(settings, platform.allow_list) for platform in set_up(settings.model_fields_set)):
        raise SetupError("No channel is set up and paired. Run athlete init.")


def _file(project: Path) -> Path:
    words = re.sub(r"[^A-Za-z0-9]+", "-", project.name).strip("-")[:40] or "project"
    name = f"athlete-{words}-{hashlib.sha256(os.fsencode(project)).hexdigest()[:6]}"
    if sys.platform == "darwin":
        return Path.home() / "Library" / "LaunchAgents" / f"{name}.plist"
    if sys.platform == "win32":
        raise SetupError("Windows has neither systemd nor launchd. Have Task Scheduler run athlete serve.")
    return user_config_folder().parent / "systemd" / "user" / f"{name}.service"


def _quoted(word: str) -> str:
    return '"' + word.replace("\\", "\\\\").replace('"', '\\"').replace("\n", "\\n").replace("%", "%%") + '"'


def _failure(command: list[str]) -> str:
    try:
        ran = subprocess.run(command, capture_output=True, stdin=subprocess.DEVNULL, check=False)
    except OSError as error:
        return f"{command[0]}: {error.strerror}"
    return (ran.stderr.decode(errors="replace").strip() or f"{command[0]} failed") if ran.returncode else ""
