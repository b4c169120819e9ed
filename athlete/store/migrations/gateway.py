"""The gateway's tables."""

SCRIPT = """
CREATE TABLE offsets (
    account TEXT PRIMARY KEY,
    value INTEGER NOT NULL,
    stored_at REAL NOT NULL
);
CREATE TABLE sessions (
    id TEXT PRIMARY KEY,
    person TEXT NOT NULL,
    created_at REAL NOT NULL,
    used_at REAL,  -- when its last turn began; null before the first, and after a reset
    model TEXT NOT NULL DEFAULT ''
);
CREATE INDEX sessions_by_person ON sessions (person, used_at);
CREATE TABLE peers (
    id TEXT PRIMARY KEY,
    channel TEXT NOT NULL,
    chat TEXT NOT NULL,
    sender TEXT NOT NULL,
    language TEXT NOT NULL,
    heard_at REAL,  -- its latest message; null for a chat that ends with its process
    stopped_at INTEGER NOT NULL DEFAULT 0,  -- the position of the latest /stop
    session TEXT NOT NULL REFERENCES sessions
);
CREATE TABLE turns (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    peer TEXT NOT NULL REFERENCES peers,
    session TEXT NOT NULL REFERENCES sessions,
    thread TEXT NOT NULL,
    request TEXT NOT NULL,
    started_at REAL NOT NULL,
    resumes INTEGER NOT NULL DEFAULT 0,
    origin TEXT NOT NULL DEFAULT '',
    heading TEXT NOT NULL DEFAULT '',
    outcome TEXT,
    result TEXT
);
CREATE UNIQUE INDEX one_open_turn ON turns (peer) WHERE outcome IS NULL;
CREATE INDEX turns_by_session ON turns (session);
CREATE TABLE receipts (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    peer TEXT NOT NULL REFERENCES peers,
    message_id TEXT NOT NULL,
    version TEXT NOT NULL,
    message TEXT NOT NULL,
    position INTEGER NOT NULL,
    state TEXT NOT NULL,  -- waiting, verdict, errand, later, paused, note, taken or done
    origin TEXT NOT NULL,  -- empty for a message from the user
    session TEXT NOT NULL REFERENCES sessions,
    input INTEGER,  -- the first receipt of the input that this one is a piece of
    open_until REAL NOT NULL,  -- until when another piece may follow
    turn INTEGER REFERENCES turns,
    UNIQUE (peer, message_id, version)
);
CREATE INDEX receipts_by_state ON receipts (peer, state, input);
CREATE INDEX receipts_by_peer ON receipts (peer, origin);
CREATE INDEX receipts_in_order ON receipts (peer, state, position, input);
CREATE TABLE attachments (
    receipt INTEGER NOT NULL REFERENCES receipts,
    number INTEGER NOT NULL,
    name TEXT NOT NULL,
    media_type TEXT NOT NULL,
    size INTEGER NOT NULL,
    path TEXT NOT NULL,  -- within the person's received files, or empty when the download failed
    failure TEXT NOT NULL,
    heard TEXT,  -- a voice note's words, or empty where they could not be had
    PRIMARY KEY (receipt, number)
);
CREATE TABLE deliveries (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    peer TEXT NOT NULL REFERENCES peers,
    thread TEXT NOT NULL,
    kind TEXT NOT NULL,
    message TEXT NOT NULL,
    turn INTEGER REFERENCES turns,
    key TEXT,
    created_at REAL NOT NULL,
    state TEXT NOT NULL DEFAULT 'waiting',  -- waiting, sent, dropped or failed
    position INTEGER,  -- where it stands in the chat, once sent
    failure TEXT NOT NULL DEFAULT '',
    UNIQUE (turn, key)
);
CREATE INDEX deliveries_by_state ON deliveries (peer, state);
CREATE TABLE pieces (
    delivery INTEGER NOT NULL REFERENCES deliveries,
    number TEXT NOT NULL,
    body TEXT NOT NULL,
    doubts INTEGER NOT NULL DEFAULT 0,  -- sends that may have arrived
    doubted_at REAL NOT NULL DEFAULT 0,  -- the first of them
    PRIMARY KEY (delivery, number)
);
CREATE TABLE requests (
    session TEXT NOT NULL REFERENCES sessions,
    at REAL NOT NULL,
    model TEXT NOT NULL,
    seconds REAL NOT NULL,
    input_tokens INTEGER,
    output_tokens INTEGER,
    cached_tokens INTEGER,
    cache_write_tokens INTEGER,
    total INTEGER NOT NULL  -- estimated where the endpoint reported no counts
);
CREATE INDEX requests_by_session ON requests (session);
CREATE INDEX requests_by_time ON requests (at, total);
CREATE TABLE tallies (
    session TEXT NOT NULL REFERENCES sessions,
    kind TEXT NOT NULL,
    name TEXT NOT NULL,
    count INTEGER NOT NULL,
    seconds REAL NOT NULL,
    PRIMARY KEY (session, kind, name)
);
CREATE TABLE gates (
    delivery INTEGER PRIMARY KEY REFERENCES deliveries,
    turn INTEGER NOT NULL REFERENCES turns,
    approval INTEGER NOT NULL,
    options TEXT NOT NULL,
    reply TEXT
);
CREATE INDEX open_gates ON gates (turn) WHERE reply IS NULL
"""
