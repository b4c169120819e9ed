"""The state folder and the one database in it."""

from athlete.store.database import Database, dump, load
from athlete.store.folder import StateFolder, write_durably

__all__ = ["Database", "StateFolder", "dump", "load", "write_durably"]
