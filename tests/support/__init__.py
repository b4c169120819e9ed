"""Loopback stand-ins for the outside world, and the real process between them."""
