"""What the bridges to Codex and Claude share."""
