"""The native agent's tables."""

SCRIPT = """
CREATE TABLE history (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    session TEXT NOT NULL,
    turn INTEGER NOT NULL,
    input INTEGER,
    at REAL NOT NULL,
    message TEXT NOT NULL
);
CREATE INDEX history_by_session ON history (session);
CREATE UNIQUE INDEX history_by_input ON history (turn, input) WHERE input IS NOT NULL;
CREATE TABLE checkpoints (
    session TEXT PRIMARY KEY,
    state TEXT NOT NULL
);
CREATE TABLE turn_states (
    turn INTEGER PRIMARY KEY,
    state TEXT NOT NULL
);
CREATE TABLE edits (
    session TEXT NOT NULL,
    turn INTEGER NOT NULL,
    path TEXT NOT NULL,
    before TEXT NOT NULL,
    after TEXT NOT NULL,
    undone_by TEXT,
    at_ns INTEGER NOT NULL,
    PRIMARY KEY (turn, path)
);
CREATE INDEX edits_by_time ON edits (at_ns);
CREATE INDEX edits_by_session ON edits (session);
CREATE TABLE changes (
    session TEXT NOT NULL,
    path TEXT NOT NULL,
    turn INTEGER NOT NULL,
    state TEXT NOT NULL,  -- pending, read, checked or built
    created INTEGER NOT NULL,
    problem TEXT NOT NULL,
    PRIMARY KEY (session, path)
);
CREATE INDEX changes_by_state ON changes (session, state, path);
CREATE INDEX changes_by_turn ON changes (turn)
"""
