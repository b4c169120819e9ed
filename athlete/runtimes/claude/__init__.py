"""Claude Code, on the Claude Agent SDK."""
