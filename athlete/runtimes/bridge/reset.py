"""The bridges' side of `athlete reset`."""

from __future__ import annotations

import shutil

from athlete.store import Database, StateFolder

# Logins and settings stay.
_CONVERSATIONS = (
    *("codex/sessions", "codex/archived_sessions", "codex/history.jsonl", "codex/session_index.jsonl"),
    *("codex/*.sqlite*", "codex/athlete.ready", "claude/projects", "claude/scratch"),
)


def forget_sessions(db: Database, state: StateFolder) -> None:
    """Call with no service running."""
    for table in ("bridge_sessions", "bridge_turns"):
        db.run(f"DELETE FROM {table}")
    for path in [path for pattern in _CONVERSATIONS for path in state.path.glob(pattern)]:
        if path.is_dir():
            shutil.rmtree(path, ignore_errors=True)
        else:
            path.unlink(missing_ok=True)
