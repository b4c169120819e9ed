"""The error that stops a command before it starts work."""


class SetupError(Exception):
    """Something that the owner must fix. Each argument is one line that names the cause; no traceback is shown."""
