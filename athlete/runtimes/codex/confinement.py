"""athlete's boundary as a permission profile for Codex's sandbox, and the sweep for what no profile can prevent."""

from __future__ import annotations

import asyncio
import contextlib
import os
import re
import sys
from collections import Counter
from collections.abc import AsyncIterator, Iterator
from pathlib import Path

from athlete.events import Listener, Notice
from athlete.host import in_thread, to_completion, within
from athlete.runtimes.bridge.program import Failure, Json
from athlete.runtimes.codex.setup import Setup, untrusted
from athlete.store import write_durably
from athlete.text import visible
from athlete.tools.base import Context
from athlete.tools.boundary import Boundary
from athlete.tools.repository import in_repository
from athlete.tools.sandbox.sandbox import Cell
from athlete.tools.shell import environment

PROFILE = "athlete"
_PLACEHOLDERS = (".git", ".codex", ".agents", ".aws")


class Confinement:
    def __init__(self, setup: Setup, boundary: Boundary) -> None:
        self._undone: list[str] = []
        self.ran_nothing = False
        self._setup = setup
        self._boundary = boundary
        self._helpers = boundary.received.with_name("codex")
        """Stands in for what commands need from the parts of the state folder that they cannot be shown."""
        self._cell: Cell | None = None
        self._surveying = asyncio.Lock()

    @contextlib.asynccontextmanager
    async def watched(self, listener: Listener) -> AsyncIterator[None]:
        """Codex does not announce a command before it runs it, so the watch covers the whole turn."""
        try:
            await in_thread(lambda _: self._begin())
            yield
        finally:
            await to_completion(asyncio.to_thread(self._finish))
            if self._undone:  # to the user, since nothing can be added to the result of Codex's command
                listener.show(Notice("plants_undone", {"paths": visible(", ".join(dict.fromkeys(self._undone)))}))

    def _begin(self) -> None:
        self._boundary.temporary.mkdir(parents=True, exist_ok=True)
        if not (sandbox := self._setup.toolbox.sandbox):
            return
        self._cell = sandbox.cell(self._boundary, in_place=True)
        self._boundary.received.with_name("sent").mkdir(exist_ok=True)  # so that `_filesystem` can pin it
        identity, copy = Path(self._cell.variables["GIT_CONFIG_GLOBAL"]).read_bytes(), self._helpers / "gitconfig"
        if not copy.exists() or copy.read_bytes() != identity:
            write_durably(copy, identity)
        if (link := self._helpers / "apply_patch").resolve() != (program := self._setup.program().resolve()):
            link.unlink(missing_ok=True)
            with contextlib.suppress(FileExistsError):  # another turn was quicker
                link.symlink_to(program)

    def _finish(self) -> None:
        if self._cell:
            if not self.ran_nothing:
                self._sweep()
            self._cell.watch.rest()
            self._cell.watch.finish()

    def _sweep(self) -> None:
        notes = self._cell.watch.sweep() if self._cell else []
        self._undone += [path for note in notes for path in re.findall(r"The change to (.+) was undone", note)]

    async def sweep(self) -> None:
        async with self._surveying:
            await in_thread(lambda _: self._sweep())

    async def trust(self) -> None:
        """What an approved command set up is the user's wish."""
        if cell := self._cell:
            async with self._surveying:
                await in_thread(lambda _: cell.watch.arm())

    @property
    def approval_policy(self) -> str:
        toolbox = self._setup.toolbox
        if not toolbox.sandbox:
            return "untrusted"  # every command and patch then comes to athlete's rules
        return (
            "on-request" if toolbox.settings.approvals == "ask" and not self._boundary.workspace.read_only else "never"
        )

    def settings(self, model: str) -> Json:
        toolbox, workspace = self._setup.toolbox, self._boundary.workspace
        variables = environment.for_commands(toolbox.secrets) | {"TMPDIR": str(self._boundary.temporary)}
        settings = self._setup.settings(model)
        settings["projects"] |= untrusted(workspace.folder)
        settings["project_doc_max_bytes"] = 0  # they come from athlete, afresh in each turn
        if self._cell:
            variables |= self._cell.variables | {"GIT_CONFIG_GLOBAL": str(self._helpers / "gitconfig")}
            variables["PATH"] = os.pathsep.join([str(self._helpers), *os.get_exec_path(variables)])
            profile = {"filesystem": self._filesystem(self._cell), "network": {"enabled": True}}
            settings |= {"default_permissions": PROFILE, f"permissions.{PROFILE}": profile}
        else:  # nothing would keep this tool inside the roots
            settings |= {"default_permissions": ":danger-full-access", "features.view_image": False}
        return settings | {"shell_environment_policy": {"inherit": "none", "set": variables}}

    def _filesystem(self, cell: Cell) -> dict[str, str]:
        workspace = self._boundary.workspace
        program = self._setup.program().resolve()
        # Its sandbox starts Codex again from inside, and `apply_patch` is a link to it.
        package = program.parent.parent if program.parent.name == "bin" else program
        is_own = any((package / mark).exists() for mark in ("codex-package.json", "package.json"))
        readable = [package if is_own else program, self._helpers]
        access = dict.fromkeys(readable, "read") | {place.path: place.access for place in cell.places}
        del access[Path(cell.variables["GIT_CONFIG_GLOBAL"])]
        shown = [path for path, kind in access.items() if kind != "hidden"]
        denied = [path for path, kind in access.items() if kind == "hidden" and within(path, shown)]
        entries = {":minimal": "read"} | {str(path): "deny" for path in denied}
        entries |= {str(path): access[path] for path in shown}
        # Inside a denied folder, Codex on Linux shows only what is writable, and what is read-only inside that. So the
        # person's own folder is writable, with each of its parts pinned: a command can add there, but change nothing.
        if sys.platform == "linux" and within(own := self._boundary.received.parent, denied):
            entries |= {str(own): "write", str(own / "sent"): "read"}
        for git in (root / ".git" for root in workspace.roots if not workspace.read_only):
            if git.is_dir() and not git.is_symlink():  # so that a commit needs no approval; hooks and config stay fixed
                is_placeholder = not (git / "HEAD").exists()
                entries[str(git)] = "read" if is_placeholder else "write"
        if odd := next((path for path in entries if set(path) & set("*?[]")), None):
            raise Failure(f"Codex's sandbox would take {odd} for a pattern. Rename it, or use another runtime")
        return entries


