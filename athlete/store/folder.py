"""Where things live under `<project>/.athlete/`."""

from __future__ import annotations

import os
from dataclasses import dataclass
from pathlib import Path

from athlete.errors import SetupError

NAME = ".athlete"


@dataclass(frozen=True)
class StateFolder:
    path: Path

    @classmethod
    def create(cls, project: Path) -> StateFolder:
        path = project / NAME
        try:
            path.mkdir(mode=0o700, exist_ok=True)
            path.chmod(0o700)
            if not (path / ".gitignore").exists():
                (path / ".gitignore").write_text("*\n")
        except OSError as error:
            raise SetupError(f"The state folder {path} cannot be written: {error.strerror}.") from None
        return cls(path.resolve())

    @property
    def database(self) -> Path:
        return self.path / "state.db"

    @property
    def versions(self) -> Path:
        """Files as they were before and after an edit, by the hash of their content."""
        return self.path / "versions"

    @property
    def archive(self) -> Path:
        return self.path / "archive"

    def goal_state(self, goal: int) -> Path:
        return self.path / "goals" / str(goal) / "ACTIVE_GOAL_STATE.md"

    def outgoing(self, channel: str, chat: str) -> Path:
        """Copies of the files that wait to be sent."""
        return self.path / channel / "outgoing" / chat

    def pid_file(self, channel: str) -> Path:
        return self.path / channel / "service.pid"

    def last_contact(self, channel: str) -> Path:
        return self.path / channel / "last-contact"

    def last_problem(self, channel: str) -> Path:
        return self.path / channel / "last-problem"

    @property
    def logs(self) -> Path:
        return self.path / "logs"

    def terminal_pid_file(self, chat: str) -> Path:
        return self.path / "terminal" / f"{chat}.pid"

    def pid_files(self) -> list[Path]:
        return sorted(self.path.glob("*/*.pid"))

    def session_lock(self, name: str) -> Path:
        return self.path / "locks" / name

    def received(self, person: str) -> Path:
        return self.path / "people" / person / "received"

    def sent(self, person: str) -> Path:
        """Files that were sent to a terminal."""
        return self.path / "people" / person / "sent"

    def results(self, person: str) -> Path:
        return self.path / "people" / person / "results"

    def memory(self, person: str) -> Path:
        """Not in the person's own folder, which Codex's commands can add to."""
        return self.path / "memory" / person / "MEMORY.md"

    def cache(self, person: str) -> Path:
        return self.path / "people" / person / "cache"

    def temporary(self, session: str) -> Path:
        return self.path / "tmp" / session


def write_durably(path: Path, content: bytes) -> None:
    """Write a file that a database row is about to point to."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with open(path, "wb", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
        file.write(content)
        file.flush()
        os.fsync(file.fileno())
