"""How Claude Code is started: which program, with which folder and variables."""

from __future__ import annotations

import importlib.util
import os
import re
import shutil
from dataclasses import dataclass
from pathlib import Path

from athlete.host import trusted_program
from athlete.runtimes.bridge import program
from athlete.tools.toolbox import Toolbox

_OWN_LOGIN = r"ANTHROPIC_\w+|CLAUDE_CONFIG_DIR|CLAUDE_CODE_OAUTH_TOKEN"
_OFF = (
    "NONESSENTIAL_TRAFFIC",
    "BACKGROUND_TASKS",  # they would start turns that no chat is listening to
    "ATTACHMENTS",  # it would read files again by itself, past the boundary
    "AUTO_MEMORY",  # it is kept by folder, so people would share it
    "GIT_INSTRUCTIONS",  # it would run git in the project, outside the sandbox
    "CLAUDE_MDS",
)


@dataclass(frozen=True)
class Setup:
    toolbox: Toolbox

    @property
    def has_own_login(self) -> bool:
        return program.has_own_login(self.toolbox)

    @property
    def scratch(self) -> Path:
        return self.toolbox.workspace.state.path / "claude" / "scratch"

    @property
    def home(self) -> Path:
        """A login cannot be moved out of the user's own folder, so the conversations are then kept there too."""
        if self.has_own_login:
            return Path(os.environ.get("CLAUDE_CONFIG_DIR") or Path.home() / ".claude")
        return self.scratch.parent

    def program(self) -> str:
        """Found without importing the SDK, which takes a second."""
        if (package := importlib.util.find_spec("claude_agent_sdk")) and package.origin:
            bundled = shutil.which("claude", path=Path(package.origin).with_name("_bundled"))
            if found := bundled or trusted_program("claude", self.toolbox.workspace.roots):
                return found
        raise program.missing("claude")

    def model_flag(self, model: str) -> str:
        """Always given, or a resumed session would keep the model that it last had."""
        return f"--model={model or (self.has_own_login and os.environ.get('ANTHROPIC_MODEL')) or 'default'}"

    def variables(self) -> dict[str, str]:
        """Also makes the scratch folder."""
        settings = self.toolbox.settings
        self.scratch.mkdir(parents=True, exist_ok=True)
        own = {f"CLAUDE_CODE_DISABLE_{feature}": "1" for feature in _OFF} | {
            "CLAUDE_CODE_ENTRYPOINT": "sdk-py",
            "CLAUDE_CODE_MAX_RETRIES": os.environ.get("CLAUDE_CODE_MAX_RETRIES", "4"),
            "CLAUDE_CODE_ENABLE_TODO_TOOLS": "1",
            "CLAUDE_CODE_ENABLE_TASKS": "0",
            "CLAUDE_CODE_TMPDIR": str(self.scratch),
            "CLAUDE_CODE_SHELL": trusted_program("bash", self.toolbox.workspace.roots) or "bash",
            "ENABLE_TOOL_SEARCH": "false",
        }
        if self.has_own_login:
            return program.variables(self.toolbox, _OWN_LOGIN) | own
        own["CLAUDE_CONFIG_DIR"] = str(self.home)
        own["ANTHROPIC_API_KEY"] = settings.api_key.get_secret_value() if settings.api_key else "not-needed"
        if settings.base_url:
            own["ANTHROPIC_BASE_URL"] = re.sub(r"/v1(/messages)?$", "", settings.base_url)
        return program.variables(self.toolbox) | own
