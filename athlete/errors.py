"""The errors that a person, not a programmer, has to act on."""


class SetupError(Exception):
    """Something that the owner must fix. Each argument is one line that names the cause; no traceback is shown."""


class Refused(Exception):
    """A request that cannot be granted. It says why, in words that suit a user and a model alike."""
