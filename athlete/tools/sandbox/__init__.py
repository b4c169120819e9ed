"""The sandbox that commands run in."""
