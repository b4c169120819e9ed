"""Each setting's value and origin, for `athlete config`."""

from __future__ import annotations

import re
from pathlib import Path

from pydantic import SecretStr

from athlete.config.load import gather, load_settings, variable
from athlete.config.settings import VARIABLES


def settings_in(project: Path) -> tuple[dict[str, dict[str, str]], list[str]]:
    settings, warnings = load_settings(project)
    origins, secrets = gather(project).origins, settings.secrets()

    def shown(value: object) -> str:
        text = ",".join(value) if isinstance(value, tuple) else "" if value is None else str(value)
        return "********" if isinstance(value, SecretStr) else secrets.mask(re.sub(r"://[^/]*@", "://********@", text))

    rows = {
        variable(field): {"value": shown(getattr(settings, field)), "from": origins.get(field, "default")}
        for field in VARIABLES
    }
    for name, server in settings.mcp_servers.items():  # its arguments, path and headers can hold anything
        rows[f"mcp_{name}"] = {
            "value": shown(server.command or "/".join(server.url.split("?")[0].split("/")[:3])),
            "from": "mcp.json",
        }
    return rows, warnings
