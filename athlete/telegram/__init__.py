"""The Telegram channel."""

import sys

# The library loads cryptography, if it is installed, for Telegram Passport alone.
if "cryptography" not in sys.modules:
    sys.modules["cryptography"] = None  # type: ignore[assignment]
    try:
        import telegram  # noqa: F401
    finally:
        del sys.modules["cryptography"]
