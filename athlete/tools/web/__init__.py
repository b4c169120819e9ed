"""Searching and fetching from the web."""
