"""Finds a sandbox that works on this machine, and lays out one for each turn."""

from __future__ import annotations

import contextlib
import os
import secrets
import subprocess
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import filelock

from athlete.host import trusted_program
from athlete.store import write_durably
from athlete.text import one_line
from athlete.tools.boundary import Boundary, Workspace
from athlete.tools.sandbox import bubblewrap, git_config, seatbelt, view
from athlete.tools.sandbox.plants import Watch
from athlete.tools.sandbox.view import Place

# The home folder is read-only, so tools are told to keep their own files in the private cache.
_IN_CACHE = {
    "XDG_CACHE_HOME": "cache",
    "XDG_CONFIG_HOME": "config",
    "XDG_DATA_HOME": "data",
    "XDG_STATE_HOME": "state",
    "PIP_CACHE_DIR": "pip",
    "UV_CACHE_DIR": "uv",
    "npm_config_cache": "npm",
    "CARGO_HOME": "cargo",
    "GOPATH": "go",
    "GOCACHE": "go-build",
    "GRADLE_USER_HOME": "gradle",
}


class NoSandbox(Exception):
    """Says why."""


@dataclass(frozen=True)
class Cell:
    """One turn's sandbox: the command that starts a program in it, and that program's extra environment."""

    wrapper: list[str]
    variables: dict[str, str]
    watch: Watch
    places: list[Place]


class Sandbox:
    def __init__(self, workspace: Workspace) -> None:
        """Raises `NoSandbox` unless a trial run succeeds."""
        self._workspace = workspace
        self._records = records = workspace.state.path / "sandbox"
        self._git = trusted_program("git", workspace.roots)
        self._can_mount = sys.platform == "linux"
        if self._can_mount:
            self.name, self._wrap, program = "bubblewrap", bubblewrap.wrapper, trusted_program("bwrap", workspace.roots)
        elif sys.platform == "darwin":
            self.name, self._wrap, program = "sandbox-exec", seatbelt.wrapper, seatbelt.PROGRAM
        else:
            raise NoSandbox("this system has none")
        if not program:
            raise NoSandbox("bubblewrap is not installed")
        self._program = program
        self._host = view.host_places(workspace)
        self._try()
        self._identity = records / "gitconfig"
        write_durably(self._identity, git_config.identity(self._git, workspace.folder))
        for lock in records.glob("*.lock"):  # left by a turn that was killed, unless another service holds it
            with contextlib.suppress(filelock.Timeout):
                Watch(workspace, self._git, lock.with_suffix(".json")).finish()

    def _try(self) -> None:
        places = view.in_order(self._host + view.project_places(self._workspace, [], []))
        command = [*self._wrap(self._program, places), os.path.realpath(sys.executable), "-I", "-S", "-c", ""]
        try:
            trial = subprocess.run(
                command, capture_output=True, stdin=subprocess.DEVNULL, env={}, timeout=10, check=False
            )
        except (OSError, subprocess.TimeoutExpired) as error:
            raise NoSandbox(f"{self.name} does not start: {type(error).__name__}") from None
        if trial.returncode:
            raise NoSandbox(f"{self.name} failed: {one_line(trial.stderr.decode(errors='replace'), 200)}")

    def cell(
        self, boundary: Boundary, programs: Sequence[Path] = (), outputs: Sequence[Path] = (), *, in_place: bool = False
    ) -> Cell:
        """`programs` are shown too, with their libraries, and `outputs` can be written. `in_place` keeps every folder
        at its own path, for another program's sandbox to enforce."""
        workspace = boundary.workspace
        for folder in (boundary.received, boundary.results, boundary.cache):
            folder.mkdir(parents=True, exist_ok=True)
        named = list(filter(workspace.holds, boundary.git_files))
        # A mount through a link would show where the link leads.
        protected = _git_files(workspace) + [path for path in named if path.exists() and path.resolve() == path]
        watch = Watch(workspace, self._git, self._records / f"{secrets.token_hex(6)}.json")
        watch.begin(mounted=protected, named=named)

        def moved(source: Path, path: str) -> Path:
            return Path(path) if self._can_mount and not in_place else source

        temporary = moved(boundary.temporary, "/tmp")
        cache = moved(boundary.cache, "/var/athlete/cache")
        identity = moved(self._identity, "/var/athlete/gitconfig")
        places = [
            *(view.host_places(workspace, programs) if programs else self._host),
            Place(temporary, "write", boundary.temporary),
            Place(cache, "write", boundary.cache),
            Place(identity, "read", self._identity),
            *view.project_places(workspace, protected, watch.state_folders),
            *(Place(path, "read") for path in boundary.only_read if path.exists()),
            *(Place(path, "write") for path in outputs),
        ]
        variables = {name: str(cache / folder) for name, folder in _IN_CACHE.items()}
        variables |= {"TMPDIR": str(temporary), "GIT_CONFIG_GLOBAL": str(identity)}
        places = view.in_order(places)
        return Cell(self._wrap(self._program, places), variables, watch, places)


def _git_files(workspace: Workspace) -> list[Path]:
    """What git obeys inside each root's own `.git`."""
    files = []
    for git in (root / ".git" for root in workspace.roots):
        if git.is_file():
            files.append(git)
        elif (git / "HEAD").exists():
            with contextlib.suppress(OSError):
                (git / "hooks").mkdir(exist_ok=True)
            files += [git / "hooks", git / "config", git / "config.worktree"]
    resolved = (Path(os.path.realpath(file)) for file in files if file.exists())
    return [path for path in resolved if workspace.holds(path) and path not in workspace.roots]
