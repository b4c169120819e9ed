"""The runtime that the settings name. The others are never imported."""

from __future__ import annotations

from athlete.runtimes.contract import Runtime
from athlete.store import Database
from athlete.tools.toolbox import Toolbox


def make_runtime(db: Database, toolbox: Toolbox) -> Runtime:
    from athlete.runtimes.native import NativeRuntime

    return NativeRuntime(db, toolbox)
