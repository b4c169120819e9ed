"""What a sandboxed command sees of the disk, in terms that both bubblewrap and sandbox-exec can enforce."""

from __future__ import annotations

import contextlib
import os
import sys
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from athlete.host import within
from athlete.tools.boundary import Workspace


@dataclass(frozen=True)
class Place:
    path: Path
    access: Literal["write", "read", "hidden"]
    source: Path | None = None
    """What stands at `path`, if not the host's own file."""


# Everything else is absent, which keeps out /run and /var with the host's control sockets.
_SYSTEM = (
    *("/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/etc", "/opt", "/sys", "/nix/store"),
    *("/System/Library", "/System/Cryptexes", "/System/Volumes/Preboot", "/Library", "/Applications"),
    *("/private/etc", "/private/var/db/timezone", "/private/var/select"),
)
_SYSTEM_SECRETS = ("/etc/shadow", "/etc/shadow-", "/etc/gshadow", "/etc/gshadow-", "/etc/ssh", "/etc/ssl/private")
_NEVER_WHOLE = ("/tmp", "/run", "/var/run", "/proc", "/dev")
# A toolchain's folder can hold its user's logins too (~/.cargo/credentials.toml), so only these parts are shown.
_TOOLCHAIN_PARTS = (
    *("bin", "lib", "lib64", "libexec", "include", "pyvenv.cfg", "conda-meta", "ssl", "conf", "Cellar", "opt"),
    *("versions", "version", "plugins", "pyenv.d", "rbenv.d", "installs", "tools", "pkg", "src", "VERSION", "go.env"),
)
_HOME_TOOLCHAINS = (".rustup", ".local/share/uv/python", ".tool-versions")
_CERTIFICATES = ("SSL_CERT_FILE", "SSL_CERT_DIR", "REQUESTS_CA_BUNDLE", "NODE_EXTRA_CA_CERTS", "PIP_CERT")


def host_places(workspace: Workspace, programs: Iterable[Path] = ()) -> list[Place]:
    """The system and the user's toolchains, read-only."""
    home = Path.home().resolve()
    system = [Path(path) for path in _SYSTEM if os.path.exists(path)]
    wanted = {Path(sys.base_prefix) / part for part in ("bin", "lib", "lib64", "Python")}
    wanted |= {Path(os.path.realpath(path)) for path in ("/etc/resolv.conf", sys.executable)}
    wanted |= {Path(os.environ[name]) for name in _CERTIFICATES if os.path.isabs(os.environ.get(name, ""))}
    wanted |= {home / path for path in _HOME_TOOLCHAINS}

    def is_shown(path: Path) -> bool:
        return within(path, workspace.roots) or any(
            path.is_relative_to(folder) and not (path.is_relative_to(home) and home.is_relative_to(folder))
            for folder in system
        )

    for entry in [*map(Path, filter(os.path.isabs, os.get_exec_path())), *(path.parent for path in programs)]:
        if not is_shown(entry):
            wanted |= _toolchain(entry, home)
    too_wide = [home, *map(Path, _NEVER_WHOLE)]
    shown: list[Path] = []
    for path in sorted(wanted | {Path(os.path.realpath(path)) for path in wanted}):
        real = Path(os.path.realpath(path))
        is_wide = any(wide.is_relative_to(real) for wide in too_wide) or within(real, workspace.hidden)
        if os.path.exists(path) and not (is_wide or is_shown(path) or within(path, shown)):
            shown.append(path)
    secrets = [Path(path) for path in _SYSTEM_SECRETS if os.access(path, os.R_OK) and not os.path.islink(path)]
    hidden = secrets + ([home] if home != Path(home.anchor) and not within(home, workspace.roots) else [])
    return [Place(path, "read") for path in system + shown] + [Place(path, "hidden") for path in hidden]


def _toolchain(folder: Path, home: Path) -> set[Path]:
    """A folder on PATH, what its links lead to, and the libraries beside each."""
    programs = {folder}
    with contextlib.suppress(OSError), os.scandir(folder) as entries:
        programs |= {Path(os.path.realpath(entry.path)) for entry in entries if entry.is_symlink() and entry.is_file()}
    found = set(programs)
    for bin_folder in {folder} | {program.parent for program in programs - {folder}}:
        prefix = bin_folder.parent
        if bin_folder.name not in ("bin", "shims") or home.is_relative_to(prefix):
            continue
        if prefix == home / ".local":
            found.add(prefix / "lib")
        elif any(os.path.exists(prefix / mark) for mark in ("lib", "libexec", "versions", "installs", "tools", "pkg")):
            found |= {prefix / part for part in (*_TOOLCHAIN_PARTS, "share")}
    return found


def project_places(workspace: Workspace, protected: Iterable[Path], hidden: Iterable[Path]) -> list[Place]:
    """The roots, with what must not be changed or seen inside them."""
    if workspace.read_only:
        places = [Place(root, "read") for root in workspace.roots]
    else:
        protected = [path for path in {*protected, *workspace.frozen} if os.path.exists(path)]
        # A folder can be renamed with its mounts and another put in its place, unless it is a mount itself.
        parents = {parent for path in (*protected, *workspace.hidden) for parent in path.parents}
        fixed = [path for path in parents if workspace.holds(path) and path.is_dir() and not within(path, protected)]
        places = [Place(path, "write") for path in {*workspace.roots, *fixed}]
        places += [Place(path, "read") for path in protected]
    shown = [*workspace.roots, *map(Path, _SYSTEM)]
    secret = {path for path in (*workspace.hidden, *hidden) if within(path, shown) and os.path.exists(path)}
    return places + [Place(path, "hidden") for path in secret]


def in_order(places: Iterable[Place]) -> list[Place]:
    """Outer places first, so that inner ones take precedence. At one path, the last given does."""
    return sorted({place.path: place for place in places}.values(), key=lambda place: place.path)
