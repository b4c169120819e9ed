"""The native agent: its loop, its rules and its context."""
