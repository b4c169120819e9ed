"""The native agent's side of `athlete reset`."""

from __future__ import annotations

import shutil

from athlete.store import Database, StateFolder


def clear_tables(db: Database) -> None:
    for table in ("history", "checkpoints", "turn_states", "changes", "edits"):
        db.run(f"DELETE FROM {table}")


def clear_files(state: StateFolder) -> None:
    for folder in (state.versions, state.temporary(""), *state.path.glob("people/*/results")):
        shutil.rmtree(folder, ignore_errors=True)
