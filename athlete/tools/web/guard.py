"""Keeps `web_fetch` to the public internet."""

from __future__ import annotations

import asyncio
import ipaddress
import socket
from collections.abc import Awaitable, Callable, Collection

from athlete.tools.errors import ToolError

Address = ipaddress.IPv4Address | ipaddress.IPv6Address
Resolver = Callable[[str], Awaitable[list[str]]]

_FAKE_IP = ipaddress.ip_network("198.18.0.0/15")  # what proxy tools answer for every name
_CARRY_IPV4 = (
    ipaddress.ip_network("64:ff9b::/96"),
    ipaddress.ip_network("::ffff:0:0/96"),
    ipaddress.ip_network("::/96"),
)


async def resolve(host: str) -> list[str]:
    found = await asyncio.get_running_loop().getaddrinfo(host, None, type=socket.SOCK_STREAM)
    return list(dict.fromkeys(str(info[4][0]) for info in found))


async def addresses(host: str, allowed: Collection[str], resolver: Resolver, *, proxied: bool) -> list[str]:
    """The addresses that may be connected to. Connecting to the name again could get another answer."""
    literal = _literal(host)
    try:
        found = [literal] if literal else list(map(ipaddress.ip_address, await resolver(host)))
    except (OSError, UnicodeError):
        if not proxied:
            raise ToolError("FETCH_FAILED", f"The host {host} was not found.", "Check the address.") from None
        found = []  # only the proxy can look it up
    fake = [] if literal else [address for address in found if address in _FAKE_IP]
    name = host.lower().rstrip(".")
    is_local = not literal and ("." not in name or name.endswith((".localhost", ".local", ".internal", ".lan")))
    if name not in allowed and (is_local or not all(map(_is_public, [] if fake else found))):
        hint = "If the user wants that, they can add the host to ATHLETE_WEB_ALLOWED_HOSTS."
        raise ToolError("PRIVATE_ADDRESS", f"{host} is on this machine or a private network.", hint)
    return [str(address) for address in fake or found]


def _literal(host: str) -> Address | None:
    try:
        return ipaddress.ip_address(host if ":" in host else socket.inet_aton(host))  # which also reads 0x7f.1
    except (ValueError, OSError):
        return None


def _is_public(address: Address) -> bool:
    if isinstance(address, ipaddress.IPv6Address):
        if any(address in network for network in _CARRY_IPV4):
            return _is_public(ipaddress.IPv4Address(address.packed[-4:]))
        if address.is_site_local or (address.sixtofour and not _is_public(address.sixtofour)):
            return False
    return address.is_global and not address.is_multicast
