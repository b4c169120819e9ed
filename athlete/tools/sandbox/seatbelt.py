"""The sandbox on macOS. In its profile, a later rule overrides an earlier one."""

from __future__ import annotations

from athlete.tools.sandbox.view import Place

PROGRAM = "/usr/bin/sandbox-exec"

# The services are those for user names, logging, certificates and name resolution.
_BASE = """(version 1)
(deny default)
(allow process-exec process-fork sysctl-read file-read-metadata ipc-posix-sem ipc-posix-shm system-socket pseudo-tty)
(allow signal process-info* (target same-sandbox))
(allow network-inbound network-bind (local ip "*:*"))
(allow network-outbound (remote ip "*:*") (literal "/private/var/run/mDNSResponder"))
(allow mach-lookup
  (global-name "com.apple.system.opendirectoryd.libinfo") (global-name "com.apple.system.opendirectoryd.membership")
  (global-name "com.apple.bsd.dirhelper") (global-name "com.apple.logd")
  (global-name "com.apple.trustd.agent") (global-name "com.apple.ocspd") (global-name "com.apple.networkd")
  (global-name "com.apple.SystemConfiguration.DNSConfiguration") (global-name "com.apple.SystemConfiguration.configd"))
(allow file-read* (literal "/") (literal "/dev/random") (literal "/dev/urandom"))
(allow file-read* file-write-data (literal "/dev/null") (literal "/dev/zero") (subpath "/dev/fd"))
"""
_RULES = {
    "write": "(allow file-read* file-write* {0})",
    "read": "(allow file-read* {0}) (deny file-write* {0})",
    "hidden": "(deny file-read* file-write* {0}) (allow file-read-metadata {0})",
}


def wrapper(program: str, places: list[Place]) -> list[str]:
    # Paths go in as parameters, so that no name can be read as part of the profile.
    rules = [_RULES[place.access].format(f'(subpath (param "P{number}"))') for number, place in enumerate(places)]
    parameters = [f"-DP{number}={place.path}" for number, place in enumerate(places)]
    return [program, "-p", _BASE + "\n".join(rules), *parameters, "--"]
