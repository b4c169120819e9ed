"""Commands that go on after their task has ended."""
