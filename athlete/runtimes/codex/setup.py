"""How Codex is started: which program, with which home, variables and settings."""

from __future__ import annotations

import contextlib
import importlib
import json
import os
import re
from dataclasses import dataclass
from pathlib import Path

from athlete.host import trusted_program
from athlete.runtimes.bridge import program
from athlete.runtimes.bridge.program import Json
from athlete.tools.toolbox import Toolbox

_KEY = "ATHLETE_CODEX_KEY"
_SETTINGS: Json = {
    "features.default_mode_request_user_input": True,
    "features.unbounded_connection_retries": False,  # or an unreachable model keeps a turn open for ever
    "features.shell_snapshot": False,  # it would hand commands what the user's profile exports
    "features.goals": False,  # these two start turns that no chat is listening to
    "features.memories": False,
    "features.apps": False,
    "features.plugins": False,
    "allow_login_shell": False,
    "tools.update_plan.enabled": True,
    "suppress_unstable_features_warning": True,
    "check_for_update_on_startup": False,
    "analytics.enabled": False,
}


@dataclass(frozen=True)
class Setup:
    toolbox: Toolbox

    @property
    def home(self) -> Path:
        return self.toolbox.workspace.state.path / "codex"

    def program(self) -> Path:
        """The extra's, whose version athlete was tested with, or else the user's own."""
        with contextlib.suppress(ImportError, FileNotFoundError):
            return Path(importlib.import_module("codex_cli_bin").bundled_codex_path())
        if found := trusted_program("codex", self.toolbox.workspace.roots):
            return Path(found)
        raise program.missing("codex")

    def variables(self) -> dict[str, str]:
        """Also makes the home."""
        settings = self.toolbox.settings
        (temporary := self.home / "scratch").mkdir(parents=True, exist_ok=True)
        own = {"CODEX_HOME": str(self.home), "TMPDIR": str(temporary)}
        if settings.api_key:
            own[_KEY] = settings.api_key.get_secret_value()
        elif program.has_own_login(self.toolbox):
            # A link and not a copy, since a login's token can be renewed only once.
            login = Path(os.environ.get("CODEX_HOME") or Path.home() / ".codex").absolute() / "auth.json"
            if login.is_file():
                with contextlib.suppress(OSError):  # this assistant has its own
                    (self.home / "auth.json").symlink_to(login)
        return program.variables(self.toolbox) | own

    def settings(self, model: str = "") -> Json:
        settings, workspace = self.toolbox.settings, self.toolbox.workspace
        chosen = _SETTINGS | ({"model": name} if (name := model or settings.model) else {})
        chosen["projects"] = untrusted(workspace.state.path.parent, *workspace.roots)
        if not program.has_own_login(self.toolbox):
            url = (settings.base_url or "https://api.openai.com").removesuffix("/responses")
            provider = {"name": "athlete", "base_url": url if re.search(r"/v\d+$", url) else f"{url}/v1"}
            provider |= {"wire_api": "responses"} | ({"env_key": _KEY} if settings.api_key else {})
            chosen |= {"model_provider": "athlete"} | {f"model_providers.athlete.{k}": v for k, v in provider.items()}
        return chosen


def untrusted(*folders: Path) -> Json:
    """Codex obeys a trusted project's `.codex/`, whose hooks, rules and servers run outside the sandbox."""
    return {str(folder): {"trust_level": "untrusted"} for folder in folders}


def flags(settings: Json) -> list[str]:
    return [word for name, value in settings.items() for word in ("-c", f"{name}={_toml(value)}")]


def _toml(value: object) -> str:
    if isinstance(value, dict):
        return "{" + ",".join(f"{_toml(name)}={_toml(each)}" for name, each in value.items()) + "}"
    return json.dumps(value, ensure_ascii=False)
