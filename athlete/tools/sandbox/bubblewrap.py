"""The sandbox on Linux."""

from __future__ import annotations

import os

from athlete.tools.sandbox.view import Place

_ISOLATION = ("--unshare-all", "--share-net", "--die-with-parent", "--new-session", "--as-pid-1", "--cap-drop", "ALL")
_MERGED_INTO_USR = {"/bin", "/sbin", "/lib", "/lib32", "/lib64"}


def wrapper(program: str, places: list[Place]) -> list[str]:
    arguments = [program, *_ISOLATION, "--proc", "/proc", "--dev", "/dev"]
    # Read-only only at the end: the places inside them need mount points first.
    sealed = ["/"]
    for place in places:
        path = str(place.path)
        if place.access == "hidden" and place.path.is_file():
            arguments += ["--ro-bind", os.devnull, path]
        elif place.access == "hidden":
            arguments += ["--tmpfs", path]
            sealed.append(path)
        elif path in _MERGED_INTO_USR and place.path.is_symlink():
            arguments += ["--symlink", os.readlink(path), path]
        else:
            arguments += ["--bind" if place.access == "write" else "--ro-bind-try", str(place.source or path), path]
    for path in sealed:
        arguments += ["--remount-ro", path]
    return [*arguments, "--chdir", "/", "--"]
