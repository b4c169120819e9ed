"""Reads `mcp.json`, in the `mcpServers` form that other hosts use. A bad entry is reported and skipped."""

from __future__ import annotations

import json
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from urllib.parse import parse_qsl, urlsplit

from pydantic import ConfigDict, TypeAdapter, ValidationError

_SECRET_NAME = re.compile(r"TOKEN|SECRET|PASS|_PWD|AUTH|KEY|CREDENTIAL|COOKIE|(^|_)PAT$", re.IGNORECASE)
_VARIABLE = re.compile(r"\$\{(?:env:)?(\w+)(?::-([^}]*))?\}")


@dataclass(frozen=True)
class McpServer:
    __pydantic_config__ = ConfigDict(coerce_numbers_to_str=True)

    command: str = ""
    args: list[str] = field(default_factory=list)
    env: dict[str, str] = field(default_factory=dict)
    cwd: str = ""
    url: str = ""
    headers: dict[str, str] = field(default_factory=dict)
    sandbox: bool | None = None
    """By default, only where it names something in the allowed roots."""
    timeout_seconds: float = 120

    def secrets(self) -> list[str]:
        named = [*self.env.items(), *self.headers.items(), *zip(self.args, self.args[1:], strict=False)]
        named += [(name, value) for name, _, value in (argument.partition("=") for argument in self.args)]
        found = []
        for text in (self.url, *self.args, *self.env.values()):
            found += re.findall(r"://[^/:@\s]*:([^/\s]+)@", text)
        named += parse_qsl(self.url.partition("?")[2])
        values = [value for name, value in named if _SECRET_NAME.search(name)]
        values += [
            part.strip() for value in values for part in re.findall(r"[\s=]([^\s=;]{12,})", value)
        ]  # after "Bearer", say
        return found + [value for value in values if not value.startswith(("/", "-"))]  # not a key's path, or a flag


def servers_in(text: str, path: Path, variables: Mapping[str, str], problems: list[str]) -> dict[str, McpServer]:
    try:
        document = _parsed(text) if text.strip() else {"mcpServers": {}}
    except (ValueError, RecursionError) as error:
        line = re.search(r":(\d+) ", str(error))  # its own words could quote a secret
        problems.append(f"{path} is not JSON{f' at line {line[1]}' if line else ''}, so its servers are off.")
        return {}
    sections = {key.lower(): value for key, value in document.items()} if isinstance(document, dict) else {}
    if not isinstance(entries := sections.get("mcpservers", sections.get("servers")), dict):
        problems.append(f'{path} has no "mcpServers" object, so no server is on.')
        return {}
    servers = {}
    for name, entry in entries.items():
        try:
            if server := _server(entry, variables):
                servers[re.sub(r"[^A-Za-z0-9_-]", "_", name)[:24]] = server
        except ValueError as error:
            problems.append(f"{path}: the server {name} is off: {error}.")
    if len(servers) < len({name for name in entries if re.sub(r"[^A-Za-z0-9_-]", "_", name)[:24] in servers}):
        problems.append(f"{path}: give the servers names that differ in their first 24 ASCII letters and digits.")
    return servers


def _parsed(text: str) -> Any:
    try:
        return json.loads(text)
    except ValueError:
        import json5  # slow, and takes comments and trailing commas

        return json5.loads(text)


def _server(entry: Any, variables: Mapping[str, str]) -> McpServer | None:
    if not isinstance(entry, dict):
        raise ValueError("it is not an object")
    fields = {key.lower(): value for key, value in entry.items() if value is not None}
    if fields.get("disabled") is True or fields.get("enabled") is False:
        return None
    if fields.get("type") == "sse":
        raise ValueError("the old SSE transport is not supported; use its streamable HTTP address")
    try:
        server = TypeAdapter(McpServer).validate_python(_expanded(fields, variables))
    except ValidationError as invalid:
        error = invalid.errors()[0]
        raise ValueError(f"{'.'.join(map(str, error['loc']))} {error['msg'].removeprefix('Input ')}") from None
    if bool(server.command) == bool(server.url):
        raise ValueError("it needs either a command or a url")
    if server.url and urlsplit(server.url).scheme not in ("http", "https"):
        raise ValueError("its url must start with http:// or https://")
    return server


def _expanded(value: Any, variables: Mapping[str, str]) -> Any:
    def lookup(match: re.Match[str]) -> str:
        if (found := variables.get(match[1]) or match[2]) is None:
            raise ValueError(f"the variable {match[1]} is not set")
        return found

    if isinstance(value, dict):
        return {key: _expanded(each, variables) for key, each in value.items()}
    if isinstance(value, list):
        return [_expanded(each, variables) for each in value]
    return _VARIABLE.sub(lookup, value) if isinstance(value, str) else value
