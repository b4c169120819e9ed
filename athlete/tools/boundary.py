"""Which files one person's turn may read and write. The file tools and the sandbox both follow it."""

from __future__ import annotations

import functools
import os
import re
import sys
from dataclasses import dataclass, replace
from pathlib import Path

import athlete
from athlete.config import Settings, user_config_folder
from athlete.errors import SetupError
from athlete.host import within
from athlete.store import StateFolder
from athlete.store.folder import NAME as STATE_NAME
from athlete.tools import repository
from athlete.tools.errors import ToolError

WORKSPACE_NAME = "athlete-workspace"
_GIT_FOLDER_MARKS = {"head", "objects", "refs"}


@dataclass(frozen=True)
class Workspace:
    """The part of the boundary that is the same for everyone."""

    folder: Path
    """Where commands start and relative paths begin."""
    roots: tuple[Path, ...]
    read_only: bool
    state: StateFolder
    hidden: tuple[Path, ...]
    frozen: tuple[Path, ...]
    """athlete's own code, where it lies inside a root: it runs outside the sandbox at the next start."""

    @classmethod
    def create(cls, project: Path, state: StateFolder, settings: Settings) -> Workspace:
        roots = [(project / os.path.expanduser(root)).resolve() for root in settings.allowed_roots]
        if missing := [root for root in roots if not root.is_dir()]:
            raise SetupError(*(f"ATHLETE_ALLOWED_ROOTS names {root}, which is not a folder." for root in missing))
        if not roots and Path.home().resolve().is_relative_to(project):
            roots = [project / WORKSPACE_NAME]
            try:
                roots[0].mkdir(exist_ok=True)
            except OSError as error:
                raise SetupError(f"The workspace {roots[0]} cannot be made: {error.strerror}.") from None
        roots = [root.resolve() for root in roots] or [project]
        own_code = {Path(sys.prefix), Path(sys.base_prefix), Path(athlete.__file__).parent}
        return cls(
            folder=project if within(project, roots) else roots[0],
            roots=tuple(roots),
            read_only=settings.mode == "read-only",
            state=state,
            hidden=(state.path, user_config_folder().resolve()),
            frozen=tuple(sorted(path.resolve() for path in own_code if within(path.resolve(), roots))),
        )

    @property
    def user_skills(self) -> Path:
        """The one part of the user's config folder that the agent may read."""
        return Path(os.path.realpath(self.hidden[1] / "skills"))

    def narrowed(self, folder: Path | None, *, read_only: bool) -> Workspace:
        narrower = replace(self, folder=folder, roots=(folder,)) if folder else self
        return replace(narrower, read_only=True) if read_only else narrower

    def shown(self, path: Path) -> str:
        return str(path.relative_to(self.folder) if path.is_relative_to(self.folder) else path)

    def holds(self, path: Path) -> bool:
        """Whether a resolved path is in a root and is no assistant's state."""
        for root in self.roots:
            if path.is_relative_to(root) and not within(path, self.hidden):
                return STATE_NAME not in _names(path.relative_to(root))
        return False


class Boundary:
    def __init__(self, workspace: Workspace, person: str, session: str) -> None:
        self.workspace = workspace
        self.received = workspace.state.received(person)
        self.results = workspace.state.results(person)
        self.cache = workspace.state.cache(person)
        self.temporary = workspace.state.temporary(session)

    @functools.cached_property
    def only_read(self) -> tuple[Path, ...]:
        skills = self.workspace.user_skills
        linked = [file.parent.resolve() for file in skills.glob("*/SKILL.md") if file.parent.is_symlink()]
        return self.received, self.results, skills, *(path for path in linked if not within(path, self.workspace.roots))

    @functools.cached_property
    def git_files(self) -> list[Path]:
        return repository.obeyed_files(self.workspace.roots)

    def readable(self, given: str) -> Path:
        path = self._resolve(given)
        if not (self.workspace.holds(path) or within(path, (self.temporary, *self.only_read))):
            raise self._outside(given, path)
        return path

    def writable(self, given: str) -> Path:
        path = self.readable(given)
        if within(path, self.only_read):
            raise ToolError("PROTECTED_PATH", f"{given} can only be read.", "Work on a copy in the project folder.")
        if within(path, self.workspace.frozen) or (self.workspace.holds(path) and self._git_obeys(path)):
            problem = f"{given} is git's or athlete's own file, and what it holds could run outside the sandbox."
            raise ToolError("PROTECTED_PATH", problem, "Tell the user what you wanted to change there.")
        return path

    def _resolve(self, given: str) -> Path:
        try:
            spelt_out = re.sub(r"^\$(TMPDIR|\{TMPDIR\})(?=/|$)", lambda _: str(self.temporary), given)
            path = self.workspace.folder / os.path.expanduser(spelt_out)
            if path.is_relative_to("/tmp") and not within(path, [*self.workspace.roots, self.temporary]):
                # A sandboxed command knows the private temporary folder as /tmp.
                inner = path.relative_to("/tmp")
                top = Path(*inner.parts[:1])
                made_there = os.path.exists(self.temporary / top) and not os.path.exists("/tmp" / top)
                if made_there or os.path.isfile(self.temporary / inner):
                    path = self.temporary / inner
            return Path(os.path.realpath(path))
        except ValueError:
            raise ToolError("BAD_PATH", f"{given!r} is not a valid path.", "Check the path.") from None

    def _outside(self, given: str, path: Path) -> ToolError:
        roots = ", ".join(map(str, self.workspace.roots))
        if within(path, self.workspace.roots):
            problem = f"{given} holds athlete's settings and state, which ATHLETE_ALLOWED_ROOTS never opens."
            return ToolError("PATH_NOT_ALLOWED", problem, "Do the task without it.")
        problem = f"{given} is outside the allowed roots ({roots})."
        hint = "Work inside them, or in $TMPDIR/. For another place, the user can add it to ATHLETE_ALLOWED_ROOTS."
        return ToolError("PATH_NOT_ALLOWED", problem, hint)

    def _git_obeys(self, path: Path) -> bool:
        if within(path, self.git_files):
            return True
        # Git takes any folder with these three entries as a repository, whatever the folder's name.
        while path not in self.workspace.roots and path != path.parent:
            [name] = _names(Path(path.name))
            others = (path.parent / ("HEAD" if mark == "head" else mark) for mark in _GIT_FOLDER_MARKS - {name})
            if name == ".git" or all(map(os.path.lexists, others)):
                return True
            path = path.parent
        return False


def _names(path: Path) -> list[str]:
    """As macOS and Windows compare them."""
    return [part.casefold().rstrip(". ") for part in path.parts]
