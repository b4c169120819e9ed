"""Reads and writes git's settings, and knows which of them cannot make git run a program."""

from __future__ import annotations

import re
import subprocess
from pathlib import Path

Entry = tuple[str, str]

_HARMLESS = re.compile(
    r"core\.(repositoryformatversion|filemode|bare|logallrefupdates|ignorecase|precomposeunicode|symlinks|autocrlf"
    r"|eol|quotepath|sparsecheckout\w*)|user\.(name|email)|init\.defaultbranch|pull\.(rebase|ff)"
    r"|extensions\.(objectformat|refstorage)|(commit|tag)\.gpgsign|lfs\.repositoryformatversion"
    r"|remote\..+\.(url|fetch|promisor|partialclonefilter|tagopt|mirror)|branch\..+\.(remote|merge|rebase)"
    r"|submodule\.(.+\.)?(url|active)"
)


def is_harmless(entry: Entry) -> bool:
    key, value = entry
    return bool(_HARMLESS.fullmatch(key)) and not value.startswith(("ext::", "-"))


def parse(git: str | None, text: str) -> list[Entry] | None:
    """None if it cannot be read."""
    if not git:
        return None
    command = [git, "config", "--file", "-", "--no-includes", "--list", "--null"]
    listed = subprocess.run(command, input=text.encode("latin-1"), capture_output=True, cwd="/", check=False)
    records = (record.partition("\n") for record in listed.stdout.decode("latin-1").split("\0") if record)
    return None if listed.returncode else [(key, value if has_value else "true") for key, has_value, value in records]


def render(entries: list[Entry]) -> bytes:
    lines = []
    for key, value in entries:
        section, *middle, name = key.split(".")
        heading = f"{section} {_quoted('.'.join(middle))}" if middle else section
        lines.append(f"[{heading}]\n\t{name} = {_quoted(value)}\n")
    return "".join(lines).encode("latin-1")


def identity(git: str | None, folder: Path) -> bytes:
    """All that the sandbox gets of the user's own settings, so that `git commit` works there."""
    entries = {"user.name": "athlete", "user.email": "athlete@localhost"}
    if git:
        command = [
            git,
            "config",
            "--null",
            "--get-regexp",
            r"^(user\.(name|email)|init\.defaultbranch|core\.autocrlf)$",
        ]
        listed = subprocess.run(command, capture_output=True, cwd=folder, check=False).stdout.decode("latin-1")
        entries |= dict(record.partition("\n")[::2] for record in listed.split("\0") if record)
    return render(list(entries.items()))


def _quoted(text: str) -> str:
    return '"' + text.replace("\\", "\\\\").replace('"', '\\"').replace("\n", "\\n") + '"'
