"""Goals: the registry, the ledger, and the ledger's projections."""

SCRIPT = """
CREATE TABLE goals (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    person TEXT NOT NULL,
    peer TEXT NOT NULL,  -- empty for the person's latest chat
    objective TEXT NOT NULL,
    boundary TEXT NOT NULL,
    agents TEXT NOT NULL,
    spawn_limit INTEGER NOT NULL,
    quota_runs INTEGER NOT NULL,
    quota_tokens INTEGER NOT NULL,
    reported INTEGER NOT NULL DEFAULT 0  -- the last event that the chat has been told of
);
CREATE TABLE goal_events (
    seq INTEGER PRIMARY KEY AUTOINCREMENT,
    id TEXT NOT NULL UNIQUE,
    goal INTEGER NOT NULL REFERENCES goals,
    kind TEXT NOT NULL,
    actor TEXT NOT NULL,
    at REAL NOT NULL,
    payload TEXT NOT NULL
);
CREATE INDEX goal_events_by_goal ON goal_events (goal);
CREATE TRIGGER goal_events_stay BEFORE UPDATE ON goal_events BEGIN SELECT RAISE(ABORT, 'append-only'); END;
CREATE TRIGGER goal_events_last BEFORE DELETE ON goal_events BEGIN SELECT RAISE(ABORT, 'append-only'); END;
CREATE TABLE goal_questions (
    gate INTEGER PRIMARY KEY,
    delivery INTEGER NOT NULL REFERENCES deliveries
);
CREATE TABLE goal_states (
    goal INTEGER PRIMARY KEY,
    status TEXT NOT NULL DEFAULT 'active',  -- active, paused or closed
    reason TEXT NOT NULL DEFAULT '',
    done INTEGER NOT NULL DEFAULT 0,
    runs INTEGER NOT NULL DEFAULT 0,  -- since it was last resumed, like tokens
    tokens INTEGER NOT NULL DEFAULT 0,
    last_event INTEGER NOT NULL DEFAULT 0
);
CREATE TABLE goal_tasks (
    id INTEGER PRIMARY KEY,
    goal INTEGER NOT NULL,
    added INTEGER NOT NULL UNIQUE,  -- its event
    text TEXT NOT NULL,
    status TEXT NOT NULL DEFAULT 'open',  -- open, done or dropped
    assignee TEXT NOT NULL DEFAULT '',
    owner TEXT NOT NULL DEFAULT '',
    session TEXT NOT NULL DEFAULT '',
    lease_until REAL NOT NULL DEFAULT 0,
    priority INTEGER NOT NULL DEFAULT 0,
    parent INTEGER,
    checklist TEXT NOT NULL DEFAULT '[]',
    worktree TEXT NOT NULL DEFAULT '',
    every_seconds INTEGER NOT NULL DEFAULT 0,
    not_before REAL NOT NULL DEFAULT 0,
    attempts INTEGER NOT NULL DEFAULT 0,
    note TEXT NOT NULL DEFAULT '',
    evidence TEXT NOT NULL DEFAULT ''
);
CREATE INDEX goal_tasks_by_status ON goal_tasks (goal, status);
CREATE INDEX goal_tasks_by_session ON goal_tasks (session) WHERE session != '';
CREATE TABLE goal_links (
    task INTEGER NOT NULL,
    blocker INTEGER NOT NULL,
    PRIMARY KEY (task, blocker)
);
CREATE INDEX goal_links_by_blocker ON goal_links (blocker);
CREATE TABLE goal_gates (
    id INTEGER PRIMARY KEY,
    goal INTEGER NOT NULL,
    opened INTEGER NOT NULL UNIQUE,
    task INTEGER,  -- null for the whole goal
    question TEXT NOT NULL,
    answer TEXT
);
CREATE INDEX goal_gates_by_goal ON goal_gates (goal);
CREATE INDEX goal_gates_open ON goal_gates (goal) WHERE answer IS NULL;
CREATE TABLE goal_facts (
    goal INTEGER NOT NULL,
    key TEXT NOT NULL,
    value TEXT NOT NULL,
    PRIMARY KEY (goal, key)
);
CREATE TABLE goal_runs (  -- those that have not ended
    turn INTEGER PRIMARY KEY,
    goal INTEGER NOT NULL,
    agent TEXT NOT NULL,
    task INTEGER NOT NULL
);
CREATE TABLE goal_teammates (
    goal INTEGER NOT NULL,
    name TEXT NOT NULL,
    role TEXT NOT NULL,
    PRIMARY KEY (goal, name)
);
CREATE TABLE goal_messages (  -- those that have not been read
    seq INTEGER PRIMARY KEY,
    goal INTEGER NOT NULL,
    sender TEXT NOT NULL,
    recipient TEXT NOT NULL,
    text TEXT NOT NULL
)
"""
