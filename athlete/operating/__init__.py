"""Setting athlete up, and looking after it."""
