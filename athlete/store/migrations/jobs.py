"""Background jobs."""

SCRIPT = """
CREATE TABLE jobs (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    peer TEXT NOT NULL,
    turn INTEGER NOT NULL,
    command TEXT NOT NULL,
    log TEXT NOT NULL,
    started_at REAL NOT NULL,
    ending TEXT
);
CREATE INDEX jobs_by_peer ON jobs (peer, ending)
"""
