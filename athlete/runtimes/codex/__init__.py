"""Codex, over its app-server."""
