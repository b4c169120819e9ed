"""The archive, memory and routines."""

SCRIPT = """
CREATE TABLE threads (
    session TEXT NOT NULL,
    runtime TEXT NOT NULL,
    cursor TEXT NOT NULL DEFAULT '',
    behind INTEGER NOT NULL,  -- how many times it was marked since its last sync
    PRIMARY KEY (session, runtime)
);
CREATE INDEX threads_behind ON threads (runtime) WHERE behind;
CREATE TABLE archive (
    id INTEGER PRIMARY KEY,
    person TEXT NOT NULL,
    session TEXT NOT NULL,
    key TEXT NOT NULL,
    day TEXT NOT NULL,
    at REAL NOT NULL,
    role TEXT NOT NULL,
    text TEXT NOT NULL,
    written INTEGER NOT NULL DEFAULT 0,
    digested INTEGER NOT NULL DEFAULT 0,
    UNIQUE (session, key)
);
CREATE INDEX archive_by_day ON archive (session, day);
CREATE INDEX archive_unwritten ON archive (session, day) WHERE NOT written;
CREATE INDEX archive_undigested ON archive (person, day) WHERE NOT digested;
CREATE VIRTUAL TABLE archive_words USING fts5 (words, content = '', tokenize = 'porter unicode61 remove_diacritics 2');
CREATE TABLE digest_failures (
    person TEXT NOT NULL,
    day TEXT NOT NULL,
    at REAL NOT NULL
);
CREATE TABLE routines (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    person TEXT NOT NULL,
    peer TEXT NOT NULL,  -- empty for the person's latest chat
    prompt TEXT NOT NULL,
    is_reminder INTEGER NOT NULL,
    cron TEXT NOT NULL,
    zone TEXT NOT NULL,
    due_at REAL,  -- null once a single run has fired
    paused INTEGER NOT NULL DEFAULT 0,
    run_now INTEGER NOT NULL DEFAULT 0,
    failures INTEGER NOT NULL DEFAULT 0
);
CREATE INDEX routines_by_time ON routines (due_at) WHERE NOT paused;
CREATE INDEX routines_to_run ON routines (run_now) WHERE run_now
"""
