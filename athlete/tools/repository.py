"""What git makes of the allowed roots."""

from __future__ import annotations

import os
import subprocess
from collections.abc import Collection
from pathlib import Path

from athlete.host import trusted_program, within


def obeyed_files(roots: Collection[Path]) -> list[Path]:
    """The hook folders and included settings that the roots' repositories name, whether or not they exist yet."""
    if not (repositories := [root for root in roots if in_repository(root)]):
        return []
    if not (git := trusted_program("git", roots)):
        return []
    files = []
    for root in repositories:
        top = next(folder for folder in (root, *root.parents) if (folder / ".git").exists())
        command = [
            git,
            "config",
            "-z",
            "--show-origin",
            "--path",
            "--get-regexp",
            r"^(core\.hookspath|include.*\.path)$",
        ]
        fields = os.fsdecode(subprocess.run(command, capture_output=True, cwd=top, check=False).stdout).split("\0")
        for origin, entry in zip(fields[::2], fields[1::2], strict=False):
            key, _, value = entry.partition("\n")
            # An include is relative to the file that names it.
            files.append(top / value if key == "core.hookspath" else (top / origin.partition(":")[2]).parent / value)
            if files[-1].name == "_":  # husky's stubs run the scripts one folder up
                files.append(files[-1].parent)
    resolved = (Path(os.path.realpath(file)) for file in files)
    return [path for path in resolved if within(path, roots) and path not in roots]


def in_repository(folder: Path) -> bool:
    return any(os.path.lexists(each / ".git") for each in (folder, *folder.parents))


def is_out_of_reach(folder: Path, roots: Collection[Path]) -> bool:
    """Whether the folder's repository is kept outside the roots, as that of a subfolder or a linked worktree is."""
    marks = (each / ".git" for each in (folder, *folder.parents))
    mark = next(filter(os.path.lexists, marks), None)
    return bool(mark and not (within(mark, roots) and mark.is_dir()))