class Placeholders:
    """Codex's sandbox on Linux mounts over four names in each writable folder, and makes those that are missing.

    Left to itself, one session's Codex removes them while another's sandbox is starting, which fails that command, and
    a killed one leaves them behind. So athlete makes them, and keeps them in a root until its last turn has ended.
    """

    def __init__(self) -> None:
        self._turns: Counter[Path] = Counter()

    @contextlib.contextmanager
    def kept(self, context: Context) -> Iterator[None]:
        if sys.platform != "linux" or not context.shell.has_sandbox:
            yield
            return
        boundary = context.boundary
        roots = () if boundary.workspace.read_only else boundary.workspace.roots
        for folder in (*roots, boundary.received.parent, boundary.cache):
            # An empty `.git` would pass for the top of the repository that a root is in.
            is_inner = folder in roots and in_repository(folder.parent)
            for name in (name for name in _PLACEHOLDERS if not (is_inner and name == ".git")):
                with contextlib.suppress(OSError):
                    (folder / name).mkdir(parents=folder not in roots)
        self._turns.update(roots)
        try:
            yield
        finally:
            self._turns.subtract(roots)
            for path in (root / name for root in roots if not self._turns[root] for name in _PLACEHOLDERS):
                with contextlib.suppress(OSError):
                    path.rmdir()
