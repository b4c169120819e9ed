"""What athlete keeps of Codex's and Claude's conversations, which are otherwise theirs."""

SCRIPT = """
CREATE TABLE bridge_sessions (
    session TEXT NOT NULL,
    runtime TEXT NOT NULL,
    state TEXT NOT NULL,
    PRIMARY KEY (session, runtime)
);
CREATE TABLE bridge_turns (
    session TEXT NOT NULL,
    runtime TEXT NOT NULL,
    turn INTEGER NOT NULL,
    state TEXT NOT NULL,
    PRIMARY KEY (turn, session, runtime)
)
"""
