"""Gathers settings from the environment and the two settings files, and explains what is wrong with them."""

from __future__ import annotations

import contextlib
import difflib
import io
import os
import subprocess
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path

import platformdirs
from dotenv.parser import parse_stream
from pydantic import ValidationError

from athlete.config import mcp
from athlete.config.settings import VARIABLES, Settings
from athlete.errors import SetupError
from athlete.host import trusted_program
from athlete.store import write_durably
from athlete.text import decode

PREFIX = "ATHLETE_"
ENVIRONMENT = "the environment"
MODEL_SETTINGS = ("base_url", "model")
MAX_FILE_BYTES = 2**20


def user_config_folder() -> Path:
    return platformdirs.user_config_path("athlete", appauthor=False)


@dataclass(frozen=True)
class Found:
    """Settings as they were typed, by field."""

    values: dict[str, str]
    origins: dict[str, str]
    variables: dict[str, str]
    """All names, athlete's or not."""

    def missing(self, required: Collection[str]) -> list[str]:
        has_own_login = self.values.get("runtime", "native").lower() != "native"
        return [each for each in required if each not in self.values and not (has_own_login and each in MODEL_SETTINGS)]


def settings_file(project: Path) -> Path:
    return project / ".athlete" / ".env"


def gather(project: Path, *, environment: bool = True) -> Found:
    sources = [(str(path), _read(path)) for path in (user_config_folder() / ".env", settings_file(project))]
    found = Found({}, {}, {})
    for origin, variables in [*sources, (ENVIRONMENT, dict(os.environ) if environment else {})]:
        found.variables.update(variables)
        for name, value in variables.items():
            if name.upper().startswith(PREFIX) and (value := value.strip().strip("“”‘’")):
                field = name[len(PREFIX) :].lower()
                found.values[field], found.origins[field] = value, origin
    return found


def load_settings(project: Path, required: Collection[str] = ()) -> tuple[Settings, list[str]]:
    """The settings, and warnings about what was left out. Raises with one line for each problem."""
    _refuse_tracked_state(project)
    found, file = gather(project), settings_file(project)
    warnings = [_unknown(field, found.origins[field]) for field in found.values if field not in VARIABLES]
    servers: dict[str, mcp.McpServer] = {}
    for path in (user_config_folder() / "mcp.json", file.with_name("mcp.json")):
        servers |= mcp.servers_in(_text(path), path, found.variables, warnings)
    problems = [
        f"{variable(field)} is not set. Set it to {Settings.model_fields[field].description}, "
        f"in the environment or in {file}."
        for field in found.missing(required)
    ]
    try:
        settings = Settings.model_validate(found.values | {"mcp_servers": servers})
    except ValidationError as invalid:
        problems += [f"{variable(field)} (from {found.origins[field]}) {reason}." for field, reason in reasons(invalid)]
    if problems:
        raise SetupError(*problems, *warnings)
    return settings, warnings


def reasons(invalid: ValidationError) -> list[tuple[str, str]]:
    return [
        (str(error["loc"][0]), error["msg"].removeprefix("Value error, ").removeprefix("Input "))
        for error in invalid.errors()
    ]


def save(project: Path, values: dict[str, str]) -> None:
    """Add to the project's settings file, whose later lines win. Its folder must exist."""
    path = settings_file(project)
    quoted = {field: value.replace("\\", "\\\\").replace("'", "\\'") for field, value in values.items()}
    lines = [
        _text(path).replace("\r\n", "\n").rstrip(),
        *(f"{variable(field)}='{value}'" for field, value in quoted.items()),
    ]
    draft = (real := path.resolve()).with_name(f"{real.name}.new")
    write_durably(draft, ("\n".join(filter(None, lines)) + "\n").encode())
    draft.replace(real)


def variable(field: str) -> str:
    return PREFIX + field.upper()


def _unknown(field: str, origin: str) -> str:
    close = difflib.get_close_matches(field, VARIABLES, n=1)
    hint = f" Did you mean {variable(close[0])}?" if close else ""
    return f"{variable(field)} (from {origin}) is not a setting.{hint}"


def _text(path: Path) -> str:
    try:
        if path.stat().st_size > MAX_FILE_BYTES:
            raise SetupError(f"{path} is over 1 MB, so it is not a settings file.")
        text, _ = decode(path.read_bytes())
    except (FileNotFoundError, NotADirectoryError):
        return ""
    except OSError as error:
        raise SetupError(f"{path} cannot be read: {error.strerror}.") from None
    with contextlib.suppress(OSError):  # a read-only mount, or a file that someone else manages
        path.chmod(0o600)
    return text


def _read(path: Path) -> dict[str, str]:
    variables = {}
    for binding in parse_stream(io.StringIO(_text(path), newline=None)):
        line = binding.original.string
        if binding.key and binding.value is not None:
            variables[binding.key] = binding.value
        elif (binding.error or binding.key) and PREFIX in line.upper():
            # The line itself is not shown: it may hold a secret.
            number = binding.original.line + line[: len(line) - len(line.lstrip())].count("\n")
            raise SetupError(f"{path}, line {number}: expected NAME=value, with any quotes closed.")
    return variables


def _refuse_tracked_state(project: Path) -> None:
    """A cloned repository could otherwise point the bot, and its keys, at a stranger's servers."""
    git = trusted_program("git", [project])
    if not git or not os.path.lexists(project / ".athlete"):
        return
    command = [git, "-c", "core.fsmonitor=false", "-c", "safe.directory=*", "ls-files", "--", ":(icase).athlete"]
    listed = subprocess.run(command, cwd=project, capture_output=True, stdin=subprocess.DEVNULL, check=False)
    if tracked := os.fsdecode(listed.stdout).splitlines():
        raise SetupError(
            f"{tracked[0]} is tracked by git, and settings that came with a repository are refused. "
            "If you wrote it yourself, run: git rm -r --cached .athlete"
        )
