"""The terminal as a channel: a chat, or one task."""
