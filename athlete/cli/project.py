"""Opens a project for a command: its settings, state folder, workspace and database."""

from __future__ import annotations

import contextlib
import sqlite3
import sys
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from pathlib import Path

from athlete.config import Settings, load_settings
from athlete.errors import SetupError
from athlete.gateway.lock import holder
from athlete.gateway.session_map import OWNER as OWNER
from athlete.gateway.words import Words
from athlete.store import Database, StateFolder
from athlete.tools.boundary import Workspace


@dataclass(frozen=True)
class Project:
    folder: Path
    settings: Settings
    warnings: list[str]
    state: StateFolder
    workspace: Workspace
    db: Database

    @property
    def words(self) -> Words:
        return Words(self.settings.language or "en")

    @property
    def is_served(self) -> bool:
        return any(holder(pid_file) is not None for pid_file in self.state.pid_files())


def is_attended() -> bool:
    return bool(sys.stdin and sys.stdin.isatty() and sys.stdout.isatty())


def checked(folder: Path) -> Path:
    if not folder.is_dir():
        raise SetupError(f"The project folder {folder} does not exist.")
    return folder.resolve()


@contextlib.contextmanager
def opened(folder: Path, required: Collection[str] = ()) -> Iterator[Project]:
    folder = checked(folder)
    settings, warnings = load_settings(folder, required)
    state = StateFolder.create(folder)
    workspace = Workspace.create(folder, state, settings)
    with contextlib.closing(Database(state.database)) as db:
        try:
            yield Project(folder, settings, warnings, state, workspace, db)
        except sqlite3.Error as error:
            raise db.explained(error) from None
