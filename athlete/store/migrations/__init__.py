"""The schema, as scripts that run once each, in order. A released script is never edited: append a new one."""

from athlete.store.migrations import bridges, desk, gateway, goals, jobs, native

MIGRATIONS = (gateway.SCRIPT, native.SCRIPT, jobs.SCRIPT, bridges.SCRIPT, desk.SCRIPT, goals.SCRIPT)
