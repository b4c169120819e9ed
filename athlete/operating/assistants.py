"""Projects that have a name. Each is a small file in the user's config folder that holds the project's path."""

from __future__ import annotations

import os
import re
from pathlib import Path

from athlete.config import user_config_folder
from athlete.errors import SetupError


def _folder() -> Path:
    return user_config_folder() / "assistants"


def registered() -> dict[str, Path]:
    return {file.name: Path(os.fsdecode(file.read_bytes().rstrip(b"\r\n"))) for file in sorted(_folder().glob("[!.]*"))}


def find(name: str) -> Path:
    if name not in (known := registered()):
        raise SetupError(
            f"No assistant is named {name}. Registered: {', '.join(known) or 'none'}. See athlete init --name."
        )
    return known[name]


def register(name: str, project: Path) -> None:
    if not re.fullmatch(r"\w[\w-]{0,39}", name):
        raise SetupError("An assistant's name is up to 40 letters, digits, - and _.")
    if (taken := registered().get(name, project)) != project and taken.is_dir():
        raise SetupError(f"{name} is the name of {taken} already. Choose another, or delete {_folder() / name}.")
    _folder().mkdir(parents=True, exist_ok=True)
    (_folder() / name).write_bytes(os.fsencode(project) + b"\n")
