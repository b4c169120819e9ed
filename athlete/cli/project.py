"""Opens a project for a command: its settings, state folder, workspace and database."""

from __future__ import annotations

import contextlib
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from pathlib import Path

from athlete.config import Settings, load_settings
from athlete.errors import SetupError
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


@contextlib.contextmanager
def opened(folder: Path, required: Collection[str] = ()) -> Iterator[Project]:
    if not folder.is_dir():
        raise SetupError(f"The project folder {folder} does not exist.")
    folder = folder.resolve()
    settings, warnings = load_settings(folder, required)
    state = StateFolder.create(folder)
    workspace = Workspace.create(folder, state, settings)
    with contextlib.closing(Database(state.database)) as db:
        yield Project(folder, settings, warnings, state, workspace, db)
